//! Parses a rule file, and follows every path in it.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use super::Loader;
use crate::admission::is_policy_object;
use crate::check::Unit;
use crate::diagnostic::{Diagnostic, FileId, LineIndex, Span};
use crate::object::read_documents;
use crate::project::{
    LoadError, Project, RULE_EXTENSIONS, Reference, RuleFile, Target, blank_warning, folder_of,
    has_extension,
};
use crate::syntax::{self, Item, Name, Sample, Test};

const MAX_IMPORT_DEPTH: usize = 64;

#[derive(Clone, Copy)]
pub(super) enum UnitState {
    /// Its imports are being loaded, so to meet it again is a cycle.
    Loading,
    Loaded(usize),
}

/// What a rule file names a path for.
#[derive(Clone, Copy)]
enum Purpose {
    /// `depth` counts the imports that lead to the named file.
    Import {
        depth: usize,
    },
    Schema,
    Use,
    /// One file, whose errors are left to the stage that needs its objects.
    Sample,
}

impl Loader<'_> {
    pub(super) fn input(&mut self, path: &Path) -> Result<(), LoadError> {
        let unit = self.unit(path, 0)?;
        self.mark_as_input(unit);
        Ok(())
    }

    pub(super) fn mark_as_input(&mut self, unit: usize) {
        if let Some(file) = self.project.files.get_mut(unit).filter(|it| !it.is_input) {
            file.is_input = true;
            self.project.input_units.push(unit);
            // The order of the arguments must not show in the output.
            let Project {
                input_units,
                units,
                canonical_paths,
                ..
            } = &mut self.project;
            input_units.sort_by_key(|it| canonical_paths.get(&units.get(*it)?.module.file));
        }
    }

    /// Follows each `use` of a rule file. That waits until no file is being loaded, since two files
    /// may use each other.
    pub(super) fn link_units(&mut self) {
        while let Some((unit, file)) =
            (self.project.units.get(self.linked)).zip(self.project.files.get(self.linked))
        {
            let folder = folder_of(&file.path).to_owned();
            let names = unit.module.items.iter().filter_map(|item| match item {
                Item::Use(name) if is_rule_file(name) => Some(name.clone()),
                _ => None,
            });
            for name in names.collect::<Vec<_>>() {
                let used = self.used_unit(&folder.join(name.text.as_str()));
                self.link(self.linked, &name, used);
            }
            self.linked += 1;
        }
    }

    fn used_unit(&mut self, path: &Path) -> Result<usize, LoadError> {
        let used = self.unit(path, 0)?;
        let is_empty = self.project.units.get(used).is_some_and(|unit| {
            let mut items = unit.module.items.iter();
            unit.module.is_whole
                && !items.any(|item| matches!(item, Item::Policy(_) | Item::Exception(_)))
        });
        if is_empty {
            return Err(LoadError::NothingToUse { path: path.into() });
        }
        Ok(used)
    }

    fn link(&mut self, user: usize, name: &Name, used: Result<usize, LoadError>) {
        let project = &mut self.project;
        // A test has to know the kinds that the used policies are about.
        let kinds = used.iter().find_map(|used| project.files.get(*used));
        let kinds = kinds.map(|file| file.catalog.clone());
        let Some((unit, file)) = project.units.get_mut(user).zip(project.files.get_mut(user))
        else {
            return;
        };
        let target = match used {
            Ok(used) => {
                file.used_units.push(used);
                Target::UsedUnit(used)
            }
            Err(error) => {
                project.diagnostics.push(error.report(name.span));
                unit.module.is_whole = false;
                Target::Unresolved
            }
        };
        if let Some(kinds) = &kinds {
            file.catalog.extend(kinds);
        }
        let span = name.span;
        file.references.push(Reference { span, target });
    }

    /// The rule file's position among the units.
    pub(super) fn unit(&mut self, path: &Path, depth: usize) -> Result<usize, LoadError> {
        let file = self.text(path)?;
        match self.units.get(&file) {
            Some(UnitState::Loaded(unit)) => Ok(*unit),
            Some(UnitState::Loading) => Err(LoadError::Cycle { path: path.into() }),
            None if depth > MAX_IMPORT_DEPTH => Err(LoadError::TooDeep {
                limit: MAX_IMPORT_DEPTH,
            }),
            None => Ok(self.add_unit(path, file, depth)),
        }
    }

    /// A unit comes after all that it imports.
    pub(super) fn add_unit(&mut self, path: &Path, source: FileId, depth: usize) -> usize {
        self.units.insert(source, UnitState::Loading);
        let text = self.project.sources.text(source);
        let mut module = syntax::parse(source, text, &mut self.project.diagnostics);
        let mut file = RuleFile {
            path: path.to_owned(),
            is_input: false,
            catalog: self.project.catalog.clone(),
            uses: Vec::new(),
            used_units: Vec::new(),
            samples: HashMap::new(),
            references: Vec::new(),
        };

        let reported = self.project.diagnostics.len();
        for item in &module.items {
            match item {
                Item::Import(name) => {
                    self.follow(name, Purpose::Import { depth: depth + 1 }, &mut file);
                }
                Item::Schema(name) => self.follow(name, Purpose::Schema, &mut file),
                Item::Use(name) if !is_rule_file(name) => {
                    self.follow(name, Purpose::Use, &mut file);
                }
                Item::Use(_)
                | Item::Policy(_)
                | Item::Test(_)
                | Item::Definition(_)
                | Item::Block(_)
                | Item::Exception(_)
                | Item::Workload(_) => {}
            }
        }
        // A name or kind that is unknown may be in what failed. A sample fails only its own test.
        module.is_whole &= !self.has_error_since(reported);
        for sample in module.tests().flat_map(Test::samples) {
            if let Sample::File(name) = sample {
                self.follow(name, Purpose::Sample, &mut file);
            } else if let Sample::Inline(yaml) = sample {
                self.warn_of_inline_blanks(yaml);
            }
        }

        let imports = imported_units(&file);
        for imported in imports
            .iter()
            .filter_map(|unit| self.project.files.get(*unit))
        {
            file.catalog.extend(&imported.catalog);
        }
        let mut whole = Unit::new(module, imports);
        whole.loaded = self.loaded_values(&whole, &mut file);
        let unit = self.project.units.len();
        self.project.units.push(whole);
        self.project.files.push(file);
        self.units.insert(source, UnitState::Loaded(unit));
        unit
    }

    /// Its errors wait for the test that it is in.
    fn warn_of_sample_blanks(&mut self, file: FileId) {
        if !self.scanned_samples.insert(file) {
            return;
        }
        let text = self.project.sources.text(file);
        let warnings = misread_blanks(text, |bytes| Span::new(file, bytes));
        self.project.diagnostics.extend(warnings);
    }

    fn warn_of_inline_blanks(&mut self, yaml: &Name) {
        let sources = &self.project.sources;
        let text = textwrap::dedent(&yaml.text);
        let lines = LineIndex::new(&text);
        let warnings = misread_blanks(&text, |bytes| {
            sources.line_span(
                yaml.span.file,
                sources.line(yaml.span) + lines.line(bytes.start),
            )
        });
        self.project.diagnostics.extend(warnings);
    }

    /// Loads what `name` stands for into `file`, or reports at `name` why it cannot.
    fn follow(&mut self, name: &Name, purpose: Purpose, file: &mut RuleFile) {
        let span = name.span;
        let target = self.resolve(name, purpose, file).unwrap_or_else(|error| {
            self.project.diagnostics.push(error.report(span));
            Target::Unresolved
        });
        file.references.push(Reference { span, target });
    }

    fn resolve(
        &mut self,
        name: &Name,
        purpose: Purpose,
        file: &mut RuleFile,
    ) -> Result<Target, LoadError> {
        let path = folder_of(&file.path).join(name.text.as_str());
        match purpose {
            Purpose::Import { depth } => self.unit(&path, depth).map(Target::Unit),
            Purpose::Schema => {
                let schemas = self.schemas(&path)?;
                file.catalog.extend(&schemas.catalog);
                Ok(Target::Files(schemas.files))
            }
            Purpose::Use => {
                let reported = self.project.diagnostics.len();
                let policies = self.policies(&path)?;
                let mut documents = policies.iter().flat_map(|each| &each.documents);
                let has_policy = documents.any(|document| is_policy_object(&document.value));
                if !has_policy && !self.has_error_since(reported) {
                    return Err(LoadError::NothingToUse { path });
                }
                let files = policies.iter().map(|each| each.file).collect();
                file.uses.extend(policies);
                Ok(Target::Files(files))
            }
            Purpose::Sample => {
                let sample = self.text(&path)?;
                self.warn_of_sample_blanks(sample);
                file.samples.insert(name.span, sample);
                Ok(Target::Files(vec![sample]))
            }
        }
    }
}

fn is_rule_file(name: &Name) -> bool {
    has_extension(Path::new(name.text.as_str()), RULE_EXTENSIONS)
}

fn misread_blanks(text: &str, span_of: impl Fn(Range<usize>) -> Span) -> Vec<Diagnostic> {
    if text.is_ascii() {
        return Vec::new();
    }
    let documents = read_documents(text).into_iter().flatten();
    documents
        .filter_map(|document| blank_warning(text, &document, &span_of))
        .collect()
}

/// Each once, in the order of the `import` lines.
fn imported_units(file: &RuleFile) -> Vec<usize> {
    let mut units = Vec::new();
    for reference in &file.references {
        if let Target::Unit(unit) = reference.target
            && !units.contains(&unit)
        {
            units.push(unit);
        }
    }
    units
}
