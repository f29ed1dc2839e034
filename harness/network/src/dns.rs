//! What a name resolves to in a pod (NW1).

use std::net::IpAddr;
use std::sync::Arc;

use chainproof_mesh::attachment;
use chainproof_resources::{Address, ClusterDomain, Labels, Resolution, Service};
use chainproof_text::suggestion;

use crate::{Dataplane, Destination, Network, Place, Pod, Refusal};

impl Network<'_> {
    /// What an application gets for a host. A headless Service gives each of its pods.
    pub(crate) fn resolve(&self, client: &Pod, host: &str, port: u16) -> Result<Vec<Destination>, Refusal> {
        match self.captured_entry(client, host.trim_end_matches('.'), port) {
            Some(entry) => Ok(vec![entry]),
            None => self.resolve_name(host, &client.namespace, port),
        }
    }

    /// The same from the cluster's own DNS, which is what a proxy asks.
    pub(crate) fn resolve_name(&self, host: &str, namespace: &str, port: u16) -> Result<Vec<Destination>, Refusal> {
        let mut name = host.to_owned();
        for _ in 0..=ClusterDomain::MOST_ALIASES {
            if let Ok(address) = name.trim_matches(['[', ']']).parse::<IpAddr>() {
                return Ok(vec![self.locate((address, port).into(), namespace)]);
            }
            let candidates = self.mesh.install.cluster_domain.search_list(&name, namespace);
            let Some(service) = candidates.iter().find_map(|candidate| self.cluster_service(candidate)) else {
                let pod = candidates.iter().find_map(|candidate| self.pod_record(candidate, port));
                return pod.map_or_else(|| self.public_record(&name, port), Ok).map(|found| vec![found]);
            };
            match (&service.resolution, service.address) {
                (Resolution::Alias(target), _) => name = format!("{}.", target.trim_end_matches('.')),
                (_, Address::Ip(address)) => {
                    return Ok(vec![Destination {
                        place: Place::Service(service.clone()),
                        address: (address, port).into(),
                    }]);
                }
                _ => return self.headless_records(service, port),
            }
        }
        Err(self.unknown(host))
    }

    fn cluster_service(&self, host: &str) -> Option<&Arc<Service>> {
        self.mesh.store.services_by_host.get(host).iter().find(|service| service.is_kubernetes())
    }

    /// No port is translated: the client dials a pod's own address.
    fn headless_records(&self, service: &Service, port: u16) -> Result<Vec<Destination>, Refusal> {
        let addresses = service.endpoints.iter().filter_map(|endpoint| endpoint.address.parse::<IpAddr>().ok());
        let pods: Vec<_> = addresses.map(|address| self.locate((address, port).into(), &service.namespace)).collect();
        match pods.is_empty() {
            false => Ok(pods),
            true if self.mesh.shows_all_backends(service, &Labels::new()) => {
                Err(Refusal::NoEndpoint { service: service.host.clone(), port })
            }
            true => Ok(vec![self.assumed_backend(service, port)]),
        }
    }

    /// `db-0.db.shop.svc.…` for a pod of a headless Service, or `10-1-2-3.shop.pod.…` for an address.
    fn pod_record(&self, name: &str, port: u16) -> Option<Destination> {
        let (label, parent) = name.split_once('.')?;
        if let Some(namespace) = parent.strip_suffix(&format!(".pod.{}", self.mesh.install.cluster_domain)) {
            let address: IpAddr = label.replace('-', ".").parse().ok()?;
            return Some(self.locate((address, port).into(), namespace));
        }
        let service = self.cluster_service(parent).filter(|service| service.resolution == Resolution::None)?;
        let numbered = label.rsplit_once('-').filter(|(_, ordinal)| ordinal.parse::<u32>().is_ok());
        let id = format!("{}/{}", service.namespace, numbered.map_or(label, |(workload, _)| workload));
        self.headless_records(service, port).ok()?.into_iter().find(|pod| pod.place.name() == id)
    }

    /// Any other name is taken to exist, unless it can only be the cluster's.
    fn public_record(&self, name: &str, port: u16) -> Result<Destination, Refusal> {
        let name = name.trim_end_matches('.');
        let store = &self.mesh.store;
        let is_namespace = |label: &str| !store.services_by_namespace.get(label).is_empty();
        let is_clusters = name.split_once('.').is_none_or(|(_, rest)| is_namespace(rest))
            || name.ends_with(".svc")
            || name.ends_with(&format!(".{}", self.mesh.install.cluster_domain));
        if is_clusters {
            return Err(self.unknown(name));
        }
        let mut found = Destination::outside(name, port);
        // A ServiceEntry that states an address says what public DNS gives.
        if let Some(Address::Ip(stated)) = store.services_by_host.get(name).first().map(|entry| entry.address) {
            found.address.set_ip(stated);
        }
        Ok(found)
    }

    /// ztunnel, and a sidecar that captures DNS, answer for the ServiceEntries that the pod can see.
    fn captured_entry(&self, client: &Pod, host: &str, port: u16) -> Option<Destination> {
        let sidecar = match &client.dataplane {
            Dataplane::Sidecar { outbound, .. } if outbound.is_set("DNS_CAPTURE") => {
                attachment::sidecar(self.mesh, outbound)
            }
            Dataplane::Ambient
                if client.annotations.get("ambient.istio.io/dns-capture").is_none_or(|on| on != "false") =>
            {
                None
            }
            _ => return None,
        };
        if self.mesh.store.services_by_host.get(host).iter().all(|service| service.is_kubernetes()) {
            return None;
        }
        let scope = self.mesh.scope(&client.namespace, sidecar);
        let entry = scope.service(host)?;
        let (Address::Ip(address) | Address::Allocated(address)) = entry.address else { return None };
        Some(Destination { place: Place::Service(entry.clone()), address: (address, port).into() })
    }

    fn unknown(&self, name: &str) -> Refusal {
        let labels = name.split('.').count();
        let as_short = |host: &'_ str| host.match_indices('.').nth(labels - 1).map_or(host.len(), |(end, _)| end);
        let known = self.mesh.store.services.iter().map(|service| &service.host[..as_short(&service.host)]);
        // A Service of another namespace needs its namespace in the name.
        let namesake = self.mesh.store.services.iter().find(|service| service.is_kubernetes() && service.name == name);
        let hint = match namesake {
            Some(service) => format!(". Did you mean `{name}.{}`?", service.namespace),
            None => suggestion(name, known),
        };
        Refusal::UnknownName { name: name.to_owned(), hint }
    }
}

