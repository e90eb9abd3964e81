//! Timestamps and durations, with Go's syntax for both.

use std::str::FromStr;
use std::sync::LazyLock;

use jiff::SignedDuration;
use jiff::civil::{DateTime, date};
use jiff::tz::TimeZone;
use regex::{Captures, Regex};

use super::{Function, ONE, function};
use crate::cel::value::{Outcome, fail, no_overload};
use crate::cel::{Fault, Val};

const BILLION: i64 = 1_000_000_000;
const YEAR_ONE: i64 = -62_135_596_800;
const END_OF_YEAR_9999: i64 = 253_402_300_799;
/// The seconds in 400 years, after which dates and weekdays repeat.
const CALENDAR_CYCLE: i64 = 146_097 * 86_400;
const CIVIL_EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Timestamp {
    pub(super) seconds: i64,
    fraction: i32,
    /// Seconds east of UTC. It shows only when the timestamp is printed.
    offset: i32,
}

impl Timestamp {
    pub(super) const EPOCH: Self = Self {
        seconds: 0,
        fraction: 0,
        offset: 0,
    };

    pub(crate) fn nanoseconds(self) -> i128 {
        i128::from(self.seconds) * i128::from(BILLION) + i128::from(self.fraction)
    }

    pub(crate) fn is_go_zero(self) -> bool {
        self.seconds == YEAR_ONE && self.fraction == 0
    }

    pub(super) fn plus(self, nanoseconds: i128) -> Outcome {
        let total = self.nanoseconds() + nanoseconds;
        match i64::try_from(total.div_euclid(BILLION.into())) {
            Ok(seconds @ YEAR_ONE..=END_OF_YEAR_9999) => Ok(Val::Timestamp(Self {
                seconds,
                fraction: total.rem_euclid(BILLION.into()) as i32,
                ..self
            })),
            _ => fail("timestamp overflow"),
        }
    }

    fn civil(self, offset: i32) -> DateTime {
        CIVIL_EPOCH.saturating_add(SignedDuration::new(
            self.seconds + i64::from(offset),
            self.fraction,
        ))
    }

    /// In UTC, with so many digits of the second, as the API server prints times in objects.
    pub(crate) fn in_utc(self, digits: usize) -> String {
        format!("{:.digits$}Z", self.civil(0))
    }
}

/// RFC 3339, as leniently as Go reads it.
pub(crate) fn parse_timestamp(text: &str) -> Option<Timestamp> {
    static FORM: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let pattern = concat!(
            r"(?-u)^(?<year>\d{4})-(?<month>\d\d)-(?<day>\d\d)",
            r"T(?<hour>\d\d?):(?<minute>\d\d):(?<second>\d\d)(?:[.,](?<fraction>\d+))?",
            r"(?:Z|(?<sign>[+-])(?<zone_hours>\d\d):(?<zone_minutes>\d\d))$",
        );
        Regex::new(pattern).ok()
    });
    let parts = FORM.as_ref()?.captures(text)?;
    let civil = DateTime::new(
        number(&parts, "year")?,
        number(&parts, "month")?,
        number(&parts, "day")?,
        number(&parts, "hour")?,
        number(&parts, "minute")?,
        number(&parts, "second")?,
        0,
    )
    .ok()?;
    let offset = written_offset(&parts)?;
    let fraction = match parts.name("fraction") {
        Some(digits) => format!("{:0<9.9}", digits.as_str()).parse().ok()?,
        None => 0,
    };
    Some(Timestamp {
        seconds: civil.duration_since(CIVIL_EPOCH).as_secs() - i64::from(offset),
        fraction,
        offset,
    })
}

fn number<T: FromStr>(parts: &Captures<'_>, name: &str) -> Option<T> {
    parts.name(name)?.as_str().parse().ok()
}

/// In seconds. Go allows one hour and one minute more than there are.
fn written_offset(parts: &Captures<'_>) -> Option<i32> {
    let Some(sign) = parts.name("sign") else {
        return Some(0);
    };
    let hours: i32 = number(parts, "zone_hours")?;
    let minutes: i32 = number(parts, "zone_minutes")?;
    let seconds = (hours * 60 + minutes) * 60;
    let signed = if sign.as_str() == "-" {
        -seconds
    } else {
        seconds
    };
    (hours <= 24 && minutes <= 60).then_some(signed)
}

pub(crate) fn format_timestamp(time: Timestamp) -> String {
    let civil = time.civil(time.offset);
    let minutes = time.offset.abs() / 60;
    match time.offset {
        0 => format!("{civil}Z"),
        offset => format!(
            "{civil}{}{:02}:{:02}",
            if offset < 0 { '-' } else { '+' },
            minutes / 60,
            minutes % 60
        ),
    }
}

pub(crate) fn format_duration(nanoseconds: i64) -> String {
    format!(
        "{}s",
        (nanoseconds / BILLION) as f64 + (nanoseconds % BILLION) as f64 / 1e9
    )
}

fn is_numeric(c: char) -> bool {
    c.is_ascii_digit() || c == '.'
}

/// Either side of the point may be empty.
fn digits(text: &str) -> Option<u64> {
    if text.is_empty() {
        Some(0)
    } else {
        text.parse().ok()
    }
}

