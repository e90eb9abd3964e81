//! The type checker. It refuses what the server refuses when a policy is created, and builds the tree to evaluate.

use std::collections::BTreeMap;
use std::sync::Arc;

use ::cel::common::ast::{
    CallExpr, EntryExpr, Expr, IdedEntryExpr, IdedExpr, ListExpr, LiteralValue, SourceInfo,
};

use super::environment::{field_type, type_identifier};
use super::library::{check_format_arguments, fold_call};
use super::node::{Entry, Qualifier};
use super::value::Key;
use super::{
    CompileError, CompileErrorKind, Environment, Function, Node, Opaque, Substitution, Type, Val,
};
use crate::object::Str;

pub(super) type Typed = Result<(Node, Type), CompileError>;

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
        let (first, other) = (checker.types.finish(first), checker.types.finish(other));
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

pub(super) struct Checker<'a> {
    pub(super) environment: &'a Environment<'a>,
    positions: &'a SourceInfo,
    pub(super) types: Substitution,
    pub(super) locals: Vec<(&'a str, Type)>,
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

fn literal(value: &LiteralValue) -> (Val, Type) {
    match value {
        LiteralValue::Boolean(value) => (Val::Bool(*value.inner()), Type::Bool),
        LiteralValue::Bytes(value) => (Val::Bytes(value.inner().into()), Type::Bytes),
        LiteralValue::Double(value) => (Val::Double(*value.inner()), Type::Double),
        LiteralValue::Int(value) => (Val::Int(*value.inner()), Type::Int),
        LiteralValue::Null => (Val::Null, Type::Null),
        LiteralValue::String(value) => (Val::text(value.inner()), Type::String),
        LiteralValue::UInt(value) => (Val::Uint(*value.inner()), Type::Uint),
    }
}

fn qualified(base: Node, step: Qualifier, test: bool) -> Node {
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

fn constant<K>(entry: &Entry<K>) -> Option<Val> {
    match &entry.value {
        Node::Const(value) if !entry.optional => Some(value.clone()),
        _ => None,
    }
}

impl<'a> Checker<'a> {
    fn offset(&self, id: u64) -> usize {
        self.positions
            .offset_for(id)
            .map_or(0, |(start, _)| start as usize)
    }

    pub(super) fn refuse<T>(&self, at: &IdedExpr, message: String) -> Result<T, CompileError> {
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

    pub(super) fn expression(&mut self, expression: &'a IdedExpr) -> Typed {
        if let Some(found) = dotted_name(expression).and_then(|name| self.declared(&name)) {
            return Ok(found);
        }
        match &expression.expr {
            Expr::Literal(value) => {
                let (value, found) = literal(value);
                Ok((Node::Const(value), found))
            }
            Expr::Ident(name) => self.undeclared(expression, name),
            Expr::Select(select) => self.select(
                expression,
                &select.operand,
                &select.field,
                false,
                select.test,
            ),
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

    pub(super) fn expecting(
        &mut self,
        expression: &'a IdedExpr,
        wanted: &Type,
    ) -> Result<Node, CompileError> {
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

    fn select(
        &mut self,
        at: &IdedExpr,
        operand: &'a IdedExpr,
        field: &str,
        optional: bool,
        test: bool,
    ) -> Typed {
        let names_variables = matches!(&operand.expr, Expr::Ident(name) if name == "variables");
        if let Some(variables) = self
            .environment
            .variables
            .filter(|_| names_variables && self.declared("variables").is_none())
        {
            let Some((index, variable)) = variables
                .iter()
                .enumerate()
                .rfind(|(_, known)| known.name == field)
            else {
                return self.refuse(at, format!("undefined field '{field}'"));
            };
            let read = (Node::Variable(index), variable.program.result.as_variable());
            let wrapped = if optional || test {
                self.named_call(at, "optional.of", false, vec![read])?
            } else {
                read
            };
            return if test {
                self.named_call(at, "hasValue", true, vec![wrapped])
            } else {
                Ok(wrapped)
            };
        }
        let (base, owner) = self.expression(operand)?;
        let (owner, through_optional) = match self.types.resolve(&owner) {
            Type::Optional(inner) => ((*inner).clone(), true),
            other => (other, false),
        };
        let found = match &owner {
            Type::Map(_, value) => (**value).clone(),
            Type::Named(name) => match field_type(name, field) {
                Some(found) => found,
                None => return self.refuse(at, format!("undefined field '{field}'")),
            },
            Type::Dyn | Type::Unknown(_) => {
                self.types.assignable(&Type::Dyn, &owner);
                Type::Dyn
            }
            other => {
                return self.refuse(
                    at,
                    format!("type '{other}' does not support field selection"),
                );
            }
        };
        let found = match (test, optional || through_optional) {
            (true, _) => Type::Bool,
            (false, true) => Type::optional(found),
            (false, false) => found,
        };
        let step = Qualifier {
            key: Node::Const(Val::text(field)),
            optional,
            offset: self.offset(at.id),
        };
        Ok((qualified(base, step, test), found))
    }

    fn call(&mut self, at: &'a IdedExpr, call: &'a CallExpr) -> Typed {
        let name = call.func_name.trim_start_matches('.');
        match (name, call.args.as_slice(), call.target.as_deref()) {
            (
                "_?._",
                [
                    operand,
                    IdedExpr {
                        expr: Expr::Literal(LiteralValue::String(field)),
                        ..
                    },
                ],
                _,
            ) => {
                return self.select(at, operand, field.inner(), true, false);
            }
            ("_&&_" | "_||_", operands, _) => return self.logic(name == "_||_", operands),
            (_, arguments, Some(target)) => {
                if let Some(result) = self.unexpanded_macro(at, name, target, arguments) {
                    return result;
                }
            }
            _ => {}
        }
        let namespaced = call
            .target
            .as_deref()
            .and_then(dotted_name)
            .map(|prefix| format!("{prefix}.{name}"));
        let namespaced = namespaced.filter(|name| Function::find(name, self.environment).is_some());
        let target = call.target.as_deref().filter(|_| namespaced.is_none());
        let outside = self.inside_format;
        self.inside_format |= name == "format";
        let arguments: Result<Vec<_>, _> = target
            .into_iter()
            .chain(&call.args)
            .map(|each| self.expression(each))
            .collect();
        self.inside_format = outside;
        let arguments = arguments?;
        // The server takes the first argument for the pattern, as it is in the method.
        if let ("matches", None, [(Node::Const(Val::String(text)), _), _]) =
            (name, target, arguments.as_slice())
            && super::GoRegex::new(text).is_err()
        {
            return self.refuse(at, "invalid matches argument".to_owned());
        }
        if let (
            "format",
            [(Node::Const(Val::String(template)), _), _],
            [
                IdedExpr {
                    expr: Expr::List(list),
                    ..
                },
            ],
        ) = (name, arguments.as_slice(), call.args.as_slice())
        {
            self.format_arguments(at, template, list)?;
        }
        self.named_call(
            at,
            namespaced.as_deref().unwrap_or(name),
            target.is_some(),
            arguments,
        )
    }

    fn format_arguments(
        &mut self,
        at: &IdedExpr,
        template: &str,
        list: &'a ListExpr,
    ) -> Result<(), CompileError> {
        let outside = std::mem::replace(&mut self.inside_format, true);
        let checked: Result<Vec<_>, _> = list
            .elements
            .iter()
            .map(|item| self.expression(item))
            .collect();
        self.inside_format = outside;
        let types: Vec<Type> = checked?
            .iter()
            .map(|(_, found)| self.types.finish(found))
            .collect();
        check_format_arguments(template, &types).or_else(|message| self.refuse(at, message))
    }

    fn logic(&mut self, decisive: bool, operands: &'a [IdedExpr]) -> Typed {
        let mut terms = Vec::new();
        for operand in operands {
            match self.expecting(operand, &Type::Bool)? {
                Node::Logic {
                    decisive: inner,
                    terms: nested,
                } if inner == decisive => terms.extend(nested),
                term => terms.push(term),
            }
        }
        Ok((Node::Logic { decisive, terms }, Type::Bool))
    }

    fn named_call(
        &mut self,
        at: &IdedExpr,
        name: &str,
        is_method: bool,
        arguments: Vec<(Node, Type)>,
    ) -> Typed {
        let Some(function) = Function::find(name, self.environment) else {
            return self.undeclared(at, name);
        };
        let (mut nodes, types): (Vec<Node>, Vec<Type>) = arguments.into_iter().unzip();
        let Some((result, resolved)) = function.resolve(is_method, &types, &mut self.types) else {
            let mut shown: Vec<String> = types
                .iter()
                .map(|found| self.types.finish(found).to_string())
                .collect();
            let target = if is_method {
                format!("{}.", shown.remove(0))
            } else {
                String::new()
            };
            let applied = format!("{target}({})", shown.join(", "));
            return self.refuse(
                at,
                format!("found no matching overload for '{name}' applied to '{applied}'"),
            );
        };
        if let (
            "string" | "int" | "uint" | "double" | "bool" | "bytes" | "duration" | "timestamp",
            [found],
        ) = (name, types.as_slice())
            && let Some(expected) = ["string", "int", "uint", "double", "bool"]
                .into_iter()
                .find(|each| self.types.resolve(found) == Type::parse(each))
        {
            nodes = nodes
                .into_iter()
                .map(|node| {
                    if matches!(node, Node::Const(_)) {
                        node
                    } else {
                        Node::Expecting(node.into(), expected)
                    }
                })
                .collect();
        }
        let node = match (name, <[Node; 2]>::try_from(nodes)) {
            ("_[_]" | "_[?_]", Ok([base, key])) => {
                if let Node::Const(key) = &key
                    && Key::new(key).is_err()
                {
                    return self.refuse(at, format!("invalid qualifier type: {}", key.type_name()));
                }
                qualified(
                    base,
                    Qualifier {
                        key,
                        optional: name == "_[?_]",
                        offset: self.offset(at.id),
                    },
                    false,
                )
            }
            ("or" | "orValue", Ok(operands)) => Node::Fallback {
                operands: operands.into(),
                unwraps: name == "orValue",
            },
            (_, nodes) => match (
                name,
                <[Node; 3]>::try_from(nodes.map_or_else(|nodes| nodes, Vec::from)),
            ) {
                ("_?_:_", Ok(nodes)) => Node::Conditional(nodes.into()),
                (_, nodes) => fold_call(
                    function,
                    nodes.map_or_else(|nodes| nodes, Vec::from),
                    resolved,
                )
                .or_else(|fault| self.refuse(at, fault.to_string()))?,
            },
        };
        Ok((node, result))
    }

    /// Checks one member of a literal, and folds its type into `joined`.
    fn member(
        &mut self,
        member: &'a IdedExpr,
        optional: bool,
        joined: &mut Option<(Type, Type)>,
    ) -> Result<Node, CompileError> {
        let (node, found) = self.expression(member)?;
        let found = match found {
            Type::Optional(inner) if optional => (*inner).clone(),
            Type::Dyn if optional && !self.inside_format => {
                return self.refuse(
                    member,
                    "the server crashes while it checks a `?` member of type dyn; end the path in `.?field`".to_owned(),
                );
            }
            Type::Dyn => Type::Dyn,
            other if optional => {
                return self.refuse_as(
                    CompileErrorKind::WrongType,
                    member,
                    format!("expected type 'optional({other})' but found '{other}'"),
                );
            }
            other => other,
        };
        *joined = Some(match joined.take() {
            None => (found.clone(), found),
            Some((first, common)) => {
                let fits = self.types.assignable(&common, &found);
                let common = if fits {
                    common.more_general(&found).clone()
                } else {
                    Type::Dyn
                };
                if !self.inside_format {
                    self.must_be_equal
                        .push((first.clone(), found, self.offset(member.id)));
                }
                (first, common)
            }
        });
        Ok(node)
    }

    fn common_type(&mut self, joined: Option<(Type, Type)>) -> Type {
        joined.map_or_else(|| self.types.fresh(), |(_, common)| common)
    }

    fn list(&mut self, list: &'a ListExpr) -> Typed {
        let (mut items, mut joined) = (Vec::new(), None);
        for (index, item) in list.elements.iter().enumerate() {
            let optional = list.optional_indices.contains(&index);
            items.push(Entry {
                key: (),
                value: self.member(item, optional, &mut joined)?,
                optional,
                offset: self.offset(item.id),
            });
        }
        let folded: Option<Val> = items.iter().map(constant).collect();
        Ok((
            folded.map_or(Node::List(items), Node::Const),
            Type::list(self.common_type(joined)),
        ))
    }

    fn map(&mut self, written: &'a [IdedEntryExpr]) -> Typed {
        let (mut entries, mut keys, mut values) = (Vec::new(), None, None);
        for entry in written {
            if let EntryExpr::MapEntry(entry) = &entry.expr {
                let key = self.member(&entry.key, false, &mut keys)?;
                let value = self.member(&entry.value, entry.optional, &mut values)?;
                entries.push(Entry {
                    key,
                    value,
                    optional: entry.optional,
                    offset: self.offset(entry.key.id),
                });
            }
        }
        let fold = |entry: &Entry<Node>| match &entry.key {
            Node::Const(key) => Key::new(key).ok().zip(constant(entry)),
            _ => None,
        };
        let folded: Option<BTreeMap<Key, Val>> = entries.iter().map(fold).collect();
        let node = folded.map_or(Node::Map(entries), |map| {
            Node::Const(Val::Map(Arc::new(map)))
        });
        Ok((
            node,
            Type::map(self.common_type(keys), self.common_type(values)),
        ))
    }

    fn structure(&mut self, at: &IdedExpr, name: &str, written: &'a [IdedEntryExpr]) -> Typed {
        if !self.environment.has_struct(name) {
            return self.undeclared(at, name);
        }
        let mut fields = Vec::new();
        for entry in written {
            let EntryExpr::StructField(field) = &entry.expr else {
                continue;
            };
            let offset = self.offset(entry.id);
            let Some(wanted) = field_type(name, &field.field) else {
                return Err(CompileError {
                    kind: CompileErrorKind::Other,
                    message: format!("undefined field '{}'", field.field),
                    offset,
                });
            };
            let value = self.expecting(
                &field.value,
                &if field.optional {
                    Type::optional(wanted)
                } else {
                    wanted
                },
            )?;
            fields.push(Entry {
                key: Str::from(&field.field),
                value,
                optional: field.optional,
                offset,
            });
        }
        Ok((
            Node::Struct {
                name: name.into(),
                fields,
                offset: self.offset(at.id),
            },
            Type::named(name),
        ))
    }
}
