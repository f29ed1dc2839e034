//! Turns a proxy and requests back into the keys of a scenario file.

use std::path::{Path, PathBuf};

use chainproof_mesh::Proxy;
use chainproof_observe::{Request, Token, header_text};
use chainproof_planner::config::{Connection, Peer};
use chainproof_resources::written_labels;
use chainproof_secrets::{is_credential, secrets};
use chainproof_xds::proto::compact;
use http::Method;
use serde_json::{Map, Value, json};

use crate::paths::{identity, relative};
use crate::subject::Subject;

/// All of a scenario but what it expects.
pub(crate) struct Setting<'a> {
    /// The files, folders or `-` that the subject came from.
    pub files: &'a [PathBuf],
    pub subject: &'a Subject,
    pub proxy: &'a Proxy,
    /// The default connection.
    pub connection: Connection,
}

impl Setting<'_> {
    /// For a scenario that is to be at `path`.
    pub fn written(&self, path: &Path, description: &str) -> Value {
        let Subject { load, hints, .. } = self.subject;
        let plane = &load.control_plane;
        let switches: Value = plane.switches.iter().map(|(switch, is_on)| (switch.name(), *is_on)).collect();
        let mut labels = written_labels(&self.proxy.labels);
        labels.extend(hints.labels.clone().into_iter().flatten());
        let mut proxy = compact(json!({
            "role": self.proxy.role,
            "namespace": self.proxy.namespace,
            "workload": hints.workload,
            "labels": hints.workload.is_none().then_some(labels),
            "metadata": (!hints.metadata.is_empty()).then_some(&hints.metadata),
            "root_namespace": load.root_namespace,
            "proxy_version": hints.version,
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

    /// Manifests from a pipe or from a tool have no path for a scenario to name.
    fn copies_manifests(&self) -> bool {
        self.subject.environment.is_some() || !self.files.iter().all(|file| file.is_file() || file.is_dir())
    }

    /// Whether the scenario's manifests differ from the input, by the secrets that were taken out.
    pub fn has_placeholders(&self) -> bool {
        let mut manifests = self.subject.inputs.manifests.iter().map(|manifest| manifest.document.value());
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
            let manifests = self.subject.inputs.manifests.iter();
            return manifests.map(|manifest| secrets().with_placeholders(manifest.document.value())).collect();
        }
        if !self.files.iter().any(|file| scenario.starts_with(identity(file))) {
            return self.files.iter().map(|file| named(file)).collect();
        }
        // A folder that holds the scenario cannot be its resource.
        let mut files: Vec<_> =
            self.subject.inputs.manifests.iter().map(|manifest| manifest.document.locate("").file).collect();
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
        "method": (request.method != Method::GET).then_some(request.method.as_str()),
        "path": request.path.as_str(),
        "headers": (!headers.is_empty()).then_some(headers),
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

fn written_token(token: &Token) -> Value {
    let kind = token.kind.to_string();
    let claims = Some(&token.claims).filter(|claims| !claims.is_empty());
    if token.issuer.is_none() && token.subject.is_none() && claims.is_none() {
        return kind.into();
    }
    compact(json!({"kind": kind, "issuer": token.issuer, "subject": token.subject, "claims": claims}))
}
