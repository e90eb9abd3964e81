//! Checks calls and operators, and gives those that are not evaluated as calls their own nodes.

use ::cel::common::ast::{CallExpr, EntryExpr, Expr, IdedExpr, ListExpr, LiteralValue};

use super::paths::Selection;
use super::{Checker, Typed, dotted_name};
use crate::cel::library::{check_format_arguments, fold_call, is_printable};
use crate::cel::node::{Dispatch, LogicOp};
use crate::cel::{CallStyle, CompileError, Function, GoRegex, Node, Type, Val};
use crate::diagnostic::InternalError;
use crate::kubernetes::Feature;

const SCALARS: [&str; 6] = ["string", "bytes", "int", "uint", "double", "bool"];

/// As a value of that type gives it.
fn scalar_name(found: &Type) -> Option<&'static str> {
    match found {
        Type::Duration => Some("google.protobuf.Duration"),
        Type::Timestamp => Some("google.protobuf.Timestamp"),
        _ => SCALARS.into_iter().find(|each| *found == Type::parse(each)),
    }
}

impl<'a> Checker<'a> {
    pub(super) fn call(&mut self, at: &'a IdedExpr, call: &'a CallExpr) -> Typed {
        let name = call.func_name.trim_start_matches('.');
        if let Some(result) = self.special_form(at, name, call) {
            return result;
        }
        // The parser takes `sets.contains(…)` for a method of `sets`.
        let target = call.target.as_deref();
        let namespaced = target
            .and_then(dotted_name)
            .map(|prefix| format!("{prefix}.{name}"))
            .filter(|name| Function::find(name, self.environment).is_some());
        let target = target.filter(|_| namespaced.is_none());
        let style = match target {
            Some(_) => CallStyle::Method,
            None => CallStyle::Function,
        };
        let outside = self.inside_format;
        self.inside_format |= name == "format";
        let arguments: Result<Vec<_>, _> = target
            .into_iter()
            .chain(&call.args)
            .map(|each| self.expression(each))
            .collect();
        self.inside_format = outside;
        let arguments = arguments?;
        if let [(Node::Const(Val::String(text)), _), _] = arguments.as_slice() {
            // The server takes the first argument for the pattern, as it is in the method.
            if name == "matches" && style == CallStyle::Function && GoRegex::new(text).is_err() {
                return self.refuse(at, "invalid matches argument".to_owned());
            }
            if name == "format"
                && let [only] = call.args.as_slice()
                && let Expr::List(list) = &only.expr
            {
                self.format_arguments(at, text, list)?;
            }
        }
        self.named_call(at, namespaced.as_deref().unwrap_or(name), style, arguments)
    }

    /// None unless the call is one whose arguments are not simply checked in turn.
    fn special_form(&mut self, at: &IdedExpr, name: &str, call: &'a CallExpr) -> Option<Typed> {
        if let ("_?._", [operand, field]) = (name, call.args.as_slice())
            && let Expr::Literal(LiteralValue::String(field)) = &field.expr
        {
            return Some(self.select(at, operand, field.inner(), Selection::Optional));
        }
        match name {
            "_&&_" => Some(self.logic(LogicOp::And, &call.args)),
            "_||_" => Some(self.logic(LogicOp::Or, &call.args)),
            _ => self.unexpanded_macro(at, name, call.target.as_deref()?, &call.args),
        }
    }

    fn format_arguments(
        &mut self,
        at: &IdedExpr,
        template: &str,
        list: &'a ListExpr,
    ) -> Result<(), CompileError> {
        let outside = std::mem::replace(&mut self.inside_format, true);
        let types: Result<Vec<_>, _> = list
            .elements
            .iter()
            .map(|item| self.printed_type(item))
            .collect();
        self.inside_format = outside;
        check_format_arguments(template, &types?).or_else(|message| self.refuse(at, message))
    }

    /// The server looks into a list or map literal, and judges it by a member that it cannot print.
    fn printed_type(&mut self, argument: &'a IdedExpr) -> Result<Type, CompileError> {
        let (members, whole): (Vec<&IdedExpr>, _) = match &argument.expr {
            Expr::List(list) => (list.elements.iter().collect(), Type::list(Type::Dyn)),
            Expr::Map(map) => {
                let members = map.entries.iter().flat_map(|entry| match &entry.expr {
                    EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                    EntryExpr::StructField(_) => Vec::new(),
                });
                (members.collect(), Type::map(Type::Dyn, Type::Dyn))
            }
            _ => {
                let (_, found) = self.expression(argument)?;
                return Ok(self.types.finish(&found));
            }
        };
        for member in members {
            let found = self.printed_type(member)?;
            if !is_printable(&found) {
                return Ok(found);
            }
        }
        Ok(whole)
    }

    fn logic(&mut self, op: LogicOp, operands: &'a [IdedExpr]) -> Typed {
        let mut terms = Vec::new();
        for operand in operands {
            match self.expecting(operand, &Type::Bool)? {
                Node::Logic {
                    op: inner,
                    terms: nested,
                } if inner == op => terms.extend(nested),
                term => terms.push(term),
            }
        }
        Ok((Node::Logic { op, terms }, Type::Bool))
    }

