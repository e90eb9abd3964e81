//! Reads the files that `load` names, each as the literal that it stands for.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use super::Loader;
use crate::check::Unit;
use crate::diagnostic::{Code, Diagnostic, FileId, Span};
use crate::object::{Document, Step, Value, locate};
use crate::project::{LoadError, Reference, RuleFile, Target, folder_of};
use crate::syntax::{Expr, ExprKind, Item};

const LOAD: &str = "load";

/// The path and its span, if this is a call of `load` with one.
fn loaded_path(expr: &Expr) -> Option<(&str, Span)> {
    match &expr.kind {
        ExprKind::Call {
            target: None,
            name,
            arguments,
        } if name.text == LOAD => match arguments.as_slice() {
            [path] => Some((path.as_text()?, path.span)),
            _ => None,
        },
        _ => None,
    }
}

impl Loader<'_> {
    /// By the span of the path.
    pub(super) fn loaded_values(
        &mut self,
        unit: &Unit,
        file: &mut RuleFile,
    ) -> HashMap<Span, Expr> {
        let mut values = HashMap::new();
        let imports = unit
            .imports
            .iter()
            .filter_map(|it| self.project.units.get(*it));
        if imports.chain([unit]).any(|each| each.defines(LOAD)) {
            return values;
        }
        let expressions = unit.module.items.iter().flat_map(Item::expressions);
        for (path, span) in expressions
            .flat_map(Expr::descendants)
            .filter_map(loaded_path)
        {
            let target = match self.confined_text(folder_of(&file.path), path) {
                Ok(source) => {
                    values.extend(self.literal(source, span).map(|value| (span, value)));
                    Target::Files(vec![source])
                }
                Err(error) => {
                    self.project.diagnostics.push(error.report(span));
                    Target::Unresolved
                }
            };
            file.references.push(Reference { span, target });
        }
        values
    }

    fn confined_text(&mut self, folder: &Path, name: &str) -> Result<FileId, LoadError> {
        let own = self.provider.canonical(folder);
        // Links count where they lead. A missing file has only its spelling to go by.
        let target = self.provider.canonical(&own.join(name));
        let target = without_parent_steps(&target);
        let is_inside = match &self.project.root {
            Some(root) => target.starts_with(root),
            None => self
                .inputs
                .iter()
                .chain([&own])
                .any(|it| target.starts_with(it)),
        };
        let path = folder.join(name);
        if !is_inside {
            return Err(LoadError::OutsideProject { path });
        }
        self.text(&path)
    }

    /// None after an error. `named_at` is the path in the rule file.
    fn literal(&mut self, file: FileId, named_at: Span) -> Option<Expr> {
        let reported = self.project.diagnostics.len();
        let documents = self.parse_objects(file).documents;
        if self.has_error_since(reported) {
            return None;
        }
        let text = self.project.sources.text(file);
        let mistake = match documents.as_slice() {
            [document] if document.path.is_empty() => {
                let reader = LiteralReader {
                    file,
                    text,
                    document,
                };
                match reader.literal(&document.value, &mut Vec::new()) {
                    Ok(literal) => return Some(literal),
                    Err(span) => Diagnostic::new(Code::BadDocument, span, "this item is empty")
                        .help("remove its `-`, or give it a value; a list cannot hold null"),
                }
            }
            [first, ..] if !first.path.is_empty() => {
                let message = "this file holds a `kind` that ends in `List`, with its `items`";
                Diagnostic::new(Code::BadDocument, named_at, message)
                    .help("that stands for several objects; write only the list, or drop `kind`")
            }
            [] => Diagnostic::new(Code::BadDocument, named_at, "this file holds no value")
                .help("write `[]` or `{}` for an empty one"),
            _ => Diagnostic::new(
                Code::BadDocument,
                named_at,
                "this file holds several objects",
            )
            .help("`load` gives one value; write them as one list, or give each a file"),
        };
        self.project.diagnostics.push(mistake);
        None
    }
}

fn without_parent_steps(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for step in path.components() {
        if step != Component::ParentDir || !plain.pop() {
            plain.push(step);
        }
    }
    plain
}

struct LiteralReader<'a> {
    file: FileId,
    text: &'a str,
    document: &'a Document,
}

impl LiteralReader<'_> {
    /// A member that is null is left out, as the server leaves it. Fails at an item that is.
    fn literal(&self, value: &Value, path: &mut Vec<Step>) -> Result<Expr, Span> {
        let span = Span::new(self.file, locate(self.text, self.document, path));
        let kind = match value {
            Value::Null => return Err(span),
            Value::List(items) => {
                let items = items.iter().enumerate();
                let items = items.map(|(index, item)| self.inside(index.into(), item, path));
                ExprKind::List(items.collect::<Result<_, _>>()?)
            }
            Value::Map(map) => {
                let mut members = Vec::new();
                for (key, member) in map.entries().iter().filter(|(_, it)| !it.is_null()) {
                    let member = self.inside(key.as_str().into(), member, path)?;
                    let key = Expr {
                        span: self.span_of_key(key, member.span),
                        ..Expr::text(key)
                    };
                    members.push((key, member));
                }
                ExprKind::Record(members)
            }
            scalar => ExprKind::Literal(scalar.into()),
        };
        Ok(Expr { kind, span })
    }

    fn inside(&self, step: Step, value: &Value, path: &mut Vec<Step>) -> Result<Expr, Span> {
        path.push(step);
        let literal = self.literal(value, path);
        path.pop();
        literal
    }

    /// A map or list is located at its key, and a scalar after it.
    fn span_of_key(&self, key: &str, member: Span) -> Span {
        let before = self.text.get(..member.start).map(str::trim_end);
        let before = before.and_then(|text| text.strip_suffix(':'));
        let before = before.map(|text| text.trim_end_matches(['"', '\'']));
        match before.and_then(|text| text.strip_suffix(key)) {
            Some(start) if !key.is_empty() => {
                Span::new(self.file, start.len()..start.len() + key.len())
            }
            _ => member,
        }
    }
}
