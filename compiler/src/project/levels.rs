//! The settings that say how strictly policies and rules are enforced, and the mistakes in them.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::Project;
use super::overrides::SettingOrigin;
use crate::check::help_for_rule;
use crate::diagnostic::{Code, Diagnostic, Help, Span};
use crate::ir::Policy;
use crate::lower::{Level, PolicyLevels};

const EVERY_VALIDATION: &str = "*";

/// From the weakest. Within one, the most specific key wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Precedence {
    /// It is only checked.
    OtherEnvironment,
    Project,
    Environment,
    Flag,
}

#[derive(Clone, Debug)]
pub(crate) struct LevelSetting {
    /// `*`, `POLICY` or `POLICY/RULE`.
    key: String,
    level: Level,
    precedence: Precedence,
    pub(super) origin: SettingOrigin,
    /// The bytes of the key in the origin's text.
    pub(super) range: Range<usize>,
}

impl LevelSetting {
    /// From `NAME=LEVEL`. Fails with the help.
    pub(crate) fn from_flag(assignment: &str) -> Result<Self, &'static str> {
        const FLAG: &str = "--level ";
        let (key, level) = assignment.split_once('=').ok_or("write it as NAME=LEVEL")?;
        Ok(Self {
            key: key.to_owned(),
            level: level.parse()?,
            precedence: Precedence::Flag,
            origin: SettingOrigin::Flag {
                text: format!("{FLAG}{assignment}"),
            },
            range: FLAG.len()..FLAG.len() + key.len(),
        })
    }

    /// `text` is that of the whole file, and `range` that of the key. Fails with the help.
    pub(crate) fn from_file(
        [key, level]: [&str; 2],
        precedence: Precedence,
        (path, text): (&Path, &Arc<str>),
        range: Range<usize>,
    ) -> Result<Self, &'static str> {
        Ok(Self {
            key: key.to_owned(),
            level: level.parse()?,
            precedence,
            origin: SettingOrigin::File {
                path: path.to_owned(),
                text: Arc::clone(text),
            },
            range,
        })
    }

    /// None for every validation.
    pub(super) fn policy(&self) -> Option<&str> {
        let policy = self.key.split('/').next();
        policy.filter(|_| self.key != EVERY_VALIDATION)
    }

    fn rule(&self) -> Option<&str> {
        self.key.split_once('/').map(|(_, rule)| rule)
    }

    fn counts(&self) -> bool {
        self.precedence > Precedence::OtherEnvironment
    }

    fn covers(&self, policy: &str, rule: Option<&str>) -> bool {
        self.policy().is_none_or(|own| own == policy)
            && self.rule().is_none_or(|own| Some(own) == rule)
    }
}

impl Project {
    fn active_levels(&self) -> impl Iterator<Item = &LevelSetting> + Clone {
        let all = self.levels.iter().map(|(setting, _)| setting);
        all.filter(|setting| setting.counts())
    }

    pub(super) fn levels_of(&self, policy: &Policy) -> PolicyLevels {
        let name = policy.name.as_str();
        let level_of = |rule: Option<&str>| {
            // Of two flags with one key, the later wins.
            let covering = self.active_levels().filter(|it| it.covers(name, rule));
            let strongest = covering
                .max_by_key(|it| (it.precedence, it.policy().is_some(), it.rule().is_some()));
            strongest.map(|setting| setting.level)
        };
        let own = self.active_levels().filter(|it| it.policy() == Some(name));
        let rules = own.clone().filter_map(LevelSetting::rule);
        let rules = rules.filter(|rule| policy.rules.iter().any(|known| known == rule));
        let rules = rules.filter_map(|rule| Some((rule.into(), level_of(Some(rule))?)));
        let mut of_whole = own.filter(|setting| setting.rule().is_none());
        PolicyLevels {
            skips_writes: of_whole.any(|setting| setting.level == Level::Off),
            validation: level_of(None),
            rules: rules.collect(),
        }
    }

    /// Those in the settings that name this policy, for any environment.
    pub(super) fn mistaken_levels(&self, policy: &Policy) -> Vec<Diagnostic> {
        let name = &policy.name;
        let own = self
            .levels
            .iter()
            .filter(|(it, _)| it.policy() == Some(name));
        let mistakes = own.filter_map(|(setting, span)| {
            let (message, help): (_, Help) = match setting.rule() {
                Some(rule) if !policy.rules.iter().any(|known| known == rule) => (
                    format!("`{name}` has no rule `{rule}`"),
                    // A similar name is only a part of the key, so it is no replacement for it.
                    help_for_rule(rule, &policy.rules).to_string().into(),
                ),
                None if !policy.mutating.is_empty() && setting.level != Level::Off => (
                    format!("`{name}` writes, so its level can only be `off`"),
                    "a write happens or it does not; for a `require` beside it, name the rule \
                     and give `POLICY/RULE` a level"
                        .into(),
                ),
                _ => return None,
            };
            Some(Diagnostic::new(Code::BadSetting, *span, message).help(help))
        });
        mistakes.collect()
    }

    /// A misspelt key would leave its policy at another level than was meant.
    pub(super) fn levels_without_policy(&self) -> Vec<Diagnostic> {
        let named = self.levels.iter();
        let named = named.filter_map(|(setting, span)| Some((setting.policy()?, *span)));
        let help = "a key is `POLICY`, `POLICY/RULE` or `*`, with the names of a rule file";
        let unknown = named.filter_map(|(name, span): (&str, Span)| {
            self.unknown_policy(name, span, Code::BadSetting, help)
        });
        unknown.collect()
    }
}
