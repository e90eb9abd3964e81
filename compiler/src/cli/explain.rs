//! `admitc explain`, which prints a section of the page on errors.

use super::{Status, Stop, terminal};
use crate::diagnostic::Code;

const PAGE: &str = include_str!("../../../docs/errors.md");

fn readable(section: &str) -> String {
    let mut is_example = false;
    let line = |line: &str| {
        let Some(tag) = line.strip_prefix("```") else {
            return Some(format!(
                "{}{line}\n",
                if is_example && !line.is_empty() {
                    "    "
                } else {
                    ""
                }
            ));
        };
        is_example = !tag.is_empty();
        is_example.then(|| {
            if tag.ends_with("wrong") {
                "Wrong:\n\n"
            } else {
                "Fixed:\n\n"
            }
            .to_owned()
        })
    };
    section.trim_end().lines().filter_map(line).collect()
}

pub(super) fn run(code: Option<&str>) -> Result<Status, Stop> {
    let mut sections = PAGE.split("\n## ").skip(1);
    let text = match code {
        None => sections
            .filter_map(|section| section.split_inclusive('\n').next())
            .collect(),
        Some(name) => {
            let section = Code::from_name(name)
                .and_then(|code| sections.find(|section| section.starts_with(code.name())));
            readable(section.ok_or(format!(
                "there is no code `{name}`; `admitc explain` lists them"
            ))?)
        }
    };
    terminal::print(&text).map(|()| Status::Fine)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_code_has_a_section() {
        let explained: Vec<&str> = PAGE
            .split("\n## ")
            .skip(1)
            .map(|section| &section[..5])
            .collect();
        assert_eq!(
            explained,
            Code::ALL.iter().map(|code| code.name()).collect::<Vec<_>>()
        );
    }
}
