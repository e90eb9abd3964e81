//! Checks macros. The parser expands the one-variable ones, and leaves the others as calls.

use ::cel::common::ast::{ComprehensionExpr, Expr, IdedExpr};

use super::{Checker, Typed};
use crate::cel::library::SORT_BY_KEYS;
use crate::cel::node::{Dispatch, Loop, Macro};
use crate::cel::{CallStyle, CompileError, Function, Node, Type};
use crate::kubernetes::Feature;

struct Parts<'a> {
    kind: Macro,
    range: &'a IdedExpr,
    first: &'a str,
    second: Option<&'a str>,
    filter: Option<&'a IdedExpr>,
    body: &'a IdedExpr,
}

/// Reads the kind, filter and body back out of an expansion's step.
fn unexpand(step: &IdedExpr) -> Option<(Macro, Option<&IdedExpr>, &IdedExpr)> {
    let Expr::Call(call) = &step.expr else {
        return None;
    };
    match (call.func_name.as_str(), call.args.as_slice()) {
        ("_&&_", [_, body]) => Some((Macro::All, None, body)),
        ("_||_", [_, body]) => Some((Macro::Exists, None, body)),
        ("_+_", [_, appended]) => match &appended.expr {
            Expr::List(list) => Some((Macro::List, None, list.elements.first()?)),
            _ => None,
        },
        ("_?_:_", [test, then, _]) => match unexpand(then) {
            Some((kind, _, body)) => Some((kind, Some(test), body)),
            None => Some((Macro::ExistsOne, None, test)),
        },
        _ => None,
    }
}

fn simple_name(argument: &IdedExpr) -> Option<&str> {
    match &argument.expr {
        Expr::Ident(name) => Some(name),
        _ => None,
    }
}

impl<'a> Checker<'a> {
    pub(super) fn expanded_macro(
        &mut self,
        at: &IdedExpr,
        expanded: &'a ComprehensionExpr,
    ) -> Typed {
        let Some((kind, filter, body)) = unexpand(&expanded.loop_step) else {
            return self.refuse(at, "admitc does not know this macro".to_owned());
        };
        self.comprehension(Parts {
            kind,
            range: &expanded.iter_range,
            first: &expanded.iter_var,
            second: None,
            filter,
            body,
        })
    }

    /// None if the call is not a macro.
    pub(super) fn unexpanded_macro(
        &mut self,
        at: &IdedExpr,
        name: &str,
        range: &'a IdedExpr,
        arguments: &'a [IdedExpr],
    ) -> Option<Typed> {
        let (kind, variables) = match (name, arguments.len()) {
            ("all", 3) => (Macro::All, 2),
            ("exists", 3) => (Macro::Exists, 2),
            ("existsOne" | "exists_one", 3) => (Macro::ExistsOne, 2),
            ("transformList", 3 | 4) => (Macro::List, 2),
            ("transformMap", 3 | 4) => (Macro::Map, 2),
            ("transformMapEntry", 3 | 4) => (Macro::MapEntry, 2),
            ("optMap", 2) => (Macro::OptMap, 1),
            ("optFlatMap", 2) => (Macro::OptFlatMap, 1),
            ("sortBy", 2) if self.environment.release.has(Feature::ExtendedListFunctions) => {
                (Macro::SortBy, 1)
            }
            _ => return None,
        };
        let (names, rest) = arguments.split_at(variables);
        let (body, filter) = rest.split_last()?;
        let names: Option<Vec<&str>> = names.iter().map(simple_name).collect();
        let (first, second) = match names.as_deref() {
            Some([first]) => (*first, None),
            Some([first, second]) if first != second => (*first, Some(*second)),
            Some([first, _]) => {
                return Some(self.refuse(at, format!("duplicate variable name: {first}")));
            }
            _ => return Some(self.refuse(at, "argument must be a simple name".to_owned())),
        };
        Some(self.comprehension(Parts {
            kind,
            range,
            first,
            second,
            filter: filter.first(),
            body,
        }))
    }

