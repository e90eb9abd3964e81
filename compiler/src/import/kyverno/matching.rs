//! A rule's `match` and `exclude`, and the rules that Kyverno generates for a Pod's controllers.

use super::variables::Scope;
use super::{conditions, known_fields};
use crate::import::Refusal;
use crate::import::code::{Expression, plain_text, quoted};
use crate::import::draft::{Draft, selector};
use crate::kubernetes::{Catalog, Operation, Schema, Shape};
use crate::object::Value;

const RESOURCE_FIELDS: [&str; 8] = [
    "kinds",
    "name",
    "names",
    "namespaces",
    "annotations",
    "selector",
    "namespaceSelector",
    "operations",
];
const CONTROLLERS: [&str; 5] = ["Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob"];

/// The filters, and whether all of them have to hold.
fn filters(block: &Value) -> (&[Value], bool) {
    match (block.field("any").items(), block.field("all").items()) {
        _ if block.is_zero() => (&[], false),
        ([], []) => (std::slice::from_ref(block), true),
        ([], all) => (all, true),
        (any, _) => (any, any.len() == 1),
    }
}

/// `apps/v1/Deployment` or `Pod/status` as the rules language spells it, and its schema.
fn kind(written: &str, catalog: &Catalog) -> Result<(String, Option<Schema>), Refusal> {
    let parts: Vec<&str> = written.split(['/']).collect();
    let at = parts
        .iter()
        .position(|part| part.starts_with(char::is_uppercase));
    let Some((version, [name, subresource @ ..])) = at.map(|at| parts.split_at(at)) else {
        let any = catalog
            .by_kind("v1", "ConfigMap")
            .map(|resource| resource.schema.clone());
        return if parts.iter().all(|part| *part == "*") {
            Ok(("*".to_owned(), any))
        } else {
            Err(format!("the kinds `{written}` have to be listed"))
        };
    };
    let is_version = |api_version: &str| {
        version.is_empty() || version.contains(&"*") || api_version.ends_with(&version.join("/"))
    };
    let named: Vec<_> = catalog
        .kinds()
        .filter(|resource| resource.kind == *name)
        .collect();
    let found = named
        .iter()
        .find(|resource| is_version(&resource.api_version))
        .ok_or(format!(
            "there is no kind `{written}`; for a custom resource, pass its CRD with --schema"
        ))?;
    let schema = subresource
        .first()
        .and_then(|name| catalog.subresource(found, name))
        .unwrap_or((*found).clone())
        .schema
        .clone();
    let prefix = if named.len() > 1 && !version.is_empty() && !version.contains(&"*") {
        format!("{} ", quoted(&found.api_version))
    } else {
        String::new()
    };
    Ok((
        format!("{prefix}{}", [&[*name], subresource].concat().join("/")),
        Some(schema),
    ))
}

fn selects(labels: &Expression, selector: &Value) -> Result<Expression, Refusal> {
    let requirement = |each: &Value| {
        let label = labels.member(each.field("key").text());
        Ok(match each.field("operator").text() {
            "In" => label.compare("in", &Expression::of(each.field("values"))),
            "NotIn" => label
                .compare("in", &Expression::of(each.field("values")))
                .not(),
            "Exists" => label.has(),
            "DoesNotExist" => label.has().not(),
            other => return Err(format!("`{other}` is not an operator of a label selector")),
        })
    };
    let requirements = selector
        .field("matchExpressions")
        .items()
        .iter()
        .map(requirement)
        .collect::<Result<Vec<_>, _>>()?;
    Ok(Expression::all(
        [has_entries(labels, selector.field("matchLabels"))?]
            .into_iter()
            .chain(requirements),
    ))
}

fn has_entries(map: &Expression, patterns: &Value) -> Result<Expression, Refusal> {
    let entry = |(key, value): &(crate::object::Str, Value)| match key.contains(['*', '?']) {
        true => map.each("exists", |own| {
            Ok::<_, Refusal>(Expression::all([
                own.matches_glob(key),
                map.index(own).matches_glob(&plain_text(value)),
            ]))
        }),
        false => Ok(map.member(key).matches_glob(&plain_text(value))),
    };
    patterns
        .entries()
        .iter()
        .map(entry)
        .collect::<Result<Vec<_>, _>>()
        .map(Expression::all)
}

