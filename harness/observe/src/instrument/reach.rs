//! Which chains of a listener the connections of a run could meet. The others need no instruments.

use chainproof_planner::config::{Chain, Dial, Tls};
use chainproof_xds::proto::{items, text};

/// False only where Envoy cannot pick the chain, whatever the other chains are. Among the rest, the choice is Envoy's.
pub(super) fn could_take(chain: &Chain, dial: &Dial) -> bool {
    let sni = dial.sni.as_deref().unwrap_or_default().to_ascii_lowercase();
    let names = items(&chain.matches()["server_names"]);
    let fits = |name: &str| sni.ends_with(&name.trim_start_matches('*').to_ascii_lowercase());
    chain.destination_port().is_none_or(|port| port == dial.destination.port())
        && (names.is_empty() || names.iter().map(text).any(fits))
        && (dial.tls != Tls::None || chain.matches()["transport_protocol"] != "tls")
}
