//! Compiles a policy's expressions, and says what usually lies behind a refusal.

use super::PolicyReader;
use crate::admission::Finding;
use crate::cel::{self, CompileErrorKind, Environment, Program, Type};
use crate::diagnostic::{Code, Help};
use crate::kubernetes::{Feature, Release};
use crate::object::{FieldPath, Value};

impl PolicyReader {
    /// `results` are the types that it may have, and none for any type.
    pub(super) fn program(
        &mut self,
        owner: &Value,
        key: &str,
        environment: &Environment<'_>,
        results: &[Type],
        path: &FieldPath<'_>,
    ) -> Option<Program> {
        let source = owner.at(key).text();
        let path = path.field(key);
        if source.trim().is_empty() {
            self.refuse(&path, "Required value");
            return None;
        }
        let finding = match cel::compile(source, environment) {
            Ok(program) if results.is_empty() || results.contains(&program.result) => {
                return Some(program);
            }
            Ok(program) => {
                let wanted: Vec<String> = results.iter().map(Type::to_string).collect();
                let message = format!(
                    "{path}: must evaluate to {} but got {}",
                    wanted.join(" or "),
                    program.result
                );
                self.finding(Code::ExpressionRefused, &path, message)
                    .help(hint_for_result(results))
            }
            Err(error) => {
                let message = format!("{path}: compilation failed: {}", error.message);
                Finding {
                    offset: Some(error.offset),
                    help: Some(hint(&error.kind, self.release)),
                    exceeds_limit: error.kind == CompileErrorKind::TooLarge,
                    ..self.finding(Code::ExpressionRefused, &path, message)
                }
            }
        };
        self.findings.push(finding);
        None
    }
}

fn hint_for_result(wanted: &[Type]) -> &'static str {
    match wanted.first() {
        Some(Type::Bool) => "the type of an object's field is not known at creation; add `== true`",
        Some(Type::String) => "wrap the expression in `string(…)`",
        _ => "at least one branch must build a value of that type",
    }
}

/// What usually lies behind one of the server's compile errors.
fn hint(kind: &CompileErrorKind, release: Release) -> Help {
    match kind {
        CompileErrorKind::Undeclared(name) => hint_for_undeclared(name, release),
        CompileErrorKind::WrongType => {
            "the members of a list or map must have one type; wrap each in `dyn(…)`".into()
        }
        CompileErrorKind::TooLarge | CompileErrorKind::Other => {
            "the API server refuses to create this policy".into()
        }
    }
}

fn hint_for_undeclared(name: &str, release: Release) -> Help {
    if name == "variables" {
        return "match conditions cannot use `variables`; write the expression out".into();
    }
    if name == "params" {
        return "`params` needs a `paramKind`".into();
    }
    if name == "jsonpatch" || name == "JSONPatch" || name.starts_with("Object") {
        return format!("`{name}` is available only in a mutation's own expression").into();
    }
    if cel::Function::all().any(|function| function.name == name) {
        let later = Feature::ExtendedListFunctions.first_release();
        return format!(
            "Kubernetes {release} does not accept `{name}` in a new policy; {later} does"
        )
        .into();
    }
    let known = cel::Function::all().map(|function| function.name).chain([
        "object",
        "oldObject",
        "request",
        "namespaceObject",
    ]);
    Help::closest(name, known).unwrap_or_else(|| format!("Kubernetes' CEL has no `{name}`").into())
}
