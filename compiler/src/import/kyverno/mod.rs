//! Kyverno's mutate rules. Each becomes a policy.

mod conditions;
mod functions;
mod json_patch;
mod matching;
mod merge;
pub(super) mod tests;
mod variables;

use variables::{Loop, Scope};

use super::code::{Expression, is_name};
use super::draft::{Draft, Statement, guarded, looped, object_name, text_of};
use super::{Refusal, Rule};
use crate::kubernetes::Catalog;
use crate::object::Value;

fn known_fields(owner: &Value, known: &[&str]) -> Result<(), Refusal> {
    let is_unknown = |(key, value): &&(crate::object::Str, Value)| {
        !known.contains(&key.as_str()) && !value.is_zero()
    };
    owner
        .entries()
        .iter()
        .find(is_unknown)
        .map_or(Ok(()), |(key, _)| Err(format!("`{key}` has no equivalent")))
}

pub(super) fn rules(policy: &Value, catalog: &Catalog) -> Vec<Rule> {
    let (name, all) = (
        policy.at("metadata.name").text(),
        policy.at("spec.rules").items(),
    );
    let convert = |rule: &Value| {
        let own = rule.field("name").text();
        let draft = draft(policy, rule, catalog).map(|draft| Draft {
            name: object_name(&if all.len() == 1 {
                name.to_owned()
            } else if own.starts_with(name) {
                own.to_owned()
            } else {
                format!("{name}-{own}")
            }),
            description: policy
                .at("metadata.annotations")
                .field("policies.kyverno.io/description")
                .text()
                .to_owned(),
            ..draft
        });
        Rule {
            name: format!("{name}/{own}"),
            draft,
        }
    };
    if all.is_empty() {
        vec![Rule {
            name: name.to_owned(),
            draft: Err("it has no rules".to_owned()),
        }]
    } else {
        all.iter().map(convert).collect()
    }
}

fn draft(policy: &Value, rule: &Value, catalog: &Catalog) -> Result<Draft, Refusal> {
    let mutate = rule.field("mutate");
    match () {
        () if rule.has("generate") => {
            return Err("it creates other objects, which a native policy cannot do".to_owned());
        }
        () if rule.has("verifyImages") => {
            return Err("it asks a registry, which a native policy cannot do".to_owned());
        }
        () if mutate.is_zero() => {
            return Err("it is not a mutate rule; write validation with `require`".to_owned());
        }
        () if mutate.has("targets") => {
            return Err(
                "it changes other objects than the one in the request, which a native policy cannot do".to_owned()
            );
        }
        () if policy.at("spec.admission") == &Value::Bool(false) => {
            return Err("it runs only in the background".to_owned());
        }
        () if policy.at("spec.applyRules").text() == "One"
            && policy.at("spec.rules").items().len() > 1 =>
        {
            return Err(
                "`applyRules: One` needs its rules in one policy, with `else if`".to_owned(),
            );
        }
        () if !policy
            .at("spec.webhookConfiguration.matchConditions")
            .is_zero() =>
        {
            return Err(
                "`webhookConfiguration.matchConditions` is CEL; write it with `when`".to_owned(),
            );
        }
        () => {}
    }
    known_fields(
        rule,
        &[
            "name",
            "match",
            "exclude",
            "context",
            "preconditions",
            "mutate",
            "skipBackgroundRequests",
            "reportProperties",
        ],
    )?;
    known_fields(
        mutate,
        &[
            "patchStrategicMerge",
            "patchesJson6902",
            "foreach",
            "mutateExistingOnPolicyUpdate",
        ],
    )?;
    let (mut draft, mut scope) = matching::start(policy, rule, catalog)?;
    if [
        "spec.failurePolicy",
        "spec.webhookConfiguration.failurePolicy",
    ]
    .iter()
    .any(|path| policy.at(path).text() == "Ignore")
    {
        draft.clause("on error ignore".to_owned());
    }
    let lets = context(rule.field("context"), &mut scope, &mut draft)?;
    let preconditions = conditions::of(
        &matching::without_operations(rule.field("preconditions"), &mut draft)?,
        &scope,
    )?;
    let (test, body) = mutation(mutate, &scope, &mut draft)?;
    let test = Expression::all([preconditions, test]);
    // A clause cannot see a `let`.
    if lets.is_empty() {
        draft.when(&test);
        draft.body = body;
    } else {
        draft.body = [lets, guarded(&test, body)].concat();
    }
    draft.note_create_only();
    Ok(draft)
}

