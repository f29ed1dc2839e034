//! An edit that turns Higress's scoped routes on or off.
//!
//! Stock Envoy has no scopes by host, so a plan joins them for each chain, and the two plans may well be equal.

use chainproof_mesh::Mesh;
use chainproof_resources::Kind;

use super::causes::Causes;
use super::change::Unjudged;
use super::edits::{Edit, Edits};

pub(super) fn edit(old: &Mesh, new: &Mesh, edits: &Edits, causes: &Causes) -> Option<Unjudged> {
    if old.control_plane.has_scoped_routes() == new.control_plane.has_scoped_routes() {
        return None;
    }
    let is_of_install =
        |edit: &Edit| edit.latest.kind == Kind::HigressValues || edit.latest.manifest.is_higress_controller();
    let cause = causes.of_edit(edits.all.iter().position(is_of_install)?);
    let reason =
        "with scoped routes, a TLS chain also serves the hosts of the port's other chains, which is not modelled";
    Some(Unjudged { cause: Some(cause), reason: reason.to_owned() })
}
