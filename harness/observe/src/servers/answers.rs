//! What the upstream, or a service that a filter calls, is told to answer.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use chainproof_source::Text;
use chainproof_xds::proto;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use hyper::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use hyper::{HeaderMap, StatusCode};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::transport::grpc::{self, GrpcStatus};

pub(crate) type Response = hyper::Response<BoxBody<Bytes, Infallible>>;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Answer {
    /// Default: 200.
    pub status: Option<u16>,
    pub headers: BTreeMap<String, Text>,
    pub body: Option<Text>,
    /// Only HTTP/2 carries them.
    pub trailers: BTreeMap<String, Text>,
    /// For a gRPC call. Default: OK.
    pub grpc_status: Option<GrpcStatus>,
    /// How long the server waits before it answers, such as `100ms` or `1h`.
    #[serde(deserialize_with = "duration")]
    #[schemars(with = "String", extend("default" = "0s"))]
    pub delay: Duration,
    /// The server resets the connection, or the stream of HTTP/2, and gives no answer.
    pub reset: bool,
}

fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    let seconds = proto::duration(&Text::deserialize(input)?.0).and_then(|text| text.strip_suffix('s')?.parse().ok());
    let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or_else(|| D::Error::custom("expected a duration such as 5s or 100ms"))
}

/// The pairs that HTTP allows.
fn header_map(written: &BTreeMap<String, Text>) -> HeaderMap {
    let pair = |(name, value): (&String, &Text)| {
        Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(&value.0).ok()?))
    };
    written.iter().filter_map(pair).collect()
}

impl Answer {
    /// The key at fault and what is wrong with it, if no server could give this answer.
    pub fn fault(&self) -> Option<(&'static str, &'static str)> {
        const NOT_ALLOWED: &str = "has a name or a value that HTTP does not allow";
        let is_allowed = |written: &BTreeMap<_, _>| header_map(written).len() == written.len();
        let frames_body = |name: &String| ["content-length", "transfer-encoding"].contains(&&*name.to_lowercase());
        let bare_reset = Self { reset: true, delay: self.delay, ..Self::default() };
        let checks = [
            (self.status.is_none_or(|status| (200..600).contains(&status)), "status", "must be from 200 to 599"),
            (is_allowed(&self.headers), "headers", NOT_ALLOWED),
            (is_allowed(&self.trailers), "trailers", NOT_ALLOWED),
            (
                !self.headers.keys().any(frames_body),
                "headers",
                "cannot set the body's length, which follows from `body`",
            ),
            (self.grpc_status.is_none() || self.is_ok(), "grpc_status", "comes only with the `status` 200"),
            (!self.reset || *self == bare_reset, "reset", "leaves no answer, so only `delay` can go with it"),
        ];
        checks.into_iter().find(|(holds, ..)| !holds).map(|(_, key, cause)| (key, cause))
    }

    pub(crate) fn is_ok(&self) -> bool {
        self.status.is_none_or(|status| status == 200)
    }

    pub(crate) async fn wait(&self) {
        if !self.delay.is_zero() {
            tokio::time::sleep(self.delay).await;
        }
    }

    pub(crate) fn response(&self) -> Response {
        self.response_with(self.body.clone().unwrap_or_default().0.into(), header_map(&self.trailers))
    }

    /// As a gRPC server gives it, which echoes the `call` unless there is a `body`. An answer that states what gRPC
    /// would add is sent as it is.
    pub(crate) fn grpc_response(&self, call: Bytes) -> Response {
        let own = header_map(&self.headers);
        if !self.is_ok() || own.contains_key(CONTENT_TYPE) || own.contains_key(grpc::STATUS) {
            return self.response();
        }
        let status = self.grpc_status.unwrap_or_default();
        let mut trailers = header_map(&self.trailers);
        trailers.entry(grpc::STATUS).or_insert(status.0.into());
        let mut response = match &self.body {
            Some(message) => self.response_with(grpc::frame(message.0.as_bytes()), trailers),
            None if status == GrpcStatus::OK => self.response_with(call, trailers),
            // A call that fails before any message has its trailers in its headers. Envoy retries only such a one.
            None => {
                let mut failure = self.response_with(Bytes::new(), HeaderMap::new());
                failure.headers_mut().extend(trailers);
                failure
            }
        };
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(grpc::MEDIA_TYPE));
        response
    }

    fn response_with(&self, data: Bytes, trailers: HeaderMap) -> Response {
        let mut response = Response::new(if trailers.is_empty() {
            Full::new(data).boxed()
        } else {
            StreamBody::new(futures_util::stream::iter([Ok(Frame::data(data)), Ok(Frame::trailers(trailers))])).boxed()
        });
        *response.status_mut() = self.status.and_then(|status| StatusCode::from_u16(status).ok()).unwrap_or_default();
        *response.headers_mut() = header_map(&self.headers);
        response
    }
}

/// One answer for each attempt. The last also serves all later ones.
#[derive(Clone, Debug, PartialEq)]
pub enum Answers {
    Always(Answer),
    InTurn(Vec<Answer>),
}

impl Answers {
    pub fn all(&self) -> &[Answer] {
        match self {
            Self::Always(answer) => std::slice::from_ref(answer),
            Self::InTurn(answers) => answers,
        }
    }

    /// For the attempt that has this many before it.
    pub(crate) fn after(&self, earlier: usize) -> Answer {
        self.all().get(earlier).or(self.all().last()).cloned().unwrap_or_default()
    }
}

impl Default for Answers {
    fn default() -> Self {
        Answer::default().into()
    }
}

impl From<Answer> for Answers {
    fn from(answer: Answer) -> Self {
        Self::Always(answer)
    }
}

/// An untagged enum would lose the key at fault, and with it the line.
impl<'de> Deserialize<'de> for Answers {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(OneOrList)
    }
}

struct OneOrList;

impl<'de> Visitor<'de> for OneOrList {
    type Value = Answers;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an answer, or a list with one for each attempt")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Answers, A::Error> {
        Answer::deserialize(MapAccessDeserializer::new(map)).map(Answers::Always)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Answers, A::Error> {
        let answers = Vec::deserialize(SeqAccessDeserializer::new(list))?;
        if answers.is_empty() { Err(A::Error::custom("the list has no answer")) } else { Ok(Answers::InTurn(answers)) }
    }
}

impl schemars::JsonSchema for Answers {
    fn schema_name() -> Cow<'static, str> {
        "Answers".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let one = generator.subschema_for::<Answer>();
        schemars::json_schema!({"anyOf": [one, {"type": "array", "items": one, "minItems": 1}]})
    }
}
