//! IR expressions to CEL. What is already known at each point is not tested again.

mod amounts;
mod same_amounts;

use super::Generated;
use super::comparisons::Spellings;
use super::patch_values::as_unwrapped;
use super::reflected::Reflected;
use super::scope::{PolicyVariables, Scope};
use super::sent_bytes::is_sent_bytes;
use super::tree::{Access, Cel, Entry, settled};
use crate::cel::Type;
use crate::diagnostic::InternalError;
use crate::ir::{
    AbsentItems, Expr, ExprKind, Facts, Function, Let, LogicOp, Loop, LoopKind, Root, Ty, Variable,
};
use same_amounts::compares_amounts;
pub(super) use same_amounts::has_spelt_amounts;

/// A named value with no more nodes than this is written out at each use.
const MAX_INLINE_SIZE: usize = 3;

pub(super) struct Generator<'s> {
    pub(super) scope: &'s mut Scope,
    variables: PolicyVariables,
    /// The variables of the macros around this point.
    pub(super) locals: Vec<Local>,
}

pub(super) struct Local {
    pub(super) variable: Variable,
    /// Its name in CEL, or the value that it stands in for.
    pub(super) cel: Cel,
    pub(super) reflected: Option<Reflected>,
}

/// An item of a list literal, or a member of a map literal.
struct Element<'e> {
    key: Option<&'e Expr>,
    value: &'e Expr,
    /// Whether the literal as a whole is absent without it, so that here it is known to be there.
    is_required: bool,
}

/// An element that may be in the literal.
struct Candidate {
    key: Option<Cel>,
    test: Cel,
    /// The value as an optional, if that needs no test.
    chain: Option<Cel>,
    value: Cel,
    ty: Ty,
}

/// Whether it only selects constant keys, which is as short as a variable's name.
fn is_plain_path(expr: &Expr) -> bool {
    match &expr.bare().kind {
        ExprKind::Member { owner, key, .. }
        | ExprKind::OrZero {
            member: owner,
            zero: key,
        } => is_plain_path(owner) && key.as_literal().is_some(),
        kind => kind.children().next().is_none(),
    }
}

/// Whether it is a bool that always has a value, so that facts can be about it.
fn is_test(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Present { .. }
        | ExprKind::Equal { .. }
        | ExprKind::Logic { .. }
        | ExprKind::Loop(Loop {
            kind: LoopKind::All | LoopKind::Exists,
            ..
        }) => true,
        _ => matches!(expr.ty, Ty::Bool) && expr.always_has_value(),
    }
}

impl<'s> Generator<'s> {
    pub(super) fn new(scope: &'s mut Scope, variables: PolicyVariables) -> Self {
        Self {
            scope,
            variables,
            locals: Vec::new(),
        }
    }

