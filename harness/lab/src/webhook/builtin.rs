//! The webhook that scenarios can use without writing one: a JSON Patch, or a fault.

use std::io;
use std::net::Ipv4Addr;

use axum::Json;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use chainproof_source::limits::WEBHOOK_REPLY_BYTES;
use serde_json::{Value, json};
use tokio::net::TcpSocket;
use tokio::task::JoinSet;

use super::{Fault, Webhook};

/// Stops when dropped.
pub(super) struct Server {
    pub url: String,
    _tasks: JoinSet<()>,
}

impl Server {
    pub async fn start(webhook: &Webhook) -> io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let (url, mut tasks) = (format!("http://{}", socket.local_addr()?), JoinSet::new());
        if webhook.fault == Some(Fault::Refused) || webhook.url.is_some() {
            // Bound but not listening: connections are refused, and no one else can take the port.
            tasks.spawn(async move {
                let _held = socket;
                std::future::pending().await
            });
        } else {
            let routes = axum::Router::new().route("/v1/{kind}/{cluster}/{node}", axum::routing::post(answer));
            let server =
                axum::serve(socket.listen(16)?, routes.layer(DefaultBodyLimit::disable()).with_state(webhook.clone()));
            tasks.spawn(async move { drop(server.await) });
        }
        Ok(Self { url, _tasks: tasks })
    }
}

async fn answer(
    State(webhook): State<Webhook>,
    Path((kind, ..)): Path<(String, String, String)>,
    Json(mut body): Json<Value>,
) -> Response {
    let patches = webhook.patch.unwrap_or_default();
    let patch = match kind.as_str() {
        "listeners" => patches.listeners,
        "clusters" => patches.clusters,
        _ => patches.routes,
    };
    match webhook.fault {
        Some(Fault::Slow | Fault::Refused) => std::future::pending().await,
        Some(Fault::Status500) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        Some(Fault::NotJson) => "<html>".into_response(),
        Some(Fault::InvalidConfig) => Json(json!({kind: [{"no_such_field": true}]})).into_response(),
        Some(Fault::Oversized) => vec![b' '; WEBHOOK_REPLY_BYTES + 1].into_response(),
        None if json_patch::patch(&mut body, &patch).is_err() => StatusCode::UNPROCESSABLE_ENTITY.into_response(),
        None => Json(body).into_response(),
    }
}
