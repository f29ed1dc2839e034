//! What is expected of a body.

use bytes::Bytes;
use chainproof_observe::{Content, Request, error};
use chainproof_source::Text;
use http::HeaderMap;
use serde::Deserialize;
use serde_json::Value;

use super::bodies::as_json;
use super::json::{self, excerpt};
use crate::file::Scenario;
use crate::format::Texts;
use crate::shapes::by_shape;

/// How much a failure quotes, at least, before the first byte that differs.
const BYTES_OF_CONTEXT: usize = 20;

#[derive(Clone, PartialEq, schemars::JsonSchema)]
#[schemars(untagged)]
pub enum ExpectedBody {
    /// It must occur in the body.
    Text(Text),
    /// Each must.
    Texts(Vec<Text>),
    Rules(Box<BodyRules>),
}

by_shape!(ExpectedBody, "a text, a list of texts, or a map", {text => Text, list => Texts, map => Rules});

#[derive(Clone, Default, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BodyRules {
    /// Each text occurs in it.
    contains: Texts,
    /// None of these does.
    absent: Texts,
    /// It is this text, and no more.
    equals: Option<Text>,
    /// It has the very bytes of this file.
    file: Option<String>,
    /// It is this JSON, with its keys in any order.
    json: Option<Value>,
    /// It is the JSON of this file.
    json_file: Option<String>,
    /// Paths in the JSON that may differ or be missing, such as `created` or `choices[*].id`.
    ignore: Texts,
    /// What the one of `equals`, `file`, `json` and `json_file` stands for, once the scenario is read.
    #[serde(skip)]
    whole: Option<Whole>,
}

#[derive(Clone, PartialEq)]
enum Whole {
    Bytes(Bytes),
    Json(Value),
}

impl Default for ExpectedBody {
    fn default() -> Self {
        Self::Texts(Vec::new())
    }
}

/// The body of a message that arrived, as the checks read it.
pub(super) fn content(headers: &HeaderMap, body: &Bytes, request: &Request) -> Result<Content, String> {
    Content::of(headers, body).or_else(|cause| {
        // A scenario may itself call a plain text compressed, to see that a filter leaves it alone.
        let answers =
            request.script.upstream_answers().filter_map(|answer| Some((&answer.headers, answer.body.as_ref()?)));
        let mut sent = answers.chain([(&request.headers, &request.body)]);
        let is_as_sent = sent.any(|(headers, sent)| sent == body && Content::of(headers, sent).is_err());
        if is_as_sent { Ok(Content::as_it_came(body)) } else { Err(cause) }
    })
}

fn described(body: &[u8]) -> String {
    if body.is_empty() {
        "it is empty".to_owned()
    } else {
        format!("it is `{}`", excerpt(&String::from_utf8_lossy(body)))
    }
}

impl ExpectedBody {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    fn texts(&self) -> &[Text] {
        match self {
            Self::Text(text) => std::slice::from_ref(text),
            Self::Texts(texts) => texts,
            Self::Rules(rules) => rules.contains.all(),
        }
    }

    /// Each goes behind the name of the body. `content` may be the reason why there is none.
    pub(super) fn faults(&self, content: impl FnOnce() -> Result<Content, String>) -> Vec<String> {
        if self.is_empty() {
            return Vec::new();
        }
        let content = match (content(), self.texts()) {
            (Ok(content), _) => content,
            (Err(cause), [Text(text), ..]) => return vec![format!("should hold `{text}`, but {cause}")],
            (Err(cause), []) => return vec![format!("cannot hold, since {cause}")],
        };
        let body = String::from_utf8_lossy(&content.data);
        let missing = self.texts().iter().filter(|text| !body.contains(&text.0));
        let mut faults: Vec<_> =
            missing.map(|Text(text)| format!("should hold `{text}`, but {}", described(&content.data))).collect();
        if let Self::Rules(rules) = self {
            let present = rules.absent.all().iter().filter(|text| body.contains(&text.0));
            faults.extend(
                present.map(|Text(text)| format!("should not hold `{text}`, but {}", described(&content.data))),
            );
            if content.is_cut && (rules.whole.is_some() || !rules.absent.all().is_empty()) {
                faults.push("cannot hold, since only the first 16 MB of it are read".to_owned());
            } else {
                faults.extend(rules.difference(content.messages.as_ref().unwrap_or(&content.data)));
            }
        }
        faults
    }
}

