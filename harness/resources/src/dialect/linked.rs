//! Which `@type`s a control plane can parse (P2), from Istio's `pkg/config/xds/filter_types.gen.go`.

use chainproof_xds::{contrib, proto};

/// The set of protobuf packages that a control plane was built with. Each has the one before it, nearly whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Linked {
    Istio127,
    Istio128,
    Istio129,
    Istio130,
    Istio131,
}

/// The contrib packages that each set adds, below `envoy.extensions.` if they are there.
const CONTRIB_ADDED: [(Linked, &str); 3] = [
    (
        Linked::Istio129,
        "filters.http.peak_ewma filters.listener.postgres_inspector io.istio.http.peer_metadata \
        load_balancing_policies.peak_ewma",
    ),
    (Linked::Istio130, "network_filters.peer_metadata private_key_providers.kae stat_sinks.kafka"),
    (Linked::Istio131, "reverse_tunnel_reporters stat_sinks.wasm_filter"),
];
/// The one contrib package that was dropped, and the first set without it.
const SQUASH: &str = "filters.http.squash";
const SQUASH_DROPPED_IN: Linked = Linked::Istio129;

/// The core filters that each set adds. The descriptors have them all.
const CORE_ADDED: [(Linked, &str); 3] = [
    (
        Linked::Istio128,
        "filters.http.cache_v2 filters.http.mcp filters.http.mcp_router filters.http.transform \
        filters.listener.dynamic_modules filters.network.dynamic_modules filters.network.geoip \
        filters.network.reverse_tunnel",
    ),
    (
        Linked::Istio130,
        "filters.http.a2a filters.http.file_server filters.http.mcp_json_rest_bridge filters.http.sse_to_metadata \
        filters.listener.set_filter_state",
    ),
    (
        Linked::Istio131,
        "filters.http.ai_protocol_manager filters.http.bandwidth_share filters.http.filter_chain \
        filters.network.tcp_bandwidth_limit",
    ),
];
const CORE_NEWER_THAN_ALL: &str = "filters.http.aws_eventstream_parser filters.http.body_size_limit";

const ISTIOS_OWN: [&str; 3] = ["istio.", "stats.PluginConfig", "envoy.tcp.metadataexchange.config."];

impl Linked {
    pub fn knows(self, message: &str) -> bool {
        let name = message.strip_prefix(contrib::EXTENSIONS).unwrap_or(message);
        let within = |packages: &str| {
            let mut rests = packages.split_ascii_whitespace().filter_map(|package| name.strip_prefix(package));
            rests.any(|rest| rest.starts_with('.'))
        };
        let exists = proto::descriptor(message).is_some() || contrib::exists(message);
        let is_too_new = within(CORE_NEWER_THAN_ALL)
            || CORE_ADDED.iter().chain(&CONTRIB_ADDED).any(|&(since, packages)| self < since && within(packages));
        let is_dropped = self >= SQUASH_DROPPED_IN && within(SQUASH);
        (exists && !is_too_new && !is_dropped) || ISTIOS_OWN.iter().any(|prefix| message.starts_with(prefix))
    }
}

#[cfg(test)]
mod tests {
    use super::Linked::*;

    #[test]
    fn p2_a_control_plane_knows_contrib_types_but_none_newer_than_itself() {
        for (linked, message, is_known) in [
            (Istio127, "filters.http.golang.v3alpha.Config", true),
            (Istio127, "filters.http.golang.v3.Config", false),
            (Istio127, "filters.http.golang.v3alpha.Golang", false),
            (Istio127, "filters.network.mysql_proxy.v3.MySQLProxy", true),
            (Istio127, "filters.network.mysql_proxy.v3alpha.MySQLProxy", false),
            (Istio127, "filters.http.mcp.v3.Mcp", false),
            (Istio128, "filters.http.mcp.v3.Mcp", true),
            (Istio128, "filters.http.squash.v3.Squash", true),
            (Istio129, "filters.http.squash.v3.Squash", false),
            (Istio129, "stat_sinks.kafka.v3.KafkaStatsSinkConfig", false),
            (Istio131, "stat_sinks.kafka.v3.KafkaStatsSinkConfig", true),
            (Istio130, "filters.http.lua.v2.Lua", false),
        ] {
            assert_eq!(linked.knows(&format!("envoy.extensions.{message}")), is_known, "{linked:?} {message}");
        }
    }
}
