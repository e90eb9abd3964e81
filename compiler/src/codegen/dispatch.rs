//! Tells the resources of one policy apart while it runs.

use std::sync::Arc;

use super::Generated;
use super::tree::Cel;
use crate::diagnostic::InternalError;
use crate::ir::{CallStyle, Function};
use crate::kubernetes::Resource;
use crate::object::Str;

/// Gives each resource its own expression. Those with the same one share it, and the most common
/// needs no test.
pub(super) fn dispatch(cases: Vec<(Arc<Resource>, Cel)>) -> Generated {
    let mut groups: Vec<(Vec<Arc<Resource>>, Cel)> = Vec::new();
    for (resource, cel) in cases {
        match groups.iter_mut().find(|(_, known)| *known == cel) {
            Some((resources, _)) => resources.push(resource),
            None => groups.push((vec![resource], cel)),
        }
    }
    groups.sort_by_key(|(resources, _)| resources.len());
    let (mut others, mut result) = groups
        .pop()
        .ok_or_else(|| InternalError::new("an expression is for no resource"))?;
    for (own, cel) in groups.into_iter().rev() {
        result = Cel::choose(is_one_of(&own, &others)?, cel, result);
        others.extend(own);
    }
    Ok(result)
}

/// Something that a request says about its resource.
#[derive(Clone, Copy)]
enum Attribute {
    Kind,
    Subresource,
    Version,
    /// Group, version, resource and subresource, which no two resources share.
    Endpoint,
}

impl Attribute {
    fn of(self, resource: &Resource) -> String {
        match self {
            Self::Kind => resource.kind.to_string(),
            Self::Subresource => resource.subresource.to_string(),
            Self::Version => resource.version.to_string(),
            Self::Endpoint => [
                &resource.group,
                &resource.version,
                &resource.plural,
                &resource.subresource,
            ]
            .map(Str::as_str)
            .join("/"),
        }
    }

    fn of_request(self) -> Cel {
        let resource = Cel::request().field("resource");
        match self {
            Self::Kind => Cel::request().field("kind").field("kind"),
            Self::Subresource => Cel::request()
                .optional_field("subResource")
                .or_value(Cel::text("")),
            Self::Version => resource.field("version"),
            Self::Endpoint => {
                let parts =
                    ["group", "version", "resource"].map(|part| resource.clone().field(part));
                let parts = Cel::values(parts.into_iter().chain([Self::Subresource.of_request()]));
                Cel::call(
                    Function::JOIN,
                    CallStyle::Method,
                    vec![parts, Cel::text("/")],
                )
            }
        }
    }

    fn separates(self, own: &[Arc<Resource>], others: &[Arc<Resource>]) -> bool {
        own.iter()
            .all(|mine| others.iter().all(|other| self.of(mine) != self.of(other)))
    }
}

/// Tells `own` from `others` by the plainest attribute that can.
fn is_one_of(own: &[Arc<Resource>], others: &[Arc<Resource>]) -> Generated {
    let attribute = [
        Attribute::Kind,
        Attribute::Subresource,
        Attribute::Version,
        Attribute::Endpoint,
    ]
    .into_iter()
    .find(|attribute| attribute.separates(own, others))
    .ok_or_else(|| InternalError::new("one resource has two different expressions"))?;
    let mut values: Vec<String> = own.iter().map(|resource| attribute.of(resource)).collect();
    values.dedup();
    Ok(match values.as_slice() {
        [only] => attribute.of_request().equals(Cel::text(only)),
        _ => attribute
            .of_request()
            .member_of(Cel::values(values.iter().map(|value| Cel::text(value)))),
    })
}
