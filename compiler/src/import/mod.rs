//! Other tools' policies to rules.
//!
//! An importer turns one rule of its input into a `Draft`, or gives the reason why it cannot. It
//! builds syntax trees, mostly through `Typed`, and never text: `syntax` prints them. `trial` then
//! compiles each draft and runs it on generated objects, before it becomes part of the result.

mod draft;
mod gatekeeper;
mod helpers;
mod kyverno;
mod logic;
mod places;
mod selector;
mod trial;
mod typed;

use draft::Draft;
pub(crate) use kyverno::TestFile;

use crate::diagnostic::{Code, Diagnostic, FileId, InternalError};
use crate::format::format;
use crate::kubernetes::Catalog;
use crate::object::Value;
use crate::syntax::{self, Item, Policy};

/// Why a rule cannot be imported, for the user to read.
type Refusal = String;

/// One rule of the input.
struct SourceRule {
    name: String,
    draft: Result<Draft, Refusal>,
}

pub(crate) struct RefusedRule {
    /// The position of its object in the input.
    pub(crate) object: usize,
    pub(crate) name: String,
    pub(crate) reason: Refusal,
}

pub(crate) struct Imported {
    /// Helper functions, policies and tests.
    items: Vec<Item>,
    pub(crate) refusals: Vec<RefusedRule>,
}

pub(crate) fn import(objects: &[Value], catalog: &Catalog) -> Result<Imported, InternalError> {
    let mut policies: Vec<Policy> = Vec::new();
    let mut refusals = Vec::new();
    for (position, object) in objects.iter().enumerate() {
        for SourceRule { name, draft } in source_rules(object, catalog) {
            let verdict = match draft {
                Ok(draft) => trial::verified(draft, catalog)?,
                Err(reason) => Err(reason),
            };
            match verdict {
                Ok(mut draft) => {
                    draft.name = places::unused_name(&draft.name, "-", |name| {
                        policies.iter().any(|policy| policy.name.text == name)
                    });
                    policies.push(draft.into_policy());
                }
                Err(reason) => refusals.push(RefusedRule {
                    object: position,
                    name,
                    reason,
                }),
            }
        }
    }
    let items = trial::with_warnings(helpers::with_helpers(policies)?, catalog)?;
    Ok(Imported { items, refusals })
}

/// Hands the object to the importer for its kind.
fn source_rules(object: &Value, catalog: &Catalog) -> Vec<SourceRule> {
    let group = object.field("apiVersion").text().split('/').next();
    let draft = match (group, object.field("kind").text()) {
        (Some("kyverno.io"), "ClusterPolicy" | "Policy") => return kyverno::rules(object, catalog),
        (Some("mutations.gatekeeper.sh"), _) => gatekeeper::mutator(object, catalog),
        (_, kind) => Err(format!(
            "a `{kind}` is neither a Kyverno ClusterPolicy or Policy, nor a Gatekeeper mutator"
        )),
    };
    let name = object.at("metadata.name").text().to_owned();
    vec![SourceRule { name, draft }]
}

impl Imported {
    /// Whether no rule could be imported.
    pub(crate) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// Adds the cases of a `kyverno-test.yaml`, and says what could not be carried over.
    pub(crate) fn add_tests(
        &mut self,
        file: &TestFile<'_>,
        catalog: &Catalog,
    ) -> Result<Vec<String>, String> {
        let policies = trial::emitted(&self.items, catalog).map_err(|error| error.to_string())?;
        let cases = kyverno::test_cases(file, &self.items, &policies, catalog)?;
        self.items.extend(cases.tests.into_iter().map(Item::Test));
        Ok(cases.left_out)
    }

    /// The formatted file, with a `schema` line for each of these paths.
    pub(crate) fn text(&self, schemas: &[String]) -> Result<String, InternalError> {
        if self.is_empty() {
            return Ok(String::new());
        }
        let schemas = schemas
            .iter()
            .map(|path| Item::Schema(path.as_str().into()));
        let items: Vec<Item> = schemas.chain(self.items.iter().cloned()).collect();
        let text = printed(&items)?;
        format(FileId::default(), &text).or_else(|errors| only_too_large(&errors).map(|()| text))
    }
}

/// The text of items that have passed their trial.
fn printed(items: &[Item]) -> Result<String, InternalError> {
    syntax::print(items).map_err(|problem| InternalError::new(problem.to_string()))
}

/// Each policy has parsed on its own, so together they can fail only by their size. Such a file is
/// still printed, for the user to split.
fn only_too_large(errors: &[Diagnostic]) -> Result<(), InternalError> {
    match errors
        .iter()
        .find(|error| error.code != Code::LimitExceeded)
    {
        Some(error) => Err(InternalError::new(format!(
            "the imported rules are refused: {}",
            error.message
        ))),
        None => Ok(()),
    }
}
