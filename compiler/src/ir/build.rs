//! Constructors of expressions. They fold what is constant, and never fail.

use super::{
    AbsentItems, CallStyle, Expr, ExprKind, Function, Let, LetKind, Literal, LogicOp, Notation,
    Operator, Presence, RecordMember, Root, Ty, Variable,
};
use crate::cel::Val;
use crate::object::Value;

impl Expr {
    pub(crate) fn invalid() -> Self {
        Self::new(ExprKind::Invalid, Ty::Never)
    }

    pub(crate) fn absent(ty: Ty) -> Self {
        Self::new(ExprKind::Absent, ty)
    }

    pub(crate) fn literal(literal: Literal) -> Self {
        let ty = literal.ty();
        Self::new(ExprKind::Literal(literal), ty)
    }

    pub(crate) fn truth(value: bool) -> Self {
        Self::literal(Literal::Bool(value))
    }

    pub(crate) fn int(value: i64) -> Self {
        Self::literal(Literal::Int(value))
    }

    pub(crate) fn double(value: f64) -> Self {
        Self::literal(Literal::Double(value))
    }

    pub(crate) fn text(value: &str) -> Self {
        Self::literal(Literal::String(value.into()))
    }

    /// A root that every request has.
    pub(crate) fn root(root: Root, ty: Ty) -> Self {
        Self::new(
            ExprKind::Root {
                root,
                nullable: false,
            },
            ty,
        )
    }

