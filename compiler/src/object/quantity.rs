//! Resource quantities, with the parsing, rounding and printing of
//! `k8s.io/apimachinery/pkg/api/resource`.

use std::cmp::Ordering;
use std::fmt;

use num_bigint::{BigInt, Sign};

use super::Str;

const NOT_A_QUANTITY: &str =
    "quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'";
const BAD_SUFFIX: &str = "unable to parse quantity's suffix";
const TOO_LARGE: &str = "the quantity has more digits than admitc supports";
const MAX_DIGITS: usize = 2000;
const NANO: i32 = -9;
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Notation {
    Decimal,
    Binary,
    Exponent,
}

/// `digits` times ten to the power of `scale`.
#[derive(Clone, Debug)]
pub(crate) struct Quantity {
    digits: BigInt,
    scale: i32,
    notation: Notation,
    /// Whether the server would hold it in an int64. Only such a quantity counts as an integer in
    /// CEL.
    compact: bool,
    /// The server keeps a spelling that looks canonical to it, such as `1.500`.
    spelling: Option<Str>,
}

fn power_of_ten(exponent: i32) -> BigInt {
    BigInt::from(10).pow(exponent.unsigned_abs())
}

/// Digits always parse. Too many of them give infinity.
fn nearest_float(integer: &BigInt) -> f64 {
    integer.to_string().parse().unwrap_or(f64::NAN)
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

fn read_suffix(suffix: &str) -> Result<(Notation, i32), &'static str> {
    if let Some(index) = DECIMAL_SUFFIXES.iter().position(|known| *known == suffix) {
        return Ok((Notation::Decimal, index as i32 * 3 + NANO));
    }
    if let Some(index) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
        return Ok((Notation::Binary, index as i32 * 10));
    }
    let number = suffix.trim_start_matches(|c| "eEinumkKMGTP".contains(c));
    if !split_digits(number.strip_prefix(['+', '-']).unwrap_or(number))
        .1
        .is_empty()
    {
        return Err(NOT_A_QUANTITY);
    }
    match suffix
        .strip_prefix(['e', 'E'])
        .and_then(|exponent| exponent.parse::<i64>().ok())
    {
        Some(exponent) if exponent.unsigned_abs() > MAX_DIGITS as u64 => Err(TOO_LARGE),
        Some(exponent) => Ok((Notation::Exponent, exponent as i32)),
        None => Err(BAD_SUFFIX),
    }
}

impl Quantity {
    /// A shortcut for the usual spellings, such as `128Mi`. False says nothing.
    pub(crate) fn is_plainly_canonical(text: &str) -> bool {
        let (digits, suffix) = split_digits(text);
        (1..=3).contains(&digits.len())
            && !digits.starts_with('0')
            && matches!(suffix, "" | "m" | "M" | "G" | "Mi" | "Gi")
    }

    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        if text.is_empty() {
            return Err(NOT_A_QUANTITY);
        }
        if text.len() > MAX_DIGITS {
            return Err(TOO_LARGE);
        }
        let (written_whole, rest) = split_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let whole = match written_whole.trim_start_matches('0') {
            "" => "0",
            digits => digits,
        };
        let (notation, exponent) = read_suffix(suffix)?;
        let shifted = [whole, fraction].concat();
        let written: BigInt = shifted.parse().map_err(|_| NOT_A_QUANTITY)?;
        let places = fraction.len() as i32;

