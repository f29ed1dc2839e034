//! The bodies that the client and the servers send: a text, JSON, or a file.

use std::path::Path;

use bytes::Bytes;
use chainproof_observe::error::{self, Error};
use chainproof_observe::gzip;
use chainproof_repository::top_of;
use chainproof_source::Text;
use http::HeaderMap;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderValue};
use serde::Deserialize;
use serde_json::Value;

use crate::file::Scenario;
use crate::paths::identity;
use crate::shapes::by_shape;

/// A larger body is not searched for secrets, which would take longer than its request.
const SEARCHED_BYTES: usize = 1 << 20;

#[derive(schemars::JsonSchema)]
#[schemars(untagged)]
pub enum Body {
    Text(Text),
    From(Source),
}

by_shape!(Body, "a text, or a map with `json` or `file`", {text => Text, map => From});

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// Sent as JSON, with that content-type unless the headers have another.
    Json(Value),
    /// A path relative to this file. It need not hold text.
    File(String),
}

/// A text stands for the JSON in it, since nobody means a body that is one string.
pub(super) fn as_json(written: &Value) -> Result<Value, String> {
    match written {
        Value::String(text) => serde_json::from_str(text).map_err(|cause| format!("this text is not JSON: {cause}")),
        value => Ok(value.clone()),
    }
}

/// The files that the bodies of a scenario name, wherever those are in it.
pub(crate) fn named_files(written: &Value) -> Vec<&str> {
    match written {
        Value::Array(items) => items.iter().flat_map(named_files).collect(),
        Value::Object(map) => {
            let files = map.iter().flat_map(|(key, value)| match key.as_str() {
                "body" | "response_body" | "upstream_body" => {
                    ["file", "json_file"].into_iter().filter_map(|key| value[key].as_str()).collect()
                }
                "resources" | "apply" | "webhook" => Vec::new(),
                _ => named_files(value),
            });
            files.collect()
        }
        _ => Vec::new(),
    }
}

fn learn_secrets(body: &[u8]) {
    if body.len() <= SEARCHED_BYTES {
        chainproof_secrets::learn_request("", &[], str::from_utf8(body).unwrap_or_default());
    }
}

/// Compresses the parts of a body, and has its headers say so.
pub(super) fn compress<'a>(
    parts: impl IntoIterator<Item = &'a mut Bytes>,
    headers: &mut HeaderMap,
) -> error::Result<()> {
    headers.entry(CONTENT_ENCODING).or_insert(HeaderValue::from_static("gzip"));
    gzip::compress(parts).map_err(|cause| Error::usage(format!("cannot compress a body: {cause}")))
}

impl Scenario {
    /// `headers` are those of its message.
    pub(super) fn body(&self, written: &Body, headers: &mut HeaderMap, pointer: &str) -> error::Result<Bytes> {
        match written {
            Body::Text(Text(text)) => Ok(text.clone().into()),
            Body::From(Source::File(relative)) => self.body_file(relative, &format!("{pointer}/file")),
            Body::From(Source::Json(value)) => {
                let json = as_json(value).map_err(|cause| self.invalid(&format!("{pointer}/json"), cause))?.to_string();
                headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
                learn_secrets(json.as_bytes());
                Ok(json.into())
            }
        }
    }

    /// A failure quotes a body, so a stranger's scenario must not make one of the user's own files.
    pub(super) fn body_file(&self, relative: &str, pointer: &str) -> error::Result<Bytes> {
        let path = self.beside(relative);
        let real = identity(&path);
        let folder = identity(&self.beside("."));
        let top = top_of(&folder);
        let is_hidden = |part: &Path| part.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let cause = if !real.starts_with(&top) {
            format!("{} leads out of the repository, so it cannot be a body", path.display())
        } else if real.ancestors().take_while(|part| !folder.starts_with(part)).any(is_hidden) {
            format!("{} is hidden, as .git and .env are, so it cannot be a body", path.display())
        } else if !real.is_file() {
            format!("there is no file {}", path.display())
        } else {
            let body = chainproof_source::read_bytes(&path)?;
            learn_secrets(&body);
            return Ok(body.into());
        };
        Err(self.invalid(pointer, cause))
    }
}
