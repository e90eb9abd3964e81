//! `admitc explain`, which prints a section of the page on errors.

use super::{Status, Stop, terminal};
use crate::diagnostic::Code;

const PAGE: &str = include_str!("../../../docs/errors.md");

pub(super) fn run(code: Option<&str>) -> Result<Status, Stop> {
    let text = match code {
        None => sections()
            .filter_map(|section| section.split_inclusive('\n').next())
            .collect(),
        Some(name) => readable(section_of(name)?),
    };
    terminal::print(&text)?;
    Ok(Status::Fine)
}

/// Each starts with a code and its title.
fn sections() -> impl Iterator<Item = &'static str> {
    PAGE.split("\n## ").skip(1)
}

fn section_of(name: &str) -> Result<&'static str, String> {
    Code::from_name(name)
        .and_then(|code| sections().find(|section| section.starts_with(code.name())))
        .ok_or_else(|| format!("there is no code `{name}`; `admitc explain` lists them"))
}

/// With a heading and an indent in place of each example's fences.
fn readable(section: &str) -> String {
    let mut text = String::new();
    let mut indent = "";
    for line in section.trim_end().lines() {
        match line.strip_prefix("```") {
            Some("") => indent = "",
            Some(tag) => {
                text += if tag.ends_with("wrong") {
                    "Wrong:\n\n"
                } else {
                    "Fixed:\n\n"
                };
                indent = "    ";
            }
            None if line.is_empty() => text.push('\n'),
            None => text.extend([indent, line, "\n"]),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_code_has_a_section() {
        let explained: Vec<&str> = sections().map(|section| &section[..5]).collect();
        assert_eq!(
            explained,
            Code::ALL.iter().map(|code| code.name()).collect::<Vec<_>>()
        );
    }
}
