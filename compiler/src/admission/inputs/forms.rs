//! Which inputs the server hands to CEL as JSON, and which as wrappers round its Go values, after
//! `k8s.io/apiserver/pkg/admission`: `LazyObject` and `plugin/cel/activation.go`.

use std::cell::Cell;
use std::sync::{Arc, LazyLock};

use crate::admission::request::Call;
use crate::cel::Val;
use crate::kubernetes::{
    Feature, Field, ListType, Resource, Schema, Shape, Struct, StructRef, builtin_schema,
};
use crate::object::Value;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Form {
    #[default]
    Json,
    Reflected,
}

impl Form {
    #[inline]
    pub(super) fn present<'a>(
        self,
        value: &Value,
        schema: impl FnOnce() -> Option<&'a Schema>,
    ) -> Val {
        match self {
            Self::Json => value.into(),
            Self::Reflected => Val::reflected(value, schema()),
        }
    }
}

/// The forms that one group of expressions sees.
#[derive(Clone, Copy, Default)]
pub(super) struct Forms {
    pub(super) object: Form,
    pub(super) old_object: Form,
    /// Of `request`, `namespaceObject` and `params`.
    pub(super) others: Form,
}

/// What the server remembers of the two objects while it runs the policies once. Each keeps the
/// form in which an expression first saw it.
#[derive(Default)]
pub(in crate::admission) struct FormCache {
    has_run_conditions: Cell<bool>,
    object: Cell<Option<Form>>,
    old_object: Cell<Option<Form>>,
}

impl FormCache {
    /// Match conditions and validations ask for wrappers, for themselves and all that follows.
    pub(super) fn note_conditions(&self) {
        self.has_run_conditions.set(true);
    }

    /// A mutation that does not fail leaves a new object, even if it changes nothing.
    pub(in crate::admission) fn note_new_object(&self) {
        self.object.set(None);
    }

    pub(super) fn forms(&self, call: &Call<'_>) -> Forms {
        if !call.cluster.catalog.release.has(Feature::ReflectedValues) {
            return Forms::default();
        }
        let fresh = if self.has_run_conditions.get() && call.resource.is_builtin() {
            Form::Reflected
        } else {
            Form::Json
        };
        let settle = |cached: &Cell<Option<Form>>| {
            let form = cached.get().unwrap_or(fresh);
            cached.set(Some(form));
            form
        };
        Forms {
            object: settle(&self.object),
            old_object: settle(&self.old_object),
            others: Form::Reflected,
        }
    }
}

/// Whether the server holds params of this kind as Go values. It watches custom resources, and the
/// kinds of the two servers that it has built in, as JSON.
pub(in crate::admission) fn has_typed_params(resource: &Resource) -> bool {
    let is_delegated = matches!(
        resource.group.as_str(),
        "apiextensions.k8s.io" | "apiregistration.k8s.io"
    );
    resource.is_builtin() && !is_delegated
}

pub(in crate::admission) static NAMESPACE_SCHEMA: LazyLock<Schema> =
    LazyLock::new(|| builtin_schema("core.v1.Namespace"));

/// The lists, maps and structs of CEL's `request`. Its `options` are raw JSON.
pub(in crate::admission) static REQUEST_SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let texts = Arc::new(Shape::String.into());
    let texts = Schema::from(Shape::List(texts, ListType::Atomic));
    let extra = Shape::Map(Arc::new(texts.clone())).into();
    let user = [("groups", texts), ("extra", extra)];
    let kind = go_struct("meta.v1.GroupVersionKind", &[]);
    let resource = go_struct("meta.v1.GroupVersionResource", &[]);
    let fields = [
        ("kind", kind.clone()),
        ("requestKind", kind),
        ("resource", resource.clone()),
        ("requestResource", resource),
        ("userInfo", go_struct("authentication.v1.UserInfo", &user)),
    ];
    go_struct("admission.v1.AdmissionRequest", &fields)
});

fn go_struct(id: &str, fields: &[(&str, Schema)]) -> Schema {
    let fields = fields
        .iter()
        .map(|(name, schema)| Field::new(name, schema.clone()))
        .collect();
    Shape::Struct(StructRef::Custom(Arc::new(Struct::new(id, fields)))).into()
}
