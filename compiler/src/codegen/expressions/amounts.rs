//! What the server's library cannot do with quantities, from what it can.
//!
//! It adds and compares exactly, but its only way out of a quantity is a double that may be wrong
//! in the last digits. So that double gives a whole number near the amount, and an exact
//! subtraction gives the small rest. CEL cannot catch an overflow, so amounts stop at [`LARGEST`].

use super::same_amounts::same;
use super::{Generator, Local};
use crate::codegen::Generated;
use crate::codegen::comparisons::has_nulls;
use crate::codegen::tree::{Cel, Node};
use crate::diagnostic::InternalError;
use crate::ir::{CallStyle, Expr, Facts, Function, LoopVariables, Operator, Ty, Variable};

/// A little less than 2^63.
const LARGEST: f64 = 9e18;
const LARGEST_TEXT: &str = "9E";
/// Below this, a double holds an amount to the nano.
const SMALL: f64 = 1e6;
/// Below this, a double holds an amount to the milli.
const MEDIUM: f64 = 1e12;
const NANOS: i64 = 1_000_000_000;
const NANOS_PER_MILLI: i64 = 1_000_000;
/// From the largest.
const UNITS: [(i64, &str); 11] = [
    (1 << 50, "Pi"),
    (1_000_000_000_000_000, "P"),
    (1 << 40, "Ti"),
    (1_000_000_000_000, "T"),
    (1 << 30, "Gi"),
    (1_000_000_000, "G"),
    (1 << 20, "Mi"),
    (1_000_000, "M"),
    (1 << 10, "Ki"),
    (1000, "k"),
    (1, ""),
];

impl Generator<'_> {
    pub(super) fn amount_call(
        &mut self,
        function: Function,
        arguments: &[Expr],
        facts: &Facts,
    ) -> Generated {
        let outer = self.locals.len();
        // Other values of one type are compared as they would be if they were plain.
        let reflection_shows = arguments
            .iter()
            .any(|each| matches!(each.ty, Ty::Any) || has_nulls(&each.ty));
        let mut uses = Vec::new();
        let mut bindings = Vec::new();
        for (argument, mut cel) in arguments.iter().zip(self.values(arguments, facts)?) {
            let is_short = matches!(*cel.node, Node::Word(_) | Node::Literal(_));
            if function == Function::SAME_AMOUNTS {
                // A literal has a type of its own, in which most fields do not fit.
                cel = cel.dynamic();
            }
            let stand_in = Variable::new("argument", argument.ty.clone());
            let reflected = self.reflected(argument).filter(|_| reflection_shows);
            self.locals.push(Local {
                variable: stand_in.clone(),
                cel,
                reflected,
            });
            if is_short || function == Function::NEAREST_AMOUNT {
                uses.push(stand_in.expr());
            } else {
                let name = if argument.ty.is_list() { "items" } else { "q" };
                let variable = Variable::new(name, argument.ty.clone());
                uses.push(variable.expr());
                bindings.push((variable, stand_in.expr()));
            }
        }
        let body = expanded(function, &uses).ok_or_else(|| {
            InternalError::new(format!("`{}` has wrong arguments", function.name()))
        })?;
        let bound = bindings.into_iter().rfold(body, |body, (variable, value)| {
            if body.mentions(&variable) {
                value.bound_to(variable, body)
            } else {
                body
            }
        });
        let cel = self.value(&bound, &Facts::default());
        self.locals.truncate(outer);
        cel
    }
}

/// The server's `add` and `sub` also change the quantity that they are called on, if it is as large
/// as `100Ti` or written like `1.5Gi`. So that must be a new one, which nothing else can see.
pub(super) fn unshared(amount: Cel) -> Cel {
    if matches!(
        *amount.node,
        Node::Call {
            name: "quantity" | "add" | "sub",
            ..
        }
    ) {
        return amount;
    }
    let zero = Cel::call(
        Function::QUANTITY,
        CallStyle::Function,
        vec![Cel::text("0")],
    );
    Cel::call(
        Function::ADD_QUANTITY,
        CallStyle::Method,
        vec![zero, amount],
    )
}

