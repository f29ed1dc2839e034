//! The answers of the upstream and of other services, as a scenario writes them.

use std::collections::BTreeMap;
use std::time::Duration;

use chainproof_observe::{self as observe, GrpcStatus, error};
use chainproof_source::Text;
use chainproof_xds::proto;
use http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderName, HeaderValue};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::bodies::{Body, compress};
use crate::file::Scenario;
use crate::format::Texts;
use crate::shapes::by_shape;

#[derive(schemars::JsonSchema)]
#[schemars(untagged)]
pub enum Answers {
    Always(Answer),
    /// One for each attempt. The last also serves all later ones.
    InTurn(#[schemars(length(min = 1))] Vec<Answer>),
}

by_shape!(Answers, "an answer, or a list with one for each attempt", {map => Always, list => InTurn});

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Answer {
    /// Default: 200.
    status: Option<u16>,
    /// A list repeats the header.
    headers: BTreeMap<String, Texts>,
    body: Option<Body>,
    /// The body in parts, which are sent one by one.
    chunks: Option<Vec<Chunk>>,
    /// Compresses the body.
    gzip: bool,
    /// Only HTTP/2 carries them.
    trailers: BTreeMap<String, Texts>,
    /// For a gRPC call. Default: OK.
    grpc_status: Option<GrpcStatus>,
    /// How long the server waits before it answers.
    delay: Delay,
    /// The server resets the connection, or the stream of HTTP/2, and gives no answer.
    reset: bool,
}

#[derive(schemars::JsonSchema)]
#[schemars(untagged)]
enum Chunk {
    Text(Text),
    Delayed(DelayedChunk),
}

by_shape!(Chunk, "a text, or a map of `body` and `delay`", {text => Text, map => Delayed});

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct DelayedChunk {
    body: Body,
    /// How long the server waits before it sends this chunk.
    #[serde(default)]
    delay: Delay,
}

/// Such as `100ms` or `1h`.
#[derive(Default, schemars::JsonSchema)]
struct Delay(#[schemars(with = "String")] Duration);

impl<'de> Deserialize<'de> for Delay {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let written = proto::duration(&Text::deserialize(input)?.0);
        let seconds = written.and_then(|text| text.strip_suffix('s')?.parse().ok());
        let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        duration.map(Self).ok_or_else(|| D::Error::custom("expected a duration such as 5s or 100ms"))
    }
}

/// `None` if HTTP does not allow a name or a value.
fn header_map(written: &BTreeMap<String, Texts>) -> Option<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, values) in written {
        for Text(value) in values.all() {
            headers.try_append(HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?).ok()?;
        }
    }
    Some(headers)
}

impl Answer {
    /// The key at fault and what is wrong with it, if no server could give this answer.
    fn fault(&self) -> Option<(&'static str, &'static str)> {
        const NOT_ALLOWED: &str = "has a name or a value that HTTP does not allow";
        let headers = header_map(&self.headers);
        let frames_body = |own: &HeaderMap| own.contains_key(CONTENT_LENGTH) || own.contains_key(TRANSFER_ENCODING);
        let has_body = self.body.is_some() || self.chunks.is_some();
        let has_head = self.status.is_some() || !self.headers.is_empty();
        let has_end = self.grpc_status.is_some() || !self.trailers.is_empty();
        let is_ok = self.status.is_none_or(|status| status == 200);
        let checks = [
            (self.status.is_none_or(|status| (200..600).contains(&status)), "status", "must be from 200 to 599"),
            (headers.is_some(), "headers", NOT_ALLOWED),
            (header_map(&self.trailers).is_some(), "trailers", NOT_ALLOWED),
            (!headers.iter().any(frames_body), "headers", "cannot set the body's length, which follows from `body`"),
            (self.body.is_none() || self.chunks.is_none(), "chunks", "are the body, so `body` cannot go with them"),
            (!self.chunks.as_ref().is_some_and(Vec::is_empty), "chunks", "has no chunk"),
            (!self.gzip || has_body, "gzip", "needs a `body` or `chunks`"),
            (self.grpc_status.is_none() || is_ok, "grpc_status", "comes only with the `status` 200"),
            (
                !self.reset || !(has_head || has_body || has_end),
                "reset",
                "leaves no answer, so only `delay` can go with it",
            ),
        ];
        checks.into_iter().find(|(holds, ..)| !holds).map(|(_, key, cause)| (key, cause))
    }
}

impl Scenario {
    pub(crate) fn answers(&self, written: &Answers, pointer: &str) -> error::Result<observe::Answers> {
        match written {
            Answers::Always(answer) => Ok(self.answer(answer, pointer)?.into()),
            Answers::InTurn(answers) if answers.is_empty() => Err(self.invalid(pointer, "the list has no answer")),
            Answers::InTurn(answers) => {
                let each =
                    answers.iter().zip(0..).map(|(answer, index)| self.answer(answer, &format!("{pointer}/{index}")));
                each.collect::<error::Result<_>>().map(observe::Answers)
            }
        }
    }

    fn answer(&self, written: &Answer, pointer: &str) -> error::Result<observe::Answer> {
        if let Some((key, cause)) = written.fault() {
            return Err(self.invalid(&format!("{pointer}/{key}"), format!("`{key}` {cause}")));
        }
        let mut answer = observe::Answer {
            status: written.status,
            headers: header_map(&written.headers).unwrap_or_default(),
            trailers: header_map(&written.trailers).unwrap_or_default(),
            grpc_status: written.grpc_status,
            delay: written.delay.0,
            reset: written.reset,
            ..observe::Answer::default()
        };
        if let Some(body) = &written.body {
            answer.body = Some(self.body(body, &mut answer.headers, &format!("{pointer}/body"))?);
        }
        for (index, chunk) in written.chunks.iter().flatten().enumerate() {
            answer.chunks.push(self.chunk(chunk, &mut answer.headers, &format!("{pointer}/chunks/{index}"))?);
        }
        if written.gzip {
            let chunks = answer.chunks.iter_mut().map(|chunk| &mut chunk.data);
            compress(answer.body.iter_mut().chain(chunks), &mut answer.headers)?;
        }
        Ok(answer)
    }

    fn chunk(&self, written: &Chunk, headers: &mut HeaderMap, pointer: &str) -> error::Result<observe::Chunk> {
        let chunk = match written {
            Chunk::Text(Text(text)) => observe::Chunk { data: text.clone().into(), delay: Duration::ZERO },
            Chunk::Delayed(DelayedChunk { body, delay }) => {
                observe::Chunk { data: self.body(body, headers, &format!("{pointer}/body"))?, delay: delay.0 }
            }
        };
        if chunk.data.is_empty() {
            return Err(self.invalid(pointer, "an empty chunk cannot be sent"));
        }
        Ok(chunk)
    }
}
