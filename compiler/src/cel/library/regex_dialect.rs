//! Rewrites Go's regular expressions into the `regex` crate's dialect.

use regex_syntax::ast::ClassAsciiKind;

const MAX_REPEAT: u32 = 1000;

enum Escape {
    Char(char),
    /// Already in the output dialect.
    Class(String),
}

impl Escape {
    /// Go's `\d`, `\s` and `\w` are ASCII only. A capital letter negates them.
    fn class(letter: char, members: &str) -> Self {
        let negation = if letter.is_uppercase() { "^" } else { "" };
        Self::Class(format!("[{negation}{members}]"))
    }

    fn code_point(digits: &str, radix: u32) -> Option<Self> {
        let code = u32::from_str_radix(digits, radix).ok()?;
        char::from_u32(code).map(Self::Char)
    }
}

/// Without a leading zero.
fn is_number(text: &str) -> bool {
    text == "0"
        || (text.starts_with(|c| c != '0') && text.bytes().all(|byte| byte.is_ascii_digit()))
}

fn is_group_name(name: &str) -> bool {
    !name.is_empty()
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// `pattern` in the `regex` crate's dialect, or Go's reason for refusing it.
pub(super) fn translate(pattern: &str) -> Result<String, String> {
    let translator = Translator {
        rest: pattern,
        output: String::new(),
    };
    translator.translate()
}

struct Translator<'a> {
    rest: &'a str,
    output: String,
}

