//! When a library function has an answer. CEL cannot catch an error, so each is foreseen.

use crate::ir::{Expr, Function, Operator, Ty};

/// Conversions of text, and the text that each is sure to take. The limits on the digits keep the
/// number within its type.
const TEXT_FORMS: [(&str, &str); 5] = [
    ("int", "^[+-]?0*[0-8]?[0-9]{1,18}$"),
    ("uint", "^0*[0-9]{1,19}$"),
    (
        "double",
        "^[+-]?([0-9]{1,99}([.][0-9]*)?|[.][0-9]+)([eE][+-]?[0-9]{1,2})?$",
    ),
    ("bool", "^([01tTfF]|[tT]rue|TRUE|[fF]alse|FALSE)$"),
    (
        "duration",
        "^[+-]?(0|(([0-9]{1,5}h|[0-9]{1,9}(ns|us|µs|ms|s)|[0-9]{1,7}m)\
         |[0-9]{0,5}[.][0-9]+(ns|us|µs|ms|s|m|h)){1,6})$",
    ),
];
const TIMESTAMP_FORM: &str =
    "^[1-8][0-9]{3}-[0-9-]{5}T[0-9:]{8}([.][0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$";
const NOT_BLANK: &str = "[!-~]";
const DNS_LABEL: &str = "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$";
const DNS_SUBDOMAIN: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";
/// A little less than 2^63.
const INT_RANGE: f64 = 9e18;

pub(super) fn precondition(function: Function, arguments: &[Expr]) -> Expr {
    let name = function.name();
    if let [text] = arguments
        && text.ty.is_text()
        && let Some((_, form)) = TEXT_FORMS
            .iter()
            .find(|(conversion, _)| *conversion == name)
    {
        return text.matches(form);
    }
    match (name, arguments) {
        ("timestamp", [text]) if text.ty.is_text() => is_timestamp(text),
        ("int", [number]) if matches!(number.ty, Ty::Double) => Expr::all([
            number.compare(Operator::Greater, Expr::double(-INT_RANGE)),
            number.compare(Operator::Less, Expr::double(INT_RANGE)),
        ]),
        ("uint", [number]) if matches!(number.ty, Ty::Int | Ty::Double) => is_not_negative(number),
        ("path" | "resource", [_, text]) => text.matches(NOT_BLANK),
        ("serviceAccount", [_, namespace, name]) => Expr::all([
            namespace.matches(DNS_LABEL),
            name.matches(DNS_SUBDOMAIN),
            name.length().compare(Operator::LessOrEqual, Expr::int(253)),
        ]),
        ("url", _) => passes(Function::IS_URL, arguments),
        ("cidr", _) => passes(Function::IS_CIDR, arguments),
        ("semver", _) => passes(Function::IS_SEMVER, arguments),
        ("ip" | "ip.isCanonical" | "containsIP", [.., text]) if text.ty.is_text() => {
            passes(Function::IS_IP, std::slice::from_ref(text))
        }
        ("containsCIDR", [_, text]) if text.ty.is_text() => {
            passes(Function::IS_CIDR, std::slice::from_ref(text))
        }
        ("min" | "max", [list]) => list.length().compare(Operator::Greater, Expr::int(0)),
        ("substring", [text, start, end]) if is_position(end, text) => {
            Expr::all([is_not_negative(start), is_within(end, start.clone(), text)])
        }
        ("charAt" | "substring" | "indexOf" | "lastIndexOf", [text, .., index])
            if is_position(index, text) =>
        {
            is_within(index, Expr::int(0), text)
        }
        (_, [_, divisor]) if divides(function) && matches!(divisor.ty, Ty::Int) => {
            divisor.equals(&Expr::int(0)).not()
        }
        // Only this gives NaN, which cannot be compared.
        (_, [dividend, divisor]) if divides(function) && matches!(divisor.ty, Ty::Double) => {
            Expr::some([divisor, dividend].map(|side| side.equals(&Expr::double(0.0)).not()))
        }
        _ => Expr::truth(true),
    }
}

fn divides(function: Function) -> bool {
    [Operator::Divide, Operator::Remainder]
        .map(Operator::function)
        .contains(&function)
}

fn passes(test: Function, arguments: &[Expr]) -> Expr {
    Expr::call(test, arguments.to_vec(), Ty::Bool).holds()
}

fn is_not_negative(number: &Expr) -> Expr {
    number.compare(Operator::GreaterOrEqual, Expr::int(0))
}

fn is_position(index: &Expr, text: &Expr) -> bool {
    matches!(index.ty, Ty::Int) && text.ty.is_text()
}

fn is_within(index: &Expr, least: Expr, text: &Expr) -> Expr {
    Expr::all([
        index.compare(Operator::GreaterOrEqual, least),
        index.compare(Operator::LessOrEqual, text.length()),
    ])
}

/// The pattern cannot tell whether a day exists, and the format takes more than `timestamp` does.
fn is_timestamp(text: &Expr) -> Expr {
    let format = Expr::call(Function::DATETIME_FORMAT, Vec::new(), Ty::Any);
    let faults = format.method(Function::VALIDATE, vec![text.clone()], Ty::Any);
    Expr::all([
        text.matches(TIMESTAMP_FORM),
        faults.satisfies(Function::HAS_VALUE, Vec::new()).not(),
    ])
}
