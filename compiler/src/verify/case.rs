//! Turns a `test` block into a request, and runs it.

use super::expectations::ExpectationChecker;
use super::smallest;
use crate::admission::{Cluster, Context, Outcome, Policies, Request, RequestOptions, User};
use crate::check::Checker;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::kubernetes::Catalog;
use crate::object::{Str, Value, read_documents};
use crate::project::{ObjectFile, Project, RuleFile};
use crate::syntax::{Name, Sample, Test, TestLineKind};

/// What one file's tests run against.
pub(crate) struct Suite {
    pub(crate) unit: usize,
    pub(crate) policies: Policies,
    /// The same policies, as Kubernetes objects.
    pub(crate) objects: Vec<Value>,
}

/// A request, what it finds in the cluster, and the answer.
pub(crate) struct Case {
    pub(crate) catalog: Catalog,
    pub(crate) context: Context,
    pub(crate) request: Request,
    pub(crate) outcome: Outcome,
}

impl Case {
    pub(crate) fn cluster<'a>(&'a self, policies: &'a Policies) -> Cluster<'a> {
        Cluster {
            catalog: &self.catalog,
            policies,
            context: &self.context,
            builtin_plugins: true,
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
    pub(crate) case: Option<Case>,
}

pub(super) struct Setup<'a> {
    pub(super) project: &'a Project,
    pub(super) unit: usize,
    pub(super) file: &'a RuleFile,
    pub(super) failures: Vec<Diagnostic>,
}

pub(crate) fn run_test(project: &Project, suite: &Suite, test: &Test) -> Option<TestResult> {
    let mut setup = Setup {
        project,
        unit: suite.unit,
        file: project.files.get(suite.unit)?,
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
        .judge()
    });
    if case.is_none() && setup.failures.is_empty() {
        setup.refuse::<()>(
            test.name.span,
            "the test cannot run",
            "a file that it names cannot be read",
        );
    }
    Some(TestResult {
        unit: suite.unit,
        name: test.name.clone(),
        failures: setup.failures,
        snapshot,
        case,
    })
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
        Checker::new(
            self.project.library(),
            self.unit,
            &self.file.catalog,
            &mut self.failures,
        )
    }

    /// The objects, and the subresource that a literal's kind names.
    fn objects(&mut self, sample: &Sample) -> Option<(Vec<Value>, Option<Str>)> {
        let sources = &self.project.sources;
        let documents = match sample {
            Sample::File(path) => {
                ObjectFile::read(
                    sources,
                    *self.file.samples.get(&path.span)?,
                    &mut self.failures,
                )
                .documents
            }
            Sample::Inline(yaml) => match read_documents(&textwrap::dedent(&yaml.text))
                .into_iter()
                .collect()
            {
                Ok(documents) => documents,
                Err(error) => {
                    let line =
                        sources.line_span(yaml.span.file, sources.line(yaml.span) + error.line - 1);
                    self.failures.push(
                        Diagnostic::new(Code::BadDocument, line, error.message)
                            .help("the text between `\"\"\"` must be YAML"),
                    );
                    return None;
                }
            },
            Sample::Literal(kind, fields) => {
                let mut checker = self.checker();
                let resource = checker.resource(kind)?;
                let object = smallest(&resource, &checker.sample(fields, &resource)?);
                return Some((
                    vec![object],
                    (!resource.subresource.is_empty()).then(|| resource.name().into()),
                ));
            }
        };
        Some((
            documents
                .into_iter()
                .map(|document| document.value)
                .collect(),
            None,
        ))
    }

    pub(super) fn object(&mut self, sample: &Sample, span: Span) -> Option<(Value, Option<Str>)> {
        match self.objects(sample)? {
            (mut objects, subresource) if objects.len() == 1 => Some((objects.pop()?, subresource)),
            (objects, _) => self.refuse(
                span,
                format!("expected one object, found {}", objects.len()),
                "a test is about one request",
            ),
        }
    }

    fn case(&mut self, test: &Test, suite: &Suite) -> Option<Case> {
        let mut options = RequestOptions {
            explain: true,
            ..RequestOptions::default()
        };
        let (mut given, mut old, mut surroundings) = (None, None, Vec::new());
        for (index, line) in test.lines.iter().enumerate() {
            let is_repeat = test.lines.iter().take(index).any(|earlier| {
                std::mem::discriminant(&earlier.kind) == std::mem::discriminant(&line.kind)
            });
            match &line.kind {
                TestLineKind::Expect(_) => {}
                TestLineKind::Context(sample) => surroundings.extend(
                    self.objects(sample)?
                        .0
                        .into_iter()
                        .map(|object| (object, line.span)),
                ),
                _ if is_repeat => {
                    return self.refuse(
                        line.span,
                        "this line is given twice",
                        "a test is about one request; write another test",
                    );
                }
                TestLineKind::Given(sample) => {
                    let (object, subresource) = self.object(sample, line.span)?;
                    options.subresource = options.subresource.or(subresource);
                    given = Some((object, line.span));
                }
                TestLineKind::Old(sample) => {
                    old = Some((self.object(sample, line.span)?.0, line.span))
                }
                TestLineKind::User { name, groups } => options.user = User::new(name, groups),
                TestLineKind::Operation(operation) => options.operation = Some(*operation),
                TestLineKind::Subresource(name) => options.subresource = Some(name.clone()),
            }
        }
        let Some((object, span)) = given else {
            return self.refuse(
                test.name.span,
                "the test has no object",
                "add a line such as `given Pod {}`",
            );
        };
        let (mut catalog, mut context) = (self.file.catalog.clone(), Context::default());
        surroundings.sort_by_key(|(object, _)| !Catalog::is_crd(object));
        for (object, span) in surroundings {
            let added = if Catalog::is_crd(&object) {
                catalog.add_crd(&object)
            } else {
                context.add(&catalog, object, None)
            };
            added.map_or_else(
                |reason| {
                    self.refuse(
                        span,
                        reason,
                        "`context` takes whole objects, as a cluster would hold them",
                    )
                },
                Some,
            )?;
        }
        let help = "`given` takes a whole object, with `apiVersion` and `kind`";
        let mut request = Request::new(&catalog, object, &options)
            .map_or_else(|reason| self.refuse(span, reason, help), Some)?;
        if let Some((old, span)) = old {
            let identity = |object: &Value| {
                ["apiVersion", "kind", "metadata.name", "metadata.namespace"]
                    .map(|path| request.placed(object).at(path).clone())
            };
            if identity(&old) != identity(&request.object) {
                return self.refuse(
                    span,
                    "`old` is not the same object as `given`",
                    "give both the same kind, name and namespace",
                );
            }
            request.old = old;
        }
        let outcome = Cluster {
            catalog: &catalog,
            policies: &suite.policies,
            context: &context,
            builtin_plugins: true,
        }
        .admit(&request);
        Some(Case {
            catalog,
            context,
            request,
            outcome,
        })
    }
}