    /// The types of the key or index, and of the value.
    fn iterated(&mut self, parts: &Parts<'a>, range: &Type) -> Result<(Type, Type), CompileError> {
        let over_optional = matches!(parts.kind, Macro::OptMap | Macro::OptFlatMap);
        match range {
            Type::Optional(inner) if over_optional => Ok((Type::Dyn, (**inner).clone())),
            Type::List(item) if !over_optional => Ok((Type::Int, (**item).clone())),
            Type::Map(key, value) if !over_optional && parts.kind != Macro::SortBy => {
                Ok(((**key).clone(), (**value).clone()))
            }
            // These expand to `value()`, whose type stays open until the body uses it.
            Type::Dyn if over_optional => Ok((Type::Dyn, self.types.fresh())),
            Type::Dyn | Type::Unknown(_) => {
                self.types.assignable(&Type::Dyn, range);
                Ok((Type::Dyn, Type::Dyn))
            }
            _ if over_optional => {
                let message =
                    format!("found no matching overload for 'hasValue' applied to '{range}.()'");
                self.refuse(parts.range, message)
            }
            _ => {
                let message = format!(
                    "expression of type '{range}' cannot be range of a comprehension \
                     (must be list, map, or dynamic)"
                );
                self.refuse(parts.range, message)
            }
        }
    }

    fn comprehension(&mut self, parts: Parts<'a>) -> Typed {
        let (range, range_type) = self.expression(parts.range)?;
        let range_type = self.types.resolve(&range_type);
        let (key, value) = self.iterated(&parts, &range_type)?;
        let outer = self.locals.len();
        match parts.second {
            Some(second) => self
                .locals
                .extend([(parts.first, key.clone()), (second, value)]),
            None if matches!(range_type, Type::Map(..)) => {
                self.locals.push((parts.first, key.clone()))
            }
            None => self.locals.push((parts.first, value)),
        }
        let filter = parts
            .filter
            .map(|filter| self.expecting(filter, &Type::Bool))
            .transpose()?;
        let (body, result) = self.body(&parts, key)?;
        let (result, dispatch) = match parts.kind {
            Macro::SortBy => self.sorted_type(&parts, range_type, result)?,
            _ => (result, Dispatch::Static),
        };
        self.locals.truncate(outer);
        let each = Loop {
            kind: parts.kind,
            range,
            two_variables: parts.second.is_some(),
            filter,
            body,
            dispatch,
        };
        Ok((Node::Loop(Box::new(each)), self.types.resolve(&result)))
    }

    /// The body, and the type of the whole macro. For `sortBy`, that of the list of its keys.
    fn body(&mut self, parts: &Parts<'a>, key: Type) -> Typed {
        let result = match parts.kind {
            Macro::All | Macro::Exists | Macro::ExistsOne => Type::Bool,
            Macro::MapEntry => Type::map(self.types.fresh(), self.types.fresh()),
            Macro::OptFlatMap => {
                let optional = Type::optional(self.types.fresh());
                // It expands to a `?:`, which is of type dyn if a branch is.
                return Ok(match self.assignable_to(parts.body, &optional)? {
                    (body, Type::Dyn) => (body, Type::Dyn),
                    (body, _) => (body, optional),
                });
            }
            Macro::List | Macro::Map | Macro::SortBy | Macro::OptMap => {
                let (body, found) = self.expression(parts.body)?;
                let result = match parts.kind {
                    Macro::Map => Type::map(key, found),
                    Macro::OptMap => Type::optional(found),
                    _ => Type::list(found),
                };
                return Ok((body, result));
            }
        };
        Ok((self.expecting(parts.body, &result)?, result))
    }

    fn sorted_type(
        &mut self,
        parts: &Parts<'a>,
        list: Type,
        keys: Type,
    ) -> Result<(Type, Dispatch), CompileError> {
        let message = format!("sortBy cannot order by keys of type '{keys}'");
        let sort = Function::named(SORT_BY_KEYS);
        match sort.and_then(|sort| sort.resolve(CallStyle::Method, &[list, keys], &mut self.types))
        {
            Some((result, true)) => Ok((result, Dispatch::Static)),
            Some((result, false)) => Ok((result, Dispatch::Dynamic)),
            None => self.refuse(parts.body, message),
        }
    }
}
