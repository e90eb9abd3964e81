//! Whether each policy can reach the target in the way that the project delivers them.

use std::iter::repeat;

use super::{Project, handwritten};
use crate::admission::{Installation, reserved_name};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::emit::{is_static_output, name_of_part};
use crate::kubernetes::{Delivery, Release, STATIC_SUFFIX, names};
use crate::lint::ApprovedPolicy;
use crate::lower::PolicyLevels;

impl Project {
    pub(super) fn obstacles_to_rule(
        &self,
        policy: &ApprovedPolicy,
        levels: &PolicyLevels,
    ) -> Vec<Diagnostic> {
        let mut named = vec![(&policy.name, policy.span)];
        named.extend(policy.bindings.iter().map(|each| (&each.name, each.span)));
        named.dedup();
        let mut found: Vec<Diagnostic> = named
            .iter()
            .filter_map(|(name, span)| self.unfit_name(name, *span))
            .collect();
        for (rule, (name, span)) in levels
            .rules
            .keys()
            .flat_map(|rule| repeat(rule).zip(&named))
        {
            let whole = self.conventions.name(&name_of_part(name, Some(rule)));
            if let Some(complaint) = names::dns_subdomain(&whole).first() {
                let message = format!("with `.{rule}` at its end, this name {complaint}");
                let help = "a rule with a level of its own has objects of that name; shorten it";
                found.push(Diagnostic::new(Code::BadValue, *span, message).help(help));
            }
        }
        if self.conventions.delivery == Delivery::Static {
            let params = policy.bindings.iter().flat_map(|binding| &binding.params);
            found.extend(params.map(|params| no_params(params.span)));
        }
        found
    }

    fn unfit_name(&self, own: &str, span: Span) -> Option<Diagnostic> {
        let name = self.conventions.name(own);
        match self.conventions.delivery {
            Delivery::Api => name.ends_with(STATIC_SUFFIX).then(|| {
                let (code, message, help) = reserved_name(&name, self.catalog.release);
                Diagnostic::new(code, span, message).help(help)
            }),
            Delivery::Static => {
                let complaint = names::dns_subdomain(&name).into_iter().next()?;
                let message = format!("with `{STATIC_SUFFIX}` at its end, this name {complaint}");
                Some(Diagnostic::new(Code::NotStatic, span, message).help("shorten it"))
            }
        }
    }

    /// For the policy YAML among the inputs. What they name with `use` is only tested.
    pub(super) fn obstacles_to_yaml(&self, oldest: Release) -> Vec<Diagnostic> {
        let mut diagnostics = Vec::new();
        for file in &self.handwritten {
            let delivery = if is_static_output(self.sources.text(file.file)) {
                Delivery::Static
            } else {
                self.conventions.delivery
            };
            let installation = Installation {
                release: self.catalog.release,
                oldest,
                delivery,
            };
            let files = std::slice::from_ref(file);
            let findings = installation.obstacles(&handwritten::objects(files));
            diagnostics.extend(handwritten::located(files, &self.sources, findings));
        }
        diagnostics
    }
}

fn no_params(span: Span) -> Diagnostic {
    let message =
        "a static policy cannot have params, since it runs before the server can read any object";
    let help = "use a `const`, which `--set` and admitc.toml can override; or compile this \
                policy apart, in another format";
    Diagnostic::new(Code::NotStatic, span, message).help(help)
}
