//! Checks calls of Kubernetes' CEL library, operators included. A call that would fail is absent.

mod amounts;
mod lists;
mod reordering;

pub(crate) use reordering::LATER_LIST_FUNCTIONS;

use super::Checker;
use super::coercions::amounts::printed;
use super::preconditions::precondition;
use crate::cel::{GoRegex, Type, Val};
use crate::diagnostic::{Code, Span};
use crate::ir::{AbsentItems, CallStyle, Expr, ExprKind, Function, Operator, Ty};

const IGNORE_ORDER: [&str; 7] = [
    "size",
    "sum",
    "min",
    "max",
    "sets.contains",
    "sets.equivalent",
    "sets.intersects",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Callee {
    Function(Function, CallStyle),
    Operator(Operator),
    Negate,
}

impl Callee {
    fn function(self) -> Function {
        match self {
            Self::Function(function, _) => function,
            Self::Operator(op) => op.function(),
            Self::Negate => Function::NEGATE,
        }
    }

    fn result_type<'t>(self, arguments: impl IntoIterator<Item = &'t Ty>) -> Option<Type> {
        let style = match self {
            Self::Function(_, style) => style,
            Self::Operator(_) | Self::Negate => CallStyle::Function,
        };
        let types: Vec<Type> = arguments.into_iter().map(Ty::to_cel).collect();
        self.function().result_type(style, &types)
    }

    /// The arguments must fit an overload.
    fn applied_to(self, arguments: &[Expr], ty: Ty) -> Expr {
        match (self, arguments) {
            (Self::Function(function, style), _) => {
                Expr::apply(function, style, arguments.to_vec(), ty)
            }
            (Self::Operator(op), [left, right]) => {
                Expr::binary(op, left.clone(), right.clone(), ty)
            }
            (Self::Negate, [operand]) => Expr::negate(operand.clone(), ty),
            (Self::Operator(_) | Self::Negate, _) => Expr::invalid(),
        }
    }
}

fn is_untyped(ty: &Ty) -> bool {
    matches!(ty, Ty::Any | Ty::IntOrString)
}

/// Whether a double may come from a custom resource, where one without a fraction is an int.
fn may_be_int(number: &Expr) -> bool {
    match &number.bare().kind {
        ExprKind::Literal(_) | ExprKind::Binary { .. } | ExprKind::Negate { .. } => false,
        ExprKind::Call { function, .. } => {
            matches!(*function, Function::MIN | Function::MAX | Function::VALUE)
        }
        ExprKind::Guarded { value, .. } => may_be_int(value),
        ExprKind::Coalesce {
            value: one,
            fallback: other,
        }
        | ExprKind::Conditional {
            then: one,
            otherwise: other,
            ..
        } => may_be_int(one) || may_be_int(other),
        _ => true,
    }
}

/// The types that an argument could be taken as, the best first.
fn candidate_types(callee: Callee, argument: &Expr, arguments: &[Expr]) -> Vec<Ty> {
    match &argument.ty {
        Ty::IntOrString if matches!(callee.function(), Function::STRING | Function::TYPE) => {
            Vec::new()
        }
        Ty::Any | Ty::IntOrString => {
            let other_side = arguments
                .iter()
                .map(|each| each.ty.clone())
                .find(|ty| matches!(callee, Callee::Operator(_)) && !is_untyped(ty));
            other_side
                .into_iter()
                .chain([Ty::String, Ty::Int, Ty::list(Ty::Any)])
                .collect()
        }
        Ty::Quantity { .. } => vec![Ty::String, Ty::parsed_quantity()],
        Ty::Cel(_) if argument.ty.is_quantity() => vec![Ty::parsed_quantity(), Ty::String],
        Ty::String
            if arguments
                .first()
                .is_some_and(|first| first.ty.is_quantity()) =>
        {
            vec![Ty::parsed_quantity()]
        }
        Ty::Double if may_be_int(argument) => vec![Ty::Double],
        _ => Vec::new(),
    }
}

