//! Local replies (H32).

use crate::envoy::{self, Buffer, Filter, Header, Map};
use crate::flow::State;
use crate::stream::{Direction, Stream};

pub struct Reply {
    pub status: u32,
    pub headers: Vec<Header>,
    pub body: Vec<u8>,
    /// For a gRPC request.
    pub grpc_status: u32,
    pub details: Vec<u8>,
}

const GRPC_OK: u32 = 0;
const GRPC_UNKNOWN: u32 = 2;

impl Reply {
    fn plain(status: u32, body: &str, grpc_status: u32, details: &str) -> Self {
        Self { status, headers: Vec::new(), body: body.into(), grpc_status, details: details.into() }
    }

    pub fn to_panic() -> Self {
        Self::plain(500, "error happened in filter\r\n", GRPC_OK, "")
    }

    fn add_if_absent(&mut self, name: &str, value: &str) {
        if !self.headers.iter().any(|(known, _)| known.eq_ignore_ascii_case(name.as_bytes())) {
            self.headers.push((name.into(), value.into()));
        }
    }
}

fn is_grpc(filter: Filter) -> bool {
    let kind = filter.header(Map::RequestHeaders, b"content-type").unwrap_or_default();
    kind == b"application/grpc" || kind.starts_with(b"application/grpc+")
}

impl Stream {
    /// On the worker thread, outside any hook.
    pub fn send_reply(&self, filter: Filter, direction: Direction, mut reply: Reply) {
        let has_response = self.with(|live| {
            let has_response = live.response.flow.state != State::AwaitsHeaders;
            live.side(direction).flow.abandon();
            has_response
        });
        let is_grpc = is_grpc(filter);
        if is_grpc {
            reply.add_if_absent("grpc-status", &reply.grpc_status.to_string());
        }
        let is_head = filter.header(Map::RequestHeaders, b":method") == Some(b"HEAD");
        let has_body = !reply.body.is_empty() && !is_grpc && !is_head;
        if self.settings.can_inject && reply.status == 200 && has_body && has_response == Some(false) {
            self.open_reply(filter, reply);
        } else {
            filter.send_local_reply(reply.status, &reply.headers, &reply.body, &reply.details);
        }
    }

    /// A module cannot add to a response once its end is in the chain. So a reply that the filter may turn into a
    /// stream, as an MCP server does, has its body shown to Go first.
    fn open_reply(&self, filter: Filter, mut reply: Reply) {
        reply.headers.retain(|(name, _)| !name.eq_ignore_ascii_case(b"content-length"));
        reply.headers.insert(0, (b":status".into(), reply.status.to_string().into()));
        reply.add_if_absent("content-length", &reply.body.len().to_string());
        reply.add_if_absent("content-type", "text/plain");
        self.with(|live| live.details = Some(reply.details));
        filter.send_response_headers(&reply.headers);

        let has_go_got_headers = self.with(|live| {
            live.is_reply_open = live.response.flow.state != State::AwaitsHeaders;
            live.is_reply_open
        });
        match has_go_got_headers {
            Some(true) => {
                self.on_data(Direction::Response, &reply.body, true);
                self.resume(Direction::Response);
            }
            // Another filter holds them, and may be waiting for the body.
            Some(false) => envoy::http_send_response_data(filter, Buffer::of(&reply.body), true),
            None => {}
        }
    }

    /// Gives false, and sends nothing, if the response is not an open reply.
    pub fn send_in_open_reply(&self, bytes: &[u8]) -> bool {
        let open = self.with(|live| live.is_reply_open.then(|| (live.filter(), live.response.flow.state)));
        let Some((filter, state)) = open.flatten() else { return false };
        envoy::http_send_response_data(filter, Buffer::of(bytes), state == State::Done);
        true
    }

    pub fn refuse_large_body(&self, direction: Direction) {
        let reply = match direction {
            Direction::Request => Reply::plain(413, "Payload Too Large", GRPC_UNKNOWN, "request_payload_too_large"),
            Direction::Response => {
                Reply::plain(500, "Internal Server Error", GRPC_UNKNOWN, "response_payload_too_large")
            }
        };
        self.with(|live| live.side(direction).flow.abandon());
        self.post(move |stream, filter| stream.send_reply(filter, direction, reply));
    }

    /// Envoy 1.38 keeps one flag for whether a module has stopped either direction, and would now ignore it.
    pub fn refuse_duplex(&self) {
        self.unserved("Continue while the other direction of the stream flows, before Envoy 1.39");
        self.post(|stream, filter| stream.send_reply(filter, Direction::Request, Reply::to_panic()));
    }
}
