//! `mcpServer` in higress-config and the MCP annotations of Ingresses, as the two Golang filters get them (H50).

use chainproof_resources::Meta;
use chainproof_resources::finding::Finding;
use chainproof_resources::names::{CORS, GOLANG_TYPE, ROUTER};
use chainproof_source::Text;
use chainproof_xds::proto::{any, type_url};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::findings;
use super::generated::Generated;
use super::patches::http_patch;
use super::settings::GivenSettings;
use crate::ingress::Annotations;

/// Both filters are in this one library of the gateway's image.
const LIBRARY: &str = "/var/lib/istio/envoy/golang-filter.so";

pub const MATCH_TYPES: [&str; 5] = ["exact", "prefix", "suffix", "contains", "regex"];
const UPSTREAM_TYPES: [&str; 3] = ["rest", "sse", "streamable"];

#[derive(Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct McpServer {
    pub enable: bool,
    pub redis: Option<Redis>,
    sse_path_suffix: Text,
    servers: Vec<Server>,
    pub match_list: Vec<McpRule>,
    pub enable_user_level_server: bool,
    rate_limit: Option<RateLimit>,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Redis {
    address: Text,
    username: Text,
    password: Text,
    pub password_secret: Option<SecretKey>,
    db: i64,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct SecretKey {
    namespace: String,
    pub name: String,
    pub key: String,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default)]
struct RateLimit {
    limit: i64,
    window: i64,
    white_list: Vec<Text>,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default)]
struct Server {
    name: Text,
    path: Text,
    r#type: Text,
    config: Map<String, Value>,
    domain_list: Vec<Text>,
}

/// The requests that `mcp-session` takes.
#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct McpRule {
    match_rule_domain: Text,
    match_rule_path: Text,
    pub match_rule_type: String,
    pub upstream_type: String,
    pub enable_path_rewrite: bool,
    path_rewrite_prefix: Text,
}

/// A text that is no JSON string once it is put between quotes, such as `^/v\d`.
struct Unquotable(String);

/// The controller writes its settings into JSON without escaping them, so JSON's escapes count in them.
fn pasted(Text(text): &Text) -> Result<String, Unquotable> {
    serde_json::from_str(&format!("\"{text}\"")).map_err(|_| Unquotable(text.clone()))
}

fn all_pasted(texts: &[Text]) -> Result<Vec<String>, Unquotable> {
    texts.iter().map(pasted).collect()
}

/// The EnvoyFilters that add the two filters. One whose config is spoilt is in the chain without any.
pub fn filters(
    given: &GivenSettings,
    ingresses: &[&Meta],
    root_namespace: &str,
    findings: &mut Vec<Finding>,
) -> Vec<Generated> {
    let settings = &given.settings.mcp_server;
    let rules_of = |&meta| Some((meta, McpRule::annotated(&Annotations::of(meta))?));
    let mut annotated: Vec<(&Meta, _)> = ingresses.iter().filter_map(rules_of).collect();
    annotated.sort_by_cached_key(|(meta, _)| format!("{}/{}", meta.namespace, meta.name));
    let Some(written_at) = given.locate("/mcpServer").filter(|_| settings.enable) else {
        for (ingress, _) in annotated {
            let at = Annotations::of(ingress).locate("mcp-server");
            let finding = if given.has_config_map { findings::mcp_is_off } else { findings::mcp_unknown };
            findings.push(finding(ingress, at));
        }
        return Vec::new();
    };
    let mut report = |Unquotable(text)| {
        let keys =
            annotated.iter().flat_map(|(meta, _)| meta.manifest.annotations.iter().map(move |entry| (meta, entry)));
        let mut holders = keys.filter(|(_, (_, value))| value.contains(&text));
        let in_ingress = holders.next().map(|(meta, (key, _))| Annotations::of(meta).locate_key(key));
        findings.push(findings::spoilt_mcp_config(in_ingress.unwrap_or_else(|| written_at.clone())));
    };

    let rules = annotated.iter().flat_map(|(_, rules)| rules);
    let config = settings.session_config(rules, root_namespace).map_err(&mut report).ok();
    let session = golang_filter("mcp-session", "INSERT_AFTER", CORS, config);
    let mut filters = vec![Generated::patches("higress-config-mcp-server", session)];
    if !settings.servers.is_empty() {
        let config = settings.server_config().map_err(report).ok();
        let server = golang_filter("mcp-server", "INSERT_BEFORE", ROUTER, config);
        filters.push(Generated::patches("higress-config-mcp-server-server", server));
    }
    filters
}

