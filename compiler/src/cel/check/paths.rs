//! Checks selections and indexes, and joins a run of them into one path.

use ::cel::common::ast::{Expr, IdedExpr};

use super::{Checker, Typed};
use crate::cel::CallStyle;
use crate::cel::environment::is_object_type;
use crate::cel::node::Qualifier;
use crate::cel::unwrap::FieldDepth;
use crate::cel::value::Key;
use crate::cel::{CompileError, Node, Type, Val, Variable, field_type};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Selection {
    /// `a.b` or `a[b]`.
    Plain,
    /// `a.?b` or `a[?b]`.
    Optional,
    /// `has(a.b)`.
    Test,
}

impl<'a> Checker<'a> {
    fn qualified(
        &self,
        at: &IdedExpr,
        base: Node,
        key: Node,
        selection: Selection,
        of_object: Option<FieldDepth>,
    ) -> Node {
        let step = Qualifier {
            key,
            optional: selection == Selection::Optional,
            of_object,
            offset: self.offset(at.id),
        };
        let test = selection == Selection::Test;
        match base {
            Node::Path {
                base,
                mut steps,
                test: false,
            } => {
                steps.push(step);
                Node::Path { base, steps, test }
            }
            base => Node::Path {
                base: Box::new(base),
                steps: vec![step],
                test,
            },
        }
    }

    pub(super) fn index(
        &self,
        at: &IdedExpr,
        [base, key]: [Node; 2],
        selection: Selection,
    ) -> Result<Node, CompileError> {
        if let Node::Const(key) = &key
            && Key::new(key).is_err()
        {
            return self.refuse(at, format!("invalid qualifier type: {}", key.type_name()));
        }
        Ok(self.qualified(at, base, key, selection, None))
    }

    pub(super) fn select(
        &mut self,
        at: &IdedExpr,
        operand: &'a IdedExpr,
        field: &str,
        selection: Selection,
    ) -> Typed {
        // A macro's variable can hide `variables`.
        if matches!(&operand.expr, Expr::Ident(name) if name == "variables")
            && self.declared("variables").is_none()
            && let Some(variables) = self.environment.variables
        {
            return self.variable(at, variables, field, selection);
        }
        let (base, owner) = self.expression(operand)?;
        let (owner, through_optional) = match self.types.resolve(&owner) {
            Type::Optional(inner) => ((*inner).clone(), true),
            other => (other, false),
        };
        let found = self.member_type(at, &owner, field)?;
        let found = match selection {
            Selection::Test => Type::Bool,
            Selection::Plain if !through_optional => found,
            Selection::Plain | Selection::Optional => Type::optional(found),
        };
        let key = Node::Const(Val::text(field));
        let is_object = matches!(&owner, Type::Named(name) if is_object_type(name));
        let of_object =
            (is_object && !through_optional).then(|| FieldDepth::of(self.environment.release));
        Ok((self.qualified(at, base, key, selection, of_object), found))
    }

    fn member_type(
        &mut self,
        at: &IdedExpr,
        owner: &Type,
        field: &str,
    ) -> Result<Type, CompileError> {
        match owner {
            Type::Map(_, value) => Ok((**value).clone()),
            Type::Named(name) => match field_type(name, field) {
                Some(found) => Ok(found),
                None => self.refuse(at, format!("undefined field '{field}'")),
            },
            Type::Dyn | Type::Unknown(_) => {
                self.types.assignable(&Type::Dyn, owner);
                Ok(Type::Dyn)
            }
            other => self.refuse(
                at,
                format!("type '{other}' does not support field selection"),
            ),
        }
    }

    fn variable(
        &mut self,
        at: &IdedExpr,
        variables: &[Variable],
        name: &str,
        selection: Selection,
    ) -> Typed {
        let mut numbered = variables.iter().enumerate();
        let Some((index, variable)) = numbered.rfind(|(_, known)| known.name == name) else {
            return self.refuse(at, format!("undefined field '{name}'"));
        };
        let read = (Node::Variable(index), variable.program.result.as_variable());
        if selection == Selection::Plain {
            return Ok(read);
        }
        let wrapped = self.named_call(at, "optional.of", CallStyle::Function, vec![read])?;
        if selection == Selection::Optional {
            return Ok(wrapped);
        }
        self.named_call(at, "hasValue", CallStyle::Method, vec![wrapped])
    }
}
