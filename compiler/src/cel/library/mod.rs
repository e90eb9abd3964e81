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
mod regex_dialect;
mod revisions;
mod strings;
mod time;
mod url;

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

pub(crate) use self::regex::GoRegex;
pub(crate) use authorizer::{AccessRequest, Authorizer, Check};
pub(super) use conversions::format_double;
pub(super) use format::{check_format_arguments, is_printable};
pub(super) use lists::{SORT_BY_KEYS, sorted_by};
pub(crate) use network::Cidr;
pub(crate) use quantities::Amount;
use strings::go_quote;
pub(crate) use time::{Timestamp, parse_timestamp};
pub(super) use time::{format_duration, format_timestamp};
pub(crate) use url::Url;

use super::cost::Cost;
use super::node::Dispatch;
use super::value::{Outcome, fail};
use super::{Environment, Fault, Node, Opaque, Place, Substitution, Type, Val};
use crate::kubernetes::{Feature, Lifetime, Release};

#[derive(Debug)]
pub(crate) struct Function {
    pub(crate) name: &'static str,
    /// Overloads, separated by `;`. `a.b c -> d` is a method of `a`, and `a b -> d` a plain
    /// function. `ORD` repeats an overload for each type that can be ordered. They are in the server's
    /// order, since the first that fits settles a type that is still unknown.
    signatures: &'static str,
    pub(super) cost: Cost,
    run: fn(&[Val]) -> Outcome,
    exception: Option<revisions::Exception>,
    /// The releases that accept it in a new policy.
    lifetime: Lifetime,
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
        exception: None,
        lifetime: Lifetime::ALWAYS,
    }
}

const ONE: Cost = Cost::Fixed(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CallStyle {
    /// `size(x)`
    Function,
    /// `x.size()`. The first argument is the receiver.
    Method,
}

struct Overload {
    style: CallStyle,
    parameters: Vec<Type>,
    result: Type,
}

struct Declared {
    function: &'static Function,
    /// What takes its place in the releases that have the feature.
    revised: Option<(Feature, Function)>,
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
    let mut functions = HashMap::new();
    for function in tables.into_iter().flatten() {
        let overloads = OnceLock::new();
        functions.insert(
            function.name,
            Declared {
                function,
                revised: revisions::revised(function),
                overloads,
            },
        );
    }
    functions
});

/// The types that `ORD` stands for.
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

fn parse_overloads(signatures: &str) -> Vec<Overload> {
    let mut overloads = Vec::new();
    for signature in signatures.split(';') {
        if signature.contains("ORD") {
            let spellings = ORDERED.map(|ordered| signature.replace("ORD", ordered));
            overloads.extend(spellings.iter().filter_map(|each| Overload::parse(each)));
        } else {
            overloads.extend(Overload::parse(signature));
        }
    }
    overloads
}

impl Overload {
    /// None without an arrow. A test shows that every signature of the tables has one.
    fn parse(signature: &str) -> Option<Self> {
        let (parameters, result) = signature.split_once("->")?;
        let words = parameters.split(['.', ' ']).filter(|word| !word.is_empty());
        Some(Self {
            style: if parameters.contains('.') {
                CallStyle::Method
            } else {
                CallStyle::Function
            },
            parameters: words.map(Type::parse).collect(),
            result: Type::parse(result.trim()),
        })
    }

    fn usage(&self, name: &str) -> String {
        let types: Vec<String> = self
            .parameters
            .iter()
            .map(|each| each.to_string().replace("dyn", "any"))
            .collect();
        match types.as_slice() {
            [target, rest @ ..] if self.style == CallStyle::Method => {
                format!("{target}.{name}({})", rest.join(", "))
            }
            all => format!("{name}({})", all.join(", ")),
        }
    }
}

impl Function {
    pub(crate) fn named(name: &str) -> Option<&'static Function> {
        FUNCTIONS.get(name).map(|declared| declared.function)
    }

    pub(crate) fn is_in(&self, release: Release) -> bool {
        release.is_within(self.lifetime)
    }

    pub(super) fn find(name: &str, environment: &Environment<'_>) -> Option<&'static Function> {
        let in_place = name != "jsonpatch.escapeKey" || environment.place == Place::Mutation;
        let declared = FUNCTIONS.get(name)?;
        let function = match &declared.revised {
            Some((feature, revised)) if environment.release.has(*feature) => revised,
            _ => declared.function,
        };
        (in_place && function.is_in(environment.release)).then_some(function)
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
        style: CallStyle,
        arguments: &[Type],
        types: &mut Substitution,
    ) -> Option<(Type, bool)> {
        let candidates = self
            .overloads()
            .iter()
            .filter(|each| each.style == style && each.parameters.len() == arguments.len());
        let results = candidates
            .filter_map(|overload| types.apply(arguments, &overload.parameters, &overload.result));
        results
            .map(|result| (result, true))
            .reduce(|(a, _), (b, _)| (if a == b { a } else { Type::Dyn }, false))
    }

    /// The ways to call it, for messages.
    pub(crate) fn usage(&self) -> Vec<String> {
        self.overloads()
            .iter()
            .map(|overload| overload.usage(self.name))
            .collect()
    }

    pub(crate) fn call(&self, arguments: &[Val]) -> Outcome {
        if let Some(exception) = self.exception
            && let Some(outcome) = exception(arguments)
        {
            return outcome;
        }
        (self.run)(arguments)
    }
}

/// Does what the server does to a call with constant arguments while it compiles. An error refuses
/// the policy.
pub(super) fn fold_call(
    function: &'static Function,
    mut arguments: Vec<Node>,
    dispatch: Dispatch,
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
        ("@in", [_, Node::Const(set)]) if dispatch == Dispatch::Static && set.is_list() => {
            if set.size() == Some(0) {
                return Ok(Node::Const(Val::Bool(false)));
            }
            if set.items().all(|item| is_primitive(&item)) {
                let set = set.clone();
                return Ok(Node::InSet(Box::new(arguments.swap_remove(0)), set));
            }
        }
        _ => {}
    }
    Ok(Node::Call {
        function,
        arguments,
        dispatch,
    })
}

fn is_primitive(value: &Val) -> bool {
    matches!(
        value,
        Val::Bool(_) | Val::Int(_) | Val::Uint(_) | Val::Double(_) | Val::String(_)
    )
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

#[cfg(test)]
mod tests {
    use super::{Function, Overload};

    #[test]
    fn every_signature_can_be_read() {
        for function in Function::all() {
            for signature in function.signatures.split(';') {
                assert!(Overload::parse(signature).is_some(), "{}", function.name);
            }
        }
    }
}
