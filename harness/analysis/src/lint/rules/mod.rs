//! The lint rules, each in a file that is named after its code.
//!
//! To add one:
//!
//! 1. Give its code a name and a severity in [`chainproof_resources::finding`].
//! 2. Write `<code>.rs`: say what it finds and why that matters, and implement the method of [`Rule`] that sees what
//!    it needs. `filter_class_ignored.rs` is a short one for the input, and `missing_name.rs` for plans.
//! 3. Add its module and its entry in [`ALL`] below.
//! 4. Give it a section with an example in docs/findings.md. The tests run that example.
//!
//! What reading or admitting a resource finds, such as `unknown-field`, is raised there, and arrives in
//! `Mesh::findings`.

mod after_terminal;
mod ambiguous_proxy;
mod anchor_added_later;
mod anchor_ignored;
mod anchor_missing;
mod double_tls;
mod ecds_missing;
mod envoyfilter_caution;
mod filter_class_ignored;
mod header_after_routing;
mod ist0151;
mod ist0152;
mod ist0153;
mod ist0154;
mod ist0155;
mod legacy_name;
mod merge_aborts;
mod merge_no_effect;
mod merge_undone;
mod missing_name;
mod missing_terminal;
mod mtls_mismatch;
mod needs_waypoint;
mod no_cluster;
mod no_destination;
mod no_endpoints;
mod no_match;
mod no_op;
mod no_route;
mod order_depends_on_creation;
mod phase_ignored;
mod proxy_protocol_twice;
mod server_dropped;
mod tls_to_plain_port;
mod token_stripped;
mod unbound_route;
mod unknown_provider;
mod unreachable_descriptor;
mod unused_route_config;
mod waypoint_refused;
mod waypoint_skipped;

use chainproof_resources::finding::Finding;
use itertools::Itertools;

use super::rule::Rule;
use crate::file_id::FileId;

/// Their order does not matter, since findings are sorted by where they point.
pub(super) const ALL: &[&dyn Rule] = &[
    &after_terminal::AfterTerminal,
    &ambiguous_proxy::AmbiguousProxy,
    &anchor_added_later::AnchorAddedLater,
    &anchor_ignored::AnchorIgnored,
    &anchor_missing::AnchorMissing,
    &double_tls::DoubleTls,
    &ecds_missing::EcdsMissing,
    &envoyfilter_caution::EnvoyFilterCaution,
    &filter_class_ignored::FilterClassIgnored,
    &header_after_routing::HeaderAfterRouting,
    &ist0151::RelativeOperation,
    &ist0152::ReplaceMisused,
    &ist0153::AddMisused,
    &ist0154::RemoveMisused,
    &ist0155::RelativeWithProxyVersion,
    &legacy_name::LegacyName,
    &merge_aborts::MergeAborts,
    &merge_no_effect::MergeNoEffect,
    &merge_undone::MergeUndone,
    &missing_name::MissingName,
    &missing_terminal::MissingTerminal,
    &mtls_mismatch::MtlsMismatch,
    &needs_waypoint::NeedsWaypoint,
    &no_cluster::NoCluster,
    &no_destination::NoDestination,
    &no_endpoints::NoEndpoints,
    &no_match::NoMatch,
    &no_op::NoOp,
    &no_route::NoRoute,
    &order_depends_on_creation::OrderDependsOnCreation,
    &phase_ignored::PhaseIgnored,
    &proxy_protocol_twice::ProxyProtocolTwice,
    &server_dropped::ServerDropped,
    &tls_to_plain_port::TlsToPlainPort,
    &token_stripped::TokenStripped,
    &unbound_route::UnboundRoute,
    &unknown_provider::UnknownProvider,
    &unreachable_descriptor::UnreachableDescriptor,
    &unused_route_config::UnusedRouteConfig,
    &waypoint_refused::WaypointRefused,
    &waypoint_skipped::WaypointSkipped,
];

/// The findings of every rule for one of the methods of [`Rule`].
pub(super) fn run<Found: IntoIterator<Item = Finding>>(check: impl Fn(&dyn Rule) -> Found) -> Vec<Finding> {
    ALL.iter().flat_map(|rule| check(*rule)).collect()
}

/// One line is often at fault for many ports and pods. The first of its gravest findings stands for them all.
fn first_at_each_line(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| finding.severity);
    findings.into_iter().unique_by(|finding| (FileId::of(&finding.at), finding.at.line)).collect()
}
