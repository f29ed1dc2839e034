//! Which `@type`s a control plane can parse (P2), from Istio's `pkg/config/xds/filter_types.gen.go`.

/// The set of protobuf packages that a control plane was built with. Each has the one before it, nearly whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Linked {
    Istio127,
    Istio128,
    Istio129,
    Istio130,
    Istio131,
}

const EXTENSIONS: &str = "envoy.extensions.";

/// Contrib packages, below `envoy.extensions.`. There are no descriptors for these, so their values stay opaque.
const CONTRIB: &str = "compression.qatzip compression.qatzstd config.v3alpha filters.http.checksum filters.http.dynamo \
    filters.http.golang filters.http.language filters.http.sxg filters.network.client_ssl_auth \
    filters.network.generic_proxy.codecs.kafka filters.network.golang filters.network.kafka_broker \
    filters.network.kafka_mesh filters.network.mysql_proxy filters.network.postgres_proxy \
    filters.network.rocketmq_proxy filters.network.sip_proxy matching.input_matchers.hyperscan \
    network.connection_balance.dlb private_key_providers.cryptomb private_key_providers.qat regex_engines.hyperscan \
    router.cluster_specifier.golang tap_sinks.udp_sink upstreams.http.tcp.golang vcl";

/// The contrib packages that each set adds.
const CONTRIB_ADDED: [(Linked, &str); 3] = [
    (
        Linked::Istio129,
        "filters.http.peak_ewma filters.http.peer_metadata filters.listener.postgres_inspector \
        filters.network.metadata_exchange load_balancing_policies.peak_ewma",
    ),
    (Linked::Istio130, "filters.network.peer_metadata private_key_providers.kae stat_sinks.kafka"),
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
        let within = |packages: &str| {
            let rest = |package| message.strip_prefix(EXTENSIONS)?.strip_prefix(package);
            packages.split_ascii_whitespace().any(|package| rest(package).is_some_and(|rest| rest.starts_with('.')))
        };
        if chainproof_xds::proto::descriptor(message).is_some() {
            let is_too_new = CORE_ADDED.iter().any(|&(since, packages)| self < since && within(packages));
            return !is_too_new && !within(CORE_NEWER_THAN_ALL);
        }
        let is_added = CONTRIB_ADDED.iter().any(|&(since, packages)| self >= since && within(packages));
        let is_still_there = self < SQUASH_DROPPED_IN && within(SQUASH);
        within(CONTRIB) || is_added || is_still_there || ISTIOS_OWN.iter().any(|prefix| message.starts_with(prefix))
    }
}

#[cfg(test)]
mod tests {
    use super::Linked::*;

    #[test]
    fn p2_a_control_plane_knows_contrib_types_but_none_newer_than_itself() {
        for (linked, message, is_known) in [
            (Istio127, "filters.http.golang.v3alpha.Config", true),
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