/// The call in plain CEL, which may use each argument many times. None for wrong arguments.
fn expanded(function: Function, arguments: &[Expr]) -> Option<Expr> {
    Some(match (function, arguments) {
        (Function::AMOUNT_TEXT, [amount]) => text(amount),
        (Function::AMOUNT_VALUE, [amount]) => value(amount),
        (Function::AMOUNT_CEILING, [amount]) => ceiling(amount),
        (Function::AMOUNT_IS_WHOLE, [amount]) => is_whole(amount),
        (Function::NEAREST_AMOUNT, [number]) => nearest(number),
        (Function::AMOUNT_RATIO, [dividend, divisor]) => ratio(dividend, divisor),
        (Function::DECIMAL_TEXT, [number]) => decimal_text(number),
        (Function::AMOUNTS_SUM, [list]) => sum(list),
        (Function::AMOUNTS_MIN, [list]) => extreme(list, Function::MIN),
        (Function::AMOUNTS_MAX, [list]) => extreme(list, Function::MAX),
        (Function::AMOUNTS_ARE_SORTED, [list]) => is_sorted(list),
        (Function::SAME_AMOUNTS, [a, b, sample]) => same(a, b, &sample.ty),
        _ => return None,
    })
}

fn operate(left: &Expr, op: Operator, right: Expr) -> Expr {
    Expr::binary(op, left.clone(), right, left.ty.clone())
}

fn to_int(number: Expr) -> Expr {
    Expr::call(Function::INT, vec![number], Ty::Int)
}

fn to_double(number: Expr) -> Expr {
    Expr::call(Function::DOUBLE, vec![number], Ty::Double)
}

/// An item of a list of amounts, in whichever form it has there.
pub(super) fn parsed(item: &Expr) -> Expr {
    match item.ty {
        Ty::Cel(_) => item.clone(),
        Ty::Quantity { valid: true } | Ty::String => item.parsed_as_quantity(),
        _ => item.stringified().parsed_as_quantity(),
    }
}

/// The server makes NaN of `0e400`, but not of its copy.
fn approximate(amount: &Expr) -> Expr {
    let zero = Expr::text("0").parsed_as_quantity();
    float(&zero.plus_amount(amount.clone()))
}

fn float(amount: &Expr) -> Expr {
    amount.method(Function::AS_FLOAT, Vec::new(), Ty::Double)
}

/// CEL has no rounding, but doubles near 6e15 have no fraction. For numbers up to 1e15.
fn rounded(number: &Expr) -> Expr {
    let shifted = operate(number, Operator::Add, Expr::double(6e15));
    operate(&shifted, Operator::Subtract, Expr::double(6e15))
}

fn rounded_nanos(number: &Expr) -> Expr {
    rounded(&operate(number, Operator::Multiply, Expr::double(1e9)))
}

fn is_within(number: &Expr, limit: f64) -> Expr {
    let square = operate(number, Operator::Multiply, number.clone());
    square.compare(Operator::Less, Expr::double(limit * limit))
}

/// The limit stands first, since `min` keeps the first where the other is NaN.
fn clamped(number: Expr, limit: f64) -> Expr {
    let pick = |function, bound, number| {
        Expr::list(vec![Expr::double(bound), number]).method(function, Vec::new(), Ty::Double)
    };
    pick(Function::MAX, -limit, pick(Function::MIN, limit, number))
}

fn is_negative(number: &Expr) -> Expr {
    number.compare(Operator::Less, Expr::int(0))
}

fn is_zero(number: &Expr) -> Expr {
    number.equals(&Expr::int(0))
}

/// `exactly` is given whole units and nanos that add up to the amount, and have its sign. The nanos
/// may make several units. `beyond` has the results for an amount that is too low and too high.
fn split(amount: &Expr, beyond: [Expr; 2], exactly: impl FnOnce(&Expr, &Expr) -> Expr) -> Expr {
    approximate(amount).bind("about", |about| {
        // Nearer to zero by more than the double can be wrong.
        let less = operate(about, Operator::Multiply, Expr::double(1.0 - 1e-15));
        let in_range = to_int(less).bind("whole", |whole| {
            let rest = float(&amount.minus_amount(whole.clone()));
            to_int(rounded_nanos(&rest)).bind("nanos", |nanos| exactly(whole, nanos))
        });
        let [too_low, too_high] = beyond;
        let is_low = about.compare(Operator::Less, Expr::double(0.0));
        let out_of_range = Expr::choose(is_low, too_low, too_high);
        Expr::choose(is_within(about, LARGEST), in_range, out_of_range)
    })
}

