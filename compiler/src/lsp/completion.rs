//! Completion. The checker runs on the file with a stand-in for the word at the cursor, and says what it expected.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::{View, navigation};
use crate::check::{CursorContext, Ty};
use crate::syntax::{CURSOR, keywords_at, repairs};

/// The protocol's numbers.
#[derive(Clone, Copy)]
enum Kind {
    Method = 2,
    Function = 3,
    Field = 5,
    Variable = 6,
    Class = 7,
    Keyword = 14,
    EnumMember = 20,
}

#[derive(Default)]
struct Items(BTreeMap<String, Json>);

impl Items {
    fn add(&mut self, label: &str, kind: Kind, mut details: Json) {
        details.as_object_mut().into_iter().for_each(|fields| {
            fields.extend([
                ("label".to_owned(), label.into()),
                ("kind".to_owned(), (kind as u8).into()),
            ])
        });
        self.0.entry(label.to_owned()).or_insert(details);
    }

    fn add_all<'a>(&mut self, labels: impl IntoIterator<Item = &'a str>, kind: Kind) {
        labels
            .into_iter()
            .for_each(|label| self.add(label, kind, json!({})));
    }

    fn members(&mut self, view: &View, owner: &Ty, follows_dot: bool) {
        match owner {
            Ty::Struct(definition) => {
                for field in definition
                    .fields()
                    .iter()
                    .filter(|field| field.exists_in(view.project.catalog.release))
                {
                    let documentation = json!({"kind": "markdown", "value": navigation::describe(definition, field)});
                    self.add(&field.name, Kind::Field, json!({"detail": Ty::of(&field.schema, definition.builtin).to_string(), "documentation": documentation}));
                }
            }
            Ty::Record(members) => {
                self.add_all(members.iter().map(|(name, _)| name.as_str()), Kind::Field)
            }
            Ty::Image => self.add_all(["registry", "repository", "tag", "digest"], Kind::Field),
            _ => {}
        }
        self.add_all(
            owner.methods().into_iter().filter(|_| follows_dot),
            Kind::Method,
        );
    }

    fn kinds(&mut self, view: &View, before: &str) {
        let Some(file) = view.project.files.last() else {
            return;
        };
        match before
            .strip_suffix('/')
            .and_then(|text| text.rsplit(|c: char| !c.is_alphanumeric()).next())
        {
            Some(parent) => {
                let parents = file
                    .catalog
                    .kinds()
                    .filter(|resource| resource.kind == parent);
                self.add_all(
                    parents
                        .flat_map(|parent| file.catalog.subresources(parent))
                        .map(|resource| resource.subresource.as_str()),
                    Kind::Class,
                );
            }
            None => self.add_all(
                file.catalog
                    .kinds()
                    .map(|resource| resource.kind.as_str())
                    .chain(["workloads"]),
                Kind::Class,
            ),
        }
    }
}

pub(super) fn complete(text: &str, offset: usize, view: &dyn Fn(&str) -> Option<View>) -> Json {
    let is_letter = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let (before, after) = (
        text[..offset].trim_end_matches(is_letter),
        text[offset..].trim_start_matches(is_letter),
    );
    let (word, line) = (
        before.len()..text.len() - after.len(),
        before.rsplit('\n').next().unwrap_or_default(),
    );
    let is_quoted = line.matches('"').count() % 2 == 1;
    let mut items = Items::default();
    if line.split('"').step_by(2).any(|code| code.contains("//")) {
        return json!([]);
    }
    if !is_quoted && !before.ends_with('.') {
        items.add_all(keywords_at(text, word.start), Kind::Keyword);
    }
    let mut stand_in = CURSOR.to_owned();
    loop {
        let seen = repairs(text, word.clone(), &stand_in)
            .into_iter()
            .filter_map(|text| view(&text))
            .find_map(|view| Some((view.look(word.start + 1)?.1, view)));
        match seen {
            Some((CursorContext::Member(owner), view)) if stand_in == CURSOR => {
                items.members(&view, &owner, before.ends_with('.'))
            }
            Some((CursorContext::Kind, view)) => items.kinds(&view, before),
            Some((CursorContext::Values(values), _)) => {
                let is_bare =
                    |value: &&crate::object::Value| stand_in == CURSOR && value.as_str().is_some();
                values.iter().for_each(|value| {
                    items.add(
                        &Some(value)
                            .filter(is_bare)
                            .map_or_else(|| value.to_string(), |value| value.text().to_owned()),
                        Kind::EnumMember,
                        json!({"sortText": "0"}),
                    )
                });
            }
            Some((CursorContext::Name { known, .. }, _)) if stand_in == CURSOR => {
                items.add_all(known.iter().map(|name| name.as_str()), Kind::Variable);
                items.add_all(
                    ["has", "size", "image", "int", "string", "quantity"],
                    Kind::Function,
                );
                // Where a name can stand, so can a value of an enum.
                stand_in = format!("\"{CURSOR}\"");
                continue;
            }
            _ => {}
        }
        return items.0.into_values().collect();
    }
}
