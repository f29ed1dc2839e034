//! What Higress's two MCP plugins read from their config (H72, H73). They pass over any value of another type.

use chainproof_resources::is_regex;
use chainproof_xds::proto::{items, text};
use serde::Serialize;
use serde_json::Value;

/// The kinds of server in Higress's library. It skips a server of any other.
const SERVER_TYPES: [&str; 6] = ["database", "higress-api", OPS, "nacos-mcp-registry", "rag", "tool-search"];
/// The one that demands credentials.
const OPS: &str = "higress-ops";

/// The key under which the filter that evaluates regular expressions names the first rule that matches.
pub const REGEX_RESULT: &str = "chainproof_mcp_shadow_effective_policy_id";

/// As `mcp.lua` reads them.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Settings<'a> {
    Session {
        rules: Vec<Rule<'a>>,
        sse_suffix: &'a str,
        has_redis: bool,
        has_user_configs: bool,
        regex_result: &'a str,
    },
    Server {
        servers: Vec<Server<'a>>,
    },
}

#[derive(Serialize)]
pub struct Rule<'a> {
    pub domain: &'a str,
    pub path: &'a str,
    kind: &'a str,
    upstream: &'a str,
    /// Set for a regular expression that compiles. Envoy tries policies in the order of their names.
    pub policy: Option<String>,
}

#[derive(Serialize)]
pub struct Server<'a> {
    domains: Vec<&'a str>,
    path: &'a str,
    username: Option<&'a str>,
    password: Option<&'a str>,
}

impl<'a> Settings<'a> {
    /// `None` unless a Golang filter's config is for one of the two. An `Err` names what the plugin would miss in it.
    pub fn of(golang: &'a Value) -> Option<Result<Self, &'static str>> {
        let written = &golang["plugin_config"]["value"];
        match text(&golang["plugin_name"]) {
            "mcp-session" => Some(Self::of_session(written)),
            "mcp-server" => {
                Some(Ok(Self::Server { servers: items(&written["servers"]).iter().filter_map(Server::read).collect() }))
            }
            _ => None,
        }
    }

    fn of_session(written: &'a Value) -> Result<Self, &'static str> {
        let sse_suffix = text(&written["sse_path_suffix"]);
        let has_redis = written["redis"].is_object();
        let has_user_configs = written["enable_user_level_server"].as_bool();
        if sse_suffix.is_empty() {
            return Err("`sse_path_suffix`");
        }
        if has_user_configs.is_none() && !has_redis {
            return Err("`redis` or `enable_user_level_server`");
        }
        let rules = items(&written["match_list"]).iter().filter(|rule| rule.is_object()).enumerate();
        Ok(Self::Session {
            rules: rules.map(|(index, rule)| Rule::read(index, rule)).collect(),
            sse_suffix,
            has_redis,
            has_user_configs: has_user_configs.unwrap_or(false),
            regex_result: REGEX_RESULT,
        })
    }
}

impl<'a> Rule<'a> {
    fn read(index: usize, written: &'a Value) -> Self {
        let path = text(&written["match_rule_path"]);
        let kind = text(&written["match_rule_type"]);
        Self {
            domain: text(&written["match_rule_domain"]),
            path,
            kind,
            upstream: Some(text(&written["upstream_type"])).filter(|named| !named.is_empty()).unwrap_or("rest"),
            policy: (kind == "regex" && is_regex(path)).then(|| format!("{index:08}")),
        }
    }
}

impl<'a> Server<'a> {
    /// `None` for one that the plugin skips.
    fn read(written: &'a Value) -> Option<Self> {
        let kind =
            written["type"].as_str().filter(|kind| SERVER_TYPES.contains(kind) && written["name"].is_string())?;
        let domains = match written["domain_list"].as_array() {
            Some(listed) => listed.iter().filter_map(Value::as_str).collect(),
            None => vec!["*"],
        };
        let credential = |key| written["config"][key].as_str().filter(|text: &&str| !text.is_empty());
        let credentials = if kind == OPS { Some((credential("username")?, credential("password")?)) } else { None };
        let (username, password) = credentials.unzip();
        Some(Self { domains, path: written["path"].as_str()?, username, password })
    }
}