/// Away from zero, as Kubernetes' `Value()`.
fn ceiling(amount: &Expr) -> Expr {
    let beyond = [-LARGEST, LARGEST].map(|limit| Expr::int(limit as i64));
    split(amount, beyond, |whole, nanos| {
        let nearly_one = Expr::choose(
            is_negative(nanos),
            Expr::int(1 - NANOS),
            Expr::int(NANOS - 1),
        );
        let raised = operate(nanos, Operator::Add, nearly_one);
        let units = operate(&raised, Operator::Divide, Expr::int(NANOS));
        operate(whole, Operator::Add, units)
    })
}

/// The server's `isInteger` asks how the amount is held, and says no to `100Ti` and `1.5Gi`.
fn is_whole(amount: &Expr) -> Expr {
    split(amount, [false, false].map(Expr::truth), |_, nanos| {
        is_zero(&operate(nanos, Operator::Remainder, Expr::int(NANOS)))
    })
}

/// The nearest double, so that `700m` is 0.7.
fn value(amount: &Expr) -> Expr {
    approximate(amount).bind("about", |about| {
        let small = operate(&rounded_nanos(about), Operator::Divide, Expr::double(1e9));
        let large = to_int(clamped(about.clone(), LARGEST)).bind("whole", |whole| {
            // Infinity would lead to NaN, which cannot be compared.
            let rest = clamped(float(&amount.minus_amount(whole.clone())), 1e99);
            operate(&to_double(whole.clone()), Operator::Add, rest)
        });
        Expr::choose(is_within(about, SMALL), small, large)
    })
}

/// Keeps fewer digits than a double has, which drops the error of a product such as 0.1 * 1.1.
fn nearest(number: &Expr) -> Expr {
    clamped(number.clone(), LARGEST).bind("x", |number| {
        let coarse = Expr::choose(
            is_within(number, MEDIUM),
            Expr::double(1e3),
            Expr::double(1.0),
        );
        let steps = Expr::choose(is_within(number, SMALL), Expr::double(1e9), coarse);
        steps.bind("steps", |steps| {
            let whole = to_int(number.clone());
            let fraction = operate(number, Operator::Subtract, to_double(whole.clone()));
            let counted = rounded(&operate(&fraction, Operator::Multiply, steps.clone()));
            parsed(&operate(&counted, Operator::Divide, steps.clone())).plus_amount(whole)
        })
    })
}

/// Of two values. In doubles 2.1 / 0.7 is more than 3, and in whole nanos it is not.
fn ratio(dividend: &Expr, divisor: &Expr) -> Expr {
    Expr::choose(
        Expr::all([is_within(dividend, SMALL), is_within(divisor, SMALL)]),
        operate(
            &rounded_nanos(dividend),
            Operator::Divide,
            rounded_nanos(divisor),
        ),
        operate(dividend, Operator::Divide, divisor.clone()),
    )
}

/// CEL gives a number an exponent from a million up. It stays where the number is no int any more.
fn decimal_text(number: &Expr) -> Expr {
    let written = number.stringified();
    let plain = to_int(number.clone()).stringified().bind("whole", |whole| {
        let without_point = vec![Expr::text("."), Expr::text("")];
        let digits = written
            .method(Function::REPLACE, without_point, Ty::String)
            .method(Function::FIND, vec![Expr::text("^[^e]*")], Ty::String);
        let fraction = digits.method(Function::SUBSTRING, vec![whole.length()], Ty::String);
        Expr::choose(
            to_double(to_int(number.clone())).equals(number),
            whole.clone(),
            Expr::concat([whole.clone(), Expr::text("."), fraction], Ty::String),
        )
    });
    Expr::choose(written.matches("e[+](0.|1[0-7])$"), plain, written.clone())
}

fn text(amount: &Expr) -> Expr {
    let beyond = [&format!("-{LARGEST_TEXT}"), LARGEST_TEXT].map(Expr::text);
    split(amount, beyond, |whole, nanos| {
        let carried = operate(nanos, Operator::Divide, Expr::int(NANOS));
        operate(whole, Operator::Add, carried).bind("units", |units| {
            let rest = operate(nanos, Operator::Remainder, Expr::int(NANOS));
            rest.bind("rest", |rest| {
                Expr::choose(is_zero(rest), with_unit(units), with_fraction(units, rest))
            })
        })
    })
}

