//! Checks fields and indexes.

use super::unknown_values::member_of_nothing;
use super::{Checker, Resolution};
use crate::diagnostic::{Code, Diagnostic, Help, ReleaseSentence, Span};
use crate::ir::{Expr, ExprKind, Literal, Notation, Presence, Root, Ty};
use crate::kubernetes::{Availability, Field, Struct};
use crate::object::Str;

impl Checker<'_> {
    /// `span` is that of the name.
    pub(super) fn field(&mut self, owner: &Expr, name: &str, span: Span) -> Expr {
        if let Some(found) = self.builtin_member(owner, name, span) {
            self.notice(span, |_| Resolution::Name {
                in_scope: Vec::new(),
                value: found.clone(),
                definition: None,
            });
            return found;
        }
        self.notice(span, |this| match owner.bare().kind {
            ExprKind::Root {
                root: Root::Old, ..
            } if this.has_pod() => Resolution::MemberOfOld(owner.ty.clone()),
            _ => Resolution::Member(owner.ty.clone()),
        });
        let key = Expr::text(name).at(span);
        match &owner.ty {
            Ty::Never => member_of_nothing(owner),
            Ty::Struct(definition) => match self.field_of(definition, name) {
                Some(field) => self.declared_field(owner, definition, field, span),
                None if definition.keeps_unknown_fields => {
                    let presence = Presence {
                        optional: true,
                        nullable: true,
                    };
                    owner.member(key, presence, Notation::Field, Ty::Any)
                }
                None => self.unknown_field(definition, name, span),
            },
            // An empty constant stands for any, so no name is a misspelling.
            Ty::Record(members) if members.is_empty() => Expr::absent(Ty::Never),
            Ty::Record(members) => self.member_of_literal(owner, members, name, span),
            Ty::Image => self.image_part(owner, name, span),
            Ty::Map(_) | Ty::Any => self.entry(owner, &key, Notation::Field),
            other => {
                let help = match other {
                    Ty::List(_) => "loop over the list with `for`, or pick an item with `[0]`",
                    _ => "only objects and maps have fields",
                };
                self.refuse(
                    Code::UnknownField,
                    span,
                    format!("{other} has no field `{name}`"),
                    help,
                )
            }
        }
    }

    fn has_pod(&self) -> bool {
        let mut subjects = self.environment.subject.iter();
        subjects.any(|subject| subject.resource.pod_path().is_some())
    }

    /// The field, if the target release has it.
    pub(super) fn field_of<'s>(&self, owner: &'s Struct, name: &str) -> Option<&'s Field> {
        owner
            .field(name)
            .filter(|field| field.exists_in(self.catalog.release))
    }

    fn declared_field(
        &mut self,
        owner: &Expr,
        definition: &Struct,
        field: &Field,
        span: Span,
    ) -> Expr {
        let name = field.name.as_str();
        let is_of_namespace = matches!(
            owner.base().bare().kind,
            ExprKind::Root {
                root: Root::Namespace,
                ..
            }
        );
        if is_of_namespace && matches!(name, "ownerReferences" | "managedFields") {
            let message = format!("the server does not show a namespace's `{name}` to policies");
            return self.refuse(Code::Unsupported, span, message, "use a label");
        }
        owner.read_field(definition, field, self.provenance(span))
    }

    fn member_of_literal(
        &mut self,
        owner: &Expr,
        members: &[(Str, Ty)],
        name: &str,
        span: Span,
    ) -> Expr {
        let Some((_, ty)) = members.iter().find(|(known, _)| known == name) else {
            let help = Help::closest(name, members.iter().map(|(known, _)| known.as_str()));
            let help = help.unwrap_or_else(|| "add it to the literal".into());
            return self.refuse(
                Code::UnknownField,
                span,
                format!("this object has no member `{name}`"),
                help,
            );
        };
        let mut written = owner.as_record().into_iter().flatten();
        match written.find(|member| member.key.as_text() == Some(name)) {
            Some(member) => member.value.clone(),
            None => owner.member(
                Expr::text(name).at(span),
                Presence::OPTIONAL,
                Notation::Field,
                ty.clone(),
            ),
        }
    }

    pub(super) fn unknown_field(&mut self, owner: &Struct, name: &str, span: Span) -> Expr {
        let release = self.catalog.release;
        let message = format!("`{}` has no field `{name}`", owner.name());
        let when = match owner
            .field(name)
            .map(|field| release.availability(field.lifetime))
        {
            Some(Availability::ArrivesIn(first)) => format!("it arrives in {first}"),
            Some(Availability::GoneAfter(last)) => format!("it is gone after {last}"),
            Some(Availability::Available) | None => {
                return self.refuse(
                    Code::UnknownField,
                    span,
                    message,
                    self.help_for_field(owner, name),
                );
            }
        };
        let sentence = ReleaseSentence::new(format!("{message} in "), "");
        let found = Diagnostic::about(release, Code::FieldNotInVersion, span, sentence);
        self.report(found.help(format!("{when}; see `--kubernetes`")));
        Expr::invalid()
    }

    fn help_for_field(&self, owner: &Struct, name: &str) -> Help {
        if owner.id == "request" && matches!(name, "object" | "oldObject") {
            return "the object's fields are in scope: write `metadata.name`, or \
                    `old.metadata.name`"
                .into();
        }
        let fields = owner
            .fields()
            .iter()
            .filter(|field| field.exists_in(self.catalog.release));
        let names: Vec<&str> = fields.map(|field| field.name.as_str()).collect();
        if let Some(similar) = Help::closest(name, names.iter().copied()) {
            return similar;
        }
        match owner
            .fields()
            .iter()
            .find(|field| field.schema.field(name).is_some())
        {
            Some(between) => Help::replace_with(&format!("{}.{name}", between.name)),
            None => format!("its fields are {}", names.join(", ")).into(),
        }
    }

    /// An entry of a map or an item of a list.
    fn entry(&mut self, owner: &Expr, key: &Expr, notation: Notation) -> Expr {
        let ty = owner.ty.element().unwrap_or(Ty::Any);
        if let (Some(literal), Some(key)) = (owner.constant(), key.constant()) {
            let found = match key.as_int() {
                Some(index) => usize::try_from(index)
                    .ok()
                    .and_then(|at| literal.items().get(at)),
                None => literal.get(key.text()),
            };
            return match found {
                Some(found) => Expr::of(found).typed(ty),
                None => Expr::absent(ty),
            };
        }
        let nullable = match owner.field_schema() {
            Some(schema) => {
                self.text_rule(key, schema.keys);
                schema.element().is_nullable()
            }
            None => matches!(ty, Ty::Any),
        };
        owner.member(
            key.clone(),
            Presence {
                optional: true,
                nullable,
            },
            notation,
            ty,
        )
    }

    pub(super) fn index(&mut self, owner: &Expr, key: &Expr) -> Expr {
        self.needs_order(owner);
        let (owner, key_type) = match (&owner.ty, key.as_text(), &key.ty) {
            (Ty::Never, ..) => return member_of_nothing(owner),
            (Ty::Struct(_) | Ty::Image, Some(name), _) => {
                return self.field(owner, name, key.span());
            }
            (Ty::Struct(definition), None, _) if !definition.keeps_unknown_fields => {
                let help = "name the field, and choose with `if`";
                return self.computed_field(definition, key.span(), help);
            }
            (Ty::Struct(_), None, _) => (owner.clone().typed(Ty::Any), Ty::String),
            (Ty::List(_), ..) | (Ty::Any, _, Ty::Int) => {
                (self.expect(owner.clone(), &Ty::list(Ty::Any)), Ty::Int)
            }
            (Ty::Any | Ty::Map(_) | Ty::Record(_), ..) => (owner.clone(), Ty::String),
            (other, ..) => {
                let message = format!("{other} cannot be indexed");
                return self.refuse(
                    Code::WrongType,
                    owner.span(),
                    message,
                    "only lists and maps have items",
                );
            }
        };
        let key = self.expect(key.clone(), &key_type);
        if key.is_invalid() {
            return key;
        }
        if matches!(key.as_literal(), Some(Literal::Int(..0))) {
            let help = "the last item is `list[size(list) - 1]`";
            return self.refuse(
                Code::BadValue,
                key.span(),
                "an index cannot be negative",
                help,
            );
        }
        self.entry(&owner, &key, Notation::Index)
    }

    pub(super) fn computed_field(&mut self, owner: &Struct, span: Span, help: &str) -> Expr {
        let message = format!(
            "a field of `{}` cannot be chosen while the policy runs",
            owner.name()
        );
        self.refuse(Code::NotConstant, span, message, help)
    }
}
