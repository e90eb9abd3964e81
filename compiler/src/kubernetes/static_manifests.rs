//! Policies that the API server reads from its own disk, after
//! `k8s.io/apiserver/pkg/admission/plugin/manifest`.

use crate::object::{Value, object};

/// The name of every static policy and binding ends in this.
pub(crate) const STATIC_SUFFIX: &str = ".static.k8s.io";

const CONFIGURATION_API: &str = "apiserver.config.k8s.io/v1";

/// How policies reach a server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Delivery {
    /// As objects that are created through its API.
    #[default]
    Api,
    /// As files that it reads when it starts, and again when they change.
    Static,
}

/// Each of the two admission plugins reads a folder of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StaticFolder {
    Mutating,
    Validating,
}

impl StaticFolder {
    pub(crate) const ALL: [Self; 2] = [Self::Mutating, Self::Validating];
    /// The server reads the files that have one of these, in any case, and no subfolder.
    pub(crate) const EXTENSIONS: &[&str] = &["yaml", "yml", "json"];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Mutating => "mutating",
            Self::Validating => "validating",
        }
    }

    /// The plugin is called the same.
    pub(crate) fn policy_kind(self) -> &'static str {
        match self {
            Self::Mutating => "MutatingAdmissionPolicy",
            Self::Validating => "ValidatingAdmissionPolicy",
        }
    }

    /// Whether the object is a policy or binding of this folder's plugin.
    pub(crate) fn takes(self, object: &Value) -> bool {
        let rest = object.field("kind").text().strip_prefix(self.policy_kind());
        matches!(rest, Some("" | "Binding"))
    }
}

pub(crate) fn has_static_name(object: &Value) -> bool {
    object.at("metadata.name").text().ends_with(STATIC_SUFFIX)
}

/// The file for `--admission-control-config-file`. The server finds both folders in `parent`, which
/// is an absolute path.
pub(crate) fn admission_configuration(parent: &str) -> Value {
    let plugins = StaticFolder::ALL.map(|folder| {
        let plugin = folder.policy_kind();
        let configuration = object! {
            "apiVersion" => CONFIGURATION_API,
            "kind" => format!("{plugin}Configuration"),
            "staticManifestsDir" => format!("{}/{}", parent.trim_end_matches('/'), folder.name()),
        };
        object! { "name" => plugin, "configuration" => configuration }
    });
    object! {
        "apiVersion" => CONFIGURATION_API,
        "kind" => "AdmissionConfiguration",
        "plugins" => Value::from_iter(plugins),
    }
}
