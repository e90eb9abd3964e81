//! The checker's inputs and state, and how it reports.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::Observer;
use super::exceptions::Exceptions;
use super::locals::Locals;
use crate::diagnostic::{Code, Diagnostic, Help, Reporter, Sources, Span};
use crate::ir::{Expr, Provenance, StatementId, Uses};
use crate::kubernetes::{Catalog, Delivery, Gate, Resource};
use crate::object::Str;
use crate::syntax::{self, ClauseKind, Item, Module, Statement, StatementKind};

/// Expressions checked for one policy or test, counting each expansion of a function.
const MAX_STEPS: usize = 400_000;
const MAX_DEPTH: usize = 1500;

/// A file, and what it imports.
#[derive(Debug)]
pub(crate) struct Unit {
    pub(crate) module: Module,
    /// Positions in the library.
    pub(crate) imports: Vec<usize>,
    /// The positions among the module's items of its constants and functions.
    pub(super) definitions: Vec<usize>,
    /// The same by name. Of two with one name, the first counts.
    pub(super) by_name: HashMap<Str, usize>,
    /// What each `load` gives, by the span of its path, as a literal whose spans are in that file.
    /// One that failed is missing, and has been reported.
    pub(crate) loaded: HashMap<Span, syntax::Expr>,
}

impl Unit {
    /// Whether some policy validates the subresource and not its kind, as one does that completes
    /// another policy.
    pub(crate) fn validates_apart(&self, kind: &str, subresource: &str) -> bool {
        let wanted = format!("{kind}/{subresource}");
        self.module.policies().any(|policy| {
            let names = policy.clauses.iter().flat_map(|clause| match &clause.kind {
                ClauseKind::Match { kinds, .. } => kinds.as_slice(),
                _ => &[],
            });
            let names: Vec<&str> = names.map(|each| each.name.text.as_str()).collect();
            let mut statements = policy.body.iter().flat_map(Statement::descendants);
            names.contains(&wanted.as_str())
                && !names.contains(&kind)
                && statements.any(|statement| {
                    matches!(
                        statement.kind,
                        StatementKind::Require { .. } | StatementKind::Include { .. }
                    )
                })
        })
    }

    pub(crate) fn defines(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    pub(crate) fn new(module: Module, imports: Vec<usize>) -> Self {
        let mut definitions = Vec::new();
        let mut by_name = HashMap::new();
        for (position, item) in module.items.iter().enumerate() {
            if let Item::Definition(definition) = item {
                definitions.push(position);
                by_name
                    .entry(definition.name.text.clone())
                    .or_insert(position);
            }
        }
        Self {
            module,
            imports,
            definitions,
            by_name,
            loaded: HashMap::new(),
        }
    }
}

/// A value that replaces that of a constant.
#[derive(Clone, Debug)]
pub(crate) struct Override {
    pub(crate) text: String,
    /// Where the value is written: in a flag, or in `admitc.toml`.
    pub(crate) span: Span,
}

/// All the rule files of a project.
#[derive(Clone, Copy)]
pub(crate) struct Library<'a> {
    pub(crate) units: &'a [Unit],
    pub(crate) sources: &'a Sources,
    /// By the name of the constant.
    pub(crate) overrides: &'a BTreeMap<String, Override>,
}

/// One file of a library, and the kinds that it knows.
#[derive(Clone, Copy)]
pub(crate) struct FileScope<'a> {
    pub(crate) library: Library<'a>,
    pub(crate) unit: usize,
    pub(crate) catalog: &'a Catalog,
    pub(crate) delivery: Delivery,
    /// The files whose exceptions count.
    pub(crate) excepting: &'a [usize],
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Mutation,
    Validation,
}

/// The request that expressions are about.
#[derive(Clone)]
pub(super) struct Subject {
    pub(super) resource: Arc<Resource>,
    pub(super) params: Option<Arc<Resource>>,
    pub(super) phase: Phase,
    // These are about all the policy's kinds, which lets the kinds share their CEL.
    pub(super) always_has_old: bool,
    pub(super) always_namespaced: bool,
    pub(super) pod_paths_differ: bool,
}

impl Environment {
    /// At the top of a file.
    pub(super) fn of(unit: usize) -> Self {
        Self {
            unit,
            locals: Locals::default(),
            subject: None,
            uses: Uses::default(),
        }
    }
}

