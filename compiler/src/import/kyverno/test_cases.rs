//! The cases of a `kyverno-test.yaml` as `test` blocks.

use crate::admission::{Policies, Request, RequestOptions};
use crate::import::typed::plain_text;
use crate::kubernetes::Catalog;
use crate::object::{Value, object};
use crate::syntax::{ClauseKind, Expectation, Item, Sample, Test, TestLineKind};

pub(crate) struct TestFile<'a> {
    pub(crate) test: &'a Value,
    /// The objects in a file that the test names.
    pub(crate) read: &'a dyn Fn(&str) -> Result<Vec<Value>, String>,
}

impl TestFile<'_> {
    fn read_all<'p>(&self, paths: impl IntoIterator<Item = &'p str>) -> Result<Vec<Value>, String> {
        let mut objects = Vec::new();
        for path in paths {
            objects.extend((self.read)(path)?);
        }
        Ok(objects)
    }

    /// The object in the file that this field names, if it names one.
    fn read_field(&self, field: &str) -> Result<Option<Value>, String> {
        Ok(self.read_all(self.test.field(field).as_str())?.pop())
    }
}

#[derive(Default)]
pub(in crate::import) struct ImportedTests {
    pub(in crate::import) tests: Vec<Test>,
    /// A message for each case or value that could not be carried over.
    pub(in crate::import) left_out: Vec<String>,
}

/// `rules` are the imported items, and `policies` what they compile to.
pub(in crate::import) fn test_cases(
    file: &TestFile<'_>,
    rules: &[Item],
    policies: &Policies,
    catalog: &Catalog,
) -> Result<ImportedTests, String> {
    let mut found = ImportedTests::default();
    let setting = shared_lines(file, rules, &mut found.left_out)?;
    for resource in file.read_all(file.test.field("resources").texts())? {
        let id = ResourceId::of(&resource);
        let results = file.test.field("results").items().iter();
        let results: Vec<&Value> = results.filter(|result| id.has_result(result)).collect();
        let is_skipped = results.iter().all(|result| verdict(result) == "skip");
        let is_covered = Request::new(catalog, resource.clone(), &RequestOptions::default())
            .is_ok_and(|request| policies.cover(&request.resource));
        let expectation = match patched_objects(file, &results, &id)?.as_slice() {
            // A test of a kind that no policy matches could not fail.
            [] if results.is_empty() || (is_skipped && !is_covered) => continue,
            [] if is_skipped => Expectation::Unchanged,
            [only] if is_covered => Expectation::Result(Sample::inline(only)),
            _ => {
                found.left_out.push(format!(
                    "the case for {} `{}` is not carried over: it needs an imported rule for its \
                     kind, and one patched resource or only `skip` results",
                    id.kind, id.name
                ));
                continue;
            }
        };
        let mut lines = setting.clone();
        lines.push(TestLineKind::Given(Sample::inline(&resource)));
        lines.push(TestLineKind::Expect(expectation));
        let name = format!("{} {}/{}", id.kind, id.namespace, id.name);
        found.tests.push(Test::new(&name, lines));
    }
    Ok(found)
}

fn verdict(result: &Value) -> &str {
    result.field("result").text()
}

/// Which resource a case is about.
struct ResourceId<'a> {
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
}

impl<'a> ResourceId<'a> {
    fn of(resource: &'a Value) -> Self {
        let namespace = resource.at("metadata.namespace").as_str();
        Self {
            kind: resource.field("kind").text(),
            namespace: namespace.unwrap_or("default"),
            name: resource.at("metadata.name").text(),
        }
    }

    /// What a result leaves out, it does not limit.
    fn has_result(&self, result: &Value) -> bool {
        let mut names: Vec<&str> = result.field("resources").texts().collect();
        names.extend(result.field("resource").as_str());
        let qualified = format!("{}/{}", self.namespace, self.name);
        is_absent_or(result.field("kind"), self.kind)
            && is_absent_or(result.field("namespace"), self.namespace)
            && (names.is_empty() || names.contains(&self.name) || names.contains(&&*qualified))
    }

