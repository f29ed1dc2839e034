//! The webhook that scenarios can use without writing one: a JSON Patch, or a fault.

use std::io;
use std::sync::Arc;

use chainproof_source::limits::WEBHOOK_REPLY_BYTES;
use serde_json::{Value, json};

use super::settings::{Fault, Webhook};
use super::transport::{Handler, Server, StatusCode};

pub(super) fn start(webhook: &Webhook) -> io::Result<Server> {
    let listens = webhook.fault != Some(Fault::Refused) && webhook.url.is_none();
    let webhook = webhook.clone();
    let handler: Handler = Arc::new(move |kind, body| answer(&webhook, kind, body));
    Server::start(listens.then_some(handler))
}

fn answer(webhook: &Webhook, kind: &str, body: &[u8]) -> Option<(StatusCode, Vec<u8>)> {
    let patches = webhook.patch.clone().unwrap_or_default();
    let patch = match kind {
        "listeners" => patches.listeners,
        "clusters" => patches.clusters,
        _ => patches.routes,
    };
    let mut body: Value = serde_json::from_slice(body).unwrap_or_default();
    let (status, reply) = match webhook.fault {
        Some(Fault::Slow | Fault::Refused) => return None,
        Some(Fault::Status500) => (StatusCode::INTERNAL_SERVER_ERROR, String::new()),
        Some(Fault::NotJson) => (StatusCode::OK, "<html>".to_owned()),
        Some(Fault::InvalidConfig) => (StatusCode::OK, json!({kind: [{"no_such_field": true}]}).to_string()),
        Some(Fault::Oversized) => (StatusCode::OK, " ".repeat(WEBHOOK_REPLY_BYTES + 1)),
        None if json_patch::patch(&mut body, &patch).is_err() => (StatusCode::UNPROCESSABLE_ENTITY, String::new()),
        None => (StatusCode::OK, body.to_string()),
    };
    Some((status, reply.into_bytes()))
}
