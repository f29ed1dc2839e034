//! A ProxyConfig's `connectionSettings`: the limits on a client's connections and requests (LS2).

use serde::Deserialize;

use crate::Duration;

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ConnectionSettings {
    profile: String,
    pub listener_per_connection_buffer_limit_bytes: Option<u32>,
    pub http_idle_timeout: Option<Duration>,
    pub http_max_connection_duration: Option<Duration>,
    pub http_max_stream_duration: Option<Duration>,
    pub http_stream_idle_timeout: Option<Duration>,
    pub http_request_timeout: Option<Duration>,
    pub http_request_headers_timeout: Option<Duration>,
    pub http_drain_timeout: Option<Duration>,
    pub http_max_concurrent_streams: Option<u32>,
    pub http2_initial_stream_window_size: Option<u32>,
    pub http2_initial_connection_window_size: Option<u32>,
    pub http_merge_slashes: Option<bool>,
    http_headers_with_underscores_action: Option<String>,
    http_path_with_escaped_slashes_action: Option<String>,
}

impl ConnectionSettings {
    /// The profile EDGE fills in what a gateway's settings leave open.
    pub fn for_gateway(mut self) -> Self {
        if self.profile != "EDGE" {
            return self;
        }
        self.listener_per_connection_buffer_limit_bytes.get_or_insert(32 << 10);
        self.http_idle_timeout.get_or_insert(Duration::from_seconds(3600));
        self.http_stream_idle_timeout.get_or_insert(Duration::from_seconds(300));
        self.http_request_timeout.get_or_insert(Duration::from_seconds(300));
        self.http_request_headers_timeout.get_or_insert(Duration::from_seconds(60));
        self.http_max_concurrent_streams.get_or_insert(100);
        self.http2_initial_stream_window_size.get_or_insert(64 << 10);
        self.http2_initial_connection_window_size.get_or_insert(1 << 20);
        self.http_merge_slashes.get_or_insert(true);
        if self.underscores_action().is_none() {
            self.http_headers_with_underscores_action = Some("REJECT_REQUEST".to_owned());
        }
        if self.escaped_slashes_action().is_none() {
            self.http_path_with_escaped_slashes_action = Some("UNESCAPE_AND_REDIRECT".to_owned());
        }
        self
    }

    /// As Envoy spells it.
    pub fn underscores_action(&self) -> Option<&str> {
        specified(&self.http_headers_with_underscores_action)
            .map(|name| name.trim_start_matches("HEADERS_WITH_UNDERSCORES_"))
    }

    pub fn escaped_slashes_action(&self) -> Option<&str> {
        specified(&self.http_path_with_escaped_slashes_action)
    }
}

fn specified(action: &Option<String>) -> Option<&str> {
    action.as_deref().filter(|name| !name.ends_with("UNSPECIFIED"))
}
