//! Kyverno's mutate rules. Each becomes a policy.

mod conditions;
mod context;
mod filters;
mod functions;
mod json_patch;
mod kinds;
mod matching;
mod merge;
mod patterns;
mod queries;
mod test_cases;
mod variables;

pub(crate) use test_cases::TestFile;
pub(super) use test_cases::test_cases;
use variables::{Foreach, RuleScope};

use super::draft::{Draft, ItemLoop, guarded, object_name};
use super::typed::Typed;
use super::{Refusal, SourceRule};
use crate::kubernetes::Catalog;
use crate::object::Value;
use crate::syntax::{Block, ClauseKind, Statement};

const RULE_FIELDS: [&str; 8] = [
    "name",
    "match",
    "exclude",
    "context",
    "preconditions",
    "mutate",
    "skipBackgroundRequests",
    "reportProperties",
];
const MUTATE_FIELDS: [&str; 4] = [
    "patchStrategicMerge",
    "patchesJson6902",
    "foreach",
    "mutateExistingOnPolicyUpdate",
];
const FOREACH_FIELDS: [&str; 7] = [
    "list",
    "order",
    "context",
    "preconditions",
    "patchStrategicMerge",
    "patchesJson6902",
    "foreach",
];

/// Statements, and the test that their anchors ask for.
struct Anchored {
    test: Typed,
    body: Block,
}

/// Refuses a field that would otherwise be ignored. An empty one asks for nothing.
fn known_fields(owner: &Value, known: &[&str]) -> Result<(), Refusal> {
    for (key, value) in owner.entries() {
        if !known.contains(&key.as_str()) && !value.is_zero() {
            return Err(format!("`{key}` has no equivalent"));
        }
    }
    Ok(())
}

pub(super) fn rules(policy: &Value, catalog: &Catalog) -> Vec<SourceRule> {
    let name = policy.at("metadata.name").text();
    let rules = policy.at("spec.rules").items();
    if rules.is_empty() {
        return vec![SourceRule {
            name: name.to_owned(),
            draft: Err("it has no rules".to_owned()),
        }];
    }
    let rules = rules.iter().map(|rule| SourceRule {
        name: format!("{name}/{}", rule.field("name").text()),
        draft: draft(policy, rule, catalog),
    });
    rules.collect()
}

fn policy_name(policy: &Value, rule: &Value) -> String {
    let name = policy.at("metadata.name").text();
    let own = rule.field("name").text();
    if policy.at("spec.rules").items().len() == 1 {
        object_name(name)
    } else if own.starts_with(name) {
        object_name(own)
    } else {
        object_name(&format!("{name}-{own}"))
    }
}

/// Why the rule is of a sort that cannot be imported.
fn obstacle(policy: &Value, rule: &Value) -> Option<&'static str> {
    let spec = policy.field("spec");
    Some(if rule.has("generate") {
        "it creates other objects, which a native policy cannot do"
    } else if rule.has("verifyImages") {
        "it asks a registry, which a native policy cannot do"
    } else if rule.field("mutate").is_zero() {
        "it is not a mutate rule; write validation with `require`"
    } else if rule.field("mutate").has("targets") {
        "it changes other objects than the one in the request, which a native policy cannot do"
    } else if spec.field("admission") == &Value::Bool(false) {
        "it runs only in the background"
    } else if spec.field("applyRules").text() == "One" && spec.field("rules").items().len() > 1 {
        "`applyRules: One` needs its rules in one policy, with `else if`"
    } else if !spec.at("webhookConfiguration.matchConditions").is_zero() {
        "`webhookConfiguration.matchConditions` is CEL; write it with `when`"
    } else {
        return None;
    })
}

fn ignores_failures(policy: &Value) -> bool {
    policy.at("spec.failurePolicy").text() == "Ignore"
        || policy.at("spec.webhookConfiguration.failurePolicy").text() == "Ignore"
}

fn draft(policy: &Value, rule: &Value, catalog: &Catalog) -> Result<Draft, Refusal> {
    if let Some(reason) = obstacle(policy, rule) {
        return Err(reason.to_owned());
    }
    known_fields(rule, &RULE_FIELDS)?;
    known_fields(rule.field("mutate"), &MUTATE_FIELDS)?;
    let (mut draft, mut scope) = matching::start(policy, rule, catalog)?;
    let annotations = policy.at("metadata.annotations");
    let description = annotations.field("policies.kyverno.io/description");
    draft.name = policy_name(policy, rule);
    draft.description = description.text().to_owned();
    if ignores_failures(policy) {
        draft.clause(ClauseKind::OnError { ignore: true });
    }
    let lets = context::bind(rule.field("context"), &mut scope, &mut draft)?;
    let preconditions = matching::without_operations(rule.field("preconditions"), &mut draft)?;
    let preconditions = conditions::of(&preconditions, &scope)?;
    let mutation = mutation(rule.field("mutate"), &scope, &mut draft)?;
    let whole = after_lets(
        lets,
        Typed::all([preconditions, mutation.test]),
        mutation.body,
    );
    draft.when(&whole.test);
    draft.body = whole.body;
    Ok(draft)
}

/// A `when` or `where` cannot see a `let`, so after one the test moves into the body.
fn after_lets(mut lets: Block, test: Typed, body: Block) -> Anchored {
    if lets.is_empty() {
        return Anchored { test, body };
    }
    lets.push(guarded(&test, body));
    Anchored {
        test: Typed::always(),
        body: lets,
    }
}

/// A `mutate`, or one entry of a `foreach`.
fn mutation(owner: &Value, scope: &RuleScope, draft: &mut Draft) -> Result<Anchored, Refusal> {
    let mut mutation = merge::statements(owner.field("patchStrategicMerge"), scope)?;
    let patches = owner.field("patchesJson6902").text();
    mutation.body.push(json_patch::statements(patches, scope)?);
    for entry in owner.field("foreach").items() {
        mutation.body.push(foreach(entry, scope, draft)?);
    }
    Ok(mutation)
}

fn foreach(entry: &Value, outer: &RuleScope, draft: &mut Draft) -> Result<Statement, Refusal> {
    known_fields(entry, &FOREACH_FIELDS)?;
    let list = outer.query(without_braces(entry.field("list").text()), None)?;
    let each = ItemLoop::over(&list, |name| outer.is_taken(name));
    let index = outer.next_index()?;
    let mut scope = outer.clone();
    scope.loops.push(Foreach {
        each: each.clone(),
        index,
    });
    let lets = context::bind(entry.field("context"), &mut scope, draft)?;
    let mutation = mutation(entry, &scope, draft)?;
    let preconditions = conditions::of(entry.field("preconditions"), &scope)?;
    let test = Typed::all([preconditions, mutation.test]);
    let Anchored { test, body } = after_lets(lets, test, mutation.body);
    let mut expressions = body.statements().iter().flat_map(Statement::expressions);
    let uses_index = test.expr.mentions(index) || expressions.any(|expr| expr.mentions(index));
    Ok(each.indexed_statement(uses_index.then_some(index), &test, body))
}

/// A `list` is JMESPath, but Kyverno also takes it written as a variable.
fn without_braces(query: &str) -> &str {
    let query = query.trim();
    let inner = query.strip_prefix("{{");
    inner
        .and_then(|rest| rest.strip_suffix("}}"))
        .unwrap_or(query)
}
