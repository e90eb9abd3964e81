//! Takes a program and a request that show a fault, and gives smaller ones that still show it.
//!
//! It tries one small edit at a time and keeps each that leaves the fault, until none does. The
//! edits know nothing of types or scopes: a program that no longer compiles has another fault.

use std::fmt;
use std::ops::Range;

use super::compare::{Fault, FaultKind, Program};
use super::requests::Sample;
use crate::diagnostic::{FileId, Span};
use crate::format::format;
use crate::object::{Step, Value};
use crate::syntax::{self, Clause, ClauseKind, Expr, ExprKind, KindName, Statement, StatementKind};

/// A simplest value of each type.
const LITERALS: [&str; 5] = ["0", "\"a\"", "true", "false", "[\"a\"]"];

type Compile<'a> = &'a dyn Fn(&str) -> Result<Program, Fault>;

#[derive(Clone)]
pub(super) struct Counterexample {
    pub(super) text: String,
    /// None if the fault is that the program does not compile.
    pub(super) sample: Option<Sample>,
    pub(super) fault: Fault,
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match format(FileId::default(), &self.text) {
            Ok(formatted) => write!(f, "{formatted}")?,
            Err(_) => writeln!(f, "{}", self.text)?,
        }
        if let Some(sample) = &self.sample {
            writeln!(f, "{sample}")?;
        }
        write!(f, "{:?}: {}", self.fault.kind, self.fault.detail)
    }
}

impl Counterexample {
    pub(super) fn shrunk(&self, compile: Compile<'_>) -> Self {
        let mut smallest = self.clone();
        loop {
            let before = smallest.size();
            smallest.shrink_program(compile);
            smallest.shrink_request(compile);
            if smallest.size() == before {
                return smallest;
            }
        }
    }

    fn size(&self) -> usize {
        let request = self.sample.as_ref().map(Sample::to_string);
        self.text.len() + request.map_or(0, |text| text.len())
    }

    /// Most edits make some error, so an error is the same fault only with the same message.
    fn is_same(&self, other: &Fault) -> bool {
        match self.fault.kind {
            FaultKind::Refused(_) => self.fault == *other,
            kind => kind == other.kind,
        }
    }

    fn shrink_program(&mut self, compile: Compile<'_>) {
        let mut candidates = smaller_programs(&self.text);
        // The edits before a good one have just failed, so they wait for the next round.
        let mut position = 0;
        while let Some(text) = candidates.get(position) {
            let found = match (compile(text), &self.sample) {
                (Ok(program), Some(sample)) => program.compare(sample).err(),
                (compiled, _) => compiled.err(),
            };
            match found.filter(|fault| self.is_same(fault)) {
                Some(fault) => {
                    self.fault = fault;
                    self.text = text.clone();
                    candidates = smaller_programs(&self.text);
                }
                None => position += 1,
            }
        }
    }

    fn shrink_request(&mut self, compile: Compile<'_>) {
        let (Ok(program), Some(sample)) = (compile(&self.text), &self.sample) else {
            return;
        };
        let mut candidates = smaller_samples(sample);
        let mut position = 0;
        while let Some(sample) = candidates.get(position) {
            match program.compare(sample) {
                Err(fault) if self.is_same(&fault) => {
                    self.fault = fault;
                    self.sample = Some(sample.clone());
                    candidates = smaller_samples(sample);
                }
                _ => position += 1,
            }
        }
    }
}

/// The path of each member and item, outer ones first.
fn collect_paths(value: &Value, path: &mut Vec<Step>, found: &mut Vec<Vec<Step>>) {
    let keys = value.entries().iter();
    let keys = keys.map(|(key, member)| (Step::Key(key.clone()), member));
    let items = value.items().iter().enumerate();
    for (step, member) in keys.chain(items.map(|(index, item)| (Step::Index(index), item))) {
        path.push(step);
        found.push(path.clone());
        collect_paths(member, path, found);
        path.pop();
    }
}

/// The request without one part of its object, of its stored object, or of both. An update is often
/// valid only while the two agree.
fn smaller_samples(sample: &Sample) -> Vec<Sample> {
    let mut candidates = Vec::new();
    let mut paths = Vec::new();
    collect_paths(&sample.request.object, &mut Vec::new(), &mut paths);
    // A request cannot do without the type.
    let type_paths = [[Step::from("apiVersion")], [Step::from("kind")]];
    paths.retain(|path| !type_paths.iter().any(|kept| kept == path.as_slice()));
    for path in &paths {
        let mut candidate = sample.clone();
        candidate.request.object.take_at(path);
        candidate.request.old.take_at(path);
        candidates.push(candidate);
    }
    let mut old_paths = Vec::new();
    collect_paths(&sample.request.old, &mut Vec::new(), &mut old_paths);
    for path in old_paths {
        if sample.request.object.lookup(&path).is_none() {
            let mut candidate = sample.clone();
            candidate.request.old.take_at(&path);
            candidates.push(candidate);
        }
    }
    candidates
}

