//! IP addresses and CIDR ranges.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::{Cost, Function, ONE, content, function, on};
use crate::cel::value::{Outcome, fail, no_overload};
use crate::cel::{Fault, Opaque, Val};

const PASS: Cost = Cost::Passes(1);
const TEST: &str = "IP. -> bool";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Cidr {
    address: IpAddr,
    length: u32,
}

impl Cidr {
    fn masked(self) -> IpAddr {
        match self.address {
            IpAddr::V4(v4) => {
                Ipv4Addr::from_bits(v4.to_bits() & !u32::MAX.unbounded_shr(self.length)).into()
            }
            IpAddr::V6(v6) => {
                Ipv6Addr::from_bits(v6.to_bits() & !u128::MAX.unbounded_shr(self.length)).into()
            }
        }
    }

    fn contains(self, address: IpAddr) -> bool {
        Self { address, ..self }.masked() == self.masked()
    }
}

impl fmt::Display for Cidr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.address, self.length)
    }
}

pub(super) static FUNCTIONS: &[Function] = &[
    function(
        "ip",
        "string -> IP; CIDR. -> IP",
        PASS,
        on! {
            [Val::String(text)] => Ok(Opaque::Ip(parse_ip(text)?).into()),
            [range] => Ok(Opaque::Ip(content!(Cidr, range).address).into()),
        },
    ),
    function(
        "isIP",
        "string -> bool",
        PASS,
        on!([Val::String(text)] => Ok(Val::Bool(parse_ip(text).is_ok()))),
    ),
    function(
        "ip.isCanonical",
        "string -> bool",
        Cost::Passes(2),
        on! {
            [Val::String(text)] => Ok(Val::Bool(parse_ip(text)?.to_string() == *text)),
        },
    ),
    function(
        "family",
        "IP. -> int",
        ONE,
        on!([address] => Ok(Val::Int(if content!(Ip, address).is_ipv4() { 4 } else { 6 }))),
    ),
    function("isUnspecified", TEST, ONE, |given| {
        test(given, IpAddr::is_unspecified)
    }),
    function("isLoopback", TEST, ONE, |given| {
        test(given, IpAddr::is_loopback)
    }),
    function("isLinkLocalUnicast", TEST, ONE, |given| {
        test(given, is_link_local_unicast)
    }),
    function("isLinkLocalMulticast", TEST, ONE, |given| {
        test(given, |address| match address {
            IpAddr::V4(v4) => matches!(v4.octets(), [224, 0, 0, _]),
            IpAddr::V6(v6) => (v6.to_bits() >> 112) & 0xff0f == 0xff02,
        })
    }),
    function("isGlobalUnicast", TEST, ONE, |given| {
        test(given, |address| {
            let special =
                address.is_unspecified() || address.is_loopback() || address.is_multicast();
            !special && *address != Ipv4Addr::BROADCAST && !is_link_local_unicast(address)
        })
    }),
    function(
        "cidr",
        "string -> CIDR",
        PASS,
        on!([Val::String(text)] => Ok(Opaque::Cidr(parse_cidr(text)?).into())),
    ),
    function(
        "isCIDR",
        "string -> bool",
        PASS,
        on!([Val::String(text)] => Ok(Val::Bool(parse_cidr(text).is_ok()))),
    ),
    function(
        "prefixLength",
        "CIDR. -> int",
        ONE,
        on!([range] => Ok(Val::Int(content!(Cidr, range).length.into()))),
    ),
    function(
        "masked",
        "CIDR. -> CIDR",
        ONE,
        on! {
            [range] => {
                let range = content!(Cidr, range);
                Ok(Opaque::Cidr(Cidr { address: range.masked(), ..*range }).into())
            },
        },
    ),
    function(
        "containsIP",
        "CIDR.string -> bool; CIDR.IP -> bool",
        Cost::Fixed(2),
        on! {
            [range, Val::String(text)] => {
                Ok(Val::Bool(content!(Cidr, range).contains(parse_ip(text)?)))
            },
            [range, address] => {
                Ok(Val::Bool(content!(Cidr, range).contains(*content!(Ip, address))))
            },
        },
    ),
    function(
        "containsCIDR",
        "CIDR.string -> bool; CIDR.CIDR -> bool",
        Cost::Fixed(4),
        on! {
            [outer, inner] => {
                let inner = match inner {
                    Val::String(text) => parse_cidr(text)?,
                    range => *content!(Cidr, range),
                };
                let outer = content!(Cidr, outer);
                Ok(Val::Bool(outer.length <= inner.length && outer.contains(inner.address)))
            },
        },
    ),
];

fn test(arguments: &[Val], holds: fn(&IpAddr) -> bool) -> Outcome {
    let [address] = arguments else {
        return no_overload();
    };
    Ok(Val::Bool(holds(content!(Ip, address))))
}

fn is_link_local_unicast(address: &IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => v4.is_link_local(),
        IpAddr::V6(v6) => v6.is_unicast_link_local(),
    }
}

fn parse_ip(text: &str) -> Result<IpAddr, Fault> {
    match text.parse() {
        Ok(IpAddr::V6(v6)) if v6.to_ipv4_mapped().is_some() => {
            fail(format!("IPv4-mapped IPv6 address {text:?} is not allowed"))
        }
        Ok(address) => Ok(address),
        Err(_) => fail(format!(
            "IP Address {text:?} parse error during conversion from string"
        )),
    }
}

fn parse_cidr(text: &str) -> Result<Cidr, Fault> {
    let range = text.rsplit_once('/').and_then(|(address, digits)| {
        let address = parse_ip(address).ok()?;
        let length = digits
            .parse::<u32>()
            .ok()
            .filter(|length| length.to_string() == digits)?;
        (length <= if address.is_ipv4() { 32 } else { 128 }).then_some(Cidr { address, length })
    });
    match range {
        Some(range) => Ok(range),
        None => fail(format!(
            "network address parse error during conversion from string: {text:?}"
        )),
    }
}
