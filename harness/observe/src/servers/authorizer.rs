//! The service that `ext_authz` asks, over HTTP or gRPC.

use std::sync::Arc;

use chainproof_source::Text;
use envoy_types::pb::envoy::config::core::v3::{HeaderValue, HeaderValueOption};
use envoy_types::pb::envoy::service::auth::v3::check_response::HttpResponse;
use envoy_types::pb::envoy::service::auth::v3::{self as auth, CheckRequest, CheckResponse};
use envoy_types::pb::envoy::r#type::v3::HttpStatus;
use envoy_types::pb::google::rpc;
use tonic::{Code, Request, Response, Status};

use super::answers::Answer;
use super::mailbox::Mailboxes;
use crate::GrpcStatus;
use crate::instrument::calls::Call;
use crate::instrument::headers;

pub(super) struct Authorizer(pub Arc<Mailboxes>);

/// The script's answer to the call that `marker` describes. With none, only a path with `/deny` is refused.
pub(super) fn decide(mailboxes: &Mailboxes, marker: &str, path: &str) -> Answer {
    let scripted = Call::from_marker(marker).and_then(|call| mailboxes.answer_call(&call));
    scripted.unwrap_or_else(|| Answer { status: path.contains("/deny").then_some(403), ..Answer::default() })
}

#[tonic::async_trait]
impl auth::authorization_server::Authorization for Authorizer {
    async fn check(&self, request: Request<CheckRequest>) -> Result<Response<CheckResponse>, Status> {
        let (metadata, _, request) = request.into_parts();
        let marker = metadata.get(headers::AUTHORIZE).and_then(|value| value.to_str().ok());
        let http = request.attributes.and_then(|attributes| attributes.request?.http).unwrap_or_default();
        let answer = decide(&self.0, marker.unwrap_or_default(), &http.path);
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
    let option = |(key, Text(value))| {
        let header = HeaderValue { key, value, ..HeaderValue::default() };
        HeaderValueOption { header: Some(header), ..HeaderValueOption::default() }
    };
    let is_allowed = answer.is_ok();
    let headers = answer.headers.into_iter().map(option).collect();
    let (code, response) = if is_allowed {
        (Code::Ok, HttpResponse::OkResponse(auth::OkHttpResponse { headers, ..Default::default() }))
    } else {
        let status = answer.status.map(|code| HttpStatus { code: code.into() });
        let denial = auth::DeniedHttpResponse { status, headers, body: answer.body.unwrap_or_default().0 };
        (Code::PermissionDenied, HttpResponse::DeniedResponse(denial))
    };
    let status = rpc::Status { code: code.into(), ..Default::default() };
    CheckResponse { status: Some(status), http_response: Some(response), ..Default::default() }
}