impl Translator<'_> {
    fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest
            .strip_prefix(prefix)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn until(&mut self, end: &str) -> Option<String> {
        let (taken, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(taken.to_owned())
    }

    fn literal(&mut self, c: char) {
        self.output
            .push_str(&regex::escape(c.encode_utf8(&mut [0; 4])));
    }

    fn translate(mut self) -> Result<String, String> {
        let mut just_repeated = false;
        while let Some(c) = self.next() {
            let repetition = match c {
                '*' | '+' | '?' => Some(c.to_string()),
                '{' => self.count()?,
                _ => None,
            };
            if just_repeated && repetition.is_some() {
                return Err("invalid nested repetition operator".to_owned());
            }
            just_repeated = repetition.is_some();
            match (c, repetition) {
                (_, Some(repetition)) => {
                    let lazy = if self.eat("?") { "?" } else { "" };
                    self.output.extend([&repetition, lazy]);
                }
                ('(', _) => self.group()?,
                ('[', _) => self.class()?,
                (')' | '|' | '^' | '$' | '.', _) => self.output.push(c),
                ('\\', _) => self.escape_outside_class()?,
                _ => self.literal(c),
            }
        }
        Ok(self.output)
    }

    /// `{n}`, `{n,}` or `{n,m}`. Any other brace is an ordinary character.
    fn count(&mut self) -> Result<Option<String>, String> {
        let Some((inside, rest)) = self.rest.split_once('}') else {
            return Ok(None);
        };
        let (least, most) = inside.split_once(',').map_or((inside, inside), |(a, b)| {
            (a, if b.is_empty() { a } else { b })
        });
        if !is_number(least) || !is_number(most) {
            return Ok(None);
        }
        match (least.parse::<u32>(), most.parse::<u32>()) {
            (Ok(least), Ok(most)) if least <= most && most <= MAX_REPEAT => {
                self.rest = rest;
                Ok(Some(format!("{{{inside}}}")))
            }
            _ => Err("invalid repeat count".to_owned()),
        }
    }

    fn group(&mut self) -> Result<(), String> {
        const UNSUPPORTED: &str = "invalid or unsupported Perl syntax";
        if self.eat("?P<") || self.eat("?<") {
            // No function reads a group, so its name is only checked.
            self.until(">")
                .filter(|name| is_group_name(name))
                .ok_or(UNSUPPORTED)?;
        } else if self.eat("?") {
            let end = self.rest.find([':', ')']).ok_or(UNSUPPORTED)?;
            let (flags, rest) = self.rest.split_at(end + 1);
            if !flags.chars().all(|flag| "imsU-:)".contains(flag)) {
                return Err(UNSUPPORTED.to_owned());
            }
            self.rest = rest;
            if flags != ")" {
                self.output.extend(["(?", flags]);
            }
            return Ok(());
        }
        self.output.push_str("(?:");
        Ok(())
    }

    fn escape_outside_class(&mut self) -> Result<(), String> {
        if self.eat("Q") {
            let quoted = self
                .until("\\E")
                .unwrap_or_else(|| std::mem::take(&mut self.rest).to_owned());
            self.output.push_str(&regex::escape(&quoted));
            return Ok(());
        }
        let assertions = [
            ("A", r"\A"),
            ("z", r"\z"),
            ("b", r"(?-u:\b)"),
            ("B", r"(?-u:\B)"),
        ];
        match assertions.iter().find(|(letter, _)| self.eat(letter)) {
            Some((_, assertion)) => self.output.push_str(assertion),
            None => match self.escape()? {
                Escape::Char(c) => self.literal(c),
                Escape::Class(class) => self.output.push_str(&class),
            },
        }
        Ok(())
    }

    fn escape(&mut self) -> Result<Escape, String> {
        let letter = self
            .next()
            .ok_or("trailing backslash at end of expression")?;
        let escape = match letter {
            'd' | 'D' => Some(Escape::class(letter, "0-9")),
            'w' | 'W' => Some(Escape::class(letter, "0-9A-Za-z_")),
            's' | 'S' => Some(Escape::class(letter, r"\t\n\f\r ")),
            'p' | 'P' => self.unicode_class(letter),
            'x' => self.hexadecimal(),
            '0'..='7' => self.octal(letter),
            'a' => Some(Escape::Char('\x07')),
            'f' => Some(Escape::Char('\x0c')),
            'n' => Some(Escape::Char('\n')),
            'r' => Some(Escape::Char('\r')),
            't' => Some(Escape::Char('\t')),
            'v' => Some(Escape::Char('\x0b')),
            _ if letter.is_ascii() && !letter.is_ascii_alphanumeric() => Some(Escape::Char(letter)),
            _ => None,
        };
        escape.ok_or_else(|| format!("invalid escape sequence: `\\{letter}`"))
    }

    fn unicode_class(&mut self, letter: char) -> Option<Escape> {
        let name = if self.eat("{") {
            self.until("}")?
        } else {
            self.next()?.to_string()
        };
        let negated = name.starts_with('^') != (letter == 'P');
        let letter = if negated { 'P' } else { 'p' };
        let name = name.trim_start_matches('^');
        Some(Escape::Class(format!("\\{letter}{{{name}}}")))
    }

    fn hexadecimal(&mut self) -> Option<Escape> {
        let digits = if self.eat("{") {
            self.until("}")?
        } else {
            String::from_iter([self.next()?, self.next()?])
        };
        Escape::code_point(&digits, 16)
    }

    fn octal(&mut self, first: char) -> Option<Escape> {
        let next_two = self.rest.bytes().take(2);
        let count = next_two
            .take_while(|byte| (b'0'..=b'7').contains(byte))
            .count();
        let (digits, rest) = self.rest.split_at(count);
        self.rest = rest;
        // A lone digit would be a back-reference.
        if first != '0' && digits.is_empty() {
            return None;
        }
        Escape::code_point(&format!("{first}{digits}"), 8)
    }

    fn class_member(&mut self) -> Result<Escape, String> {
        match self.next().ok_or("missing closing ]")? {
            '\\' => self.escape(),
            c => Ok(Escape::Char(c)),
        }
    }

    fn class(&mut self) -> Result<(), String> {
        let opening = if self.eat("^") { "[^" } else { "[" };
        self.output.push_str(opening);
        let mut first = true;
        while std::mem::take(&mut first) || !self.eat("]") {
            if let Some((name, rest)) = self
                .rest
                .strip_prefix("[:")
                .and_then(|rest| rest.split_once(":]"))
            {
                self.rest = rest;
                ClassAsciiKind::from_name(name.trim_start_matches('^'))
                    .ok_or("invalid character class range")?;
                self.output.extend(["[:", name, ":]"]);
                continue;
            }
            match self.class_member()? {
                Escape::Class(class) => self.output.push_str(&class),
                Escape::Char(low) => {
                    self.output
                        .extend([r"\x{", &format!("{:x}", low as u32), "}"]);
                    if !self.rest.starts_with("-]") && self.eat("-") {
                        let Escape::Char(high) = self.class_member()? else {
                            return Err("invalid escape sequence".to_owned());
                        };
                        self.output
                            .extend([r"-\x{", &format!("{:x}", high as u32), "}"]);
                    }
                }
            }
        }
        self.output.push(']');
        Ok(())
    }
}
