//! Every function of the server's CEL: its signatures, its cost and what it does.

mod authorizer;
mod conversions;
mod format;
mod lists;
mod named_formats;
mod network;
mod operators;
mod quantities;
mod regex;
mod strings;
mod time;
mod url;

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

pub(crate) use self::regex::GoRegex;
pub(crate) use authorizer::{AccessRequest, Authorizer, Check};
pub(super) use conversions::format_double;
pub(super) use format::check_format_arguments;
pub(super) use lists::sorted_by;
pub(crate) use network::Cidr;
use strings::go_quote;
pub(crate) use time::{Timestamp, parse_timestamp};
pub(super) use time::{format_duration, format_timestamp};
pub(crate) use url::Url;

use super::cost::Cost;
use super::value::{Outcome, fail};
use super::{Environment, Fault, Node, Opaque, Place, Substitution, Type, Val};

#[derive(Debug)]
pub(crate) struct Function {
    pub(crate) name: &'static str,
    /// Overloads, separated by `;`. `a.b c -> d` is a method of `a`, and `a b -> d` a plain function.
    /// `ORD` repeats an overload for each type that can be ordered.
    signatures: &'static str,
    pub(super) cost: Cost,
    run: fn(&[Val]) -> Outcome,
    /// The releases that accept it in a new policy.
    lifetime: crate::kubernetes::Lifetime,
}

const fn function(
    name: &'static str,
    signatures: &'static str,
    cost: Cost,
    run: fn(&[Val]) -> Outcome,
) -> Function {
    Function {
        name,
        signatures,
        cost,
        run,
        lifetime: crate::kubernetes::Lifetime::ALWAYS,
    }
}

const ONE: Cost = Cost::Fixed(1);

struct Overload {
    is_method: bool,
    parameters: Vec<Type>,
    result: Type,
}

struct Declared {
    function: &'static Function,
    overloads: OnceLock<Vec<Overload>>,
}

static FUNCTIONS: LazyLock<HashMap<&str, Declared>> = LazyLock::new(|| {
    let tables = [
        authorizer::FUNCTIONS,
        conversions::FUNCTIONS,
        format::FUNCTIONS,
        lists::FUNCTIONS,
        named_formats::FUNCTIONS,
        network::FUNCTIONS,
        operators::FUNCTIONS,
        quantities::FUNCTIONS,
        regex::FUNCTIONS,
        strings::FUNCTIONS,
        time::FUNCTIONS,
        url::FUNCTIONS,
    ];
    tables
        .into_iter()
        .flatten()
        .map(|function| {
            (
                function.name,
                Declared {
                    function,
                    overloads: OnceLock::new(),
                },
            )
        })
        .collect()
});

fn parse_overloads(signatures: &str) -> Vec<Overload> {
    const ORDERED: [&str; 8] = [
        "int",
        "uint",
        "double",
        "bool",
        "duration",
        "timestamp",
        "string",
        "bytes",
    ];
    let spellings = signatures.split(';').flat_map(|signature| {
        let repeats = if signature.contains("ORD") {
            ORDERED.len()
        } else {
            1
        };
        ORDERED
            .iter()
            .take(repeats)
            .map(move |ordered| signature.replace("ORD", ordered))
    });
    let overload = |spelling: String| {
        let (parameters, result) = spelling.split_once("->").unwrap_or_default();
        let types = parameters
            .split(['.', ' '])
            .filter(|word| !word.is_empty())
            .map(Type::parse);
        Overload {
            is_method: parameters.contains('.'),
            parameters: types.collect(),
            result: Type::parse(result.trim()),
        }
    };
    spellings.map(overload).collect()
}

