//! A patch to the CEL that lists its operations.

use super::Generated;
use super::expressions::Generator;
use super::loops::{LoopHead, LoopResult};
use super::tree::Cel;
use crate::ir::{Expr, ExprKind, Facts, Function, LoopKind, Ty};
use crate::lower::{Patch, PatchOperation, Pointer, PointerBase, PointerStep, Sequence};

impl Generator<'_> {
    pub(super) fn patch(&mut self, patch: &Patch, facts: &Facts) -> Generated {
        match patch {
            Sequence::One(operation) => Ok(Cel::values([self.operation(operation, facts)?])),
            Sequence::Concat(parts) => {
                let lists = parts.iter().map(|part| self.patch(part, facts));
                Ok(Cel::joined(lists.collect::<Generated<_>>()?))
            }
            Sequence::If {
                test,
                then,
                otherwise,
            } => self.choose(test, [&**then, &**otherwise], facts, Self::patch),
            Sequence::Map {
                variables,
                filter,
                item,
            } => self.macro_call(
                &LoopHead {
                    kind: LoopKind::List,
                    variables: &variables.or_empty(),
                    filter,
                    result: LoopResult::Operations,
                },
                |variable| item.mentions(variable),
                |this, facts| this.operation(item, facts),
                facts,
            ),
            Sequence::FlatMap {
                variables,
                filter,
                body,
            } => {
                let rows = self.macro_call(
                    &LoopHead {
                        kind: LoopKind::List,
                        variables: &variables.or_empty(),
                        filter,
                        result: LoopResult::Operations,
                    },
                    |variable| body.mentions(variable, PatchOperation::mentions),
                    |this, facts| this.patch(body, facts),
                    facts,
                )?;
                self.flatten(rows, facts)
            }
        }
    }

    fn operation(&mut self, operation: &PatchOperation, facts: &Facts) -> Generated {
        let op = match operation {
            PatchOperation::Add { .. } => "add",
            PatchOperation::Replace { .. } => "replace",
            PatchOperation::Remove { .. } => "remove",
        };
        let mut fields = vec![
            ("op", Cel::text(op)),
            ("path", self.pointer(operation.path(), facts)?),
        ];
        if let Some(value) = operation.value() {
            fields.push(("value", self.plain_value(value, facts)?));
        }
        Ok(Cel::structure("JSONPatch", fields))
    }

    fn pointer(&mut self, pointer: &Pointer, facts: &Facts) -> Generated {
        let mut pieces = match pointer.base {
            PointerBase::Object => Vec::new(),
            PointerBase::PodTemplate => vec![self.scope.pod_pointer()?],
        };
        // Joining folds the constant keys into one string, escaped.
        let steps = pointer
            .steps
            .iter()
            .flat_map(|step| [Expr::text("/"), escaped(step)]);
        let below = Expr::concat(steps, Ty::String);
        match &below.kind {
            _ if pointer.steps.is_empty() => {}
            ExprKind::Concat { pieces: parts } => pieces.extend(self.values(parts, facts)?),
            _ => pieces.push(self.value(&below, facts)?),
        }
        Ok(Cel::joined(pieces))
    }
}

fn escaped(step: &PointerStep) -> Expr {
    match step {
        PointerStep::EndOfList => Expr::text("-"),
        PointerStep::Key(index) if matches!(index.ty, Ty::Int) => index.stringified(),
        PointerStep::Key(key) => Expr::call(Function::ESCAPE_KEY, vec![key.clone()], Ty::String),
    }
}
