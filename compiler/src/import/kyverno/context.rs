//! A rule's `context`. A variable becomes a `let`, and a ConfigMap the policy's `params`.

use super::variables::RuleScope;
use super::{functions, known_fields};
use crate::import::Refusal;
use crate::import::draft::Draft;
use crate::import::typed::Typed;
use crate::kubernetes::builtin_schema;
use crate::object::Value;
use crate::syntax::{Block, ClauseKind, Expr, KindName, Statement, is_variable_name};

/// Adds the entries to the scope, and gives their `let`s.
pub(super) fn bind(
    entries: &Value,
    scope: &mut RuleScope,
    draft: &mut Draft,
) -> Result<Block, Refusal> {
    let mut lets = Block::default();
    for entry in entries.items() {
        let name = entry.field("name").text();
        let reference = if !entry.field("variable").is_null() {
            let value = variable(name, entry.field("variable"), scope)?;
            let own = let_name(name, scope);
            lets.push(Statement::bind(&own, &value));
            Typed::variable(&own, value.schema)
        } else if !entry.field("configMap").is_null() {
            config_map(entry.field("configMap"), scope, draft)?
        } else {
            let source = if entry.has("imageRegistry") {
                "a registry"
            } else {
                "the API server or another service"
            };
            return Err(format!(
                "its context `{name}` asks {source}, which a native policy cannot do"
            ));
        };
        scope.names.push((name.to_owned(), reference));
    }
    Ok(lets)
}

fn let_name(name: &str, scope: &RuleScope) -> String {
    let own = name.replace('-', "_");
    if is_variable_name(&own) && !scope.is_taken(&own) {
        own
    } else {
        format!("value{}", scope.names.len() + 1)
    }
}

fn variable(name: &str, variable: &Value, scope: &RuleScope) -> Result<Typed, Refusal> {
    known_fields(variable, &["value", "jmesPath", "default"])?;
    let given = variable.get("value");
    let given = given.map(|value| scope.literal(value, None)).transpose()?;
    let found = match variable.field("jmesPath").as_str() {
        Some(query) => scope.query(query, given.as_ref())?,
        None => given.ok_or_else(|| format!("the variable `{name}` has no value"))?,
    };
    Ok(match variable.get("default") {
        Some(default) => functions::fallback(&found, &scope.literal(default, None)?),
        None => found,
    })
}

fn config_map(config_map: &Value, scope: &RuleScope, draft: &mut Draft) -> Result<Typed, Refusal> {
    let name = config_map.field("name").text();
    let namespace = config_map.field("namespace").as_str().unwrap_or("default");
    // Params with no namespace are looked for in that of the request.
    let reference = if scope.text(namespace)?.is_path("request.namespace") {
        vec![name]
    } else {
        vec![namespace, name]
    };
    if reference.iter().any(|part| part.contains("{{")) || draft.has_params() {
        return Err("a native policy takes one ConfigMap, by a fixed name".to_owned());
    }
    draft.clause(ClauseKind::Params {
        kind: KindName::new(None, "ConfigMap"),
        by_selector: false,
        reference: Expr::text(&reference.join("/")),
        optional: false,
    });
    let schema = builtin_schema("core.v1.ConfigMap");
    Ok(Typed::variable("params", Some(schema)))
}
