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
mod claims_unverified;
mod deny_closes_tcp;
mod double_tls;
mod ecds_missing;
mod entry_takes_port;
mod envoy_rejects;
mod envoyfilter_caution;
mod external_name_port;
mod filter_class_ignored;
mod filter_twice;
mod gateway_not_deployed;
mod header_after_routing;
mod host_conflict;
mod internal_gateway;
mod ist0151;
mod ist0152;
mod ist0153;
mod ist0154;
mod ist0155;
mod legacy_name;
mod merge_aborts;
mod merge_no_effect;
mod merge_undone;
mod mesh_route_skipped;
mod missing_name;
mod missing_terminal;
mod mtls_mismatch;
mod name_unchecked;
mod needs_waypoint;
mod no_cluster;
mod no_destination;
mod no_endpoints;
mod no_log_provider;
mod no_match;
mod no_op;
mod no_own_roots;
mod no_pod;
mod no_route;
mod order_depends_on_creation;
mod phase_ignored;
mod port_conflict;
mod port_not_exposed;
mod port_unstated;
mod proxy_protocol_twice;
mod route_hidden;
mod server_dropped;
mod shared_certificate;
mod shared_host;
mod sidecar_conflict;
mod telemetry_conflict;
mod tls_to_plain_port;
mod token_stripped;
mod unbound_route;
mod unknown_namespace;
mod unknown_provider;
mod unreachable_descriptor;
mod unrouted_callee;
mod unusable_route_kind;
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
    &claims_unverified::ClaimsUnverified,
    &deny_closes_tcp::DenyClosesTcp,
    &double_tls::DoubleTls,
    &ecds_missing::EcdsMissing,
    &entry_takes_port::EntryTakesPort,
    &envoy_rejects::EnvoyRejects,
    &envoyfilter_caution::EnvoyFilterCaution,
    &external_name_port::ExternalNamePort,
    &filter_class_ignored::FilterClassIgnored,
    &filter_twice::FilterTwice,
    &gateway_not_deployed::GatewayNotDeployed,
    &header_after_routing::HeaderAfterRouting,
    &host_conflict::HostConflict,
    &internal_gateway::InternalGateway,
    &ist0151::RelativeOperation,
    &ist0152::ReplaceMisused,
    &ist0153::AddMisused,
    &ist0154::RemoveMisused,
    &ist0155::RelativeWithProxyVersion,
    &legacy_name::LegacyName,
    &merge_aborts::MergeAborts,
    &merge_no_effect::MergeNoEffect,
    &merge_undone::MergeUndone,
    &mesh_route_skipped::MeshRouteSkipped,
    &missing_name::MissingName,
    &missing_terminal::MissingTerminal,
    &mtls_mismatch::MtlsMismatch,
    &name_unchecked::NameUnchecked,
    &needs_waypoint::NeedsWaypoint,
    &no_cluster::NoCluster,
    &unrouted_callee::UnroutedCallee,
    &no_destination::NoDestination,
    &no_endpoints::NoEndpoints,
    &no_log_provider::NoLogProvider,
    &no_match::NoMatch,
    &no_op::NoOp,
    &no_own_roots::NoOwnRoots,
    &no_pod::NoPod,
    &no_route::NoRoute,
    &order_depends_on_creation::OrderDependsOnCreation,
    &phase_ignored::PhaseIgnored,
    &port_conflict::PortConflict,
    &port_not_exposed::PortNotExposed,
    &port_unstated::PortUnstated,
    &proxy_protocol_twice::ProxyProtocolTwice,
    &route_hidden::RouteHidden,
    &server_dropped::ServerDropped,
    &shared_certificate::SharedCertificate,
    &shared_host::SharedHost,
    &sidecar_conflict::SidecarConflict,
    &telemetry_conflict::TelemetryConflict,
    &tls_to_plain_port::TlsToPlainPort,
    &token_stripped::TokenStripped,
    &unbound_route::UnboundRoute,
    &unknown_namespace::UnknownNamespace,
    &unknown_provider::UnknownProvider,
    &unreachable_descriptor::UnreachableDescriptor,
    &unusable_route_kind::UnusableRouteKind,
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
