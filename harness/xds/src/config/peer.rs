//! Who a connection comes from.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The client's workload identity and its address.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Peer {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Default: `default`, as for a pod that names none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_account: Option<String>,
    /// Default: the mesh's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trust_domain: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ip: Option<IpAddr>,
}

/// The namespace of a client that states no identity. It is meant to be one that no policy names.
const STRANGER: &str = "chainproof";

impl Peer {
    pub fn has_identity(&self) -> bool {
        self.namespace.is_some()
    }

    /// Takes from another the identity, as a whole, and the address, where this one leaves them open.
    pub fn or(self, other: Self) -> Self {
        let ip = self.ip.or(other.ip);
        let states_any = self.has_identity() || self.service_account.is_some() || self.trust_domain.is_some();
        let identity = if states_any { self } else { other };
        Self { ip, ..identity }
    }

    pub fn check(&self) -> Result<(), String> {
        let parts = [
            ("namespace", &self.namespace),
            ("service account", &self.service_account),
            ("trust domain", &self.trust_domain),
        ];
        for (what, name) in parts {
            let Some(name) = name else { continue };
            let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
            if !(1..=253).contains(&name.len()) || !name.chars().all(is_allowed) {
                return Err(format!("`{name}` is not the name of a {what}"));
            }
            if !self.has_identity() {
                return Err(format!("a client with a {what} needs a namespace too"));
            }
        }
        Ok(())
    }

    /// The SPIFFE ID on its certificate.
    pub fn principal(&self, mesh_trust_domain: &str) -> String {
        let trust_domain = self.trust_domain.as_deref().unwrap_or(mesh_trust_domain);
        format!("spiffe://{trust_domain}/ns/{}/sa/{}", self.namespace.as_deref().unwrap_or(STRANGER), self.account())
    }

    fn account(&self) -> &str {
        self.service_account.as_deref().unwrap_or("default")
    }
}

/// An identity, as `NAMESPACE`, as `NAMESPACE/ACCOUNT`, or as a policy's `principals` spell it.
impl FromStr for Peer {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let steps: Vec<_> = written.trim_start_matches("spiffe://").split('/').collect();
        let (trust_domain, namespace, account) = match steps[..] {
            [namespace] => (None, namespace, None),
            [namespace, account] => (None, namespace, Some(account)),
            [trust_domain, "ns", namespace, "sa", account] => (Some(trust_domain), namespace, Some(account)),
            _ => return Err("write it as NAMESPACE/ACCOUNT, or TRUST_DOMAIN/ns/NAMESPACE/sa/ACCOUNT".to_owned()),
        };
        let peer = Self {
            namespace: Some(namespace.to_owned()),
            service_account: account.map(str::to_owned),
            trust_domain: trust_domain.map(str::to_owned),
            ip: None,
        };
        peer.check()?;
        Ok(peer)
    }
}

/// Only what is stated.
impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let identity = self.namespace.as_ref().map(|namespace| match &self.trust_domain {
            Some(trust_domain) => format!("{trust_domain}/ns/{namespace}/sa/{}", self.account()),
            None => format!("{namespace}/{}", self.account()),
        });
        let parts = identity.into_iter().chain(self.ip.map(|ip| ip.to_string()));
        f.write_str(&itertools::join(parts, " at "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_an_identity_gives_its_principal() {
        let cases = [
            ("shop", Ok("spiffe://mesh.test/ns/shop/sa/default")),
            ("shop/cart", Ok("spiffe://mesh.test/ns/shop/sa/cart")),
            ("other.test/ns/shop/sa/cart", Ok("spiffe://other.test/ns/shop/sa/cart")),
            ("spiffe://other.test/ns/shop/sa/cart", Ok("spiffe://other.test/ns/shop/sa/cart")),
            ("shop/", Err("`` is not the name of a service account")),
            ("shop/ca rt", Err("`ca rt` is not the name of a service account")),
        ];
        for (written, expected) in cases {
            let principal = written.parse().map(|peer: Peer| peer.principal("mesh.test"));
            assert_eq!(principal.as_deref().map_err(String::as_str), expected, "{written}");
        }
    }

    #[test]
    fn an_identity_is_inherited_whole_and_apart_from_the_address() {
        let ip = "10.0.0.1".parse().ok();
        let default = Peer { ip, ..Peer::from_str("shop/cart").unwrap() };
        assert_eq!(Peer::from_str("pay").unwrap().or(default.clone()).to_string(), "pay/default at 10.0.0.1");
        let moved = Peer { ip: "::1".parse().ok(), ..Peer::default() };
        assert_eq!(moved.or(default).to_string(), "shop/cart at ::1");
        assert!(Peer { service_account: Some("cart".into()), ..Peer::default() }.check().is_err());
    }
}
