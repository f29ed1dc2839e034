//! The filters that one plan has made of its security and telemetry policies, so that its chains share them.

use std::cell::RefCell;
use std::collections::HashMap;

use chainproof_mesh::Role;
use chainproof_resources::dialect::Entry;
use chainproof_resources::names::Layer;

use crate::config::Filter;

/// An entry of a skeleton, with all that its filters depend on beside the proxy.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Position {
    pub entry: Entry,
    pub layer: Layer,
    pub role: Role,
    pub is_behind_tunnel: bool,
}

#[derive(Default)]
pub struct BuiltFilters(RefCell<HashMap<Position, Vec<Filter>>>);

impl BuiltFilters {
    pub fn get_or_build(&self, position: Position, build: impl FnOnce() -> Vec<Filter>) -> Vec<Filter> {
        self.0.borrow_mut().entry(position).or_insert_with(build).clone()
    }
}
