//! The requests in `by_release.yaml`, whose answer depends on the release or on a feature gate.

use super::super::bench::{json_patch, policy, yaml};
use super::sides::{Contents, Offline, Sides};
use super::validating_policy;
use crate::admission::{BuiltinPlugins, Request, RequestOptions};
use crate::kubernetes::{Catalog, Release};
use crate::object::{Value, object};
use crate::verify::smallest;

const RELEASES: [&str; 4] = ["1.34", "1.35", "1.36", "1.37"];
const ADMITTED: &str = "admitted";
const CONTEXT: &str = "
apiVersion: v1
kind: Node
metadata:
  name: a
  labels: {topology.kubernetes.io/zone: b, topology.kubernetes.io/region: c, other: d}
";

struct Case {
    name: String,
    fields: Value,
}

fn cases() -> Vec<Case> {
    let all = yaml(include_str!("by_release.yaml"));
    let numbered = all.items().iter().enumerate();
    numbered
        .map(|(index, fields)| Case {
            name: format!("case-{index}"),
            fields: fields.clone(),
        })
        .collect()
}

impl Case {
    fn policies(&self) -> Vec<Value> {
        let mut policies = Vec::new();
        if let Some(patch) = self.fields.field("patch").as_str() {
            let mutations = vec![json_patch(patch.to_owned())];
            policies.extend(policy(&self.name, "Fail", mutations));
        }
        if let Some(expression) = self.fields.get("require") {
            let validation = object! { "expression" => expression.clone(), "message" => "unmet" };
            policies.extend(validating_policy(&self.name, "Deny", vec![validation]));
        }
        policies
    }

    fn request(&self, catalog: &Catalog) -> Request {
        let kind = self.fields.field("kind").text();
        let resource = catalog.kinds().find(|each| each.kind == kind).unwrap();
        let complete = |fields: &Value| {
            let mut fields = fields.clone();
            fields.fill("metadata.name", self.name.as_str());
            smallest(resource, &fields)
        };
        let options = RequestOptions {
            subresource: self.fields.field("subresource").as_str().map(Into::into),
            dry_run: true,
            ..RequestOptions::default()
        };
        let object = complete(self.fields.field("object"));
        let mut request = Request::new(catalog, object, &options).unwrap();
        request.old = self.fields.get("stored").map_or(Value::Null, complete);
        request
    }

    /// The recorded answer that a denial has in it, or else the whole denial.
    fn answer<'a>(&'a self, denial: Option<&'a str>) -> &'a str {
        let Some(denial) = denial else {
            return ADMITTED;
        };
        let recorded = self.fields.field("answers").entries().iter();
        let mut recorded = recorded.map(|(_, answer)| answer.text());
        recorded
            .find(|part| denial.contains(part))
            .unwrap_or(denial)
    }

    fn offline_answer(&self, offline: &Offline) -> String {
        let denial = offline.admit(&self.request(&offline.catalog)).denial;
        let message = denial.as_ref().map(|denial| denial.message.as_str());
        self.answer(message).to_owned()
    }

    fn about(&self) -> &str {
        self.fields.field("about").text()
    }
}

fn contents(policies: &[Value]) -> Contents<'_> {
    Contents {
        policies,
        context: CONTEXT,
        builtin_plugins: BuiltinPlugins::On,
    }
}

/// For each case, how the server's answer differs. It must have the built-in plugins on.
pub(super) fn compare(sides: &mut Sides) -> Vec<Option<String>> {
    let cases = cases();
    let policies: Vec<Value> = cases.iter().flat_map(Case::policies).collect();
    sides.hold(&contents(&policies));
    cases.iter().map(|case| difference(sides, case)).collect()
}

fn difference(sides: &mut Sides, case: &Case) -> Option<String> {
    let request = case.request(&sides.offline.catalog);
    let difference = sides.difference(&request).or_else(|| {
        let ours = case.offline_answer(&sides.offline);
        let denial = sides.server.ask(&request).denial;
        let theirs = case.answer(denial.as_deref());
        (ours != theirs).then(|| format!("- {ours}\n+ {theirs}"))
    });
    Some(format!("{}: {}", case.about(), difference?))
}

#[test]
fn each_release_gives_the_recorded_answer() {
    for case in cases() {
        let gates = case.fields.field("gates").text().parse().unwrap();
        let policies = case.policies();
        let mut expected = "";
        for name in RELEASES {
            let release = name.parse::<Release>().unwrap().with_gates(&gates);
            let offline = Offline::new(Catalog::new(release), &contents(&policies));
            expected = case
                .fields
                .field("answers")
                .field(name)
                .as_str()
                .unwrap_or(expected);
            let about = case.about();
            assert_eq!(case.offline_answer(&offline), expected, "{name}: {about}");
        }
    }
    assert_eq!(RELEASES.last(), Some(&Release::NEWEST.to_string().as_str()));
}
