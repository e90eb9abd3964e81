//! A rule's `match` and `exclude` as clauses.
//!
//! What the server can decide without CEL is taken out of each filter first: kinds, operations,
//! namespaces and selectors. The rest of the filter becomes a `when` or an `unless`.

use super::conditions::ConditionOperator;
use super::filters::{ResourceFilters, passes};
use super::kinds;
use super::variables::RuleScope;
use crate::import::Refusal;
use crate::import::draft::{Draft, MatchedKind};
use crate::import::logic::Quantifier;
use crate::import::selector::SourceSelector;
use crate::import::typed::Typed;
use crate::kubernetes::{Catalog, Operation, Schema};
use crate::object::{Value, object};

/// A draft with the rule's clauses, and the scope for the rest of the rule.
pub(super) fn start(
    policy: &Value,
    rule: &Value,
    catalog: &Catalog,
) -> Result<(Draft, RuleScope), Refusal> {
    let included = ResourceFilters::of(rule.field("match"));
    let mut draft = Draft::default();
    let schema = match_kinds(&included, catalog, &mut draft)?;
    // If every filter names all the kinds, the `match` clause says it for them.
    let shares_kinds = included.filters.iter().all(|filter| {
        !filter.field("resources").has("kinds")
            || filter.at("resources.kinds").items().len() == draft.kinds.len()
    });
    let root = match_controllers(policy, &mut draft);
    if policy.field("kind").text() == "Policy" {
        let namespace = policy.at("metadata.namespace").as_str();
        draft.only_namespaces([namespace.ok_or("the Policy has no namespace")?]);
    }
    let object = Typed::variable("object", Some(schema.clone()));
    let shared_kinds = included.filters.first().filter(|_| shares_kinds);
    let shared_kinds = shared_kinds.map(|first| first.at("resources.kinds"));

    let mut tests = Vec::new();
    for mut filter in included.filters.iter().cloned() {
        let resources = filter.entry("resources");
        if shares_kinds {
            resources.remove("kinds");
        }
        if included.quantifier == Quantifier::All {
            move_to_clauses(resources, &mut draft)?;
        }
        tests.push(passes(&filter, &object)?);
    }
    draft.when(&included.quantifier.of(tests));
    exclude(rule.field("exclude"), shared_kinds, &object, &mut draft)?;
    let scope = RuleScope::new(rule, Typed::variable(root, Some(schema)));
    Ok((draft, scope))
}

/// Gives the schema of the first kind, which the rule's paths are read by.
fn match_kinds(
    included: &ResourceFilters<'_>,
    catalog: &Catalog,
    draft: &mut Draft,
) -> Result<Schema, Refusal> {
    let mut first = None;
    for filter in included.filters {
        for written in filter.at("resources.kinds").texts() {
            let (kind, schema) = kinds::resolve(written, catalog)?;
            if !draft.kinds.contains(&kind) {
                draft.kinds.push(kind);
            }
            first = first.or(schema);
        }
    }
    first.ok_or_else(|| "its `match` names no kind".to_owned())
}

/// Widens a rule about Pods as Kyverno does, and gives the variable that stands for its object.
fn match_controllers(policy: &Value, draft: &mut Draft) -> &'static str {
    let controllers = kinds::controllers(policy);
    if draft.kinds != [MatchedKind::named("Pod")] || controllers.is_empty() {
        return "object";
    }
    if kinds::are_all_workloads(&controllers) {
        draft.note(
            "Differs: Kyverno also mutates the templates of ReplicaSets and \
             ReplicationControllers. Here their Pods are mutated.",
        );
        draft.kinds = vec![MatchedKind::named("workloads")];
    } else {
        let controllers = controllers.into_iter().map(MatchedKind::named);
        draft.kinds.extend(controllers);
    }
    "pod"
}

