//! A whole number in the mesh's settings.

use chainproof_source::Text;
use serde::{Deserialize, Deserializer};

/// A number of protobuf's JSON, which may be in quotes.
#[derive(Clone, Copy, Default)]
pub struct Count(pub u32);

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Text::deserialize(input)?.0.parse().map(Self).map_err(|_| serde::de::Error::custom("expected a whole number"))
    }
}
