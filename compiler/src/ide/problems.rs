//! Takes a build of a file's project, and gives each diagnostic at a place in that file, with its quick fix.

use super::CurrentFile;
use crate::diagnostic::{Diagnostic, Span};
use crate::project::Build;

pub(crate) struct Problem {
    /// Its span is always in the current file.
    pub(crate) diagnostic: Diagnostic,
    pub(crate) fix: Option<QuickFix>,
}

/// Puts `replacement` in place of the span.
pub(crate) struct QuickFix {
    pub(crate) span: Span,
    pub(crate) replacement: String,
}

pub(crate) fn problems(file: CurrentFile<'_>, build: Build) -> Vec<Problem> {
    let failures = build.tests.into_iter().flat_map(|test| test.failures);
    let all = build.diagnostics.into_iter().chain(failures);
    all.map(|diagnostic| problem(file, diagnostic)).collect()
}

fn problem(file: CurrentFile<'_>, mut diagnostic: Diagnostic) -> Problem {
    if diagnostic.span.file == file.id() {
        let fix = quick_fix(file, &diagnostic);
        return Problem { diagnostic, fix };
    }
    // A mistake in another file is shown where this one uses that file, and is not fixed from here.
    let elsewhere = diagnostic.span;
    diagnostic.span = place_of_use(file, &diagnostic);
    Problem {
        diagnostic: diagnostic.related(elsewhere, "the mistake is here"),
        fix: None,
    }
}

fn place_of_use(file: CurrentFile<'_>, diagnostic: &Diagnostic) -> Span {
    let mut related = diagnostic.related.iter().map(|(span, _)| *span);
    if let Some(span) = related.find(|span| span.file == file.id()) {
        return span;
    }
    match file
        .project
        .reference_to(file.rule_file, diagnostic.span.file)
    {
        Some(reference) => reference.span,
        // The settings name that file.
        None => file.at(0),
    }
}

fn quick_fix(file: CurrentFile<'_>, diagnostic: &Diagnostic) -> Option<QuickFix> {
    let replacement = diagnostic.help.as_ref()?.replacement.clone()?;
    let mut span = diagnostic.span;
    let written = file.project.sources.excerpt(span);
    if written.len() > 1 && written.starts_with(['"', '\'']) {
        // The quotes of a string stay.
        span.start += 1;
        span.end -= 1;
    } else if let Some(slash) = written.find('/')
        && replacement.starts_with(char::is_lowercase)
    {
        // So does the kind before a subresource.
        span.start += slash + 1;
    }
    Some(QuickFix { span, replacement })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::{Code, Help};
    use crate::kubernetes::{Catalog, Release};
    use crate::project::Project;

    /// The text after the quick fix for a diagnostic that covers all of it.
    fn fixed(text: &str, help: Help) -> Option<String> {
        let project = Project::of_text("a.admit", text, &Catalog::new(Release::default()));
        let file = CurrentFile::of(&project).unwrap();
        let span = Span::new(file.id(), 0..text.len());
        let fix = problem(
            file,
            Diagnostic::new(Code::UnknownName, span, "").help(help),
        )
        .fix?;
        let mut text = text.to_owned();
        text.replace_range(fix.span.start..fix.span.end, &fix.replacement);
        Some(text)
    }

    #[test]
    fn a_fix_replaces_only_the_misspelt_word() {
        for (written, word, expected) in [
            ("hostnam", "hostname", "hostname"),
            ("\"Nevr\"", "Never", "\"Never\""),
            ("Pod/statu", "status", "Pod/status"),
        ] {
            assert_eq!(fixed(written, Help::replace_with(word)).unwrap(), expected);
        }
    }

    #[test]
    fn the_wording_of_a_help_gives_no_fix() {
        assert_eq!(fixed("a", "did you mean `b`?".into()), None);
    }
}
