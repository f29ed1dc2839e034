//! The marks that tracers and probes leave, and the headers that carry them back.

use std::collections::HashMap;

#[allow(dead_code, reason = "shared with the tracers, which use the rest")]
#[path = "../../tracers/shared/protocol.rs"]
pub mod protocol;

/// Response headers, besides the two traces of [`protocol`], and the filter state behind two of them.
pub mod headers {
    pub const NETWORK: &str = "x-chainproof-network";
    pub const STAMP: &str = "x-chainproof-stamp";
    pub const ROUTE: &str = "x-chainproof-route";
    pub const CLUSTER: &str = "x-chainproof-cluster";
    /// On a request to the loopback upstream: it is being asked as an HTTP authorization service.
    pub const AUTHORIZE: &str = "x-chainproof-authorize";
    /// On the client's request: whose mailbox the upstream reports to.
    pub const TICKET: &str = "x-chainproof-ticket";
    pub const STAMP_STATE: &str = "chainproof.stamp";
    pub const NETWORK_STATE: &str = "wasm.chainproof_network";
}

/// Numbers stand for filter names. That keeps users' text out of headers, scripts and format strings, and lets
/// scenarios share tracer configs: Envoy clones a VM to try each Wasm config that it has not seen before.
#[derive(Default)]
pub struct Legend {
    names: Vec<String>,
    numbers: HashMap<String, usize>,
    listeners: HashMap<String, u32>,
}

impl Legend {
    pub(super) fn number(&mut self, name: &str) -> usize {
        self.numbers.get(name).copied().unwrap_or_else(|| {
            self.numbers.insert(name.to_owned(), self.names.len());
            self.names.push(name.to_owned());
            self.names.len() - 1
        })
    }

    pub(super) fn listener_number(&mut self, name: &str) -> u32 {
        let next = self.listeners.len() as u32;
        *self.listeners.entry(name.to_owned()).or_insert(next)
    }

    pub fn read(&self, trace: &str) -> Vec<String> {
        let mut previous = "";
        let counted = trace.split([' ', ',']).filter_map(|mark| {
            let is_repeat = mark.strip_suffix(BACKUP) == Some(std::mem::replace(&mut previous, mark));
            mark.trim_end_matches(BACKUP).parse::<usize>().ok().filter(|_| !is_repeat)
        });
        counted.filter_map(|number| self.names.get(number)).cloned().collect()
    }
}

/// Ends a probe's mark that counts only if the tracer has not just left its own.
pub(super) const BACKUP: char = '?';

/// The name itself as a mark, with only the characters that mean nothing anywhere.
pub(super) fn readable(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-~/".contains(c), "_")
}
