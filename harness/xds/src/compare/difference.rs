//! One thing in which two configs differ.

use serde::Serialize;

use super::fields::FieldChange;
use crate::config::{Chain, Filter, Listener};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Object {
    Proxy,
    Listener,
    FilterChain,
    Filter,
    ExtensionConfig,
    RouteConfiguration,
    VirtualHost,
    Route,
    Cluster,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// The first four happen to filters. `after` is the filter before it in its layer.
    Added {
        after: Option<String>,
    },
    Removed,
    Moved {
        was_after: Option<String>,
        after: Option<String>,
    },
    Renamed {
        to: String,
    },
    /// An empty path means that the whole object comes or goes.
    Changed(FieldChange),
}

/// Where in a listener something differs.
pub struct Place<'a, O> {
    /// The new one, unless only the old side has it.
    pub listener: &'a Listener<O>,
    /// There is neither chain for a change to the listener itself.
    pub old_chain: Option<&'a Chain<O>>,
    pub new_chain: Option<&'a Chain<O>>,
}

impl<'a, O> Place<'a, O> {
    pub(super) fn of_listener(listener: &'a Listener<O>) -> Self {
        Self { listener, old_chain: None, new_chain: None }
    }

    /// The new chain, unless only the old side has it.
    pub fn chain(&self) -> Option<&'a Chain<O>> {
        self.new_chain.or(self.old_chain)
    }
}

impl<O> Clone for Place<'_, O> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<O> Copy for Place<'_, O> {}

pub struct Difference<'a, O> {
    pub object: Object,
    pub name: String,
    pub step: Step,
    pub place: Option<Place<'a, O>>,
    pub filter: Option<&'a Filter<O>>,
    /// Whether it only follows from its whole chain coming or going.
    pub is_implied: bool,
}
