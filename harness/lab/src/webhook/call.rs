//! One call to a webhook, and the checks on its reply.

use std::fmt;
use std::time::Duration;

use chainproof_model::plan::Proxy;
use chainproof_source::limits::WEBHOOK_REPLY_BYTES;
use chainproof_text::with_causes;
use chainproof_xds::proto;
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Resources {
    Listeners,
    Clusters,
    Routes,
}

impl Resources {
    pub const ALL: [Self; 3] = [Self::Listeners, Self::Clusters, Self::Routes];

    fn message(self) -> &'static str {
        [proto::LISTENER, proto::CLUSTER, proto::ROUTE_CONFIGURATION][self as usize]
    }
}

impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["listeners", "clusters", "routes"][*self as usize])
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum CallError {
    #[error("{}", with_causes(.0))]
    Transfer(#[from] reqwest::Error),
    #[error("it answered {0}")]
    Status(reqwest::StatusCode),
    #[error("its reply is past the limit of {} MB", WEBHOOK_REPLY_BYTES >> 20)]
    TooLarge,
    #[error("its reply is not JSON: {0}")]
    NotJson(#[from] serde_json::Error),
    #[error("its reply has no list `{0}`")]
    NoList(String),
    #[error("item {0} of its reply is invalid: {1}")]
    Invalid(usize, proto::ParseError),
}

pub(super) struct Caller<'a> {
    client: reqwest::Client,
    base: &'a str,
    proxy: &'a Proxy,
}

impl<'a> Caller<'a> {
    pub fn new(base: &'a str, proxy: &'a Proxy, timeout: Duration) -> reqwest::Result<Self> {
        crate::observe::install_provider();
        let mut builder =
            reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).timeout(timeout);
        if base.starts_with("http:") {
            // Loading the system's certificates takes longer than a whole scenario.
            builder = builder.tls_certs_only([]);
        }
        Ok(Self { client: builder.build()?, base, proxy })
    }

    pub async fn call(&self, kind: Resources, generated: &[Value]) -> Result<Vec<Value>, CallError> {
        let mut request = self.client.post(self.base).json(&json!({kind.to_string(): generated})).build()?;
        if let Ok(mut path) = request.url_mut().path_segments_mut() {
            path.pop_if_empty().extend(["v1", &kind.to_string(), &self.proxy.cluster(), &self.proxy.node_id()]);
        }
        let mut response = self.client.execute(request).await?;
        if !response.status().is_success() {
            return Err(CallError::Status(response.status()));
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            body.extend(chunk);
            if body.len() > WEBHOOK_REPLY_BYTES {
                return Err(CallError::TooLarge);
            }
        }
        let reply: Value = serde_json::from_slice(&body)?;
        let items = reply[kind.to_string()].as_array().ok_or_else(|| CallError::NoList(kind.to_string()))?;
        let validate = |(index, item)| {
            let read =
                proto::normalize(kind.message(), item, &|_| true).map_err(|error| CallError::Invalid(index, error))?;
            read.unknown.into_iter().next().map_or(Ok(read.value), |unknown| Err(CallError::Invalid(index, unknown)))
        };
        items.iter().enumerate().map(validate).collect()
    }
}
