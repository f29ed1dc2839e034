//! The part that a proxy plays for a connection.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, ValueEnum, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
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

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}
