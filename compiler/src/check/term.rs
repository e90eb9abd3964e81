//! Checked expressions. `let`, functions and constants are expanded, and what absence does is spelt out.

use std::ops::Deref;
use std::rc::Rc;

use super::Ty;
use crate::cel::Val;
use crate::diagnostic::Span;
use crate::object::{Str, Value};

/// A long text counts towards a term's size, or folding constants could double it without bound.
const BYTES_PER_PART: usize = 64;

#[derive(Clone, Debug)]
pub(crate) struct Term(Rc<Node>);

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub(crate) form: Form,
    pub(crate) parts: Vec<Term>,
    pub(crate) ty: Ty,
    pub(crate) span: Span,
    /// The number of nodes, counting a shared one each time.
    pub(crate) size: usize,
    /// Whether it is a list in the order of some map's keys.
    pub(super) unordered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Root {
    Object,
    Old,
    Params,
    Request,
    Namespace,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Presence {
    /// Whether it can be missing where its owner is not.
    pub(crate) optional: bool,
    pub(crate) nullable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum LoopKind {
    All,
    Exists,
    ExistsOne,
    List,
    Map,
    MapEntry,
}

/// Each variant names the parts that it has.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Form {
    Scalar(Scalar),
    Absent,
    Root(Root, Presence),
    Variable(Variable),
    /// Owner, key. `by_name` prints it as a field.
    Member {
        presence: Presence,
        by_name: bool,
    },
    /// A member, and the zero value that it reads as where its owner exists.
    OrZero,
    /// A value that the author named.
    Named(Str),
    /// The path of a pod template that differs between the policy's kinds.
    Pod,
    /// That path as a JSON Pointer. No parts.
    PodPointer,
    /// Arguments. Absent if any of them is.
    Call {
        name: Str,
        is_method: bool,
    },
    /// Test, value. Absent unless the test holds.
    Guarded,
    /// A member, root or variable whose base and keys are present.
    Present,
    /// Value, fallback.
    Coalesce,
    Not,
    And,
    Or,
    /// Two values, either of which may be absent.
    Equal,
    /// Test, then, otherwise.
    Conditional,
    /// Items. An absent one is left out, or with `whole` makes the list absent.
    List {
        whole: bool,
    },
    /// Keys and values in turn. An absent value is left out, or where required makes the record absent.
    Record {
        required: Vec<bool>,
    },
    /// Range, key variable, item variable, filter, body.
    Loop(LoopKind),
    /// A list of lists, whose items it lists.
    Flatten,
    /// Path, and for most operations a value.
    Patch(&'static str),
}

#[derive(Clone, Debug)]
pub(crate) struct Scalar(pub(crate) Val);

impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        self.0.type_name() == other.0.type_name() && self.0.equals(&other.0) == Some(true)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Variable {
    identity: Rc<()>,
    pub(crate) name: Str,
    pub(crate) nullable: bool,
    /// For an item: what it is an item of, and the variable of its key.
    pub(crate) origin: Option<(Term, Term)>,
}

impl PartialEq for Variable {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.identity, &other.identity)
    }
}

impl Deref for Term {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0
    }
}

/// Whether both mean the same, wherever they are written and whatever they are called.
impl PartialEq for Term {
    fn eq(&self, other: &Self) -> bool {
        let (a, b) = (self.bare(), other.bare());
        let same_form = a.form == b.form
            || matches!(
                (&a.form, &b.form),
                (Form::Member { .. }, Form::Member { .. })
            );
        Rc::ptr_eq(&a.0, &b.0) || (same_form && a.parts == b.parts)
    }
}

impl Term {
    pub(crate) fn new(form: Form, parts: Vec<Term>, ty: Ty) -> Self {
        let text_bytes = match &form {
            Form::Scalar(Scalar(Val::String(text))) => text.len(),
            Form::Scalar(Scalar(Val::Bytes(bytes))) => bytes.len(),
            _ => 0,
        };
        let size = parts
            .iter()
            .fold(1 + text_bytes / BYTES_PER_PART, |size, part| {
                size.saturating_add(part.size)
            });
        let unordered = matches!(ty, Ty::List(_)) && parts.iter().any(|part| part.unordered);
        Self(Rc::new(Node {
            form,
            parts,
            ty,
            span: Span::default(),
            size,
            unordered,
        }))
    }

    fn changed(mut self, change: impl FnOnce(&mut Node)) -> Self {
        change(Rc::make_mut(&mut self.0));
        self
    }

    pub(super) fn at(self, span: Span) -> Self {
        self.changed(|node| node.span = span)
    }

    pub(crate) fn typed(self, ty: Ty) -> Self {
        self.changed(|node| node.ty = ty)
    }

    pub(super) fn in_map_order(self, unordered: bool) -> Self {
        self.changed(|node| node.unordered = unordered)
    }

    pub(crate) fn with_parts(&self, parts: Vec<Term>) -> Self {
        Self::new(self.form.clone(), parts, self.ty.clone()).at(self.span)
    }

