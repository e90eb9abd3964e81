//! What the server asks of a static policy or binding beyond what it asks of any other.

use super::PolicyReader;
use crate::diagnostic::Code;
use crate::kubernetes::{Gate, POLICY_API_V1, STATIC_SUFFIX};
use crate::object::{FieldPath, Value};

const GATE: Gate = Gate::ManifestBasedAdmissionControlConfig;

impl PolicyReader {
    /// With the gate off, the API takes such a name as any other.
    pub(super) fn is_static(&self, name: &str) -> bool {
        name.ends_with(STATIC_SUFFIX) && self.release.enables(GATE)
    }

    pub(super) fn static_manifest(&mut self, name: &str, written: &Value) {
        if !self.is_static(name) {
            return;
        }
        let root = FieldPath::Root;
        if written.field("apiVersion").text() != POLICY_API_V1 {
            let message = "the server reads static manifests only as `v1`";
            let help = format!("write `{POLICY_API_V1}`");
            self.not_static(&root.field("apiVersion"), message, &help);
        }
        let spec = written.field("spec");
        let path = root.field("spec");
        for key in ["paramKind", "paramRef"] {
            if !spec.field(key).is_null() {
                let message = "a static policy cannot have params, since it runs before the \
                               server can read any object";
                let help = "write the values into `variables`, or install it through the API \
                            under another name";
                self.not_static(&path.field(key), message, help);
            }
        }
        if self.kind.is_binding() && !self.is_static(spec.field("policyName").text()) {
            let message = "a static binding can name only a static policy";
            let help = format!("end the policy's name in `{STATIC_SUFFIX}`");
            self.not_static(&path.field("policyName"), message, &help);
        }
    }

    fn not_static(&mut self, path: &FieldPath<'_>, message: &str, help: &str) {
        let finding = self.finding(Code::NotStatic, path, message.to_owned());
        self.findings.push(finding.help(help));
    }
}
