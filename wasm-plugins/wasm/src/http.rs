//! The tracer as an HTTP filter.

use std::rc::Rc;
use std::time::Duration;

use proxy_wasm::traits::{Context, HttpContext};
use proxy_wasm::types::Action;

use crate::protocol::{self, REQUEST_TRACE, RESPONSE_TRACE, SERVICES_CLUSTER};
use crate::{is_on, with_mark};

const BODY_BYTES: &str = "x-chainproof-body-bytes";
const RESUMED: &str = "x-chainproof-resumed";

pub struct Tracer {
    config: Rc<str>,
    awaits_call: bool,
    awaits_body: bool,
}

impl Tracer {
    pub fn new(config: Rc<str>) -> Self {
        Self { config, awaits_call: false, awaits_body: false }
    }

    fn call_services(&self) -> bool {
        let headers = vec![(":method", "GET"), (":path", "/"), (":authority", SERVICES_CLUSTER)];
        self.dispatch_http_call(SERVICES_CLUSTER, headers, None, vec![], Duration::from_secs(10)).is_ok()
    }

    fn action(&self) -> Action {
        if self.awaits_call || self.awaits_body { Action::Pause } else { Action::Continue }
    }
}

impl Context for Tracer {
    fn on_http_call_response(&mut self, _token: u32, _headers: usize, _body: usize, _trailers: usize) {
        self.awaits_call = false;
        self.set_http_request_header(RESUMED, Some("true"));
        if !self.awaits_body {
            self.resume_http_request();
        }
    }
}

impl HttpContext for Tracer {
    fn on_http_request_headers(&mut self, _count: usize, end_of_stream: bool) -> Action {
        if is_on(&self.config, "response-only") {
            return Action::Continue;
        }
        let trace = with_mark(self.get_http_request_header_bytes(REQUEST_TRACE), &self.config);
        self.set_http_request_header_bytes(REQUEST_TRACE, Some(&trace));
        if is_on(&self.config, "trap") {
            std::process::abort();
        }
        if let Some(status) =
            protocol::early_status(&self.config, |name| self.get_http_request_header_bytes(name).is_some())
        {
            self.send_http_response(status, vec![], None);
            return Action::Pause;
        }
        for (name, value) in protocol::headers_to_set(&self.config) {
            self.set_http_request_header(name, Some(value));
        }
        if is_on(&self.config, "buffer") {
            self.set_http_request_header(BODY_BYTES, Some("0"));
            self.awaits_body = !end_of_stream;
        }
        self.awaits_call = is_on(&self.config, "pause") && self.call_services();
        self.action()
    }

    fn on_http_request_body(&mut self, size: usize, end_of_stream: bool) -> Action {
        if self.awaits_body && end_of_stream {
            self.awaits_body = false;
            self.set_http_request_header(BODY_BYTES, Some(&size.to_string()));
        }
        self.action()
    }

    fn on_http_response_headers(&mut self, _count: usize, _end_of_stream: bool) -> Action {
        let trace = with_mark(self.get_http_response_header_bytes(RESPONSE_TRACE), &self.config);
        self.set_http_response_header_bytes(RESPONSE_TRACE, Some(&trace));
        Action::Continue
    }
}

/// What the module does when it is loaded as an ordinary plugin, which makes it a sample of a user's own module.
pub struct Unconfigured;

impl Context for Unconfigured {}

impl HttpContext for Unconfigured {
    fn on_http_response_headers(&mut self, _count: usize, _end_of_stream: bool) -> Action {
        self.set_http_response_header("x-chainproof-module", Some("ran"));
        Action::Continue
    }
}
