//! What a run asks of its filters.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use chainproof_network::{Exit, Preference};
use chainproof_source::Location;

use super::{Behaviour, Module};
use crate::RedisSeed;
use crate::modules::Libraries;

/// What the user asks for. Filters go by their full names.
#[derive(Clone, Default)]
pub struct Setup {
    pub stand_ins: BTreeMap<String, Behaviour>,
    /// Wasm modules that are at hand.
    pub modules: BTreeMap<String, Arc<Module>>,
    /// The libraries of Golang filters that are at hand.
    pub libraries: Libraries,
    /// The services whose answers to filters' calls are scripted, each with the line that names it.
    pub called: BTreeMap<String, Location>,
    /// Likewise, those that have an upstream's answer of their own, or of which something is expected.
    pub named: BTreeMap<String, Location>,
    pub extras: Extras,
    /// What a scenario says of its Redis, with the line that says it.
    pub redis: Option<(RedisSeed, Location)>,
    /// The filters whose ECDS config is never sent.
    pub withheld: BTreeSet<String>,
    /// A real proxy has taken this config, so no other Envoy needs to validate it.
    pub is_running_already: bool,
    /// The run ends if its Envoy is too old for a part of it, even one that the user chose.
    pub is_all_or_nothing: bool,
    /// The mesh's, for a config that does not show it.
    pub trust_domain: Option<String>,
    /// For a proxy that is one hop of a path.
    pub hop: Option<HopSetup>,
}

/// What a config is served with only if a request's script needs it.
#[derive(Clone, Copy, Default)]
pub struct Extras {
    pub mirrors: bool,
    pub body_marks: bool,
    /// A request can bring the number by which a split picks its member.
    pub draws: bool,
    /// `ext_authz` keeps its own timeout, which a fake could otherwise miss on a busy machine.
    pub call_timeouts: bool,
}

/// What a hop needs to take real connections, and to make them.
#[derive(Clone)]
pub struct HopSetup {
    /// The SPIFFE ID of its workload.
    pub principal: String,
    /// Those that its clients expect of any other certificate of its own.
    pub server_names: Vec<String>,
    /// Whether its client speaks HTTP/2, which some clusters then speak too.
    pub is_http2: bool,
    pub exits: Arc<HashMap<String, Exit>>,
    pub preference: Preference,
}
