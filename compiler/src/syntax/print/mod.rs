//! Syntax tree to source text. Only this module knows where parentheses, quotes and escapes go.
//!
//! The text parses to the same tree, but for its spans. Each clause and statement is one line, and
//! `format` lays long ones out. A `null` is printed although the language has none: the parser
//! explains that best.

mod expressions;
mod lines;

use std::fmt;

use super::words::{is_dotted_path, is_kind_name, is_name, is_object_name};
use super::{
    Clause, Comment, Comments, Definition, Exception, Expr, Item, KindName, Name, Policy,
    SharedBlock, Statement, Test, Workload,
};
use crate::object::Value;

const INDENT: &str = "  ";

/// A part of a tree that no text would be parsed to, such as a name with a space in it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Unprintable {
    text: String,
    /// What it was meant to be, such as "a kind".
    role: &'static str,
}

impl fmt::Display for Unprintable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.text.escape_debug().to_string();
        write!(f, "`{text:.200}` cannot be written as {}", self.role)
    }
}

pub(crate) fn print(items: &[Item]) -> Result<String, Unprintable> {
    let mut printer = SourcePrinter::default();
    let mut previous = None;
    for item in items {
        if previous.is_some_and(|previous| !stay_together(previous, item)) {
            printer.write("\n");
        }
        printer.item(item);
        previous = Some(item);
    }
    match printer.problem {
        Some(problem) => Err(problem),
        None => Ok(printer.text),
    }
}

/// For messages. A name that cannot be written is shown as it is.
impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut printer = SourcePrinter::default();
        printer.expression(self);
        f.pad(&printer.text)
    }
}

/// One-line items of one kind need no blank line between them.
fn stay_together(first: &Item, second: &Item) -> bool {
    !matches!(
        first,
        Item::Policy(_) | Item::Test(_) | Item::Block(_) | Item::Exception(_)
    ) && std::mem::discriminant(first) == std::mem::discriminant(second)
}

/// A string literal. JSON's escapes are all CEL's too.
fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

#[derive(Default)]
struct SourcePrinter {
    text: String,
    depth: usize,
    /// The first. With one, the text is good only for a message.
    problem: Option<Unprintable>,
}

impl SourcePrinter {
    fn write(&mut self, text: &str) {
        self.text.push_str(text);
    }

    fn start_line(&mut self) {
        self.write(&INDENT.repeat(self.depth));
    }

    fn refuse(&mut self, text: &str, role: &'static str) {
        let text = text.to_owned();
        self.problem.get_or_insert(Unprintable { text, role });
    }

    /// Writes a word that has no quoted form.
    fn word(&mut self, text: &str, is_valid: fn(&str) -> bool, role: &'static str) {
        if !is_valid(text) {
            self.refuse(text, role);
        }
        self.write(text);
    }

    fn name(&mut self, text: &str) {
        self.word(text, is_name, "a name");
    }

    fn string(&mut self, text: &str) {
        self.write(&quoted(text));
    }

    /// A key, in quotes unless it is a plain name.
    fn key(&mut self, text: &str) {
        if is_name(text) {
            self.write(text);
        } else {
            self.string(text);
        }
    }

    fn kind(&mut self, kind: &KindName) {
        if let Some(api_version) = &kind.api_version {
            self.string(&api_version.text);
            self.write(" ");
        }
        self.word(&kind.name.text, is_kind_name, "a kind");
    }

