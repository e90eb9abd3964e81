//! For a hand-written policy: the expression that decided, and the values that it read.

use super::Inquiry;
use super::explain::shown;
use crate::admission::{Evidence, Outcome, Position, Skip, Visit};
use crate::diagnostic::{FileId, Span};
use crate::object::{Document, locate};

const MAX_EXPRESSION_CHARS: usize = 200;

impl Inquiry<'_> {
    pub(super) fn of_yaml(
        self,
        file: FileId,
        document: &Document,
        visit: &Visit,
        skip: Option<&Skip>,
        outcome: &Outcome,
    ) -> Vec<String> {
        let decisive: Vec<Position<'_>> = match skip {
            Some(Skip::Condition(name)) => vec![Position::Condition { name }],
            Some(Skip::NoChange) => {
                let count = document.value.at("spec.mutations").items().len();
                (0..count).map(Position::Mutation).collect()
            }
            _ if visit.mutates => Vec::new(),
            _ => {
                let own = outcome.violations.iter();
                let own = own.filter(|it| it.policy == visit.policy && it.params == visit.params);
                own.filter_map(|it| it.validation.map(Position::Validation))
                    .collect()
            }
        };
        let lines = decisive.into_iter().filter_map(|position| {
            let evidence = self.cluster.evidence(self.request, visit, position)?;
            let range = locate(self.sources.text(file), document, &evidence.path);
            let location = self.location(Span::new(file, range));
            Some(format!("{location} {}", worded(position, &evidence)))
        });
        let mut lines: Vec<String> = lines.collect();
        lines.dedup();
        lines
    }
}

fn worded(position: Position<'_>, evidence: &Evidence) -> String {
    let words: Vec<&str> = evidence.expression.split_whitespace().collect();
    let mut expression = words.join(" ");
    if let Some((end, _)) = expression.char_indices().nth(MAX_EXPRESSION_CHARS) {
        expression.replace_range(end.., "…");
    }
    let verdict = match position {
        Position::Condition { .. } => format!("skipped: `{expression}` is false"),
        Position::Validation(_) => format!("violated: `{expression}` is false"),
        Position::Mutation(_) => format!("skipped: `{expression}` changes nothing"),
    };
    let values = evidence.values.iter();
    let values = values.map(|it| format!("{} is {}", it.place, shown(&it.value, it.is_of_secret)));
    match values.collect::<Vec<_>>().as_slice() {
        [] => verdict,
        values => format!("{verdict} ({})", values.join(", ")),
    }
}
