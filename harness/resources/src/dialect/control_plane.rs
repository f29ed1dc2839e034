//! A dialect as it is set up.

use std::collections::BTreeMap;
use std::fmt;

use super::capabilities::{Dialect, Mixing};
use super::switch::Switch;

/// A dialect and how it is set up.
#[derive(Clone, Debug)]
pub struct ControlPlane {
    pub dialect: &'static Dialect,
    pub mixed_sort: bool,
    pub switches: BTreeMap<Switch, bool>,
}

impl ControlPlane {
    pub fn new(dialect: &'static Dialect) -> Self {
        Self { dialect, mixed_sort: true, switches: BTreeMap::new() }
    }

    pub fn mixing(&self) -> Mixing {
        match self.dialect.mixing {
            Mixing::Proposed if !self.mixed_sort => Mixing::None,
            mixing => mixing,
        }
    }

    pub fn is_on(&self, switch: Switch) -> bool {
        match self.switches.get(&switch) {
            Some(&is_on) => is_on,
            None => self.dialect.switches_on.contains(&switch) || switch.is_on_everywhere(),
        }
    }

    pub fn has_scoped_routes(&self) -> bool {
        self.dialect.scoped_routes && self.is_on(Switch::ScopedRoutes)
    }
}

impl fmt::Display for ControlPlane {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let flag = if self.mixing() == self.dialect.mixing { "" } else { " with mixed sorting off" };
        write!(f, "{}{flag}", self.dialect.name)
    }
}
