//! The gRPC services that real filters call, and the access log that reports connections.

use std::sync::Arc;

use envoy_types::pb::envoy::config::core::v3::{HeaderValue, HeaderValueOption};
use envoy_types::pb::envoy::service::accesslog::v3 as log;
use envoy_types::pb::envoy::service::accesslog::v3::stream_access_logs_message::LogEntries;
use envoy_types::pb::envoy::service::auth::v3 as auth;
use envoy_types::pb::envoy::service::ext_proc::v3 as processing;
use envoy_types::pb::envoy::service::ratelimit::v3 as limit;
use futures_util::stream::{BoxStream, StreamExt, TryStreamExt};
use tonic::service::Routes;
use tonic::{Request, Response, Status, Streaming};

use super::authorizer::Authorizer;
use super::line::ticket_of;
use super::mailbox::Mailboxes;
use crate::Received;
use crate::instrument::calls::Call;
use crate::instrument::headers;

#[derive(Clone)]
struct Fakes(Arc<Mailboxes>);

impl Fakes {
    /// No script answers such a call, but one may count it.
    fn note_call<T>(&self, method: &str, request: &Request<T>) {
        let mut metadata = request.metadata().clone().into_headers();
        if let Some(call) =
            metadata.remove(headers::AUTHORIZE).and_then(|marker| Call::from_marker(marker.to_str().ok()?))
        {
            self.0.answer_call(call, Received::of_grpc(method, metadata));
        }
    }
}

pub fn routes(mailboxes: Arc<Mailboxes>) -> Routes {
    let fakes = Fakes(mailboxes.clone());
    Routes::new(auth::authorization_server::AuthorizationServer::new(Authorizer(mailboxes)))
        .add_service(processing::external_processor_server::ExternalProcessorServer::new(fakes.clone()))
        .add_service(limit::rate_limit_service_server::RateLimitServiceServer::new(fakes.clone()))
        .add_service(log::access_log_service_server::AccessLogServiceServer::new(fakes))
}

#[tonic::async_trait]
impl log::access_log_service_server::AccessLogService for Fakes {
    async fn stream_access_logs(
        &self,
        request: Request<Streaming<log::StreamAccessLogsMessage>>,
    ) -> Result<Response<log::StreamAccessLogsResponse>, Status> {
        let mut messages = request.into_inner();
        while let Some(message) = messages.message().await? {
            match message.log_entries {
                Some(LogEntries::TcpLogs(logs)) => {
                    for entry in logs.log_entry.into_iter().filter_map(|entry| entry.common_properties) {
                        self.0.note_connection(entry);
                    }
                }
                Some(LogEntries::HttpLogs(logs)) => {
                    for entry in logs.log_entry {
                        if let Some(line) = ticket_of(&entry).and_then(|ticket| self.0.line(ticket)) {
                            _ = line.log.send(entry);
                        }
                    }
                }
                None => {}
            }
        }
        Ok(Response::new(Default::default()))
    }
}

#[tonic::async_trait]
impl limit::rate_limit_service_server::RateLimitService for Fakes {
    async fn should_rate_limit(
        &self,
        request: Request<limit::RateLimitRequest>,
    ) -> Result<Response<limit::RateLimitResponse>, Status> {
        use limit::rate_limit_response::Code;
        self.note_call("/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit", &request);
        let mut entries = request.get_ref().descriptors.iter().flat_map(|descriptor| &descriptor.entries);
        let code = if entries.any(|entry| entry.value.contains("over-limit")) { Code::OverLimit } else { Code::Ok };
        Ok(Response::new(limit::RateLimitResponse { overall_code: code.into(), ..Default::default() }))
    }
}

#[tonic::async_trait]
impl processing::external_processor_server::ExternalProcessor for Fakes {
    type ProcessStream = BoxStream<'static, Result<processing::ProcessingResponse, Status>>;

    async fn process(
        &self,
        request: Request<Streaming<processing::ProcessingRequest>>,
    ) -> Result<Response<Self::ProcessStream>, Status> {
        self.note_call("/envoy.service.ext_proc.v3.ExternalProcessor/Process", &request);
        let mut streamed = StreamedBodies::default();
        Ok(Response::new(request.into_inner().map_ok(move |request| process(request, &mut streamed)).boxed()))
    }
}

/// The bodies that must be sent back to Envoy. Only the first message of a stream says which.
#[derive(Default)]
struct StreamedBodies {
    request: bool,
    response: bool,
}

fn process(request: processing::ProcessingRequest, streamed: &mut StreamedBodies) -> processing::ProcessingResponse {
    use envoy_types::pb::envoy::extensions::filters::http::ext_proc::v3::processing_mode::BodySendMode;
    use processing::processing_request::Request::*;
    use processing::processing_response::Response as Answer;
    if let Some(modes) = request.protocol_config {
        streamed.request = modes.request_body_mode == BodySendMode::FullDuplexStreamed as i32;
        streamed.response = modes.response_body_mode == BodySendMode::FullDuplexStreamed as i32;
    }
    let response = request.request.map(|request| match request {
        RequestHeaders(_) => Answer::RequestHeaders(mark_as_seen()),
        ResponseHeaders(_) => Answer::ResponseHeaders(Default::default()),
        RequestBody(body) => Answer::RequestBody(echo(body, streamed.request)),
        ResponseBody(body) => Answer::ResponseBody(echo(body, streamed.response)),
        RequestTrailers(_) => Answer::RequestTrailers(Default::default()),
        ResponseTrailers(_) => Answer::ResponseTrailers(Default::default()),
    });
    processing::ProcessingResponse { response, ..Default::default() }
}

fn mark_as_seen() -> processing::HeadersResponse {
    let header = HeaderValue { key: "x-chainproof-ext-proc".into(), raw_value: b"seen".into(), ..Default::default() };
    let set_headers = vec![HeaderValueOption { header: Some(header), ..Default::default() }];
    let header_mutation = Some(processing::HeaderMutation { set_headers, ..Default::default() });
    processing::HeadersResponse { response: Some(processing::CommonResponse { header_mutation, ..Default::default() }) }
}

fn echo(body: processing::HttpBody, is_streamed: bool) -> processing::BodyResponse {
    let chunk =
        processing::StreamedBodyResponse { body: body.body, end_of_stream: body.end_of_stream, ..Default::default() };
    let mutation =
        processing::BodyMutation { mutation: Some(processing::body_mutation::Mutation::StreamedResponse(chunk)) };
    processing::BodyResponse {
        response: Some(processing::CommonResponse {
            body_mutation: is_streamed.then_some(mutation),
            ..Default::default()
        }),
    }
}
