//! `admitc explain`, which prints a section of the page on errors. SARIF quotes the same sections.

use std::sync::LazyLock;

use regex::Regex;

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

fn section_about(code: Code) -> Option<&'static str> {
    sections().find(|section| section.starts_with(code.name()))
}

fn section_of(name: &str) -> Result<&'static str, String> {
    Code::from_name(name)
        .and_then(section_about)
        .ok_or_else(|| format!("there is no code `{name}`; `admitc explain` lists them"))
}

/// A section in its parts.
pub(super) struct Explanation {
    pub(super) title: &'static str,
    body: &'static str,
}

impl Explanation {
    pub(super) fn of(code: Code) -> Option<Self> {
        let (heading, body) = section_about(code)?.split_once('\n')?;
        let (_, title) = heading.split_once(": ")?;
        Some(Self {
            title,
            body: body.trim(),
        })
    }

    /// The first paragraph on one line, or the title where the examples come first.
    pub(super) fn summary(&self) -> String {
        let paragraph = self.body.split("\n\n").next();
        let prose = paragraph.filter(|text| !text.starts_with("```"));
        without_page_links(&prose.unwrap_or(self.title).replace('\n', " "))
    }

    pub(super) fn text(&self) -> String {
        readable(&without_page_links(self.body))
    }

    pub(super) fn markdown(&self) -> String {
        let mut markdown = String::new();
        for line in without_page_links(self.body).lines() {
            match line.strip_prefix("```").and_then(|tag| tag.split_once(' ')) {
                Some((language, role)) => {
                    markdown += &format!("{}\n\n```{language}\n", example_heading(role));
                }
                None => markdown.extend([line, "\n"]),
            }
        }
        markdown
    }
}

/// A link to another page of the manual leads nowhere from a report, so only its text stays.
fn without_page_links(text: &str) -> String {
    static LINK: LazyLock<Result<Regex, regex::Error>> =
        LazyLock::new(|| Regex::new(r"\[([^\[\]]+)\]\((?:[a-z./-]+\.md|#)[a-z0-9#-]*\)"));
    match LINK.as_ref() {
        Ok(link) => link.replace_all(text, "$1").into_owned(),
        Err(_) => text.to_owned(),
    }
}

fn example_heading(tag: &str) -> String {
    match tag.split_once("title=") {
        Some((_, file)) => format!("In {file}:"),
        None if tag.ends_with("wrong") => "Wrong:".to_owned(),
        None => "Fixed:".to_owned(),
    }
}

/// With a heading and an indent in place of each example's fences.
fn readable(section: &str) -> String {
    let mut text = String::new();
    let mut indent = "";
    for line in section.trim_end().lines() {
        match line.strip_prefix("```") {
            Some("") => indent = "",
            Some(tag) => {
                text.extend([&example_heading(tag), "\n\n"]);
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
