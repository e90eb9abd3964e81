//! Prints clauses, statements and the lines of a test.

use pest::Parser;

use super::SourcePrinter;
use crate::syntax::words::{EXPECT_WORDS, is_object_name, is_rule_name};
use crate::syntax::{
    Clause, ClauseKind, Comment, ExceptionLine, ExceptionLineKind, Expectation, Expr, ExprKind,
    Grammar, Rule, Sample, Statement, StatementKind, TestLine, TestLineKind,
};

impl SourcePrinter {
    pub(super) fn clauses(&mut self, clauses: &[Clause]) {
        for clause in clauses {
            self.line(&clause.comments, |printer| printer.clause(clause));
        }
    }

    pub(super) fn statements(&mut self, statements: &[Statement]) {
        for statement in statements {
            self.line(&statement.comments, |printer| printer.statement(statement));
        }
    }

    pub(super) fn test_lines(&mut self, lines: &[TestLine]) {
        for line in lines {
            self.line(&line.comments, |printer| printer.test_line(&line.kind));
        }
    }

    pub(super) fn exception_lines(&mut self, lines: &[ExceptionLine]) {
        for line in lines {
            self.line(&line.comments, |printer| printer.exception_line(&line.kind));
        }
    }

    fn exception_line(&mut self, line: &ExceptionLineKind) {
        match line {
            ExceptionLineKind::Namespaces(names) => {
                self.required_list("namespaces ", names, Self::expression);
            }
            ExceptionLineKind::Select {
                namespaces: true,
                selector,
            } => self.after("select namespaces ", selector),
            ExceptionLineKind::Select { selector, .. } => self.after("select objects ", selector),
            ExceptionLineKind::When { test, negated } => {
                self.after(if *negated { "unless " } else { "when " }, test);
            }
            ExceptionLineKind::Until(date) => self.after("until ", date),
            ExceptionLineKind::Because(reason) => self.after("because ", reason),
        }
    }

    fn after(&mut self, keyword: &str, value: &Expr) {
        self.write(keyword);
        self.expression(value);
    }

    fn clause(&mut self, clause: &Clause) {
        match &clause.kind {
            ClauseKind::Match { kinds, operations } => {
                self.required_list("match ", kinds, Self::kind);
                self.optional_list(" on ", operations, |printer, operation| {
                    printer.write(&operation.to_string());
                });
            }
            ClauseKind::Select {
                namespaces: true,
                selector,
            } => self.after("select namespaces ", selector),
            ClauseKind::Select { selector, .. } => self.after("select objects ", selector),
            ClauseKind::Skip(names) => {
                self.required_list("skip namespaces ", names, Self::expression);
            }
            ClauseKind::Params {
                kind,
                by_selector,
                reference,
                optional,
            } => {
                self.write("params ");
                self.kind(kind);
                self.write(if *by_selector { " select " } else { " " });
                self.expression_instead_of(&["select"], reference);
                if *optional {
                    self.write(" optional");
                }
            }
            ClauseKind::When { test, negated } => {
                self.after(if *negated { "unless " } else { "when " }, test);
            }
            ClauseKind::OnError { ignore: true } => self.write("on error ignore"),
            ClauseKind::OnError { ignore: false } => self.write("on error fail"),
            ClauseKind::OnViolation(actions) => {
                self.required_list("on violation ", actions, |printer, action| {
                    printer.write(&action.name().to_lowercase());
                });
            }
            ClauseKind::ReinvokeNever => self.write("reinvoke never"),
            ClauseKind::AllowExisting => self.write("allow existing"),
            ClauseKind::ReportAll => self.write("report all"),
            ClauseKind::Binding { name, clauses } => {
                self.write("binding ");
                self.word(&name.text, is_object_name, "a binding's name");
                self.braces(&clause.comments.closing, |printer| printer.clauses(clauses));
            }
        }
    }

    fn statement(&mut self, statement: &Statement) {
        match &statement.kind {
            StatementKind::Write {
                place,
                value,
                only_if_absent,
            } => {
                self.write(if *only_if_absent { "default " } else { "set " });
                self.postfix(place);
                self.write(" = ");
                self.expression(value);
            }
            StatementKind::Remove(place) => {
                self.write("remove ");
                self.postfix(place);
            }
            StatementKind::Insert {
                item,
                list,
                by,
                first,
                replaces,
            } => {
                self.write(if *replaces { "put " } else { "add " });
                self.expression(item);
                self.write(if *replaces { " into " } else { " to " });
                self.postfix(list);
                self.optional_list(" by ", by, |printer, key| printer.key(&key.text));
                if *first {
                    self.write(" first");
                }
            }
            StatementKind::For {
                key,
                item,
                range,
                filter,
                body,
            } => {
                self.write("for ");
                if let Some(key) = key {
                    self.name(&key.text);
                    self.write(", ");
                }
                self.name(&item.text);
                self.write(" in ");
                self.expression(range);
                if let Some(filter) = filter {
                    self.write(" where ");
                    self.expression(filter);
                }
                self.block(body, &statement.comments.closing);
            }
            StatementKind::If {
                test,
                then,
                otherwise,
            } => {
                self.write("if ");
                self.expression(test);
                self.block(then, &statement.comments.closing);
                self.else_branch(otherwise);
            }
            StatementKind::Let { name, value } => {
                self.write("let ");
                self.name(&name.text);
                self.write(" = ");
                self.expression(value);
            }
            StatementKind::Require {
                rule,
                test,
                message,
            } => {
                self.write("require ");
                if let Some(rule) = rule {
                    self.word(&rule.text, is_rule_name, "a rule's name");
                    self.write(": ");
                }
                self.expression(test);
                self.after(" else ", message);
            }
            StatementKind::Merge {
                value,
                place,
                keeps,
            } => {
                self.after("merge ", value);
                self.write(" into ");
                self.postfix(place);
                if *keeps {
                    self.write(" keep");
                }
            }
            StatementKind::Audit { key, value } => {
                self.write("audit ");
                self.postfix(key);
                self.after(" = ", value);
            }
            StatementKind::Include { name, arguments } => {
                self.write("include ");
                self.name(&name.text);
                self.write("(");
                self.separated(arguments, Self::expression);
                self.write(")");
            }
        }
    }

