//! The string formats of CRD schemas that are checked. The others pass.

use std::net::Ipv6Addr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::cel::parse_timestamp;

pub(super) fn fits(format: &str, text: &str) -> bool {
    match format {
        "date-time" | "datetime" => parse_timestamp(&text.to_uppercase()).is_some(),
        "date" => parse_timestamp(&format!("{text}T00:00:00Z")).is_some(),
        "byte" => STANDARD.decode(text).is_ok(),
        // The server allows leading zeros, which `Ipv4Addr` refuses.
        "ipv4" => text.split('.').flat_map(str::parse::<u8>).count() == 4,
        "ipv6" => text.parse::<Ipv6Addr>().is_ok(),
        "uuid" => text.bytes().filter(u8::is_ascii_hexdigit).count() == 32,
        _ => true,
    }
}
