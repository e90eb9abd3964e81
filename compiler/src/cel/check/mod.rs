//! The type checker. It refuses what the server refuses when a policy is created, and builds the
//! tree to evaluate.

mod calls;
mod literals;
mod macros;
mod paths;

use ::cel::common::ast::{Expr, IdedExpr, SourceInfo};

use super::environment::type_identifier;
use super::{CompileError, CompileErrorKind, Environment, Node, Opaque, Substitution, Type};
use crate::kubernetes::Feature;
use paths::Selection;

type Typed = Result<(Node, Type), CompileError>;

pub(super) fn check(
    tree: &IdedExpr,
    positions: &SourceInfo,
    environment: &Environment<'_>,
) -> Typed {
    let mut checker = Checker {
        environment,
        positions,
        types: Substitution::default(),
        locals: Vec::new(),
        must_be_equal: Vec::new(),
        inside_format: false,
    };
    let (root, result) = checker.expression(tree)?;
    for (first, other, offset) in &checker.must_be_equal {
        let first = checker.types.finish(first);
        let other = checker.types.finish(other);
        if first != other {
            return Err(CompileError {
                kind: CompileErrorKind::WrongType,
                message: format!("expected type '{first}' but found '{other}'"),
                offset: *offset,
            });
        }
    }
    Ok((root, checker.types.finish(&result)))
}

struct Checker<'a> {
    environment: &'a Environment<'a>,
    positions: &'a SourceInfo,
    types: Substitution,
    locals: Vec<(&'a str, Type)>,
    /// Members of one literal. They are compared last, when their types are fully known.
    must_be_equal: Vec<(Type, Type, usize)>,
    /// The arguments of `format` may be of mixed types.
    inside_format: bool,
}

/// `a.b.c` as one name, if it is nothing but names.
fn dotted_name(expression: &IdedExpr) -> Option<String> {
    match &expression.expr {
        Expr::Ident(name) => Some(name.trim_start_matches('.').to_owned()),
        Expr::Select(select) if !select.test => Some(format!(
            "{}.{}",
            dotted_name(&select.operand)?,
            select.field
        )),
        _ => None,
    }
}

/// The `a` of `a.b.c`, with its leading dot if it has one.
fn first_name(expression: &IdedExpr) -> Option<&str> {
    match &expression.expr {
        Expr::Ident(name) => Some(name),
        Expr::Select(select) => first_name(&select.operand),
        _ => None,
    }
}

impl<'a> Checker<'a> {
    fn offset(&self, id: u64) -> usize {
        self.positions
            .offset_for(id)
            .map_or(0, |(start, _)| start as usize)
    }

    fn refuse<T>(&self, at: &IdedExpr, message: String) -> Result<T, CompileError> {
        self.refuse_as(CompileErrorKind::Other, at, message)
    }

    fn refuse_as<T>(
        &self,
        kind: CompileErrorKind,
        at: &IdedExpr,
        message: String,
    ) -> Result<T, CompileError> {
        Err(CompileError {
            kind,
            message,
            offset: self.offset(at.id),
        })
    }

    fn expression(&mut self, expression: &'a IdedExpr) -> Typed {
        if let Some((node, found)) = self.named(expression) {
            // The server takes any name whose value is a type for the name of that type.
            if let (Node::Local(_), Expr::Ident(name)) = (&node, &expression.expr)
                && self.types.resolve(&found) == Type::Kind
            {
                return self.refuse(expression, format!("reference to undefined type: {name}"));
            }
            return Ok((node, found));
        }
        match &expression.expr {
            Expr::Literal(value) => Ok(literals::scalar(value)),
            Expr::Ident(name) => self.undeclared(expression, name),
            Expr::Select(select) => {
                let selection = if select.test {
                    Selection::Test
                } else {
                    Selection::Plain
                };
                self.select(expression, &select.operand, &select.field, selection)
            }
            Expr::Call(call) => self.call(expression, call),
            Expr::List(list) => self.list(list),
            Expr::Map(map) => self.map(&map.entries),
            Expr::Struct(literal) => self.structure(
                expression,
                literal.type_name.trim_start_matches('.'),
                &literal.entries,
            ),
            Expr::Comprehension(expanded) => self.expanded_macro(expression, expanded),
            Expr::Unspecified => {
                self.refuse(expression, "Syntax error: incomplete expression".to_owned())
            }
        }
    }

    fn expecting(&mut self, expression: &'a IdedExpr, wanted: &Type) -> Result<Node, CompileError> {
        Ok(self.assignable_to(expression, wanted)?.0)
    }

    /// The same, with the type that it was found to have.
    fn assignable_to(&mut self, expression: &'a IdedExpr, wanted: &Type) -> Typed {
        let (node, found) = self.expression(expression)?;
        if !self.types.assignable(wanted, &found) {
            return self.refuse_as(
                CompileErrorKind::WrongType,
                expression,
                format!(
                    "expected type '{wanted}' but found '{}'",
                    self.types.finish(&found)
                ),
            );
        }
        Ok((node, found))
    }

    fn undeclared<T>(&self, at: &IdedExpr, name: &str) -> Result<T, CompileError> {
        self.refuse_as(
            CompileErrorKind::Undeclared(name.to_owned()),
            at,
            format!("undeclared reference to '{name}' (in container '')"),
        )
    }

    /// What the expression stands for, if the whole of it is a declared name.
    fn named(&self, expression: &IdedExpr) -> Option<(Node, Type)> {
        let name = dotted_name(expression)?;
        if !self.environment.release.has(Feature::ScopedNames) {
            return self.declared(&name);
        }
        // A leading dot is no part of any macro variable's name, so it reaches past them all.
        match self.local(first_name(expression)?) {
            Some(_) => self.local(&name),
            None => self.global(&name),
        }
    }

    fn declared(&self, name: &str) -> Option<(Node, Type)> {
        self.local(name).or_else(|| self.global(name))
    }

    fn local(&self, name: &str) -> Option<(Node, Type)> {
        let mut slots = self.locals.iter().enumerate();
        let (slot, (_, found)) = slots.rfind(|(_, (local, _))| *local == name)?;
        Some((Node::Local(slot), found.clone()))
    }

    fn global(&self, name: &str) -> Option<(Node, Type)> {
        if let Some((global, found)) = self.environment.global(name) {
            return Some((Node::Global(global), found));
        }
        let is_type = type_identifier(name).is_some() || self.environment.has_struct(name);
        is_type.then(|| (Node::Const(Opaque::Type(name.into()).into()), Type::Kind))
    }
}
