//! The part that a proxy plays for a connection.

use serde::{Deserialize, Serialize};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Deserialize,
    Serialize,
    schemars::JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Role {
    Gateway,
    SidecarInbound,
    SidecarOutbound,
    Waypoint,
}

impl Role {
    pub fn is_sidecar(self) -> bool {
        matches!(self, Self::SidecarInbound | Self::SidecarOutbound)
    }
}