    pub(crate) fn variable(
        name: &str,
        ty: Ty,
        nullable: bool,
        origin: Option<(Term, Term)>,
    ) -> Self {
        Self::new(
            Form::Variable(Variable {
                identity: Rc::new(()),
                name: name.into(),
                nullable,
                origin,
            }),
            Vec::new(),
            ty,
        )
    }

    /// A new variable that is like this one.
    pub(crate) fn twin(&self) -> Self {
        self.clone().changed(|node| {
            if let Form::Variable(variable) = &mut node.form {
                variable.identity = Rc::new(());
            }
        })
    }

    /// Without the wrappers that change only how it is printed.
    pub(crate) fn bare(&self) -> &Term {
        match self.shape() {
            (Form::Named(_) | Form::Pod, [inner]) => inner.bare(),
            _ => self,
        }
    }

    pub(crate) fn shape(&self) -> (&Form, &[Term]) {
        (&self.form, &self.parts)
    }

    pub(crate) fn as_scalar(&self) -> Option<&Val> {
        if let Form::Scalar(Scalar(value)) = &self.bare().form {
            Some(value)
        } else {
            None
        }
    }

    pub(crate) fn as_text(&self) -> Option<&str> {
        if let Val::String(text) = self.as_scalar()? {
            Some(text)
        } else {
            None
        }
    }

    pub(crate) fn is(&self, truth: bool) -> bool {
        matches!(self.as_scalar(), Some(Val::Bool(value)) if *value == truth)
    }

    pub(super) fn is_error(&self) -> bool {
        matches!(self.ty, Ty::Never) && self.form == Form::Absent
    }

    /// The value of a literal made of constants.
    pub(crate) fn constant(&self) -> Option<Value> {
        match self.bare().shape() {
            (Form::Scalar(Scalar(Val::Int(number))), _) => Some(Value::Int(*number)),
            (Form::Scalar(Scalar(Val::Double(number))), _) => Some(Value::Float(*number)),
            (Form::Scalar(Scalar(Val::Bool(truth))), _) => Some(Value::Bool(*truth)),
            (Form::Scalar(Scalar(Val::String(text))), _) => Some(text.clone().into()),
            (Form::List { .. }, items) => items.iter().map(Term::constant).collect(),
            (Form::Record { .. }, _) => self
                .members()
                .map(|(key, value)| Some((key.as_text()?.into(), value.constant()?)))
                .collect::<Option<_>>()
                .map(Value::Map),
            _ => None,
        }
    }

    /// A record literal's keys and values.
    pub(crate) fn members(&self) -> impl Iterator<Item = (&Term, &Term)> {
        self.bare()
            .parts
            .as_chunks::<2>()
            .0
            .iter()
            .map(|[key, value]| (key, value))
    }

    /// Whether `test` holds for this term or one inside it.
    pub(crate) fn any(&self, test: &mut impl FnMut(&Term) -> bool) -> bool {
        test(self) || self.parts.iter().any(|part| part.any(test))
    }

    pub(crate) fn mentions(&self, variable: &Term) -> bool {
        self.any(&mut |term| term.form == variable.form)
    }

    /// Whether it uses a loop variable that it does not bind itself.
    pub(crate) fn is_open(&self) -> bool {
        fn open<'a>(term: &'a Term, bound: &mut Vec<&'a Term>) -> bool {
            if let (Form::Loop(_), [_, key, item, ..]) = term.shape() {
                bound.extend([key, item]);
            }
            (matches!(term.form, Form::Variable(_)) && !bound.contains(&term))
                || term.parts.iter().any(|part| open(part, bound))
        }
        open(self, &mut Vec::new())
    }

    /// With each variable on the left replaced by the term on the right.
    pub(crate) fn substituted(&self, pairs: &[(Term, Term)]) -> Term {
        match pairs
            .iter()
            .find(|(variable, _)| variable.form == self.form)
        {
            Some((_, replacement)) => replacement.clone(),
            None if self.parts.is_empty() || pairs.is_empty() => self.clone(),
            None => self.with_parts(
                self.parts
                    .iter()
                    .map(|part| part.substituted(pairs))
                    .collect(),
            ),
        }
    }

    /// What it is a member or item of, and its key there.
    pub(crate) fn parent(&self) -> Option<(&Term, &Term)> {
        match self.bare().shape() {
            (Form::Member { .. }, [owner, key]) => Some((owner, key)),
            (
                Form::Variable(Variable {
                    origin: Some((range, key)),
                    ..
                }),
                _,
            ) => Some((range, key)),
            _ => None,
        }
    }

    /// The path's terms from its base to itself.
    pub(crate) fn lineage(&self) -> Vec<&Term> {
        let mut terms: Vec<&Term> =
            std::iter::successors(Some(self), |term| term.parent().map(|(owner, _)| owner))
                .collect();
        terms.reverse();
        terms
    }

    /// The keys of a path into the object. None for anything else.
    pub(crate) fn place(&self) -> Option<Vec<&Term>> {
        let lineage = self.lineage();
        let from_object = matches!(lineage.first()?.bare().form, Form::Root(Root::Object, _));
        from_object.then(|| {
            lineage
                .iter()
                .filter_map(|term| Some(term.parent()?.1))
                .collect()
        })
    }
}
