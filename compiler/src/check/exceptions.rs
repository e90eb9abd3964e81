//! Checks the exceptions to one policy, for each kind and at each statement that they are about.

use std::sync::Arc;

use super::Checker;
use super::checker::Environment;
use super::exception_terms::Terms;
use super::exception_tests::{conditions, is_beyond_requester};
use super::outline::{Effect, Outline};
use super::targets::Matched;
use crate::diagnostic::{Code, Help, Span};
use crate::ir::{Excuse, Expr};
use crate::kubernetes::Resource;
use crate::object::Str;
use crate::syntax::{Exception, Name};

#[derive(Default)]
pub(super) struct Exceptions<'a> {
    all: Vec<Arc<Applicable<'a>>>,
    /// The heads of those that ask about something which a requester cannot choose.
    bounded: Vec<Span>,
    pub(super) is_being_checked: bool,
    /// Those that writes have been put under, for the kind that is being checked.
    pub(super) of_writes: Vec<Excuse>,
}

/// An exception that names the policy.
struct Applicable<'a> {
    unit: usize,
    written: &'a Exception,
    terms: Terms,
    /// None for the whole policy.
    rules: Option<Vec<Str>>,
    /// The loop variables that it reads. It is only about statements that have them all.
    loop_names: Vec<Name>,
}

impl Applicable<'_> {
    fn is_for(&self, rule: Option<&Str>) -> bool {
        let mut rules = self.rules.iter();
        rules.all(|rules| rule.is_some_and(|rule| rules.contains(rule)))
    }

    fn is_for_whole_request(&self) -> bool {
        self.rules.is_none() && self.loop_names.is_empty()
    }
}

impl Exceptions<'_> {
    pub(super) fn heads(&self) -> Vec<Span> {
        self.all.iter().map(|each| each.written.head).collect()
    }

    pub(super) fn has_any_for_whole_request(&self) -> bool {
        self.all.iter().any(|each| each.is_for_whole_request())
    }
}

fn has_namespace(resource: &Resource) -> bool {
    resource.namespaced || resource.holds("core.v1.Namespace")
}

/// For a name that is none of a policy's rules.
pub(crate) fn help_for_rule(name: &str, known: &[Str]) -> Help {
    match Help::closest(name, known.iter().map(Str::as_str)) {
        Some(similar) => similar,
        None if known.is_empty() => "name its rules, as in `require NAME: TEST else …`".into(),
        None => format!("its rules are {}", known.join(", ")).into(),
    }
}

impl<'a> Checker<'a> {
    pub(super) fn find_exceptions(
        &mut self,
        policy: &Name,
        outline: &Outline<'_>,
        matched: &[Matched],
    ) {
        self.exceptions = Exceptions::default();
        let library = self.library;
        for &unit in self.excepting {
            let files = library.units.get(unit).into_iter();
            for written in files.flat_map(|file| file.module.exceptions()) {
                if written
                    .targets
                    .iter()
                    .any(|it| it.policy.text == policy.text)
                {
                    let found = self.within(Environment::of(unit), |this| {
                        this.applicable(written, policy, outline, matched)
                    });
                    self.exceptions.all.push(Arc::new(found));
                }
            }
        }
    }

