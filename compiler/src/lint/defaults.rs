//! A `default` that does not do what it seems to, because the server was there first.

use super::Linter;
use crate::admission::stored_form;
use crate::diagnostic::Code;
use crate::ir::{Action, Expr, Overlap, Path, Write};
use crate::kubernetes::{Field, Resource};
use crate::object::{Map, Value, object};

/// Stands for a computed key in a trial object.
const SOME_KEY: &str = "key";

impl Linter<'_> {
    pub(super) fn futile_default(&mut self, resource: &Resource, write: &Write, all: &[Write]) {
        let (
            Action::Set {
                only_if_absent: true,
                ..
            },
            Some((owner, field)),
        ) = (&write.action, write.place.field())
        else {
            return;
        };
        // A `merge` also adds the item where it is missing, and there the value does count.
        if is_in_merged_item(write, all) {
            return;
        }
        let span = write.place.span();
        let filled = filled_by_plugin(resource, &write.path)
            .or_else(|| self.filled_by_defaulting(resource, &write.path));
        // A volume's source is filled only when it has no other.
        if let Some(filled) = filled.filter(|_| field.name != "emptyDir") {
            if self.can_create_owner(resource, write, all) {
                return;
            }
            let message = format!(
                "this `default` never fires on a `{}`: the server has already filled `{}`",
                owner.name(),
                field.name
            );
            let help = instead_of_default(&self.sources.quote(span), field, &filled);
            self.reporter
                .say(Code::DefaultNeverFires, span, message, help);
        } else if field.omits_zero && field.schema.element().is_none() {
            let zero = field.schema.zero();
            let message = format!(
                "this `default` also overrides an explicit `{}: {zero}`",
                field.name
            );
            let help = format!(
                "the server drops {zero} here before policies run; if that is fine, write \
                 `// allow {}` above",
                Code::DefaultOverridesZero.name()
            );
            self.reporter
                .say(Code::DefaultOverridesZero, span, message, help);
        }
    }

    /// Whether it is one of several writes of a `merge` that make up an object which may be missing.
    fn can_create_owner(&self, resource: &Resource, write: &Write, all: &[Write]) -> bool {
        let owner = write.place.parent().map(|(owner, _)| owner);
        let optional = owner.filter(|it| it.field().is_some()).and_then(Expr::path);
        let others = all.iter().filter(|it| it.statement == write.statement);
        optional.is_some_and(|path| {
            let mut others = others.filter(|other| other.path != write.path);
            others.any(|other| matches!(other.path.overlap(&path), Overlap::Inside { .. }))
                && self.filled_by_defaulting(resource, &path).is_none()
                && path.steps.len() > 1
        })
    }

    /// What the server puts at the path in an object that has only its parents.
    fn filled_by_defaulting(&self, resource: &Resource, path: &Path) -> Option<Value> {
        let mut object = Value::Map(Map::default());
        for step in path.steps.iter().rev().skip(1) {
            object = if step.is_index() {
                vec![object].into()
            } else {
                object! { step.as_key().unwrap_or(SOME_KEY) => object }
            };
        }
        // An object that the server cannot decode gets no defaults.
        let stored = stored_form(&object, resource, self.catalog.release).ok()?;
        let found = path.steps.iter().try_fold(&stored, |owner, step| {
            owner
                .items()
                .first()
                .or(owner.get(step.as_key().unwrap_or(SOME_KEY)))
        });
        found.filter(|value| !value.is_null()).cloned()
    }
}

fn is_in_merged_item(write: &Write, all: &[Write]) -> bool {
    all.iter().any(|other| {
        other.is_insert()
            && other.statement == write.statement
            && matches!(write.path.overlap(&other.path), Overlap::Inside { .. })
    })
}

fn filled_by_plugin(resource: &Resource, path: &Path) -> Option<Value> {
    match path.pattern().as_slice() {
        _ if !resource.holds("core.v1.Pod") => None,
        ["spec", "serviceAccountName"] => Some("default".into()),
        ["spec", "priority"] => Some(0.into()),
        ["spec", "preemptionPolicy"] => Some("PreemptLowerPriority".into()),
        ["spec", "tolerations"] => Some(Vec::new().into()),
        _ => None,
    }
}

fn instead_of_default(written: &str, field: &Field, filled: &Value) -> String {
    match filled {
        Value::Map(_) => {
            format!("default the fields inside it one by one, as in `default {written}.FIELD = …`")
        }
        Value::List(_) => format!("write `add ITEM to {written}`"),
        _ if field.name == "imagePullPolicy" => {
            format!("write `set {written} = …`; what the requester left out can no longer be told")
        }
        _ => format!(
            "write `if {written} == {filled} {{ set {written} = … }}`, which also overrides a \
             requester who asked for {filled}"
        ),
    }
}