    fn block(&mut self, statements: &[Statement], closing: &[Comment]) {
        self.braces(closing, |printer| printer.statements(statements));
    }

    fn else_branch(&mut self, statements: &[Statement]) {
        match statements {
            [] => {}
            [only] if can_follow_else(only) => {
                self.write(" else ");
                self.statement(only);
            }
            _ => {
                self.write(" else");
                self.block(statements, &[]);
            }
        }
    }

    fn test_line(&mut self, line: &TestLineKind) {
        match line {
            TestLineKind::Given(sample) => self.sample("given ", sample),
            TestLineKind::Old(sample) => self.sample("old ", sample),
            TestLineKind::Context(sample) => self.sample("context ", sample),
            TestLineKind::At(time) => {
                self.write("at ");
                self.string(&time.text);
            }
            TestLineKind::User {
                name,
                groups,
                extra,
            } => {
                self.write("user ");
                self.string(name);
                self.optional_list(" groups ", groups, |printer, group| printer.string(group));
                if let Some(extra) = extra {
                    self.after(" extra ", extra);
                }
            }
            TestLineKind::Operation(operation) => self.write(&format!("operation {operation}")),
            TestLineKind::Subresource(name) => {
                self.write("subresource ");
                self.string(name);
            }
            TestLineKind::Expect(expectation) => {
                self.write("expect ");
                self.expectation(expectation);
            }
        }
    }

    fn expectation(&mut self, expectation: &Expectation) {
        match expectation {
            Expectation::Holds(test)
                if test.is_variable("allowed") || test.is_variable("violation") =>
            {
                self.after("(", test);
                self.write(")");
            }
            Expectation::Allowed(_) => self.write("allowed"),
            Expectation::NoViolation => self.write("no violation"),
            Expectation::Violation { text, .. } => {
                self.write("violation");
                if let Some(text) = text {
                    self.write(" ");
                    self.string(text);
                }
            }
            Expectation::Holds(test) => self.expression_instead_of(&EXPECT_WORDS, test),
            Expectation::Unchanged => self.write("unchanged"),
            Expectation::Snapshot => self.write("snapshot"),
            Expectation::Denied(text) if text.is_empty() => self.write("denied"),
            Expectation::Denied(text) => {
                self.write("denied ");
                self.string(text);
            }
            Expectation::Warning(text) => {
                self.write("warning ");
                self.string(text);
            }
            Expectation::Result(Sample::Literal(kind, _)) => {
                self.refuse(&kind.name.text, "a result, which is a file or YAML");
            }
            Expectation::Result(sample) => self.sample("result ", sample),
        }
    }

    fn sample(&mut self, keyword: &str, sample: &Sample) {
        self.write(keyword);
        match sample {
            Sample::File(path) => self.string(&path.text),
            Sample::Inline(yaml) => match triple_quoted(&yaml.text) {
                Some(string) => self.write(&string),
                None => self.refuse(&yaml.text, "YAML between triple quotes"),
            },
            Sample::Literal(kind, members) => {
                if !matches!(members.kind, ExprKind::Record(_)) {
                    self.refuse(&members.to_string(), "the members of a sample");
                }
                self.kind(kind);
                self.write(" ");
                self.expression(members);
            }
        }
    }
}

/// An `else if` has no line of its own for a comment to stand above.
fn can_follow_else(statement: &Statement) -> bool {
    matches!(statement.kind, StatementKind::If { .. }) && statement.comments.above.is_empty()
}

/// The text as it is, between whichever triple quotes it does not end early.
fn triple_quoted(text: &str) -> Option<String> {
    let raw = if text.contains('\\') { "r" } else { "" };
    let forms = [(raw, "\"\"\""), (raw, "'''"), ("", "\"\"\""), ("", "'''")];
    let mut strings = forms
        .into_iter()
        .map(|(prefix, quotes)| format!("{prefix}{quotes}{text}{quotes}"));
    strings.find(|string| {
        Grammar::parse(Rule::string, string).is_ok_and(|pairs| pairs.as_str() == string)
    })
}