/// Go's `time.ParseDuration`.
pub(super) fn parse_duration(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let mut total: i128 = 0;
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let unit: i64 = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => 1_000,
            "ms" => 1_000_000,
            "s" => BILLION,
            "m" => 60 * BILLION,
            "h" => 3600 * BILLION,
            _ => return None,
        };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let fraction = fraction.get(..18).unwrap_or(fraction);
        let part = digits(fraction)? as f64 * (unit as f64 / 10f64.powi(fraction.len() as i32));
        total = total.checked_add(i128::from(digits(whole)?) * i128::from(unit) + part as i128)?;
        rest = after;
        if rest.is_empty() {
            return (if text.starts_with('-') { -total } else { total })
                .try_into()
                .ok();
        }
    }
}

const OF_TIMESTAMP: &str = "timestamp. -> int; timestamp.string -> int";
const OF_BOTH: &str = "timestamp. -> int; timestamp.string -> int; duration. -> int";

pub(super) static FUNCTIONS: &[Function] = &[
    function("getFullYear", OF_TIMESTAMP, ONE, |given| {
        part(given, None, |time| time.year().into())
    }),
    function("getMonth", OF_TIMESTAMP, ONE, |given| {
        part(given, None, |time| i64::from(time.month()) - 1)
    }),
    function("getDayOfYear", OF_TIMESTAMP, ONE, |given| {
        part(given, None, |time| i64::from(time.day_of_year()) - 1)
    }),
    function("getDayOfMonth", OF_TIMESTAMP, ONE, |given| {
        part(given, None, |time| i64::from(time.day()) - 1)
    }),
    function("getDate", OF_TIMESTAMP, ONE, |given| {
        part(given, None, |time| time.day().into())
    }),
    function("getDayOfWeek", OF_TIMESTAMP, ONE, |given| {
        part(given, None, |time| {
            time.weekday().to_sunday_zero_offset().into()
        })
    }),
    function("getHours", OF_BOTH, ONE, |given| {
        part(given, Some(3600 * BILLION), |time| time.hour().into())
    }),
    function("getMinutes", OF_BOTH, ONE, |given| {
        part(given, Some(60 * BILLION), |time| time.minute().into())
    }),
    function("getSeconds", OF_BOTH, ONE, |given| {
        part(given, Some(BILLION), |time| time.second().into())
    }),
    function("getMilliseconds", OF_BOTH, ONE, |given| {
        part(given, Some(1_000_000), |time| time.millisecond().into())
    }),
];

fn part(arguments: &[Val], unit: Option<i64>, of_time: fn(DateTime) -> i64) -> Outcome {
    Ok(Val::Int(match (arguments, unit) {
        // Go passes these through a float, which rounds a long duration.
        ([Val::Duration(length)], Some(unit @ BILLION..)) => {
            ((length / unit) as f64 + (length % unit) as f64 / unit as f64) as i64
        }
        ([Val::Duration(length)], Some(unit)) => length / unit,
        ([Val::Timestamp(time)], _) => of_time(time.civil(0)),
        // A zone can take the time past the last year that `jiff` has, so two earlier calendar
        // cycles are extrapolated.
        ([Val::Timestamp(time), zone @ Val::String(_)], _)
            if time.seconds > END_OF_YEAR_9999 - CALENDAR_CYCLE =>
        {
            let earlier = [1, 2].map(|cycles| {
                let seconds = time.seconds - cycles * CALENDAR_CYCLE;
                let time = Val::Timestamp(Timestamp { seconds, ..*time });
                part(&[time, zone.clone()], unit, of_time)
            });
            match earlier {
                [Ok(Val::Int(one)), Ok(Val::Int(two))] => 2 * one - two,
                [failure, _] => return failure,
            }
        }
        ([Val::Timestamp(time), Val::String(zone)], _) => {
            of_time(time.civil(zone_offset(zone, *time)?))
        }
        _ => return no_overload(),
    }))
}

fn zone_offset(zone: &str, time: Timestamp) -> Result<i32, Fault> {
    let offset = match zone.split_once(':') {
        Some((hours, minutes)) => fixed_offset(hours, minutes),
        None if matches!(zone, "" | "UTC" | "Local") => Some(0),
        None => named_offset(zone, time),
    };
    offset.map_or_else(|| fail(format!("unknown time zone {zone}")), Ok)
}

fn fixed_offset(hours: &str, minutes: &str) -> Option<i32> {
    let sign = if hours.starts_with('-') { -1 } else { 1 };
    let hours: i16 = hours.parse().ok()?;
    let minutes: i16 = minutes.parse().ok()?;
    Some((i32::from(hours) * 60 + i32::from(minutes) * sign) * 60)
}

fn named_offset(name: &str, time: Timestamp) -> Option<i32> {
    // `jiff` ignores the case of a name, and Go does not.
    let zone = TimeZone::get(name)
        .ok()
        .filter(|zone| zone.iana_name() == Some(name))?;
    let instant = jiff::Timestamp::from_second(time.seconds).unwrap_or(jiff::Timestamp::MAX);
    Some(zone.to_offset(instant).seconds())
}
