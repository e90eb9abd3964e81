//! Operators and library functions.

use crate::cel::{self, CallStyle};
use crate::kubernetes::Release;

/// A binary operator whose result is absent if either side is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operator {
    /// Of numbers, times and bytes. Text and lists have [`super::ExprKind::Concat`].
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
}

impl Operator {
    pub(crate) fn symbol(self) -> &'static str {
        self.spellings().0
    }

    /// The library function that CEL has behind it.
    pub(crate) fn function(self) -> Function {
        Function(self.spellings().1)
    }

    fn spellings(self) -> (&'static str, &'static str) {
        match self {
            Self::Add => ("+", "_+_"),
            Self::Subtract => ("-", "_-_"),
            Self::Multiply => ("*", "_*_"),
            Self::Divide => ("/", "_/_"),
            Self::Remainder => ("%", "_%_"),
            Self::Less => ("<", "_<_"),
            Self::LessOrEqual => ("<=", "_<=_"),
            Self::Greater => (">", "_>_"),
            Self::GreaterOrEqual => (">=", "_>=_"),
            Self::In => ("in", "@in"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum LogicOp {
    And,
    Or,
}

impl LogicOp {
    /// The value of one operand that settles the result.
    pub(crate) fn decisive(self) -> bool {
        self == Self::Or
    }
}

/// A function of Kubernetes' CEL library, or one that `codegen` writes out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Function(&'static str);

macro_rules! known_functions {
    ($($constant:ident = $name:literal,)*) => {
        /// Those that the compiler itself calls or looks for.
        impl Function {
            $(pub(crate) const $constant: Self = Self($name);)*
            #[cfg(test)]
            const KNOWN: &[Self] = &[$(Self::$constant,)*];
        }
    };
}

known_functions! {
    ADD_QUANTITY = "add",
    AS_FLOAT = "asApproximateFloat",
    BYTES = "bytes",
    COMPARE_TO = "compareTo",
    CONTAINS = "contains",
    DATETIME_FORMAT = "format.datetime",
    DISTINCT = "distinct",
    DOUBLE = "double",
    DURATION = "duration",
    DYN = "dyn",
    ENDS_WITH = "endsWith",
    EQUALS = "_==_",
    ESCAPE_KEY = "jsonpatch.escapeKey",
    FIND = "find",
    FIRST = "first",
    FORMAT = "format",
    HAS_VALUE = "hasValue",
    INDEX_OF = "indexOf",
    INT = "int",
    IS_CIDR = "isCIDR",
    IS_GREATER_THAN = "isGreaterThan",
    IS_IP = "isIP",
    IS_LESS_THAN = "isLessThan",
    IS_QUANTITY = "isQuantity",
    IS_SEMVER = "isSemver",
    IS_URL = "isURL",
    JOIN = "join",
    LAST = "last",
    MATCHES = "matches",
    MAX = "max",
    MIN = "min",
    NEGATE = "-_",
    QUANTITY = "quantity",
    REPLACE = "replace",
    SEMVER = "semver",
    SIGN = "sign",
    SIZE = "size",
    SORT = "sort",
    SPLIT = "split",
    STARTS_WITH = "startsWith",
    STRING = "string",
    SUBSTRING = "substring",
    SUBTRACT_QUANTITY = "sub",
    SUM = "sum",
    TYPE = "type",
    VALIDATE = "validate",
    VALUE = "value",
}

/// What Kubernetes cannot do with quantities. An amount is a parsed quantity, and a list of amounts
/// may also hold their text or numbers. None of these fails.
impl Function {
    /// An amount as text that reads well, and parses to the same amount.
    pub(crate) const AMOUNT_TEXT: Self = Self("@text");
    /// The double that is nearest to an amount.
    pub(crate) const AMOUNT_VALUE: Self = Self("@value");
    /// An amount as an int, rounded away from zero.
    pub(crate) const AMOUNT_CEILING: Self = Self("@ceiling");
    pub(crate) const AMOUNT_IS_WHOLE: Self = Self("@isWhole");
    /// The amount for a double: to the nano below a million, to the milli below 1e12, else whole.
    pub(crate) const NEAREST_AMOUNT: Self = Self("@nearest");
    /// The quotient of two amounts' values, of which the second is not zero.
    pub(crate) const AMOUNT_RATIO: Self = Self("@ratio");
    /// A double as text, in plain digits where CEL would write `1.048576e+06`.
    pub(crate) const DECIMAL_TEXT: Self = Self("@decimal");
    pub(crate) const AMOUNTS_SUM: Self = Self("@sum");
    /// An item of a list that has some, as it stands there.
    pub(crate) const AMOUNTS_MIN: Self = Self("@min");
    pub(crate) const AMOUNTS_MAX: Self = Self("@max");
    pub(crate) const AMOUNTS_ARE_SORTED: Self = Self("@isSorted");
    /// Whether two values are equal but for how their quantities are spelt. The type of a third
    /// argument says where those are.
    pub(crate) const SAME_AMOUNTS: Self = Self("@same");
}

impl Function {
    /// Its argument, with nothing in it that the server reads by reflection.
    pub(crate) const UNWRAPPED: Self = Self("@unwrapped");

    /// CEL's `authorizer` and `authorizer.requestResource`. Their argument is the request's user,
    /// which tells the analyses what the answers depend on.
    pub(crate) const AUTHORIZER: Self = Self("@authorizer");
    pub(crate) const REQUEST_RESOURCE: Self = Self("@requestResource");

    pub(crate) fn is_authorizer(self) -> bool {
        matches!(self, Self::AUTHORIZER | Self::REQUEST_RESOURCE)
    }

    /// Whether `codegen` writes it out.
    pub(crate) fn is_own(self) -> bool {
        self.0.starts_with('@') && self.definition().is_none()
    }
}

impl Function {
    /// In any release.
    pub(crate) fn named(name: &str) -> Option<Self> {
        cel::Function::named(name).map(|function| Self(function.name))
    }

    /// Those that rules may call. Emitted CEL stays within what the oldest release accepts.
    pub(crate) fn for_rules() -> impl Iterator<Item = Self> {
        let all = cel::Function::all().map(|function| Self(function.name));
        all.filter(|function| function.is_for_rules())
    }

    pub(crate) fn is_for_rules(self) -> bool {
        let in_oldest = self
            .definition()
            .is_some_and(|function| function.is_in(Release::OLDEST));
        in_oldest && self != Self::ESCAPE_KEY
    }

    pub(crate) fn name(self) -> &'static str {
        self.0
    }

    fn definition(self) -> Option<&'static cel::Function> {
        cel::Function::named(self.0)
    }

    /// The type of the result, if it can be called with arguments of these types.
    pub(crate) fn result_type(
        self,
        style: CallStyle,
        arguments: &[cel::Type],
    ) -> Option<cel::Type> {
        let mut known = cel::Substitution::default();
        let (result, _) = self.definition()?.resolve(style, arguments, &mut known)?;
        Some(known.finish(&result))
    }

    /// What the server would give for these arguments, or why it would fail.
    pub(crate) fn evaluate(self, arguments: &[cel::Val]) -> Result<cel::Val, String> {
        match self.definition() {
            Some(function) => function.call(arguments).map_err(|fault| fault.to_string()),
            None => Err(format!("there is no function `{}`", self.0)),
        }
    }

    /// The ways to call it, for messages.
    pub(crate) fn usage(self) -> String {
        let usages = self.definition().into_iter().flat_map(cel::Function::usage);
        usages.collect::<Vec<_>>().join(", ")
    }

    /// Whether it converts its one argument to another type.
    pub(crate) fn is_conversion(self) -> bool {
        matches!(
            self.0,
            "int" | "uint" | "double" | "bool" | "duration" | "timestamp"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_library_has_every_function_that_the_compiler_names() {
        for function in Function::KNOWN {
            assert_eq!(Function::named(function.name()), Some(*function));
        }
    }
}