/// Whether a request passes one filter.
fn passes(filter: &Value, object: &Expression) -> Result<Expression, Refusal> {
    if !filter.field("roles").is_zero() || !filter.field("clusterRoles").is_zero() {
        return Err("it matches by the requester's roles, which a request does not carry; match their users or groups"
            .to_owned());
    }
    known_fields(filter, &["resources", "subjects"])?;
    let (resources, metadata, text) = (
        filter.field("resources"),
        object.member("metadata"),
        |path| Expression::root(path, Some(Shape::String.into())),
    );
    known_fields(resources, &RESOURCE_FIELDS)?;
    let one_of = |subject: &Expression, patterns: Vec<&str>| {
        (!patterns.is_empty())
            .then(|| conditions::is_one_of(subject, &patterns.into_iter().collect()))
    };
    let names = resources
        .field("names")
        .texts()
        .chain(resources.field("name").as_str())
        .collect::<Vec<_>>();
    let name = if names.iter().any(|name| name.ends_with('*')) {
        metadata
            .member("name")
            .or_else(&metadata.member("generateName"))
    } else {
        metadata.member("name")
    };
    let subject =
        |subject: &Value| match (subject.field("kind").text(), subject.field("name").text()) {
            ("Group", name) => Expression::root("request.userInfo.groups", None)
                .each("exists", |group| Ok::<_, Refusal>(group.matches_glob(name))),
            ("ServiceAccount", name) => {
                Ok(text("request.userInfo.username").matches_glob(&format!(
                    "system:serviceaccount:{}:{name}",
                    subject.field("namespace").text()
                )))
            }
            (_, name) => Ok(text("request.userInfo.username").matches_glob(name)),
        };
    let subjects = filter
        .field("subjects")
        .items()
        .iter()
        .map(subject)
        .collect::<Result<Vec<_>, _>>()?;
    let kinds = resources
        .field("kinds")
        .texts()
        .filter_map(|kind| {
            kind.split('/')
                .find(|part| part.starts_with(char::is_uppercase))
        })
        .collect();
    let tests = [
        one_of(&text("kind"), kinds),
        one_of(&name, names),
        one_of(
            &text("request.namespace"),
            resources.field("namespaces").texts().collect(),
        ),
        one_of(
            &text("request.operation"),
            resources.field("operations").texts().collect(),
        ),
        Some(has_entries(
            &metadata.member("annotations"),
            resources.field("annotations"),
        )?),
        Some(selects(
            &metadata.member("labels"),
            resources.field("selector"),
        )?),
        Some(selects(
            &Expression::root(
                "namespace.metadata.labels",
                metadata.member("labels").schema,
            ),
            resources.field("namespaceSelector"),
        )?),
        (!subjects.is_empty()).then(|| Expression::any(subjects)),
    ];
    Ok(Expression::all(tests.into_iter().flatten()))
}

fn limit_operations(draft: &mut Draft, is_allowed: impl Fn(&str) -> bool) -> Result<(), Refusal> {
    let current = if draft.operations.is_empty() {
        vec![Operation::Create, Operation::Update]
    } else {
        draft.operations.clone()
    };
    match current
        .into_iter()
        .filter(|operation| is_allowed(operation.name()))
        .collect::<Vec<_>>()
        .as_slice()
    {
        [] => {
            return Err(
                "it runs on neither create nor update, and nothing else can be mutated".to_owned(),
            );
        }
        [only] => draft.operations = vec![*only],
        _ => {}
    }
    Ok(())
}

/// Moves conditions on `request.operation` into the `match` clause, and gives the others.
pub(super) fn without_operations(
    preconditions: &Value,
    draft: &mut Draft,
) -> Result<Value, Refusal> {
    let mut rest = if matches!(preconditions, Value::List(_)) {
        crate::object::object! { "all" => preconditions.clone() }
    } else {
        preconditions.clone()
    };
    for group in ["all", "any"]
        .into_iter()
        .filter(|group| *group == "all" || preconditions.field(group).items().len() == 1)
    {
        let mut others = Vec::new();
        for condition in rest.field(group).items() {
            let (key, operator, value) = (
                condition.field("key").text().replace(' ', ""),
                condition.field("operator").text(),
                condition.field("value"),
            );
            if matches!(
                key.as_str(),
                "{{request.operation}}" | "{{request.operation||'BACKGROUND'}}"
            ) && !value.to_string().contains(['*', '{'])
            {
                limit_operations(draft, |name| {
                    (value.text() == name || value.texts().any(|each| each == name))
                        != operator.contains("Not")
                })?;
            } else {
                others.push(condition.clone());
            }
        }
        rest.set(group, others);
    }
    Ok(rest)
}

