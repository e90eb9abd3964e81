//! The printer: what it prints parses to the tree that it was given, but for the spans.

use std::path::Path;

use regex::Regex;
use walkdir::WalkDir;

use super::programs::{program, seeds_of_all_forms, with_deep_stacks};
use super::scaled;
use crate::cel::Val;
use crate::diagnostic::{Code, FileId};
use crate::format::format;
use crate::object::{Value, object, read_documents};
use crate::syntax::{
    BinaryOp, Block, Clause, ClauseKind, Comment, Expectation, Expr, ExprKind, Insertion, Item,
    KindName, Module, Policy, Sample, Statement, StatementKind, Test, TestLineKind, parse, print,
};

const HOSTILE_TEXTS: [&str; 24] = [
    "",
    " ",
    "\"",
    "'",
    "\"\"\"",
    "'''",
    "\\",
    "\\\"",
    "\\u0041",
    "{",
    "}",
    "{{a}}",
    "\\{",
    "\n",
    "\r\n",
    "\0\u{1}\u{8}\u{c}\u{1b}\u{7f}\t",
    "\u{85}\u{2028}\u{feff}",
    "é😀",
    "// a",
    "[a]",
    "a.b-c/d",
    "1a",
    "true",
    "null",
];
const KEYWORDS: &str = "policy test const fn import schema use match select skip params when \
    unless on error reinvoke binding set default remove add put to into by first for in where if \
    else let require given old context user groups operation expect unchanged denied warning \
    result snapshot optional f r b";
const OPERATORS: &str = "|| && == != < <= > >= in ?? + - * / %";

fn parsed(text: &str) -> Module {
    let mut errors = Vec::new();
    let module = parse(FileId::default(), text, &mut errors);
    assert!(errors.is_empty(), "{errors:?}\n{text}");
    module
}

/// The derived `Debug` shows every field, and shares no code with the printer.
fn without_spans(items: &[Item]) -> String {
    static SPAN: std::sync::LazyLock<Regex> =
        std::sync::LazyLock::new(|| Regex::new(r"Span \{ file[^}]*\}").unwrap());
    SPAN.replace_all(&format!("{items:?}"), "").into_owned()
}

/// Gives the printed text.
fn assert_round_trip(items: &[Item]) -> String {
    let text = print(items).unwrap();
    let again = parsed(&text).items;
    assert_eq!(without_spans(&again), without_spans(items), "{text}");
    text
}

fn allowed_codes(module: &Module) -> Vec<Code> {
    module.allowances.iter().map(|(code, _)| *code).collect()
}

fn assert_survives_printing(source: &str) {
    let module = parsed(source);
    let text = assert_round_trip(&module.items);
    assert_eq!(allowed_codes(&parsed(&text)), allowed_codes(&module));
}

fn expression(text: &str) -> Expr {
    let module = parsed(&format!("const c = {text}"));
    module.definitions().next().unwrap().body.clone()
}

fn policy_of(body: impl Into<Block>) -> Item {
    Item::Policy(Policy::new("p", "", Vec::new(), body.into()))
}

/// The expression in each position that the grammar has for one.
fn in_every_position(value: &Expr) -> Vec<Item> {
    let kind = KindName::new(None, "ConfigMap");
    let mut clauses = vec![
        ClauseKind::Skip(vec![value.clone(), value.clone()]),
        ClauseKind::When {
            test: value.clone(),
            negated: false,
        },
        ClauseKind::Select {
            namespaces: true,
            selector: value.clone(),
        },
    ];
    clauses.extend([false, true].map(|is_set| ClauseKind::Params {
        kind: kind.clone(),
        by_selector: is_set,
        reference: value.clone(),
        optional: is_set,
    }));
    let removal = Block::from(Statement::remove(value.clone()));
    let filter = Some(value.clone());
    let mut body = Block::default();
    body.push(Statement::set(value.clone(), value.clone()));
    body.push(Insertion::add(value.clone(), value.clone()).first());
    body.push(Insertion::put(value.clone(), value.clone()).by(["first"]));
    body.push(Statement::bind("a", Expr::format([value.clone()])));
    body.push(Statement::for_each(
        None,
        "in",
        value.clone(),
        filter,
        removal.clone(),
    ));
    body.push(Statement::if_else(value.clone(), removal.clone(), removal));
    body.push(StatementKind::Require {
        rule: None,
        test: value.clone(),
        message: value.clone(),
    });
    body.push(StatementKind::Audit {
        key: Expr::text("key"),
        value: value.clone(),
    });
    let clauses = clauses.into_iter().map(Clause::from).collect();
    let expectation = TestLineKind::Expect(Expectation::Holds(value.clone()));
    vec![
        Item::Policy(Policy::new("p", "", clauses, body)),
        Item::Test(Test::new("t", [expectation])),
    ]
}

