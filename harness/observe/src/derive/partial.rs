//! The part of a request that one route or policy asks for.

use std::collections::BTreeMap;

use chainproof_planner::config::Peer;
use chainproof_resources::names::JWT_AUTHN;
use chainproof_xds::proto::{self, items, text};
use itertools::Itertools;
use serde_json::Value;

use super::sample::{self, ANY};
use super::spellings::{in_other_case, spellings};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct PartialRequest {
    pub port: Option<u16>,
    pub host: Option<String>,
    pub method: Option<String>,
    pub path: Option<String>,
    pub query: Vec<String>,
    pub headers: BTreeMap<String, String>,
    pub from: Peer,
    /// The claims of a token, each by the keys that lead to it. With none, there is no token.
    pub claims: BTreeMap<Vec<String>, String>,
}

impl PartialRequest {
    /// Takes what this one leaves open from another.
    pub fn and(&self, other: &Self) -> Self {
        let own = self.clone();
        let other = other.clone();
        // One condition may name a namespace, and another an account in it.
        let is_same_namespace = own.from.namespace == other.from.namespace && own.from.service_account.is_none();
        Self {
            port: own.port.or(other.port),
            host: own.host.or(other.host),
            method: own.method.or(other.method),
            path: own.path.or(other.path),
            query: [own.query, other.query].concat(),
            headers: other.headers.into_iter().chain(own.headers).collect(),
            from: if is_same_namespace { other.from.or(own.from) } else { own.from.or(other.from) },
            claims: other.claims.into_iter().chain(own.claims).collect(),
        }
    }

    pub fn path(path: Option<String>) -> Self {
        let path = path.map(|path| if path.starts_with('/') { path } else { format!("/{path}") });
        Self { path, ..Self::default() }
    }

    pub fn header(matcher: &Value) -> Self {
        let value = sample::of_header(matcher);
        match text(&matcher["name"]) {
            ":method" => Self { method: Some(value), ..Self::default() },
            ":authority" | "host" => Self { host: Some(value), ..Self::default() },
            ":path" => Self::path(Some(value)),
            name if name.starts_with(':') => Self::default(),
            name => Self { headers: [(name.to_owned(), value)].into(), ..Self::default() },
        }
    }

    /// A request that a route's `match` takes.
    pub fn route(matches: &Value) -> Self {
        let literal = ["path", "prefix", "path_separated_prefix"].into_iter().find_map(|kind| matches[kind].as_str());
        let by_pattern = || sample::of_string(&serde_json::json!({"safe_regex": matches["safe_regex"]}));
        let mut partial = Self::path(
            literal
                .map(str::to_owned)
                .or_else(by_pattern)
                .or_else(|| sample::of_template(&matches["path_match_policy"])),
        );
        let parameter = |matcher: &Value| format!("{}={}", text(&matcher["name"]), sample::of_header(matcher));
        partial.query = items(&matches["query_parameters"]).iter().map(parameter).collect();
        let is_wanted = |matcher: &&Value| (matcher["invert_match"] == true) == (matcher["present_match"] == false);
        let headers = items(&matches["headers"]).iter().filter(is_wanted).map(Self::header);
        let claims =
            items(&matches["dynamic_metadata"]).iter().filter(|matcher| matcher["invert"] != true).map(Self::claim);
        headers.chain(claims).fold(partial, |partial, part| partial.and(&part))
    }

    /// The same, and for a route that ignores case, one in the other case too.
    pub fn routes(matches: &Value) -> impl Iterator<Item = Self> + use<> {
        let partial = Self::route(matches);
        let other = partial.path.as_deref().filter(|_| matches["case_sensitive"] == false).and_then(in_other_case);
        let other = other.map(|path| Self { path: Some(path), ..partial.clone() });
        [partial].into_iter().chain(other)
    }

    /// For a `MetadataMatcher` on the payload that `jwt_authn` stores.
    pub fn claim(matcher: &Value) -> Self {
        let keys: Vec<_> = items(&matcher["path"]).iter().skip(1).map(|step| text(&step["key"]).to_owned()).collect();
        let value = proto::find_within(&matcher["value"], &|inner| sample::of_string(inner.get("string_match")?));
        let is_of_token = matcher["filter"] == JWT_AUTHN && !keys.is_empty();
        let claim = is_of_token.then(|| (keys, value.unwrap_or_else(|| ANY.to_owned())));
        Self { claims: claim.into_iter().collect(), ..Self::default() }
    }

    pub fn respelt(&self) -> Vec<Self> {
        let paths = self.path.as_deref().map(spellings).unwrap_or_default();
        paths.into_iter().map(|path| Self { path: Some(path), ..self.clone() }).collect()
    }

    /// Requests that just miss this one. They tell an exact path from a prefix, and one method from all.
    pub fn neighbours(&self) -> [Self; 3] {
        let path = self.path.as_deref().unwrap_or("/");
        let other_method = if self.method.as_ref().is_none_or(|method| method == "GET") { "POST" } else { "GET" };
        [
            Self { method: Some(other_method.to_owned()), ..self.clone() },
            Self { path: Some(format!("{}/{ANY}", path.trim_end_matches('/'))), ..self.clone() },
            Self { path: Some(format!("{path}{ANY}")), ..self.clone() },
        ]
    }
}

pub(super) fn distinct(partials: impl Iterator<Item = PartialRequest>) -> Vec<PartialRequest> {
    partials.unique().collect()
}
