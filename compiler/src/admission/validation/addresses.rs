//! Addresses and ranges that programs read in different ways, such as `010.0.0.1` and `10.1.2.3/8`.
//! The server refuses them under `StrictIPCIDRValidation`, unless the stored object has them.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::Faults;
use crate::kubernetes::Resource;
use crate::object::{FieldPath, Value};

/// Says what is ambiguous in a text. None also for one that is no address at all.
type Check = fn(&str) -> Option<&'static str>;

/// A dotted path, which goes through every item of the lists on its way.
type Place = (&'static str, Check);

const IN_POD_SPEC: &[Place] = &[
    ("dnsConfig.nameservers", address),
    ("hostAliases.ip", address),
];

fn places(resource: &Resource, object: &Value) -> &'static [Place] {
    match resource.struct_id() {
        "networking.v1.NetworkPolicy" => &[
            ("spec.ingress.from.ipBlock.cidr", range),
            ("spec.ingress.from.ipBlock.except", range),
            ("spec.egress.to.ipBlock.cidr", range),
            ("spec.egress.to.ipBlock.except", range),
        ],
        "core.v1.Service" => &[
            ("spec.externalIPs", address),
            ("spec.loadBalancerSourceRanges", range),
        ],
        "core.v1.Endpoints" => &[
            ("subsets.addresses.ip", address),
            ("subsets.notReadyAddresses.ip", address),
        ],
        "discovery.v1.EndpointSlice" if object.field("addressType").text() != "FQDN" => {
            &[("endpoints.addresses", address)]
        }
        "core.v1.Node" => &[("spec.podCIDRs", range)],
        _ => &[],
    }
}

pub(super) fn validate(faults: &mut Faults, resource: &Resource, new: &Value, old: &Value) {
    let root = FieldPath::Root;
    match resource.builtin_pod_path() {
        None => within(faults, places(resource, new), new, old, &root),
        Some("") => in_pod(faults, new, old, &root),
        Some(template) => in_pod(
            faults,
            new.at(template),
            old.at(template),
            &root.field(template),
        ),
    }
}

/// The Pod may also be a template.
fn in_pod(faults: &mut Faults, new: &Value, old: &Value, path: &FieldPath<'_>) {
    let path = path.field("spec");
    within(
        faults,
        IN_POD_SPEC,
        new.field("spec"),
        old.field("spec"),
        &path,
    );
}

fn within(faults: &mut Faults, places: &[Place], new: &Value, old: &Value, path: &FieldPath<'_>) {
    let mut stored = BTreeSet::new();
    for (place, _) in places {
        visit(old, place, path, &mut |value, _| {
            stored.insert(value.text().trim());
        });
    }
    for (place, check) in places {
        visit(new, place, path, &mut |value, path| {
            let text = value.text().trim();
            if let Some(detail) = check(text).filter(|_| !stored.contains(text)) {
                faults.invalid(path, value, detail);
            }
        });
    }
}

fn visit<'v>(
    value: &'v Value,
    rest: &str,
    path: &FieldPath<'_>,
    found: &mut dyn FnMut(&'v Value, &FieldPath<'_>),
) {
    match value {
        Value::List(items) => {
            for (index, item) in items.iter().enumerate() {
                visit(item, rest, &path.index(index), found);
            }
        }
        Value::Map(_) => {
            let (key, rest) = rest.split_once('.').unwrap_or((rest, ""));
            visit(value.field(key), rest, &path.field(key), found);
        }
        Value::String(_) => found(value, path),
        _ => {}
    }
}

/// Also takes an IPv4 address with leading zeros, as the server's older parser does.
fn parse_leniently(text: &str) -> Option<IpAddr> {
    if let Ok(address) = text.parse() {
        return Some(address);
    }
    let octets: Option<Vec<u8>> = text.split('.').map(number).collect();
    Some(<[u8; 4]>::try_from(octets?).ok()?.into())
}

fn number(text: &str) -> Option<u8> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

fn is_mapped(address: IpAddr) -> bool {
    address.to_canonical() != address
}

fn address(text: &str) -> Option<&'static str> {
    let address = parse_leniently(text)?;
    if text.parse::<IpAddr>().is_err() {
        return Some("must not have leading 0s");
    }
    is_mapped(address).then_some("must not be an IPv4-mapped IPv6 address")
}

fn range(text: &str) -> Option<&'static str> {
    let (address_text, length_text) = text.split_once('/')?;
    let address = parse_leniently(address_text)?;
    let length = number(length_text)?;
    let (width, zeros_at_end) = match address {
        IpAddr::V4(v4) => (u32::BITS, v4.to_bits().trailing_zeros()),
        IpAddr::V6(v6) => (u128::BITS, v6.to_bits().trailing_zeros()),
    };
    let host_bits = width.checked_sub(length.into())?;
    if address_text.parse::<IpAddr>().is_err() || length.to_string() != length_text {
        Some("must not have leading 0s in IP or prefix length")
    } else if is_mapped(address) {
        Some("must not have an IPv4-mapped IPv6 address")
    } else {
        (zeros_at_end < host_bits).then_some("must not have bits set beyond the prefix length")
    }
}
