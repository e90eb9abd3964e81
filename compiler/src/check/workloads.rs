//! `workload` lines, which give custom resources a pod template.

use std::sync::Arc;

use super::Checker;
use crate::diagnostic::{Code, Diagnostic, Help};
use crate::kubernetes::{NoTemplate, Resource};
use crate::object::Str;
use crate::syntax::Workload;

fn names(line: &Workload, resource: &Resource) -> bool {
    let mut versions = line.kind.api_version.iter();
    !resource.is_builtin()
        && resource.kind == line.kind.name.text
        && versions.all(|version| version.text == resource.api_version)
}

impl<'a> Checker<'a> {
    /// Those of the policy's file, and then those of the files that it imports.
    fn visible_workloads(&self) -> impl Iterator<Item = &'a Workload> + use<'a> {
        let files = self.library.with_imports(self.home);
        files.flat_map(|(_, file)| file.module.workloads())
    }

    pub(super) fn workload_lines(&mut self) {
        for line in self.visible_workloads() {
            let name = &line.kind.name;
            for resource in self.declared_resources(&line.kind) {
                if !names(line, &resource) || !resource.subresource.is_empty() {
                    let message = format!("`{}` is no kind of custom resource", name.text);
                    let help = "built-in kinds have `pod` and `containers` already, where they \
                                have a template; add one that `workloads` leaves out to `match`";
                    self.refuse(Code::BadWorkload, name.span, message, help);
                } else if let Some(first) = self.line_for(&resource)
                    && first.path.text != line.path.text
                {
                    let message = format!("`{}` is given two pod templates", name.text);
                    let twice = Diagnostic::new(Code::BadWorkload, line.path.span, message);
                    self.report(twice.related(first.path.span, "the other").help("keep one"));
                } else {
                    self.with_template(resource);
                }
            }
        }
    }

    fn line_for(&self, resource: &Resource) -> Option<&'a Workload> {
        self.visible_workloads().find(|line| names(line, resource))
    }

    /// The custom resources that `workloads` covers.
    pub(super) fn custom_workloads(&self) -> Vec<Arc<Resource>> {
        let kinds = self.catalog.kinds();
        let declared = kinds.filter(|resource| self.line_for(resource).is_some());
        declared.cloned().collect()
    }

    /// The resource as rules see it.
    pub(super) fn with_template(&mut self, resource: Arc<Resource>) -> Arc<Resource> {
        let line = self.line_for(&resource);
        let Some(Workload { path, .. }) = line.filter(|_| resource.pod_path().is_none()) else {
            return resource;
        };
        let (reason, help): (_, Help) = match resource.with_pod_template(&path.text) {
            Ok(workload) => return Arc::new(workload),
            Err(NoTemplate::UnknownField { name, known }) => (
                format!("there is no field `{name}`"),
                match Help::closest(&name, known.iter().map(Str::as_str)) {
                    // It is only a part of the path, so it is no replacement for it.
                    Some(similar) => similar.to_string().into(),
                    None => format!("the fields there are {}", known.join(", ")).into(),
                },
            ),
            Err(NoTemplate::NotAnObject { name }) => (
                format!("`{name}` is no object with fields"),
                "the path cannot lead through a list or a map; loop over it instead".into(),
            ),
            Err(NoTemplate::NoSpec) => (
                "it has no `spec`".to_owned(),
                "name the template, which holds `metadata` and `spec`, and not its spec".into(),
            ),
        };
        let message = format!(
            "{} {} has no pod template at `{}`: {reason}",
            resource.api_version, resource.kind, path.text
        );
        self.refuse(Code::BadWorkload, path.span, message, help);
        resource
    }
}
