//! JSON that many filters can hold at once.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use serde_json::Value;

/// It reads and changes as a [`Value`] does. A clone shares it, until one of the two is changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SharedValue(Arc<Value>);

impl From<Value> for SharedValue {
    fn from(value: Value) -> Self {
        Self(Arc::new(value))
    }
}

impl From<SharedValue> for Value {
    fn from(shared: SharedValue) -> Self {
        Arc::unwrap_or_clone(shared.0)
    }
}

impl Deref for SharedValue {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl DerefMut for SharedValue {
    fn deref_mut(&mut self) -> &mut Value {
        Arc::make_mut(&mut self.0)
    }
}
