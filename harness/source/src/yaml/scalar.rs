//! What a scalar means: null, a boolean, a number or text.

use std::borrow::Cow;

use base64::Engine;
use serde_json::Value;

use super::problem::Problem;
use super::tag::Tag;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Version {
    /// `no` is false and 0755 is octal, as for kubectl.
    Yaml11,
    Yaml12,
}

#[derive(Clone)]
pub(super) struct Scalar<'a> {
    pub text: Cow<'a, str>,
    /// Neither quoted nor a block.
    pub is_plain: bool,
    pub tag: Tag,
}

impl Scalar<'_> {
    pub fn is_merge_key(&self) -> bool {
        self.text == "<<" && (self.tag == Tag::Merge || (self.tag == Tag::Absent && self.is_plain))
    }

    pub fn is_null(&self) -> bool {
        match self.tag {
            Tag::Null => spells_null(&self.text),
            Tag::Absent | Tag::Merge | Tag::Other => self.is_plain && spells_null(&self.text),
            _ => false,
        }
    }

    pub fn into_value(self, version: Version) -> Result<Value, Problem> {
        if self.is_null() {
            return Ok(Value::Null);
        }
        let word = self.text.trim_matches([' ', '\t', '\r', '\n']);
        let typed = match self.tag {
            Tag::Absent | Tag::Merge | Tag::Other if self.is_plain => untagged(word, version),
            Tag::Absent | Tag::Merge | Tag::Other | Tag::Str => None,
            Tag::Null => return Err(Problem::NotNull),
            Tag::Timestamp => return Err(Problem::NotText),
            Tag::Binary => Some(decode_binary(word)?.into()),
            Tag::Bool => Some(boolean(word, version).ok_or(Problem::NotA("boolean"))?.into()),
            Tag::Int => Some(integer(word, version).ok_or(Problem::NotA("integer"))?),
            Tag::Float if is_beyond_json(word) => None,
            Tag::Float => {
                let whole = integer(word, version).and_then(|number| number.as_f64());
                let number = whole.or_else(|| decimal(word, version)).ok_or(Problem::NotA("floating point"))?;
                Some(float_value(number, version))
            }
        };
        Ok(typed.unwrap_or_else(|| self.text.into_owned().into()))
    }

    /// JSON has only text for keys, so a number stays as it is written.
    pub fn into_key(self, version: Version) -> Result<String, Problem> {
        let is_null = self.is_plain && spells_null(&self.text) && self.tag != Tag::Str;
        match self.tag {
            _ if is_null => Err(Problem::NullKey),
            Tag::Null => Err(Problem::NullKey),
            Tag::Bool | Tag::Int | Tag::Float => Err(Problem::NotText),
            Tag::Binary => decode_binary(&self.text),
            _ if self.is_plain && version == Version::Yaml11 => Ok(kubectl_key(self.text)),
            _ => Ok(self.text.into_owned()),
        }
    }
}

fn spells_null(text: &str) -> bool {
    matches!(text, "" | "~" | "null" | "Null" | "NULL")
}

/// kubectl turns a key that YAML 1.1 reads as a boolean into `true` or `false`.
fn kubectl_key(word: Cow<str>) -> String {
    match &*word {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => "true".to_owned(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => "false".to_owned(),
        _ => word.into_owned(),
    }
}

/// `None` if the word is text.
fn untagged(word: &str, version: Version) -> Option<Value> {
    if word.starts_with(|first: char| first.is_ascii_digit() || matches!(first, '+' | '-' | '.')) {
        integer(word, version).or_else(|| Some(float_value(decimal(word, version)?, version)))
    } else {
        boolean(word, version).map(Value::Bool)
    }
}

fn boolean(word: &str, version: Version) -> Option<bool> {
    let is_among = |spellings: [&str; 4]| spellings.iter().any(|spelling| word.eq_ignore_ascii_case(spelling));
    match (word, version) {
        ("true" | "True" | "TRUE", _) => Some(true),
        ("false" | "False" | "FALSE", _) => Some(false),
        (_, Version::Yaml11) if is_among(["true", "y", "yes", "on"]) => Some(true),
        (_, Version::Yaml11) if is_among(["false", "n", "no", "off"]) => Some(false),
        _ => None,
    }
}

fn without_sign(word: &str) -> &str {
    word.strip_prefix(['+', '-']).unwrap_or(word)
}

/// One that needs more than 64 bits becomes a float.
fn integer(word: &str, version: Version) -> Option<Value> {
    let magnitude = magnitude(without_sign(word), version)?;
    if word.starts_with('-') {
        let number = 0_i128.checked_sub_unsigned(magnitude)?;
        Some(i64::try_from(number).map_or_else(|_| Value::from(number as f64), Value::from))
    } else {
        Some(u64::try_from(magnitude).map_or_else(|_| Value::from(magnitude as f64), Value::from))
    }
}

fn magnitude(unsigned: &str, version: Version) -> Option<u128> {
    let (radix, mut digits) = match unsigned.as_bytes() {
        b"0" => return Some(0),
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] if version == Version::Yaml11 => (8, &unsigned[1..]),
        [b'0', ..] => return None,
        _ => (10, unsigned),
    };
    // A `_` may stand between two digits, and in YAML 1.1 also after the prefix.
    if radix != 10 && version == Version::Yaml11 {
        digits = digits.strip_prefix('_').unwrap_or(digits);
    }
    let mut number = 0_u128;
    for group in digits.split('_') {
        if group.is_empty() {
            return None;
        }
        for digit in group.chars() {
            number = number.checked_mul(radix.into())?.checked_add(digit.to_digit(radix)?.into())?;
        }
    }
    Some(number)
}

/// A commit such as 8e41234 is too large for a number, and so is text. So is a bad octal number such as 089.
fn decimal(word: &str, version: Version) -> Option<f64> {
    let unsigned = without_sign(word);
    if version == Version::Yaml11 && unsigned.starts_with('0') && unsigned.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    word.parse().ok().filter(|number: &f64| number.is_finite())
}

/// Whether it is a float that JSON has no number for.
fn is_beyond_json(word: &str) -> bool {
    let unsigned = without_sign(word);
    let overflows = !unsigned.starts_with(char::is_alphabetic) && word.parse().is_ok_and(f64::is_infinite);
    overflows || matches!(unsigned, ".inf" | ".Inf" | ".INF" | ".nan" | ".NaN" | ".NAN")
}

/// In the JSON that kubectl sends, 1.0 is 1.
fn float_value(number: f64, version: Version) -> Value {
    let is_whole = number.fract() == 0.0 && number.abs() < i64::MAX as f64;
    if is_whole && version == Version::Yaml11 { (number as i64).into() } else { number.into() }
}

fn decode_binary(text: &str) -> Result<String, Problem> {
    let encoded: Vec<u8> = text.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
    let bytes = base64::engine::general_purpose::STANDARD.decode(encoded).map_err(|_| Problem::NotBase64)?;
    String::from_utf8(bytes).map_err(|_| Problem::BinaryNotUtf8)
}
