//! Turns pest's failure into a diagnostic that says what is missing, in the language's own words.

use pest::error::{Error, ErrorVariant, InputLocation};

use super::scan::skip_blank;
use super::words::{CLAUSE_WORDS, EXCEPTION_WORDS, ITEM_WORDS, STATEMENT_WORDS, TEST_WORDS};
use super::{Rule, parse_item};
use crate::diagnostic::{Code, Diagnostic, FileId, Help, Span};

const BINDING_WORDS: [&str; 4] = ["select", "skip", "params", "on"];
/// It comes with text from a web page or a chat.
const NO_BREAK_SPACE: &str = "\u{a0}";
const VALUE_HELP: &str = "write a path, a literal or a call here";
const BRACKET_HELP: &str = "close the bracket, or put a comma between the items";
const KIND_HELP: &str = "write it without quotes, as in `match Pod` or `\"apps/v1\" Deployment`";
const WORKLOAD_HELP: &str = "write it like `workload Rollout at spec.template`";
pub(super) const WRITE_HELP: &str = "a write looks like `set spec.replicas = 2`";

/// What to call a missing rule, and the help. Of several that fit, the first here is named.
const MISSING: [(Rule, &str, &str); 21] = [
    (Rule::assign, "`=`", WRITE_HELP),
    (
        Rule::to_or_into,
        "`to` or `into`",
        "write `add ITEM to LIST`, `put ITEM into LIST` or `merge VALUE into PLACE`",
    ),
    (
        Rule::else_word,
        "`else` and a message",
        "write `require CONDITION else \"message\"`",
    ),
    (Rule::open, "`{`", "a body goes in braces"),
    (
        Rule::colon,
        "`:`",
        "write `{ key: value }`, or `test ? this : that`",
    ),
    (Rule::in_word, "`in`", "write `for item in LIST { … }`"),
    (Rule::operand, "a value", VALUE_HELP),
    (Rule::primary, "a value", VALUE_HELP),
    (Rule::expression, "a value", VALUE_HELP),
    (Rule::close_paren, "`)`", BRACKET_HELP),
    (Rule::close_bracket, "`]`", BRACKET_HELP),
    (
        Rule::close,
        "`}`",
        "close the brace, or put a comma between the members",
    ),
    (Rule::string, "a string", "put it in double quotes"),
    (Rule::at, "`at`", WORKLOAD_HELP),
    (Rule::dotted_path, "a path", WORKLOAD_HELP),
    (
        Rule::address,
        "a policy or rule",
        "write it without quotes, as in `except pod-security/host-path { … }`",
    ),
    (
        Rule::record,
        "`{`",
        "write the members in braces, as in `{ key: value }`",
    ),
    (Rule::kind, "a kind", KIND_HELP),
    (Rule::kind_name, "a kind", KIND_HELP),
    (
        Rule::object_name,
        "a name",
        "write it without quotes, as in `policy default-team { … }`",
    ),
    (
        Rule::field,
        "a field name",
        "for a key that is not a plain name, write `[\"key\"]`",
    ),
];

/// Where the parser stopped.
pub(super) struct ParseFailure<'a> {
    expected: Vec<Rule>,
    /// The item's text before the failure, without trailing blanks.
    pub(super) before: &'a str,
    pub(super) rest: &'a str,
    /// The word or character that `rest` starts with. Empty at the end of the file.
    pub(super) token: &'a str,
    pub(super) starts_line: bool,
}

/// Wider than the grammar's letters, so that a word with an accent is quoted whole.
pub(super) fn ends_word(c: char) -> bool {
    !c.is_alphanumeric() && c != '_'
}

pub(super) fn position(error: &Error<Rule>) -> usize {
    let (InputLocation::Pos(position) | InputLocation::Span((position, _))) = error.location;
    position
}

/// Whether the text is the start of an item, and only lacks more.
pub(super) fn fails_only_at_end(text: &str) -> bool {
    parse_item(text).is_err_and(|error| position(&error) == text.len())
}

/// What could have followed the start of an item.
pub(super) fn expected_after(start: &str, error: &Error<Rule>) -> Vec<Rule> {
    let ErrorVariant::ParsingError { positives, .. } = &error.variant else {
        return Vec::new();
    };
    let mut expected = positives.clone();
    // Pest names only `keyword` for a line, so each kind of line is tried.
    if positives.contains(&Rule::keyword) {
        for (rule, line) in [
            (Rule::clause, "skip a a"),
            (Rule::exception_line, "because a"),
            (Rule::statement, "remove a"),
            (Rule::test_line, "expect a"),
        ] {
            if fails_only_at_end(&format!("{start}\n{line}")) {
                expected.push(rule);
            }
        }
    }
    expected
}

