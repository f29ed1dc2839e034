//! The service that `ext_authz` asks, over HTTP or gRPC.

use std::sync::Arc;

use envoy_types::pb::envoy::config::core::v3::{HeaderValue, HeaderValueOption};
use envoy_types::pb::envoy::service::auth::v3::check_response::HttpResponse;
use envoy_types::pb::envoy::service::auth::v3::{self as auth, CheckRequest, CheckResponse};
use envoy_types::pb::envoy::r#type::v3::HttpStatus;
use envoy_types::pb::google::rpc;
use hyper::header::{HOST, HeaderName};
use tonic::{Code, Request, Response, Status};

use super::answers::Answer;
use super::mailbox::Mailboxes;
use crate::instrument::calls::Call;
use crate::instrument::headers;
use crate::{GrpcStatus, Received};

pub(super) struct Authorizer(pub Arc<Mailboxes>);

/// The script's answer to the call that `marker` describes. With none, only a path with `/deny` is refused.
pub(super) fn decide(mailboxes: &Mailboxes, marker: &str, asked: Received) -> Answer {
    let usual = Answer { status: asked.path.contains("/deny").then_some(403), ..Answer::default() };
    Call::from_marker(marker).and_then(|call| mailboxes.answer_call(call, asked)).unwrap_or(usual)
}

/// The request that a check over gRPC is about.
fn described(http: auth::attribute_context::HttpRequest) -> Received {
    let pairs = http.headers.into_iter().map(|(name, value)| (name, value.into_bytes()));
    let raw_pairs = http.header_map.into_iter().flat_map(|map| map.headers).map(|pair| (pair.key, pair.raw_value));
    let pairs = pairs.chain(raw_pairs).chain([(HOST.to_string(), http.host.into_bytes())]);
    let headers = pairs.filter_map(|(name, value)| Some((HeaderName::try_from(name).ok()?, value.try_into().ok()?)));
    let body = [http.body.as_bytes(), &http.raw_body].concat().into();
    Received { method: http.method, body, ..Received::of_grpc(&http.path, headers.collect()) }
}

#[tonic::async_trait]
impl auth::authorization_server::Authorization for Authorizer {
    async fn check(&self, request: Request<CheckRequest>) -> Result<Response<CheckResponse>, Status> {
        let (metadata, _, request) = request.into_parts();
        let marker = metadata.get(headers::AUTHORIZE).and_then(|value| value.to_str().ok());
        let http = request.attributes.and_then(|attributes| attributes.request?.http).unwrap_or_default();
        let answer = decide(&self.0, marker.unwrap_or_default(), described(http));
        answer.wait().await;
        match answer.grpc_status.unwrap_or_default() {
            _ if answer.reset => Err(Status::unavailable("reset")),
            GrpcStatus::OK => Ok(Response::new(verdict(answer))),
            failure => Err(Status::new(i32::from(failure.0).into(), "as scripted")),
        }
    }
}

/// As over HTTP, 200 allows and any other status is the client's reply.
fn verdict(answer: Answer) -> CheckResponse {
    let option = |(name, value): (&HeaderName, &hyper::header::HeaderValue)| {
        let value = String::from_utf8_lossy(value.as_bytes()).into_owned();
        let header = HeaderValue { key: name.to_string(), value, ..HeaderValue::default() };
        HeaderValueOption { header: Some(header), ..HeaderValueOption::default() }
    };
    let is_allowed = answer.is_ok();
    let headers = answer.headers.iter().map(option).collect();
    let (code, response) = if is_allowed {
        (Code::Ok, HttpResponse::OkResponse(auth::OkHttpResponse { headers, ..Default::default() }))
    } else {
        let status = answer.status.map(|code| HttpStatus { code: code.into() });
        let parts = answer.body.into_iter().chain(answer.chunks.into_iter().map(|chunk| chunk.data));
        let body = String::from_utf8_lossy(&Vec::from_iter(parts).concat()).into_owned();
        let denial = auth::DeniedHttpResponse { status, headers, body };
        (Code::PermissionDenied, HttpResponse::DeniedResponse(denial))
    };
    let status = rpc::Status { code: code.into(), ..Default::default() };
    CheckResponse { status: Some(status), http_response: Some(response), ..Default::default() }
}
