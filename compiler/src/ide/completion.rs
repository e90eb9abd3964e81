//! Completion. The checker runs on the file with a stand-in for the word at the cursor, and says
//! what it expected there.

use std::collections::BTreeMap;
use std::ops::Range;

use super::cursor::resolution_at;
use super::markdown::describe_field;
use super::{CurrentFile, addresses};
use crate::cel::Type;
use crate::check::{IMAGE_PARTS, LATER_LIST_FUNCTIONS, ONE_VARIABLE_MACROS, Resolution};
use crate::ir::{CallStyle, Function, Ty};
use crate::kubernetes::{Catalog, Feature, Release, Struct};
use crate::project::Project;
use crate::syntax::{CURSOR, keywords_at, repairs};

const FUNCTIONS: [&str; 8] = [
    "has", "size", "image", "int", "double", "string", "quantity", "load",
];
/// Apart from the receiver.
const MAX_ARGUMENTS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CompletionKind {
    Keyword,
    Variable,
    Function,
    Field,
    Method,
    /// A kind of object, or a subresource.
    Resource,
    /// One of the few values that a field takes.
    Value,
}

pub(crate) struct Completion {
    pub(crate) label: String,
    pub(crate) kind: CompletionKind,
    /// A field's type.
    pub(crate) detail: Option<String>,
    /// In Markdown.
    pub(crate) documentation: Option<String>,
}

/// Gives the file's project as it would be with another text in that file.
pub(super) type Reload<'a> = &'a dyn Fn(&str) -> Option<Project>;

/// Sorted by label.
pub(crate) fn complete(text: &str, offset: usize, reload: Reload<'_>) -> Vec<Completion> {
    let Some(word) = TypedWord::around(text, offset).filter(|word| !word.is_in_comment()) else {
        return Vec::new();
    };
    let mut all = Completions::default();
    if let Some(addresses) = addresses::completions(text, offset, reload) {
        all.add_labels(addresses, CompletionKind::Value);
        return all.0.into_values().collect();
    }
    if !word.is_quoted() && !word.follows_dot() {
        all.add_labels(keywords_at(text, word.range.start), CompletionKind::Keyword);
    }
    if let Some(expected) = word.expected(CURSOR, reload) {
        all.add_expected(&word, expected, reload);
    }
    all.0.into_values().collect()
}

/// The word around the cursor, which may be empty.
struct TypedWord<'a> {
    text: &'a str,
    range: Range<usize>,
    /// What its line has before it.
    before: &'a str,
}

/// What the checker wanted in the word's place, and the kinds that it knew.
struct Expected {
    context: Resolution,
    catalog: Catalog,
}

fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

impl<'a> TypedWord<'a> {
    fn around(text: &'a str, offset: usize) -> Option<Self> {
        let (before, after) = text.split_at_checked(offset)?;
        let before = before.trim_end_matches(is_word_character);
        let after = after.trim_start_matches(is_word_character);
        Some(Self {
            text,
            range: before.len()..text.len() - after.len(),
            before: before.rsplit_once('\n').map_or(before, |(_, line)| line),
        })
    }

    fn is_quoted(&self) -> bool {
        self.before.matches('"').count() % 2 == 1
    }

    fn is_in_comment(&self) -> bool {
        let mut outside_strings = self.before.split('"').step_by(2);
        outside_strings.any(|code| code.contains("//"))
    }

    fn follows_dot(&self) -> bool {
        self.before.ends_with('.')
    }

    /// `Pod`, if the word follows `Pod/`.
    fn parent_kind(&self) -> Option<&'a str> {
        let before = self.before.strip_suffix('/')?;
        before.rsplit(|c: char| !c.is_alphanumeric()).next()
    }

    fn expected(&self, stand_in: &str, reload: Reload<'_>) -> Option<Expected> {
        let repaired = repairs(self.text, self.range.clone(), stand_in);
        repaired.iter().find_map(|text| {
            let project = reload(text)?;
            let file = CurrentFile::of(&project).ok()?;
            // Inside the stand-in, since its start is also the end of the token before it.
            let (_, context) = resolution_at(file, self.range.start + 1)?;
            let catalog = file.rule_file.catalog.clone();
            Some(Expected { context, catalog })
        })
    }
}

/// By label. Of two with one label, the first stays.
#[derive(Default)]
struct Completions(BTreeMap<String, Completion>);

impl Completions {
    fn add(&mut self, completion: Completion) {
        self.0.entry(completion.label.clone()).or_insert(completion);
    }

    fn add_labels(&mut self, labels: impl IntoIterator<Item: ToString>, kind: CompletionKind) {
        for label in labels {
            self.add(Completion {
                label: label.to_string(),
                kind,
                detail: None,
                documentation: None,
            });
        }
    }

