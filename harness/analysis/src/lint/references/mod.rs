//! What the input holds under the names that resources refer to.
//!
//! Where the input is silent, as [`Mesh::speaks_of`] says, what is missing may well be in another file, and only a
//! pedantic lint reports it.

mod directory;
mod upstream;

use chainproof_mesh::Mesh;
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::hosts::HostIndex;
use chainproof_resources::{DestinationRule, Kind};
use chainproof_source::Location;
pub(super) use directory::Directory;
pub(super) use upstream::Upstream;

pub(super) struct References<'a> {
    mesh: &'a Mesh,
    pub services: Directory<'a>,
    rules_by_host: HostIndex<&'a DestinationRule>,
}

impl<'a> References<'a> {
    pub fn new(mesh: &'a Mesh) -> Self {
        let mut rules_by_host = HostIndex::default();
        for rule in &mesh.store.destination_rules {
            rules_by_host.add(&rule.host, &**rule);
        }
        Self { mesh, services: Directory::of(mesh, Kind::Service), rules_by_host }
    }
}

/// How sure it is that the cluster too lacks what the input lacks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Certainty {
    Shown,
    MayBeElsewhere,
}

impl Certainty {
    pub fn shown_if(is_shown: bool) -> Self {
        if is_shown { Self::Shown } else { Self::MayBeElsewhere }
    }
}

/// Something that a resource refers to is not there.
pub(super) struct Lack {
    pub certainty: Certainty,
    /// A clause, such as `shop has no Service kart`.
    pub cause: String,
    pub help: String,
}

impl Lack {
    pub fn shown(cause: String, help: impl Into<String>) -> Self {
        Self { certainty: Certainty::Shown, cause, help: help.into() }
    }

    /// Reads `<attempt>, but <cause>, so <effect>`.
    pub fn finding(self, code: Code, at: Location, attempt: &str, effect: &str) -> Finding {
        code.at(at, format!("{attempt}, but {}, so {effect}", self.cause)).help(self.help)
    }
}
