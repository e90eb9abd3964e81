//! Recognises a parse failure that comes from a habit of YAML, CEL or another language.

use super::Rule;
use super::errors::{ParseFailure, WRITE_HELP, ends_word, last_line};
use crate::diagnostic::Help;

/// A message and a help.
type Advice = (&'static str, &'static str);

impl ParseFailure<'_> {
    /// The message and the help, if the author's intent is clear.
    pub(super) fn habit(&self) -> Option<(&'static str, Help)> {
        if let Some((message, help)) = self.near_miss().or_else(|| self.foreign_expression()) {
            return Some((message, help.into()));
        }
        if let Some((message, keyword)) = self.foreign_keyword() {
            return Some((message, Help::replace_with(keyword)));
        }
        let advice = self.foreign_line().or_else(|| self.foreign_punctuation());
        advice.map(|(message, help)| (message, help.into()))
    }

    /// A line of our own that is spelt as one might guess.
    fn near_miss(&self) -> Option<Advice> {
        let line = last_line(self.before).trim();
        Some(match self.token {
            "*" | "/" if line.starts_with("except ") && self.line_has("/*") => (
                "an exception takes no `*`",
                "write `except POLICY` for all its rules",
            ),
            "-" if matches!(line, "allow" | "report") => (
                "this clause is two words",
                "write `allow existing`, or `report all`",
            ),
            _ if self.line_has("expect no violation") => (
                "`expect no violation` stands alone",
                "it holds if no rule is violated; `expect violation \"RULE\"` names one",
            ),
            _ if line == "expect violation" && !self.starts_line => (
                "a rule's name goes in quotes here",
                "write `expect violation \"RULE\"`",
            ),
            _ => return None,
        })
    }

    /// Whether the line of the token has that text.
    fn line_has(&self, text: &str) -> bool {
        let start = if self.starts_line {
            ""
        } else {
            last_line(self.before)
        };
        let end = self.rest.lines().next().unwrap_or_default();
        let words = format!("{start}{end}").replace(' ', "");
        words.contains(&text.replace(' ', ""))
    }

    fn foreign_expression(&self) -> Option<Advice> {
        Some(match self.token {
            "?" if self.before.ends_with(['.', '[']) => (
                "there is no `.?` or `[?` in the rules language",
                "drop the `?`: reading a missing field gives absent, and `a ?? b` supplies a \
                 fallback",
            ),
            "?" if self.before.ends_with(['{', ',']) => (
                "a member needs no `?`",
                "a member whose value is absent is left out",
            ),
            _ if self.follows_type_name() => (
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
            _ => return None,
        })
    }

    /// The message, and our keyword for the one that was written.
    fn foreign_keyword(&self) -> Option<(&'static str, &'static str)> {
        const NO_STATEMENT: &str = "this is not a statement";
        Some(match self.token {
            "delete" | "unset" if self.expects(Rule::statement) => (NO_STATEMENT, "remove"),
            "foreach" | "each" if self.expects(Rule::statement) => (NO_STATEMENT, "for"),
            "elif" | "elsif" => (NO_STATEMENT, "else if"),
            "if" if self.expects(Rule::where_word) => {
                ("a loop takes its condition after `where`", "where")
            }
            _ => return None,
        })
    }

    fn foreign_line(&self) -> Option<Advice> {
        Some(match self.token {
            "spec" | "metadata" | "pod" | "object" if self.expects(Rule::statement) => (
                "a write starts with a keyword",
                "write `set PATH = VALUE`, or `default PATH = VALUE`",
            ),
            ":" if self.last_word() == "match" => ("`match` takes no `:`", "write `match Pod`"),
            _ if self.follows_bare_api_version() => (
                "an API version goes in quotes",
                "write `match \"apps/v1\" Deployment`, or just `match Deployment`",
            ),
            _ if self.lacks_arguments() => (
                "a block's name needs parentheses",
                "write `block NAME() { … }` and `include NAME()`; the name has no `-`",
            ),
            "#" => ("`#` does not start a comment", "comments start with `//`"),
            "*" | "/" if self.before.ends_with('/') || self.rest.starts_with("/*") => {
                ("there are no block comments", "start each line with `//`")
            }
            ";" => ("statements need no `;`", "remove it"),
            _ => return None,
        })
    }

    fn foreign_punctuation(&self) -> Option<Advice> {
        let after_operand = self.expects(Rule::operator);
        let after_key = self.expects(Rule::colon) && !after_operand;
        Some(match self.token {
            "and" if after_operand => ("`and` is not an operator", "write `&&`"),
            "or" if after_operand => ("`or` is not an operator", "write `||`"),
            "&" | "|" => ("this is not an operator", "write `&&` or `||`"),
            _ if self.last_word() == "not" || (self.token == "not" && after_operand) => {
                ("`not` is not an operator", "write `!x`, or `!(x in list)`")
            }
            ":" | "=" if self.expects(Rule::assign) => ("expected `=`", WRITE_HELP),
            "=" if after_key => (
                "expected `:` after the key",
                "a member looks like `{ name: \"app\" }`",
            ),
            "=" if after_operand => ("`=` does not compare", "write `==`"),
            "-" | "/" if self.expects(Rule::assign) => (
                "this key is not a plain name",
                "put it in brackets and quotes: `metadata.labels[\"example.com/tier\"]`",
            ),
            "-" | "/" | "." if after_key => (
                "this key is not a plain name",
                "put it in quotes: `{ \"example.com/tier\": \"web\" }`",
            ),
            "“" | "”" | "‘" | "’" | "`" => (
                "this kind of quote does not start a string",
                "use straight quotes: `\"…\"`",
            ),
            "\"" | "'" if !after_operand && !self.is_repeated_on_line() => (
                "this string is not closed",
                "end it on the same line, or use `\"\"\"` for several lines",
            ),
            _ => return None,
        })
    }

    fn last_word(&self) -> &str {
        let parts = self.before.rsplit_once(ends_word);
        parts.map_or(self.before, |(_, word)| word)
    }

    /// As in CEL's `Object.spec{…}` and `JSONPatch{…}`.
    fn follows_type_name(&self) -> bool {
        let line = last_line(self.before);
        let last = line.split_whitespace().next_back();
        last.is_some_and(|name| name.starts_with("Object") || name == "JSONPatch")
            || line.contains("Object.")
            || line.contains("Object{")
    }

    /// As in `match apps/v1 Deployment`.
    fn follows_bare_api_version(&self) -> bool {
        let line = last_line(self.before);
        !self.starts_line
            && line.trim_start().starts_with("match ")
            && line.contains('/')
            && self.token.starts_with(char::is_uppercase)
    }

    /// As in `include limits`, or `block break-glass()`.
    fn lacks_arguments(&self) -> bool {
        let words: Vec<&str> = last_line(self.before).split_whitespace().collect();
        matches!(words.as_slice(), ["include" | "block", name] if !name.contains(ends_word))
    }

    fn is_repeated_on_line(&self) -> bool {
        let line = self.rest[self.token.len()..].lines().next();
        line.is_some_and(|line| line.contains(self.token))
    }
}