/// For a filter that every request has to pass.
fn move_to_clauses(resources: &mut Value, draft: &mut Draft) -> Result<(), Refusal> {
    let objects = SourceSelector::read(resources.field("selector"))?;
    if !objects.has_wildcards() {
        draft.select_objects(&objects);
        resources.remove("selector");
    }
    let namespaces = SourceSelector::read(resources.field("namespaceSelector"))?;
    if !namespaces.has_wildcards() {
        draft.select_namespaces(&namespaces);
        resources.remove("namespaceSelector");
    }
    if let Some(names) = resources.remove("namespaces") {
        draft.only_namespaces(names.texts());
    }
    match resources.remove("operations") {
        Some(listed) if !listed.is_zero() => {
            limit_operations(draft, |name| listed.texts().any(|each| each == name))
        }
        _ => Ok(()),
    }
}

fn exclude(
    block: &Value,
    matched_kinds: Option<&Value>,
    object: &Typed,
    draft: &mut Draft,
) -> Result<(), Refusal> {
    let excluded = ResourceFilters::of(block);
    let each_is_enough = excluded.quantifier == Quantifier::Any || excluded.filters.len() == 1;
    let mut tests = Vec::new();
    for mut filter in excluded.filters.iter().cloned() {
        if Some(filter.at("resources.kinds")) == matched_kinds {
            filter.unset("resources.kinds");
        }
        match (filter.entries(), filter.field("resources").entries()) {
            ([_], [(key, names)]) if key == "namespaces" && each_is_enough => {
                draft.skip_namespaces(names.texts());
            }
            _ => tests.push(passes(&filter, object)?),
        }
    }
    if !tests.is_empty() {
        draft.unless(&excluded.quantifier.of(tests));
    }
    Ok(())
}

fn limit_operations(draft: &mut Draft, is_allowed: impl Fn(&str) -> bool) -> Result<(), Refusal> {
    let mut operations = draft.operations.clone();
    if operations.is_empty() {
        operations = vec![Operation::Create, Operation::Update];
    }
    operations.retain(|operation| is_allowed(operation.name()));
    match operations.len() {
        0 => {
            let reason = "it runs on neither create nor update, and nothing else can be mutated";
            return Err(reason.to_owned());
        }
        1 => draft.operations = operations,
        _ => {}
    }
    Ok(())
}

/// Moves conditions on `request.operation` into the `match` clause, and gives the others.
pub(super) fn without_operations(
    preconditions: &Value,
    draft: &mut Draft,
) -> Result<Value, Refusal> {
    let mut rest = match preconditions {
        Value::List(_) => object! { "all" => preconditions.clone() },
        _ => preconditions.clone(),
    };
    let mut required = vec!["all"];
    if preconditions.field("any").items().len() == 1 {
        required.push("any");
    }
    for group in required {
        let mut others = Vec::new();
        for condition in rest.field(group).items() {
            match OperationTest::read(condition) {
                Some(test) => limit_operations(draft, |name| test.allows(name))?,
                None => others.push(condition.clone()),
            }
        }
        rest.set(group, others);
    }
    Ok(rest)
}

/// A condition that compares `request.operation` with plain names.
struct OperationTest<'a> {
    names: Vec<&'a str>,
    is_negated: bool,
}

impl<'a> OperationTest<'a> {
    fn read(condition: &'a Value) -> Option<Self> {
        let key = condition.field("key").text().replace(' ', "");
        if key != "{{request.operation}}" && key != "{{request.operation||'BACKGROUND'}}" {
            return None;
        }
        let is_negated = match ConditionOperator::from_name(condition.field("operator").text())? {
            ConditionOperator::Equals | ConditionOperator::In(_) => false,
            ConditionOperator::NotEquals | ConditionOperator::NotIn(_) => true,
            ConditionOperator::Orders(_) => return None,
        };
        let value = condition.field("value");
        let names: Vec<&str> = value.texts().chain(value.as_str()).collect();
        let is_plain = names.iter().all(|name| !name.contains(['*', '?', '{']));
        is_plain.then_some(Self { names, is_negated })
    }

    fn allows(&self, operation: &str) -> bool {
        self.names.contains(&operation) != self.is_negated
    }
}
