//! CEL as a tree, with the static type that the server's checker will find for each part.
//!
//! The constructors put `dyn()` where that checker would otherwise refuse, and nowhere else.

use std::rc::Rc;

use crate::cel::{Function, Substitution, Type, Val, field_type};
use crate::object::Str;

/// The element type of an empty literal, which fits any other.
const FREE: Type = Type::Unknown(0);

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Cel {
    pub(super) node: Rc<Node>,
    pub(super) ty: Type,
}

#[derive(Debug, PartialEq)]
pub(super) enum Node {
    /// A name, or a literal other than a string.
    Word(Str),
    Text(Str),
    Select {
        owner: Cel,
        field: Str,
        optional: bool,
    },
    Index {
        owner: Cel,
        key: Cel,
        optional: bool,
    },
    /// The first `variables` arguments are a macro's names.
    Call {
        target: Option<Cel>,
        name: Str,
        variables: usize,
        arguments: Vec<Cel>,
    },
    Prefix(&'static str, Cel),
    /// Left-associative.
    Infix(Str, Vec<Cel>),
    Conditional([Cel; 3]),
    List(Vec<Entry>),
    Map(Vec<Entry>),
    Patch(Vec<Entry>),
}

#[derive(Debug, PartialEq)]
pub(super) struct Entry {
    pub(super) key: Option<Cel>,
    pub(super) value: Cel,
    pub(super) optional: bool,
}

/// The type of a choice between the two, if the checker allows one.
fn unify(a: &Type, b: &Type) -> Option<Type> {
    Some(match (a, b) {
        (Type::Unknown(_), other) | (other, Type::Unknown(_)) => other.clone(),
        (Type::Dyn, _) | (_, Type::Dyn) => Type::Dyn,
        (Type::List(a), Type::List(b)) => Type::list(unify(a, b)?),
        (Type::Optional(a), Type::Optional(b)) => Type::optional(unify(a, b)?),
        (Type::Map(a, x), Type::Map(b, y)) => Type::map(unify(a, b)?, unify(x, y)?),
        _ => return (a == b).then(|| a.clone()),
    })
}

/// The checker fixes an open type by its first use, which need not be the right one.
pub(super) fn is_open(ty: &Type) -> bool {
    settled(ty) != *ty
}

pub(super) fn settled(ty: &Type) -> Type {
    Substitution::default().finish(ty)
}

impl Cel {
    fn new(node: Node, ty: Type) -> Self {
        Self {
            node: Rc::new(node),
            ty,
        }
    }

    pub(super) fn word(word: impl Into<Str>, ty: Type) -> Self {
        Self::new(Node::Word(word.into()), ty)
    }

    pub(super) fn text(text: &str) -> Self {
        Self::new(Node::Text(text.into()), Type::String)
    }

    pub(super) fn truth(value: bool) -> Self {
        Self::word(value.to_string(), Type::Bool)
    }

    pub(super) fn null() -> Self {
        Self::word("null", Type::Null)
    }

    /// For where a guard keeps a value from being evaluated. The server would try to fold a constant.
    pub(super) fn unreached() -> Self {
        Self::word("object", Type::Dyn)
    }

    pub(super) fn scalar(value: &Val) -> Self {
        match value {
            Val::String(text) => Self::text(text),
            Val::Bool(value) => Self::truth(*value),
            Val::Int(number) => Self::word(number.to_string(), Type::Int),
            Val::Uint(number) => Self::word(format!("{number}u"), Type::Uint),
            Val::Double(number) => Self::word(format!("{number:?}"), Type::Double),
            Val::Bytes(bytes) => Self::word(format!("b\"{}\"", bytes.escape_ascii()), Type::Bytes),
            _ => Self::null(),
        }
    }

    fn literal(&self) -> Option<Val> {
        match &*self.node {
            Node::Text(text) => Some(Val::text(text.clone())),
            Node::Word(word) => word.parse().map(Val::Int).ok().or_else(|| {
                word.parse()
                    .map(Val::Double)
                    .ok()
                    .filter(|_| self.ty == Type::Double)
            }),
            Node::Call {
                name, arguments, ..
            } if name == "dyn" => arguments.first()?.literal(),
            _ => None,
        }
    }

    pub(super) fn is(&self, truth: bool) -> bool {
        matches!(&*self.node, Node::Word(word) if word == if truth { "true" } else { "false" })
    }

    pub(super) fn is_empty_list(&self) -> bool {
        matches!(&*self.node, Node::List(items) if items.is_empty())
    }