    /// The value of an expression that is known to have one.
    pub(super) fn value(&mut self, expr: &Expr, facts: &Facts) -> Generated {
        self.scope.count_node()?;
        if let Some(inner) = as_unwrapped(expr) {
            return self.plain_value(inner, facts);
        }
        if is_test(expr)
            && let Some(known) = facts.outcome(expr)
        {
            return Ok(Cel::truth(known));
        }
        if let Some(search) = self.safer_search(expr) {
            return self.value(&search, facts);
        }
        match &expr.kind {
            ExprKind::Absent => {
                Err(InternalError::new("the value of something absent is needed").into())
            }
            ExprKind::Invalid => {
                Err(InternalError::new("an expression failed its check without a message").into())
            }
            ExprKind::Literal(literal) => Ok(Cel::literal(literal.clone())),
            ExprKind::Root { root, .. } => Ok(self.root(*root)),
            ExprKind::Variable(variable) => self.local(variable),
            ExprKind::Named(named) => self.named(named, facts),
            ExprKind::Let {
                variable,
                value,
                body,
            } => self.bind(variable, value, body, facts),
            ExprKind::Member { .. } if is_sent_bytes(expr) => self.sent_bytes(expr, facts),
            ExprKind::Member {
                owner,
                key,
                notation,
                ..
            } => {
                let owner = self.value(owner, facts)?;
                Ok(owner.member(self.value(key, facts)?, *notation, Access::Required))
            }
            ExprKind::OrZero { member, zero } => {
                self.coalesce(member, zero, &facts.given(&expr.presence()))
            }
            ExprKind::PodTemplate { path } if path.mentions_root(Root::Old) => {
                self.scope.old_pod(self.variables)
            }
            ExprKind::PodTemplate { .. } => self.scope.pod(self.variables),
            ExprKind::Call {
                function: Function::AUTHORIZER,
                ..
            } => Ok(Cel::word("authorizer", expr.ty.to_cel())),
            ExprKind::Call {
                function: Function::REQUEST_RESOURCE,
                ..
            } => Ok(Cel::word("authorizer.requestResource", expr.ty.to_cel())),
            ExprKind::Call {
                function,
                arguments,
                ..
            } if function.is_own() => self.amount_call(*function, arguments, facts),
            ExprKind::Call {
                function,
                style,
                arguments,
            } => {
                let mut arguments = self.values(arguments, facts)?;
                if let (Function::DYN, [only]) = (*function, arguments.as_slice()) {
                    return Ok(only.clone().dynamic());
                }
                if let (Function::ADD_QUANTITY | Function::SUBTRACT_QUANTITY, Some(first)) =
                    (*function, arguments.first_mut())
                {
                    *first = amounts::unshared(first.clone());
                }
                Ok(Cel::call(*function, *style, arguments))
            }
            ExprKind::Binary { op, left, right } => Ok(Cel::binary(
                *op,
                self.value(left, facts)?,
                self.value(right, facts)?,
            )),
            ExprKind::Negate { operand } => Ok(self.value(operand, facts)?.negated()),
            ExprKind::Concat { pieces } => {
                let mut pieces = self.values(pieces, facts)?;
                // The checker would take all items to be of the type of those in a literal.
                let differ = pieces
                    .windows(2)
                    .any(|pair| matches!(pair, [a, b] if a.ty != b.ty));
                if differ && expr.ty.is_list() && expr.ty.varies_in_cel() {
                    pieces = pieces.into_iter().map(Cel::dynamic).collect();
                }
                Ok(Cel::joined(pieces))
            }
            ExprKind::Guarded { test, value } => self.value(value, &facts.given(test)),
            ExprKind::Present { path } => self.is_present(path, facts),
            ExprKind::Coalesce { value, fallback } => self.coalesce(value, fallback, facts),
            ExprKind::Not { operand } => Ok(self.value(operand, facts)?.not()),
            ExprKind::Logic { op, operands } => self.logic(*op, operands, facts),
            ExprKind::Equal { left, right } => self.equal(left, right, Spellings::Matter, facts),
            ExprKind::Conditional {
                test,
                then,
                otherwise,
            } => self.conditional(test, then, otherwise, facts),
            ExprKind::List {
                items,
                absent_items,
            } => {
                let is_required = *absent_items == AbsentItems::MakeListAbsent;
                let elements = items.iter().map(|value| Element {
                    key: None,
                    value,
                    is_required,
                });
                Ok(Cel::list(self.entries(elements, facts)?))
            }
            ExprKind::Record { members } => {
                let elements = members.iter().map(|member| Element {
                    key: Some(&member.key),
                    value: &member.value,
                    is_required: member.required,
                });
                Ok(Cel::map(self.entries(elements, facts)?))
            }
            ExprKind::Loop(looped) => self.comprehension(looped, facts),
            ExprKind::Flatten { rows } => {
                let rows = self.value(rows, facts)?;
                self.flatten(rows, facts)
            }
        }
    }

    pub(super) fn test_or_true(&mut self, test: Option<&Expr>, facts: &Facts) -> Generated {
        match test {
            Some(test) => self.value(test, facts),
            None => Ok(Cel::truth(true)),
        }
    }

    pub(super) fn values(&mut self, exprs: &[Expr], facts: &Facts) -> Generated<Vec<Cel>> {
        exprs.iter().map(|expr| self.value(expr, facts)).collect()
    }

    fn root(&self, root: Root) -> Cel {
        match root {
            Root::Object => self.scope.object(),
            Root::Old => Cel::word("oldObject", Type::Dyn),
            Root::Params => Cel::word("params", Type::Dyn),
            Root::Request => Cel::request(),
            Root::Namespace => Cel::word("namespaceObject", Type::named("kubernetes.Namespace")),
        }
    }

    fn local(&self, variable: &Variable) -> Generated {
        match self
            .locals
            .iter()
            .rfind(|local| local.variable == *variable)
        {
            Some(local) => Ok(local.cel.clone()),
            None => Err(InternalError::new(format!(
                "`{}` is used outside its loop",
                variable.name
            ))
            .into()),
        }
    }