/// Each is shorter than `text`, so shrinking ends. Large cuts come before the cuts inside them.
fn smaller_programs(text: &str) -> Vec<String> {
    let module = syntax::parse(FileId::default(), text, &mut Vec::new());
    let mut edits = Edits {
        text,
        results: Vec::new(),
    };
    if let Some(start) = text.find("policy ") {
        edits.replace(0..start, "");
    }
    for policy in module.policies() {
        edits.block(&policy.body);
        for clause in &policy.clauses {
            edits.clause(clause);
        }
    }
    for block in module.blocks() {
        edits.block(&block.body);
    }
    for line in module.exceptions().flat_map(|exception| &exception.lines) {
        edits.replace(range(line.span), "");
    }
    edits.results
}

fn range(span: Span) -> Range<usize> {
    span.start..span.end
}

fn start_of(kind: &KindName) -> usize {
    kind.api_version.as_ref().unwrap_or(&kind.name).span.start
}

/// The children, but for a record's keys: those go only with their values.
fn operands(expression: &Expr) -> Vec<&Expr> {
    match &expression.kind {
        ExprKind::Record(members) => members.iter().map(|(_, value)| value).collect(),
        _ => expression.children(),
    }
}

struct Edits<'a> {
    text: &'a str,
    results: Vec<String>,
}

impl Edits<'_> {
    fn replace(&mut self, range: Range<usize>, replacement: &str) {
        if replacement.len() < range.len() {
            let mut edited = self.text.to_owned();
            edited.replace_range(range, replacement);
            self.results.push(edited);
        }
    }

    fn clause(&mut self, clause: &Clause) {
        self.replace(range(clause.span), "");
        match &clause.kind {
            ClauseKind::When { test, .. } => self.expression(test),
            ClauseKind::Match { kinds, .. } => {
                for pair in kinds.windows(2) {
                    self.replace(start_of(&pair[0])..start_of(&pair[1]), "");
                    self.replace(pair[0].name.span.end..pair[1].name.span.end, "");
                }
                if let Some(last) = kinds.last() {
                    self.replace(last.name.span.end..clause.span.end, "");
                }
            }
            _ => {}
        }
    }

    fn block(&mut self, statements: &[Statement]) {
        for statement in statements {
            self.replace(range(statement.span), "");
        }
        for statement in statements {
            self.statement(statement);
        }
    }

    /// Tries the body in place of the statement around it, then edits the body.
    fn nested(&mut self, outer: Span, body: &[Statement]) {
        if let (Some(first), Some(last)) = (body.first(), body.last()) {
            self.replace(range(outer), &self.text[first.span.start..last.span.end]);
        }
        self.block(body);
    }

    fn statement(&mut self, statement: &Statement) {
        let expressions = match &statement.kind {
            StatementKind::Write { place, value, .. } => vec![value, place],
            StatementKind::Remove(place) => vec![place],
            StatementKind::Insert { item, list, .. } => vec![item, list],
            StatementKind::Let { value, .. } => vec![value],
            StatementKind::Require { test, message, .. } => vec![test, message],
            StatementKind::Merge { value, place, .. } => vec![value, place],
            StatementKind::Audit { value, .. } => vec![value],
            StatementKind::Include { arguments, .. } => arguments.iter().collect(),
            StatementKind::For {
                range,
                filter,
                body,
                ..
            } => {
                self.nested(statement.span, body);
                if let Some(filter) = filter {
                    self.replace(range.span.end..filter.span.end, "");
                }
                filter.iter().chain([range]).collect()
            }
            StatementKind::If {
                test,
                then,
                otherwise,
            } => {
                self.nested(statement.span, then);
                self.nested(statement.span, otherwise);
                vec![test]
            }
        };
        for expression in expressions {
            self.expression(expression);
        }
    }

    fn expression(&mut self, expression: &Expr) {
        let whole = range(expression.span);
        for literal in LITERALS {
            self.replace(whole.clone(), literal);
        }
        let operands = operands(expression);
        for operand in &operands {
            self.replace(whole.clone(), &self.text[range(operand.span)]);
        }
        if let ExprKind::List(_) | ExprKind::Record(_) = expression.kind {
            for pair in operands.windows(2) {
                self.replace(pair[0].span.end..pair[1].span.end, "");
            }
        }
        for operand in operands {
            self.expression(operand);
        }
    }
}
