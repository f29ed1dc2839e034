//! What the tracer does for Higress's plugins: it honours their rules, and gives a real one the fork's properties.

use proxy_wasm::traits::{Context, HttpContext};
use proxy_wasm::types::Action;

use crate::protocol;

fn name(context: &impl Context, property: &str) -> String {
    String::from_utf8_lossy(&context.get_property(vec!["xds", property]).unwrap_or_default()).into()
}

/// Whether the request is one that the plugin's rules give it a config for.
pub fn is_in_scope(context: &impl HttpContext, config: &str) -> bool {
    if protocol::value(config, "scoped").is_none() {
        return true;
    }
    let authority = context.get_http_request_header_bytes(":authority").unwrap_or_default();
    let (route, cluster) = (name(context, "route_name"), name(context, "cluster_name"));
    protocol::is_within_scope(config, &route, &String::from_utf8_lossy(&authority), &cluster)
}

/// Goes in front of a real module.
pub struct Properties;

impl Context for Properties {}

impl HttpContext for Properties {
    fn on_http_request_headers(&mut self, _count: usize, _end_of_stream: bool) -> Action {
        for property in ["route_name", "cluster_name"] {
            self.set_property(vec![property], Some(name(self, property).as_bytes()));
        }
        // Higress's Envoy holds this for each plugin, so an earlier plugin's wish must not count for the next.
        self.set_property(vec!["clear_route_cache"], Some(b"on"));
        Action::Continue
    }
}
