//! Plans for the table tests of each stage.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

pub use chainproof_mesh::testing::*;
use chainproof_mesh::{Mesh, Proxy};
use chainproof_resources::names::short;

use crate::config::Chain;
use crate::{Options, Plan};

pub fn plan(mesh: &Mesh, proxy: &Proxy) -> Plan {
    crate::plan(mesh, proxy, Options::default()).unwrap()
}

/// The short names of a chain's HTTP filters, with a space between them.
pub fn http_filters(chain: &Chain) -> String {
    itertools::join(chain.http_filters().iter().map(|filter| short(filter.name())), " ")
}

/// The `name` of each value, with a space between them.
pub fn names<'a>(values: impl IntoIterator<Item = &'a serde_json::Value>) -> String {
    itertools::join(values.into_iter().map(|value| chainproof_xds::proto::text(&value["name"])), " ")
}