#[cfg(test)]
mod tests {
    use chainproof_mesh::testing::resource;

    use crate::testing::{deployment, first_leg};

    #[test]
    fn names_resolve_as_in_a_pod() {
        let more = [
            resource("Service", "old/papers", "type: ExternalName, externalName: files.old.svc.cluster.local"),
            resource("Service", "old/vendor", "type: ExternalName, externalName: api.example.com"),
            resource("Service", "old/circle", "type: ExternalName, externalName: circle.old.svc.cluster.local"),
            resource("Service", "old/db", "clusterIP: None, selector: {app: db}, ports: [{port: 1, targetPort: 2}]"),
            resource("Service", "old/fixed", "clusterIP: 10.96.0.7, selector: {app: files}, ports: [{port: 81}]"),
            deployment("old/db", "").replace("Deployment", "StatefulSet"),
        ];
        for (target, leg) in [
            ("files:80", "-> old/files:8080"),
            ("files.old:80", "-> old/files:8080"),
            ("files.old.svc:80", "-> old/files:8080"),
            ("files.old.svc.cluster.local.:80", "-> old/files:8080"),
            ("papers:80", "-> old/files:8080"),
            ("vendor:443", "-> api.example.com:443"),
            ("db:1", "-> old/db:1"),
            ("db-0.db:5432", "-> old/db:5432"),
            ("10.96.0.7:81", "-> old/files:81"),
            ("198.51.100.9:81", "-> 198.51.100.9:81"),
            ("example.org:443", "-> example.org:443"),
            ("cart:80", "x the name cart does not resolve: no Service of the input has it. Did you mean `cart.shop`?"),
            (
                "filez.old:80",
                "x the name filez.old does not resolve: no Service of the input has it. Did you mean `files.old`?",
            ),
            ("circle:80", "x the name circle does not resolve"),
            ("files:81", "x files.old.svc.cluster.local has no port 81"),
        ] {
            let found = first_leg(&more.concat(), "old/cron", target);
            assert!(found.starts_with(leg), "{target}: {found}");
        }
    }

    #[test]
    fn only_a_pod_whose_dns_is_captured_gets_a_service_entrys_endpoints() {
        let endpoints = "endpoints: [{address: files.old.svc.cluster.local}]";
        let spec = format!(
            "hosts: [a.example.com], resolution: DNS, ports: [{{name: http, number: 80, protocol: HTTP}}], {endpoints}"
        );
        let entry = resource("ServiceEntry", "old/a", &spec);
        assert_eq!(first_leg(&entry, "pay/till", "a.example.com:80"), "-> ztunnel pay/till -> old/files:8080");
        assert_eq!(first_leg(&entry, "old/cron", "a.example.com:80"), "-> a.example.com:80");
    }
}
