//! Lenient reading of protobuf's leaf values (P1).

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT};
use prost_reflect::Kind;
use serde_json::Value;

/// The normal form of a scalar or enum value, or what was expected in its place.
pub fn read(kind: &Kind, value: &Value) -> Result<Value, String> {
    let integer = |min: i128, max: i128| {
        let whole = |float: f64| (float.fract() == 0.0).then_some(float as i128);
        let number = match value {
            Value::Number(number) => number.as_i128().or_else(|| whole(number.as_f64()?)),
            Value::String(digits) => digits.parse().ok(),
            _ => None,
        };
        let number = number.filter(|number| (min..=max).contains(number)).and_then(serde_json::Number::from_i128);
        number.map(Value::Number).ok_or_else(|| format!("a whole number from {min} to {max}"))
    };
    match kind {
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => integer(i32::MIN.into(), i32::MAX.into()),
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => integer(i64::MIN.into(), i64::MAX.into()),
        Kind::Uint32 | Kind::Fixed32 => integer(0, u32::MAX.into()),
        Kind::Uint64 | Kind::Fixed64 => integer(0, u64::MAX.into()),
        Kind::Double | Kind::Float => {
            let number = value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|n: &f64| n.is_finite());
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
            let names = || chainproof_text::join(choices.values().map(|choice| choice.name().to_owned()), ", ");
            chosen.map(|choice| choice.name().into()).ok_or_else(|| format!("one of {}", names()))
        }
        Kind::Message(_) => Err("a message".to_owned()),
    }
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

/// A duration in Go's syntax, such as `1m30s`.
pub fn parse_duration(text: &str) -> Option<jiff::SignedDuration> {
    let mut units = text.split(|c: char| c.is_ascii_digit() || "+-.".contains(c));
    match text {
        "0" => Some(jiff::SignedDuration::ZERO),
        _ if units.all(|unit| ["", "h", "m", "s", "ms", "us", "µs", "ns"].contains(&unit)) => text.parse().ok(),
        _ => None,
    }
}

/// A duration in Go's syntax, in protobuf's.
pub fn duration(text: &str) -> Option<String> {
    let duration = parse_duration(text)?;
    Some(prost_types::Duration { seconds: duration.as_secs(), nanos: duration.subsec_nanos() }.to_string())
}
