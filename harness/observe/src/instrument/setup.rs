//! What a run asks of its filters.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use chainproof_network::{Exit, Preference};
use chainproof_source::Location;

use super::{Behaviour, Module};

/// What the user asks for. Filters go by their full names.
#[derive(Clone, Default)]
pub struct Setup {
    pub stand_ins: BTreeMap<String, Behaviour>,
    /// Wasm modules that are at hand.
    pub modules: BTreeMap<String, Arc<Module>>,
    /// The services whose answers to filters' calls are scripted, each with the line that names it.
    pub called: BTreeMap<String, Location>,
    pub extras: Extras,
    /// The filters whose ECDS config is never sent.
    pub withheld: BTreeSet<String>,
    /// A real proxy has taken this config, so no other Envoy needs to validate it.
    pub is_running_already: bool,
    /// The mesh's, for a config that does not show it.
    pub trust_domain: Option<String>,
    /// For a proxy that is one hop of a path.
    pub hop: Option<HopSetup>,
}

/// What a config is served with only if a request's script needs it.
#[derive(Clone, Copy, Default)]
pub struct Extras {
    pub mirrors: bool,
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
