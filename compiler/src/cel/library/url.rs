//! URLs as Go's `net/url` reads them. The `url` crate follows WHATWG, which rewrites hosts, ports
//! and paths.

use std::collections::BTreeMap;
use std::net::Ipv6Addr;
use std::sync::Arc;

use super::{Cost, Function, ONE, content, function, on};
use crate::cel::value::{Key, Origin, Outcome, fail, internal_error, no_overload};
use crate::cel::{Opaque, Val};

const PART: &str = "URL. -> string";

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Url {
    scheme: String,
    user: String,
    host: String,
    /// As written. For a URL such as `mailto:a`, it does not start with a slash and is no path.
    path: String,
    query: String,
    fragment: String,
}

pub(super) static FUNCTIONS: &[Function] = &[
    function(
        "url",
        "string -> URL",
        Cost::Passes(1),
        on! {
            [Val::String(text)] => match parse_request(text).and_then(|_| parse_reference(text)) {
                Some(url) => Ok(Opaque::Url(url).into()),
                None => fail(format!(
                    "URL parse error during conversion from string: \
                     parse {text:?}: invalid URI for request"
                )),
            },
        },
    ),
    function(
        "isURL",
        "string -> bool",
        ONE,
        on!([Val::String(text)] => Ok(Val::Bool(parse_request(text).is_some()))),
    ),
    function("getScheme", PART, ONE, |given| {
        part(given, |url| url.scheme.clone())
    }),
    function("getHost", PART, ONE, |given| {
        part(given, |url| url.host.clone())
    }),
    function("getPort", PART, ONE, |given| {
        part(given, |url| split_port(&url.host).1.to_owned())
    }),
    function("getHostname", PART, ONE, |given| {
        part(given, |url| {
            let host = split_port(&url.host).0;
            host.strip_prefix('[')
                .and_then(|inner| inner.strip_suffix(']'))
                .unwrap_or(host)
                .to_owned()
        })
    }),
    function(
        "getEscapedPath",
        PART,
        ONE,
        on!([url] => escaped_path(&content!(Url, url).path)),
    ),
    function(
        "getQuery",
        "URL. -> map<string:list<string>>",
        ONE,
        on!([url] => Ok(query(&content!(Url, url).query))),
    ),
];

fn part(arguments: &[Val], read: fn(&Url) -> String) -> Outcome {
    let [url] = arguments else {
        return no_overload();
    };
    Ok(Val::text(read(content!(Url, url))))
}

fn split_port(host: &str) -> (&str, &str) {
    host.rsplit_once(':')
        .filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()))
        .unwrap_or((host, ""))
}

fn unescape(text: &str) -> Option<Vec<u8>> {
    let mut parts = text.split('%');
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (code, rest) = part
            .split_at_checked(2)
            .filter(|(code, _)| !code.starts_with('+'))?;
        bytes.push(u8::from_str_radix(code, 16).ok()?);
        bytes.extend(rest.as_bytes());
    }
    Some(bytes)
}

fn unescape_text(text: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&unescape(text)?).into_owned())
}

fn only(text: &str, punctuation: &str) -> bool {
    text.chars()
        .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

/// A path that is validly escaped stays as it was written.
fn escaped_path(path: &str) -> Outcome {
    if !path.starts_with('/') && path != "*" {
        return Ok(Val::text(""));
    }
    if only(path, "-_.~$&+,/:;=@!'()*[]%") {
        return Ok(Val::text(path));
    }
    let Some(bytes) = unescape(path) else {
        return internal_error("a URL was parsed with a broken escape in its path");
    };
    Ok(Val::text(bytes.into_iter().map(escape).collect::<String>()))
}

fn escape(byte: u8) -> String {
    if byte.is_ascii_alphanumeric() || b"-_.~$&+,/:;=@".contains(&byte) {
        char::from(byte).to_string()
    } else {
        format!("%{byte:02X}")
    }
}

fn query(text: &str) -> Val {
    let mut found: BTreeMap<Key, Vec<Val>> = BTreeMap::new();
    for pair in text
        .replace('+', " ")
        .split('&')
        .filter(|pair| !pair.is_empty() && !pair.contains(';'))
    {
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        if let Some((key, value)) = unescape_text(key).zip(unescape_text(value)) {
            found
                .entry(Key::String(key.into()))
                .or_default()
                .push(Val::text(value));
        }
    }
    Val::Map(
        Arc::new(
            found
                .into_iter()
                .map(|(key, values)| (key, values.into_iter().collect()))
                .collect(),
        ),
        Origin::Built,
    )
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// Go's `ParseRequestURI`, for which `//a` is a path.
    Request,
    /// Go's `Parse`, for which `//a` is a host.
    Reference,
}

fn is_scheme(scheme: &str) -> bool {
    scheme.starts_with(|c: char| c.is_ascii_alphabetic()) && only(scheme, "+-.")
}

pub(super) fn parse_request(text: &str) -> Option<Url> {
    parse(text, Form::Request)
}

fn parse_reference(text: &str) -> Option<Url> {
    let (text, fragment) = text.split_once('#').unwrap_or((text, ""));
    Some(Url {
        fragment: unescape_text(fragment)?,
        ..parse(text, Form::Reference)?
    })
}

fn parse(text: &str, form: Form) -> Option<Url> {
    if text.is_empty() || text.starts_with(':') || text.bytes().any(|byte| byte.is_ascii_control())
    {
        return None;
    }
    let (scheme, rest) = text
        .split_once(':')
        .filter(|(scheme, _)| is_scheme(scheme))
        .unwrap_or(("", text));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let mut url = Url {
        scheme: scheme.to_ascii_lowercase(),
        path: rest.to_owned(),
        query: query.to_owned(),
        ..Url::default()
    };
    if !rest.starts_with('/') {
        return (!scheme.is_empty() || text == "*").then_some(url);
    }
    let has_authority = !scheme.is_empty() || (form == Form::Reference && !rest.starts_with("///"));
    if let Some(rest) = rest.strip_prefix("//").filter(|_| has_authority) {
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        url.user = unescape_text(user).filter(|_| only(user, "-._:~!$&'()*+,;=%@"))?;
        url.host = parse_host(host)?;
        path.clone_into(&mut url.path);
    }
    unescape(&url.path).map(|_| url)
}

fn parse_host(host: &str) -> Option<String> {
    let name = split_port(host).0;
    let well_formed = match name.strip_prefix('[') {
        Some(inner) => inner
            .strip_suffix(']')?
            .split("%25")
            .next()?
            .parse::<Ipv6Addr>()
            .is_ok(),
        None => !host.contains(':') || name != host,
    };
    let ascii: String = host.chars().filter(char::is_ascii).collect();
    // Only bytes beyond ASCII, and the percent sign itself, may be escaped in a host.
    let escapes_fit = host
        .split('%')
        .skip(1)
        .all(|code| code.starts_with("25") || code.starts_with(|c| c >= '8'));
    unescape_text(host)
        .filter(|_| well_formed && escapes_fit && only(&ascii, "-_.~!$&'()*+,;=:[]<>\"%"))
}