pub(super) fn explain(
    file: FileId,
    text: &str,
    item_start: usize,
    error: &Error<Rule>,
) -> Diagnostic {
    let at = skip_blank(text, item_start + position(error));
    let failure = ParseFailure {
        expected: expected_after(&text[item_start..at], error),
        before: text[item_start..at].trim_end(),
        rest: &text[at..],
        token: first_token(&text[at..]),
        starts_line: last_line(&text[..at]).trim().is_empty(),
    };
    let (message, help) = match failure.habit() {
        Some((message, help)) => (message.to_owned(), help),
        None => {
            let (what, mut help) = failure.missing();
            if failure.token == NO_BREAK_SPACE {
                help = "put an ordinary space in its place".into();
            }
            (format!("expected {what}, found {}", failure.found()), help)
        }
    };
    let start = match failure.token {
        "" => item_start + failure.before.len(),
        _ => at,
    };
    let span = Span::new(file, start..start + failure.token.len());
    Diagnostic::new(Code::Syntax, span, message).help(help)
}

fn first_token(text: &str) -> &str {
    match text.char_indices().find(|(_, c)| ends_word(*c)) {
        Some((0, symbol)) => &text[..symbol.len_utf8()],
        Some((end, _)) => &text[..end],
        None => text,
    }
}

pub(super) fn last_line(text: &str) -> &str {
    text.rsplit_once('\n').map_or(text, |(_, line)| line)
}

impl ParseFailure<'_> {
    pub(super) fn expects(&self, rule: Rule) -> bool {
        self.expected.contains(&rule)
    }

    fn found(&self) -> String {
        match self.token {
            "" => "the end of the file".to_owned(),
            "\"" => "`\"`".to_owned(),
            NO_BREAK_SPACE => "a no-break space (U+00A0)".to_owned(),
            token => format!("`{}`", token.escape_debug()),
        }
    }

    /// What should have stood here, and the help.
    fn missing(&self) -> (&'static str, Help) {
        if let Some(line) = self.missing_line() {
            return line;
        }
        match MISSING.iter().find(|(rule, ..)| self.expects(*rule)) {
            Some(&(_, what, help)) => (what, help.into()),
            None => ("a name", "the language reference shows each form".into()),
        }
    }

    /// For a failure where an item or a line should start.
    fn missing_line(&self) -> Option<(&'static str, Help)> {
        let starts_item = ITEM_WORDS.contains(&self.token);
        let is_unclosed = self.token.is_empty() || (self.starts_line && starts_item);
        if self.before.is_empty() && self.token == "apiVersion" {
            let help = "this looks like YAML, which belongs in a `.yaml` file";
            return Some(("a policy", help.into()));
        }
        if self.before.is_empty() && !starts_item {
            return Some(("a policy, test or definition", self.one_of(&ITEM_WORDS)));
        }
        if self.expects(Rule::close) && is_unclosed {
            return Some(("`}`", "a `{` above is not closed".into()));
        }
        if self.expects(Rule::exception_line) {
            return Some(("a line of an exception", self.one_of(&EXCEPTION_WORDS)));
        }
        if self.expects(Rule::test_line) {
            return Some(("a line of a test", self.one_of(&TEST_WORDS)));
        }
        match (self.expects(Rule::clause), self.expects(Rule::statement)) {
            (true, true) => {
                let words = [CLAUSE_WORDS.as_slice(), &STATEMENT_WORDS].concat();
                Some(("a clause or statement", self.one_of(&words)))
            }
            (false, true) if CLAUSE_WORDS.contains(&self.token) => {
                let help = "clauses go at the top of the policy; inside a block, use `if`";
                Some(("a statement", help.into()))
            }
            (false, true) => Some(("a statement", self.one_of(&STATEMENT_WORDS))),
            (true, false) => Some(("a clause of a binding", self.one_of(&BINDING_WORDS))),
            (false, false) => None,
        }
    }

    fn one_of(&self, keywords: &[&str]) -> Help {
        Help::closest(self.token, keywords.iter().copied())
            .unwrap_or_else(|| format!("it starts with one of `{}`", keywords.join("`, `")).into())
    }
}
