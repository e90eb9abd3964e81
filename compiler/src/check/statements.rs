//! Checks statements, and collects the writes and requirements with what surrounds each.

use super::scope::ALL_CONTAINERS;
use super::{Action, Checker, Form, Frame, Insert, LoopVariables, Term, Ty};
use crate::diagnostic::Code;
use crate::syntax::{Expr, Name, Statement, StatementKind};

/// A longer constant list stays a loop, which keeps the CEL short.
const MAX_UNROLLED_ITEMS: usize = 8;

/// Whether the statements hold a `require`, or else a write.
pub(super) fn contains(statements: &[Statement], requirements: bool) -> bool {
    statements.iter().any(|statement| match &statement.kind {
        StatementKind::For { body, .. } => contains(body, requirements),
        StatementKind::If {
            then, otherwise, ..
        } => contains(then, requirements) || contains(otherwise, requirements),
        StatementKind::Let { .. } => false,
        StatementKind::Require { .. } => requirements,
        _ => !requirements,
    })
}

/// The lists behind the built-in `containers`.
fn container_lists(range: &Term) -> Option<Vec<Term>> {
    match range.shape() {
        (Form::Named(name), [joined]) if name == ALL_CONTAINERS => {
            let list = |part: &Term| {
                if let (Form::Coalesce, [list, _]) = part.shape() {
                    list.clone()
                } else {
                    part.clone()
                }
            };
            Some(joined.parts.iter().map(list).collect())
        }
        (Form::Named(_), [inner]) => container_lists(inner),
        _ => None,
    }
}

