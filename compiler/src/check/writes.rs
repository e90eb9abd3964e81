//! Checks each write on its own: whether it can work, and whether it does what it seems to.

use super::conflicts::{is_pinned, segments};
use super::scope::Subject;
use super::{Action, Checker, Frame, Term, Write};
use crate::admission::stored_form;
use crate::cel::Val;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::kubernetes::{Operation, Resource, immutable};
use crate::object::{Map, Value};

impl Checker<'_> {
    pub(super) fn write(&mut self, place: Term, action: Action, span: Span) {
        let write = Write {
            frames: self.frames.clone(),
            place,
            action,
            span,
        };
        let Some(subject) = self.subject.clone() else {
            return;
        };
        if let Some((reason, help)) = self.impossibility(&subject, &write.place) {
            self.refuse(Code::ImpossibleWrite, write.place.span, reason, help);
            return;
        }
        if let Action::Set {
            only_if_absent: true,
            ..
        } = write.action
        {
            self.futile_default(&subject.resource, &write.place);
        }
        self.plugin_traps(&subject.resource, &write);
        self.map_order(&write);
        if !write
            .frames
            .iter()
            .filter_map(Frame::condition)
            .any(|test| test.is(false))
        {
            self.writes.push(write);
        }
    }

    fn impossibility(&self, subject: &Subject, place: &Term) -> Option<(String, String)> {
        let (resource, path, written) =
            (&subject.resource, segments(place), self.quote(place.span));
        let has_status =
            resource.is_builtin() || self.catalog.subresource(resource, "status").is_some();
        let stopped = subject
            .operations
            .iter()
            .find(|operation| matches!(operation, Operation::Delete | Operation::Connect));
        let (reason, help) = match (path.as_slice(), resource.subresource.as_str()) {
            _ if stopped.is_some() => (
                format!("nothing can be written on {}", stopped?),
                "match this operation in a policy that only has `require`".into(),
            ),
            (["metadata"] | ["metadata", "namespace"], _) => (
                "the namespace of an object cannot be changed".into(),
                "the server refuses the request; deny it with `require` instead".into(),
            ),
            (
                ["apiVersion" | "kind"]
                | [
                    "metadata",
                    "uid" | "creationTimestamp" | "deletionTimestamp" | "generation"
                    | "resourceVersion" | "managedFields",
                    ..,
                ],
                _,
            ) => (
                format!("`{written}` belongs to the server"),
                "keep the value in a label or annotation".into(),
            ),
            (["status", ..], "") if has_status => (
                "the server discards `status` on create and update".into(),
                format!(
                    "to change a status, match `{}/status on update`",
                    resource.kind
                ),
            ),
            (["stringData", ..], _) if resource.holds("core.v1.Secret") => (
                "the server has already moved `stringData` into `data`".into(),
                "write base64 text to `data`".into(),
            ),
            (["spec", "ephemeralContainers", ..], "ephemeralcontainers")
            | (["spec", _, _, "resources" | "resizePolicy", ..], "resize") => return None,
            (["spec", ..], "status") | (_, "ephemeralcontainers" | "resize") => (
                format!("the server discards `{written}` on `{}`", resource.name()),
                format!("match `{}` itself for this write", resource.kind),
            ),
            _ if path.iter().any(|key| key.contains(char::is_control)) => (
                "a patch cannot name a key with a control character".into(),
                "remove it".into(),
            ),
            _ => return None,
        };
        Some((reason, help))
    }

    /// Says whether the write keeps the policy from running on updates. With `explicit` operations that is an error.
    pub(super) fn is_for_create_only(
        &mut self,
        resource: &Resource,
        write: &Write,
        explicit: &[Operation],
    ) -> bool {
        let mut path = segments(&write.place);
        if matches!(&write.action, Action::Insert(insert) if insert.replaces)
            || (path.last() == Some(&"tolerations") && !matches!(write.action, Action::Insert(_)))
        {
            path.push("*");
        }
        let frozen = immutable::is_frozen(resource, &path);
        if frozen && explicit.contains(&Operation::Update) {
            let message = format!(
                "`{}` of a {} cannot change on update",
                self.quote(write.place.span),
                resource.kind
            );
            self.refuse(
                Code::ImpossibleWrite,
                write.place.span,
                message,
                "the server would refuse every such update; match it `on create` only",
            );
        }
        frozen
            || (resource.holds("core.v1.Pod")
                && resource.subresource.is_empty()
                && path.first() == Some(&"spec"))
    }

    /// What the server has put at the place by the time that policies run, given that its parents exist.
    fn filled_in(&self, resource: &Resource, place: &Term) -> Option<Value> {
        let mut object = Value::Map(Map::default());
        let parents = place.place()?.into_iter().rev().skip(1);
        for key in parents {
            object = match key.as_text() {
                _ if matches!(key.ty, super::Ty::Int) => vec![object].into(),
                name => Value::Map(Map::from_iter([(name.unwrap_or("key").into(), object)])),
            };
        }
        let stored = stored_form(&object, resource, self.catalog.release).ok()?;
        let step = |owner: Value, key: &Term| {
            owner
                .items()
                .first()
                .or(owner.get(key.as_text().unwrap_or("key")))
                .cloned()
        };
        place
            .place()?
            .into_iter()
            .try_fold(stored, step)
            .filter(|value| !value.is_null())
    }

    fn futile_default(&mut self, resource: &Resource, place: &Term) {
        let Some((owner, field)) = place.field() else {
            return;
        };
        let written = self.quote(place.span);
        let by_plugin = match (resource.holds("core.v1.Pod"), segments(place).as_slice()) {
            (true, ["spec", "serviceAccountName"]) => Some("default".into()),
            (true, ["spec", "priority"]) => Some(0.into()),
            (true, ["spec", "preemptionPolicy"]) => Some("PreemptLowerPriority".into()),
            (true, ["spec", "tolerations"]) => Some(Value::List(Default::default())),
            _ => None,
        };
        // A volume's source is filled only when it has no other.
        if let Some(filled) = by_plugin
            .or_else(|| self.filled_in(resource, place))
            .filter(|_| field.name != "emptyDir")
        {
            let help = match filled {
                Value::Map(_) => {
                    format!(
                        "default the fields inside it one by one, as in `default {written}.FIELD = …`"
                    )
                }
                Value::List(_) => format!("write `add ITEM to {written}`"),
                _ if field.name == "imagePullPolicy" => {
                    format!(
                        "write `set {written} = …`; what the requester left out can no longer be told"
                    )
                }
                _ => format!(
                    "write `if {written} == {filled} {{ set {written} = … }}`, which also overrides a requester who asked for {filled}"
                ),
            };
            let message = format!(
                "this `default` never fires on a `{}`: the server has already filled `{}`",
                owner.name(),
                field.name
            );
            self.report(Diagnostic::new(Code::DefaultNeverFires, place.span, message).help(help));
        } else if field.omits_zero && field.schema.element().is_none() {
            let zero = field.schema.zero();
            let message = format!(
                "this `default` also overrides an explicit `{}: {zero}`",
                field.name
            );
            let help = format!(
                "the server drops {zero} here before policies run; if that is fine, write `// allow {}` above",
                Code::DefaultOverridesZero.name()
            );
            self.report(
                Diagnostic::new(Code::DefaultOverridesZero, place.span, message).help(help),
            );
        }
    }

    fn plugin_traps(&mut self, resource: &Resource, write: &Write) {
        let (message, help) = match (segments(&write.place).as_slice(), write.value()) {
            _ if !resource.holds("core.v1.Pod") => return,
            (["spec", "automountServiceAccountToken"], Some(value))
                if !matches!(value.as_scalar(), Some(Val::Bool(true))) =>
            {
                (
                    "the token stays mounted: the ServiceAccount plugin adds it before policies run",
                    "set it on the workloads' templates or the ServiceAccount, or also remove the `kube-api-access-` volume and its mounts",
                )
            }
            (["spec", "serviceAccountName"], Some(_)) => (
                "the Pod keeps the pull secrets and token setting of its earlier service account",
                "the ServiceAccount plugin copies them before policies run; set the account on the workloads' templates",
            ),
            (["spec", "serviceAccountName"], None) => (
                "the server puts a removed `serviceAccountName` back",
                "set it to `\"default\"` instead",
            ),
            (["spec", "priority" | "preemptionPolicy"], Some(_)) => (
                "the Priority plugin refuses a Pod whose value differs from its class's",
                "set `priorityClassName` instead",
            ),
            _ => return,
        };
        self.report(Diagnostic::new(Code::PluginTrap, write.place.span, message).help(help));
    }

    /// Between a policy's two runs, the ServiceAccount plugin gives each new container the token.
    pub(super) fn containers_put_twice(&mut self, resource: &Resource) {
        let is_container = |write: &&Write| {
            matches!(&write.action, Action::Insert(insert) if insert.replaces)
                && matches!(
                    segments(&write.place).as_slice(),
                    ["spec", "containers" | "initContainers"]
                )
        };
        if let Some(write) = self
            .writes
            .iter()
            .find(is_container)
            .filter(|_| resource.holds("core.v1.Pod"))
        {
            let message = "this container ends up without the service account token: the second run of the policy replaces it again";
            let help = "write `add`, or `reinvoke never`; if it needs no token, allow this warning";
            self.report(Diagnostic::new(Code::PluginTrap, write.span, message).help(help));
        }
    }

    /// The Priority plugin has already copied the old class's values, and refuses a Pod whose class disagrees with them.
    pub(super) fn clear_stale_priority(&mut self, resource: &Resource) {
        let targets = |write: &Write, field: &str| segments(&write.place) == ["spec", field];
        let changes: Vec<Write> = self
            .writes
            .iter()
            .filter(|write| resource.holds("core.v1.Pod") && targets(write, "priorityClassName"))
            .cloned()
            .collect();
        for field in ["priority", "preemptionPolicy"] {
            if self.writes.iter().any(|write| targets(write, field)) {
                continue;
            }
            for Write {
                mut frames,
                place,
                action,
                span,
            } in changes.clone()
            {
                let test = match &action {
                    Action::Set {
                        value,
                        only_if_absent: true,
                    } => Term::all([place.presence().not(), value.presence()]),
                    Action::Set { value, .. } => {
                        Term::all([value.presence(), place.equals(value).not()])
                    }
                    _ => place.presence(),
                };
                frames.push(Frame::If {
                    id: self.frame_id(),
                    test,
                    holds: true,
                });
                let stale = place.parent().map(|(spec, _)| spec.get(field).at(span));
                self.writes.extend(stale.map(|place| Write {
                    frames,
                    place,
                    action: Action::Remove,
                    span,
                }));
            }
        }
    }

    fn map_order(&mut self, write: &Write) {
        let Some(value) = write.value() else { return };
        let unordered = write
            .frames
            .iter()
            .filter_map(Frame::each)
            .filter(|each| each.is_unordered());
        for each in unordered.filter(|each| !is_pinned(&write.place, each)) {
            // An inner loop's items vary with this loop if its range does.
            let inner = write
                .frames
                .iter()
                .filter_map(Frame::each)
                .filter(|inner| each.is_used_by(&inner.range));
            if inner.chain([each]).any(|each| each.is_used_by(value)) {
                let (message, help) = match write.action {
                    Action::Insert(_) => (
                        "the order of the added items depends on the order of a map's keys",
                        "loop over a list of the keys instead",
                    ),
                    _ => (
                        "which value is written last depends on the order of a map's keys",
                        "write each key to a place of its own, or pick one with `min`",
                    ),
                };
                let found = Diagnostic::new(Code::MapOrder, write.span, message).help(help);
                self.report(
                    found.related(each.range.span, "the server walks this in random order"),
                );
            }
        }
    }
}