struct RandomTrees(fastrand::Rng);

impl RandomTrees {
    fn word(&mut self, words: &'static str) -> &'static str {
        let words: Vec<&str> = words.split(' ').collect();
        self.0.choice(words).unwrap()
    }

    fn text(&mut self) -> String {
        let count = self.0.usize(..3);
        let parts = (0..count).map(|_| self.0.choice(HOSTILE_TEXTS).unwrap());
        parts.collect()
    }

    fn leaf(&mut self) -> Expr {
        let value = match self.0.u8(..9) {
            0 => Val::Int(self.0.choice([0, 7, -7, i64::MIN, i64::MAX]).unwrap()),
            1 => Val::Uint(self.0.choice([0, u64::MAX]).unwrap()),
            2 => Val::Double(self.0.choice([2.0, -0.5, -0.0, 1e300, 5e-324]).unwrap()),
            3 => Val::Bool(self.0.bool()),
            4 => Val::Bytes([self.0.u8(..), b'"', b'\'', b'\\', b'{'].into()),
            5 | 6 => Val::text(self.text()),
            _ => return Expr::variable(self.word(KEYWORDS)),
        };
        Expr::literal(value)
    }

    fn several(&mut self, depth: usize) -> Vec<Expr> {
        let count = self.0.usize(..4);
        (0..count).map(|_| self.expression(depth)).collect()
    }

    fn expression(&mut self, depth: usize) -> Expr {
        let Some(depth) = depth.checked_sub(self.0.usize(1..3)) else {
            return self.leaf();
        };
        let first = self.expression(depth);
        match self.0.u8(..15) {
            0 => first.field(self.word(KEYWORDS)),
            1 => first.field(&self.text()),
            2 => first.index(self.expression(depth)),
            3 => first.method(self.word(KEYWORDS), self.several(depth)),
            4 => Expr::call(self.word(KEYWORDS), self.several(depth)),
            5 => first.not(),
            6 => ExprKind::Negate(Box::new(first)).into(),
            7 => first.choose(self.expression(depth), self.expression(depth)),
            8 => ExprKind::List(self.several(depth)).into(),
            9 => ExprKind::Format(self.several(depth)).into(),
            10 => ExprKind::Record(vec![(first, self.expression(depth))]).into(),
            _ => {
                let op = BinaryOp::from_symbol(self.word(OPERATORS)).unwrap();
                first.binary(op, self.expression(depth))
            }
        }
    }
}

#[test]
fn the_projects_own_rules_survive_printing() {
    for folder in ["policies", "examples", "compiler/tests/language"] {
        let files = WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder));
        let mut paths: Vec<_> = files
            .into_iter()
            .map(|file| file.unwrap().into_path())
            .collect();
        paths.retain(|path| path.extension().is_some_and(|ending| ending == "admit"));
        assert!(!paths.is_empty(), "{folder}");
        for path in paths {
            assert_survives_printing(&std::fs::read_to_string(path).unwrap());
        }
    }
}

#[test]
fn every_form_is_printed_as_a_person_would_write_it() {
    let source = include_str!("printing.txt");
    assert_eq!(assert_round_trip(&parsed(source).items), source);
}

#[test]
fn random_programs_survive_printing() {
    with_deep_stacks(|| {
        for seed in seeds_of_all_forms(scaled(150)) {
            assert_survives_printing(&program(seed));
        }
    });
}