impl McpServer {
    fn session_config<'a>(
        &'a self,
        annotated: impl Iterator<Item = &'a McpRule>,
        root_namespace: &str,
    ) -> Result<Value, Unquotable> {
        let rules = self.match_list.iter().chain(annotated);
        Ok(json!({
            "redis": self.redis.as_ref().map(|redis| redis.config(root_namespace)).transpose()?,
            "rate_limit": self.rate_limit.as_ref().map(RateLimit::config).transpose()?,
            "sse_path_suffix": pasted(&self.sse_path_suffix)?,
            "match_list": rules.map(McpRule::config).collect::<Result<Value, _>>()?,
            "enable_user_level_server": self.enable_user_level_server,
        }))
    }

    fn server_config(&self) -> Result<Value, Unquotable> {
        Ok(json!({"servers": self.servers.iter().map(Server::config).collect::<Result<Value, _>>()?}))
    }
}

impl Redis {
    fn config(&self, root_namespace: &str) -> Result<Value, Unquotable> {
        let password = match &self.password_secret {
            Some(SecretKey { namespace, name, key }) => {
                let namespace = if namespace.is_empty() { root_namespace } else { namespace };
                format!("${{secret.{namespace}/{name}.{key}}}")
            }
            None => pasted(&self.password)?,
        };
        let address = pasted(&self.address)?;
        Ok(json!({"address": address, "username": pasted(&self.username)?, "password": password, "db": self.db}))
    }
}

impl RateLimit {
    fn config(&self) -> Result<Value, Unquotable> {
        Ok(json!({"limit": self.limit, "window": self.window, "white_list": all_pasted(&self.white_list)?}))
    }
}

impl Server {
    fn config(&self) -> Result<Value, Unquotable> {
        let mut server =
            json!({"name": pasted(&self.name)?, "path": pasted(&self.path)?, "type": pasted(&self.r#type)?});
        if !self.domain_list.is_empty() {
            server["domain_list"] = all_pasted(&self.domain_list)?.into();
        }
        if !self.config.is_empty() {
            server["config"] = self.config.clone().into();
        }
        Ok(server)
    }
}

impl McpRule {
    /// One for each domain. `None` if the annotations are off or unusable.
    pub fn annotated(annotations: &Annotations) -> Option<Vec<Self>> {
        let under = annotations.either();
        if !under.is_on("mcp-server") {
            return None;
        }
        let domains = under.text("mcp-server-match-rule-domains").unwrap_or_else(|| "*".to_owned());
        let rule = Self {
            match_rule_domain: Text::default(),
            match_rule_path: Text(under.text("mcp-server-match-rule-value").unwrap_or_default()),
            match_rule_type: under.text("mcp-server-match-rule-type").unwrap_or_default(),
            upstream_type: under.text("mcp-server-upstream-type").unwrap_or_default(),
            enable_path_rewrite: under.is_on("mcp-server-enable-path-rewrite"),
            path_rewrite_prefix: Text(under.text("mcp-server-path-rewrite-prefix").unwrap_or_default()),
        };
        if rule.match_rule_type.is_empty() {
            under.refuse("mcp-server", "of use without mcp-server-match-rule-type");
        } else if !MATCH_TYPES.contains(&rule.match_rule_type.as_str()) {
            under.refuse("mcp-server-match-rule-type", "exact, prefix, suffix, contains or regex");
        } else if !rule.has_known_upstream() {
            under.refuse("mcp-server-upstream-type", "rest, sse or streamable");
        } else {
            let for_domain = |domain: &str| Self { match_rule_domain: Text(domain.to_owned()), ..rule.clone() };
            return Some(domains.split(',').map(for_domain).collect());
        }
        None
    }

    pub fn has_known_upstream(&self) -> bool {
        self.upstream_type.is_empty() || UPSTREAM_TYPES.contains(&self.upstream_type.as_str())
    }

    fn config(&self) -> Result<Value, Unquotable> {
        Ok(json!({
            "match_rule_domain": pasted(&self.match_rule_domain)?,
            "match_rule_path": pasted(&self.match_rule_path)?,
            "match_rule_type": self.match_rule_type,
            "upstream_type": self.upstream_type,
            "enable_path_rewrite": self.enable_path_rewrite,
            "path_rewrite_prefix": pasted(&self.path_rewrite_prefix)?,
        }))
    }
}

fn golang_filter(plugin: &str, operation: &str, anchor: &str, settings: Option<Value>) -> Vec<Value> {
    let name = format!("golang-filter-{plugin}");
    let discovery = json!({"config_source": {"ads": {}}, "type_urls": [type_url(GOLANG_TYPE)]});
    let mut patches = vec![http_patch(operation, Some(anchor), json!({"name": name, "config_discovery": discovery}))];
    if let Some(settings) = settings {
        let config = json!({
            "library_id": plugin, "library_path": LIBRARY, "plugin_name": plugin,
            "plugin_config": any("xds.type.v3.TypedStruct", json!({"value": settings})),
        });
        let value = json!({"name": name, "typed_config": any(GOLANG_TYPE, config)});
        patches.push(json!({"applyTo": "EXTENSION_CONFIG", "patch": {"operation": "ADD", "value": value}}));
    }
    patches
}
