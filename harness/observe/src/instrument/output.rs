//! The config that Envoy is served, and how it differs from the user's.

use std::collections::{BTreeSet, HashSet};

use chainproof_envoy::ads::ByKind;
use chainproof_xds::proto::{self, items, text};
use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

use super::{Adapted, Change};
use crate::Need;

/// A filter that does not run as itself.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StandIn {
    pub name: String,
    pub runs_as: &'static str,
    pub reason: String,
}

/// The filters that could make Envoy log about Lua, Wasm or Go.
#[derive(Default)]
pub struct RealCode {
    pub scripts: Vec<String>,
    pub modules: Vec<String>,
    /// The Golang filters.
    pub libraries: Vec<String>,
    pub trapping_tracers: Vec<String>,
    /// The modules that can set a buffer limit, if this Envoy would not apply it.
    pub unheeded_limits: Vec<String>,
}

impl RealCode {
    /// Whether none of the users' code runs.
    pub fn is_empty(&self) -> bool {
        self.scripts.is_empty() && self.modules.is_empty() && self.libraries.is_empty()
    }
}

pub struct DialledListener {
    /// Among the listeners of the config.
    pub index: usize,
    /// A hash of the listener as it is served, which its replies carry.
    pub stamp: String,
}

/// The indexes of a listener in its config, and of a chain in that listener.
#[derive(PartialEq, Eq, Hash)]
pub struct ChainPosition {
    pub listener: usize,
    pub chain: usize,
}

#[derive(Default)]
pub struct Instrumented {
    pub listeners: Vec<Value>,
    /// These come first among `listeners`, in the same order. The rest are only there to be validated.
    pub dialled: Vec<DialledListener>,
    pub routes: Vec<Value>,
    pub clusters: Vec<Value>,
    pub extensions: Vec<Value>,
    /// The ECDS names that a listener waits for, and that are not served.
    pub awaited: BTreeSet<String>,
    pub stand_ins: Vec<StandIn>,
    pub adapted: Vec<Adapted>,
    /// The chains that no connection can reach, and that are served without filters.
    pub hollow_chains: HashSet<ChainPosition>,
    pub code: RealCode,
    /// What the Envoy at hand is too old for.
    pub unmet: BTreeSet<Need>,
}

impl Instrumented {
    /// Whether a module that runs imports the calls for Redis.
    pub fn calls_redis(&self) -> bool {
        self.adapted.iter().any(|adapted| adapted.changes.contains(&Change::Redis))
    }

    pub(super) fn leave_out(&mut self, name: &str, reason: &str) {
        self.note_stand_in(StandIn { name: name.to_owned(), runs_as: "no-op", reason: reason.to_owned() });
    }

    pub(super) fn note_stand_in(&mut self, stand_in: StandIn) {
        if !self.stand_ins.contains(&stand_in) {
            self.stand_ins.push(stand_in);
        }
    }

    pub(super) fn note_adapted(&mut self, adapted: Adapted) {
        match self.adapted.iter_mut().find(|noted| noted.name == adapted.name) {
            Some(noted) => noted.changes = noted.changes.drain(..).chain(adapted.changes).sorted().dedup().collect(),
            None if adapted.changes.is_empty() => {}
            None => self.adapted.push(adapted),
        }
    }

    /// `holder` is a router's config, or a cluster's HTTP options.
    pub(super) fn leave_out_upstream_filters(&mut self, holder: &Value, field: &str) {
        let is_codec = |filter: &&Value| proto::config_type(&filter["typed_config"]).ends_with(".UpstreamCodec");
        for filter in items(&holder[field]).iter().filter(|filter| !is_codec(filter)) {
            self.leave_out(text(&filter["name"]), "upstream HTTP filters are not run");
        }
    }

    pub fn lists(&self) -> ByKind<&[Value]> {
        ByKind {
            clusters: &self.clusters,
            listeners: &self.listeners,
            routes: &self.routes,
            extensions: &self.extensions,
        }
    }
}