/// The controllers for which Kyverno generates a copy of a rule about Pods.
fn controllers(policy: &Value, rule: &Value) -> Vec<String> {
    let rules_out = |rule: &Value| {
        let mut all = ["match", "exclude"]
            .into_iter()
            .flat_map(|block| filters(rule.field(block)).0)
            .map(|filter| filter.field("resources"));
        let is_narrow = |resources: &Value| {
            ["name", "names", "selector", "annotations"]
                .iter()
                .any(|key| !resources.field(key).is_zero())
        };
        rule.field("mutate")
            .to_string()
            .contains("\"patchesJson6902\":\"")
            || all.any(|resources| {
                is_narrow(resources)
                    || (resources.field("kinds").items().len() > 1
                        && resources.field("kinds").texts().any(|kind| kind == "Pod"))
            })
    };
    match policy
        .at("metadata.annotations")
        .field("pod-policies.kyverno.io/autogen-controllers")
        .text()
    {
        _ if rules_out(rule) || policy.at("spec.rules").items().iter().any(rules_out) => Vec::new(),
        "none" => Vec::new(),
        "" | "all" => CONTROLLERS.map(String::from).into(),
        listed => listed
            .split(',')
            .map(|kind| kind.trim().to_owned())
            .collect(),
    }
}

pub(super) fn start(
    policy: &Value,
    rule: &Value,
    catalog: &Catalog,
) -> Result<(Draft, Scope), Refusal> {
    let ((included, needs_all), (excluded, excludes_all)) =
        (filters(rule.field("match")), filters(rule.field("exclude")));
    let (mut draft, mut schema) = (Draft::default(), None);
    for written in included
        .iter()
        .flat_map(|filter| filter.at("resources.kinds").texts())
    {
        let (name, own) = kind(written, catalog)?;
        draft
            .kinds
            .extend((!draft.kinds.contains(&name)).then_some(name));
        schema = schema.or(own);
    }
    let controllers = if draft.kinds == ["Pod"] {
        controllers(policy, rule)
    } else {
        Vec::new()
    };
    let scope = Scope::new(
        schema.ok_or("its `match` names no kind")?,
        !controllers.is_empty(),
    );
    let same_kinds = included
        .iter()
        .filter(|filter| filter.field("resources").has("kinds"))
        .all(|filter| filter.at("resources.kinds").items().len() == draft.kinds.len());
    if CONTROLLERS
        .iter()
        .all(|kind| controllers.iter().any(|own| own == kind))
    {
        draft.note("Differs: Kyverno also mutates the templates of ReplicaSets and ReplicationControllers. Here their Pods are mutated.");
        draft.kinds = vec!["workloads".to_owned()];
    } else {
        draft.kinds.extend(controllers);
    }
    if policy.field("kind").text() == "Policy" {
        draft.namespaces(
            &vec![
                policy
                    .at("metadata.namespace")
                    .as_str()
                    .ok_or("the Policy has no namespace")?
                    .into(),
            ]
            .into(),
            false,
        );
    }
    let (object, mut tests) = (
        Expression::root("object", scope.object.schema.clone()),
        Vec::new(),
    );
    for mut filter in included.iter().cloned() {
        let resources = filter.entry("resources");
        if same_kinds {
            resources.remove("kinds");
        }
        if needs_all {
            for (key, what) in [("selector", "objects"), ("namespaceSelector", "namespaces")] {
                if let Some(plain) =
                    Some(selector(resources.field(key))?).filter(|text| !text.contains(['*', '?']))
                {
                    draft.select(what, &plain);
                    resources.remove(key);
                }
            }
            draft.namespaces(&resources.remove("namespaces").unwrap_or_default(), false);
            let operations = resources.remove("operations").unwrap_or_default();
            limit_operations(&mut draft, |name| {
                operations.is_zero() || operations.texts().any(|each| each == name)
            })?;
        }
        tests.push(passes(&filter, &object)?);
    }
    draft.when(&if needs_all {
        Expression::all(tests)
    } else {
        Expression::any(tests)
    });
    let mut tests = Vec::new();
    for mut filter in excluded.iter().cloned() {
        if filter.at("resources.kinds")
            == included
                .first()
                .map_or(&Value::Null, |first| first.at("resources.kinds"))
            && same_kinds
        {
            filter.unset("resources.kinds");
        }
        match (filter.entries(), filter.field("resources").entries()) {
            ([_], [(key, names)])
                if key == "namespaces" && (!excludes_all || excluded.len() == 1) =>
            {
                draft.namespaces(names, true)
            }
            _ => tests.push(passes(&filter, &object)?),
        }
    }
    if !tests.is_empty() {
        draft.unless(&if excludes_all {
            Expression::all(tests)
        } else {
            Expression::any(tests)
        });
    }
    Ok((draft, scope))
}
