//! Functions, operators and macros.

use super::types::{FREE, is_open, settled};
use super::{Cel, Infix, Node};
use crate::cel::Type;
use crate::ir::{CallStyle, Function, Literal, Operator};

/// Puts `dyn()` around the arguments where the checker needs it, and gives the result's type.
fn fit(function: Function, style: CallStyle, arguments: &mut [Cel]) -> Type {
    let takes_open_types =
        [Function::EQUALS, Function::SIZE, Operator::In.function()].contains(&function);
    for argument in arguments
        .iter_mut()
        .filter(|each| !takes_open_types && is_open(&each.ty))
    {
        *argument = argument.clone().dynamic();
    }
    if let Some(ty) = result_type(function, style, arguments) {
        return ty;
    }
    for argument in arguments.iter_mut() {
        *argument = argument.clone().dynamic();
    }
    // If even this fits no overload, the emitted policy is refused when it is loaded again.
    result_type(function, style, arguments).unwrap_or(Type::Dyn)
}

fn result_type(function: Function, style: CallStyle, arguments: &[Cel]) -> Option<Type> {
    let types: Vec<Type> = arguments.iter().map(|each| settled(&each.ty)).collect();
    function.result_type(style, &types)
}

impl Cel {
    pub(super) fn typed_call(
        target: Option<Cel>,
        name: &'static str,
        arguments: Vec<Cel>,
        ty: Type,
    ) -> Self {
        Self::new(
            Node::Call {
                target,
                name,
                arguments,
            },
            ty,
        )
    }

    pub(crate) fn dynamic(self) -> Self {
        if self.ty == Type::Dyn {
            self
        } else {
            Self::typed_call(None, "dyn", vec![self], Type::Dyn)
        }
    }

    pub(crate) fn comprehension(
        range: Cel,
        name: &'static str,
        variables: Vec<Cel>,
        arguments: Vec<Cel>,
        ty: Type,
    ) -> Self {
        Self::new(
            Node::Macro {
                range,
                name,
                variables,
                arguments,
            },
            ty,
        )
    }

    pub(crate) fn call(function: Function, style: CallStyle, mut arguments: Vec<Cel>) -> Self {
        // The server converts a literal while it compiles, and refuses the policy if that fails.
        // The conversion's guard is false then, so any value that is no constant will do.
        if let [only] = arguments.as_slice()
            && function.is_conversion()
            && only
                .constant()
                .is_some_and(|literal| function.evaluate(&[literal.to_val()]).is_err())
        {
            return Self::word("object", Type::Dyn);
        }
        let ty = fit(function, style, &mut arguments);
        let mut arguments = arguments.into_iter();
        let target = if style == CallStyle::Method {
            arguments.next()
        } else {
            None
        };
        // The checker leaves open what `last()` of a `dyn` holds, and takes it from the first use.
        let ty = if function == Function::VALUE && ty == Type::Dyn {
            FREE
        } else {
            ty
        };
        let call = Self::typed_call(target, function.name(), arguments.collect(), ty);
        if call.ty == FREE {
            call.dynamic()
        } else {
            call
        }
    }

    /// The literal that the server's compiler sees here.
    fn constant(&self) -> Option<&Literal> {
        match &*self.node {
            Node::Literal(literal) => Some(literal),
            Node::Call {
                name: "dyn",
                arguments,
                ..
            } => arguments.first()?.constant(),
            _ => None,
        }
    }

    pub(crate) fn binary(op: Operator, left: Cel, right: Cel) -> Self {
        Self::infix(Infix::Other(op), op.function(), [left, right])
    }

    pub(crate) fn equals(self, other: Cel) -> Self {
        Self::infix(Infix::Equal, Function::EQUALS, [self, other])
    }

    pub(crate) fn member_of(self, collection: Cel) -> Self {
        Self::binary(Operator::In, self, collection)
    }

    fn infix(op: Infix, function: Function, mut sides: [Cel; 2]) -> Self {
        const ADD: Infix = Infix::Other(Operator::Add);
        let ty = fit(function, CallStyle::Function, &mut sides);
        let [left, right] = sides;
        let mut operands = match (&*left.node, op) {
            (Node::Infix { op: ADD, operands }, ADD) => operands.clone(),
            _ => vec![left],
        };
        operands.push(right);
        Self::new(Node::Infix { op, operands }, ty)
    }

    pub(crate) fn negated(self) -> Self {
        let mut arguments = [self];
        let ty = fit(Function::NEGATE, CallStyle::Function, &mut arguments);
        let [operand] = arguments;
        Self::new(Node::Negate { operand }, ty)
    }
}
