//! Users' text in a form that cannot steer a terminal or start a line of its own.

/// Whether it moves the cursor, starts an escape sequence, or reorders the text around it.
pub(crate) fn steers_display(c: char) -> bool {
    (c.is_control() && c != '\t') || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// With each such character spelt out, as in `\n` or `\u{1b}`.
pub(crate) fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        if steers_display(c) {
            line.extend(c.escape_default());
        } else {
            line.push(c);
        }
    }
    line
}
