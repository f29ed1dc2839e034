//! Why a connection ends where no Envoy sees it.

use chainproof_resources::ResourceId;
use itertools::join;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the name {name} does not resolve: no Service of the input has it{hint}")]
    UnknownName { name: String, hint: String },
    #[error("{service} has no port {port}")]
    NoSuchPort { service: String, port: u16 },
    #[error("{service} has no endpoint on port {port}")]
    NoEndpoint { service: String, port: u16 },
    #[error("no gateway of the input serves port {port}")]
    NoGateway { port: u16 },
    #[error("the proxy of {pod} has no listener on port {port}")]
    NoListener { pod: String, port: u16 },
    #[error("it is still being passed on after {hops} proxies, so the routes form a loop")]
    Loop { hops: usize },
    #[error("{pod} takes no HBONE tunnel")]
    NoTunnel { pod: String },
    #[error("ztunnel refuses plain text for {pod}, since {policy} makes port {port} STRICT")]
    PlainText { pod: String, port: u16, policy: ResourceId },
    #[error("ztunnel refuses {client} for {pod}, by rules[{rule}] of {policy}")]
    Denied { pod: String, port: u16, client: String, policy: ResourceId, rule: usize },
    #[error(
        "ztunnel refuses {client} for {pod}, since no rule that it can enforce allows it, in {}",
        join(policies, " or ")
    )]
    NotAllowed { pod: String, port: u16, client: String, policies: Vec<ResourceId> },
}

impl Refusal {
    /// The policies that refuse the connection, if any do.
    pub fn policies(&self) -> &[ResourceId] {
        match self {
            Self::PlainText { policy, .. } | Self::Denied { policy, .. } => std::slice::from_ref(policy),
            Self::NotAllowed { policies, .. } => policies,
            _ => &[],
        }
    }
}