/// Whether the function takes several types, and can be applied to whichever the value has.
fn dispatches_on(function: Function, ty: &Ty) -> bool {
    match ty {
        Ty::Any => matches!(
            function,
            Function::INT | Function::DOUBLE | Function::SIZE | Function::STRING
        ),
        Ty::IntOrString => matches!(function, Function::INT | Function::DOUBLE | Function::SIZE),
        _ => false,
    }
}

impl Checker<'_> {
    pub(super) fn library_call(&mut self, callee: Callee, given: Vec<Expr>, span: Span) -> Expr {
        self.call_on_amount(callee, &given, span)
            .or_else(|| self.call_on_list(callee, &given, span))
            .unwrap_or_else(|| self.plain_call(callee, &given, span))
    }

    /// With the meaning that the call has in CEL.
    fn plain_call(&mut self, callee: Callee, given: &[Expr], span: Span) -> Expr {
        let function = callee.function();
        let mut arguments: Vec<Expr> = Vec::new();
        for argument in given {
            if dispatches_on(function, &argument.ty) {
                return self.by_type(callee, argument, span);
            }
            let settled = self.settle(callee, given, &arguments, argument);
            if !IGNORE_ORDER.contains(&function.name()) {
                self.needs_order(&settled);
            }
            arguments.push(match settled.ty {
                Ty::List(_) | Ty::Map(_) | Ty::Record(_) | Ty::Never
                    if function == Function::SIZE =>
                {
                    settled.or_empty()
                }
                Ty::List(_) if function == Function::FORMAT => with_all_items(&printed(&settled)),
                Ty::List(_) if function == Function::JOIN => printed(&settled),
                _ => settled,
            });
        }
        if arguments.iter().any(Expr::is_invalid) {
            return Expr::invalid();
        }
        // To CEL a struct is a map, but which of its fields the server sends is not to be counted.
        let counts_fields = function == Function::SIZE
            && arguments
                .iter()
                .any(|each| matches!(each.ty, Ty::Struct(_)));
        match callee.result_type(arguments.iter().map(|each| &each.ty)) {
            Some(result) if !counts_fields => self.total_call(callee, &arguments, &result, span),
            _ => self.no_overload(callee, &arguments, span),
        }
    }

    /// The argument after the `settled` ones, as the first type with which the call can work.
    fn settle(
        &mut self,
        callee: Callee,
        given: &[Expr],
        settled: &[Expr],
        argument: &Expr,
    ) -> Expr {
        let later = given.len() - settled.len() - 1;
        let fitting = candidate_types(callee, argument, given)
            .into_iter()
            .find(|candidate| {
                let earlier = settled.iter().map(|each| &each.ty);
                let types = earlier
                    .chain([candidate])
                    .chain(std::iter::repeat_n(&Ty::Any, later));
                callee.result_type(types).is_some()
            });
        match fitting {
            Some(ty) if ty.is_quantity() => self.quantity(argument),
            Some(Ty::Double) if matches!(argument.ty, Ty::Double) => {
                Expr::call(Function::DOUBLE, vec![argument.clone()], Ty::Double)
            }
            Some(ty) => self.expect(argument.clone(), &ty),
            None => argument.clone(),
        }
    }

    pub(super) fn no_overload(&mut self, callee: Callee, arguments: &[Expr], span: Span) -> Expr {
        let convert = "convert one side with `string(…)`, `int(…)` or `double(…)`, or write \
                       `f\"{a}{b}\"`";
        let (name, help) = match callee {
            Callee::Function(function, _) => (
                function.name(),
                format!("it is called as {}", function.usage()),
            ),
            Callee::Operator(op) => (op.symbol(), convert.to_owned()),
            Callee::Negate => ("-", convert.to_owned()),
        };
        let found: Vec<String> = arguments.iter().map(|each| each.ty.to_string()).collect();
        let message = format!("`{name}` cannot be applied to {}", found.join(" and "));
        self.refuse(Code::BadCall, span, message, help)
    }

    /// Applies a function that takes several types to a value that may be of any of them.
    fn by_type(&mut self, callee: Callee, value: &Expr, span: Span) -> Expr {
        let (first, others) = match (callee.function(), &value.ty) {
            (Function::SIZE, Ty::Any) => (Ty::String, vec![Ty::list(Ty::Any), Ty::map(Ty::Any)]),
            (Function::SIZE, _) => (Ty::String, Vec::new()),
            (Function::STRING, _) => (Ty::String, vec![Ty::Int, Ty::Bool, Ty::Double]),
            (Function::DOUBLE, Ty::Any) => (Ty::Double, vec![Ty::String]),
            (_, Ty::Any) => (Ty::Int, vec![Ty::String, Ty::Double]),
            _ => (Ty::Int, vec![Ty::String]),
        };
        let mut result = self.call_as(callee, value, &first, span);
        for ty in &others {
            result = result.or_else(self.call_as(callee, value, ty, span));
        }
        result
    }

    /// Absent unless the value is of this type.
    fn call_as(&mut self, callee: Callee, value: &Expr, ty: &Ty, span: Span) -> Expr {
        let narrowed = self.expect(value.clone(), ty);
        self.library_call(callee, vec![narrowed.clone()], span)
            .guarded(narrowed.presence())
    }

    /// Refuses a constant pattern that is no regular expression.
    pub(super) fn bad_pattern(&mut self, function: Function, arguments: &[Expr]) -> Option<Expr> {
        let takes_pattern = matches!(function.name(), "matches" | "find" | "findAll");
        let pattern = arguments.get(1).filter(|_| takes_pattern)?;
        let reason = GoRegex::new(pattern.as_text()?).err()?;
        let message = format!("this is not a regular expression: {reason}");
        Some(self.refuse(
            Code::BadValue,
            pattern.span(),
            message,
            "the syntax is RE2's, which has no lookaround",
        ))
    }

    /// A call that would fail is absent instead. With constant arguments that is an error.
    fn total_call(
        &mut self,
        callee: Callee,
        arguments: &[Expr],
        result: &Type,
        span: Span,
    ) -> Expr {
        let function = callee.function();
        if let Some(refused) = self.bad_pattern(function, arguments) {
            return refused;
        }
        if let Type::Optional(content) = result {
            return unwrapped(callee, arguments, content);
        }
        let constants: Option<Vec<Val>> = arguments.iter().map(Expr::to_val).collect();
        let has_answer = match constants.map(|values| function.evaluate(&values)) {
            None => precondition(function, arguments),
            Some(Ok(_)) => Expr::truth(true),
            // `int("x") ?? 0` is a way to ask, and so is `max()` of a list that may be empty.
            Some(Err(_))
                if matches!(
                    function.name(),
                    "int" | "uint" | "double" | "bool" | "min" | "max"
                ) =>
            {
                Expr::truth(false)
            }
            Some(Err(fault)) => {
                let message = format!("this always fails: {fault}");
                return self.refuse(Code::BadValue, span, message, "check the arguments");
            }
        };
        if has_answer.is_false() && arguments.iter().any(Expr::asks_authorizer) {
            let message = format!(
                "this always fails: `{}` takes no such name",
                function.name()
            );
            return self.refuse(Code::BadValue, span, message, "check the arguments");
        }
        callee
            .applied_to(arguments, Ty::from_cel(result))
            .guarded(has_answer)
    }
}

/// A list literal that is absent if an item is, since the later ones would take its position.
fn with_all_items(list: &Expr) -> Expr {
    match list.as_list() {
        Some(items) if !items.iter().all(Expr::always_has_value) => {
            list.with_kind(ExprKind::List {
                items: items.to_vec(),
                absent_items: AbsentItems::MakeListAbsent,
            })
        }
        _ => list.clone(),
    }
}

/// A call that gives an optional, as a value that may be absent.
fn unwrapped(callee: Callee, arguments: &[Expr], content: &Type) -> Expr {
    // CEL's types know nothing of structs and enums, so an item keeps the type that it had.
    let picks_item = matches!(callee.function().name(), "first" | "last");
    let item_type = arguments
        .first()
        .and_then(|list| list.ty.element())
        .filter(|_| picks_item);
    let ty = item_type.unwrap_or_else(|| Ty::from_cel(content));
    let optional = callee.applied_to(arguments, Ty::Any);
    optional
        .method(Function::VALUE, Vec::new(), ty)
        .guarded(optional.satisfies(Function::HAS_VALUE, Vec::new()))
}