    pub(super) fn maps_to_empty_lists(&self) -> bool {
        matches!(&*self.node, Node::Call { variables: 1.., arguments, .. } if arguments.last().is_some_and(Cel::is_empty_list))
    }

    pub(super) fn dynamic(self) -> Self {
        if self.ty == Type::Dyn {
            self
        } else {
            Self::typed_call(None, "dyn", vec![self], Type::Dyn)
        }
    }

    pub(super) fn typed_call(
        target: Option<Cel>,
        name: &str,
        arguments: Vec<Cel>,
        ty: Type,
    ) -> Self {
        Self::new(
            Node::Call {
                target,
                name: name.into(),
                variables: 0,
                arguments,
            },
            ty,
        )
    }

    pub(super) fn comprehension(
        range: Cel,
        name: &str,
        variables: Vec<Cel>,
        rest: Vec<Cel>,
        ty: Type,
    ) -> Self {
        Self::new(
            Node::Call {
                target: Some(range),
                name: name.into(),
                variables: variables.len(),
                arguments: [variables, rest].concat(),
            },
            ty,
        )
    }

    /// A library function or an operator.
    pub(super) fn call(name: &str, is_method: bool, mut arguments: Vec<Cel>) -> Self {
        // The server converts a literal while it compiles. If that fails, a guard keeps the call from being reached.
        if let ("int" | "uint" | "double" | "bool" | "duration" | "timestamp", [only]) =
            (name, arguments.as_slice())
            && only
                .literal()
                .zip(Function::named(name))
                .is_some_and(|(value, function)| function.call(&[value]).is_err())
        {
            return Self::unreached();
        }
        if !matches!(name, "_==_" | "@in" | "size") {
            arguments = arguments
                .into_iter()
                .map(|each| {
                    if is_open(&each.ty) {
                        each.dynamic()
                    } else {
                        each
                    }
                })
                .collect();
        }
        let resolve = |arguments: &[Cel]| {
            let (types, mut known): (Vec<Type>, _) = (
                arguments.iter().map(|each| settled(&each.ty)).collect(),
                Substitution::default(),
            );
            Function::named(name)?
                .resolve(is_method, &types, &mut known)
                .map(|(result, _)| known.finish(&result))
        };
        let ty = resolve(&arguments).unwrap_or_else(|| {
            arguments = arguments.drain(..).map(Cel::dynamic).collect();
            resolve(&arguments).unwrap_or(Type::Dyn)
        });
        let symbol = name
            .strip_prefix('_')
            .and_then(|rest| rest.strip_suffix('_'))
            .or((name == "@in").then_some("in"));
        match (symbol, arguments.as_slice()) {
            (Some(symbol), [left, right]) => {
                let earlier = match &*left.node {
                    Node::Infix(same, operands) if same == symbol && symbol == "+" => {
                        operands.clone()
                    }
                    _ => vec![left.clone()],
                };
                Self::new(
                    Node::Infix(symbol.into(), [earlier, vec![right.clone()]].concat()),
                    ty,
                )
            }
            (_, [operand]) if name == "-_" => Self::new(Node::Prefix("-", operand.clone()), ty),
            (_, [target, rest @ ..]) if is_method => {
                Self::typed_call(Some(target.clone()), name, rest.to_vec(), ty)
            }
            _ => Self::typed_call(None, name, arguments, ty),
        }
    }

    pub(super) fn equals(self, other: Cel) -> Self {
        Self::call("_==_", false, vec![self, other])
    }

    pub(super) fn joined(pieces: Vec<Cel>) -> Self {
        let mut kept: Vec<Cel> = Vec::new();
        for piece in pieces.into_iter().filter(|piece| !piece.is_empty_list()) {
            let both = kept
                .last()
                .and_then(|last| match (&*last.node, &*piece.node) {
                    (Node::List(a), Node::List(b)) if last.ty == piece.ty => {
                        let copy = |entry: &Entry| Entry {
                            key: None,
                            value: entry.value.clone(),
                            optional: entry.optional,
                        };
                        Some(Self::new(
                            Node::List(a.iter().chain(b).map(copy).collect()),
                            piece.ty.clone(),
                        ))
                    }
                    _ => None,
                });
            kept.pop_if(|_| both.is_some());
            kept.push(both.unwrap_or(piece));
        }
        // The checker would take the items of a `dyn` list to be of the type of those in the other.
        let is_nested = |piece: &Cel| matches!(&piece.ty, Type::List(item) if matches!(**item, Type::List(_) | Type::Map(..)));
        if kept.iter().any(is_nested)
            && kept
                .iter()
                .any(|piece| Some(&piece.ty) != kept.first().map(|first| &first.ty))
        {
            kept = kept.into_iter().map(Cel::dynamic).collect();
        }
        kept.into_iter()
            .reduce(|all, piece| Self::call("_+_", false, vec![all, piece]))
            .unwrap_or(Self::list(Vec::new()))
    }

