//! The names that a request brings: the object's fields, `old`, `request`, `pod` and so on.

use std::sync::Arc;

use super::Checker;
use super::checker::{Phase, Subject};
use crate::cel::Type;
use crate::diagnostic::{Code, InternalError, Span};
use crate::ir::{Expr, ExprKind, Function, Let, LetKind, Root, Ty};
use crate::kubernetes::{
    EnumValues, Field, Operation, Schema, Shape, Struct, StructRef, builtin_schema,
};
use crate::object::Str;

impl Subject {
    pub(super) fn names(&self) -> Vec<Str> {
        let fields = self
            .resource
            .schema
            .as_struct()
            .into_iter()
            .flat_map(Struct::fields);
        let mut names: Vec<Str> = fields.map(|field| field.name.clone()).collect();
        names.extend(["object", "old", "request", "namespace", "authorizer"].map(Str::from));
        if self.resource.pod_path().is_some() {
            names.extend(["pod", "containers"].map(Str::from));
        }
        if self.params.is_some() {
            names.push("params".into());
        }
        names
    }

    fn root(&self, root: Root, schema: &Schema) -> Expr {
        let nullable = match root {
            Root::Old => !self.always_has_old,
            Root::Namespace => !self.always_namespaced,
            Root::Object | Root::Params | Root::Request => false,
        };
        Expr::new(ExprKind::Root { root, nullable }, Ty::of(schema, true))
    }

    pub(super) fn object(&self) -> Expr {
        self.root(Root::Object, &self.resource.schema)
    }

    /// None if the schema has nothing at `path`.
    fn pod(&self, object: &Expr, path: &str) -> Option<Expr> {
        let mut steps = path.split_terminator('.');
        let pod = steps.try_fold(object.clone(), |owner, step| owner.strict_field(step))?;
        if self.pod_paths_differ && pod.always_has_value() {
            let ty = pod.ty.clone();
            return Some(Expr::new(ExprKind::PodTemplate { path: pod }, ty));
        }
        Some(pod)
    }

    fn containers(&self, pod: &Expr) -> Option<Expr> {
        let spec = pod.strict_field("spec")?;
        let ordinary = spec.strict_field("containers")?;
        let mut lists = vec![spec.strict_field("initContainers")?, ordinary.clone()];
        // Only a subresource can write these, but a `require` must not miss them.
        if self.phase == Phase::Validation {
            lists.push(spec.strict_field("ephemeralContainers")?);
        }
        let joined = Expr::concat(lists.iter().map(Expr::or_empty), ordinary.ty.clone());
        let name = if pod.mentions_root(Root::Old) {
            "oldContainers"
        } else {
            "containers"
        };
        Some(Let::new(name, LetKind::Containers, joined).expr())
    }
}

impl Checker<'_> {
    pub(super) fn builtin_name(
        &mut self,
        subject: &Subject,
        name: &str,
        span: Span,
    ) -> Option<Expr> {
        let resource = &subject.resource;
        Some(match name {
            "object" => subject.object(),
            "old" => subject.root(Root::Old, &resource.schema),
            "request" => subject.root(Root::Request, &request_schema()),
            // The server passes no namespace along with a Namespace.
            "namespace" if resource.holds("core.v1.Namespace") => subject.object(),
            "namespace" => subject.root(Root::Namespace, &builtin_schema("core.v1.Namespace")),
            "params" => match &subject.params {
                Some(params) => subject.root(Root::Params, &params.schema),
                None => {
                    let help = "add a clause such as `params ConfigMap \"namespace/name\"`";
                    self.refuse(
                        Code::UnknownName,
                        span,
                        "the policy declares no params",
                        help,
                    )
                }
            },
            _ if resource.schema.field(name).is_some() => self.field(&subject.object(), name, span),
            "pod" | "containers" => self.part_of_pod(subject, &subject.object(), name, span),
            "authorizer" => authorizer(Function::AUTHORIZER, "Authorizer"),
            _ => return None,
        })
    }

    /// `old.pod`, `old.containers` or `authorizer.requestResource`, which no schema has.
    pub(super) fn builtin_member(&mut self, owner: &Expr, name: &str, span: Span) -> Option<Expr> {
        match (&owner.bare().kind, name) {
            (
                ExprKind::Root {
                    root: Root::Old, ..
                },
                "pod" | "containers",
            ) => {
                let subject = self.environment.subject.clone()?;
                let resource = &subject.resource;
                let is_ours =
                    resource.pod_path().is_some() && resource.schema.field(name).is_none();
                is_ours.then(|| self.part_of_pod(&subject, owner, name, span))
            }
            (
                ExprKind::Call {
                    function: Function::AUTHORIZER,
                    ..
                },
                "requestResource",
            ) => Some(authorizer(Function::REQUEST_RESOURCE, "ResourceCheck")),
            _ => None,
        }
    }

    fn part_of_pod(&mut self, subject: &Subject, object: &Expr, name: &str, span: Span) -> Expr {
        let kind = &subject.resource.kind;
        let Some(path) = subject.resource.pod_path() else {
            let help = "`pod` and `containers` are for Pods and workloads; for a custom resource, \
                        write `workload KIND at PATH`";
            return self.refuse(
                Code::UnknownName,
                span,
                format!("`{kind}` has no pod template"),
                help,
            );
        };
        let found = match subject.pod(object, path) {
            Some(pod) if name == "containers" => subject.containers(&pod),
            pod => pod,
        };
        found.unwrap_or_else(|| {
            let fault = InternalError::new(format!("the schema has no pod template at `{path}`"));
            self.report(fault.report(kind, span));
            Expr::invalid()
        })
    }
}

fn authorizer(function: Function, type_name: &str) -> Expr {
    let request = Expr::root(Root::Request, Ty::map(Ty::Any));
    let user = request.known(Expr::text("userInfo"), Ty::map(Ty::Any));
    Expr::call(function, vec![user], Ty::Cel(Type::named(type_name)))
}

/// A field that the server always sends.
pub(super) fn always_sent(name: &str, schema: Schema) -> Field {
    Field {
        fill: Some(schema.zero()),
        ..Field::new(name, schema)
    }
}

pub(super) fn struct_schema(id: &str, fields: Vec<Field>) -> Schema {
    Shape::Struct(StructRef::Custom(Arc::new(Struct::new(id, fields)))).into()
}

/// `AdmissionRequest`, without the objects.
fn request_schema() -> Schema {
    let mut fields = Vec::new();
    for name in ["name", "namespace", "subResource", "requestSubResource"] {
        fields.push(Field {
            omits_zero: true,
            ..Field::new(name, Shape::String.into())
        });
    }
    for (name, last) in [
        ("kind", "kind"),
        ("requestKind", "kind"),
        ("resource", "resource"),
        ("requestResource", "resource"),
    ] {
        let parts = ["group", "version", last].map(|part| always_sent(part, Shape::String.into()));
        fields.push(always_sent(
            name,
            struct_schema(&format!("request.{last}"), parts.into()),
        ));
    }
    let operations = Schema {
        allowed: EnumValues::new(&Operation::ALL.map(|operation| operation.name().into())),
        ..Shape::String.into()
    };
    fields.extend([
        always_sent("operation", operations),
        always_sent("dryRun", Shape::Bool.into()),
        Field::new("options", Shape::Any.into()),
        always_sent("userInfo", builtin_schema("authentication.v1.UserInfo")),
    ]);
    struct_schema("request", fields)
}