        let magnitude;
        let scale;
        let compact;
        let looks_canonical;
        if notation == Notation::Binary {
            magnitude = &written << exponent;
            scale = -places;
            // The server's own estimate of whether it fits, at three digits for each ten bits.
            compact = fraction.is_empty() && whole.len() as i32 + exponent * 3 / 10 <= 14;
            looks_canonical = written.trailing_zeros().is_some_and(|zeros| zeros < 3);
        } else {
            magnitude = written;
            scale = exponent - places;
            compact = shifted.len() <= 18 && scale >= NANO;
            looks_canonical =
                scale % 3 == 0 && !shifted.ends_with("000") && !shifted.starts_with('0');
        }
        if !compact && written_whole.is_empty() && fraction.is_empty() {
            return Err("unable to parse numeric part of quantity");
        }
        let spelling = (compact && looks_canonical).then(|| text.into());
        let mut quantity = Self {
            digits: magnitude,
            scale,
            notation,
            compact,
            spelling,
        };
        if !compact {
            quantity.round_up(NANO);
            // The server holds it in nano units, which shows in its float.
            if quantity.sign() != 0 {
                quantity.digits = quantity.digits_at(NANO);
                quantity.scale = NANO;
            }
            if notation == Notation::Binary && quantity > Self::from(i64::MAX) {
                quantity.digits = i64::MAX.into();
                quantity.scale = 0;
            }
        }
        if text.starts_with('-') {
            quantity.digits = -quantity.digits;
        }
        Ok(quantity)
    }

    /// Rounds away from zero to a multiple of ten to the power of `scale`.
    pub(crate) fn round_up(&mut self, scale: i32) {
        if self.scale < scale {
            let unit = power_of_ten(scale - self.scale);
            let inexact = &self.digits % &unit != BigInt::ZERO;
            self.digits = &self.digits / unit + if inexact { self.sign() } else { 0 };
            self.scale = scale;
            self.spelling = self.spelling.take().filter(|_| !inexact);
        }
    }

    pub(crate) fn sign(&self) -> i64 {
        match self.digits.sign() {
            Sign::Minus => -1,
            Sign::NoSign => 0,
            Sign::Plus => 1,
        }
    }

    /// Whether the server holds it in 64 bits.
    pub(crate) fn is_compact(&self) -> bool {
        self.compact
    }

    /// The digits at a scale no larger than this quantity's own.
    fn digits_at(&self, scale: i32) -> BigInt {
        &self.digits * power_of_ten(self.scale - scale)
    }

    /// As the server's `AsInt64`, which gives nothing for `1000m`.
    pub(crate) fn as_integer(&self) -> Option<i64> {
        if !self.compact || self.scale < 0 {
            return None;
        }
        self.digits_at(0).try_into().ok()
    }

    pub(crate) fn as_float(&self) -> f64 {
        // The server multiplies two floats.
        let digits = nearest_float(&self.digits);
        let power = nearest_float(&power_of_ten(self.scale));
        digits * if self.scale < 0 { 1.0 / power } else { power }
    }

    pub(crate) fn plus(&self, other: &Self) -> Self {
        let scale = match (self.sign(), other.sign()) {
            (_, 0) => self.scale,
            (0, _) => other.scale,
            _ => self.scale.min(other.scale),
        };
        let digits = self.digits_at(scale) + other.digits_at(scale);
        let compact = self.compact && other.compact && i64::try_from(&digits).is_ok();
        let notation = if self.sign() == 0 {
            other.notation
        } else {
            self.notation
        };
        Self {
            digits,
            scale,
            notation,
            compact,
            spelling: None,
        }
    }

    /// The double that is nearest to it, which the server's own is not always.
    pub(crate) fn value(&self) -> f64 {
        let scientific = format!("{}e{}", self.digits, self.scale);
        scientific.parse().unwrap_or(f64::NAN)
    }

    pub(crate) fn times(&self, factor: i64) -> Self {
        Self {
            digits: &self.digits * factor,
            compact: false,
            spelling: None,
            ..self.clone()
        }
    }

    pub(crate) fn negated(&self) -> Self {
        Self {
            digits: -&self.digits,
            spelling: None,
            ..self.clone()
        }
    }
}

impl From<i64> for Quantity {
    fn from(value: i64) -> Self {
        Self {
            digits: value.into(),
            scale: 0,
            notation: Notation::Exponent,
            compact: true,
            spelling: None,
        }
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        let scale = self.scale.min(other.scale);
        self.digits_at(scale).cmp(&other.digits_at(scale))
    }
}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Quantity {}

/// The canonical form.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(spelling) = &self.spelling {
            return f.write_str(spelling);
        }
        if self.sign() == 0 {
            return f.write_str("0");
        }
        let mut digits = self.digits.clone();
        let mut scale = self.scale;
        while &digits % 10 == BigInt::ZERO {
            digits /= 10;
            scale += 1;
        }
        if self.notation == Notation::Binary && scale >= 0 {
            let whole = &digits * power_of_ten(scale);
            if whole.bits() > 10
                && let Some(zeros) = whole.trailing_zeros()
            {
                let steps = zeros as usize / 10;
                return write!(
                    f,
                    "{}{}",
                    whole >> (steps * 10),
                    suffix(&BINARY_SUFFIXES, steps)
                );
            }
        }
        let surplus = scale.rem_euclid(3);
        digits *= power_of_ten(surplus);
        scale -= surplus;
        if self.notation == Notation::Exponent && scale != 0 {
            return write!(f, "{digits}e{scale}");
        }
        let steps = ((scale - NANO) / 3) as usize;
        write!(f, "{digits}{}", suffix(&DECIMAL_SUFFIXES, steps))
    }
}

/// Past the largest suffix there is none, as in apimachinery's `CanonicalizeBytes`.
fn suffix(suffixes: &[&'static str], steps: usize) -> &'static str {
    suffixes.get(steps).copied().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prints_the_canonical_form() {
        let cases = [
            ("1000m", "1"),
            ("0.5", "500m"),
            ("1024Mi", "1Gi"),
            ("0.5Gi", "512Mi"),
            ("1000000", "1M"),
            ("1048576", "1048576"),
            ("1e3", "1e3"),
            ("1.500", "1.500"),
            ("-0.1Ki", "-102400m"),
            ("0Gi", "0"),
        ];
        for (written, canonical) in cases {
            assert_eq!(
                Quantity::parse(written).unwrap().to_string(),
                canonical,
                "{written}"
            );
        }
    }

    #[test]
    fn refuses_other_units() {
        for written in ["", "1GB", "1 Gi", "1gi", "1e", "1.2.3", "1e999999999"] {
            assert!(Quantity::parse(written).is_err(), "{written}");
        }
    }

    #[test]
    fn what_is_plainly_canonical_prints_as_it_is_written() {
        let mut plain = 0;
        for number in 0..2100 {
            for suffix in DECIMAL_SUFFIXES.iter().chain(&BINARY_SUFFIXES) {
                let text = format!("{number}{suffix}");
                if Quantity::is_plainly_canonical(&text) {
                    assert_eq!(Quantity::parse(&text).unwrap().to_string(), text);
                    plain += 1;
                }
            }
        }
        assert!(plain > 5000);
    }
}
