//! Splits paths at an ASCII separator. On such short texts, `str::split` and its kin spend most
//! of their time starting up.

#[inline]
pub(crate) fn split_at_byte(path: &str, separator: u8) -> impl Iterator<Item = &str> {
    let mut rest = Some(path);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = text
            .bytes()
            .position(|byte| byte == separator)
            .unwrap_or(text.len());
        rest = text.get(end + 1..);
        text.get(..end)
    })
}

/// As `str::split_once`.
#[inline]
pub(crate) fn split_at_first(path: &str, separator: u8) -> Option<(&str, &str)> {
    around(path, path.bytes().position(|byte| byte == separator)?)
}

/// As `str::rsplit_once`.
#[inline]
pub(crate) fn split_at_last(path: &str, separator: u8) -> Option<(&str, &str)> {
    around(path, path.bytes().rposition(|byte| byte == separator)?)
}

#[inline]
fn around(path: &str, separator_at: usize) -> Option<(&str, &str)> {
    Some((path.get(..separator_at)?, path.get(separator_at + 1..)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_as_the_standard_library_does() {
        for path in ["", "/", "a", "a/", "/a", "é/b//ü"] {
            assert!(split_at_byte(path, b'/').eq(path.split('/')), "{path}");
            assert_eq!(split_at_first(path, b'/'), path.split_once('/'));
            assert_eq!(split_at_last(path, b'/'), path.rsplit_once('/'));
        }
    }
}
