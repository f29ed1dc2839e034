//! Whether one condition of an AuthorizationPolicy holds for a connection or a request.

use std::net::{IpAddr, SocketAddr};

use chainproof_planner::config::Peer;
use chainproof_resources::{Attribute, Condition};
use ipnet::IpNet;

/// What the server's side knows.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    /// With an identity only if it showed one.
    pub client: &'a Peer,
    pub trust_domain: &'a str,
    pub destination: SocketAddr,
    /// `None` below HTTP.
    pub request: Option<&'a RequestHead>,
}

#[derive(Clone, Debug)]
pub struct RequestHead {
    pub method: String,
    pub authority: String,
    pub path: String,
}

impl Facts<'_> {
    /// `None` if these facts do not say. `namespace` is the policy's.
    pub fn meet(&self, condition: &Condition, namespace: &str) -> Option<bool> {
        let has_any = |values: &[String]| {
            values
                .iter()
                .try_fold(false, |found, value| Some(found | self.has(&condition.attribute, value, namespace)?))
        };
        Some((has_any(&condition.values)? || condition.values.is_empty()) && !has_any(&condition.not_values)?)
    }

    fn has(&self, attribute: &Attribute, value: &str, policy_namespace: &str) -> Option<bool> {
        let is_in_range = |address: IpAddr| {
            value.parse::<IpNet>().map_or(value.parse() == Ok(address), |range| range.contains(&address))
        };
        Some(match attribute {
            Attribute::DestinationIp => is_in_range(self.destination.ip()),
            Attribute::SourceIp => self.client.ip.is_some_and(is_in_range),
            Attribute::ServiceAccount if !value.contains('/') => {
                self.value_of(attribute)? == format!("{policy_namespace}/{value}")
            }
            Attribute::Host => {
                matches_text(&value.to_ascii_lowercase(), &self.value_of(attribute)?.to_ascii_lowercase())
            }
            Attribute::Path if value.contains("{*") => return None,
            _ => matches_text(value, &self.value_of(attribute)?),
        })
    }

    /// Empty for the identity of a client that has none.
    pub fn value_of(&self, attribute: &Attribute) -> Option<String> {
        let Peer { namespace, service_account, ip, .. } = self.client;
        let identity = namespace.as_deref().zip(service_account.as_deref());
        let of_identity = |write: &dyn Fn(&str, &str) -> String| {
            identity.map(|(namespace, account)| write(namespace, account)).unwrap_or_default()
        };
        Some(match attribute {
            Attribute::Port => self.destination.port().to_string(),
            Attribute::DestinationIp => self.destination.ip().to_string(),
            Attribute::SourceIp => ip.as_ref()?.to_string(),
            Attribute::Namespace => of_identity(&|namespace, _| namespace.to_owned()),
            Attribute::ServiceAccount => of_identity(&|namespace, account| format!("{namespace}/{account}")),
            Attribute::Principal => {
                of_identity(&|namespace, account| format!("{}/ns/{namespace}/sa/{account}", self.trust_domain))
            }
            Attribute::Method => self.request?.method.clone(),
            Attribute::Host => self.request?.authority.clone(),
            Attribute::Path => self.request?.path.split('?').next()?.to_owned(),
            _ => return None,
        })
    }
}

/// A `*` stands for any start or any end, and alone for any text that is not empty.
fn matches_text(pattern: &str, text: &str) -> bool {
    match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(""), _) => !text.is_empty(),
        (Some(suffix), _) => text.ends_with(suffix),
        (None, Some(prefix)) => text.starts_with(prefix),
        (None, None) => pattern == text,
    }
}
