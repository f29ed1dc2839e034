//! The words by which a scenario names one dialect or many.

use std::str::FromStr;

use chainproof_resources::dialect::{DIALECTS, Dialect};
use chainproof_source::Text;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

const GROUPS: [&str; 3] = ["all", "istio", "higress"];

/// In the order in which they run.
#[derive(Clone, Default)]
pub struct DialectSet {
    pub dialects: Vec<&'static Dialect>,
    /// Whether a word stands for several, so that a new release joins without an edit.
    pub has_group: bool,
}

/// Oldest first.
fn istio_family() -> Vec<&'static Dialect> {
    DIALECTS.iter().filter(|dialect| dialect.name.starts_with("istio-")).collect()
}

fn higress_family() -> Vec<&'static Dialect> {
    DIALECTS.iter().filter(|dialect| !dialect.name.starts_with("istio-")).collect()
}

/// The family of a dialect, from that dialect on.
fn from(first: &str) -> Result<Vec<&'static Dialect>, String> {
    let first = Dialect::named(first)?;
    let tail = |family: Vec<&'static Dialect>| family.into_iter().skip_while(|dialect| dialect.name != first.name);
    Ok(tail(istio_family()).chain(tail(higress_family())).collect())
}

/// `last` may be a version alone, as in `istio-1.27..1.29`.
fn range(first: &str, last: &str) -> Result<Vec<&'static Dialect>, String> {
    let mut range = from(first)?;
    let is_last = |dialect: &&Dialect| dialect.name == last || dialect.name.ends_with(&format!("-{last}"));
    let end = range.iter().position(is_last).ok_or_else(|| format!("`{last}` is no release from {first} on"))?;
    range.truncate(end + 1);
    Ok(range)
}

/// `None` for a word that is no group.
fn group(word: &str) -> Result<Option<Vec<&'static Dialect>>, String> {
    if let Some(first) = word.strip_suffix('+') {
        return from(first).map(Some);
    }
    if let Some((first, last)) = word.split_once("..") {
        return range(first, last).map(Some);
    }
    Ok(match word {
        "all" => Some([istio_family(), higress_family()].concat()),
        "istio" => Some(istio_family()),
        "higress" => Some(higress_family()),
        _ => None,
    })
}

impl DialectSet {
    pub fn contains(&self, dialect: &Dialect) -> bool {
        self.dialects.iter().any(|member| member.name == dialect.name)
    }
}

impl FromStr for DialectSet {
    type Err = String;

    /// Words with commas between them.
    fn from_str(words: &str) -> Result<Self, String> {
        let mut set = Self::default();
        for word in words.split(',').map(str::trim) {
            let members = if let Some(members) = group(word)? {
                set.has_group = true;
                members
            } else {
                let unknown = |cause| format!("{cause}, and the groups are {}", GROUPS.join(", "));
                vec![Dialect::named(word).map_err(unknown)?]
            };
            for dialect in members {
                if !set.contains(dialect) {
                    set.dialects.push(dialect);
                }
            }
        }
        Ok(set)
    }
}

impl<'de> Deserialize<'de> for DialectSet {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let words = match Value::deserialize(input)? {
            Value::Array(words) if words.is_empty() => return Ok(Self::default()),
            Value::Array(words) => words,
            word => vec![word],
        };
        let words: Result<Vec<_>, _> =
            words.into_iter().map(|word| Text::deserialize(word).map(|text| text.0)).collect();
        words.map_err(D::Error::custom)?.join(",").parse().map_err(D::Error::custom)
    }
}

impl schemars::JsonSchema for DialectSet {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Dialects".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let names: Vec<_> = DIALECTS.iter().map(|dialect| dialect.name).chain(GROUPS).collect();
        let word = schemars::json_schema!({"anyOf": [{"enum": names}, {"type": "string", "pattern": r"\+$|\.\.|,"}]});
        schemars::json_schema!({"anyOf": [word, {"type": "array", "items": word}]})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(words: &str) -> Vec<&'static str> {
        words.parse::<DialectSet>().unwrap().dialects.iter().map(|dialect| dialect.name).collect()
    }

    #[test]
    fn groups_stand_for_their_members_in_order() {
        let istio = names("istio");
        let at_1_30 = istio.iter().position(|name| *name == "istio-1.30").unwrap();
        assert_eq!(istio[0], "istio-1.27");
        assert_eq!(names("higress"), ["higress-2.2", "proposal"]);
        assert_eq!(names("all"), [istio.clone(), names("higress")].concat());
        assert_eq!(names("all").len(), DIALECTS.len());
        assert_eq!(names("istio-1.30+"), istio[at_1_30..]);
        assert_eq!(names("istio-1.27..1.30"), istio[..=at_1_30]);
        assert_eq!(names("proposal, higress"), ["proposal", "higress-2.2"]);
    }

    #[test]
    fn a_word_that_names_nothing_is_refused() {
        for words in ["Istio", "istio-1.2+", "istio-1.30..1.27", "istio-1.27..proposal", "", "istio,"] {
            assert!(words.parse::<DialectSet>().is_err(), "{words}");
        }
    }
}
