//! What Envoy did with one request.

use std::collections::HashMap;

use bytes::Bytes;
use chainproof_resources::names::{ROUTER, short};
use hyper::HeaderMap;
use serde::Serialize;

use super::{Received, Replayed, Traffic};
use crate::client::{Trace, header_text};
use crate::instrument::{Legend, Marked, RbacAction, headers, protocol};
use crate::{CodeError, Need};

/// Nothing here comes from the plan.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Observation {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    #[serde(rename = "closed", skip_serializing_if = "std::ops::Not::not")]
    pub is_closed: bool,
    /// A connection manager with no HTTP filter never answers, so it gets no request.
    #[serde(rename = "unsent", skip_serializing_if = "std::ops::Not::not")]
    pub is_unsent: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filter_chain: Option<String>,
    pub network: Vec<String>,
    pub http: Vec<String>,
    pub response: Vec<String>,
    /// The HTTP filters that each body came to. Both are empty unless the request's script asks for them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub body_order: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub response_body_order: Vec<String>,
    /// For each of `network` and then of `http`.
    #[serde(skip)]
    pub rbac_actions: Vec<Option<RbacAction>>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub route: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cluster: String,
    /// The clusters and their weights, if `cluster` is only the heaviest of several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub split: Option<String>,
    /// The tries before the one that all else here is about.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replayed: Vec<Replayed>,
    /// The buffer limits that plugins set last, for the request and for the response.
    #[serde(skip)]
    pub asked_limits: Vec<u32>,
    /// Whether Envoy broke off the response's body. Known only if the request's script keeps bodies.
    #[serde(skip)]
    pub is_body_cut: bool,
    /// What would have borne on it, but for an Envoy that the user chose and that is too old.
    #[serde(skip)]
    pub unmet: Option<Need>,
    /// The filter that let the request's headers pass, and then answered on its body or on the response.
    #[serde(skip)]
    pub late_answerer: Option<String>,
    /// Envoy's response code details, such as `via_upstream`. Those of `rbac` name the policy.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub details: String,
    /// The client's identity, if Envoy saw one.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub principal: String,
    /// How the users' Lua and Wasm failed.
    #[serde(rename = "errors", skip_serializing_if = "Vec::is_empty")]
    pub code_errors: Vec<CodeError>,
    /// What they logged of their own accord, as a warning or worse.
    #[serde(rename = "logs", skip_serializing_if = "Vec::is_empty")]
    pub code_logs: Vec<String>,
    #[serde(skip)]
    pub response_headers: HeaderMap,
    /// The last attempt.
    #[serde(skip)]
    pub upstream_request: Option<Received>,
    /// Empty unless the request's script keeps bodies.
    #[serde(skip)]
    pub response_body: Bytes,
    #[serde(skip)]
    pub traffic: Traffic,
}

/// How a request ended, without the filters that it passed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct RequestOutcome {
    /// `None` for a TCP connection, and for one that Envoy closed.
    pub status: Option<u16>,
    pub answered_by: Option<String>,
    pub route: Option<String>,
    pub cluster: Option<String>,
}

impl Observation {
    /// `chain_labels` holds the chains of each listener version, by its stamp.
    pub(crate) fn read(trace: Trace, legend: &Legend, chain_labels: &HashMap<String, Vec<String>>) -> Self {
        let header = |name| header_text(&trace.headers, name);
        let names = |marks: &[&Marked]| Vec::from_iter(marks.iter().map(|marked| marked.name.clone()));
        let label =
            |(version, index): (&str, &str)| chain_labels.get(version)?.get(index.parse::<usize>().ok()?).cloned();
        let network = legend.read(&trace.connection.marks, "");
        let http = legend.read(&header(protocol::REQUEST_TRACE), &header(headers::WASM_MARKS));
        let mut response = legend.read(&header(protocol::RESPONSE_TRACE), "");
        // An early reply passes the router's probe, but the router has no part in a response that it did not start.
        response.retain(|marked| marked.name != ROUTER || http.contains(marked));
        let details = header(headers::DETAILS);
        let late_answerer = http.last().and_then(|last| {
            let replier = header(headers::REPLIER);
            // The connection manager itself replies, for example, to a body that outgrows its buffer.
            let is_managers = replier.is_empty() && last.name == ROUTER && !["", "via_upstream"].contains(&&*details);
            let name = if is_managers { &network.last()?.name } else { legend.own_names.get(&replier)? };
            (*name != last.name).then(|| name.clone())
        });
        let traffic = Traffic::read(&trace);
        Self {
            status: trace.status,
            is_closed: trace.is_closed,
            is_unsent: false,
            filter_chain: trace.connection.stamp.split_once('.').and_then(label),
            rbac_actions: network.iter().chain(&http).map(|marked| marked.rbac_action).collect(),
            network: names(&network),
            http: names(&http),
            response: names(&response),
            body_order: Vec::new(),
            response_body_order: Vec::new(),
            route: header(headers::ROUTE),
            cluster: trace.connection.cluster,
            split: legend.read(&header(headers::SPLIT), "").pop().map(|split| split.name.clone()),
            replayed: Replayed::all_in(&header(headers::REPLAYED)),
            asked_limits: headers::LIMITS.into_iter().filter_map(|name| header(name).parse().ok()).collect(),
            is_body_cut: trace.is_body_cut,
            unmet: None,
            late_answerer,
            details,
            principal: header(headers::PRINCIPAL),
            code_errors: Vec::new(),
            code_logs: Vec::new(),
            upstream_request: traffic.attempts.last().cloned(),
            traffic,
            response_body: trace.body,
            response_headers: trace.headers,
        }
    }

