//! Where a service's traffic can end: a pod, a WorkloadEntry, or an address that is listed for it (EP1, EP2).

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use chainproof_source::error::Result;
use serde::Deserialize;

use crate::names::{CAPTURED_ANNOTATION, TLS_MODE_LABEL, TUNNEL_LABEL};
use crate::{Labels, Meta, Workload};

const WORKLOAD_NAME_LABEL: &str = "service.istio.io/workload-name";

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Endpoint {
    /// An IP address, a host name or a `unix://` path. A WorkloadEntry on another network may have none.
    pub address: String,
    pub labels: Labels,
    /// By the name of the service's port, or of a pod's container port.
    pub ports: BTreeMap<String, u16>,
    /// As `region/zone/subzone`.
    pub locality: String,
    pub weight: u32,
    pub service_account: String,
    /// The name that metrics know it by.
    #[serde(skip)]
    pub workload: String,
    #[serde(skip)]
    pub namespace: String,
    #[serde(skip)]
    pub source: EndpointSource,
}

#[derive(Clone, Default)]
pub enum EndpointSource {
    /// In a ServiceEntry, under `endpoints` or as its host.
    #[default]
    Listed,
    WorkloadEntry(Arc<Meta>),
    /// In an EndpointSlice or an Endpoints object.
    Slice(Arc<Meta>),
    Pod(Arc<Workload>),
}

impl Endpoint {
    /// Reads a WorkloadEntry. The labels of its metadata go before those of its spec.
    pub fn read(meta: &Arc<Meta>) -> Result<Self> {
        let mut entry: Self = meta.read_spec()?;
        entry.labels.extend(meta.manifest.labels.clone());
        let group = meta.manifest.annotations.get("istio.io/autoRegistrationGroup");
        entry.workload = group.or(meta.manifest.labels.get(WORKLOAD_NAME_LABEL)).unwrap_or(&meta.name).clone();
        entry.namespace.clone_from(&meta.namespace);
        entry.source = EndpointSource::WorkloadEntry(meta.clone());
        Ok(entry)
    }

    pub fn of_pod(pod: &Arc<Workload>) -> Self {
        Self {
            address: pod.pod_address().to_string(),
            labels: pod.labels.clone(),
            ports: pod.named_ports.clone(),
            service_account: pod.service_account.clone(),
            workload: pod.labels.get(WORKLOAD_NAME_LABEL).unwrap_or(&pod.name).clone(),
            namespace: pod.namespace.clone(),
            source: EndpointSource::Pod(pod.clone()),
            ..Self::default()
        }
    }

    pub fn pod(&self) -> Option<&Workload> {
        if let EndpointSource::Pod(pod) = &self.source { Some(pod) } else { None }
    }

    /// The resource that gives it, unless that is the ServiceEntry itself.
    pub fn resource(&self) -> Option<&Meta> {
        match &self.source {
            EndpointSource::Listed => None,
            EndpointSource::WorkloadEntry(meta) | EndpointSource::Slice(meta) => Some(meta),
            EndpointSource::Pod(pod) => pod.meta.as_deref(),
        }
    }

    /// Whether clients are told the same of both.
    pub fn is_like(&self, other: &Self) -> bool {
        let Self { address, labels, ports, locality, weight, service_account, workload, namespace, source: _ } = self;
        (address, labels, ports, locality) == (&other.address, &other.labels, &other.ports, &other.locality)
            && (weight, service_account) == (&other.weight, &other.service_account)
            && (workload, namespace) == (&other.workload, &other.namespace)
            && self.pod().map(|pod| &pod.annotations) == other.pod().map(|pod| &pod.annotations)
            && self.pod().map(|pod| pod.uses_host_network) == other.pod().map(|pod| pod.uses_host_network)
    }

    pub fn is_from_kubernetes(&self) -> bool {
        matches!(self.source, EndpointSource::Pod(_) | EndpointSource::Slice(_))
    }

    pub fn has_ip_address(&self) -> bool {
        self.address.parse::<IpAddr>().is_ok()
    }

    pub fn socket_path(&self) -> Option<&str> {
        self.address.strip_prefix("unix://")
    }

    /// `istio` if it has a sidecar that takes mTLS. Without the label, a service account says that of all but pods.
    pub fn tls_mode(&self) -> &str {
        match self.labels.get(TLS_MODE_LABEL) {
            Some(mode) => mode,
            None if self.pod().is_none() && !self.service_account.is_empty() => "istio",
            None => "disabled",
        }
    }

    /// Whether an HBONE tunnel can end at it: by its own label, or because ztunnel stands in front of it (WP8).
    pub fn takes_tunnels(&self) -> bool {
        let annotations = match &self.source {
            EndpointSource::Listed | EndpointSource::Slice(_) => None,
            EndpointSource::WorkloadEntry(meta) => Some(&meta.manifest.annotations),
            EndpointSource::Pod(pod) => Some(&pod.annotations),
        };
        annotations.and_then(|all| all.get(CAPTURED_ANNOTATION)).is_some_and(|state| state == "enabled")
            || self.labels.get(TUNNEL_LABEL).is_some_and(|kinds| kinds.split(',').any(|kind| kind == "http"))
    }
}
