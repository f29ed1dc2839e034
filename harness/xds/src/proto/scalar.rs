//! Reads protobuf's leaf values as the control plane does: numbers may be quoted, and durations are Go's (P1).

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT};
use prost_reflect::Kind;
use serde_json::Value;

/// The normal form of a scalar or enum value, or what was expected in its place.
pub fn read(kind: &Kind, value: &Value) -> Result<Value, String> {
    match kind {
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => integer(value, i32::MIN.into(), i32::MAX.into()),
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => integer(value, i64::MIN.into(), i64::MAX.into()),
        Kind::Uint32 | Kind::Fixed32 => integer(value, 0, u32::MAX.into()),
        Kind::Uint64 | Kind::Fixed64 => integer(value, 0, u64::MAX.into()),
        Kind::Double | Kind::Float => {
            let number =
                value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|number: &f64| number.is_finite());
            number.map(Value::from).ok_or_else(|| "a number".to_owned())
        }
        Kind::Bool => value.as_bool().map(Value::Bool).ok_or_else(|| "true or false".to_owned()),
        Kind::String => value.as_str().map(Value::from).ok_or_else(|| "a string".to_owned()),
        Kind::Bytes => {
            let decode =
                |text| STANDARD_PAD_INDIFFERENT.decode(text).or_else(|_| URL_SAFE_PAD_INDIFFERENT.decode(text));
            let bytes = value.as_str().and_then(|text| decode(text).ok());
            bytes.map(|bytes| STANDARD.encode(bytes).into()).ok_or_else(|| "base64 text".to_owned())
        }
        Kind::Enum(choices) => {
            let by_number = || choices.get_value(value.as_i64()?.try_into().ok()?);
            let chosen = value.as_str().and_then(|name| choices.get_value_by_name(name)).or_else(by_number);
            let names = || itertools::join(choices.values().map(|choice| choice.name().to_owned()), ", ");
            chosen.map(|choice| choice.name().into()).ok_or_else(|| format!("one of {}", names()))
        }
        Kind::Message(_) => Err("a message".to_owned()),
    }
}

fn integer(value: &Value, min: i128, max: i128) -> Result<Value, String> {
    let whole = |float: f64| (float.fract() == 0.0).then_some(float as i128);
    let written = match value {
        Value::Number(number) => number.as_i128().or_else(|| whole(number.as_f64()?)),
        Value::String(digits) => digits.parse().ok(),
        _ => None,
    };
    let in_range = written.filter(|number| (min..=max).contains(number)).and_then(serde_json::Number::from_i128);
    in_range.map(Value::Number).ok_or_else(|| format!("a whole number from {min} to {max}"))
}

pub fn is_zero(kind: &Kind, value: &Value) -> bool {
    match (kind, value) {
        (Kind::Enum(choices), name) => name == choices.default_value().name(),
        (_, Value::Bool(flag)) => !flag,
        (_, Value::Number(number)) => number.as_f64() == Some(0.0),
        (_, Value::String(text)) => text.is_empty(),
        _ => false,
    }
}

const SECOND: i128 = 1_000_000_000;
/// In nanoseconds.
const UNITS: [(&str, i128); 8] = [
    ("ns", 1),
    ("us", 1000),
    ("\u{b5}s", 1000),
    ("\u{3bc}s", 1000),
    ("ms", 1_000_000),
    ("s", SECOND),
    ("m", 60 * SECOND),
    ("h", 3600 * SECOND),
];

/// The nanoseconds of a duration in Go's syntax, such as `1m30s`: its parts come in any order, each with any fraction.
pub fn parse_duration(text: &str) -> Option<i128> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0_i128;
    if rest == "0" {
        return Some(0);
    }
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, next) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let (_, unit) = UNITS.into_iter().find(|(name, _)| *name == unit)?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let fraction = &fraction[..fraction.len().min(18)];
        let digits: i128 = [whole, fraction].concat().parse().ok()?;
        total = total.checked_add(digits.checked_mul(unit)? / 10_i128.pow(fraction.len() as u32))?;
        if next.is_empty() {
            return Some(if text.starts_with('-') { -total } else { total });
        }
        rest = next;
    }
}

/// A duration in Go's syntax, in protobuf's.
pub fn duration(text: &str) -> Option<String> {
    let nanos = parse_duration(text)?;
    let seconds = (nanos / SECOND).try_into().ok()?;
    Some(prost_types::Duration { seconds, nanos: (nanos % SECOND) as i32 }.to_string())
}

/// The seconds since 1970 of a time in RFC 3339.
pub fn parse_timestamp(text: &str) -> Option<i64> {
    text.parse::<prost_types::Timestamp>().ok().map(|time| time.seconds)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn p1_reads_durations_as_go_does() {
        let read = [
            ("0", "0s"),
            ("-0", "0s"),
            ("+5s", "5s"),
            ("1m30.5s", "90.500s"),
            ("1.5h30m", "7200s"),
            ("1s1m1s", "62s"),
            (".5s", "0.500s"),
            ("5.s", "5s"),
            ("-1.5s", "-1.500s"),
            ("1\u{b5}s2ns", "0.000001002s"),
            ("0.1234567899999999999999s", "0.123456789s"),
            ("315576000000s", "315576000000s"),
        ];
        for (written, normal) in read {
            assert_eq!(duration(written).as_deref(), Some(normal), "{written}");
        }
        let huge = format!("{}h", "9".repeat(38));
        for written in ["", "-", "5", "s", ".s", "1d", "1 s", "1s5", "1.2.3s", "--1s", "1m-1s", "PT1S", &huge] {
            assert_eq!(duration(written), None, "{written}");
        }
    }

    #[test]
    fn a_time_has_any_offset() {
        assert_eq!(parse_timestamp("1970-01-01T01:01:00.5+01:00"), Some(60));
        assert_eq!(parse_timestamp("yesterday"), None);
    }
}
