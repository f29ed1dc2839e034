//! What is expected of the requests that a server got: the attempts at the upstream, and the calls of filters.

use std::collections::BTreeMap;

use chainproof_observe::instrument::is_service_of;
use chainproof_observe::{Received, Request, error};
use chainproof_source::{Location, Text};
use chainproof_text::some_of;
use serde::Deserialize;

use super::expected_body::{ExpectedBody, content};
use super::expected_headers::{ExpectedHeaders, Message, wrong_headers};
use crate::file::Scenario;
use crate::shapes::by_shape;

/// A failure lists no more requests than this.
const LISTED_REQUESTS: usize = 5;

#[derive(Clone, PartialEq, schemars::JsonSchema)]
#[schemars(untagged)]
pub enum ExpectedRequests {
    /// How many came.
    Count(usize),
    /// Just one came, and it was so.
    One(RequestRules),
    /// All that came, in their order.
    Each(Vec<ExpectedRequest>),
}

by_shape!(ExpectedRequests, "a number, a request, or a list of requests", {count => Count, map => One, list => Each});

#[derive(Clone, PartialEq, schemars::JsonSchema)]
#[schemars(untagged)]
pub enum ExpectedRequest {
    /// The service that it went to.
    To(String),
    Rules(RequestRules),
}

by_shape!(ExpectedRequest, "a service, or a map", {text => To, map => Rules});

#[derive(Clone, Default, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RequestRules {
    /// The one that it went to: its host, `host:port` or cluster.
    service: Option<String>,
    method: Option<Text>,
    /// With its query.
    path: Option<String>,
    headers: ExpectedHeaders,
    body: ExpectedBody,
}

fn wrong_service(expected: &str, got: &Received) -> Option<String> {
    let cluster = if got.cluster.is_empty() { "no HTTP cluster" } else { &got.cluster };
    (!is_service_of(expected, &got.cluster)).then(|| format!("it should go to {expected}, but went to {cluster}"))
}

impl RequestRules {
    fn faults(&self, got: &Received, request: &Request) -> Vec<String> {
        let mut faults = Vec::from_iter(self.service.as_ref().and_then(|service| wrong_service(service, got)));
        if let Some(Text(method)) = self.method.as_ref().filter(|method| !method.0.eq_ignore_ascii_case(&got.method)) {
            faults.push(format!("its method should be {method}, but is {}", got.method));
        }
        if let Some(path) = self.path.as_ref().filter(|path| **path != got.path) {
            faults.push(format!("its path should be `{path}`, but is `{}`", got.path));
        }
        faults.extend(wrong_headers(&self.headers, |name| got.header(name)).iter().map(ToString::to_string));
        let of_body = self.body.faults(|| content(&got.headers, &got.body, request));
        faults.extend(of_body.into_iter().map(|fault| format!("its body {fault}")));
        faults
    }
}

impl ExpectedRequests {
    pub(super) fn count(&self) -> usize {
        match self {
            Self::Count(count) => *count,
            Self::One(_) => 1,
            Self::Each(each) => each.len(),
        }
    }

    /// Where there are as many as expected, the faults of each, with its index. `request` is the client's.
    pub(super) fn faults(&self, got: &[&Received], request: &Request) -> Vec<(usize, String)> {
        let of_one = |index: usize, got| match self {
            Self::Count(_) => Vec::new(),
            Self::One(rules) => rules.faults(got, request),
            Self::Each(each) => match &each[index] {
                ExpectedRequest::To(service) => Vec::from_iter(wrong_service(service, got)),
                ExpectedRequest::Rules(rules) => rules.faults(got, request),
            },
        };
        let got = got.iter().take(self.count()).enumerate();
        got.flat_map(|(index, got)| of_one(index, got).into_iter().map(move |fault| (index, fault))).collect()
    }
}

/// To follow a count of them.
pub(super) fn listed(got: &[&Received]) -> String {
    let line = |got: &&Received| match got.cluster.as_str() {
        "" => format!("{} {}", got.method, got.path),
        cluster => format!("{} {} to {cluster}", got.method, got.path),
    };
    if got.is_empty() {
        String::new()
    } else {
        format!(": {}", some_of(&Vec::from_iter(got.iter().map(line)), LISTED_REQUESTS))
    }
}

impl Scenario {
    /// Checks them and reads their files. Each service that they name is added to `named`.
    pub(super) fn prepare_requests(
        &self,
        expected: &mut ExpectedRequests,
        named: &mut BTreeMap<String, Location>,
        pointer: &str,
    ) -> error::Result<()> {
        match expected {
            ExpectedRequests::Count(_) => Ok(()),
            ExpectedRequests::One(rules) => self.prepare_request(rules, named, pointer),
            ExpectedRequests::Each(each) => each.iter_mut().zip(0..).try_for_each(|(one, index)| {
                let pointer = format!("{pointer}/{index}");
                match one {
                    ExpectedRequest::To(service) => _ = named.insert(service.clone(), self.document.locate(&pointer)),
                    ExpectedRequest::Rules(rules) => self.prepare_request(rules, named, &pointer)?,
                }
                Ok(())
            }),
        }
    }

    fn prepare_request(
        &self,
        rules: &mut RequestRules,
        named: &mut BTreeMap<String, Location>,
        pointer: &str,
    ) -> error::Result<()> {
        named.extend(
            rules.service.clone().map(|service| (service, self.document.locate(&format!("{pointer}/service")))),
        );
        self.check_header_names(&rules.headers, Message::Request, &format!("{pointer}/headers"))?;
        self.prepare_body(&mut rules.body, &format!("{pointer}/body"))
    }
}
