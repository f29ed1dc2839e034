//! The pinned Envoy versions.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use serde::Deserialize;

/// Major, minor and patch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Version(pub u32, pub u32, pub u32);

impl Version {
    /// The 38 of 1.38.2.
    pub fn minor(self) -> u32 {
        self.1
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let numbers: Result<Vec<u32>, _> = written.trim_start_matches('v').split('.').map(str::parse).collect();
        match numbers.as_deref() {
            Ok(&[major, minor]) => Ok(Self(major, minor, 0)),
            Ok(&[major, minor, patch]) => Ok(Self(major, minor, patch)),
            _ => Err(format!("`{written}` is not a version such as 1.38 or 1.38.2")),
        }
    }
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        written.parse()
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self(major, minor, patch) = self;
        write!(f, "{major}.{minor}.{patch}")
    }
}

impl serde::Serialize for Version {
    fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(self)
    }
}

#[derive(Deserialize)]
struct Pin {
    version: Version,
    /// The SHA-256 of the wheel for each processor.
    wheels: BTreeMap<String, String>,
}

static PINS: LazyLock<Vec<Pin>> = LazyLock::new(|| crate::embedded::parse(include_str!("../configs/versions.yaml")));

/// Oldest first.
pub fn pinned() -> Vec<Version> {
    PINS.iter().map(|pin| pin.version).collect()
}

pub(super) fn wheel_hash(version: Version) -> Option<&'static str> {
    Some(PINS.iter().find(|pin| pin.version == version)?.wheels.get(std::env::consts::ARCH)?)
}
