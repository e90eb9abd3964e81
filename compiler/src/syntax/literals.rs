//! The values of string, bytes and number literals, which are spelt as in CEL.

use crate::cel::Val;

/// A message and a help.
pub(super) type Problem = (String, &'static str);

/// The text between the quotes, and whether the literal is raw.
pub(super) fn unquoted(literal: &str) -> (&str, bool) {
    let quoted = literal.trim_start_matches(['r', 'R']);
    let is_triple =
        quoted.len() >= 6 && (quoted.starts_with("\"\"\"") || quoted.starts_with("'''"));
    let width = if is_triple { 3 } else { 1 };
    (
        &quoted[width..quoted.len() - width],
        quoted.len() < literal.len(),
    )
}

pub(super) fn string(literal: &str) -> Result<String, Problem> {
    let (content, is_raw) = unquoted(literal);
    // A file saved on Windows means the same.
    let content = content.replace("\r\n", "\n");
    if is_raw { Ok(content) } else { text(&content) }
}

pub(super) fn text(content: &str) -> Result<String, Problem> {
    unescape(content, false).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

pub(super) fn bytes(literal: &str) -> Result<Vec<u8>, Problem> {
    match unquoted(&literal[1..]) {
        (content, true) => Ok(content.into()),
        (content, false) => unescape(content, true),
    }
}

fn unescape(mut content: &str, as_bytes: bool) -> Result<Vec<u8>, Problem> {
    let mut result = Vec::new();
    while let Some((plain, rest)) = content.split_once('\\') {
        result.extend(plain.as_bytes());
        let letter = rest.chars().next().unwrap_or(' ');
        let unknown = || {
            (
                format!("`\\{letter}` is not a valid escape here"),
                "write `\\\\` for a backslash, or use a raw string: `r\"\\d+\"`",
            )
        };
        let (digits, radix) = match letter {
            'x' | 'X' => (1..3, 16),
            'u' if !as_bytes => (1..5, 16),
            'U' if !as_bytes => (1..9, 16),
            '0'..='3' => (0..3, 8),
            _ => {
                let mut known = "abfnrtv\\'\"`?"
                    .chars()
                    .zip(*b"\x07\x08\x0c\n\r\t\x0b\\'\"`?");
                result.push(
                    known
                        .find(|(name, _)| *name == letter)
                        .ok_or_else(unknown)?
                        .1,
                );
                content = &rest[1..];
                continue;
            }
        };
        let code = rest
            .get(digits.clone())
            .and_then(|digits| u32::from_str_radix(digits, radix).ok())
            .ok_or_else(unknown)?;
        match as_bytes {
            true => result.push(code as u8),
            false => result.extend(
                char::from_u32(code)
                    .ok_or_else(unknown)?
                    .to_string()
                    .as_bytes(),
            ),
        }
        content = &rest[digits.end..];
    }
    result.extend(content.as_bytes());
    Ok(result)
}

pub(super) fn number(literal: &str, negative: bool) -> Result<Val, Problem> {
    let whole = |digits: &str| match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hex) => i128::from_str_radix(hex, 16).ok(),
        None => digits.parse::<i128>().ok(),
    };
    let signed = |number: i128| if negative { -number } else { number };
    let too_large = || {
        (
            format!("`{literal}` does not fit in 64 bits"),
            "write it as a string, or as a double",
        )
    };
    if literal.len() > 1
        && literal.starts_with('0')
        && whole(literal).is_some()
        && !literal.contains(['x', 'X'])
    {
        return Err((
            format!("`{literal}` starts with a zero, which is octal in YAML but not in CEL"),
            "write it in decimal: mode 0644 is 420",
        ));
    }
    match (
        whole(literal),
        literal.strip_suffix(['u', 'U']).and_then(whole),
        literal.parse::<f64>(),
    ) {
        (Some(number), ..) => signed(number)
            .try_into()
            .map(Val::Int)
            .map_err(|_| too_large()),
        (_, Some(number), _) => signed(number)
            .try_into()
            .map(Val::Uint)
            .map_err(|_| too_large()),
        (_, _, Ok(number)) if number.is_finite() => {
            Ok(Val::Double(if negative { -number } else { number }))
        }
        _ => Err((
            format!("`{literal}` is not a number"),
            "a quantity or a duration is a string, such as `\"2Gi\"`",
        )),
    }
}
