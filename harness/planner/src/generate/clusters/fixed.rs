//! The clusters that are for no service (CL1).

use chainproof_resources::PortPolicy;
use serde_json::{Value, json};

use super::body::{Discovery, dns_resolver, forward_proxy, named_cluster, socket_address};
use super::metadata::exchange_metadata;
use super::upstream::with_mesh_defaults;
use super::{BLACK_HOLE, DYNAMIC_DNS_EGRESS, PASSTHROUGH, pool, protocol};
use crate::generate::Cluster;
use crate::select::{Knowledge, Selection};

pub fn black_hole(selection: &Selection) -> Cluster {
    let mut body = named_cluster(BLACK_HOLE, Discovery::Static);
    body["connect_timeout"] = selection.mesh.config.connect_timeout().into();
    Cluster { body, served: Vec::new(), knowledge: Knowledge::Open }
}

pub fn passthrough(selection: &Selection) -> Cluster {
    let mut cluster = bare_passthrough(selection, Knowledge::Open);
    exchange_metadata(selection, &mut cluster.body);
    cluster
}

/// What the two directions have in common, which includes the name of their statistics.
pub fn bare_passthrough(selection: &Selection, knowledge: Knowledge) -> Cluster {
    let mut body = named_cluster(PASSTHROUGH, Discovery::OriginalDestination);
    protocol::set_passthrough(selection, &mut body);
    pool::limit_connections(selection, &mut body, &with_mesh_defaults(selection, PortPolicy::default()));
    Cluster { body, served: Vec::new(), knowledge }
}

/// For the outbound traffic policy ALLOW_ANY_DYNAMIC_DNS (SC14).
pub fn dynamic_dns_egress(selection: &Selection) -> Cluster {
    let mut body = forward_proxy(DYNAMIC_DNS_EGRESS, egress_dns_cache(selection));
    body["cluster_type"]["typed_config"]["allow_insecure_cluster_options"] = true.into();
    protocol::set_passthrough(selection, &mut body);
    pool::limit_connections(selection, &mut body, &PortPolicy::default());
    exchange_metadata(selection, &mut body);
    Cluster { body, served: Vec::new(), knowledge: Knowledge::Open }
}

/// A sidecar that captures DNS asks its own agent. Envoy demands that the cluster and its filter agree on all of this.
pub fn egress_dns_cache(selection: &Selection) -> Value {
    let mut cache = json!({"name": "allow_any_dfp_dns_cache", "dns_lookup_family": "V4_ONLY", "max_hosts": 1024});
    if selection.proxy.metadata.get("DNS_CAPTURE").is_some_and(|value| value == "true") {
        let resolvers = json!({"resolvers": [socket_address("127.0.0.1", 15053)]});
        cache["typed_dns_resolver_config"] = dns_resolver(resolvers);
    }
    cache
}
