//! The clusters that are for no service (CL1).

use chainproof_resources::PortPolicy;

use super::body::{forward_proxy, named_cluster};
use super::discovery::Discovery;
use super::metadata::exchange_metadata;
use super::upstream::with_mesh_defaults;
use super::{BLACK_HOLE, DYNAMIC_DNS_EGRESS, PASSTHROUGH, pool, protocol};
use crate::generate::Cluster;
use crate::generate::istio_filters::any_host_dns_cache;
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
    let mut body = forward_proxy(DYNAMIC_DNS_EGRESS, any_host_dns_cache(selection));
    body["cluster_type"]["typed_config"]["allow_insecure_cluster_options"] = true.into();
    protocol::set_passthrough(selection, &mut body);
    pool::limit_connections(selection, &mut body, &PortPolicy::default());
    exchange_metadata(selection, &mut body);
    Cluster { body, served: Vec::new(), knowledge: Knowledge::Open }
}
