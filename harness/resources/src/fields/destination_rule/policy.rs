//! A traffic policy, and what of it holds for one port of one subset (CL3).

use std::hash::Hash;

use serde::Deserialize;

use super::balancing::{Balancing, LoadBalancer};
use super::client_tls::ClientTls;
use super::pool::{ConnectionPool, OutlierDetection, RetryBudget};
use super::tunnel::Tunnel;
use crate::fields::port::WrittenPort;

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct TrafficPolicy {
    /// Set in an entry of `port_level_settings`.
    port: WrittenPort,
    tls: Option<ClientTls>,
    pub load_balancer: Option<LoadBalancer>,
    pub tunnel: Option<Tunnel>,
    pub connection_pool: Option<ConnectionPool>,
    outlier_detection: Option<OutlierDetection>,
    proxy_protocol: Option<ProxyHeader>,
    retry_budget: Option<RetryBudget>,
    port_level_settings: Vec<TrafficPolicy>,
}

/// The mesh's `defaultTrafficPolicy`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DefaultTrafficPolicy {
    connection_pool: Option<ConnectionPool>,
    outlier_detection: Option<OutlierDetection>,
}

/// The PROXY protocol's header, with which each connection starts.
#[derive(Clone, Copy, Default, Hash, Deserialize)]
#[serde(default)]
pub struct ProxyHeader {
    pub version: ProxyHeaderVersion,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize)]
pub enum ProxyHeaderVersion {
    #[default]
    V1,
    V2,
}

/// What holds for one port of one subset.
#[derive(Clone, Copy, Default)]
pub struct PortPolicy<'a> {
    pub tls: Option<&'a ClientTls>,
    pub load_balancer: Option<&'a LoadBalancer>,
    pub connection_pool: Option<&'a ConnectionPool>,
    pub outlier_detection: Option<&'a OutlierDetection>,
    pub proxy_protocol: Option<ProxyHeader>,
    pub retry_budget: Option<&'a RetryBudget>,
}

impl TrafficPolicy {
    /// Starts TLS on the port that goes with each entry, or else on all ports.
    pub fn of_tls(entries: impl IntoIterator<Item = (Option<u16>, ClientTls)>) -> Self {
        let mut policy = Self::default();
        for (port, tls) in entries {
            match port {
                Some(number) => {
                    let mut settings = Self { tls: Some(tls), ..Self::default() };
                    settings.port.number = number;
                    policy.port_level_settings.push(settings);
                }
                None => policy.tls = policy.tls.or(Some(tls)),
            }
        }
        policy
    }

    pub fn settings_for(&self, port: u16) -> Option<&Self> {
        self.port_level_settings.iter().find(|settings| settings.port.number == port)
    }

    /// The settings for a port replace the general ones whole.
    pub fn on_port(&self, port: u16) -> PortPolicy<'_> {
        let settings = self.settings_for(port).unwrap_or(self);
        PortPolicy {
            tls: settings.tls.as_ref(),
            load_balancer: settings.load_balancer.as_ref(),
            connection_pool: settings.connection_pool.as_ref(),
            outlier_detection: settings.outlier_detection.as_ref(),
            proxy_protocol: settings.proxy_protocol,
            retry_budget: settings.retry_budget.as_ref(),
        }
    }

    /// Here a port's settings that lack `tls` do not hide the general one.
    pub fn tls_on_port(&self, port: u16) -> Option<&ClientTls> {
        self.settings_for(port).and_then(|settings| settings.tls.as_ref()).or(self.tls.as_ref())
    }

    /// Whether its general settings, whatever a port's may say, send traffic to the address that was dialled.
    pub fn passes_through(&self) -> bool {
        self.load_balancer.as_ref().is_some_and(|balancer| balancer.simple == Balancing::Passthrough)
    }

    /// Takes the TLS of a policy that [`Self::of_tls`] made, wherever it sets none itself.
    pub fn fill_tls_from(&mut self, other: &Self) {
        self.tls = self.tls.take().or_else(|| other.tls.clone());
        for theirs in &other.port_level_settings {
            match self.port_level_settings.iter_mut().find(|own| own.port.number == theirs.port.number) {
                Some(own) => own.fill_tls_from(theirs),
                None => self.port_level_settings.push(theirs.clone()),
            }
        }
    }

    pub fn load_balancers(&self) -> impl Iterator<Item = &LoadBalancer> {
        self.port_level_settings.iter().chain([self]).filter_map(|settings| settings.load_balancer.as_ref())
    }

    /// Its TLS settings, with those of each port.
    pub fn all_tls(&self) -> impl Iterator<Item = &ClientTls> {
        self.port_level_settings.iter().chain([self]).filter_map(|settings| settings.tls.as_ref())
    }
}

impl<'a> PortPolicy<'a> {
    pub fn balancing(&self) -> Balancing {
        self.load_balancer.map(|balancer| balancer.simple).unwrap_or_default()
    }

    pub fn or_defaults(self, defaults: &'a DefaultTrafficPolicy) -> Self {
        Self {
            connection_pool: self.connection_pool.or(defaults.connection_pool.as_ref()),
            outlier_detection: self.outlier_detection.or(defaults.outlier_detection.as_ref()),
            ..self
        }
    }

    /// Equal for two policies whose clusters differ only in names and numbers.
    pub fn kind(&self) -> impl Hash + use<> {
        let tls = self.tls.map(|tls| {
            let texts = [&tls.sni, &tls.credential_name, &tls.ca_certificates, &tls.ca_crl];
            (tls.mode, tls.insecure_skip_verify, texts.map(String::is_empty), tls.subject_alt_names.is_empty())
        });
        let balancer = self.load_balancer.map(|balancer| {
            let hash = balancer.consistent_hash.as_ref().map(|hash| hash.maglev.is_some());
            let places = (balancer.locality_lb_setting.is_some(), balancer.zone_aware_lb_setting.is_some());
            (balancer.simple, hash, places, balancer.warmup.is_some())
        });
        let pool = self.connection_pool.map(|pool| (pool.http.h2_upgrade_policy, pool.http.use_client_protocol));
        (tls, balancer, pool, self.outlier_detection.is_some(), self.proxy_protocol, self.retry_budget.is_some())
    }
}
