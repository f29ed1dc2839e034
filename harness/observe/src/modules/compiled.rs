//! Has each Envoy compile a large module once.
//!
//! V8 shares the machine code of equal modules for as long as one VM holds it. So an idle VM holds each large module
//! until its Envoy stops, and every run still gets VMs of its own, with none of an earlier run's state.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use chainproof_envoy::Envoy;
use chainproof_envoy::ads::Node;
use chainproof_resources::names::short;
use chainproof_text::{inert, printable};
use serde_json::Value;

use crate::instrument::Module;

/// A smaller module compiles in well under a second.
const LARGE_BYTES: usize = 1 << 20;
/// Some twenty times what an idle core takes.
const ALLOWANCE_PER_MB: Duration = Duration::from_secs(40);

/// The large modules of each Envoy that still runs.
#[derive(Default)]
pub struct Compiled(Mutex<Vec<Held>>);

struct Held {
    /// It ends with the Envoy.
    node: Weak<Node>,
    modules: Vec<Arc<Module>>,
}

impl Compiled {
    /// The clusters that hold the Envoy's large modules, these included. Tells the user of each new one.
    pub fn holders(&self, envoy: &Envoy, modules: &BTreeMap<String, Arc<Module>>) -> Vec<Value> {
        let mut envoys = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        envoys.retain(|held| held.node.strong_count() > 0);
        let node = Arc::downgrade(&envoy.node);
        let index = envoys.iter().position(|held| held.node.ptr_eq(&node)).unwrap_or_else(|| {
            envoys.push(Held { node, modules: Vec::new() });
            envoys.len() - 1
        });
        let held = &mut envoys[index].modules;
        for (name, module) in modules.iter().filter(|(_, module)| module.size >= LARGE_BYTES) {
            if held.iter().all(|other| other.code != module.code) {
                let name = inert(&printable(short(name)));
                let megabytes = module.size as f64 / 1e6;
                eprintln!("Compiling the module of {name} ({megabytes:.1} MB) on Envoy {}", envoy.version);
                held.push(module.clone());
            }
        }
        held.iter().enumerate().map(|(number, module)| module.holder(number)).collect()
    }

    /// The time to add to a deadline for Envoy to take these modules.
    pub fn allowance(modules: &BTreeMap<String, Arc<Module>>) -> Duration {
        let megabytes: usize = modules.values().map(|module| module.size / LARGE_BYTES).sum();
        ALLOWANCE_PER_MB.saturating_mul(megabytes.try_into().unwrap_or(u32::MAX))
    }
}
