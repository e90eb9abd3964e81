//! Coverage as LCOV, with a record for each file.

use std::collections::BTreeMap;

use crate::diagnostic::{FileId, Sources, Span};
use crate::object::one_line;
use crate::verify::Mark;

#[derive(Default)]
struct FileCoverage {
    /// By line, how often its least reached statement was.
    statements: BTreeMap<usize, usize>,
    branches: Vec<BranchCount>,
}

struct BranchCount {
    line: usize,
    /// LCOV's block number, which only has to tell the conditions of a line apart.
    column: usize,
    /// 0 for the true outcome and 1 for the false one.
    number: usize,
    count: usize,
}

pub(crate) fn lcov(sources: &Sources, counts: &BTreeMap<(Span, Mark), usize>) -> String {
    let mut files: BTreeMap<FileId, FileCoverage> = BTreeMap::new();
    for (&(span, mark), &count) in counts {
        let file = files.entry(span.file).or_default();
        let (line, column) = sources.position(span.file, span.start);
        match mark {
            Mark::Statement => {
                let least = file.statements.entry(line).or_insert(count);
                *least = count.min(*least);
            }
            Mark::Branch(outcome) => file.branches.push(BranchCount {
                line,
                column,
                number: usize::from(!outcome),
                count,
            }),
        }
    }
    files
        .iter()
        .map(|(file, coverage)| coverage.record(sources.name(*file)))
        .collect()
}

impl FileCoverage {
    /// A line with no statement counts as often as its most taken branch.
    fn lines(&self) -> BTreeMap<usize, usize> {
        let mut lines = BTreeMap::new();
        for branch in &self.branches {
            let most = lines.entry(branch.line).or_insert(0);
            *most = branch.count.max(*most);
        }
        lines.extend(&self.statements);
        lines
    }

    fn record(&self, file: &str) -> String {
        let mut text = format!("SF:{}\n", one_line(file));
        for BranchCount {
            line,
            column,
            number,
            count,
        } in &self.branches
        {
            text += &format!("BRDA:{line},{column},{number},{count}\n");
        }
        let taken = self
            .branches
            .iter()
            .filter(|branch| branch.count > 0)
            .count();
        text += &format!("BRF:{}\nBRH:{taken}\n", self.branches.len());

        let lines = self.lines();
        for (line, count) in &lines {
            text += &format!("DA:{line},{count}\n");
        }
        let reached = lines.values().filter(|count| **count > 0).count();
        text + &format!("LF:{}\nLH:{reached}\nend_of_record\n", lines.len())
    }
}
