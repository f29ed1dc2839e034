//! Which `@type`s a control plane can parse (P2), from Istio's `pkg/config/xds/filter_types.gen.go`.

/// The set of protobuf packages that a control plane was built with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linked {
    Istio127,
    Istio130,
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
const CONTRIB_ONLY_127: &str = "filters.http.squash";
const CONTRIB_ONLY_130: &str = "filters.http.peak_ewma filters.http.peer_metadata filters.listener.postgres_inspector \
    filters.network.metadata_exchange filters.network.peer_metadata load_balancing_policies.peak_ewma \
    private_key_providers.kae stat_sinks.kafka";

/// Core filters that the descriptors have, but that are newer than the control plane.
const NEWER_THAN_130: &str = "filters.http.ai_protocol_manager filters.http.aws_eventstream_parser \
    filters.http.bandwidth_share filters.http.body_size_limit filters.http.filter_chain \
    filters.network.tcp_bandwidth_limit";
const NEWER_THAN_127: &str = "filters.http.a2a filters.http.cache_v2 filters.http.file_server filters.http.mcp \
    filters.http.mcp_json_rest_bridge filters.http.mcp_router filters.http.sse_to_metadata filters.http.transform \
    filters.listener.dynamic_modules filters.listener.set_filter_state filters.network.dynamic_modules \
    filters.network.geoip filters.network.reverse_tunnel";

const ISTIOS_OWN: [&str; 3] = ["istio.", "stats.PluginConfig", "envoy.tcp.metadataexchange.config."];

impl Linked {
    pub fn knows(self, message: &str) -> bool {
        let within = |packages: &str| {
            let rest = |package| message.strip_prefix(EXTENSIONS)?.strip_prefix(package);
            packages.split_whitespace().any(|package| rest(package).is_some_and(|rest| rest.starts_with('.')))
        };
        let (contrib, too_new) = match self {
            Self::Istio127 => (CONTRIB_ONLY_127, NEWER_THAN_127),
            Self::Istio130 => (CONTRIB_ONLY_130, ""),
        };
        if chainproof_xds::proto::descriptor(message).is_some() {
            return !within(NEWER_THAN_130) && !within(too_new);
        }
        within(CONTRIB) || within(contrib) || ISTIOS_OWN.iter().any(|prefix| message.starts_with(prefix))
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
            (Istio130, "filters.http.mcp.v3.Mcp", true),
            (Istio130, "filters.http.squash.v3.Squash", false),
            (Istio130, "filters.http.lua.v2.Lua", false),
        ] {
            assert_eq!(linked.knows(&format!("envoy.extensions.{message}")), is_known, "{linked:?} {message}");
        }
    }
}
