//! Stands beside a `custom_response` filter, and does what its redirect policies do on Higress's Envoy.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use crate::Filter;
use crate::body::{BodyCopy, ForwardedBody};
use crate::envoy::{Headers, Metadata, Stream};
use crate::fork::{self, Action, Fallback, HeaderEdit, Policy, Progress, Replayed, Response, Settings, Verdict, Words};

/// Takes the [`Progress`] to the new stream. A module can write nothing else that outlasts the old one.
const PROGRESS_HEADER: &str = "x-chainproof-fallback";

pub struct FallbackFilter {
    settings: Arc<Settings>,
    progress: RefCell<Option<Progress>>,
    host: RefCell<String>,
    /// As the client sent it.
    body: BodyCopy,
    /// Whether Higress's router would keep the body that it forwards.
    router_keeps_body: Cell<bool>,
    is_local_reply: Cell<bool>,
}

impl FallbackFilter {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self {
            settings,
            progress: RefCell::default(),
            host: RefCell::default(),
            body: BodyCopy::default(),
            router_keeps_body: Cell::new(false),
            is_local_reply: Cell::new(false),
        }
    }

    /// `None` if the request has no route.
    fn of_route(&self, stream: &Stream) -> Option<Fallback> {
        stream.cluster_name();
        Fallback::from_text(&stream.metadata(Metadata::Route, &self.settings.filter_name)?)
    }

    /// Points the request where the policy says, and gives whether it can be sent there.
    fn redirect(&self, stream: &Stream, progress: &Progress) -> bool {
        if !self.body.is_whole.get() {
            return false;
        }
        let set = |name: &str, value: &Option<String>| {
            value.iter().for_each(|value| stream.set_header(Headers::Request, name, value));
        };
        if let Some(target) = &progress.policy.target {
            set(":scheme", &target.scheme);
            set(":authority", &target.host);
            set(":path", &target.path);
        } else {
            stream.set_header(Headers::Request, ":authority", &progress.original_host);
            set(":path", &stream.header(Headers::Request, "x-envoy-original-path").filter(|path| !path.is_empty()));
        }
        edit(stream, Headers::Request, &progress.policy.request_headers);
        stream.forget_route();
        self.of_route(stream).is_some()
    }

    /// `None` leaves whatever Envoy has buffered for reasons of its own.
    fn body_for_replay(&self, stream: &Stream, policy: &Policy) -> Option<Vec<u8>> {
        let original = self.body.bytes.take();
        let forwarded = ForwardedBody::of(stream);
        // Higress's Envoy saves the original when a plugin replaces it.
        if policy.uses_original_body && forwarded.as_ref() != Some(&original) {
            return Some(original);
        }
        forwarded.filter(|body| self.router_keeps_body.get() && body.len() as u64 <= stream.buffer_limit())
    }
}

impl Filter for FallbackFilter {
    fn on_request_headers(&self, stream: &Stream, is_last: bool) {
        let header = |name| stream.header(Headers::Request, name);
        self.body.is_whole.set(is_last);
        self.host.replace(header(":authority").unwrap_or_default());
        if let Some(progress) = header(PROGRESS_HEADER).and_then(|text| Progress::from_text(&text)) {
            stream.remove_header(Headers::Request, PROGRESS_HEADER);
            stream.note(fork::REPLAYED, &progress.replayed.to_text());
            self.progress.replace(Some(progress));
        }
        let is_stream = header("upgrade").is_some()
            || header("content-type")
                .is_some_and(|kind| kind == "application/grpc" || kind.starts_with("application/grpc+"));
        let of_route = self.of_route(stream).and_then(|fallback| fallback.most_body_bytes);
        if let Some(limit) = of_route.or(self.settings.own.most_body_bytes).filter(|_| !is_stream) {
            self.router_keeps_body.set(true);
            stream.set_buffer_limit(limit);
        }
    }

    fn on_request_part(&self, stream: &Stream, is_last: bool) {
        self.body.take_part(stream, is_last);
    }

    fn on_local_reply(&self) {
        self.is_local_reply.set(true);
    }

    fn wants_replay(&self, stream: &Stream) -> bool {
        let header = |name: &str| stream.header(Headers::Response, name);
        let status = header(":status").and_then(|status| status.parse().ok()).unwrap_or_default();
        let response = Response { status, is_local_reply: self.is_local_reply.get(), header: &header };
        let of_route = self.of_route(stream).unwrap_or_default();
        let progress = self.progress.take();
        let is_first_try = progress.is_none();
        match fork::judge(of_route.rules.iter().chain(&self.settings.own.rules), &response, progress) {
            Verdict::Pass => false,
            Verdict::Finish(Progress { policy, kept_status, .. }) => {
                edit(stream, Headers::Response, &policy.response_headers);
                if let Some(status) = policy.status.or(kept_status) {
                    stream.set_header(Headers::Response, ":status", &status.to_string());
                }
                false
            }
            Verdict::Replay(mut progress) => {
                if is_first_try {
                    progress.original_host = self.host.take();
                }
                let cluster = if response.is_local_reply { String::new() } else { stream.cluster_name() };
                progress.replayed.push(Replayed { status, route: stream.route_name(), cluster });
                let is_possible = self.redirect(stream, &progress);
                self.progress.replace(Some(progress));
                is_possible
            }
        }
    }

    fn prepare_replay(&self, stream: &Stream) {
        let Some(progress) = self.progress.take() else { return };
        stream.remove_header(Headers::Request, "content-length");
        stream.set_header(Headers::Request, PROGRESS_HEADER, &progress.to_text());
        if let Some(body) = self.body_for_replay(stream, &progress.policy) {
            // Past the limit, Envoy would stop reading from the client.
            stream.set_buffer_limit(u32::MAX);
            stream.set_buffered_request(&body);
        }
    }
}

fn edit(stream: &Stream, map: Headers, edits: &[HeaderEdit]) {
    for HeaderEdit { name, value, action } in edits {
        match (action, stream.header(map, name).is_some()) {
            (Action::Append, _) => stream.add_header(map, name, value),
            (Action::Overwrite, _) | (Action::AddIfAbsent, false) | (Action::OverwriteIfPresent, true) => {
                stream.set_header(map, name, value);
            }
            (Action::AddIfAbsent, true) | (Action::OverwriteIfPresent, false) => {}
        }
    }
}