    pub(super) fn not(self) -> Self {
        match &*self.node {
            Node::Word(_) if self.is(true) || self.is(false) => Self::truth(self.is(false)),
            Node::Prefix("!", inner) => inner.clone(),
            Node::Infix(symbol, sides) if symbol == "==" => {
                Self::new(Node::Infix("!=".into(), sides.clone()), Type::Bool)
            }
            Node::Infix(symbol, sides) if symbol == "!=" => {
                Self::new(Node::Infix("==".into(), sides.clone()), Type::Bool)
            }
            _ => Self::new(Node::Prefix("!", self.as_bool()), Type::Bool),
        }
    }

    fn as_bool(&self) -> Self {
        if self.ty == Type::Bool {
            self.clone()
        } else {
            self.clone().dynamic()
        }
    }

    /// `||` if `decisive`, else `&&`.
    pub(super) fn logic(decisive: bool, terms: impl IntoIterator<Item = Cel>) -> Self {
        let symbol = if decisive { "||" } else { "&&" };
        let mut kept = Vec::new();
        for term in terms {
            match &*term.node {
                _ if term.is(decisive) => return term,
                _ if term.is(!decisive) => {}
                Node::Infix(same, inner) if same == symbol => kept.extend_from_slice(inner),
                _ => kept.push(term.as_bool()),
            }
        }
        if kept.len() > 1 {
            Self::new(Node::Infix(symbol.into(), kept), Type::Bool)
        } else {
            kept.pop().unwrap_or(Self::truth(!decisive))
        }
    }

    pub(super) fn choose(test: Cel, then: Cel, otherwise: Cel) -> Self {
        match (&*test.node, &*then.node) {
            _ if test.is(true) || then == otherwise => then,
            _ if test.is(false) => otherwise,
            _ if otherwise.is(false) => Self::logic(false, [test, then]),
            _ if otherwise.is(true) => Self::logic(true, [test.not(), then]),
            (_, Node::Conditional([inner, value, rest])) if *rest == otherwise => Self::choose(
                Self::logic(false, [test.clone(), inner.clone()]),
                value.clone(),
                otherwise,
            ),
            (_, Node::Conditional([inner, rest, value])) if *rest == otherwise => Self::choose(
                Self::logic(false, [test.clone(), inner.clone().not()]),
                value.clone(),
                otherwise,
            ),
            (Node::Prefix("!", inner), _) => Self::choose(inner.clone(), otherwise, then),
            _ => match unify(&then.ty, &otherwise.ty) {
                Some(ty) => Self::new(
                    Node::Conditional([test.as_bool(), then.for_branch(), otherwise.for_branch()]),
                    ty,
                ),
                None => Self::new(
                    Node::Conditional([test.as_bool(), then.dynamic(), otherwise.dynamic()]),
                    Type::Dyn,
                ),
            },
        }
    }

    /// As a branch of `?:`, the server gives an optional for `has(a.?b.c)`, and no bool.
    fn for_branch(self) -> Self {
        if let Node::Call {
            name, arguments, ..
        } = &*self.node
            && name == "has"
            && let Some(Node::Select { owner, field, .. }) =
                arguments.first().map(|member| &*member.node)
            && matches!(owner.ty, Type::Optional(_))
        {
            let member = Node::Select {
                owner: owner.clone(),
                field: field.clone(),
                optional: true,
            };
            let member = Self::new(member, Type::optional(Type::Dyn));
            return Self::typed_call(Some(member), "hasValue", Vec::new(), Type::Bool);
        }
        self
    }

    /// The value, as an optional that is empty unless `test` holds.
    pub(super) fn only_if(self, test: Cel) -> Self {
        let ty = Type::optional(self.ty.clone());
        Self::choose(
            test,
            Self::typed_call(None, "optional.of", vec![self], ty),
            Self::typed_call(None, "optional.none", Vec::new(), Type::optional(FREE)),
        )
    }

    /// What an optional holds.
    pub(super) fn content_type(&self) -> &Type {
        if let Type::Optional(inner) = &self.ty {
            inner
        } else {
            &self.ty
        }
    }