/// In the largest unit that divides it.
fn with_unit(units: &Expr) -> Expr {
    let sizes = Expr::list(UNITS.map(|(size, _)| Expr::int(size)).into());
    let suffixes = Expr::list(UNITS.map(|(_, suffix)| Expr::text(suffix)).into());
    let each = LoopVariables::of_values(&sizes, "i", "size");
    let count = operate(units, Operator::Divide, each.item.expr());
    let suffix = suffixes.known(each.key.expr(), Ty::String);
    let spellings = each.collect(
        is_zero(&operate(units, Operator::Remainder, each.item.expr())),
        Expr::concat([count.stringified(), suffix], Ty::String),
    );
    let best = spellings.known(Expr::int(0), Ty::String);
    Expr::choose(is_zero(units), Expr::text("0"), best)
}

/// Like `1500m`, or like `858993459.2` and `0.0005` where millis would not read well.
fn with_fraction(units: &Expr, nanos: &Expr) -> Expr {
    let suits_millis = Expr::all([
        is_zero(&operate(
            nanos,
            Operator::Remainder,
            Expr::int(NANOS_PER_MILLI),
        )),
        is_zero(&operate(units, Operator::Divide, Expr::int(10_000))),
    ]);
    let millis = operate(
        &operate(units, Operator::Multiply, Expr::int(1000)),
        Operator::Add,
        operate(nanos, Operator::Divide, Expr::int(NANOS_PER_MILLI)),
    );
    let before_point = Expr::choose(
        Expr::all([is_zero(units), is_negative(nanos)]),
        Expr::text("-0"),
        units.stringified(),
    );
    // The leading 1 keeps the zeros after the point.
    let padded = Expr::choose(
        is_negative(nanos),
        operate(&Expr::int(NANOS), Operator::Subtract, nanos.clone()),
        operate(&Expr::int(NANOS), Operator::Add, nanos.clone()),
    );
    let after_point = padded
        .stringified()
        .method(Function::SUBSTRING, vec![Expr::int(1)], Ty::String)
        .method(Function::FIND, vec![Expr::text(".*[1-9]")], Ty::String);
    Expr::choose(
        suits_millis,
        Expr::concat([millis.stringified(), Expr::text("m")], Ty::String),
        Expr::concat([before_point, Expr::text("."), after_point], Ty::String),
    )
}

/// CEL has no fold, so the whole parts and the nanos are summed apart, as numbers.
fn sum(list: &Expr) -> Expr {
    let each = LoopVariables::of_values(list, "i", "item");
    let amount = parsed(&each.item.expr());
    let pairs = each.map(
        to_int(clamped(approximate(&amount), LARGEST)).bind("whole", |whole| {
            let rest = clamped(float(&amount.minus_amount(whole.clone())), SMALL);
            Expr::list(vec![to_double(whole.clone()), rounded_nanos(&rest)])
        }),
    );
    pairs.bind("parts", |pairs| {
        let [wholes, nanos] = [0, 1].map(|position| {
            let pair = LoopVariables::of_values(pairs, "i", "part");
            let column = pair.map(pair.item.expr().known(Expr::int(position), Ty::Double));
            to_int(clamped(column.sum_of_doubles(), LARGEST))
        });
        Expr::concat([nanos.stringified(), Expr::text("n")], Ty::String)
            .parsed_as_quantity()
            .plus_amount(wholes)
    })
}

/// The item whose `measure` is the least or the greatest.
fn item_by(list: &Expr, pick: Function, measure: impl FnOnce(&Expr) -> Expr) -> Expr {
    let each = LoopVariables::of_values(list, "i", "item");
    let measures = each.map(measure(&parsed(&each.item.expr())));
    measures.bind("sizes", |measures| {
        let best = measures.method(pick, Vec::new(), Ty::Double);
        let position = measures.method(Function::INDEX_OF, vec![best], Ty::Int);
        list.known(position, each.item.ty.clone())
    })
}

/// Doubles cannot tell close amounts apart, but can tell their distances from the first guess.
fn extreme(list: &Expr, pick: Function) -> Expr {
    parsed(&item_by(list, pick, approximate)).bind("guess", |guess| {
        item_by(list, pick, |amount| {
            approximate(&amount.minus_amount(guess.clone()))
        })
    })
}

fn is_sorted(list: &Expr) -> Expr {
    let each = LoopVariables::of_values(list, "i", "item");
    let before = operate(&each.key.expr(), Operator::Subtract, Expr::int(1));
    let previous = parsed(&list.known(before, each.item.ty.clone()));
    let falls = previous.satisfies(Function::IS_GREATER_THAN, vec![parsed(&each.item.expr())]);
    each.all(Expr::some([is_zero(&each.key.expr()), falls.not()]))
}
