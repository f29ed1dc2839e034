//! What Higress's controller serves, and for which gateway (H53).

use chainproof_resources::{Kind, Labels, Meta};

const SELECTOR_KEY: &str = "higress";

/// The defaults are the chart's.
#[derive(PartialEq)]
pub struct Controller {
    /// `None` while the input does not show the install. An empty one stands for every class.
    pub(super) ingress_class: Option<String>,
    /// Empty for all.
    pub(super) watched_namespace: String,
    pub(super) selector_key: String,
    pub(super) selector_value: Option<String>,
    pub(super) gateway_name: String,
    pub(crate) gateway_class: String,
    pub(crate) ports: Ports,
    pub(super) serves_gateway_api: bool,
}

/// Those on which the hosts of Ingresses are served.
#[derive(Clone, Copy, PartialEq)]
pub struct Ports {
    pub http: u16,
    pub https: u16,
}

impl Default for Controller {
    fn default() -> Self {
        Self {
            ingress_class: None,
            watched_namespace: String::new(),
            selector_key: SELECTOR_KEY.to_owned(),
            selector_value: None,
            gateway_name: "higress-gateway".to_owned(),
            gateway_class: "higress".to_owned(),
            ports: Ports { http: 80, https: 443 },
            serves_gateway_api: true,
        }
    }
}

impl Controller {
    pub fn http_port(&self) -> u16 {
        self.ports.http
    }

    /// The labels of the gateway's pods (C6).
    pub fn gateway_labels(&self, root_namespace: &str) -> Labels {
        let mut labels = self.selector(root_namespace);
        labels.insert("app".to_owned(), self.gateway_name.clone());
        labels
    }

    /// That of the plugins and Gateways that it makes.
    pub(crate) fn selector(&self, root_namespace: &str) -> Labels {
        let value = self.selector_value.clone().unwrap_or_else(|| format!("{root_namespace}-{}", self.gateway_name));
        [(self.selector_key.clone(), value)].into_iter().filter(|(key, _)| !key.is_empty()).collect()
    }

    /// Until the input shows the install, any gateway in it is taken for the controller's.
    pub(crate) fn ingress_selector(&self, root_namespace: &str) -> Labels {
        if self.ingress_class.is_some() { self.selector(root_namespace) } else { Labels::new() }
    }

    /// The `controllerName` of its GatewayClass.
    pub(crate) fn gateway_controller(&self) -> String {
        match self.gateway_class.as_str() {
            "higress" => "higress.io/gateway-controller".to_owned(),
            other => format!("higress.io/gateway-controller-{other}"),
        }
    }

    /// Whether it is an Ingress that becomes routes (H2).
    pub(crate) fn serves(&self, meta: &Meta) -> bool {
        meta.kind == Kind::Ingress && self.takes_class_of(meta) && self.watches(&meta.namespace)
    }

    pub(super) fn takes_class_of(&self, ingress: &Meta) -> bool {
        let class = ingress.manifest.ingress_class().unwrap_or_default();
        match self.ingress_class.as_deref() {
            None => ["higress", "nginx", ""].contains(&class),
            Some("") => true,
            Some("nginx") => ["nginx", ""].contains(&class),
            Some(own) => class == own,
        }
    }

    pub(super) fn watches(&self, namespace: &str) -> bool {
        self.watched_namespace.is_empty() || self.watched_namespace == namespace
    }
}
