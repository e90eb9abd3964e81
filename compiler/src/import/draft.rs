//! A policy as an importer builds it. Each statement is one line, and the formatter lays them out.

use super::code::{Expression, quoted};
use crate::kubernetes::Operation;
use crate::object::Value;

const COMMENT_WIDTH: usize = 110;

/// The functions that imported rules may call, each before those that call it.
const HELPERS: [(&str, &str); 7] = [
    (
        "image_path",
        "// As Kyverno has it, without the `library/` that Docker Hub implies.\nfn image_path(s) = s.contains(\"library/\") ? image(s).repository : image(s).repository.replace(\"library/\", \"\", 1)",
    ),
    (
        "image_name",
        "fn image_name(s) = image(s).repository.find(\"[^/]*$\")",
    ),
    (
        "image_tag",
        "fn image_tag(s) = image(s).tag ?? (s.contains(\"@\") ? \"\" : \"latest\")",
    ),
    (
        "replace_start",
        "fn replace_start(s, pattern, start) = s.matches(pattern) ? start + s.substring(size(s.find(pattern))) : s",
    ),
    (
        "domain_of",
        "// The parts of an image reference as written, each with its separator, or else empty.\nfn domain_of(s) = s.find(\"^(localhost|[^/]*[.:][^/]*)/\")",
    ),
    (
        "path_of",
        "fn path_of(s) = s.substring(size(domain_of(s))).find(\"^[^:@]*\")",
    ),
    (
        "tag_of",
        "fn tag_of(s) = s.substring(size(domain_of(s))).find(\"[:@].*\")",
    ),
];

#[derive(Clone, Debug)]
pub(super) enum Statement {
    Line(String),
    Comment(String),
    Block(String, Vec<Statement>),
}

#[derive(Debug, Default)]
pub(super) struct Draft {
    pub(super) name: String,
    pub(super) description: String,
    pub(super) kinds: Vec<String>,
    /// Empty for create and update.
    pub(super) operations: Vec<Operation>,
    pub(super) clauses: Vec<Statement>,
    pub(super) body: Vec<Statement>,
}

pub(super) fn comment(marker: &str, text: &str) -> String {
    let plain = text.replace(|c: char| c.is_control() && c != '\n', " ");
    textwrap::wrap(
        plain.trim(),
        textwrap::Options::new(COMMENT_WIDTH).break_words(false),
    )
    .iter()
    .map(|line| format!("{marker} {line}\n"))
    .collect()
}

pub(super) fn object_name(text: &str) -> String {
    let words: Vec<&str> = text
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    format!("{:.200}", words.join("-").to_lowercase())
        .trim_end_matches('-')
        .to_owned()
}

/// The statements, run only if the test holds.
pub(super) fn guarded(test: &Expression, body: Vec<Statement>) -> Vec<Statement> {
    match test.text.as_str() {
        "true" => body,
        _ if body.is_empty() => body,
        test => vec![Statement::Block(format!("if {test}"), body)],
    }
}

pub(super) fn looped(
    names: &str,
    list: &Expression,
    filter: &Expression,
    body: Vec<Statement>,
) -> Statement {
    Statement::Block(
        format!(
            "for {names} in {}{}",
            list.text,
            if filter.text == "true" {
                String::new()
            } else {
                format!(" where {}", filter.text)
            }
        ),
        body,
    )
}

pub(super) fn text_of(statements: &[Statement]) -> String {
    let line = |statement: &Statement| match statement {
        Statement::Line(line) => format!("{line}\n"),
        Statement::Comment(text) => comment("//", text),
        Statement::Block(head, body) => format!("{head} {{\n{}}}\n", text_of(body)),
    };
    statements.iter().map(line).collect()
}

/// A `LabelSelector` in kubectl's syntax.
pub(super) fn selector(selector: &Value) -> Result<String, String> {
    let equal = selector
        .field("matchLabels")
        .entries()
        .iter()
        .map(|(key, value)| {
            if value.text() == "*" {
                Ok(key.to_string())
            } else {
                Ok(format!("{key}={}", super::code::plain_text(value)))
            }
        });
    let requirement = |each: &Value| {
        let (key, values) = (
            each.field("key").text(),
            each.field("values")
                .items()
                .iter()
                .map(super::code::plain_text)
                .collect::<Vec<_>>()
                .join(", "),
        );
        Ok(match each.field("operator").text() {
            "In" => format!("{key} in ({values})"),
            "NotIn" => format!("{key} notin ({values})"),
            "Exists" => key.to_owned(),
            "DoesNotExist" => format!("!{key}"),
            other => return Err(format!("`{other}` is not an operator of a label selector")),
        })
    };
    Ok(equal
        .chain(
            selector
                .field("matchExpressions")
                .items()
                .iter()
                .map(requirement),
        )
        .collect::<Result<Vec<_>, _>>()?
        .join(", "))
}

