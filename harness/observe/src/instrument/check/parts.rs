//! Remembers the parts of configs that Envoy has accepted. Proxies and scenarios share most of theirs.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::IpAddr;

use chainproof_xds::proto::text;
use serde_json::Value;

use super::caveat::{Cause, Caveat};
use super::defuse::Defuser;
use crate::instrument::Rig;
use crate::instrument::fingerprint::feed_except;

/// By fingerprint, each with what had to be left out of it.
pub type Accepted = HashMap<u64, Vec<Cause>>;

/// Envoy only checks that these fields are set and not too long, so their text stays out of a fingerprint.
const LABELS: [&str; 7] =
    ["route_config_name", "stat_prefix", "alt_stat_name", "service_name", "sni", "operation", "exact"];
const CLUSTER_REFERENCES: [&str; 3] = ["cluster", "cluster_name", "collector_cluster"];

/// Where a part stands, which decides what Envoy asks of it.
#[derive(Clone, Copy, Hash)]
pub(super) enum Place {
    Cluster { resolves_names: bool },
    Listener,
    TransportSocket,
    Filter { is_http: bool, is_last: bool },
    Routes,
}

pub(super) struct Part<'a> {
    pub place: Place,
    pub value: &'a Value,
    /// How a caveat calls it.
    pub describe: &'a dyn Fn() -> String,
    /// Whether the control plane's own build of Envoy is sure to have its types.
    pub is_generated: bool,
}

/// A part that is safe to load.
pub(super) struct Defused {
    /// `None` if it cannot be loaded at all.
    pub value: Option<Value>,
    /// Why something was left out or replaced.
    pub causes: Vec<Cause>,
}

pub(super) struct Parts<'a> {
    pub rig: &'a Rig<'a>,
    pub suffix: &'a str,
    pub clusters: HashSet<&'a str>,
    pub accepted: &'a Accepted,
    /// Those of this config that are not accepted yet.
    pub fresh: Accepted,
    pub caveats: Vec<Caveat>,
    pub noted: HashSet<Cause>,
    /// Whether some of `fresh` never reach Envoy, since what holds them cannot be loaded.
    pub is_incomplete: bool,
}

impl Parts<'_> {
    /// The part made safe to load, if Envoy has to see it.
    pub fn unseen(&mut self, part: &Part) -> Option<Value> {
        let key = self.fingerprint(part.place, part.value, "as planned");
        if let Some(causes) = self.accepted.get(&key).or(self.fresh.get(&key)).cloned() {
            self.note(part, &causes);
            return None;
        }
        let Defused { value, causes } = self.defuse(part);
        self.note(part, &causes);
        self.fresh.insert(key, causes);
        // Many differ only in what is replaced, such as a certificate's name or a module's URL.
        let defused = value?;
        let key = self.fingerprint(part.place, &defused, "defused");
        let is_new = !self.accepted.contains_key(&key) && self.fresh.insert(key, Vec::new()).is_none();
        is_new.then_some(defused)
    }

    /// As [`Self::unseen`], but a part that `is_needed` to hold something new is given even if Envoy has seen it.
    pub fn unseen_or_needed(&mut self, part: &Part, is_needed: bool) -> Option<Value> {
        match self.unseen(part) {
            None if is_needed => self.defuse(part).value,
            unseen => unseen,
        }
    }

    pub fn defuse(&self, part: &Part) -> Defused {
        let resolves_names = !matches!(part.place, Place::Cluster { resolves_names: false });
        let mut defuser = Defuser { rig: self.rig, suffix: self.suffix, resolves_names, causes: Vec::new() };
        let mut value = part.value.clone();
        match defuser.defuse(&mut value) {
            Ok(()) => {
                defuser.finish(&mut value);
                Defused { value: Some(value), causes: defuser.causes }
            }
            Err(cause) => Defused { value: None, causes: [defuser.causes, vec![cause]].concat() },
        }
    }

    /// Each cause is said once, for the first part that has it.
    pub fn note(&mut self, part: &Part, causes: &[Cause]) {
        for cause in causes.iter().filter(|cause| !cause.is_routine()) {
            let is_expected = part.is_generated && matches!(cause, Cause::MissingType(_));
            if !is_expected && self.noted.insert(cause.clone()) {
                self.caveats.push(Caveat { part: (part.describe)(), cause: cause.clone() });
            }
        }
    }

    /// Equal for two values only if Envoy's verdict on them must be the same.
    fn fingerprint(&self, place: Place, value: &Value, form: &str) -> u64 {
        let own_name = &value["name"];
        let special = |key: &str, field: &Value, hasher: &mut DefaultHasher| {
            match field {
                Value::String(label) if LABELS.contains(&key) || std::ptr::eq(field, own_name) => {
                    (label.is_empty(), label.len() > 255).hash(hasher);
                }
                Value::String(name) if CLUSTER_REFERENCES.contains(&key) => {
                    (name.is_empty(), self.clusters.contains(name.as_str())).hash(hasher);
                }
                Value::String(address) if key == "address" => {
                    let Ok(address) = address.parse::<IpAddr>() else { return false };
                    address.is_ipv4().hash(hasher);
                }
                Value::Number(port) if key == "port_value" => {
                    port.as_u64().is_some_and(|port| port <= u16::MAX.into()).hash(hasher);
                }
                // A span's tags hold the workload's name.
                Value::Object(_) if key == "literal" => text(&field["value"]).is_empty().hash(hasher),
                _ => return key == "filter_metadata",
            }
            true
        };
        let mut hasher = DefaultHasher::new();
        (place, form).hash(&mut hasher);
        feed_except(value, &special, &mut hasher);
        hasher.finish()
    }
}