    pub(super) fn or_value(self, fallback: Cel) -> Self {
        let fits = unify(self.content_type(), &fallback.ty).is_some_and(|ty| !is_open(&ty));
        let fallback = if fits { fallback } else { fallback.dynamic() };
        let ty = unify(self.content_type(), &fallback.ty).unwrap_or(Type::Dyn);
        Self::typed_call(Some(self), "orValue", vec![fallback], ty)
    }

    /// None where the checker does not know the member, as with a Namespace's `uid`.
    pub(super) fn member_type(&self, key: &Cel, by_name: bool) -> Option<Type> {
        match (self.content_type(), &*key.node) {
            (Type::Dyn | Type::Unknown(_), _) => Some(Type::Dyn),
            (open, _) if is_open(open) => None,
            (Type::Map(_, value), _) if matches!(key.ty, Type::String | Type::Dyn) => {
                Some(settled(value))
            }
            (Type::List(item), _) if matches!(key.ty, Type::Int | Type::Dyn) => Some(settled(item)),
            // The server declares timestamps where it passes strings.
            (Type::Named(owner), Node::Text(field)) if by_name => {
                field_type(owner, field).filter(|ty| *ty != Type::Timestamp)
            }
            _ => None,
        }
    }

    pub(super) fn member(self, key: Cel, by_name: bool, optional: bool) -> Self {
        let Some(ty) = self.member_type(&key, by_name) else {
            return self.dynamic().member(key, by_name, optional);
        };
        // After such an entry the checker may take the whole for `dyn`, until the next `?`.
        let optional = optional || self.ty == Type::optional(FREE);
        let is_optional = optional || matches!(self.ty, Type::Optional(_));
        let wrapped = |ty| if is_optional { Type::optional(ty) } else { ty };
        match &*key.node {
            Node::Text(field) if by_name && is_field_name(field) => Self::new(
                Node::Select {
                    owner: self,
                    field: field.clone(),
                    optional,
                },
                wrapped(ty),
            ),
            // The checker leaves the type of such an entry open, and takes it from the first use.
            _ if is_optional && settled(self.content_type()) == Type::Dyn => Self::new(
                Node::Index {
                    owner: self,
                    key,
                    optional,
                },
                wrapped(FREE),
            ),
            _ => Self::new(
                Node::Index {
                    owner: self,
                    key,
                    optional,
                },
                wrapped(ty),
            ),
        }
    }

    pub(super) fn has(owner: Cel, field: &str) -> Self {
        Self::typed_call(
            None,
            "has",
            vec![Self::new(
                Node::Select {
                    owner,
                    field: field.into(),
                    optional: false,
                },
                Type::Dyn,
            )],
            Type::Bool,
        )
    }

    pub(super) fn field(self, name: &str) -> Self {
        self.member(Self::text(name), true, false)
    }

    /// The members must all be of one type.
    pub(super) fn list(entries: Vec<Entry>) -> Self {
        let ty = Type::list(entries.first().map_or(FREE, Entry::value_type));
        Self::new(Node::List(entries), ty)
    }

    pub(super) fn map(mut entries: Vec<Entry>) -> Self {
        let is_mixed = entries
            .iter()
            .filter_map(|entry| entry.key.as_ref())
            .any(|key| key.ty != Type::String);
        for key in entries
            .iter_mut()
            .filter_map(|entry| entry.key.as_mut())
            .filter(|key| is_mixed && key.ty != Type::String)
        {
            *key = Self::call("string", false, vec![key.clone().dynamic()]);
        }
        let ty = entries.first().map_or(Type::map(FREE, FREE), |entry| {
            Type::map(Type::String, entry.value_type())
        });
        Self::new(Node::Map(entries), ty)
    }

    pub(super) fn patch(fields: impl IntoIterator<Item = (&'static str, Cel)>) -> Self {
        let entry = |(name, value)| Entry {
            key: Some(Self::word(name, Type::String)),
            value,
            optional: false,
        };
        Self::new(
            Node::Patch(fields.into_iter().map(entry).collect()),
            Type::named("JSONPatch"),
        )
    }

    pub(super) fn values(values: impl IntoIterator<Item = Cel>) -> Self {
        Self::list(
            values
                .into_iter()
                .map(|value| Entry {
                    key: None,
                    value,
                    optional: false,
                })
                .collect(),
        )
    }
}

impl Entry {
    fn value_type(&self) -> Type {
        if self.optional {
            self.value.content_type().clone()
        } else {
            self.value.ty.clone()
        }
    }
}

fn is_field_name(name: &str) -> bool {
    let is_word = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_word && !matches!(name, "in" | "true" | "false" | "null")
}
