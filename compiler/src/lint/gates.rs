//! Writes that the server drops, because the field's feature gate is off.

use super::Linter;
use crate::diagnostic::Code;
use crate::ir::{Expr, Write};
use crate::kubernetes::gates::closed_gate;
use crate::kubernetes::{Field, Release, Schema, Struct};

struct Gated<'e> {
    field: &'e str,
    gate: &'static str,
}

impl Linter<'_> {
    pub(super) fn gated_field(&mut self, write: &Write) {
        let release = self.catalog.release;
        let Some((value, place)) = write.value().zip(write.place.field_schema()) else {
            return;
        };
        let on_the_way = write.place.lineage().into_iter().find_map(|step| {
            let (owner, field) = step.field()?;
            Some(Gated {
                gate: gate_of(owner, field, release)?,
                field: &field.name,
            })
        });
        let place = if write.is_insert() {
            place.element()
        } else {
            place
        };
        if let Some(Gated { field, gate }) =
            on_the_way.or_else(|| in_literal(value, &place.schema, release))
        {
            let message = format!(
                "Kubernetes {release} drops `{field}`, since the feature gate `{gate}` is off"
            );
            let help = format!(
                "remove it; if your cluster turns the gate on, write `// allow {}` above",
                Code::GateIsOff.name()
            );
            self.reporter
                .say(Code::GateIsOff, write.provenance.span, message, help);
        }
    }
}

/// None for a field that the release lacks altogether, which is an error already.
fn gate_of(owner: &Struct, field: &Field, release: Release) -> Option<&'static str> {
    closed_gate(release, &owner.id, &field.name).filter(|_| field.exists_in(release))
}

fn in_literal<'e>(value: &'e Expr, schema: &Schema, release: Release) -> Option<Gated<'e>> {
    if let Some(items) = value.as_list() {
        let schema = schema.element()?;
        return items
            .iter()
            .find_map(|item| in_literal(item, schema, release));
    }
    let owner = schema.as_struct()?;
    value.as_record()?.iter().find_map(|member| {
        let name = member.key.as_text()?;
        let field = owner.field(name)?;
        match gate_of(owner, field, release) {
            Some(gate) => Some(Gated { field: name, gate }),
            None => in_literal(&member.value, &field.schema, release),
        }
    })
}
