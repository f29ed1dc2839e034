//! Reads a JSON value as a Rust type, and says where it does not fit and which fields the type lacks.
//!
//! serde_json's own reader fills a struct from a list, field by field, which no API server does.

use std::cell::RefCell;
use std::fmt;

use serde::de::value::{BorrowedStrDeserializer, MapAccessDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::pointer::Path;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Misfit {
    /// The innermost value at fault.
    pub pointer: Option<String>,
    pub message: String,
}

impl Misfit {
    fn at(mut self, path: &Path) -> Self {
        self.pointer.get_or_insert_with(|| path.pointer());
        self
    }
}

impl de::Error for Misfit {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self { pointer: None, message: message.to_string() }
    }
}

/// The value as a `T`, and the pointers of the fields that `T` does not have.
pub(crate) fn read<T: DeserializeOwned>(value: &Value, path: &Path) -> Result<(T, Vec<String>), Misfit> {
    let unknown = RefCell::default();
    let typed = Reader { value, path, unknown: &unknown }.give(std::marker::PhantomData)?;
    Ok((typed, unknown.into_inner()))
}

#[derive(Clone, Copy)]
struct Reader<'de, 'a> {
    value: &'de Value,
    path: &'a Path<'a>,
    unknown: &'a RefCell<Vec<String>>,
}

impl<'de, 'a> Reader<'de, 'a> {
    fn give<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Misfit> {
        seed.deserialize(self).map_err(|misfit| misfit.at(self.path))
    }

    fn entries(self, map: &'de serde_json::Map<String, Value>) -> Entries<'de, 'a> {
        Entries { parent: self, rest: map.iter(), current: None }
    }
}

impl<'de> Deserializer<'de> for Reader<'de, '_> {
    type Error = Misfit;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        // A scalar is visited with serde_json's error type, whose messages say `null` where serde's say `unit`.
        let scalar = match self.value {
            Value::Array(items) => return visitor.visit_seq(Items { parent: self, rest: items.iter().enumerate() }),
            Value::Object(map) => return visitor.visit_map(self.entries(map)),
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Number(number) => number.deserialize_any(visitor),
            Value::String(text) => visitor.visit_borrowed_str(text),
        };
        scalar.map_err(de::Error::custom)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        match self.value {
            Value::Object(map) => visitor.visit_map(self.entries(map)),
            other => Err(de::Error::custom(format_args!("expected a map, and found {}", describe(other)))),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        match self.value {
            Value::Object(map) if map.len() == 1 => visitor.visit_enum(MapAccessDeserializer::new(self.entries(map))),
            Value::String(word) => visitor.visit_enum(BorrowedStrDeserializer::new(word)),
            other => Err(de::Error::custom(format_args!("expected a word, and found {}", describe(other)))),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match self.value {
            Value::Bool(_) | Value::Number(_) => Err(de::Error::custom(format_args!(
                "expected a string, and found {}: put it in quotes",
                describe(self.value)
            ))),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        self.unknown.borrow_mut().push(self.path.pointer());
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str bytes byte_buf unit unit_struct seq tuple
        tuple_struct map identifier
    }
}

/// What kind of value this is, for a message.
pub fn describe(value: &Value) -> String {
    match value {
        Value::Null => "nothing".to_owned(),
        Value::Bool(flag) => format!("the boolean {flag}"),
        Value::Number(number) => format!("the number {number}"),
        Value::String(_) => "a string".to_owned(),
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "a map".to_owned(),
    }
}

struct Items<'de, 'a> {
    parent: Reader<'de, 'a>,
    rest: std::iter::Enumerate<std::slice::Iter<'de, Value>>,
}

impl<'de> SeqAccess<'de> for Items<'de, '_> {
    type Error = Misfit;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Misfit> {
        let Some((index, value)) = self.rest.next() else { return Ok(None) };
        Reader { value, path: &self.parent.path.item(index), unknown: self.parent.unknown }.give(seed).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.rest.len())
    }
}

struct Entries<'de, 'a> {
    parent: Reader<'de, 'a>,
    rest: serde_json::map::Iter<'de>,
    current: Option<(&'de String, &'de Value)>,
}

impl<'de> MapAccess<'de> for Entries<'de, '_> {
    type Error = Misfit;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Misfit> {
        self.current = self.rest.next();
        let Some((key, _)) = self.current else { return Ok(None) };
        seed.deserialize(Key(key)).map(Some).map_err(|misfit| misfit.at(&self.parent.path.key(key)))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Misfit> {
        let (key, value) = self.current.ok_or_else(|| de::Error::custom("a value was read before its key"))?;
        Reader { value, path: &self.parent.path.key(key), unknown: self.parent.unknown }.give(seed)
    }
}

/// A map's key, which may stand for a port.
struct Key<'de>(&'de str);

impl<'de> Deserializer<'de> for Key<'de> {
    type Error = Misfit;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_borrowed_str(self.0)
    }

    fn deserialize_u16<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match self.0.parse() {
            Ok(number) => visitor.visit_u64(number),
            Err(_) => self.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        visitor.visit_enum(BorrowedStrDeserializer::new(self.0))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit unit_struct seq
        tuple tuple_struct map struct identifier ignored_any
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    #[derive(Debug, Default, Deserialize)]
    #[serde(default)]
    struct Spec {
        name: String,
        children: Vec<Spec>,
        ports: BTreeMap<u16, bool>,
        mode: Option<Mode>,
    }

    #[derive(Debug, Deserialize)]
    enum Mode {
        Strict,
    }

    #[test]
    fn a_misfit_is_named_at_the_innermost_value() {
        let cases = [
            (json!(["auth"]), "", "expected a map, and found a list"),
            (json!({"children": [{}, ["a"]]}), "/children/1", "expected a map, and found a list"),
            (json!({"children": [{"name": true}]}), "/children/0/name", "put it in quotes"),
            (json!({"ports": {"a/b": true}}), "/ports/a~1b", "expected u16"),
            (json!({"ports": {"80": null}}), "/ports/80", "invalid type: null, expected a boolean"),
            (json!({"mode": "Lax"}), "/mode", "unknown variant `Lax`, expected `Strict`"),
            (json!({"mode": 1}), "/mode", "expected a word, and found the number 1"),
        ];
        for (value, pointer, message) in cases {
            let misfit = read::<Spec>(&value, &Path::ROOT).unwrap_err();
            assert_eq!(misfit.pointer.unwrap(), pointer);
            assert!(misfit.message.contains(message), "{}", misfit.message);
        }
    }

    #[test]
    fn fields_that_the_type_lacks_are_listed() {
        let value = json!({"ports": {"80": true}, "children": [{"name": "a", "new": {"deep": 1}}], "next": 1});
        let (spec, unknown) = read::<Spec>(&value, &Path::At("/spec")).unwrap();
        assert_eq!((spec.ports[&80], spec.children[0].name.as_str()), (true, "a"));
        assert_eq!(unknown, ["/spec/children/0/new", "/spec/next"]);
    }
}
