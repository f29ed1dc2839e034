//! The filters that carry a tunnel's addresses and identities from one listener to the next, as filter state.

use chainproof_xds::proto::{any, typed_struct};
use serde_json::{Value, json};

use crate::config::Filter;
use crate::generate::builtin::built_in;
use crate::select::Selection;

const DESTINATION: &str = "envoy.filters.listener.original_dst.local_ip";
const SOURCE: &str = "envoy.filters.listener.original_dst.remote_ip";
const PEER_IDENTITY: &str = "io.istio.peer_principal";
const OWN_IDENTITY: &str = "io.istio.local_principal";
/// The service in another network that a tunnel is for.
pub const REMOTE_TARGET: &str = "istio.double_hbone.hbone_target_address";

/// An entry of a kind that Envoy knows by its key. The next listener sees it too.
fn entry(key: &str, format: &str) -> Value {
    let format = json!({"text_format_source": {"inline_string": format}});
    json!({"object_key": key, "format_string": format, "shared_with_upstream": "ONCE"})
}

/// An entry of plain text. Where that has a hash, connections that differ in it share no pool.
fn text_entry(selection: &Selection, key: &str, format: &str) -> Value {
    let mut entry = entry(key, format);
    let is_hashable = selection.dialect().hashable_filter_state && !selection.proxy.is_older_than([1, 29, 2]);
    entry["factory_key"] = if is_hashable { "istio.hashable_string" } else { "envoy.string" }.into();
    entry
}

/// Reads an entry, in a format string.
pub fn reading(key: &str) -> String {
    format!("%FILTER_STATE({key}:PLAIN)%")
}

fn on_new_connection(name: &str, entries: &[Value]) -> Filter {
    let message = "envoy.extensions.filters.network.set_filter_state.v3.Config";
    let config = any(message, json!({"on_new_connection": entries}));
    built_in(name, config, &["L8"], "keeps the address that the tunnel is for")
}

/// At a tunnel's end: who asks, and for which address.
pub fn keep_connect_request(selection: &Selection) -> Filter {
    let entries = [
        entry(DESTINATION, "%REQ(:AUTHORITY)%"),
        text_entry(selection, "io.istio.connect_authority", "%REQ(:AUTHORITY)%"),
        entry(SOURCE, "%DOWNSTREAM_REMOTE_ADDRESS%"),
        text_entry(selection, PEER_IDENTITY, "%DOWNSTREAM_PEER_URI_SAN%"),
        text_entry(selection, OWN_IDENTITY, "%DOWNSTREAM_LOCAL_URI_SAN%"),
    ];
    let message = "envoy.extensions.filters.http.set_filter_state.v3.Config";
    let config = any(message, json!({"on_request_headers": entries}));
    built_in("connect_authority", config, &["L8"], "keeps the address that the tunnel is for")
}

/// On a waypoint's chain for pods, so that the next tunnel is for the same address.
pub fn keep_destination() -> Filter {
    on_new_connection("connect_authority", &[entry(DESTINATION, &reading(DESTINATION))])
}

/// Hands an endpoint's metadata through both tunnels of a connection to another network.
pub fn keep_endpoint(selection: &Selection) -> Filter {
    let mut entries = [
        entry(DESTINATION, "%DYNAMIC_METADATA(envoy.filters.listener.original_dst:local)%"),
        text_entry(selection, REMOTE_TARGET, "%DYNAMIC_METADATA(istio:double_hbone:hbone_target_address)%"),
    ];
    for entry in &mut entries {
        entry["shared_with_upstream"] = "TRANSITIVE".into();
    }
    on_new_connection("propagate_endpoint_metadata", &entries)
}

fn peer_metadata(name: &str, fields: Value, rules: &[&'static str]) -> Filter {
    let config = typed_struct("io.istio.http.peer_metadata.Config", fields);
    built_in(name, config, rules, "learns the peer's identity, for telemetry")
}

pub fn downstream_peer() -> Filter {
    let fields = json!({"downstream_discovery": [{"workload_discovery": {}}], "shared_with_upstream": true});
    peer_metadata("waypoint_downstream_peer_metadata", fields, &["L8"])
}

pub fn upstream_peer() -> Filter {
    peer_metadata("waypoint_upstream_peer_metadata", json!({"upstream_discovery": [{"workload_discovery": {}}]}), &[])
}

/// Writes `x-forwarded-client-cert` as a proxy that ends the client's TLS itself would (B16).
pub fn client_identity_header() -> Filter {
    let value = format!("By={};URI={}", reading(OWN_IDENTITY), reading(PEER_IDENTITY));
    let header = json!({"key": "x-forwarded-client-cert", "value": value});
    let append = json!({"header": header, "append_action": "OVERWRITE_IF_EXISTS_OR_ADD"});
    let mutations = json!({"mutations": {"request_mutations": [{"append": append}]}});
    let config = any("envoy.extensions.filters.http.header_mutation.v3.HeaderMutation", mutations);
    built_in("istio.waypoint.xfcc_client_identity", config, &["B16"], "the waypoint's annotation asks for it")
}
