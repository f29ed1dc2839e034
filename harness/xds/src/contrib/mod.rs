//! Envoy's contrib extensions, which stock Envoy lacks: the messages that they have, and what Envoy refuses in them.

mod violations;

pub use violations::{Breach, Violation, violations};

pub const EXTENSIONS: &str = "envoy.extensions.";

/// Each package below `envoy.extensions.`, without its version, and then its version and the messages that it packs.
const PACKAGES: [(&str, &str, &[&str]); 36] = [
    ("compression.qatzip.compressor", "v3alpha", &["Qatzip"]),
    ("compression.qatzstd.compressor", "v3alpha", &["Qatzstd"]),
    ("config", "v3alpha", &["KeyValueStoreXdsDelegateConfig"]),
    ("filters.http.checksum", "v3alpha", &["ChecksumConfig"]),
    ("filters.http.dynamo", "v3", &["Dynamo"]),
    ("filters.http.golang", "v3alpha", &["Config", "ConfigsPerRoute"]),
    ("filters.http.language", "v3alpha", &["Language"]),
    ("filters.http.peak_ewma", "v3alpha", &["PeakEwmaConfig"]),
    ("filters.http.squash", "v3", &["Squash"]),
    ("filters.http.sxg", "v3alpha", &["SXG"]),
    ("filters.listener.postgres_inspector", "v3alpha", &["PostgresInspector"]),
    ("filters.network.client_ssl_auth", "v3", &["ClientSSLAuth"]),
    ("filters.network.generic_proxy.codecs.kafka", "v3", &["KafkaCodecConfig"]),
    ("filters.network.golang", "v3alpha", &["Config"]),
    ("filters.network.kafka_broker", "v3", &["KafkaBroker"]),
    ("filters.network.kafka_mesh", "v3alpha", &["KafkaMesh"]),
    ("filters.network.mysql_proxy", "v3", &["MySQLProxy"]),
    ("filters.network.postgres_proxy", "v3alpha", &["PostgresProxy"]),
    ("filters.network.rocketmq_proxy", "v3", &["RocketmqProxy", "RouteConfiguration"]),
    ("filters.network.sip_proxy", "v3alpha", &["SipProxy", "SipProtocolOptions", "RouteConfiguration"]),
    ("filters.network.sip_proxy.router", "v3alpha", &["Router"]),
    ("filters.network.sip_proxy.tra", "v3alpha", &["TraServiceConfig"]),
    ("load_balancing_policies.peak_ewma", "v3alpha", &["PeakEwma"]),
    ("matching.input_matchers.hyperscan", "v3alpha", &["Hyperscan"]),
    ("network.connection_balance.dlb", "v3alpha", &["Dlb"]),
    ("private_key_providers.cryptomb", "v3alpha", &["CryptoMbPrivateKeyMethodConfig"]),
    ("private_key_providers.kae", "v3alpha", &["KaePrivateKeyMethodConfig"]),
    ("private_key_providers.qat", "v3alpha", &["QatPrivateKeyMethodConfig"]),
    ("regex_engines.hyperscan", "v3alpha", &["Hyperscan"]),
    ("reverse_tunnel_reporters", "v3alpha", &["reporters.EventReporterConfig", "clients.grpc_client.GrpcClientConfig"]),
    ("router.cluster_specifier.golang", "v3alpha", &["Config"]),
    ("stat_sinks.kafka", "v3", &["KafkaStatsSinkConfig"]),
    ("stat_sinks.wasm_filter", "v3", &["WasmFilterStatsSinkConfig"]),
    ("tap_sinks.udp_sink", "v3alpha", &["UdpSink"]),
    ("upstreams.http.tcp.golang", "v3alpha", &["Config"]),
    ("vcl", "v3alpha", &["VclSocketInterface"]),
];

/// Those of Istio's proxy, whose packages follow no pattern.
const OTHER_MESSAGES: [&str; 3] = [
    "io.istio.http.peer_metadata.Config",
    "envoy.extensions.network_filters.peer_metadata.Config",
    "envoy.extensions.network_filters.peer_metadata.UpstreamConfig",
];

/// Whether some release of Envoy has this contrib message.
pub fn exists(message: &str) -> bool {
    OTHER_MESSAGES.contains(&message) || kin(message).iter().any(|known| known == message)
}

/// Whether stock Envoy has this message. A descriptor does not show that, since the Golang filter's messages have one.
pub fn is_stock(message: &str) -> bool {
    crate::proto::descriptor(message).is_some() && !exists(message)
}

/// The message that is meant by a name in a contrib package, if that package has none of this version and name.
pub fn meant_by(message: &str) -> Option<String> {
    if crate::proto::descriptor(message).is_some() || exists(message) {
        return None;
    }
    let short_name = |full: &str| full.rsplit('.').next().unwrap_or_default().to_owned();
    let mut kin = kin(message);
    let namesake = kin.iter().position(|known| short_name(known) == short_name(message));
    let nearest = || kin.iter().position(|known| chainproof_text::nearest(message, [known.as_str()]).is_some());
    let index = namesake.or_else(nearest).unwrap_or(0);
    (!kin.is_empty()).then(|| kin.swap_remove(index))
}

/// The messages of the contrib package that a name is in, whatever version it gives.
fn kin(message: &str) -> Vec<String> {
    let is_in = |package: &str| {
        let rest = message.strip_prefix(EXTENSIONS).and_then(|rest| rest.strip_prefix(package)?.strip_prefix('.'));
        // A package below this one, such as `config.validators`, is another.
        rest.is_some_and(|rest| rest.split_once('.').is_none_or(|(first, _)| is_version(first)))
    };
    let Some((package, version, names)) = PACKAGES.iter().find(|(package, ..)| is_in(package)) else {
        return Vec::new();
    };
    names.iter().map(|name| format!("{EXTENSIONS}{package}.{version}.{name}")).collect()
}

fn is_version(step: &str) -> bool {
    step.strip_prefix(['v', 'V']).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_every_build_has_is_stock() {
        for (rest, expected) in [
            ("filters.http.lua.v3.Lua", true),
            ("filters.http.golang.v3alpha.ConfigsPerRoute", false),
            ("filters.http.mine.v1.Config", false),
        ] {
            assert_eq!(is_stock(&format!("{EXTENSIONS}{rest}")), expected, "{rest}");
        }
    }

    #[test]
    fn a_wrong_version_or_name_leads_to_the_message_that_exists() {
        for (written, meant) in [
            ("filters.http.golang.v3alpha.Config", None),
            ("filters.http.golang.v3.Config", Some("filters.http.golang.v3alpha.Config")),
            ("filters.http.golang.Config", Some("filters.http.golang.v3alpha.Config")),
            ("filters.http.golang.v3.ConfigsPerRoute", Some("filters.http.golang.v3alpha.ConfigsPerRoute")),
            ("filters.http.golang.v3alpha.ConfigPerRoute", Some("filters.http.golang.v3alpha.ConfigsPerRoute")),
            ("filters.network.mysql_proxy.v3alpha.MySQLProxy", Some("filters.network.mysql_proxy.v3.MySQLProxy")),
            ("filters.network.sip_proxy.router.v3.Router", Some("filters.network.sip_proxy.router.v3alpha.Router")),
            ("config.validators.next_year.v3.Validator", None),
            ("filters.http.mine.v1.Config", None),
        ] {
            let full = |rest: &str| format!("{EXTENSIONS}{rest}");
            assert_eq!(meant_by(&full(written)), meant.map(full), "{written}");
        }
    }
}