impl Draft {
    pub(super) fn note(&mut self, text: &str) {
        self.clauses.push(Statement::Comment(text.to_owned()));
    }

    pub(super) fn clause(&mut self, text: String) {
        self.clauses.push(Statement::Line(text));
    }

    pub(super) fn select(&mut self, what: &str, selector: &str) {
        if !selector.is_empty() {
            self.clause(format!("select {what} {}", quoted(selector)));
        }
    }

    pub(super) fn when(&mut self, test: &Expression) {
        test.conjuncts()
            .into_iter()
            .filter(|test| test != "true")
            .for_each(|test| self.clause(format!("when {test}")));
    }

    pub(super) fn unless(&mut self, test: &Expression) {
        if test.text != "false" {
            self.clause(format!("unless {}", test.text));
        }
    }

    /// Plain names go into a selector, which the server checks before it runs any CEL.
    pub(super) fn namespaces(&mut self, patterns: &Value, excluded: bool) {
        let names: Vec<&str> = patterns.texts().collect();
        let test = Expression::any(
            names
                .iter()
                .map(|name| Expression::root("request.namespace", None).matches_glob(name)),
        );
        match (names.iter().any(|name| name.contains(['*', '?'])), excluded) {
            _ if names.is_empty() => {}
            (true, true) => self.unless(&test),
            (true, false) => self.when(&test),
            (false, true) => self.clause(format!(
                "skip namespaces {}",
                names
                    .iter()
                    .map(|name| quoted(name))
                    .collect::<Vec<_>>()
                    .join(", ")
            )),
            (false, false) => self.select(
                "namespaces",
                &format!("kubernetes.io/metadata.name in ({})", names.join(", ")),
            ),
        }
    }

    /// Says so where the language keeps the policy from running on updates.
    pub(super) fn note_create_only(&mut self) {
        let body = text_of(&self.body);
        let reaches = |kinds: &[&str], words: &[&str]| {
            self.kinds.iter().any(|kind| kinds.contains(&kind.as_str()))
                && words.iter().any(|word| body.contains(word))
        };
        let (pods, jobs) = (
            reaches(&["Pod", "workloads"], &["spec.", "containers"]),
            reaches(
                &["Job", "workloads"],
                &["spec.template", "pod.", "containers"],
            ),
        );
        let frozen = match (pods, jobs) {
            (true, true) => "Pods and Jobs",
            (true, false) => "Pods",
            (false, true) => "Jobs",
            (false, false) => return,
        };
        if self.operations.is_empty() {
            self.clauses.insert(
                0,
                Statement::Comment(format!(
                    "Differs: {frozen} are mutated on create only, since an update could not change this."
                )),
            );
        }
    }

    fn text(&self) -> String {
        let operations: Vec<String> = self.operations.iter().map(Operation::to_string).collect();
        let on = if operations.is_empty() {
            String::new()
        } else {
            format!(" on {}", operations.join(", "))
        };
        let (notes, clauses): (Vec<Statement>, Vec<Statement>) = self
            .clauses
            .iter()
            .cloned()
            .partition(|clause| matches!(clause, Statement::Comment(_)));
        let description = if self.description.trim().is_empty() {
            String::new()
        } else {
            comment("///", &self.description)
        };
        format!(
            "{description}policy {} {{\n{}match {}{on}\n{}\n{}}}\n",
            self.name,
            text_of(&notes),
            self.kinds.join(", "),
            text_of(&clauses),
            text_of(&self.body)
        )
    }
}

pub(super) fn file(drafts: &[Draft]) -> String {
    let policies = drafts
        .iter()
        .map(Draft::text)
        .collect::<Vec<_>>()
        .join("\n");
    HELPERS.iter().rfold(policies, |text, (name, definition)| {
        if text.contains(&format!("{name}(")) {
            format!("{definition}\n{text}")
        } else {
            text
        }
    })
}