    fn names(&self, object: &Value) -> bool {
        object.field("kind").text() == self.kind
            && object.at("metadata.name").text() == self.name
            && is_absent_or(object.at("metadata.namespace"), self.namespace)
    }
}

fn is_absent_or(value: &Value, wanted: &str) -> bool {
    value.as_str().is_none_or(|text| text == wanted)
}

/// What the results that pass say the resource becomes.
fn patched_objects(
    file: &TestFile<'_>,
    results: &[&Value],
    id: &ResourceId<'_>,
) -> Result<Vec<Value>, String> {
    let mut paths = Vec::new();
    for result in results.iter().filter(|result| verdict(result) == "pass") {
        paths.extend(result.field("patchedResources").as_str());
        paths.extend(result.field("patchedResource").as_str());
    }
    let mut patched = file.read_all(paths)?;
    patched.retain(|object| id.names(object));
    patched.dedup();
    Ok(patched)
}

/// The `context` and `user` lines that every case starts with.
fn shared_lines(
    file: &TestFile<'_>,
    rules: &[Item],
    left_out: &mut Vec<String>,
) -> Result<Vec<TestLineKind>, String> {
    let values = file.read_field("variables")?;
    let values = values.as_ref().unwrap_or(file.test.field("values"));
    let namespaces = values.field("namespaceSelector").items().iter();
    let mut lines: Vec<TestLineKind> = namespaces
        .map(namespace)
        .chain(config_map(values, params_reference(rules), left_out))
        .map(|object| TestLineKind::Context(Sample::inline(&object)))
        .collect();
    if let Some(user) = file.read_field("userinfo")?
        && let Some(name) = user.at("userInfo.username").as_str()
    {
        lines.push(TestLineKind::User {
            extra: None,
            name: name.into(),
            groups: user.at("userInfo.groups").texts().map(Into::into).collect(),
        });
    }
    Ok(lines)
}

fn namespace(entry: &Value) -> Value {
    let metadata = object! {
        "name" => entry.field("name").clone(),
        "labels" => entry.field("labels").clone()
    };
    object! { "apiVersion" => "v1", "kind" => "Namespace", "metadata" => metadata }
}

/// The `namespace/name` or `name` of the first ConfigMap that the rules take as params.
fn params_reference(rules: &[Item]) -> Option<&str> {
    let mut clauses = rules.iter().flat_map(|item| match item {
        Item::Policy(policy) => policy.clauses.as_slice(),
        _ => &[],
    });
    clauses.find_map(|clause| match &clause.kind {
        ClauseKind::Params { reference, .. } => reference.as_text(),
        _ => None,
    })
}

/// The ConfigMap that the test's `NAME.data.KEY` values stand for. Other values are reported.
fn config_map(
    values: &Value,
    reference: Option<&str>,
    left_out: &mut Vec<String>,
) -> Option<Value> {
    let policies = values.field("policies").items().iter();
    let given = policies
        .flat_map(|policy| [policy.field("rules"), policy.field("resources")])
        .flat_map(Value::items)
        .map(|each| each.field("values"))
        .chain([values.field("globalValues")])
        .flat_map(Value::entries);
    let mut config_map = object! { "apiVersion" => "v1", "kind" => "ConfigMap" };
    for (path, value) in given {
        match path.split_once(".data.") {
            Some((_, key)) if reference.is_some() => {
                *config_map.entry("data").entry(key.trim_matches('"')) = plain_text(value).into();
            }
            // A test creates its object anyway.
            _ if path == "request.operation" && value.text() == "CREATE" => {}
            _ => left_out.push(format!("the test's value for `{path}` is not carried over")),
        }
    }
    let parts = reference?.rsplit('/');
    for (key, text) in ["name", "namespace"].into_iter().zip(parts) {
        *config_map.entry("metadata").entry(key) = text.into();
    }
    config_map.has("data").then_some(config_map)
}
