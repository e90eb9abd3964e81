//! Hover, go to definition and document symbols.

use serde_json::{Value as Json, json};

use super::{View, positions};
use crate::check::{Checker, CursorContext, Ty};
use crate::codegen;
use crate::diagnostic::Span;
use crate::kubernetes::{Field, Struct};
use crate::object::Value;
use crate::syntax::{self, CstNode, Item, Policy, Role};

/// A block that nothing in `text` can end.
fn code(language: &str, text: &str) -> String {
    let fence = "`".repeat(
        text.split(|c| c != '`')
            .map(str::len)
            .max()
            .unwrap_or(0)
            .max(2)
            + 1,
    );
    format!("{fence}{language}\n{text}\n{fence}\n")
}

pub(super) fn describe(owner: &Struct, field: &Field) -> String {
    let escaped: String = owner
        .describe(field)
        .chars()
        .flat_map(|c| {
            "\\<>[]*_"
                .contains(c)
                .then_some('\\')
                .into_iter()
                .chain([c])
        })
        .collect();
    let values = field
        .schema
        .allowed
        .iter()
        .map(|value| format!("`{value}`"))
        .collect::<Vec<_>>()
        .join(", ");
    let default = match (&field.fill, field.name.as_str()) {
        (Some(fill), _) if !fill.is_zero() => format!("The server's default is `{fill}`."),
        (Some(Value::Map(_)), _) => "The server always creates it.".to_owned(),
        (_, "imagePullPolicy") if owner.builtin => {
            "The server's default is `\"Always\"` for the tag `latest`, and else `\"IfNotPresent\"`.".to_owned()
        }
        _ if field.omits_zero => format!("The server drops `{}` here.", field.schema.zero()),
        _ => String::new(),
    };
    let paragraphs = [
        escaped,
        if values.is_empty() {
            values
        } else {
            format!("One of {values}.")
        },
        default,
    ];
    paragraphs
        .into_iter()
        .filter(|text| !text.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn compiled(view: &View, policy: &Policy) -> Option<String> {
    let (unit, file) = view.project.files.iter().enumerate().next_back()?;
    let checked = Checker::new(view.project.library(), unit, &file.catalog, &mut Vec::new())
        .policy(policy)?;
    let mut parts = Vec::new();
    let mut add = |conditions: Vec<(String, String)>,
                   variables: Vec<(String, String)>,
                   bodies: Vec<String>| {
        parts.extend(
            conditions
                .into_iter()
                .map(|(_, text)| format!("// match condition\n{text}")),
        );
        parts.extend(
            variables
                .into_iter()
                .map(|(name, text)| format!("// variables.{name}\n{text}")),
        );
        parts.extend(bodies);
    };
    if !checked.mutating.is_empty() {
        let expressions = codegen::mutation(&checked.mutating);
        add(
            expressions.conditions,
            expressions.variables,
            vec![format!("// mutation\n{}", expressions.body)],
        );
    }
    if !checked.validating.is_empty() {
        let expressions = codegen::validations(&checked.validating);
        add(
            expressions.conditions,
            expressions.variables,
            expressions
                .body
                .iter()
                .map(|each| format!("// validation\n{}", each.expression))
                .collect(),
        );
    }
    Some(code("cel", &parts.join("\n\n")))
}

pub(super) fn hover(view: &View, offset: usize) -> Option<Json> {
    let at = Span::new(view.file, offset..offset);
    let (span, text) = match view
        .project
        .units
        .last()?
        .module
        .policies()
        .find(|policy| policy.name.span.contains(at))
    {
        Some(policy) => (policy.name.span, compiled(view, policy)?),
        None => {
            let (span, sight) = view.look(offset)?;
            let name = view.project.sources.excerpt(span).trim_matches(['"', '\'']);
            let of_field = |owner: &Struct, field: &Field| {
                code(
                    "text",
                    &format!("{name}: {}", Ty::of(&field.schema, owner.builtin)),
                ) + &describe(owner, field)
            };
            let text = match sight {
                CursorContext::Member(Ty::Struct(owner)) => of_field(&owner, owner.field(name)?),
                CursorContext::Name {
                    definition: Some(definition),
                    ..
                } => {
                    let sources = &view.project.sources;
                    code(
                        "admit",
                        sources
                            .excerpt(sources.line_span(definition.file, sources.line(definition))),
                    )
                }
                CursorContext::Name { term, .. } => term
                    .field()
                    .filter(|(_, field)| field.name == name)
                    .map_or_else(
                        || code("text", &format!("{name}: {}", term.ty)),
                        |(owner, field)| of_field(owner, field),
                    ),
                _ => return None,
            };
            (span, text)
        }
    };
    Some(
        json!({"contents": {"kind": "markdown", "value": text}, "range": positions::range(view.text(), span.start..span.end)}),
    )
}

/// The innermost `let`, loop, macro or parameter that binds the name at the offset.
fn binder<'p>(text: &str, piece: &'p CstNode, name: &str, offset: usize) -> Option<&'p CstNode> {
    let word = |piece: &CstNode| text.get(piece.range.clone()).unwrap_or_default();
    let (index, inner) = piece
        .parts
        .iter()
        .enumerate()
        .find(|(_, part)| part.range.contains(&offset))?;
    let earlier = piece.parts.split_at(index).0;
    let candidates: Vec<&CstNode> = match (piece.role, piece.parts.first().map(word)) {
        (Role::Block, _) => earlier
            .iter()
            .filter(|line| line.parts.first().map(word) == Some("let"))
            .filter_map(|line| line.parts.get(1))
            .collect(),
        (Role::Line, Some("for"))
            if earlier.iter().rev().skip(1).any(|part| word(part) == "in") =>
        {
            earlier
                .iter()
                .take_while(|part| word(part) != "in")
                .collect()
        }
        (Role::Line, Some("fn")) => earlier.iter().skip(2).collect(),
        (Role::Items, Some("("))
            if [
                "all",
                "exists",
                "exists_one",
                "One",
                "map",
                "filter",
                "List",
                "Map",
            ]
            .iter()
            .any(|name| text[..piece.range.start].ends_with(name)) =>
        {
            earlier.iter().collect()
        }
        _ => Vec::new(),
    };
    binder(text, inner, name, offset).or(candidates
        .into_iter()
        .rfind(|candidate| word(candidate) == name))
}

