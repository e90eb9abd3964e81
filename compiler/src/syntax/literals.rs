//! The values of string, bytes and number literals, which are spelt as in CEL.
//!
//! Each function takes a token that the grammar has matched.

use crate::cel::Val;

pub(super) struct BadLiteral {
    pub(super) message: String,
    pub(super) help: &'static str,
}

/// A string token, taken apart.
pub(super) struct Quoted<'a> {
    /// Between the quotes, as written.
    pub(super) content: &'a str,
    pub(super) is_triple: bool,
    is_raw: bool,
}

impl<'a> Quoted<'a> {
    pub(super) fn new(literal: &'a str) -> Self {
        let quoted = literal.trim_start_matches(['r', 'R']);
        let is_triple =
            quoted.len() >= 6 && (quoted.starts_with("\"\"\"") || quoted.starts_with("'''"));
        let width = if is_triple { 3 } else { 1 };
        Self {
            content: &quoted[width..quoted.len() - width],
            is_triple,
            is_raw: quoted.len() < literal.len(),
        }
    }
}

/// What the number in an escape such as `\xe9` stands for.
#[derive(Clone, Copy, PartialEq)]
enum CodeUnit {
    Character,
    Byte,
}

#[derive(Clone, Copy)]
pub(super) enum Sign {
    Plus,
    Minus,
}

pub(super) fn string(literal: &str) -> Result<String, BadLiteral> {
    let quoted = Quoted::new(literal);
    // A file saved on Windows means the same.
    let content = quoted.content.replace("\r\n", "\n");
    if quoted.is_raw {
        Ok(content)
    } else {
        text(&content)
    }
}

/// The text between the holes of an f-string.
pub(super) fn format_text(written: &str) -> Result<String, BadLiteral> {
    text(&written.replace("{{", "{").replace("}}", "}"))
}

fn text(content: &str) -> Result<String, BadLiteral> {
    let bytes = unescape(content, CodeUnit::Character)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub(super) fn bytes(literal: &str) -> Result<Vec<u8>, BadLiteral> {
    let quoted = Quoted::new(&literal["b".len()..]);
    if quoted.is_raw {
        Ok(quoted.content.into())
    } else {
        unescape(quoted.content, CodeUnit::Byte)
    }
}

fn unescape(mut content: &str, unit: CodeUnit) -> Result<Vec<u8>, BadLiteral> {
    let mut result = Vec::new();
    while let Some((plain, rest)) = content.split_once('\\') {
        result.extend(plain.as_bytes());
        let Some(length) = escape(rest, unit, &mut result) else {
            let letter: String = rest.chars().take(1).collect();
            return Err(BadLiteral {
                message: format!("`\\{letter}` is not a valid escape here"),
                help: "write `\\\\` for a backslash, or use a raw string: `r\"\\d+\"`",
            });
        };
        content = &rest[length..];
    }
    result.extend(content.as_bytes());
    Ok(result)
}

/// Decodes the escape whose backslash stood before `rest`. Gives its length, if it is valid.
fn escape(rest: &str, unit: CodeUnit, decoded: &mut Vec<u8>) -> Option<usize> {
    let (digits, radix) = match rest.bytes().next()? {
        b'x' | b'X' => (1..3, 16),
        b'u' if unit == CodeUnit::Character => (1..5, 16),
        b'U' if unit == CodeUnit::Character => (1..9, 16),
        b'0'..=b'3' => (0..3, 8),
        letter => {
            decoded.push(named_escape(letter)?);
            return Some(1);
        }
    };
    let code = u32::from_str_radix(rest.get(digits.clone())?, radix).ok()?;
    match unit {
        CodeUnit::Byte => decoded.push(u8::try_from(code).ok()?),
        CodeUnit::Character => decoded.extend(char::from_u32(code)?.to_string().as_bytes()),
    }
    Some(digits.end)
}

fn named_escape(letter: u8) -> Option<u8> {
    Some(match letter {
        b'a' => 0x07,
        b'b' => 0x08,
        b'f' => 0x0c,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'v' => 0x0b,
        b'\\' | b'\'' | b'"' | b'`' | b'?' => letter,
        _ => return None,
    })
}

pub(super) fn number(literal: &str, sign: Sign) -> Result<Val, BadLiteral> {
    let factor: i8 = match sign {
        Sign::Plus => 1,
        Sign::Minus => -1,
    };
    if let Some(number) = whole_number(literal) {
        if literal.len() > 1 && literal.starts_with('0') && !literal.contains(['x', 'X']) {
            return Err(BadLiteral {
                message: format!(
                    "`{literal}` starts with a zero, which is octal in YAML but not in CEL"
                ),
                help: "write it in decimal: mode 0644 is 420; a date goes in quotes",
            });
        }
        return narrowed(number * i128::from(factor), literal).map(Val::Int);
    }
    if let Some(number) = literal.strip_suffix(['u', 'U']).and_then(whole_number) {
        return narrowed(number * i128::from(factor), literal).map(Val::Uint);
    }
    match literal.parse::<f64>() {
        Ok(number) if number.is_finite() => Ok(Val::Double(number * f64::from(factor))),
        _ => Err(BadLiteral {
            message: format!("`{literal}` is not a number"),
            help: "a quantity or a duration is a string, such as `\"2Gi\"`",
        }),
    }
}

fn whole_number(digits: &str) -> Option<i128> {
    match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hex) => i128::from_str_radix(hex, 16).ok(),
        None => digits.parse().ok(),
    }
}

fn narrowed<T: TryFrom<i128>>(number: i128, literal: &str) -> Result<T, BadLiteral> {
    T::try_from(number).map_err(|_| BadLiteral {
        message: format!("`{literal}` does not fit in 64 bits"),
        help: "write it as a string, or as a double",
    })
}
