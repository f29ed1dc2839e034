//! Turns a proxy and requests back into the keys of a scenario file.

use std::path::{Path, PathBuf};

use chainproof_mesh::Proxy;
use chainproof_mesh::inventory::Hints;
use chainproof_observe::review::{RequestChange, is_split};
use chainproof_observe::{Request, Token, header_text};
use chainproof_planner::config::{Connection, Peer};
use chainproof_resources::{Inputs, LoadOptions};
use chainproof_secrets::{is_credential, secrets};
use chainproof_xds::proto::compact;
use http::Method;
use serde_json::{Map, Value, json};

use crate::{identity, relative};

/// What to tell the user if [`Setting::has_placeholders`].
pub const PLACEHOLDERS: &str = "The copied manifests have placeholders for what may be secret, so a filter that reads \
    those values may act otherwise. To keep them, name files in place of a pipe, or pass --show-secrets.";

/// All of a scenario but what it expects.
pub struct Setting<'a> {
    /// The files, folders or `-` that `inputs` came from.
    pub files: &'a [PathBuf],
    pub inputs: &'a Inputs,
    pub load: &'a LoadOptions,
    pub hints: &'a Hints,
    pub proxy: &'a Proxy,
    /// The default connection.
    pub connection: Connection,
}

impl Setting<'_> {
    /// For a scenario that is to be at `path`.
    pub fn written(&self, path: &Path, description: &str) -> Value {
        let plane = &self.load.control_plane;
        let switches: Value = plane.switches.iter().map(|(switch, is_on)| (switch.name(), *is_on)).collect();
        let mut proxy = compact(json!({
            "role": self.proxy.role,
            "namespace": self.proxy.namespace,
            "workload": self.hints.workload,
            "labels": Some(&self.proxy.labels).filter(|_| self.hints.workload.is_none()),
            "metadata": Some(&self.hints.metadata).filter(|metadata| !metadata.is_empty()),
            "root_namespace": self.load.root_namespace,
            "proxy_version": self.hints.version,
        }));
        json_patch::merge(&mut proxy, &Value::Object(written_connection(&self.connection)));
        compact(json!({
            "description": description,
            "dialects": [plane.dialect.name],
            "mixed_sort": (!plane.mixed_sort).then_some("off"),
            "set": (!plane.switches.is_empty()).then_some(switches),
            "proxy": proxy,
            "resources": self.resources(path),
        }))
    }

    /// Manifests from a pipe have no path for a scenario to name.
    fn copies_manifests(&self) -> bool {
        !self.files.iter().all(|file| file.is_file() || file.is_dir())
    }

    /// Whether the scenario's manifests differ from the input, by the secrets that were taken out.
    pub fn has_placeholders(&self) -> bool {
        let mut manifests = self.inputs.manifests.iter().map(|manifest| manifest.document.value());
        self.copies_manifests() && manifests.any(|manifest| secrets().with_placeholders(manifest) != *manifest)
    }

    /// The request with the placeholders that the scenario's manifests have. `None` if it needs a real secret.
    pub fn without_secrets(&self, request: &Request) -> Option<Request> {
        let secrets = secrets();
        let replaced = |text: &str| match secrets.placeholder(text) {
            Some(placeholder) => self.copies_manifests().then_some(placeholder),
            None => (secrets.hide(text) == text).then(|| text.to_owned()),
        };
        let mut request = request.clone();
        for (name, value) in &mut request.headers {
            let text = String::from_utf8_lossy(value.as_bytes()).into_owned();
            if is_credential(name.as_str(), &text) {
                *value = replaced(&text)?.parse().ok()?;
            }
        }
        if let Some(query) = request.path.query() {
            let pair = |pair: &str| match pair.split_once('=') {
                Some((name, value)) if is_credential(name, value) => Some(format!("{name}={}", replaced(value)?)),
                _ => Some(pair.to_owned()),
            };
            let pairs = query.split('&').map(pair).collect::<Option<Vec<_>>>()?;
            request.path = format!("{}?{}", request.path.path(), pairs.join("&")).parse().ok()?;
        }
        Some(request)
    }

    /// Paths where there are any, so that the scenario follows the files as they change.
    fn resources(&self, scenario: &Path) -> Vec<Value> {
        let scenario = identity(scenario);
        let named = |file: &Path| relative(&identity(file), &scenario).to_string_lossy().into();
        if self.copies_manifests() {
            let manifests = self.inputs.manifests.iter();
            return manifests.map(|manifest| secrets().with_placeholders(manifest.document.value())).collect();
        }
        if !self.files.iter().any(|file| scenario.starts_with(identity(file))) {
            return self.files.iter().map(|file| named(file)).collect();
        }
        // A folder that holds the scenario cannot be its resource.
        let mut files: Vec<_> =
            self.inputs.manifests.iter().map(|manifest| manifest.document.locate("").file).collect();
        files.dedup_by(|a, b| a.name == b.name);
        files.iter().map(|file| named(Path::new(&file.name))).collect()
    }
}

fn written_connection(connection: &Connection) -> Map<String, Value> {
    let Connection { port, protocol, host, tls, sni, alpn, from } = connection;
    let keys = [
        ("port", json!(port)),
        ("protocol", json!(protocol)),
        ("host", json!(host)),
        ("tls", json!(tls)),
        ("sni", json!(sni)),
        ("alpn", json!(alpn)),
        ("from", json!(Some(from).filter(|from| **from != Peer::default()))),
    ];
    keys.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.to_owned(), value)).collect()
}

/// A request without its `expect`, and without what `default` says already.
pub fn written_request(request: &Request, default: &Connection) -> Value {
    let headers: Map<_, _> = request
        .headers
        .keys()
        .map(|name| (name.to_string(), header_text(&request.headers, name.as_str()).into()))
        .collect();
    let mut written = compact(json!({
        "method": Some(request.method.as_str()).filter(|_| request.method != Method::GET),
        "path": request.path.as_str(),
        "headers": Some(headers).filter(|headers| !headers.is_empty()),
        "body": String::from_utf8_lossy(&request.body),
        "token": request.token.as_ref().map(written_token),
    }));
    let default = written_connection(default);
    for (key, value) in written_connection(&request.connection) {
        if default.get(&key) != Some(&value) {
            written[key] = value;
        }
    }
    written
}

/// The keys of a scenario that sends `sent`, and expects what one side did. `None` if that had no listener.
pub fn written_change(change: &RequestChange, side: usize, sent: &Request) -> Option<Value> {
    let seen = change.seen[side].as_ref()?;
    let mut request = written_request(sent, &sent.connection);
    // The new files need not have the user's filter that answered before.
    let answered_by = seen.answered_by().filter(|name| side == 1 || name.starts_with("envoy."));
    let cluster = Some(&seen.cluster).filter(|cluster| seen.split.is_none() && !is_split(cluster));
    request["expect"] = compact(json!({
        "status": seen.status, "closed": seen.is_closed, "answered_by": answered_by, "route": seen.route, "cluster": cluster,
    }));
    let stand_ins: Value = change.stand_ins.iter().map(|name| (name, json!({}))).collect();
    Some(compact(json!({"stand_ins": (!change.stand_ins.is_empty()).then_some(stand_ins), "requests": [request]})))
}

fn written_token(token: &Token) -> Value {
    let kind = token.kind.to_string();
    let claims = Some(&token.claims).filter(|claims| !claims.is_empty());
    if token.issuer.is_none() && token.subject.is_none() && claims.is_none() {
        return kind.into();
    }
    compact(json!({"kind": kind, "issuer": token.issuer, "subject": token.subject, "claims": claims}))
}
