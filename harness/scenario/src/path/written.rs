//! Reads a request that has a `client` and a `url`.

use chainproof_observe::error::Result;
use chainproof_observe::path::{Scheme, Url};

use crate::file::Scenario;
use crate::format;
use crate::stage::PathCase;

/// The keys here and below are JSON Pointers from the request on.
const ONLY_ON_A_PATH: [&str; 6] =
    ["client", "server_certificate", "expect/reached", "expect/served_by", "expect/via", "expect/stopped_by"];
const GIVEN_BY_THE_URL: [&str; 2] = ["path", "port"];
const OF_ONE_PROXY: [&str; 3] = ["expect/exact_order", "expect/exact_network_order", "expect/filter_chain"];
const NEEDING_A_SERVER: [&str; 5] = [
    "expect/served_by",
    "expect/upstream_protocol",
    "expect/upstream_headers",
    "expect/upstream_body",
    "expect/streamed",
];
const NEEDING_HTTP: [&str; 28] = [
    "method",
    "headers",
    "body",
    "token",
    "gzip",
    "upstream",
    "upstreams",
    "expect/status",
    "expect/route",
    "expect/response_order",
    "expect/response_absent",
    "expect/body_order",
    "expect/body_absent",
    "expect/response_body_order",
    "expect/response_body_absent",
    "expect/response_headers",
    "expect/response_body",
    "expect/upstream_headers",
    "expect/upstream_body",
    "expect/response_trailers",
    "expect/protocol",
    "expect/upstream_protocol",
    "expect/grpc_status",
    "expect/attempts",
    "expect/calls",
    "expect/streamed",
    "expect/mirrors",
    "expect/shares",
];

impl Scenario {
    /// `None` for a request to the scenario's one proxy.
    pub(crate) fn path_case(&self, written: &format::Request, pointer: &str) -> Result<Option<PathCase>> {
        let Some(url) = &written.url else {
            self.refuse_keys(pointer, &ONLY_ON_A_PATH, "is for a path: give the request a `client` and a `url`")?;
            return Ok(None);
        };
        let invalid_url = |cause: String| self.invalid(&format!("{pointer}/url"), cause);
        let url: Url = url.parse().map_err(invalid_url)?;
        let needs_client = || invalid_url("`url` needs a `client`: a workload, a set of them, or `outside`".to_owned());
        let clients = written.client.clone().ok_or_else(needs_client)?;
        self.refuse_contradictions(written, &url, pointer)?;

        let mut case = self.request_case(written, pointer)?;
        let request = &mut case.request;
        request.path = url.path.clone();
        if written.name.is_none() {
            case.name = if url.scheme == Scheme::Tcp { url.to_string() } else { format!("{} {url}", request.method) };
        }
        Ok(Some(PathCase { case, clients, url, pointer: pointer.to_owned() }))
    }

    fn refuse_contradictions(&self, written: &format::Request, url: &Url, pointer: &str) -> Result<()> {
        self.refuse_keys(pointer, &GIVEN_BY_THE_URL, "is a part of the `url`: write it there")?;
        self.refuse_keys(pointer, &OF_ONE_PROXY, "is about one proxy, and a path may cross several")?;
        if written.protocol.is_some_and(|protocol| !protocol.suits(url.scheme)) {
            self.refuse_keys(pointer, &["protocol"], &format!("contradicts the {}:// of the `url`", url.scheme))?;
        }
        if url.scheme == Scheme::Tcp {
            self.refuse_keys(pointer, &NEEDING_HTTP, "is about HTTP, but the `url` starts with tcp://")?;
        }
        let expect = &written.expect;
        match expect.reached {
            Some(true) => self.refuse_keys(pointer, &["expect/stopped_by"], "contradicts `reached: true`")?,
            Some(false) => self.refuse_keys(pointer, &NEEDING_A_SERVER, "contradicts `reached: false`")?,
            None => {}
        }
        if expect.stopped_by.is_some() {
            self.refuse_keys(pointer, &NEEDING_A_SERVER, "contradicts `stopped_by`")?;
        }
        if expect.closed == Some(true) {
            self.refuse_keys(pointer, &["expect/status"], "contradicts `closed: true`")?;
        }
        Ok(())
    }

    /// Fails at the first of the keys that the request has.
    fn refuse_keys(&self, request: &str, keys: &[&str], cause: &str) -> Result<()> {
        for key in keys {
            let pointer = format!("{request}/{key}");
            if self.document.value().pointer(&pointer).is_some_and(|value| !value.is_null()) {
                let name = key.trim_start_matches("expect/");
                return Err(self.invalid(&pointer, format!("`{name}` {cause}")));
            }
        }
        Ok(())
    }
}
