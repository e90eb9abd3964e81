//! Turns a `test` block into a request, and runs it.

use std::collections::{HashMap, HashSet};
use std::mem::discriminant;

use super::expectations::ExpectationChecker;
use super::{Origins, smallest};
use crate::admission::{
    BuiltinPlugins, Cluster, Context, History, Outcome, Policies, Request, RequestOptions, User,
};
use crate::check::{Checker, FileScope};
use crate::diagnostic::{Code, Diagnostic, FileId, Note, Span};
use crate::kubernetes::Catalog;
use crate::object::{Str, Value, read_documents};
use crate::syntax::{Expectation, Name, Sample, Test, TestLineKind};

/// What one file's tests run against.
pub(crate) struct Suite {
    pub(crate) unit: usize,
    pub(crate) policies: Policies,
    /// The same policies, as Kubernetes objects.
    pub(crate) objects: Vec<Value>,
    pub(crate) origins: Origins,
}

/// The file that a test is in.
#[derive(Clone, Copy)]
pub(crate) struct TestSource<'a> {
    pub(crate) scope: FileScope<'a>,
    /// The files that its tests name, by the span of the path. An unreadable one is missing.
    pub(crate) samples: &'a HashMap<Span, FileId>,
}

/// A scenario with its answer, which grows with the number of policies and so is not kept.
pub(crate) struct Case {
    pub(crate) scenario: Scenario,
    pub(crate) outcome: Outcome,
}

/// A request, and what it finds in the cluster.
pub(crate) struct Scenario {
    pub(crate) catalog: Catalog,
    pub(super) context: Context,
    pub(crate) request: Request,
}

impl Scenario {
    pub(crate) fn cluster<'a>(&'a self, policies: &'a Policies) -> Cluster<'a> {
        Cluster {
            catalog: &self.catalog,
            policies,
            context: &self.context,
            builtin_plugins: BuiltinPlugins::On,
        }
    }
}

pub(crate) struct TestResult {
    pub(crate) unit: usize,
    pub(crate) name: Name,
    pub(crate) failures: Vec<Diagnostic>,
    /// The line that expects a snapshot, and the text that its file should hold.
    pub(crate) snapshot: Option<(Span, String)>,
    /// None if the test could not be set up.
    pub(crate) scenario: Option<Scenario>,
    /// What admitc had to say about the answer.
    pub(crate) notes: Vec<Note>,
}

pub(crate) fn run_test(source: TestSource<'_>, suite: &Suite, test: &Test) -> TestResult {
    let mut setup = Setup {
        source,
        failures: Vec::new(),
    };
    let case = setup
        .case(test, suite)
        .filter(|_| setup.failures.is_empty());
    let snapshot = case.as_ref().and_then(|case| {
        ExpectationChecker {
            setup: &mut setup,
            case,
            suite,
            test,
        }
        .check()
    });
    // A test that did not run must not count as passed.
    if case.is_none() && setup.failures.is_empty() {
        setup.refuse::<()>(
            test.name.span,
            "the test cannot run",
            "a file that it names cannot be read",
        );
    }
    let mut notes = Vec::new();
    let scenario = case.map(|case| {
        notes = case.outcome.notes;
        case.scenario
    });
    TestResult {
        unit: suite.unit,
        name: test.name.clone(),
        failures: setup.failures,
        snapshot,
        scenario,
        notes,
    }
}

pub(super) struct Setup<'a> {
    pub(super) source: TestSource<'a>,
    pub(super) failures: Vec<Diagnostic>,
}

/// An object, and the line of the test that gives it.
pub(super) struct Supplied {
    pub(super) object: Value,
    /// The one that a literal's kind names.
    subresource: Option<Str>,
    span: Span,
}

/// What a test's lines say about its request.
#[derive(Default)]
struct Description {
    given: Option<Supplied>,
    old: Option<Supplied>,
    context: Vec<Supplied>,
    options: RequestOptions,
}