    fn add_expected(&mut self, word: &TypedWord<'_>, expected: Expected, reload: Reload<'_>) {
        match expected.context {
            Resolution::Member(owner) => {
                self.add_members(&owner, expected.catalog.release);
                if word.follows_dot() {
                    self.add_labels(methods(&owner), CompletionKind::Method);
                    let release = expected.catalog.release;
                    if owner.is_list() && release.has(Feature::ExtendedListFunctions) {
                        self.add_labels(LATER_LIST_FUNCTIONS, CompletionKind::Method);
                    }
                }
            }
            Resolution::MemberOfOld(owner) => {
                self.add_members(&owner, expected.catalog.release);
                self.add_labels(["pod", "containers"], CompletionKind::Field);
            }
            Resolution::Block { in_scope, .. } => {
                self.add_labels(in_scope, CompletionKind::Function);
            }
            Resolution::Kind => self.add_resources(&expected.catalog, word.parent_kind()),
            // The stand-in was taken as a value, so the quotes are there already.
            Resolution::OneOf(values) => {
                let bare = values.iter().map(|value| match value.as_str() {
                    Some(text) => text.to_owned(),
                    None => value.to_string(),
                });
                self.add_labels(bare, CompletionKind::Value);
            }
            Resolution::Function { .. } => {}
            Resolution::Name { in_scope, .. } => {
                self.add_labels(in_scope, CompletionKind::Variable);
                self.add_labels(FUNCTIONS, CompletionKind::Function);
                // Where a name can stand, so can a value of an enum.
                let as_string = word.expected(&format!("\"{CURSOR}\""), reload);
                if let Some(Resolution::OneOf(values)) = as_string.map(|each| each.context) {
                    self.add_labels(values, CompletionKind::Value);
                }
            }
        }
    }

    fn add_members(&mut self, owner: &Ty, release: Release) {
        match owner {
            Ty::Struct(definition) => self.add_fields(definition, release),
            Ty::Record(members) => {
                self.add_labels(members.iter().map(|(name, _)| name), CompletionKind::Field);
            }
            Ty::Cel(Type::Named(name)) if name == "Authorizer" => {
                self.add_labels(["requestResource"], CompletionKind::Field);
            }
            Ty::Image => self.add_labels(IMAGE_PARTS, CompletionKind::Field),
            _ => {}
        }
    }

    fn add_fields(&mut self, owner: &Struct, release: Release) {
        for field in owner
            .fields()
            .iter()
            .filter(|field| field.exists_in(release))
        {
            self.add(Completion {
                label: field.name.to_string(),
                kind: CompletionKind::Field,
                detail: Some(Ty::of(&field.schema, owner.builtin).to_string()),
                documentation: Some(describe_field(owner, field)),
            });
        }
    }

    fn add_resources(&mut self, catalog: &Catalog, parent_kind: Option<&str>) {
        let Some(parent_kind) = parent_kind else {
            let kinds = catalog.kinds().map(|resource| resource.kind.as_str());
            return self.add_labels(kinds.chain(["workloads"]), CompletionKind::Resource);
        };
        for parent in catalog
            .kinds()
            .filter(|resource| resource.kind == parent_kind)
        {
            let subresources = catalog.subresources(parent).map(|each| &each.subresource);
            self.add_labels(subresources, CompletionKind::Resource);
        }
    }
}

fn methods(ty: &Ty) -> Vec<&'static str> {
    // Every method would fit an untyped value, and to CEL a struct is a map.
    if matches!(
        ty,
        Ty::Never | Ty::Any | Ty::IntOrString | Ty::Struct(_) | Ty::Image
    ) {
        return Vec::new();
    }
    let receivers = match ty {
        _ if ty.is_quantity() => vec![Type::String, Ty::parsed_quantity().to_cel()],
        // Amounts are summed and ordered as numbers are.
        Ty::List(item) if item.is_quantity() => {
            vec![Type::list(Type::String), Type::list(Type::Double)]
        }
        _ => vec![ty.to_cel()],
    };
    let fitting = Function::for_rules().filter(|function| {
        receivers.iter().any(|receiver| {
            (0..=MAX_ARGUMENTS).any(|count| {
                let arguments = [vec![receiver.clone()], vec![Type::Dyn; count]].concat();
                function
                    .result_type(CallStyle::Method, &arguments)
                    .is_some()
            })
        })
    });
    let macros = ONE_VARIABLE_MACROS
        .into_iter()
        .filter(|_| ty.element().is_some());
    fitting.map(Function::name).chain(macros).collect()
}
