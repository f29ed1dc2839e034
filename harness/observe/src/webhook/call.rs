//! One call to a webhook, and the checks on its reply.

use std::fmt;

use chainproof_mesh::Proxy;
use chainproof_source::limits::WEBHOOK_REPLY_BYTES;
use chainproof_xds::proto;
use serde_json::{Value, json};

use super::transport::{Client, PostError};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Resources {
    Listeners,
    Clusters,
    Routes,
}

impl Resources {
    pub const ALL: [Self; 3] = [Self::Listeners, Self::Clusters, Self::Routes];

    fn message(self) -> &'static str {
        match self {
            Self::Listeners => proto::LISTENER,
            Self::Clusters => proto::CLUSTER,
            Self::Routes => proto::ROUTE_CONFIGURATION,
        }
    }
}

impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Listeners => "listeners",
            Self::Clusters => "clusters",
            Self::Routes => "routes",
        })
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum CallError {
    #[error(transparent)]
    Post(#[from] PostError),
    #[error("its reply is not JSON: {0}")]
    NotJson(#[from] serde_json::Error),
    #[error("its reply has no list `{0}`")]
    NoList(String),
    #[error("item {0} of its reply is invalid: {1}")]
    Invalid(usize, proto::ParseError),
}

pub(super) async fn call(
    client: &Client,
    proxy: &Proxy,
    kind: Resources,
    generated: &[Value],
) -> Result<Vec<Value>, CallError> {
    let list = kind.to_string();
    let request = json!({&list: generated}).to_string();
    let body = client.post(&["v1", &list, &proxy.cluster(), &proxy.node_id()], request, WEBHOOK_REPLY_BYTES).await?;
    let reply: Value = serde_json::from_slice(&body)?;
    let items = reply[&list].as_array().ok_or(CallError::NoList(list))?;
    let validate = |(index, item)| {
        let read =
            proto::normalize(kind.message(), item, &|_| true).map_err(|error| CallError::Invalid(index, error))?;
        read.unknown.into_iter().next().map_or(Ok(read.value), |unknown| Err(CallError::Invalid(index, unknown)))
    };
    items.iter().enumerate().map(validate).collect()
}