#[test]
fn random_trees_with_hostile_strings_survive_printing_and_formatting() {
    with_deep_stacks(|| {
        for seed in 0..scaled(600) {
            let value = RandomTrees(fastrand::Rng::with_seed(seed as u64)).expression(seed % 6);
            let items = in_every_position(&value);
            let text = assert_round_trip(&items);
            if seed % 11 == 0 {
                let formatted = parsed(&format(FileId::default(), &text).unwrap());
                assert_eq!(without_spans(&formatted.items), without_spans(&items));
            }
        }
    });
}

#[test]
fn keywords_can_be_names() {
    for keyword in KEYWORDS.split(' ') {
        assert_round_trip(&in_every_position(&Expr::variable(keyword).field(keyword)));
        assert_round_trip(&in_every_position(&Expr::call(keyword, Vec::new())));
    }
}

#[test]
fn any_text_can_be_a_comment_a_key_or_a_sample() {
    for text in HOSTILE_TEXTS {
        let mut body = Block::default();
        body.comment(&format!("{text}a{text}b\n\n{text}"));
        body.push(Insertion::add(Expr::text(text), Expr::variable("list")).by([text]));
        body.comment(text);
        let object = object! { "key" => text, "path" => "a\\", "other" => format!("a\n{text}\n") };
        let lines = [
            TestLineKind::Given(Sample::inline(&object)),
            TestLineKind::Old(Sample::File(text.into())),
            TestLineKind::Expect(Expectation::Denied(text.into())),
        ];
        let printed = assert_round_trip(&[
            Item::Schema(text.into()),
            Item::Policy(Policy::new(
                "p",
                &format!("{text}a{text}"),
                Vec::new(),
                body,
            )),
            Item::Test(Test::new(text, lines)),
        ]);
        assert_eq!(first_sample(&parsed(&printed)), object, "{printed}");
    }
}

fn first_sample(module: &Module) -> Value {
    let Some(Sample::Inline(yaml)) = module.tests().flat_map(Test::samples).next() else {
        panic!("there is no inline sample");
    };
    read_documents(&yaml.text).remove(0).unwrap().value
}

#[test]
fn parentheses_stand_where_the_parser_or_a_reader_needs_them() {
    for (written, printed) in [
        ("((a + b)) + (c * d)", "a + b + c * d"),
        ("a - (b - c)", "a - (b - c)"),
        ("a ?? (b ?? c)", "a ?? b ?? c"),
        ("(a ?? b) ?? c", "(a ?? b) ?? c"),
        ("a ? b : (c ? d : e)", "a ? b : c ? d : e"),
        ("a && b || c", "(a && b) || c"),
        ("a ?? b == c", "(a ?? b) == c"),
        ("(!(a.b))", "!a.b"),
    ] {
        assert_eq!(expression(written).to_string(), printed);
    }
    let run = expression("a ?? b").chain(BinaryOp::Coalesce, expression("c ?? d"));
    assert_eq!(run.to_string(), "a ?? b ?? c ?? d");
    let run = expression("a || b").chain(BinaryOp::Or, expression("c || d"));
    assert_eq!(run.to_string(), "a || b || c || d");
}

#[test]
fn a_name_that_would_be_read_as_something_else_is_refused() {
    for name in ["", "a b", "a } policy q {", "1a", "true", "null"] {
        let removal = Statement::remove(Expr::variable(name));
        let problem = print(&[policy_of(removal)]).unwrap_err().to_string();
        assert_eq!(problem, format!("`{name}` cannot be written as a variable"));
    }
}

#[test]
fn an_allow_comment_silences_its_statement() {
    let mut removal = Statement::remove(Expr::path("metadata.labels"));
    removal.comments.above = Comment::allow(Code::DeadWrite, &"a long reason ".repeat(20));
    let text = assert_round_trip(&[policy_of(removal)]);
    let [(code, span)] = parsed(&text).allowances[..] else {
        panic!("{text}");
    };
    assert_eq!(code, Code::DeadWrite);
    assert_eq!(&text[span.start..span.end], "remove metadata.labels");
}