    fn applicable(
        &mut self,
        written: &'a Exception,
        policy: &Name,
        outline: &Outline<'_>,
        matched: &[Matched],
    ) -> Applicable<'a> {
        let targets = written.targets.iter();
        let own = targets.filter(|target| target.policy.text == policy.text);
        let rules: Vec<Option<&Name>> = own.map(|target| target.rule.as_ref()).collect();
        for rule in rules.iter().flatten() {
            self.is_rule(rule, policy, &outline.rules());
        }
        let mut found = Applicable {
            unit: self.environment.unit,
            written,
            terms: self.terms(written),
            rules: rules
                .iter()
                .map(|rule| Some((*rule)?.text.clone()))
                .collect(),
            loop_names: Vec::new(),
        };
        let effects = outline.effects.iter();
        let effects: Vec<&Effect> = effects
            .filter(|it| found.is_for(it.rule.as_ref()))
            .collect();
        let names = conditions(written).flat_map(|(_, test, _)| test.free_names());
        let is_in = |name: &Name, effect: &Effect| effect.loop_names.contains(&name.text);
        found.loop_names = names
            .filter(|name| effects.iter().any(|effect| is_in(name, effect)))
            .collect();
        for name in &found.loop_names {
            self.has_one_meaning(name, &effects);
        }
        let has_all = |effect: &&Effect| found.loop_names.iter().all(|name| is_in(name, effect));
        if let Some(last) = found
            .loop_names
            .last()
            .filter(|_| !effects.iter().any(has_all))
        {
            let message = "no statement is inside all the loops whose variables this reads";
            let help = "write an exception for each loop";
            self.refuse(Code::BadException, last.span, message, help);
        }
        let mut selectors = found.terms.selectors.iter();
        let needs_namespace = found.terms.namespaces.is_some()
            || selectors.any(|(_, each)| !each.namespaces.is_null());
        let mut resources = matched.iter().map(|each| &each.resource);
        if needs_namespace
            && !matched.is_empty()
            && !resources.any(|resource| has_namespace(resource) || resource.kind == "*")
        {
            let message = format!("nothing that `{}` matches is in a namespace", policy.text);
            let help = "say which objects are excused with `when`, such as by who asks";
            self.refuse(Code::BadException, written.head, message, help);
        }
        if needs_namespace {
            self.exceptions.bounded.push(written.head);
        }
        found
    }

    /// The exception's author does not see the policy's loops, so no meaning may hide another.
    fn has_one_meaning(&mut self, name: &Name, effects: &[&Effect]) {
        let text = &name.text;
        let loops = |effect: &Effect| effect.loop_names.iter().filter(|it| *it == text).count();
        let message = if self.definition(text).is_some() {
            format!("`{text}` is both a constant and a loop variable of the policy")
        } else if effects.iter().any(|effect| loops(effect) > 1) {
            format!("two loops around one statement are both named `{text}`")
        } else {
            return;
        };
        self.refuse(Code::BadException, name.span, message, "rename one of them");
    }

    fn is_rule(&mut self, rule: &Name, policy: &Name, known: &[Str]) {
        if known.contains(&rule.text) || self.may_have_lost_definitions() {
            return;
        }
        let help = help_for_rule(&rule.text, known);
        let message = format!("`{}` has no rule `{}`", policy.text, rule.text);
        self.refuse(Code::UnknownName, rule.span, message, help);
    }

    /// To be called once every kind has been checked.
    pub(super) fn warn_of_open_exceptions(&mut self) {
        for head in self.exceptions.heads() {
            if !self.exceptions.bounded.contains(&head) && self.reporter.errors() == 0 {
                let message = "anyone can make an object that this exception excuses";
                let help = "the requester chooses an object's labels, name and content; add \
                            `namespaces`, or a `when` about `request.userInfo`";
                self.refuse(Code::ExceptionForAnyone, head, message, help);
            }
        }
    }

    /// Those that cover every statement, for the kind that is being checked.
    pub(super) fn excuses_for_request(&mut self) -> Vec<Excuse> {
        let mut all = self.exceptions.all.clone();
        all.retain(|each| each.is_for_whole_request());
        all.iter().filter_map(|each| self.excuse(each)).collect()
    }

    /// The others that cover the write or `require` that is being checked.
    pub(super) fn excuses_here(&mut self, rule: Option<&Str>) -> Vec<Excuse> {
        let mut all = self.exceptions.all.clone();
        all.retain(|each| {
            let mut names = each.loop_names.iter();
            !each.is_for_whole_request()
                && each.is_for(rule)
                && names.all(|name| self.rounds.get(&name.text).is_some())
        });
        all.iter().filter_map(|each| self.excuse(each)).collect()
    }

    /// None if it never applies to this kind.
    fn excuse(&mut self, exception: &Applicable<'a>) -> Option<Excuse> {
        let subject = self.environment.subject.clone()?;
        let mut environment = Environment::of(exception.unit);
        environment.subject = Some(subject.clone());
        for name in &exception.loop_names {
            let value = self.rounds.get(&name.text)?.clone();
            environment.locals.bind(&name.text, value);
        }
        self.exceptions.is_being_checked = true;
        let Applicable { written, terms, .. } = exception;
        let lines = self.within(environment, |this| {
            this.with_own_steps(|this| this.exception_lines(written, terms, &subject))
        });
        self.exceptions.is_being_checked = false;
        let lines = lines?;
        let test = Expr::all(lines.iter().map(|(_, test)| test.clone()));
        if is_beyond_requester(&test, true) && !self.exceptions.bounded.contains(&written.head) {
            self.exceptions.bounded.push(written.head);
        }
        let Terms {
            namespaces,
            because,
            ..
        } = &exception.terms;
        let is_nowhere = namespaces.as_ref().is_some_and(Vec::is_empty);
        (!test.is_false() && !is_nowhere).then(|| Excuse {
            span: exception.written.head,
            because: because.clone(),
            namespaces: namespaces.iter().flatten().cloned().collect(),
            lines,
            test,
        })
    }
}