impl Checker<'_> {
    fn is_validating(&self) -> bool {
        self.subject
            .as_ref()
            .is_some_and(|subject| subject.validating)
    }

    pub(super) fn block(&mut self, statements: &[Statement]) {
        let outer = (self.locals.len(), self.frames.len());
        for statement in statements {
            if self.step(statement.span) {
                self.statement(statement);
            }
        }
        self.locals.truncate(outer.0);
        self.frames.truncate(outer.1);
    }

    fn inside(&mut self, frames: impl IntoIterator<Item = Frame>, body: &[Statement]) {
        let outer = self.frames.len();
        self.frames.extend(frames);
        self.block(body);
        self.frames.truncate(outer);
    }

    /// A frame id that no other frame has.
    pub(super) fn frame_id(&mut self) -> usize {
        self.steps += 1;
        self.steps
    }

    fn statement(&mut self, statement: &Statement) {
        let span = statement.span;
        match &statement.kind {
            StatementKind::Let { name, value } => {
                let value = self.expression(value).named(&name.text);
                self.locals.push((name.text.clone(), value));
            }
            StatementKind::If {
                test,
                then,
                otherwise,
            } => {
                let (test, id) = (self.condition(test), self.frame_id());
                for (holds, body) in [(true, then), (false, otherwise)] {
                    self.inside(
                        [Frame::If {
                            id,
                            test: test.clone(),
                            holds,
                        }],
                        body,
                    );
                }
            }
            StatementKind::For {
                key,
                item,
                range,
                filter,
                body,
            } => self.for_loop(key.as_ref(), item, range, filter.as_ref(), body),
            StatementKind::Require { test, message } if self.is_validating() => {
                self.requirement(test, message, span)
            }
            StatementKind::Require { .. } => {}
            _ if self.is_validating() => {}
            StatementKind::Remove(place) => {
                if let Some(place) = self.place(place) {
                    self.write(place, Action::Remove, span);
                }
            }
            StatementKind::Write {
                place,
                value,
                only_if_absent,
            } => {
                let (place, value) = (self.place(place), self.expression(value));
                if let Some((slot, place)) = place.and_then(|place| Some((place.slot()?, place))) {
                    let value = self.conform(&value, &slot, true);
                    self.write(
                        place,
                        Action::Set {
                            value,
                            only_if_absent: *only_if_absent,
                        },
                        span,
                    );
                }
            }
            StatementKind::Insert {
                item,
                list,
                by,
                first,
                replaces,
            } => {
                let (item, list) = (self.expression(item), self.place(list));
                let Some((slot, list)) = list.and_then(|list| Some((list.slot()?, list))) else {
                    return;
                };
                if !matches!(list.ty, Ty::List(_) | Ty::Any) {
                    let help = if list.ty.is_map() {
                        "for an entry of a map, write `set map[\"key\"] = value`"
                    } else {
                        "write it with `set`"
                    };
                    self.refuse(
                        Code::WrongType,
                        list.span,
                        format!("expected a list, found {}", list.ty),
                        help,
                    );
                    return;
                }
                let (item, by) = (
                    self.conform(&item, &slot.element(), true),
                    self.identity(&slot, by, list.span),
                );
                let item = self.identifiable(&item, &slot.element(), &by);
                let list = if matches!(list.ty, Ty::Any) {
                    list.typed(Ty::list(Ty::Any))
                } else {
                    list
                };
                self.write(
                    list,
                    Action::Insert(Insert {
                        item,
                        by,
                        first: *first,
                        replaces: *replaces,
                    }),
                    span,
                );
            }
        }
    }

    fn place(&mut self, written: &Expr) -> Option<Term> {
        let term = self.expression(written);
        let place = term.strict();
        if place.place().is_some_and(|keys| !keys.is_empty()) {
            return Some(place);
        }
        if !term.is_error() {
            let help = match place
                .lineage()
                .first()
                .and_then(|base| container_lists(base))
            {
                Some(_) => {
                    "`containers` joins two lists: loop over it, or name `pod.spec.containers` or `pod.spec.initContainers`"
                }
                None => {
                    "write to a field of the object, or through a loop or `let` over one; filter with `for … where`, not with a macro"
                }
            };
            self.refuse(
                Code::NotAPlace,
                written.span,
                format!(
                    "`{}` is not a place in the object",
                    self.quote(written.span)
                ),
                help,
            );
        }
        None
    }

    fn for_loop(
        &mut self,
        key: Option<&Name>,
        item: &Name,
        range: &Expr,
        filter: Option<&Expr>,
        body: &[Statement],
    ) {
        let range = self.iterable(range, key.is_some());
        let outer = self.locals.len();
        let run = |this: &mut Self, each: Option<LoopVariables>| {
            let looped = each.map(|each| Frame::Loop {
                id: this.frame_id(),
                each,
            });
            let filter = filter.map(|filter| Frame::If {
                test: this.condition(filter),
                id: this.frame_id(),
                holds: true,
            });
            this.inside(looped.into_iter().chain(filter), body);
            this.locals.truncate(outer);
        };
        let is_short_constant = !self.is_validating()
            && range.constant().is_some()
            && (1..=MAX_UNROLLED_ITEMS).contains(&range.bare().parts.len());
        if let Some(lists) = container_lists(&range).filter(|_| !self.is_validating()) {
            let mut before = Vec::new();
            for list in lists {
                let each = LoopVariables::new(&list, key.map(|key| key.text.as_str()), &item.text);
                let index = before
                    .iter()
                    .fold(each.key.clone(), |index, earlier: &Term| {
                        Term::call("_+_", vec![index, earlier.clone()], Ty::Int)
                    });
                before.push(list.or_empty().length());
                self.name_pair(&list, (key, index), (item, each.item.clone()));
                run(self, Some(each));
            }
        } else if matches!(
            (&range.ty, range.bare().shape()),
            (Ty::Record(_), (Form::Record { .. }, [_, ..]))
        ) {
            for (name, value) in range.members() {
                self.name_pair(&range, (key, name.clone()), (item, value.clone()));
                let id = self.frame_id();
                self.frames.push(Frame::If {
                    id,
                    test: value.presence(),
                    holds: true,
                });
                run(self, None);
                self.frames.pop();
            }
        } else if is_short_constant {
            for (index, value) in (0..).zip(&range.bare().parts) {
                self.name_pair(&range, (key, Term::int(index)), (item, value.clone()));
                run(self, None);
            }
        } else {
            let is_named = matches!(range.form, Form::Named(_)) || range.slot().is_some();
            let range = if is_named {
                range
            } else {
                range
                    .clone()
                    .named(&format!("{}List", item.text))
                    .at(range.span)
            };
            let each = self.bind(&range, key, item);
            run(self, Some(each));
        }
    }
}