    pub(super) fn named_call(
        &mut self,
        at: &IdedExpr,
        name: &str,
        style: CallStyle,
        arguments: Vec<(Node, Type)>,
    ) -> Typed {
        let Some(function) = Function::find(name, self.environment) else {
            return self.undeclared(at, name);
        };
        let (mut nodes, types): (Vec<Node>, Vec<Type>) = arguments.into_iter().unzip();
        let may_search_text = self.may_search_text(&types);
        let Some((result, is_only)) = function.resolve(style, &types, &mut self.types) else {
            let applied = self.applied_to(style, &types);
            let message = format!("found no matching overload for '{name}' applied to '{applied}'");
            return self.refuse(at, message);
        };
        if let Some(expected) = self.converted_type(name, &types) {
            nodes = nodes
                .into_iter()
                .map(|node| expecting_type(node, expected))
                .collect();
        }
        if let Some(expected) = self.compared_type(name, &types) {
            nodes = nodes
                .into_iter()
                .map(|list| Node::ExpectingItems(list.into(), expected))
                .collect();
        }
        if let Some(expected) = self.searched_type(name, &types) {
            let expected = if may_search_text { "string" } else { expected };
            let receiver = nodes.remove(0);
            nodes.insert(0, expecting_type(receiver, expected));
        }
        let dispatch = if is_only {
            Dispatch::Static
        } else {
            Dispatch::Dynamic
        };
        Ok((self.call_node(at, function, nodes, dispatch)?, result))
    }

    /// The argument types as the server prints them: `(a, b)` or `a.(b)`.
    fn applied_to(&self, style: CallStyle, types: &[Type]) -> String {
        let shown: Vec<String> = types
            .iter()
            .map(|found| self.types.finish(found).to_string())
            .collect();
        match (style, shown.as_slice()) {
            (CallStyle::Method, [target, rest @ ..]) => format!("{target}.({})", rest.join(", ")),
            _ => format!("({})", shown.join(", ")),
        }
    }

    /// For a conversion, the scalar type whose overload the checker has chosen.
    fn converted_type(&self, name: &str, types: &[Type]) -> Option<&'static str> {
        let is_conversion = SCALARS.contains(&name) || matches!(name, "duration" | "timestamp");
        let ([found], true) = (types, is_conversion) else {
            return None;
        };
        scalar_name(&self.types.resolve(found))
    }

    /// The same for the items of a list that is summed or compared. After `reverse` or `slice` on
    /// a value of type dyn, the checker takes them for ints.
    fn compared_type(&self, name: &str, types: &[Type]) -> Option<&'static str> {
        let ("min" | "max" | "sum" | "isSorted", [list]) = (name, types) else {
            return None;
        };
        match self.types.resolve(list) {
            Type::List(item) => scalar_name(&item),
            _ => None,
        }
    }

    /// The same for what is searched. An item of a list whose type is still open is taken for a
    /// list, and then must not be a string.
    fn searched_type(&self, name: &str, types: &[Type]) -> Option<&'static str> {
        let ("indexOf" | "lastIndexOf", [receiver, _]) = (name, types) else {
            return None;
        };
        match self.types.resolve(receiver) {
            Type::List(_) => Some("list"),
            other => scalar_name(&other),
        }
    }

    /// A stored policy is checked again before it runs, and there the search of a string may be the
    /// first overload that fits.
    fn may_search_text(&self, types: &[Type]) -> bool {
        let [receiver, part] = types else {
            return false;
        };
        self.environment.release.has(Feature::StringSearchFirst)
            && matches!(self.types.resolve(receiver), Type::Unknown(_))
            && matches!(
                self.types.resolve(part),
                Type::String | Type::Dyn | Type::Unknown(_)
            )
    }

    fn call_node(
        &self,
        at: &IdedExpr,
        function: &'static Function,
        nodes: Vec<Node>,
        dispatch: Dispatch,
    ) -> Result<Node, CompileError> {
        match function.name {
            "_[_]" => self.index(at, self.operands(at, nodes)?, Selection::Plain),
            "_[?_]" => self.index(at, self.operands(at, nodes)?, Selection::Optional),
            "or" | "orValue" => Ok(Node::Fallback {
                operands: Box::new(self.operands(at, nodes)?),
                unwraps: function.name == "orValue",
                needs_optional: self.environment.release.has(Feature::FallbackNeedsOptional),
            }),
            "_?_:_" => Ok(Node::Conditional(Box::new(self.operands(at, nodes)?))),
            _ => fold_call(function, nodes, dispatch)
                .or_else(|fault| self.refuse(at, fault.to_string())),
        }
    }

    /// A signature has been matched, so their number is right.
    fn operands<const N: usize>(
        &self,
        at: &IdedExpr,
        nodes: Vec<Node>,
    ) -> Result<[Node; N], CompileError> {
        nodes.try_into().or_else(|_| {
            let error = InternalError::new("an operator has the wrong number of operands");
            self.refuse(at, error.to_string())
        })
    }
}

/// A value can have another type when it runs than the checker gave it, unless it is a constant.
fn expecting_type(node: Node, expected: &'static str) -> Node {
    match node {
        Node::Const(_) => node,
        _ => Node::Expecting(node.into(), expected),
    }
}
