//! As IST0151, when an earlier patch of the same name has a `proxyVersion` (A5).
//!
//! After an upgrade that patch may stop matching, and this one then has nothing to be relative to.

use chainproof_mesh::Mesh;
use chainproof_resources::finding::{Code, Finding};

use crate::lint::istioctl::relative_patches;
use crate::lint::rule::Rule;

pub(super) struct RelativeWithProxyVersion;

impl Rule for RelativeWithProxyVersion {
    fn check_input(&self, mesh: &Mesh) -> Vec<Finding> {
        let detail = ", after a patch of the same name that has a `proxyVersion` (A5)";
        let patches = relative_patches(mesh).into_iter().filter(|patch| patch.follows_versioned);
        patches.map(|patch| patch.finding(Code::RelativeWithProxyVersion, detail)).collect()
    }
}
