//! The version of HTTP that a cluster speaks.

use chainproof_xds::proto::any;
use serde_json::{Value, json};

pub(super) const OPTIONS: &str = "typed_extension_protocol_options";
pub(super) const HTTP_OPTIONS_TYPE: &str = "envoy.extensions.upstreams.http.v3.HttpProtocolOptions";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Speaks {
    Http1,
    Http2,
    /// That of the request's client.
    AsClient,
}

impl Speaks {
    /// Where ALPN decides, the server is taken to have HTTP/2.
    pub fn of(cluster: &Value) -> Self {
        let options = &cluster[OPTIONS][HTTP_OPTIONS_TYPE];
        // The cluster's own fields are the older way, which patches still use.
        let (follows_client, stated) = match options {
            Value::Null => (cluster["protocol_selection"] == "USE_DOWNSTREAM_PROTOCOL", cluster),
            _ => (options.get("use_downstream_protocol_config").is_some(), &options["explicit_http_config"]),
        };
        if follows_client {
            Self::AsClient
        } else if stated.get("http2_protocol_options").or(options.get("auto_config")).is_some() {
            Self::Http2
        } else {
            Self::Http1
        }
    }

    /// The `HttpProtocolOptions` that say so and no more.
    pub fn options(self) -> Value {
        let fields = match self {
            Self::Http1 => json!({"explicit_http_config": {"http_protocol_options": {}}}),
            Self::Http2 => json!({"explicit_http_config": {"http2_protocol_options": {}}}),
            Self::AsClient => {
                json!({"use_downstream_protocol_config": {"http_protocol_options": {}, "http2_protocol_options": {}}})
            }
        };
        any(HTTP_OPTIONS_TYPE, fields)
    }

    pub fn set_on(self, mut cluster: Value) -> Value {
        if self != Self::Http1 {
            cluster[OPTIONS] = json!({HTTP_OPTIONS_TYPE: self.options()});
        }
        cluster
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cluster_states_its_version_in_either_of_two_ways() {
        let typed = |options| json!({OPTIONS: {HTTP_OPTIONS_TYPE: options}, "http2_protocol_options": {}});
        for (cluster, expected) in [
            (json!({}), Speaks::Http1),
            (json!({"http2_protocol_options": {}}), Speaks::Http2),
            (json!({"protocol_selection": "USE_DOWNSTREAM_PROTOCOL", "http2_protocol_options": {}}), Speaks::AsClient),
            (typed(Speaks::Http1.options()), Speaks::Http1),
            (typed(Speaks::Http2.options()), Speaks::Http2),
            (typed(Speaks::AsClient.options()), Speaks::AsClient),
            (typed(json!({"auto_config": {}})), Speaks::Http2),
        ] {
            assert_eq!(Speaks::of(&cluster), expected, "{cluster}");
        }
    }
}