fn context(
    entries: &Value,
    scope: &mut Scope,
    draft: &mut Draft,
) -> Result<Vec<Statement>, Refusal> {
    let mut lets = Vec::new();
    for entry in entries.items() {
        let (name, variable, config_map) = (
            entry.field("name").text(),
            entry.field("variable"),
            entry.field("configMap"),
        );
        let value = if !variable.is_null() {
            known_fields(variable, &["value", "jmesPath", "default"])?;
            let given = variable
                .get("value")
                .map(|value| scope.literal(value, None))
                .transpose()?;
            let found = variable
                .field("jmesPath")
                .as_str()
                .map(|query| scope.query(query, given.as_ref()))
                .transpose()?
                .or(given)
                .ok_or(format!("the variable `{name}` has no value"))?;
            let value = variable
                .get("default")
                .map(|default| scope.literal(default, None))
                .transpose()?
                .map_or(found.clone(), |default| {
                    functions::fallback(&found, &default)
                });
            let own = Some(name.replace('-', "_"))
                .filter(|own| is_name(own) && !scope.is_taken(own))
                .unwrap_or(format!("value{}", scope.names.len() + 1));
            lets.push(Statement::Line(format!("let {own} = {}", value.text)));
            Expression::root(&own, value.schema)
        } else if config_map.is_null() {
            let what = if entry.has("imageRegistry") {
                "a registry"
            } else {
                "the API server or another service"
            };
            return Err(format!(
                "its context `{name}` asks {what}, which a native policy cannot do"
            ));
        } else {
            let namespace = config_map.field("namespace").as_str().unwrap_or("default");
            let prefix = if scope.text(namespace)?.text == "request.namespace" {
                String::new()
            } else {
                format!("{namespace}/")
            };
            let reference = format!("{prefix}{}", config_map.field("name").text());
            if reference.contains("{{") || text_of(&draft.clauses).contains("params ConfigMap") {
                return Err("a native policy takes one ConfigMap, by a fixed name".to_owned());
            }
            draft.clause(format!(
                "params ConfigMap {}",
                super::code::quoted(&reference)
            ));
            Expression::root(
                "params",
                Some(crate::kubernetes::builtin_schema("core.v1.ConfigMap")),
            )
        };
        scope.names.push((name.to_owned(), value));
    }
    Ok(lets)
}

/// The statements of a `mutate` or of one `foreach` entry, and the test that their anchors ask for.
fn mutation(
    owner: &Value,
    scope: &Scope,
    draft: &mut Draft,
) -> Result<(Expression, Vec<Statement>), Refusal> {
    let (test, mut body) = merge::statements(owner.field("patchStrategicMerge"), scope)?;
    body.extend(json_patch::statements(
        owner.field("patchesJson6902").text(),
        scope,
    )?);
    for entry in owner.field("foreach").items() {
        known_fields(
            entry,
            &[
                "list",
                "order",
                "context",
                "preconditions",
                "patchStrategicMerge",
                "patchesJson6902",
                "foreach",
            ],
        )?;
        let (query, mut inner) = (entry.field("list").text().trim(), scope.clone());
        let list = scope.query(
            query
                .strip_prefix("{{")
                .and_then(|rest| rest.strip_suffix("}}"))
                .unwrap_or(query),
            None,
        )?;
        let item = Expression::root(
            &list.item_name(|name| scope.is_taken(name)),
            list.item_schema(),
        );
        let index = ["i", "j", "k", "n"]
            .get(scope.loops.len())
            .ok_or("`foreach` nests too deeply")?
            .to_string();
        inner.loops.push(Loop {
            list: list.clone(),
            item: item.clone(),
            index: index.clone(),
        });
        let lets = context(entry.field("context"), &mut inner, draft)?;
        let (test, statements) = mutation(entry, &inner, draft)?;
        let test = Expression::all([conditions::of(entry.field("preconditions"), &inner)?, test]);
        let (filter, statements) = if lets.is_empty() {
            (test, statements)
        } else {
            (
                Expression::all([]),
                [lets, guarded(&test, statements)].concat(),
            )
        };
        let uses_index = format!("{} {}", filter.text, text_of(&statements))
            .split(|c: char| !c.is_alphanumeric() && c != '"' && c != '.')
            .any(|word| word == index);
        body.push(looped(
            &if uses_index {
                format!("{index}, {}", item.text)
            } else {
                item.text
            },
            &list,
            &filter,
            statements,
        ));
    }
    Ok((test, body))
}
