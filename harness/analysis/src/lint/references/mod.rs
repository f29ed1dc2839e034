//! What the input holds under the names that resources refer to.
//!
//! Where the input is silent, as [`Mesh::speaks_of`] says, what is missing may well be in another file, and only a
//! pedantic lint reports it.

mod directory;
mod served;
mod upstream;

use chainproof_mesh::Mesh;
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::hosts::HostIndex;
use chainproof_resources::{DestinationRule, Kind};
use chainproof_source::Location;
pub(super) use directory::Directory;
pub(super) use served::ServedHosts;
pub(super) use upstream::Upstream;

pub(super) struct References<'a> {
    mesh: &'a Mesh,
    pub services: Directory<'a>,
    rules_by_host: HostIndex<&'a DestinationRule>,
    wildcard_services: HostIndex<()>,
}

impl<'a> References<'a> {
    pub fn new(mesh: &'a Mesh) -> Self {
        let mut rules_by_host = HostIndex::default();
        for rule in &mesh.store.destination_rules {
            rules_by_host.add(&rule.host, &**rule);
        }
        let mut wildcard_services = HostIndex::default();
        for service in mesh.store.services.iter().filter(|service| service.host.starts_with('*')) {
            wildcard_services.add(&service.host, ());
        }
        Self { mesh, services: Directory::of(mesh, Kind::Service), rules_by_host, wildcard_services }
    }

    pub fn has_service(&self, host: &str) -> bool {
        !self.mesh.store.services_by_host.get(host).is_empty()
    }

    /// Whether a ServiceEntry has a wildcard that covers the host.
    pub fn is_under_wildcard(&self, host: &str) -> bool {
        !self.wildcard_services.most_specific(host).is_empty()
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

/// Whether `written` is one keystroke off `meant`, and not a sibling's name, as `cart-2` or `cart-b` is of `cart-a`.
pub(super) fn is_slip(written: &str, meant: &str) -> bool {
    const SHORTEST_WORD: usize = 4;
    let digits = |name: &str| name.matches(|c: char| c.is_ascii_digit()).collect::<String>();
    let mut words = written.split(['-', '.']).zip(meant.split(['-', '.']));
    written.len().abs_diff(meant.len()) <= 1
        && strsim::damerau_levenshtein(written, meant) == 1
        && digits(written) == digits(meant)
        && words.all(|(one, other)| one == other || one.len().max(other.len()) >= SHORTEST_WORD)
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
