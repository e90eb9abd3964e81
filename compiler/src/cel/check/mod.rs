//! The type checker. It refuses what the server refuses when a policy is created, and builds the
//! tree to evaluate.

mod calls;
mod literals;
mod macros;
mod paths;

use ::cel::common::ast::{Expr, IdedExpr, SourceInfo};

use super::environment::type_identifier;
use super::{CompileError, CompileErrorKind, Environment, Node, Opaque, Substitution, Type};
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
        if let Some(found) = dotted_name(expression).and_then(|name| self.declared(&name)) {
            return Ok(found);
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
        Ok(node)
    }

    fn undeclared<T>(&self, at: &IdedExpr, name: &str) -> Result<T, CompileError> {
        self.refuse_as(
            CompileErrorKind::Undeclared(name.to_owned()),
            at,
            format!("undeclared reference to '{name}' (in container '')"),
        )
    }

    fn declared(&self, name: &str) -> Option<(Node, Type)> {
        if let Some((slot, (_, found))) = self
            .locals
            .iter()
            .enumerate()
            .rfind(|(_, (local, _))| *local == name)
        {
            return Some((Node::Local(slot), found.clone()));
        }
        if let Some((global, found)) = self.environment.global(name) {
            return Some((Node::Global(global), found));
        }
        let is_type = type_identifier(name).is_some() || self.environment.has_struct(name);
        is_type.then(|| (Node::Const(Opaque::Type(name.into()).into()), Type::Kind))
    }
}