    pub(crate) fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::absent(Ty::Any),
            Value::Bool(value) => Self::truth(*value),
            Value::Int(number) => Self::int(*number),
            Value::Float(number) => Self::double(*number),
            Value::String(text) => Self::text(text),
            Value::List(items) => Self::list(items.iter().map(Self::of).collect()),
            Value::Map(map) => {
                let members = map.entries().iter().filter(|(_, value)| !value.is_null());
                Self::record(
                    members
                        .map(|(key, value)| (Self::text(key), Self::of(value)))
                        .collect(),
                )
            }
        }
    }

    /// Absent items are left out.
    pub(crate) fn list(items: Vec<Expr>) -> Self {
        let ty = Ty::list(Ty::common(items.iter().map(|item| &item.ty)));
        Self::new(
            ExprKind::List {
                items,
                absent_items: AbsentItems::AreLeftOut,
            },
            ty,
        )
    }

    /// From keys and values. Absent values are left out.
    pub(crate) fn record(members: Vec<(Expr, Expr)>) -> Self {
        let named = members
            .iter()
            .map(|(key, value)| Some((key.as_text()?.into(), value.ty.clone())));
        let ty = match named.collect() {
            Some(fields) => Ty::Record(fields),
            None => Ty::map(Ty::common(members.iter().map(|(_, value)| &value.ty))),
        };
        let members = members.into_iter().map(|(key, value)| RecordMember {
            key,
            value,
            required: false,
        });
        Self::new(
            ExprKind::Record {
                members: members.collect(),
            },
            ty,
        )
    }

    /// `[]` for a list, and else `{}`.
    pub(crate) fn empty_like(ty: &Ty) -> Self {
        match ty {
            Ty::List(_) => Self::list(Vec::new()),
            _ => Self::record(Vec::new()),
        }
    }

    /// A use of this value under a new name.
    pub(crate) fn named(self, name: &str) -> Self {
        Let::new(name, LetKind::Value, self).expr()
    }

    /// `body` with this value evaluated once.
    pub(crate) fn bind(self, name: &str, body: impl FnOnce(&Expr) -> Expr) -> Self {
        let variable = Variable::new(name, self.ty.clone());
        let body = body(&variable.expr());
        self.bound_to(variable, body)
    }

    pub(crate) fn bound_to(self, variable: Variable, body: Expr) -> Self {
        let ty = body.ty.clone();
        Self::new(
            ExprKind::Let {
                variable,
                value: self,
                body,
            },
            ty,
        )
    }

    pub(crate) fn member(&self, key: Expr, presence: Presence, notation: Notation, ty: Ty) -> Self {
        Self::new(
            ExprKind::Member {
                owner: self.clone(),
                key,
                presence,
                notation,
            },
            ty,
        )
    }

    /// A member that is known to be there.
    pub(crate) fn known(&self, key: Expr, ty: Ty) -> Self {
        let notation = if key.as_text().is_some() {
            Notation::Field
        } else {
            Notation::Index
        };
        self.member(key, Presence::ALWAYS, notation, ty)
    }

    /// A field that may be missing, and of which no schema knows.
    pub(crate) fn optional_field(&self, name: &str) -> Self {
        self.member(
            Self::text(name),
            Presence::OPTIONAL,
            Notation::Field,
            Ty::Any,
        )
    }

    /// The value of a constant, as the evaluator has it.
    pub(crate) fn to_val(&self) -> Option<Val> {
        match self.as_literal() {
            Some(literal) => Some(literal.to_val()),
            None => self.constant().as_ref().map(Val::from),
        }
    }

    fn from_val(value: &Val) -> Option<Self> {
        match value {
            Val::List(..) | Val::JsonList(_) => {
                let items = value.items().map(|item| Self::from_val(&item));
                items.collect::<Option<_>>().map(Self::list)
            }
            _ => Literal::from_val(value).map(Self::literal),
        }
    }

    /// The node, or its result if that is a constant. It applies `function` to its children.
    fn evaluated(kind: ExprKind, function: Function, ty: Ty) -> Self {
        let arguments: Option<Vec<Val>> = kind.children().map(Expr::to_val).collect();
        let result = arguments.and_then(|arguments| function.evaluate(&arguments).ok());
        match result.as_ref().and_then(Self::from_val) {
            Some(constant) => constant.typed(ty),
            None => Self::new(kind, ty),
        }
    }

    pub(crate) fn apply(
        function: Function,
        style: CallStyle,
        arguments: Vec<Expr>,
        ty: Ty,
    ) -> Self {
        Self::evaluated(
            ExprKind::Call {
                function,
                style,
                arguments,
            },
            function,
            ty,
        )
    }

    pub(crate) fn call(function: Function, arguments: Vec<Expr>, ty: Ty) -> Self {
        Self::apply(function, CallStyle::Function, arguments, ty)
    }

    pub(crate) fn method(&self, function: Function, arguments: Vec<Expr>, ty: Ty) -> Self {
        let arguments = [self.clone()].into_iter().chain(arguments).collect();
        Self::apply(function, CallStyle::Method, arguments, ty)
    }

    pub(crate) fn binary(op: Operator, left: Expr, right: Expr, ty: Ty) -> Self {
        let kind = if op == Operator::Add && (ty.is_text() || matches!(ty, Ty::List(_))) {
            ExprKind::Concat {
                pieces: vec![left, right],
            }
        } else {
            ExprKind::Binary { op, left, right }
        };
        Self::evaluated(kind, op.function(), ty)
    }

    pub(crate) fn negate(operand: Expr, ty: Ty) -> Self {
        Self::evaluated(ExprKind::Negate { operand }, Function::NEGATE, ty)
    }

    pub(crate) fn length(&self) -> Self {
        Self::call(Function::SIZE, vec![self.clone()], Ty::Int)
    }

    /// CEL's `string(…)`.
    pub(crate) fn stringified(&self) -> Self {
        Self::call(Function::STRING, vec![self.clone()], Ty::String)
    }

    /// CEL's `dyn(…)`.
    pub(crate) fn dynamic(&self) -> Self {
        Self::call(Function::DYN, vec![self.clone()], Ty::Any)
    }

    /// CEL's `"%s".format([…])`, which also takes a list or map, and sorts the keys.
    pub(crate) fn as_formatted(&self) -> Self {
        let arguments = Self::new(
            ExprKind::List {
                items: vec![self.clone()],
                absent_items: AbsentItems::MakeListAbsent,
            },
            Ty::list(self.ty.clone()),
        );
        Self::text("%s").method(Function::FORMAT, vec![arguments], Ty::String)
    }

    /// Of a list of doubles. The server's own sum of no items is an int.
    pub(crate) fn sum_of_doubles(&self) -> Self {
        let ty = Ty::list(Ty::Double);
        let padded = Self::concat([Self::list(vec![Self::double(0.0)]), self.clone()], ty);
        padded.method(Function::SUM, Vec::new(), Ty::Double)
    }

    /// For text that is known to be a quantity.
    pub(crate) fn parsed_as_quantity(&self) -> Self {
        Self::call(
            Function::QUANTITY,
            vec![self.clone()],
            Ty::parsed_quantity(),
        )
    }

    /// For a parsed quantity, and another or an int.
    pub(crate) fn plus_amount(&self, other: Expr) -> Self {
        self.method(Function::ADD_QUANTITY, vec![other], Ty::parsed_quantity())
    }

    pub(crate) fn minus_amount(&self, other: Expr) -> Self {
        self.method(
            Function::SUBTRACT_QUANTITY,
            vec![other],
            Ty::parsed_quantity(),
        )
    }

    /// Whether, while the policy runs, it is of the type of `sample`.
    pub(crate) fn has_type_of(&self, sample: Expr) -> Self {
        let found = Self::call(Function::TYPE, vec![self.clone()], Ty::Any);
        found.equals(&Self::call(Function::TYPE, vec![sample], Ty::Any))
    }

    /// Whether, while the policy runs, it is there and has one of the types.
    pub(crate) fn has_any_type(&self, types: &[Ty]) -> Self {
        Self::some(types.iter().map(|ty| self.has_type_of(sample_of(ty))))
    }

    /// A comparison, which is false if either side is absent.
    pub(crate) fn compare(&self, op: Operator, other: Expr) -> Self {
        Self::binary(op, self.clone(), other, Ty::Bool).holds()
    }

    pub(crate) fn is_in(&self, collection: Expr) -> Self {
        self.compare(Operator::In, collection)
    }

    /// A method that gives a bool, as a condition.
    pub(crate) fn satisfies(&self, method: Function, arguments: Vec<Expr>) -> Self {
        self.method(method, arguments, Ty::Bool).holds()
    }

    pub(crate) fn matches(&self, pattern: &str) -> Self {
        self.satisfies(Function::MATCHES, vec![Self::text(pattern)])
    }

    /// Joins strings or lists.
    pub(crate) fn concat(pieces: impl IntoIterator<Item = Expr>, ty: Ty) -> Self {
        let flat = pieces.into_iter().flat_map(|piece| match &piece.kind {
            ExprKind::Concat { pieces } => pieces.clone(),
            _ => vec![piece],
        });
        let mut kept: Vec<Expr> = Vec::new();
        for piece in flat {
            if piece.as_text() == Some("") || matches!(piece.as_list(), Some([])) {
                continue;
            }
            let merged = kept.last().and_then(|last| joined_literals(last, &piece));
            kept.pop_if(|_| merged.is_some());
            kept.push(merged.unwrap_or(piece));
        }
        match kept.as_slice() {
            [] if ty.is_text() => Self::text(""),
            [] => Self::list(Vec::new()).typed(ty),
            // A path keeps the wrapper: joined, it is no place, and its zero is not absent.
            [only] if !only.is_path_step() => only.clone().typed(ty),
            _ => Self::new(ExprKind::Concat { pieces: kept }, ty),
        }
    }

    /// Absent unless `test` holds.
    pub(crate) fn guarded(self, test: Expr) -> Self {
        let ty = self.ty.clone();
        match test.as_bool() {
            Some(true) => self,
            Some(false) => Self::absent(ty),
            None => Self::new(ExprKind::Guarded { test, value: self }, ty),
        }
    }

    /// Absent where `source` is, for a value that is built from it in a loop.
    pub(crate) fn absent_with(self, source: &Expr) -> Self {
        source.guards().into_iter().rfold(self, Self::guarded)
    }

    pub(crate) fn or_else(self, fallback: Expr) -> Self {
        let ty = self.ty.clone();
        match self.presence().as_bool() {
            Some(true) => self,
            Some(false) => fallback,
            None => Self::new(
                ExprKind::Coalesce {
                    value: self,
                    fallback,
                },
                ty,
            ),
        }
    }

    /// As a condition: absent counts as false.
    pub(crate) fn holds(self) -> Self {
        self.or_else(Self::truth(false))
    }

    /// An absent list or map counts as empty.
    pub(crate) fn or_empty(&self) -> Self {
        self.clone()
            .or_else(Self::empty_like(&self.ty).typed(self.ty.clone()))
    }

    pub(crate) fn not(&self) -> Self {
        match (&self.kind, self.as_bool()) {
            (ExprKind::Not { operand }, _) => operand.clone(),
            (_, Some(value)) => Self::truth(!value),
            (_, None) => Self::new(
                ExprKind::Not {
                    operand: self.clone(),
                },
                Ty::Bool,
            ),
        }
    }

    pub(crate) fn logic(op: LogicOp, operands: impl IntoIterator<Item = Expr>) -> Self {
        let flat = operands
            .into_iter()
            .flat_map(|operand| match &operand.kind {
                ExprKind::Logic {
                    op: inner,
                    operands,
                } if *inner == op => operands.clone(),
                _ => vec![operand],
            });
        let mut kept: Vec<Expr> = Vec::new();
        for operand in flat {
            match operand.as_bool() {
                Some(value) if value == op.decisive() => return operand,
                None if !kept.contains(&operand) => kept.push(operand),
                _ => {}
            }
        }
        if kept.len() > 1 {
            return Self::new(ExprKind::Logic { op, operands: kept }, Ty::Bool);
        }
        kept.pop().unwrap_or_else(|| Self::truth(!op.decisive()))
    }

    pub(crate) fn all(operands: impl IntoIterator<Item = Expr>) -> Self {
        Self::logic(LogicOp::And, operands)
    }

    pub(crate) fn some(operands: impl IntoIterator<Item = Expr>) -> Self {
        Self::logic(LogicOp::Or, operands)
    }

    pub(crate) fn equals(&self, other: &Expr) -> Self {
        match self.to_val().zip(other.to_val()) {
            Some((a, b)) => Self::truth(a.equals(&b) == Some(true)),
            None => Self::new(
                ExprKind::Equal {
                    left: self.clone(),
                    right: other.clone(),
                },
                Ty::Bool,
            ),
        }
    }

    /// Like [`Self::equals`], but `1Gi` and `1024Mi` are the same wherever the types have a
    /// quantity. Neither side may hold a parsed one.
    pub(crate) fn equals_by_amount(&self, other: &Expr) -> Self {
        let as_written = self.equals(other);
        let is_empty = self.is_empty_literal() || other.is_empty_literal();
        let common = match (&self.ty, &other.ty) {
            (Ty::Any, known) | (known, Ty::Any) => Some(known.clone()),
            (own, theirs) => own.join(theirs),
        };
        match common {
            Some(ty) if !is_empty && ty.holds_quantity() => {
                let sample = Self::empty_like(&ty).typed(ty);
                let arguments = vec![self.clone(), other.clone(), sample];
                let same = Self::call(Function::SAME_AMOUNTS, arguments, Ty::Bool);
                Self::some([as_written, same.holds()])
            }
            _ => as_written,
        }
    }

    pub(crate) fn choose(test: Expr, then: Expr, otherwise: Expr) -> Self {
        match test.as_bool() {
            Some(true) => then,
            Some(false) => otherwise,
            None if then == otherwise => then,
            None => {
                let ty = Ty::common([&then.ty, &otherwise.ty]);
                Self::new(
                    ExprKind::Conditional {
                        test,
                        then,
                        otherwise,
                    },
                    ty,
                )
            }
        }
    }
}

/// Some value of the type, for CEL's `type()` to be compared with.
fn sample_of(ty: &Ty) -> Expr {
    match ty {
        Ty::Bool => Expr::truth(true),
        Ty::Int => Expr::int(0),
        Ty::Double => Expr::double(0.0),
        Ty::List(_) | Ty::Map(_) => Expr::empty_like(ty),
        _ => Expr::text(""),
    }
}

/// Two strings, or two list literals that leave out absent items, as one.
fn joined_literals(first: &Expr, second: &Expr) -> Option<Expr> {
    if let Some((a, b)) = first.as_text().zip(second.as_text()) {
        return Some(Expr::text(&[a, b].concat()));
    }
    match (&first.kind, &second.kind) {
        (
            ExprKind::List {
                items: a,
                absent_items: AbsentItems::AreLeftOut,
            },
            ExprKind::List {
                items: b,
                absent_items: AbsentItems::AreLeftOut,
            },
        ) => Some(Expr::list([a.as_slice(), b].concat())),
        _ => None,
    }
}
