//! Writes that the server drops, because the field's feature gate is off.

use super::Linter;
use crate::diagnostic::{Code, Diagnostic, ReleaseSentence};
use crate::ir::{Expr, Write};
use crate::kubernetes::{Field, Gate, GatedFields, Release, Removal, Resource, Schema, Struct};

struct Gated<'e> {
    field: &'e str,
    gate: Gate,
}

/// Where an object is sent.
struct Endpoint<'a> {
    release: Release,
    resource: &'a Resource,
}

impl Linter<'_> {
    pub(super) fn gated_field(&mut self, resource: &Resource, write: &Write) {
        let release = self.catalog.release;
        let endpoint = Endpoint { release, resource };
        let Some((value, place)) = write.value().zip(write.place.field_schema()) else {
            return;
        };
        let on_the_way = write.place.lineage().into_iter().find_map(|step| {
            let (owner, field) = step.field()?;
            Some(Gated {
                gate: endpoint.closed_gate(owner, field, value)?,
                field: &field.name,
            })
        });
        let place = if write.is_insert() {
            place.element()
        } else {
            place
        };
        if let Some(Gated { field, gate }) =
            on_the_way.or_else(|| endpoint.in_literal(value, &place.schema))
        {
            let gate = gate.name();
            let sentence = ReleaseSentence::new(
                "",
                format!(" drops `{field}`, since the feature gate `{gate}` is off"),
            );
            let help = format!(
                "remove it; if your cluster turns the gate on, \
                 write `{gate} = true` under `[feature-gates]` in admitc.toml"
            );
            let found =
                Diagnostic::about(release, Code::GateIsOff, write.provenance.span, sentence);
            self.reporter.report(found.help(help));
        }
    }
}

impl Endpoint<'_> {
    /// None for a field that the release lacks altogether, which is an error already.
    fn closed_gate(&self, owner: &Struct, field: &Field, value: &Expr) -> Option<Gate> {
        let group = GatedFields::dropping(owner, field, self.release, self.resource)?;
        let may_make_a_sidecar = group.removal == Removal::UnlessSidecar
            && field.name == "restartPolicy"
            && value.as_text().is_none_or(|policy| policy == "Always");
        (field.exists_in(self.release) && !may_make_a_sidecar).then_some(group.gate)
    }

    fn in_literal<'e>(&self, value: &'e Expr, schema: &Schema) -> Option<Gated<'e>> {
        if let Some(items) = value.as_list() {
            let schema = schema.element()?;
            return items.iter().find_map(|item| self.in_literal(item, schema));
        }
        let owner = schema.as_struct()?;
        value.as_record()?.iter().find_map(|member| {
            let name = member.key.as_text()?;
            let field = owner.field(name)?;
            match self.closed_gate(owner, field, &member.value) {
                Some(gate) => Some(Gated { field: name, gate }),
                None => self.in_literal(&member.value, &field.schema),
            }
        })
    }
}
