//! Where the extension providers are, and whether one can answer for a CUSTOM policy (AZ8).

use std::collections::BTreeSet;

use chainproof_resources::{AuthorizationService, ProviderFlaw, UnusableProvider, is_lower_case_label};
use chainproof_xds::proto;

use crate::Mesh;

impl Mesh {
    /// Whether some provider is at this host.
    pub fn has_provider_at(&self, host: &str) -> bool {
        let tracers = self.config.extension_providers.iter().filter_map(|provider| provider.opentelemetry.as_ref());
        let samplers = tracers.filter_map(|tracer| tracer.dynatrace_sampler.as_ref()?.http_service.as_ref());
        let mut services = self.config.provider_services().chain(samplers.map(|api| api.service.as_str()));
        services.any(|service| service.rsplit('/').next() == Some(host))
    }

    /// The hosts and ports of the Zipkin and Datadog collectors. Envoy rejects such a tracer if it lacks the cluster.
    pub fn required_collectors(&self) -> impl Iterator<Item = (&str, u16)> {
        let of_providers = self.config.extension_providers.iter().filter_map(|provider| {
            let zipkin = provider.zipkin.as_ref().map(|settings| settings.port);
            let port = zipkin.or(provider.datadog.as_ref().map(|settings| settings.port))?;
            Some((self.provider_host(provider.service()?).ok()?, port.0.try_into().ok()?))
        });
        let of_higress = self.install.trace_collector.iter().filter(|collector| collector.is_required);
        of_providers.chain(of_higress.map(|collector| (collector.host.as_str(), collector.port)))
    }

    pub fn authorization_service(&self, name: &str) -> Result<AuthorizationService<'_>, UnusableProvider> {
        self.resolve_provider(name).map_err(|flaw| UnusableProvider { name: name.to_owned(), flaw })
    }

    fn resolve_provider(&self, name: &str) -> Result<AuthorizationService<'_>, ProviderFlaw> {
        if name.is_empty() {
            return Err(ProviderFlaw::Undefined);
        }
        let provider = self.config.extension_providers.iter().find(|provider| provider.name == name);
        let provider = provider.ok_or(ProviderFlaw::Undefined)?;
        let is_grpc = provider.envoy_ext_authz_grpc.is_some();
        let settings = provider.envoy_ext_authz_grpc.as_ref().or(provider.envoy_ext_authz_http.as_ref());
        let settings = settings.ok_or(ProviderFlaw::Undefined)?;
        if self.control_plane.dialect.rbac_per_provider && !is_lower_case_label(name) {
            return Err(ProviderFlaw::Name);
        }
        settings.check()?;
        let timeout = proto::duration(settings.timeout.as_deref().unwrap_or("600s"));
        Ok(AuthorizationService {
            settings,
            is_grpc,
            port: settings.port.0.try_into().ok().filter(|port| *port != 0).ok_or(ProviderFlaw::Invalid("port"))?,
            timeout: timeout.ok_or(ProviderFlaw::Invalid("timeout"))?.into(),
            status_on_error: settings.status()?,
            host: self.provider_host(&settings.service)?,
        })
    }

    /// `service` is `<host>` or `<namespace>/<host>`.
    pub fn provider_host<'a>(&self, service: &'a str) -> Result<&'a str, ProviderFlaw> {
        let (namespace, host) = service.split_once('/').map_or((None, service), |(scope, host)| (Some(scope), host));
        let holders = self.store.services_by_host.get(host).iter().map(|service| service.namespace.as_str());
        let holders: BTreeSet<_> = holders.filter(|holder| namespace.is_none_or(|only| only == *holder)).collect();
        match holders.len() {
            0 => Err(ProviderFlaw::NoService(service.to_owned())),
            1 => Ok(host),
            _ => Err(ProviderFlaw::AmbiguousService(host.to_owned())),
        }
    }
}