    /// The server evaluates a variable when it is first used, which is after that use's guards.
    fn named(
        &mut self,
        Let {
            id, name, value, ..
        }: &Let,
        facts: &Facts,
    ) -> Generated {
        if let Some(known) = self.scope.lets.get(id)
            && self.variables == PolicyVariables::InReach
        {
            return Ok(known.clone());
        }
        let stays_inline = self.variables == PolicyVariables::OutOfReach
            || value.size <= MAX_INLINE_SIZE
            || matches!(value.kind, ExprKind::Named(_))
            || is_plain_path(value)
            || value.is_open();
        if stays_inline {
            return self.value(value, facts);
        }
        // Other uses share it, so nothing that is known only here may go into it.
        let facts = Facts::default().given(&value.presence());
        let cel = Generator::new(self.scope, self.variables).value(value, &facts)?;
        let variable = self.scope.variable(name, cel);
        self.scope.lets.insert(*id, variable.clone());
        Ok(variable)
    }

    fn logic(&mut self, op: LogicOp, operands: &[Expr], facts: &Facts) -> Generated {
        let mut facts = facts.clone();
        let mut generated = Vec::new();
        for (index, operand) in operands.iter().enumerate() {
            let cel = match (&operand.kind, op, operands.get(index + 1)) {
                (ExprKind::Equal { left, right }, LogicOp::Or, Some(next))
                    if compares_amounts(next, left, right) && facts.outcome(operand).is_none() =>
                {
                    self.equal(left, right, Spellings::AreIgnored, &facts)?
                }
                _ => self.value(operand, &facts)?,
            };
            if cel.as_bool() == Some(op.decisive()) {
                return Ok(cel);
            }
            generated.push(cel);
            facts.learn(operand, !op.decisive());
        }
        Ok(Cel::logic(op, generated))
    }

    /// The whole has a value, so a branch that never has one is not taken.
    pub(super) fn conditional(
        &mut self,
        test: &Expr,
        then: &Expr,
        otherwise: &Expr,
        facts: &Facts,
    ) -> Generated {
        if then.never_has_value() {
            self.value(otherwise, &facts.given_not(test))
        } else if otherwise.never_has_value() {
            self.value(then, &facts.given(test))
        } else {
            self.choose(test, [then, otherwise], facts, Self::value)
        }
    }

    /// `test ? then : otherwise`. Where the test is known, only its branch is generated.
    pub(super) fn choose<T>(
        &mut self,
        test: &Expr,
        [then, otherwise]: [&T; 2],
        facts: &Facts,
        generate: fn(&mut Self, &T, &Facts) -> Generated,
    ) -> Generated {
        let condition = self.value(test, facts)?;
        match condition.as_bool() {
            Some(true) => generate(self, then, &facts.given(test)),
            Some(false) => generate(self, otherwise, &facts.given_not(test)),
            None => {
                let then = generate(self, then, &facts.given(test))?;
                let otherwise = generate(self, otherwise, &facts.given_not(test))?;
                Ok(Cel::choose(condition, then, otherwise))
            }
        }
    }

    fn entries<'e>(
        &mut self,
        elements: impl Iterator<Item = Element<'e>>,
        facts: &Facts,
    ) -> Generated<Vec<Entry>> {
        let mut candidates = Vec::new();
        for element in elements {
            candidates.extend(self.candidate(&element, facts)?);
        }
        // The server's checker refuses a literal whose members differ in type.
        let first_type = candidates.first().map(|first| settled(&first.value.ty));
        let is_mixed = candidates.len() > 1
            && candidates
                .iter()
                .any(|each| Some(&each.value.ty) != first_type.as_ref());
        let entries = candidates.into_iter().map(
            |Candidate {
                 key,
                 test,
                 chain,
                 value,
                 ty,
             }| {
                let value = if is_mixed { value.dynamic() } else { value };
                if test.is_true() {
                    return Entry {
                        key,
                        value,
                        optional: false,
                    };
                }
                let chain = chain.filter(|chain| *chain.content_type() == value.ty);
                Entry {
                    key,
                    value: chain.unwrap_or_else(|| value.only_if(test, &ty)),
                    optional: true,
                }
            },
        );
        Ok(entries.collect())
    }

    /// None if the element is known to be left out.
    fn candidate(&mut self, element: &Element<'_>, facts: &Facts) -> Generated<Option<Candidate>> {
        let has_key = Expr::all(element.key.map(Expr::presence));
        let has_value = (!element.is_required).then(|| element.value.presence());
        let presence = Expr::all([has_key.clone()].into_iter().chain(has_value));
        let test = self.value(&presence, facts)?;
        if test.is_false() {
            return Ok(None);
        }
        let chain = self
            .as_chain(element.value, facts)?
            .filter(|_| has_key.is_true());
        // CEL evaluates the key of an entry that is left out too.
        let key = element
            .key
            .map(|key| self.coalesce(key, &Expr::text(""), facts))
            .transpose()?;
        let value = self.value(element.value, &facts.given(&presence))?;
        Ok(Some(Candidate {
            key,
            test,
            chain,
            value,
            ty: element.value.ty.clone(),
        }))
    }
}
