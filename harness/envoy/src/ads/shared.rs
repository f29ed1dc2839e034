//! Parts of resources that are built and encoded once, and then only referred to.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};

use bytes::Bytes;
use chainproof_xds::proto::{self, CodecError};
use serde_json::Value;

/// A reference is a random number in the place of a message, so that no input can hold one.
#[derive(Default)]
pub(super) struct SharedParts {
    numbering: RandomState,
    parts: HashMap<u64, Part>,
}

struct Part {
    value: Value,
    /// Once it has been needed.
    encoded: Option<Bytes>,
}

impl SharedParts {
    pub fn refer(&mut self, name: impl Hash, build: impl FnOnce() -> Value) -> Value {
        let number = self.numbering.hash_one(name);
        self.parts.entry(number).or_insert_with(|| Part { value: build(), encoded: None });
        number.into()
    }

    /// The part that a reference stands for. Any other value stands for itself.
    pub fn resolve<'a>(&'a self, value: &'a Value) -> &'a Value {
        value.as_u64().and_then(|number| self.parts.get(&number)).map_or(value, |part| &part.value)
    }

    /// `None` for a value that is no reference.
    pub fn encoded(&mut self, message: &str, value: &Value) -> Result<Option<Bytes>, CodecError> {
        let Some(part) = value.as_u64().and_then(|number| self.parts.get_mut(&number)) else {
            return Ok(None);
        };
        if part.encoded.is_none() {
            part.encoded = Some(proto::encode(message, &part.value)?.into());
        }
        Ok(part.encoded.clone())
    }

    /// Replaces each reference with its part.
    pub fn expand(&self, value: &mut Value) {
        match value {
            Value::Object(fields) => fields.values_mut().for_each(|field| self.expand(field)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.expand(item)),
            Value::Number(_) => *value = self.resolve(value).clone(),
            _ => {}
        }
    }
}
