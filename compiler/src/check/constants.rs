//! Checks a constant against what its place allows: enums, ranges and the syntax of text.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::checker::Strictness;
use super::{Checker, Resolution};
use crate::cel::parse_timestamp;
use crate::diagnostic::{Code, Help, Span};
use crate::ir::{Expr, FieldSchema, TextRule};
use crate::kubernetes::{EnumValues, Field, Gate, GatedFields, Removal, Shape, Struct};
use crate::object::{Quantity, Value};

/// The server passes a patch's numbers through doubles.
const MAX_EXACT_INTEGER: u64 = (1 << 53) - 1;

fn literal_value(value: &Expr) -> Option<Value> {
    value.as_literal()?.to_value()
}

impl Checker<'_> {
    pub(super) fn constant_fits(&mut self, value: &Expr, place: &FieldSchema) {
        if !self.constant_decodes(value, &place.schema.shape) {
            return;
        }
        let strictness = match (self.strictness, place.closed_gate) {
            (Strictness::Normal, Some(gate)) => Strictness::Dropped(gate),
            (strictness, _) => strictness,
        };
        self.with_strictness(strictness, |this| this.validate_constant(value, place));
    }

    /// The gate for lack of which the target drops the field, whatever it holds.
    pub(super) fn closed_gate(&self, owner: &Struct, field: &Field) -> Option<Gate> {
        let resource = &self.environment.subject.as_ref()?.resource;
        let group = GatedFields::dropping(owner, field, self.catalog.release, resource)?;
        (group.removal != Removal::UnlessSidecar).then_some(group.gate)
    }

    /// The server decodes an object before it drops any field, so no gate spares these.
    fn constant_decodes(&mut self, value: &Expr, shape: &Shape) -> bool {
        let Some(constant) = literal_value(value) else {
            return true;
        };
        let (what, help) = match (&constant, shape) {
            (Value::String(text), Shape::Quantity) if Quantity::parse(text).is_err() => {
                self.bad_quantity(text, value.span());
                return false;
            }
            (Value::String(text), Shape::Bytes) if BASE64.decode(text.as_str()).is_err() => (
                "not base64",
                "the field holds encoded bytes, and CEL cannot encode them",
            ),
            (Value::String(text), Shape::Time | Shape::MicroTime)
                if parse_timestamp(text).is_none() =>
            {
                ("not a time", "write it like `\"2026-01-31T12:00:00Z\"`")
            }
            (Value::Int(number), Shape::Int32 | Shape::IntOrString)
                if i32::try_from(*number).is_err() =>
            {
                ("too large", "the field holds 32 bits")
            }
            (Value::Int(number), _) if number.unsigned_abs() > MAX_EXACT_INTEGER => {
                ("too large", "a patch carries integers up to 2^53 - 1")
            }
            _ => return true,
        };
        let message = format!("{constant} is {what}");
        self.refuse(Code::BadValue, value.span(), message, help);
        false
    }

    fn validate_constant(&mut self, value: &Expr, place: &FieldSchema) {
        self.one_of(value, &place.schema.allowed);
        match literal_value(value) {
            Some(Value::String(text)) if !text.is_empty() => self.text_rule(value, place.text),
            Some(Value::Int(number @ ..0)) if place.unsigned => {
                let message = format!("{number} is negative");
                let help = "the server refuses a negative number here";
                self.refuse(Code::BadValue, value.span(), message, help);
            }
            _ => {}
        }
    }

    pub(super) fn bad_quantity(&mut self, text: &str, span: Span) -> Expr {
        let message = format!("{} is not a quantity", Value::from(text));
        let help = "write a number with a suffix such as `m`, `k`, `M`, `G`, `Ki`, `Mi` or `Gi`";
        self.refuse(Code::BadValue, span, message, help)
    }

    /// `values` is empty for a place that is no enum. The empty string stands for an unset one.
    pub(super) fn one_of(&mut self, value: &Expr, values: &EnumValues) {
        if values.is_empty() {
            return;
        }
        let release = self.catalog.release;
        let allowed: Vec<Value> = values.in_release(release).cloned().collect();
        if value.as_literal().is_some() {
            self.notice(value.span(), |_| Resolution::OneOf(allowed.clone()));
        }
        let Some(constant) = value.constant() else {
            return;
        };
        if allowed.contains(&constant) || constant.as_str() == Some("") {
            return;
        }
        let all: Vec<String> = allowed.iter().map(Value::to_string).collect();
        let takes = format!("it takes {}", all.join(", "));
        let similar = Help::closest(constant.text(), allowed.iter().map(Value::text));
        let help = match (values.gate_of(&constant), similar) {
            (Some(gate), _) => format!(
                "it needs the feature gate `{}`, which is off in Kubernetes {release}; \
                 without it, {takes}",
                gate.name()
            )
            .into(),
            (None, Some(similar)) => similar.and(&takes),
            (None, None) => takes.into(),
        };
        self.refuse(
            Code::BadValue,
            value.span(),
            format!("{constant} is not a value of this field"),
            help,
        );
    }

    pub(super) fn text_rule(&mut self, value: &Expr, rule: Option<TextRule>) {
        let Some((text, rule)) = value.as_text().zip(rule) else {
            return;
        };
        if let Some(complaint) = (rule.syntax)(text).first() {
            let help = if rule.is_for_keys && text.matches('/').count() > 1 {
                "a key has at most one `/`, after a DNS prefix such as `example.com`"
            } else {
                complaint.short()
            };
            let message = format!("{text:?} is not a valid {}", rule.subject);
            self.refuse(Code::BadValue, value.span(), message, help);
        }
    }
}