impl BodyRules {
    fn difference(&self, body: &[u8]) -> Option<String> {
        match self.whole.as_ref()? {
            Whole::Bytes(expected) if expected == body => None,
            Whole::Bytes(expected) => {
                let same = expected.iter().zip(body).take_while(|(a, b)| a == b).count();
                // A quote that began within a word could show the end of a secret.
                let before = &body[..same.saturating_sub(BYTES_OF_CONTEXT)];
                let from = before.iter().rposition(|byte| b" \n\"".contains(byte)).unwrap_or(0);
                let [expected, seen] =
                    [expected, body].map(|bytes: &[u8]| excerpt(&String::from_utf8_lossy(&bytes[from..])));
                Some(format!("differs after {same} bytes: it should read `{expected}`, but reads `{seen}`"))
            }
            Whole::Json(expected) => match serde_json::from_slice(body) {
                Ok(seen) => {
                    json::difference(expected, &seen, &Vec::from_iter(self.ignore.all().iter().map(|path| &*path.0)))
                }
                Err(cause) => Some(format!("should be JSON, but {} ({cause})", described(body))),
            },
        }
    }

    fn fault(&self) -> Option<&'static str> {
        let is_json = self.json.is_some() || self.json_file.is_some();
        let wholes = [self.equals.is_some(), self.file.is_some(), self.json.is_some(), self.json_file.is_some()];
        let wholes = wholes.into_iter().filter(|is_given| *is_given).count();
        let checks = [
            (wholes <= 1, "takes only one of `equals`, `file`, `json` and `json_file`"),
            (self.ignore.all().is_empty() || is_json, "has paths to `ignore`, which need `json` or `json_file`"),
            (
                self.ignore.all().iter().all(|path| !path.0.is_empty()),
                "has an empty path to `ignore`, which is all of it",
            ),
            (wholes + self.contains.all().len() + self.absent.all().len() > 0, "expects nothing"),
        ];
        checks.into_iter().find(|(holds, _)| !holds).map(|(_, cause)| cause)
    }
}

impl Scenario {
    /// Refuses what could not fail, and reads the file that is named.
    pub(super) fn prepare_body(&self, expected: &mut ExpectedBody, pointer: &str) -> error::Result<()> {
        let key = pointer.rsplit('/').next().unwrap_or_default();
        let invalid = |cause: &str| self.invalid(pointer, format!("`{key}` {cause}"));
        let absent = if let ExpectedBody::Rules(rules) = &*expected { rules.absent.all() } else { &[] };
        if expected.texts().iter().chain(absent).any(|text| text.0.is_empty()) {
            return Err(invalid("has an empty text, which every body holds"));
        }
        let ExpectedBody::Rules(rules) = expected else { return Ok(()) };
        if let Some(cause) = rules.fault() {
            return Err(invalid(cause));
        }
        rules.whole = if let Some(Text(text)) = &rules.equals {
            Some(Whole::Bytes(text.clone().into()))
        } else if let Some(file) = &rules.file {
            Some(Whole::Bytes(self.body_file(file, &format!("{pointer}/file"))?))
        } else if let Some(value) = &rules.json {
            Some(Whole::Json(as_json(value).map_err(|cause| self.invalid(&format!("{pointer}/json"), cause))?))
        } else if let Some(file) = &rules.json_file {
            let pointer = format!("{pointer}/json_file");
            let json = serde_json::from_slice(&self.body_file(file, &pointer)?);
            Some(Whole::Json(json.map_err(|cause| self.invalid(&pointer, format!("{file} is not JSON: {cause}")))?))
        } else {
            None
        };
        Ok(())
    }
}
