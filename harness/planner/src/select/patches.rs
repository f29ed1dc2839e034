//! The patches that a proxy is given (P2, S7).

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::Arc;

use chainproof_mesh::Proxy;
use chainproof_resources::{ApplyTo, Patch};

/// Why a patch of an attached EnvoyFilter is held back from a proxy.
pub enum Gate<'a> {
    Dropped(&'a str),
    Version(&'a regex::Regex),
    Metadata { key: &'a str, wanted: &'a str },
}

pub fn closed_gate<'a>(patch: &'a Patch, proxy: &Proxy) -> Option<Gate<'a>> {
    if let Some(cause) = &patch.dropped {
        return Some(Gate::Dropped(cause));
    }
    let excludes_proxy = |pattern: &&regex::Regex| proxy.version.is_empty() || !pattern.is_match(&proxy.version);
    if let Some(pattern) = patch.proxy_version.as_ref().filter(excludes_proxy) {
        return Some(Gate::Version(pattern));
    }
    let mut conditions = patch.matches.proxy.metadata.iter();
    let (key, wanted) = conditions.find(|(key, wanted)| proxy.metadata.get(*key) != Some(wanted))?;
    Some(Gate::Metadata { key, wanted })
}

/// A patch, and its place in the proxy's patch order.
#[derive(Clone)]
pub struct Numbered {
    pub position: usize,
    pub patch: Arc<Patch>,
}

impl Deref for Numbered {
    type Target = Patch;

    fn deref(&self) -> &Patch {
        &self.patch
    }
}

pub struct Patches {
    /// Those of every EnvoyFilter that attaches, in patch order.
    pub attached: Vec<Arc<Patch>>,
    /// Those that no gate holds back.
    pub in_force: Vec<Numbered>,
    by_object: HashMap<ApplyTo, Vec<Numbered>>,
}

impl Patches {
    pub fn new(attached: Vec<Arc<Patch>>, proxy: &Proxy) -> Self {
        let numbered = attached.iter().cloned().enumerate().map(|(position, patch)| Numbered { position, patch });
        let in_force: Vec<_> = numbered.filter(|patch| closed_gate(patch, proxy).is_none()).collect();
        let mut by_object: HashMap<_, Vec<_>> = HashMap::new();
        for patch in &in_force {
            by_object.entry(patch.apply_to).or_default().push(patch.clone());
        }
        Self { attached, in_force, by_object }
    }

    /// Those in force for one kind of object.
    pub fn to(&self, apply_to: ApplyTo) -> std::slice::Iter<'_, Numbered> {
        self.by_object.get(&apply_to).map_or(&[][..], Vec::as_slice).iter()
    }
}

#[cfg(test)]
mod tests {
    use chainproof_mesh::Role;

    use crate::Options;
    use crate::select::select;
    use crate::testing::{mesh, proxy, resource};

    #[test]
    fn the_proxy_match_holds_patches_back() {
        for (condition, is_in_force) in [
            ("proxyVersion: '^1\\.30'", true),
            ("proxyVersion: '30'", true),
            ("proxyVersion: '^1\\.29'", false),
            ("metadata: {TEAM: blue}", true),
            ("metadata: {TEAM: red}", false),
            ("metadata: {ZONE: a}", false),
        ] {
            let patch = "applyTo: CLUSTER, patch: {operation: MERGE, value: {connect_timeout: 1s}}";
            let spec = format!("configPatches: [{{{patch}, match: {{proxy: {{{condition}}}}}}}]");
            let mesh = mesh("istio-1.30", &resource("EnvoyFilter", "f", &spec));
            let mut proxy = proxy(Role::Gateway, "");
            proxy.metadata.insert("TEAM".to_owned(), "blue".to_owned());
            let patches = select(&mesh, &proxy, Options::default()).patches;
            assert_eq!((patches.attached.len(), patches.in_force.len()), (1, usize::from(is_in_force)), "{condition}");
        }
    }
}