impl Function {
    pub(crate) fn named(name: &str) -> Option<&'static Function> {
        FUNCTIONS.get(name).map(|declared| declared.function)
    }

    pub(crate) fn is_in(&self, version: crate::kubernetes::Release) -> bool {
        version.is_within(self.lifetime)
    }

    pub(super) fn find(name: &str, environment: &Environment<'_>) -> Option<&'static Function> {
        let in_place = name != "jsonpatch.escapeKey" || environment.place == Place::Mutation;
        Self::named(name).filter(|function| in_place && function.is_in(environment.version))
    }

    /// Every function of every version.
    pub(crate) fn all() -> impl Iterator<Item = &'static Function> {
        FUNCTIONS.values().map(|declared| declared.function)
    }

    fn overloads(&self) -> &'static [Overload] {
        FUNCTIONS.get(self.name).map_or(&[], |declared| {
            declared
                .overloads
                .get_or_init(|| parse_overloads(self.signatures))
        })
    }

    /// The result type, and whether only one overload fits.
    pub(crate) fn resolve(
        &self,
        is_method: bool,
        arguments: &[Type],
        types: &mut Substitution,
    ) -> Option<(Type, bool)> {
        let candidates = self
            .overloads()
            .iter()
            .filter(|each| each.is_method == is_method && each.parameters.len() == arguments.len());
        let results = candidates
            .filter_map(|overload| types.apply(arguments, &overload.parameters, &overload.result));
        results
            .map(|result| (result, true))
            .reduce(|(a, _), (b, _)| (if a == b { a } else { Type::Dyn }, false))
    }

    /// The ways to call it, for messages.
    pub(crate) fn usage(&self) -> Vec<String> {
        let show = |overload: &Overload| {
            let mut names: Vec<String> = overload
                .parameters
                .iter()
                .map(|each| each.to_string().replace("dyn", "any"))
                .collect();
            let target = if overload.is_method {
                format!("{}.", names.remove(0))
            } else {
                String::new()
            };
            format!("{target}{}({})", self.name, names.join(", "))
        };
        self.overloads().iter().map(show).collect()
    }

    pub(crate) fn call(&self, arguments: &[Val]) -> Outcome {
        (self.run)(arguments)
    }
}

/// Does what the server does to a call with constant arguments while it compiles. An error refuses the policy.
pub(super) fn fold_call(
    function: &'static Function,
    mut arguments: Vec<Node>,
    resolved: bool,
) -> Result<Node, Fault> {
    match (function.name, arguments.as_mut_slice()) {
        (name, [Node::Const(value)])
            if conversions::FUNCTIONS
                .iter()
                .any(|conversion| conversion.name == name) =>
        {
            return function.call(std::slice::from_ref(value)).map(Node::Const);
        }
        ("matches" | "find" | "findAll", [_, pattern, ..]) => {
            if let Some(text) = pattern.as_text() {
                let regex = GoRegex::new(text)
                    .or_else(|reason| fail(format!("invalid regular expression: {reason}")))?;
                *pattern = Node::Const(Opaque::Regex(regex).into());
            }
        }
        ("@in", [item, Node::Const(set)]) if resolved && set.is_list() => {
            let is_primitive = |item: Val| {
                matches!(
                    item,
                    Val::Bool(_) | Val::Int(_) | Val::Uint(_) | Val::Double(_) | Val::String(_)
                )
            };
            if set.size() == Some(0) {
                return Ok(Node::Const(Val::Bool(false)));
            } else if set.items().all(is_primitive) {
                return Ok(Node::InSet(
                    Box::new(std::mem::replace(item, Node::Local(0))),
                    set.clone(),
                ));
            }
        }
        _ => {}
    }
    Ok(Node::Call {
        function,
        arguments,
        resolved,
    })
}

/// Runs `body` if the arguments match the pattern.
macro_rules! on {
    ($($pattern:pat $(if $guard:expr)? => $body:expr),+ $(,)?) => {
        |arguments| match arguments {
            $($pattern $(if $guard)? => $body,)+
            _ => $crate::cel::value::no_overload(),
        }
    };
}
use on;

/// The content of a [`Val::Opaque`] of one kind, or else the caller returns an error.
macro_rules! content {
    ($kind:ident, $value:expr) => {
        match $value.opaque() {
            Some($crate::cel::Opaque::$kind(content)) => content,
            _ => return $crate::cel::value::no_overload(),
        }
    };
}
use content;
