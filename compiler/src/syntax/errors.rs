//! Words a parse failure in terms of what the author probably meant.

use pest::Parser;
use pest::error::{Error, ErrorVariant, InputLocation};

use super::{Grammar, ITEM_WORDS, Rule};
use crate::diagnostic::{Code, Diagnostic, FileId, Span, did_you_mean};

pub(super) const CLAUSE_WORDS: [&str; 9] = [
    "match", "select", "skip", "params", "when", "unless", "on", "reinvoke", "binding",
];
pub(super) const STATEMENT_WORDS: [&str; 9] = [
    "set", "default", "remove", "add", "put", "for", "if", "let", "require",
];
pub(super) const TEST_WORDS: [&str; 7] = [
    "given",
    "old",
    "context",
    "user",
    "operation",
    "subresource",
    "expect",
];

struct Failure<'a> {
    expected: &'a [Rule],
    /// The item's text before the failure, without trailing blanks.
    before: &'a str,
    rest: &'a str,
    token: &'a str,
    starts_line: bool,
}

fn is_letter(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub(super) fn position(error: &Error<Rule>) -> usize {
    let (InputLocation::Pos(position) | InputLocation::Span((position, _))) = error.location;
    position
}

/// What could have followed the start of an item. Pest names only `keyword` for a line, so each kind of line is tried.
pub(super) fn expected_after(start: &str, error: &Error<Rule>) -> Vec<Rule> {
    let ErrorVariant::ParsingError { positives, .. } = &error.variant else {
        return Vec::new();
    };
    let fits = |(_, line): &(Rule, &str)| {
        let longer = format!("{start}\n{line}");
        Grammar::parse(Rule::item, &longer).is_err_and(|error| position(&error) == longer.len())
    };
    let lines = [
        (Rule::clause, "when a"),
        (Rule::statement, "remove a"),
        (Rule::test_line, "expect a"),
    ];
    let lines = lines
        .into_iter()
        .filter(|line| positives.contains(&Rule::keyword) && fits(line));
    positives
        .iter()
        .copied()
        .chain(lines.map(|(rule, _)| rule))
        .collect()
}

pub(super) fn explain(
    file: FileId,
    text: &str,
    item_start: usize,
    error: &Error<Rule>,
) -> Diagnostic {
    let at = super::scan::skip_blank(text, item_start + position(error));
    let rest = &text[at..];
    let word = rest.split(|c| !is_letter(c)).next().unwrap_or_default();
    let token = if word.is_empty() {
        &rest[..rest.chars().next().map_or(0, char::len_utf8)]
    } else {
        word
    };
    let expected = &expected_after(&text[item_start..at], error);
    let before = text[item_start..at].trim_end();
    let starts_line = text[..at]
        .rsplit('\n')
        .next()
        .is_some_and(|line| line.trim().is_empty());
    let failure = Failure {
        expected,
        before,
        rest,
        token,
        starts_line,
    };
    let (message, help) = failure.habit().unwrap_or_else(|| failure.missing());
    let span = if token.is_empty() {
        item_start + before.len()..item_start + before.len()
    } else {
        at..at + token.len()
    };
    Diagnostic::new(Code::Syntax, Span::new(file, span), message).help(help)
}

impl Failure<'_> {
    fn expects(&self, rule: Rule) -> bool {
        self.expected.contains(&rule)
    }

    fn last_word(&self) -> &str {
        self.before
            .rsplit(|c| !is_letter(c))
            .next()
            .unwrap_or_default()
    }

    /// A habit from YAML, CEL or another language.
    fn habit(&self) -> Option<(String, String)> {
        let after_operand = self.expects(Rule::operator);
        let names_type = self
            .before
            .rsplit(char::is_whitespace)
            .next()
            .is_some_and(|name| name.starts_with("Object") || name == "JSONPatch");
        let line = self.before.rsplit('\n').next().unwrap_or_default();
        let (message, help) = match self.token {
            "?" if self.before.ends_with(['.', '[']) => (
                "there is no `.?` or `[?` in the rules language",
                "drop the `?`: reading a missing field gives absent, and `a ?? b` supplies a fallback",
            ),
            "?" if self.before.ends_with(['{', ',']) => (
                "a member needs no `?`",
                "a member whose value is absent is left out",
            ),
            _ if names_type || line.contains("Object.") || line.contains("Object{") => (
                "there is no `Type{…}` in the rules language",
                "write a plain `{ … }`; it is checked against the place that it is written to",
            ),
            "*" if self.before.ends_with('[') => (
                "there is no `[*]`",
                "loop over the list: `for c in containers { … }`",
            ),
            "{" if self.before.ends_with('{') && self.rest.starts_with("{ ") => (
                "there is no `{{ … }}`",
                "write the expression alone, or inside text as `f\"{metadata.name}\"`",
            ),
            "=" if self.before.ends_with("==") => ("there is no `===`", "write `==`"),
            "delete" | "unset" if self.expects(Rule::statement) => {
                ("this is not a statement", "did you mean `remove`?")
            }
            "foreach" | "each" if self.expects(Rule::statement) => {
                ("this is not a statement", "did you mean `for`?")
            }
            "elif" | "elsif" => ("this is not a statement", "did you mean `else if`?"),
            "if" if self.expects(Rule::where_word) => (
                "a loop takes its condition after `where`",
                "did you mean `where`?",
            ),
            "spec" | "metadata" | "pod" | "object" if self.expects(Rule::statement) => (
                "a write starts with a keyword",
                "write `set PATH = VALUE`, or `default PATH = VALUE`",
            ),
            ":" if self.last_word() == "match" => ("`match` takes no `:`", "write `match Pod`"),
            _ if !self.starts_line
                && line.trim_start().starts_with("match ")
                && line.contains('/')
                && self.token.starts_with(char::is_uppercase) =>
            {
                (
                    "an API version goes in quotes",
                    "write `match \"apps/v1\" Deployment`, or just `match Deployment`",
                )
            }
            "#" => ("`#` does not start a comment", "comments start with `//`"),
            "*" | "/" if self.before.ends_with('/') || self.rest.starts_with("/*") => {
                ("there are no block comments", "start each line with `//`")
            }
            ";" => ("statements need no `;`", "remove it"),
            "and" if after_operand => ("`and` is not an operator", "write `&&`"),
            "or" if after_operand => ("`or` is not an operator", "write `||`"),
            "&" | "|" => ("this is not an operator", "write `&&` or `||`"),
            _ if self.last_word() == "not" || (self.token == "not" && after_operand) => {
                ("`not` is not an operator", "write `!x`, or `!(x in list)`")
            }
            ":" | "=" if self.expects(Rule::assign) => {
                ("expected `=`", "a write looks like `set spec.replicas = 2`")
            }
            "=" if self.expects(Rule::colon) && !after_operand => (
                "expected `:` after the key",
                "a member looks like `{ name: \"app\" }`",
            ),
            "=" if after_operand => ("`=` does not compare", "write `==`"),
            "-" | "/" if self.expects(Rule::assign) => (
                "this key is not a plain name",
                "put it in brackets and quotes: `metadata.labels[\"example.com/tier\"]`",
            ),
            "-" | "/" | "." if self.expects(Rule::colon) && !after_operand => (
                "this key is not a plain name",
                "put it in quotes: `{ \"example.com/tier\": \"web\" }`",
            ),
            "“" | "”" | "‘" | "’" | "`" => (
                "this kind of quote does not start a string",
                "use straight quotes: `\"…\"`",
            ),
            "\"" | "'"
                if !after_operand
                    && !self.rest[1..]
                        .lines()
                        .next()
                        .unwrap_or_default()
                        .contains(self.token) =>
            {
                (
                    "this string is not closed",
                    "end it on the same line, or use `\"\"\"` for several lines",
                )
            }
            _ => return None,
        };
        Some((message.to_owned(), help.to_owned()))
    }

    fn missing(&self) -> (String, String) {
        let found = if self.token.is_empty() {
            "the end of the file".to_owned()
        } else {
            format!(
                "`{}`",
                self.token.escape_debug().to_string().replace("\\\"", "\"")
            )
        };
        let is_unclosed =
            self.token.is_empty() || (self.starts_line && ITEM_WORDS.contains(&self.token));
        let keyword = |what: &str, words: &[&str]| {
            let help = did_you_mean(self.token, words.iter().copied())
                .unwrap_or_else(|| format!("it starts with one of `{}`", words.join("`, `")));
            (format!("expected {what}, found {found}"), help)
        };
        let closing = [(Rule::close_paren, "`)`"), (Rule::close_bracket, "`]`")]
            .into_iter()
            .find(|(rule, _)| self.expects(*rule));
        let (what, help) = match () {
            () if self.before.is_empty() && self.token == "apiVersion" => (
                "a policy",
                "this looks like YAML, which belongs in a `.yaml` file",
            ),
            () if self.before.is_empty() && !ITEM_WORDS.contains(&self.token) => {
                return keyword("a policy, test or definition", &ITEM_WORDS);
            }
            () if self.expects(Rule::close) && is_unclosed => ("`}`", "a `{` above is not closed"),
            () if self.expects(Rule::test_line) => return keyword("a line of a test", &TEST_WORDS),
            () if self.expects(Rule::statement)
                && !self.expects(Rule::clause)
                && CLAUSE_WORDS.contains(&self.token) =>
            {
                (
                    "a statement",
                    "clauses go at the top of the policy; inside a block, use `if`",
                )
            }
            () if self.expects(Rule::statement) && self.expects(Rule::clause) => {
                return keyword(
                    "a clause or statement",
                    &[CLAUSE_WORDS, STATEMENT_WORDS].concat(),
                );
            }
            () if self.expects(Rule::statement) => return keyword("a statement", &STATEMENT_WORDS),
            () if self.expects(Rule::clause) => {
                return keyword("a clause of a binding", &["select", "skip", "params", "on"]);
            }
            () if self.expects(Rule::assign) => {
                ("`=`", "a write looks like `set spec.replicas = 2`")
            }
            () if self.expects(Rule::to_or_into) => (
                "`to` or `into`",
                "write `add ITEM to LIST` or `put ITEM into LIST`",
            ),
            () if self.expects(Rule::else_word) => (
                "`else` and a message",
                "write `require CONDITION else \"message\"`",
            ),
            () if self.expects(Rule::open) => ("`{`", "a body goes in braces"),
            () if self.expects(Rule::colon) => {
                ("`:`", "write `{ key: value }`, or `test ? this : that`")
            }
            () if self.expects(Rule::in_word) => ("`in`", "write `for item in LIST { … }`"),
            () if self.expects(Rule::operand)
                || self.expects(Rule::primary)
                || self.expects(Rule::expression) =>
            {
                ("a value", "write a path, a literal or a call here")
            }
            () if closing.is_some() => (
                closing.map_or("", |(_, bracket)| bracket),
                "close the bracket, or put a comma between the items",
            ),
            () if self.expects(Rule::close) => {
                ("`}`", "close the brace, or put a comma between the members")
            }
            () if self.expects(Rule::string) => ("a string", "put it in double quotes"),
            () if self.expects(Rule::kind) || self.expects(Rule::kind_name) => (
                "a kind",
                "write it without quotes, as in `match Pod` or `\"apps/v1\" Deployment`",
            ),
            () if self.expects(Rule::object_name) => (
                "a name",
                "write it without quotes, as in `policy default-team { … }`",
            ),
            () if self.expects(Rule::field) => (
                "a field name",
                "for a key that is not a plain name, write `[\"key\"]`",
            ),
            () => ("a name", "the language reference shows each form"),
        };
        (format!("expected {what}, found {found}"), help.to_owned())
    }
}