    /// `lines` are those that the filters logged during the request.
    pub(crate) fn read_body_marks(&mut self, lines: &[String], legend: &Legend) {
        let names = |body: protocol::BodyMark| {
            let marks = itertools::join(lines.iter().filter_map(|line| line.strip_prefix(body.line)), " ");
            Vec::from_iter(legend.read(&marks, "").into_iter().map(|marked| marked.name.clone()))
        };
        self.body_order = names(protocol::REQUEST_BODY);
        self.response_body_order = names(protocol::RESPONSE_BODY);
        // As for the headers, the router has no part in a response that it did not start.
        self.response_body_order.retain(|name| name != ROUTER || self.http.contains(name));
    }

    /// What the client and the server of a path saw. Each hop has its own filters.
    pub(crate) fn of_ends(trace: Trace) -> Self {
        Self::read(trace, &Legend::default(), &HashMap::new())
    }

    /// The filter whose reply the client got: the router when that is the upstream's.
    pub fn answered_by(&self) -> Option<&str> {
        self.late_answerer.as_ref().or(self.http.last()).or(self.network.last()).map(String::as_str)
    }

    /// The cluster whose endpoint took the request or the connection, if one did.
    pub fn reached_cluster(&self) -> Option<&str> {
        let is_forwarded = match self.status {
            Some(_) => self.details == "via_upstream",
            None => !self.is_closed && !self.is_unsent,
        };
        is_forwarded.then_some(&self.cluster)
    }

    /// Which `rbac` answered, if one did.
    pub fn rbac_action(&self) -> Option<RbacAction> {
        if self.late_answerer.is_some() { None } else { *self.rbac_actions.last()? }
    }

    pub fn outcome(&self) -> RequestOutcome {
        let stated = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        RequestOutcome {
            status: self.status,
            answered_by: self.answered_by().map(str::to_owned),
            route: stated(&self.route),
            cluster: stated(&self.cluster),
        }
    }

    /// The network and the HTTP filters reached, by their short names, with each `rbac` told from its namesakes.
    pub fn labels(&self) -> [Vec<String>; 2] {
        let mut actions = self.rbac_actions.iter();
        let mut label = |name: &String| match actions.next() {
            Some(Some(action)) => format!("{} ({})", short(name), action.word()),
            _ => short(name).to_owned(),
        };
        [&self.network, &self.http].map(|names| names.iter().map(&mut label).collect())
    }

    /// A header as the upstream got it, `:method`, `:path` and `:authority` included.
    pub fn upstream_header(&self, name: &str) -> Option<String> {
        let lines = self.upstream_request.as_ref()?.header(name);
        (!lines.is_empty()).then(|| lines.join(","))
    }

    /// Headers and bodies hold on to the buffers of the connection, which a long run cannot afford to keep.
    pub fn forget_headers(&mut self) {
        self.response_headers = HeaderMap::new();
        self.response_body = Bytes::new();
        if let Some(last) = &mut self.upstream_request {
            last.headers = HeaderMap::new();
            last.body = Bytes::new();
        }
        self.traffic.attempts = Vec::new();
        self.traffic.calls = Vec::new();
        self.traffic.trailers = HeaderMap::new();
    }
}
