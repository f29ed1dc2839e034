//! EndpointSlices and Endpoints, which say where a Service without a selector leads (EP1).

use std::collections::BTreeMap;
use std::sync::Arc;

use chainproof_xds::proto::{items, port, text};
use serde_json::Value;

use crate::{Endpoint, EndpointSource, Kind, Meta};

pub struct EndpointSlice {
    /// Whether it is an Endpoints object, which Kubernetes copies into slices.
    pub is_legacy: bool,
    /// The name of its Service.
    pub service: String,
    /// Those that are ready.
    pub endpoints: Vec<Arc<Endpoint>>,
}

impl EndpointSlice {
    /// `None` for one that names no Service, or that has no list of endpoints and so leaves it to a controller.
    pub fn read(meta: &Arc<Meta>) -> Option<Self> {
        let object = meta.document().value();
        let endpoint = |address: &Value, ports: &Value| {
            let source = EndpointSource::Slice(meta.clone());
            Arc::new(Endpoint {
                address: text(address).to_owned(),
                ports: by_name(ports),
                source,
                ..Endpoint::default()
            })
        };
        let mut endpoints = Vec::new();
        if meta.kind == Kind::Endpoints {
            for subset in items(&object["subsets"]) {
                endpoints.extend(items(&subset["addresses"]).iter().map(|one| endpoint(&one["ip"], &subset["ports"])));
            }
            return Some(Self { is_legacy: true, service: meta.name.clone(), endpoints });
        }
        for ready in items(object.get("endpoints")?).iter().filter(|one| one["conditions"]["ready"] != false) {
            endpoints.extend(items(&ready["addresses"]).iter().map(|address| endpoint(address, &object["ports"])));
        }
        let service = meta.manifest.labels.get("kubernetes.io/service-name")?.clone();
        Some(Self { is_legacy: false, service, endpoints })
    }
}

fn by_name(ports: &Value) -> BTreeMap<String, u16> {
    items(ports).iter().filter_map(|one| Some((text(&one["name"]).to_owned(), port(&one["port"])?))).collect()
}
