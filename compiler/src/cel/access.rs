//! Which parts of its inputs an expression reads, found without running it.

use super::node::{LogicOp, Loop, Macro};
use super::{Global, Node, Program, Val, Variable};
use crate::object::{Step, Str};

/// More alternatives than this for one value are taken as read in full, which bounds the analysis.
const MAX_ALIASES: usize = 64;
/// Each read has a copy of them.
const MAX_PREMISES: usize = 2;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Segment {
    /// A constant key, and its offset in the expression that names it.
    Key(Str, usize),
    /// Any item or key.
    Any,
}

impl Segment {
    /// Wherever each is written.
    fn is_same_as(&self, other: &Segment) -> bool {
        match (self, other) {
            (Self::Key(a, _), Self::Key(b, _)) => a == b,
            _ => self == other,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Depth {
    /// Only whether it is there.
    Presence,
    /// Its length or keys.
    Members,
    Whole,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Access {
    pub(crate) root: Global,
    pub(crate) path: Vec<Segment>,
    pub(crate) depth: Depth,
    /// If one of these is false, so is an `&&` around the read, whatever is read.
    premises: Vec<Premise>,
}

/// A term of an `&&` that can be judged without running the expression.
#[derive(Clone, Debug, PartialEq)]
enum Premise {
    /// `request.operation == "…"`.
    Operation(Str),
    /// `object.a.b != oldObject.a.b`.
    Differs(Vec<Step>),
}

impl Premise {
    fn of(term: &Node) -> Option<Self> {
        let Node::Call {
            function,
            arguments,
            ..
        } = term
        else {
            return None;
        };
        let [left, right] = arguments.as_slice() else {
            return None;
        };
        match (function.name, fixed_path(left)?) {
            ("_==_", (Global::Request, path)) if path == ["operation".into()] => {
                Some(Self::Operation(right.as_text()?.clone()))
            }
            ("_!=_", (Global::Object, path)) => {
                let (root, old_path) = fixed_path(right)?;
                (root == Global::OldObject && old_path == path).then_some(Self::Differs(path))
            }
            _ => None,
        }
    }
}

/// The input and the keys of a part that is named by constant keys alone.
fn fixed_path(node: &Node) -> Option<(Global, Vec<Step>)> {
    match node {
        Node::Global(root) => Some((*root, Vec::new())),
        Node::Path {
            base,
            steps,
            test: false,
        } => {
            let (root, mut path) = fixed_path(base)?;
            for step in steps {
                path.push(Step::Key(step.key.as_text()?.clone()));
            }
            Some((root, path))
        }
        _ => None,
    }
}

impl Access {
    /// Whether it can bear on the result for a request of this operation. `may_differ` says whether
    /// a part of the object may be other than in the old one.
    pub(crate) fn may_matter(&self, operation: &str, may_differ: impl Fn(&[Step]) -> bool) -> bool {
        self.premises.iter().all(|premise| match premise {
            Premise::Operation(name) => name == operation,
            Premise::Differs(path) => may_differ(path),
        })
    }

    /// Whether any change that the other would see is seen by this one.
    pub(crate) fn covers(&self, other: &Access) -> bool {
        let is_on_the_way = other.depth == Depth::Presence && other.path.len() <= self.path.len();
        let is_no_deeper = other.path.len() == self.path.len() && other.depth <= self.depth;
        let mut segments = self.path.iter().zip(&other.path);
        self.root == other.root
            && (is_on_the_way || is_no_deeper)
            && segments.all(|(a, b)| a.is_same_as(b))
            && self.premises.iter().all(|own| other.premises.contains(own))
    }
}

/// A part of an input that a value may be, or may hold `wrapped` lists deep.
#[derive(Clone, PartialEq)]
struct Alias {
    root: Global,
    path: Vec<Segment>,
    wrapped: usize,
}

impl Program {
    /// Includes what it reads through `variables`, but not what those read on their own account.
    pub(crate) fn accesses(&self, variables: &[Variable]) -> Vec<Access> {
        let mut analysis = Analysis {
            variables: Vec::new(),
            locals: Vec::new(),
            premises: Vec::new(),
            found: Vec::new(),
        };
        for variable in variables {
            let aliases = analysis.aliases(&variable.program.root);
            analysis.variables.push(aliases);
        }
        analysis.found.clear();
        let result = analysis.aliases(&self.root);
        let is_variable = variables
            .iter()
            .any(|variable| std::ptr::eq(&variable.program, self));
        analysis.read(
            &result,
            if is_variable {
                Depth::Presence
            } else {
                Depth::Whole
            },
        );
        analysis.found
    }
}

struct Analysis {
    variables: Vec<Vec<Alias>>,
    locals: Vec<Vec<Alias>>,
    /// Those of the `&&`s around the node that is being looked at.
    premises: Vec<Premise>,
    found: Vec<Access>,
}

fn wrapped(mut aliases: Vec<Alias>) -> Vec<Alias> {
    for alias in &mut aliases {
        alias.wrapped += 1;
    }
    aliases
}

fn descend(mut aliases: Vec<Alias>, segment: &Segment) -> Vec<Alias> {
    for alias in &mut aliases {
        match alias.wrapped.checked_sub(1) {
            Some(less) => alias.wrapped = less,
            None => alias.path.push(segment.clone()),
        }
    }
    aliases
}

impl Analysis {
    fn read(&mut self, aliases: &[Alias], depth: Depth) {
        for alias in aliases {
            let depth = if alias.wrapped > 0 && depth == Depth::Members {
                Depth::Presence
            } else {
                depth
            };
            self.found.push(Access {
                root: alias.root,
                path: alias.path.clone(),
                depth,
                premises: self.premises.clone(),
            });
        }
    }

    fn consume(&mut self, node: &Node, depth: Depth) {
        let aliases = self.aliases(node);
        self.read(&aliases, depth);
    }

    fn consume_all<'n>(&mut self, nodes: impl IntoIterator<Item = &'n Node>) {
        for node in nodes {
            self.consume(node, Depth::Whole);
        }
    }

    fn either<'n>(&mut self, nodes: impl IntoIterator<Item = &'n Node>) -> Vec<Alias> {
        let mut all: Vec<Alias> = nodes
            .into_iter()
            .flat_map(|node| self.aliases(node))
            .collect();
        all.dedup();
        if all.len() > MAX_ALIASES {
            self.read(&all, Depth::Whole);
            all.clear();
        }
        all
    }

    /// Records what the node reads on its own account, and gives the parts that it passes on.
    fn aliases(&mut self, node: &Node) -> Vec<Alias> {
        match node {
            Node::Global(root) => {
                return vec![Alias {
                    root: *root,
                    path: Vec::new(),
                    wrapped: 0,
                }];
            }
            Node::Local(slot) => return self.locals.get(*slot).cloned().unwrap_or_default(),
            Node::Variable(index) => {
                return self.variables.get(*index).cloned().unwrap_or_default();
            }
            Node::Path { base, steps, test } => {
                let mut aliases = self.aliases(base);
                for step in steps {
                    self.consume(&step.key, Depth::Whole);
                    let segment = step
                        .key
                        .as_text()
                        .map_or(Segment::Any, |key| Segment::Key(key.clone(), step.offset));
                    aliases = descend(aliases, &segment);
                }
                self.read(&aliases, Depth::Presence);
                return if *test { Vec::new() } else { aliases };
            }
            Node::Conditional(nodes) => {
                let [test, then, otherwise] = &**nodes;
                self.consume(test, Depth::Whole);
                return self.either([then, otherwise]);
            }
            Node::Logic {
                op: LogicOp::And,
                terms,
            } => self.conjunction(terms),
            Node::Fallback { operands, .. } => return self.either(&**operands),
            Node::List(items) => return wrapped(self.either(items.iter().map(|item| &item.value))),
            Node::Loop(each) => return self.comprehension(each),
            Node::Call {
                function,
                arguments,
                ..
            } => match (function.name, arguments.as_slice()) {
                ("dyn" | "value" | "optional.of" | "_+_", _) => return self.either(arguments),
                ("hasValue", [only]) | ("_==_" | "_!=_", [only, Node::Const(Val::Null)]) => {
                    self.consume(only, Depth::Presence)
                }
                ("size", [only]) => self.consume(only, Depth::Members),
                _ => self.consume_all(arguments),
            },
            other => self.consume_all(other.children()),
        }
        Vec::new()
    }

    fn conjunction(&mut self, terms: &[Node]) {
        let outer = self.premises.len();
        for term in terms {
            self.consume(term, Depth::Whole);
            if self.premises.len() < MAX_PREMISES {
                self.premises.extend(Premise::of(term));
            }
        }
        self.premises.truncate(outer);
    }

    fn comprehension(&mut self, each: &Loop) -> Vec<Alias> {
        let range = self.aliases(&each.range);
        let over_optional = matches!(each.kind, Macro::OptMap | Macro::OptFlatMap);
        let outer = self.locals.len();
        if !over_optional {
            self.read(&range, Depth::Members);
        }
        if each.two_variables {
            self.locals.push(Vec::new());
        }
        self.locals.push(if over_optional {
            range.clone()
        } else {
            descend(range.clone(), &Segment::Any)
        });
        self.consume_all(&each.filter);
        let body = self.aliases(&each.body);
        self.locals.truncate(outer);
        match each.kind {
            Macro::OptMap | Macro::OptFlatMap => body,
            Macro::List => wrapped(body),
            kind => {
                self.read(&body, Depth::Whole);
                if kind == Macro::SortBy {
                    range
                } else {
                    Vec::new()
                }
            }
        }
    }
}
