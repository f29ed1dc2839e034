//! A failure of the users' Lua or Wasm.

use std::fmt;

use chainproof_resources::names::short;
use chainproof_source::Location;
use serde::Serialize;
use serde::ser::SerializeMap;

#[derive(Clone, Debug)]
pub struct CodeError {
    /// Its full name, if the log or the trace tells which filter it was.
    pub filter: Option<String>,
    pub message: String,
    pub at: Option<Location>,
}

impl fmt::Display for CodeError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} failed", self.filter.as_deref().map_or("a filter", short))?;
        if let Some(at) = &self.at {
            write!(f, " at {at}")?;
        }
        write!(f, ": {}", self.message)
    }
}

impl Serialize for CodeError {
    fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let mut map = output.serialize_map(None)?;
        map.serialize_entry("filter", &self.filter)?;
        map.serialize_entry("message", &self.message)?;
        if let Some(at) = &self.at {
            map.serialize_entry("file", &at.file.name)?;
            map.serialize_entry("line", &at.line)?;
        }
        map.end()
    }
}