    fn separated<T>(&mut self, items: &[T], each: impl Fn(&mut Self, &T)) {
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                self.write(", ");
            }
            each(self, item);
        }
    }

    /// A keyword and its list, or nothing if the list is empty.
    fn optional_list<T>(&mut self, keyword: &str, items: &[T], each: impl Fn(&mut Self, &T)) {
        if !items.is_empty() {
            self.write(keyword);
            self.separated(items, each);
        }
    }

    fn required_list<T>(&mut self, keyword: &str, items: &[T], each: impl Fn(&mut Self, &T)) {
        if items.is_empty() {
            self.refuse(keyword.trim(), "a clause with an empty list");
        }
        self.optional_list(keyword, items, each);
    }

    fn comment_line(&mut self, marker: &str, text: &str) {
        self.start_line();
        self.write(marker);
        // The scanner refuses a carriage return inside a comment.
        self.write(text.replace('\r', " ").trim_end());
        self.write("\n");
    }

    fn comments(&mut self, comments: &[Comment]) {
        for Comment(text) in comments {
            self.comment_line("//", text);
        }
    }

    /// A line with the comments above it.
    fn line(&mut self, comments: &Comments, content: impl FnOnce(&mut Self)) {
        self.comments(&comments.above);
        self.start_line();
        content(self);
        self.write("\n");
    }

    fn braces(&mut self, closing: &[Comment], lines: impl FnOnce(&mut Self)) {
        self.write(" {\n");
        self.depth += 1;
        lines(self);
        self.comments(closing);
        self.depth -= 1;
        self.start_line();
        self.write("}");
    }

    fn item(&mut self, item: &Item) {
        match item {
            Item::Policy(policy) => self.policy(policy),
            Item::Test(test) => self.test(test),
            Item::Definition(definition) => self.definition(definition),
            Item::Block(block) => self.shared_block(block),
            Item::Exception(exception) => self.exception(exception),
            Item::Workload(workload) => self.workload(workload),
            Item::Import(path) => self.file_line("import ", &path.text),
            Item::Schema(path) => self.file_line("schema ", &path.text),
            Item::Use(path) => self.file_line("use ", &path.text),
        }
    }

    fn file_line(&mut self, keyword: &str, path: &str) {
        self.write(keyword);
        self.string(path);
        self.write("\n");
    }

    fn definition(&mut self, definition: &Definition) {
        self.comments(&definition.comments.above);
        match &definition.parameters {
            None => {
                self.write("const ");
                self.name(&definition.name.text);
            }
            Some(parameters) => {
                self.write("fn ");
                self.signature(&definition.name, parameters);
            }
        }
        self.write(" = ");
        self.expression(&definition.body);
        self.write("\n");
    }

    fn policy(&mut self, policy: &Policy) {
        for line in policy.description.lines() {
            self.comment_line("///", &format!(" {line}"));
        }
        self.comments(&policy.comments.above);
        self.write("policy ");
        self.word(&policy.name.text, is_object_name, "a policy's name");
        self.members(&policy.clauses, &policy.body, &policy.comments);
    }

    fn signature(&mut self, name: &Name, parameters: &[Name]) {
        self.name(&name.text);
        self.write("(");
        self.separated(parameters, |printer, name| printer.name(&name.text));
        self.write(")");
    }

    fn members(&mut self, clauses: &[Clause], body: &[Statement], comments: &Comments) {
        self.braces(&comments.closing, |printer| {
            printer.clauses(clauses);
            if !clauses.is_empty() && !body.is_empty() {
                printer.write("\n");
            }
            printer.statements(body);
        });
        self.write("\n");
    }

    fn shared_block(&mut self, block: &SharedBlock) {
        self.comments(&block.comments.above);
        self.write("block ");
        self.signature(&block.name, &block.parameters);
        self.members(&block.clauses, &block.body, &block.comments);
    }

    fn exception(&mut self, exception: &Exception) {
        self.comments(&exception.comments.above);
        self.required_list("except ", &exception.targets, |printer, target| {
            printer.word(&target.policy.text, is_object_name, "a policy's name");
            if let Some(rule) = &target.rule {
                printer.write("/");
                printer.word(&rule.text, is_object_name, "a rule's name");
            }
        });
        self.braces(&exception.comments.closing, |printer| {
            printer.exception_lines(&exception.lines);
        });
        self.write("\n");
    }

    fn workload(&mut self, workload: &Workload) {
        self.comments(&workload.comments.above);
        self.write("workload ");
        self.kind(&workload.kind);
        self.write(" at ");
        self.word(&workload.path.text, is_dotted_path, "a path");
        self.write("\n");
    }

    fn test(&mut self, test: &Test) {
        self.comments(&test.comments.above);
        self.write("test ");
        self.string(&test.name.text);
        self.braces(&test.comments.closing, |printer| {
            printer.test_lines(&test.lines);
        });
        self.write("\n");
    }
}