/// What names mean at one point. The body of a constant, function or block has its own.
#[derive(Clone)]
pub(super) struct Environment {
    /// The file whose definitions are in scope.
    pub(super) unit: usize,
    pub(super) locals: Locals,
    /// None inside a constant or function.
    pub(super) subject: Option<Subject>,
    pub(super) uses: Uses,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Strictness {
    Normal,
    /// A test may well send an object that the server refuses, so bad values pass.
    Sample,
    /// For code that cannot run as things are, where a mistake is only a warning.
    Unreached,
    /// For a value that the server drops before it validates, since this gate is off.
    Dropped(Gate),
}

pub(crate) struct Checker<'a> {
    pub(super) library: Library<'a>,
    pub(super) catalog: &'a Catalog,
    pub(super) delivery: Delivery,
    /// The file of the policy or test, whichever file's text is being checked.
    pub(super) home: usize,
    pub(super) excepting: &'a [usize],
    /// Those to the policy that is being checked.
    pub(super) exceptions: Exceptions<'a>,
    /// The kinds that it matches.
    pub(super) matched_kinds: Vec<Str>,
    /// Its `when`s and `unless`es so far, for one resource.
    pub(super) conditions: Vec<Expr>,
    /// The variables of the `for`s around this point, through any `include`.
    pub(super) rounds: Locals,
    pub(super) reporter: Reporter<'a>,
    pub(super) observer: Option<&'a mut dyn Observer>,
    pub(super) environment: Environment,
    pub(super) strictness: Strictness,
    pub(super) is_in_test: bool,
    /// The names of the definitions that are being expanded.
    pub(super) expanding: Vec<Span>,
    /// By the span of the name.
    pub(super) constants: HashMap<Span, Expr>,
    /// By the spans of the statement and of the uses that led to it.
    pub(super) statement_ids: HashMap<Vec<Span>, StatementId>,
    pub(super) steps: usize,
    pub(super) depth: usize,
    /// What was last looked at. It is blamed for a value that has no span of its own.
    last_seen: Span,
}

impl<'a> Checker<'a> {
    pub(crate) fn new(scope: FileScope<'a>, diagnostics: &'a mut Vec<Diagnostic>) -> Self {
        Self {
            library: scope.library,
            catalog: scope.catalog,
            delivery: scope.delivery,
            home: scope.unit,
            excepting: scope.excepting,
            exceptions: Exceptions::default(),
            matched_kinds: Vec::new(),
            conditions: Vec::new(),
            rounds: Locals::default(),
            reporter: Reporter::new(diagnostics),
            observer: None,
            environment: Environment::of(scope.unit),
            strictness: Strictness::Normal,
            is_in_test: false,
            expanding: Vec::new(),
            constants: HashMap::new(),
            statement_ids: HashMap::new(),
            steps: 0,
            depth: 0,
            last_seen: Span::default(),
        }
    }

    pub(crate) fn observed_by(self, observer: &'a mut dyn Observer) -> Self {
        Self {
            observer: Some(observer),
            ..self
        }
    }

    pub(super) fn report(&mut self, mut diagnostic: Diagnostic) {
        match self.strictness {
            Strictness::Sample if diagnostic.code == Code::BadValue => return,
            Strictness::Unreached => {
                diagnostic.code = Code::UnreachedMistake;
                diagnostic = diagnostic.detail("this becomes an error once a policy runs it");
            }
            Strictness::Dropped(gate) => {
                diagnostic.code = Code::UnreachedMistake;
                diagnostic = diagnostic.detail(format!(
                    "this becomes an error once the feature gate `{}` is on",
                    gate.name()
                ));
            }
            Strictness::Normal | Strictness::Sample => {}
        }
        if diagnostic.span.is_unset() {
            diagnostic.span = self.last_seen;
        }
        if diagnostic.related.is_empty()
            && let Some(used) = self.environment.uses.spans().next()
        {
            diagnostic = diagnostic.related(used, "used here");
        }
        self.reporter.report(diagnostic);
    }

    /// Reports a mistake, and gives what stands for it.
    pub(super) fn refuse(
        &mut self,
        code: Code,
        span: Span,
        message: impl Into<String>,
        help: impl Into<Help>,
    ) -> Expr {
        self.report(Diagnostic::new(code, span, message).help(help));
        Expr::invalid()
    }

    pub(super) fn with_strictness<T>(
        &mut self,
        strictness: Strictness,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = std::mem::replace(&mut self.strictness, strictness);
        let result = work(self);
        self.strictness = outer;
        result
    }

    pub(super) fn within<T>(
        &mut self,
        environment: Environment,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = std::mem::replace(&mut self.environment, environment);
        let result = work(self);
        self.environment = outer;
        result
    }

    /// Forgets the local names that `work` binds.
    pub(super) fn scoped<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.environment.locals.len();
        let result = work(self);
        self.environment.locals.truncate(outer);
        result
    }

    pub(super) fn provenance(&self, span: Span) -> Provenance {
        Provenance {
            span,
            uses: self.environment.uses.clone(),
        }
    }

    pub(super) fn is_validating(&self) -> bool {
        self.environment
            .subject
            .as_ref()
            .is_some_and(|subject| subject.phase == Phase::Validation)
    }

    /// Counts one step of work, and says whether the limits allow it.
    pub(super) fn step(&mut self, span: Span) -> bool {
        self.steps += 1;
        self.last_seen = span;
        let allowed = self.steps <= MAX_STEPS && self.depth <= MAX_DEPTH;
        if !allowed {
            let message = format!(
                "expanding functions and loops takes more than the limit of {MAX_STEPS} steps or \
                 {MAX_DEPTH} levels"
            );
            let help = "each call is written out in full; use fewer or smaller functions";
            self.refuse(Code::LimitExceeded, span, message, help);
        }
        allowed
    }
}