impl Setup<'_> {
    pub(super) fn refuse<T>(
        &mut self,
        span: Span,
        message: impl Into<String>,
        help: &str,
    ) -> Option<T> {
        self.failures
            .push(Diagnostic::new(Code::BadTest, span, message).help(help));
        None
    }

    pub(super) fn checker(&mut self) -> Checker<'_> {
        Checker::new(self.source.scope, &mut self.failures)
    }

    fn objects(&mut self, sample: &Sample, span: Span) -> Option<Vec<Supplied>> {
        let sources = self.source.scope.library.sources;
        let objects = match sample {
            Sample::File(path) => {
                let file = *self.source.samples.get(&path.span)?;
                let help = "the file must be YAML or JSON, as kubectl reads it";
                self.documents(sources.text(file), Span::new(file, 0..0), help)?
            }
            Sample::Inline(yaml) => self.documents(
                &textwrap::dedent(&yaml.text),
                yaml.span,
                "the text between `\"\"\"` must be YAML",
            )?,
            Sample::Literal(kind, fields) => {
                let (resource, fields) = self.checker().sample(kind, fields)?;
                let subresource =
                    (!resource.subresource.is_empty()).then(|| resource.name().into());
                return Some(vec![Supplied {
                    object: smallest(&resource, &fields),
                    subresource,
                    span,
                }]);
            }
        };
        Some(
            objects
                .into_iter()
                .map(|object| Supplied {
                    object,
                    subresource: None,
                    span,
                })
                .collect(),
        )
    }

    /// The objects in a text whose first line is that of `start`.
    fn documents(&mut self, text: &str, start: Span, help: &str) -> Option<Vec<Value>> {
        let sources = self.source.scope.library.sources;
        let values = read_documents(text)
            .into_iter()
            .map(|document| document.map(|read| read.value));
        match values.collect() {
            Ok(objects) => Some(objects),
            Err(error) => {
                let line = sources.line_span(start.file, sources.line(start) + error.line - 1);
                self.failures
                    .push(Diagnostic::new(Code::BadDocument, line, error.message).help(help));
                None
            }
        }
    }

    pub(super) fn object(&mut self, sample: &Sample, span: Span) -> Option<Supplied> {
        match <[Supplied; 1]>::try_from(self.objects(sample, span)?) {
            Ok([only]) => Some(only),
            Err(all) => self.refuse(
                span,
                format!("expected one object, found {}", all.len()),
                "a test is about one request",
            ),
        }
    }

    fn description(&mut self, test: &Test) -> Option<Description> {
        let mut said = Description::default();
        let mut seen = HashSet::new();
        for line in &test.lines {
            let is_repeat = !seen.insert(discriminant(&line.kind));
            match &line.kind {
                TestLineKind::Expect(_) => {}
                TestLineKind::Context(sample) => {
                    said.context.extend(self.objects(sample, line.span)?)
                }
                _ if is_repeat => {
                    let help = "a test is about one request; write another test";
                    return self.refuse(line.span, "this line is given twice", help);
                }
                TestLineKind::Given(sample) => said.given = Some(self.object(sample, line.span)?),
                TestLineKind::Old(sample) => said.old = Some(self.object(sample, line.span)?),
                TestLineKind::User {
                    name,
                    groups,
                    extra,
                } => {
                    said.options.user = User::new(name, groups);
                    if let Some(extra) = extra {
                        said.options.user.extra = self.checker().user_extra(extra)?;
                    }
                }
                TestLineKind::At(time) => match time.text.parse() {
                    Ok(time) => said.options.time = Some(time),
                    Err(help) => return self.refuse(time.span, "this is not a time", help),
                },
                TestLineKind::Operation(operation) => said.options.operation = Some(*operation),
                TestLineKind::Subresource(name) => said.options.subresource = Some(name.clone()),
            }
        }
        Some(said)
    }

    fn case(&mut self, test: &Test, suite: &Suite) -> Option<Case> {
        let Description {
            given,
            old,
            context,
            mut options,
        } = self.description(test)?;
        let Some(given) = given else {
            return self.refuse(
                test.name.span,
                "the test has no object",
                "add a line such as `given Pod {}`",
            );
        };
        let (catalog, context) = self.cluster_content(context)?;
        options.explain = true;
        options.subresource = options.subresource.or(given.subresource);
        let mut request = match Request::new(&catalog, given.object, &options) {
            Ok(request) => request,
            Err(reason) => {
                return self.refuse(
                    given.span,
                    reason,
                    "`given` takes a whole object, with `apiVersion` and `kind`",
                );
            }
        };
        if let Some(old) = old {
            if !is_same_object(&request, &old.object) {
                let help = "give both the same kind, name and namespace";
                return self.refuse(old.span, "`old` is not the same object as `given`", help);
            }
            request.old = old.object;
        }
        let scenario = Scenario {
            catalog,
            context,
            request,
        };
        let cluster = scenario.cluster(&suite.policies);
        let outcome = cluster.admit_keeping(&scenario.request, history_for(test));
        Some(Case { scenario, outcome })
    }

    fn cluster_content(&mut self, mut objects: Vec<Supplied>) -> Option<(Catalog, Context)> {
        let mut catalog = self.source.scope.catalog.clone();
        let mut context = Context::default();
        // A CRD has to be known before its objects.
        objects.sort_by_key(|each| !Catalog::is_crd(&each.object));
        for Supplied { object, span, .. } in objects {
            let added = if Catalog::is_crd(&object) {
                catalog.add_crd(&object)
            } else {
                context.add(&catalog, object, None)
            };
            if let Err(reason) = added {
                return self.refuse(
                    span,
                    reason,
                    "`context` takes whole objects, as a cluster would hold them",
                );
            }
        }
        Some((catalog, context))
    }
}

/// Only `expect result` looks at the object between two policies.
fn history_for(test: &Test) -> History {
    let mut kinds = test.lines.iter().map(|line| &line.kind);
    if kinds.any(|kind| matches!(kind, TestLineKind::Expect(Expectation::Result(_)))) {
        History::Edits
    } else {
        History::Ends
    }
}

fn is_same_object(request: &Request, old: &Value) -> bool {
    let [old, new] = [old, &request.object].map(|object| request.placed(object));
    ["apiVersion", "kind", "metadata.name", "metadata.namespace"]
        .iter()
        .all(|path| old.at(path) == new.at(path))
}