pub(super) fn definition(view: &View, offset: usize, uri: &str) -> Option<Json> {
    let (sources, text, at) = (
        &view.project.sources,
        view.text(),
        Span::new(view.file, offset..offset),
    );
    let (unit, file) = view.project.units.last().zip(view.project.files.last())?;
    let is_named = |other: &&crate::check::Unit, name: &str| {
        sources
            .name(other.module.file)
            .ends_with(name.trim_start_matches("./"))
    };
    let imported = unit.module.items.iter().find_map(|item| match item {
        Item::Import(name) if name.span.contains(at) => view
            .project
            .units
            .iter()
            .find(|other| is_named(other, &name.text))
            .map(|other| other.module.file),
        _ => None,
    });
    let target = match imported.or_else(|| {
        file.samples
            .iter()
            .find(|(span, _)| span.contains(at))
            .map(|(_, sample)| *sample)
    }) {
        Some(file) => Span::new(file, 0..0),
        None => match view.look(offset)? {
            (
                _,
                CursorContext::Name {
                    definition: Some(span),
                    ..
                },
            ) => span,
            (span, CursorContext::Name { .. }) => Span::new(
                view.file,
                syntax::concrete(text).iter().find_map(|item| {
                    binder(text, item, sources.excerpt(span), span.start)
                        .map(|found| found.range.clone())
                })?,
            ),
            _ => return None,
        },
    };
    Some(if target.file == view.file {
        json!({"uri": uri, "range": positions::range(text, target.start..target.end)})
    } else {
        positions::location(sources, target)
    })
}

pub(super) fn symbols(text: &str) -> Json {
    let symbol = |item: &CstNode| {
        let [keyword, name, ..] = item.parts.as_slice() else {
            return None;
        };
        let (_, kind) = [("policy", 5), ("test", 6), ("fn", 12), ("const", 14)]
            .into_iter()
            .find(|(word, _)| text.get(keyword.range.clone()) == Some(word))?;
        let [range, selection] =
            [item, name].map(|piece| positions::range(text, piece.range.clone()));
        Some(
            json!({"name": text.get(name.range.clone())?, "detail": text.get(keyword.range.clone())?, "kind": kind, "range": range, "selectionRange": selection}),
        )
    };
    syntax::concrete(text).iter().filter_map(symbol).collect()
}
