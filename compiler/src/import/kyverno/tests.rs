//! The cases of a `kyverno-test.yaml` as `test` blocks.

use crate::admission::Request;
use crate::import::code::quoted;
use crate::kubernetes::Catalog;
use crate::object::{Value, object, to_yaml};
use crate::project::{Depth, Project};

pub(crate) struct TestFile<'a> {
    pub(crate) test: &'a Value,
    /// The objects in a file that the test names.
    pub(crate) read: &'a dyn Fn(&str) -> Result<Vec<Value>, String>,
}

fn block(keyword: &str, object: &Value) -> String {
    let yaml = textwrap::indent(&to_yaml(object), "    ");
    // A backslash or a quote must not end the string, whatever the sample holds.
    let yaml = if yaml.contains("\"\"\"") {
        format!("    {}\n", object.to_string().replace("\\\"", "\\u0022"))
    } else {
        yaml
    };
    format!(
        "{keyword} {}\"\"\"\n{yaml}  \"\"\"\n",
        if yaml.contains('\\') { "r" } else { "" }
    )
}

/// The Namespaces and ConfigMaps that the test's values stand for.
fn surroundings(values: &Value, rules: &str, problems: &mut Vec<String>) -> Vec<Value> {
    let namespace = |each: &Value| object! { "apiVersion" => "v1", "kind" => "Namespace", "metadata" => object! { "name" => each.field("name").clone(), "labels" => each.field("labels").clone() } };
    let mut found: Vec<Value> = values
        .field("namespaceSelector")
        .items()
        .iter()
        .map(namespace)
        .collect();
    let by_policy = values
        .field("policies")
        .items()
        .iter()
        .flat_map(|policy| [policy.field("rules"), policy.field("resources")])
        .flat_map(Value::items);
    let reference = rules
        .split("params ConfigMap \"")
        .nth(1)
        .and_then(|rest| rest.split('"').next());
    let mut config_map = object! { "apiVersion" => "v1", "kind" => "ConfigMap" };
    for (path, value) in by_policy
        .map(|each| each.field("values"))
        .chain([values.field("globalValues")])
        .flat_map(Value::entries)
    {
        match (path.split_once(".data."), reference) {
            (Some((_, key)), Some(_)) => {
                *config_map.entry("data").entry(key.trim_matches('"')) =
                    crate::import::code::plain_text(value).into()
            }
            _ if path == "request.operation" && value.text() == "CREATE" => {}
            _ => problems.push(format!("the test's value for `{path}` is not carried over")),
        }
    }
    if let Some(reference) = reference.filter(|_| config_map.has("data")) {
        let mut parts = reference.rsplit('/');
        ["name", "namespace"]
            .into_iter()
            .zip(&mut parts)
            .for_each(|(key, text)| *config_map.entry("metadata").entry(key) = text.into());
        found.push(config_map);
    }
    found
}

/// The tests for the imported `rules`, and what could not be carried over.
pub(crate) fn tests(
    file: &TestFile<'_>,
    rules: &str,
    catalog: &Catalog,
) -> Result<(String, Vec<String>), String> {
    let (test, mut problems) = (file.test, Vec::new());
    let read_all = |paths: &mut dyn Iterator<Item = &str>| {
        Ok::<_, String>(
            paths
                .map(file.read)
                .collect::<Result<Vec<_>, _>>()?
                .concat(),
        )
    };
    let values = read_all(&mut test.field("variables").as_str().into_iter())?
        .pop()
        .unwrap_or(test.field("values").clone());
    let context: String = surroundings(&values, rules, &mut problems)
        .iter()
        .map(|object| block("context", object))
        .collect();
    let user = read_all(&mut test.field("userinfo").as_str().into_iter())?
        .pop()
        .unwrap_or_default();
    let groups = user
        .at("userInfo.groups")
        .texts()
        .map(quoted)
        .collect::<Vec<_>>()
        .join(", ");
    let user = user.at("userInfo.username").as_str().map(|name| {
        format!(
            "user {}{}{groups}\n",
            quoted(name),
            if groups.is_empty() { "" } else { " groups " }
        )
    });
    let policies = Project::of_text("imported.admit", rules, catalog)
        .build(Depth::Emit)
        .policies();
    let mut text = String::new();
    for resource in read_all(&mut test.field("resources").texts())? {
        let (kind, name, namespace) = (
            resource.field("kind").text(),
            resource.at("metadata.name").text(),
            resource
                .at("metadata.namespace")
                .as_str()
                .unwrap_or("default"),
        );
        let is_named = |written: &str| written == name || written == format!("{namespace}/{name}");
        let is_about = |result: &&Value| {
            let mut names = result
                .field("resources")
                .texts()
                .chain(result.field("resource").as_str())
                .peekable();
            (result.field("kind").as_str().is_none_or(|own| own == kind))
                && result
                    .field("namespace")
                    .as_str()
                    .is_none_or(|own| own == namespace)
                && (names.peek().is_none() || names.any(is_named))
        };
        let results: Vec<&Value> = test
            .field("results")
            .items()
            .iter()
            .filter(is_about)
            .collect();
        let mut passed = results
            .iter()
            .filter(|result| result.field("result").text() == "pass")
            .flat_map(|result| {
                [
                    result.field("patchedResources"),
                    result.field("patchedResource"),
                ]
            })
            .filter_map(Value::as_str);
        let mut patched = read_all(&mut passed)?;
        patched.retain(|each| {
            each.field("kind").text() == kind
                && each.at("metadata.name").text() == name
                && each
                    .at("metadata.namespace")
                    .as_str()
                    .is_none_or(|own| own == namespace)
        });
        patched.dedup();
        let is_covered = Request::new(catalog, resource.clone(), &Default::default())
            .is_ok_and(|request| policies.cover(&request.resource));
        let expectation = match patched.as_slice() {
            _ if results.is_empty() => continue,
            [] if !is_covered
                && results
                    .iter()
                    .all(|result| result.field("result").text() == "skip") =>
            {
                continue;
            }
            [] if results
                .iter()
                .all(|result| result.field("result").text() == "skip") =>
            {
                "expect unchanged\n".to_owned()
            }
            [only] if is_covered => block("expect result", only),
            _ => {
                problems.push(format!("the case for {kind} `{name}` is not carried over: it needs an imported rule for its kind, and one patched resource or only `skip` results"));
                continue;
            }
        };
        text += &format!(
            "test {} {{\n{context}{}{}{expectation}}}\n",
            quoted(&format!("{kind} {namespace}/{name}")),
            user.as_deref().unwrap_or_default(),
            block("given", &resource)
        );
    }
    Ok((text, problems))
}
