//! A listener's `tls`, and its Gateway's checks on clients, as the TLS settings of a server (G3, G5, TL5).

use chainproof_resources::{Meta, ServerTls, TlsMode};

use super::cluster::Cluster;
use super::flaw::Flaw;
use super::spec::{GatewaySpec, GroupKind, Listener, ListenerTls, Reference, Validation};

const TERMINATE_MODE: &str = "gateway.istio.io/tls-terminate-mode";
const CIPHER_SUITES: &str = "gateway.istio.io/tls-cipher-suites";
const SECRET: GroupKind = ("", "Secret");
const CONFIG_MAP: GroupKind = ("", "ConfigMap");

/// A listener that has `tls`.
pub(super) struct Secured<'a> {
    pub cluster: &'a Cluster<'a>,
    /// The Gateway or ListenerSet that lists it.
    pub owner: &'a Meta,
    pub gateway: &'a GatewaySpec,
    pub listener: &'a Listener,
    pub tls: &'a ListenerTls,
    /// Where the listener is written.
    pub pointer: &'a str,
}

impl Secured<'_> {
    /// Fails if the listener is dropped. Secrets and ConfigMaps are not read: one that may be named is taken to exist.
    pub fn settings(&self) -> Result<ServerTls, Flaw> {
        if self.tls.mode.as_deref() == Some("Passthrough") {
            return Ok(ServerTls::new(self.passthrough_mode()));
        }
        let asked_mode = match self.option(TERMINATE_MODE) {
            "ISTIO_MUTUAL" => return Ok(ServerTls::new(TlsMode::IstioMutual)),
            "ISTIO_SIMPLE" => {
                return Ok(ServerTls { credential_name: "builtin://".to_owned(), ..ServerTls::new(TlsMode::Simple) });
            }
            "MUTUAL" => Some(TlsMode::Mutual),
            "OPTIONAL_MUTUAL" => Some(TlsMode::OptionalMutual),
            _ => None,
        };
        let routing = self.cluster.routing();
        let mut settings = ServerTls::new(asked_mode.unwrap_or(TlsMode::Simple));
        self.add_certificates(&mut settings)?;
        if let Some(validation) = self.validation() {
            settings.ca_cert_credential_name = self.authority(&validation.ca_certificate_refs)?;
            let lets_others_in =
                routing.insecure_fallback && validation.mode.as_deref() == Some("AllowInsecureFallback");
            match asked_mode.filter(|_| routing.terminate_mode_over_validation) {
                Some(mode) => settings.mode = mode,
                None if lets_others_in => {
                    settings.mode = TlsMode::OptionalMutual;
                    settings.insecure_skip_verify = true;
                }
                None => settings.mode = TlsMode::Mutual,
            }
        }
        if routing.listener_ciphers && !self.option(CIPHER_SUITES).is_empty() {
            settings.cipher_suites = self.option(CIPHER_SUITES).split(',').map(|name| name.trim().to_owned()).collect();
        }
        Ok(settings)
    }

    fn option(&self, key: &str) -> &str {
        self.tls.options.get(key).map_or("", String::as_str)
    }

    fn passthrough_mode(&self) -> TlsMode {
        let labels = &self.owner.manifest.labels;
        let network_port = labels.get("networking.istio.io/gatewayPort").map_or("15443", String::as_str);
        let joins_networks =
            labels.contains_key("topology.istio.io/network") && self.listener.port.to_string() == network_port;
        let asks_for_it = self.option("gateway.istio.io/listener-protocol") == "auto-passthrough";
        if joins_networks || asks_for_it { TlsMode::AutoPassthrough } else { TlsMode::Passthrough }
    }

    fn add_certificates(&self, settings: &mut ServerTls) -> Result<(), Flaw> {
        let name = |to: &Reference| {
            let is_usable =
                to.group_kind(SECRET) == SECRET && self.cluster.written.grants.allow(self.owner, to, SECRET);
            is_usable.then(|| format!("kubernetes-gateway://{}/{}", to.namespace_or(&self.owner.namespace), to.name))
        };
        match &self.tls.certificate_refs.iter().map(name).collect::<Vec<_>>()[..] {
            [Some(first), Some(second)] => settings.credential_names = vec![first.clone(), second.clone()],
            [Some(first)] | [Some(first), None] => settings.credential_name.clone_from(first),
            // The control plane takes the first name even then, and so serves the listener with no Secret.
            [None, Some(_)] => {}
            _ => {
                let help = "name one or two Secrets. One in another namespace needs a ReferenceGrant there";
                return Err(self.dropped("has no certificate that it may use", help));
            }
        }
        Ok(())
    }

    /// What the Gateway asks of the clients of this port, if anything.
    fn validation(&self) -> Option<&Validation> {
        let frontend = &self.gateway.tls.frontend;
        let for_port = frontend.per_port.iter().find(|entry| entry.port == self.listener.port);
        let validation = &for_port.map_or(&frontend.default, |entry| &entry.tls).validation;
        (self.cluster.routing().frontend_validation && !validation.ca_certificate_refs.is_empty()).then_some(validation)
    }

    /// The name by which the proxy asks for the CA of its clients.
    fn authority(&self, references: &[Reference]) -> Result<String, Flaw> {
        let [to] = references else {
            return Err(self.dropped("checks clients against several CAs", "put them in one ConfigMap or Secret"));
        };
        let kind = to.group_kind(("", ""));
        let scheme = match kind {
            CONFIG_MAP => "configmap",
            SECRET => "kubernetes-gateway",
            _ => {
                return Err(self.dropped("checks clients against a CA of another kind", "name a ConfigMap or a Secret"));
            }
        };
        let namespace = to.namespace_or(&self.owner.namespace);
        // The control plane looks for a grant after it has added this suffix.
        let name = format!("{}-cacert", to.name);
        let sought = Reference { name: name.clone(), namespace: to.namespace.clone(), ..Reference::default() };
        if !self.cluster.written.grants.allow(self.owner, &sought, kind) {
            let fault = format!("may not use the CA {namespace}/{} to check clients", to.name);
            let help =
                "add a ReferenceGrant in that namespace, for the whole kind or for the name with -cacert behind it";
            return Err(self.dropped(&fault, help));
        }
        Ok(format!("{scheme}://{namespace}/{name}"))
    }

    fn dropped(&self, fault: &str, help: &'static str) -> Flaw {
        let cause = format!("the listener {} {fault}, and is dropped (G5)", self.listener.name);
        Flaw::new(format!("{}/tls", self.pointer), cause, help)
    }
}
