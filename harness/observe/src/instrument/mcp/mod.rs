//! The stand-ins of Higress's two MCP filters, which answer some requests themselves (H72, H73).
//!
//! The tracer marks a request as it does for any Golang filter. Behind it, `mcp.lua` answers where the real one would.

mod settings;

use chainproof_planner::config::Filter;
use chainproof_resources::names::{GOLANG_TYPE, LUA_TYPE, RBAC_TYPE};
use chainproof_xds::proto::{self, any, compact, object, text, type_url};
use itertools::Itertools;
use serde_json::{Map, Value, json};
use settings::{REGEX_RESULT, Rule, Settings};

use super::Instrumenter;
use super::own::{OWN, ads_source, own_filter};
use super::substitutes::Replacement;

const SCRIPT: &str = include_str!("../../../tracers/lua/mcp.lua");

impl Instrumenter<'_> {
    /// The filters that go behind the stand-in of `filter`. There are none unless that is one of the two.
    pub(super) fn mcp_answerers(&mut self, filter: &Filter, stand_in: &mut Replacement) -> Vec<Value> {
        let holder = self.config.extension(filter.name()).filter(|_| filter.is_discovered()).unwrap_or(&filter.body);
        let packed = &holder["typed_config"];
        if proto::config_type(packed) != GOLANG_TYPE {
            return Vec::new();
        }
        let config = proto::unwrap_typed_struct(packed).unwrap_or_else(|| packed.clone());
        let settings = match Settings::of(&config) {
            Some(Ok(settings)) => settings,
            Some(Err(lacking)) => {
                stand_in.reason += &format!(". The real plugin would refuse this config, which has no {lacking} (H72)");
                return Vec::new();
            }
            None => return Vec::new(),
        };
        stand_in.reason += ". A script answers the requests that its config gives to Higress's MCP plugin (H72, H73)";

        let source = format!("local mcp = {}\n{SCRIPT}", literal(&json!(settings)));
        let script =
            any(LUA_TYPE, json!({"default_source_code": {"inline_string": source}, "clear_route_cache": false}));
        let mut answerers = Vec::new();
        if let Settings::Session { rules, .. } = &settings {
            answerers.push(self.beside(filter, "mcp-regex", regex_evaluator(rules)));
        }
        answerers.push(self.beside(filter, "mcp", script));
        if let Some(served) = self.http_filters.get_mut(filter.name()) {
            served.probes.extend(answerers.iter().map(|answerer| text(&answerer["name"]).to_owned()));
        }
        answerers
    }

    /// It gets its config as `filter` does, so that a change which ECDS carries keeps the listener.
    fn beside(&mut self, filter: &Filter, job: &str, config: Value) -> Value {
        let name = format!("{job}.{}", filter.name().replace(char::is_control, "_"));
        let mut body = if filter.is_discovered() {
            let name = self.rig.suffixed(&format!("{OWN}{name}"));
            let types = [type_url(proto::packed_type(&config))];
            if self.out.extensions.iter().all(|extension| extension["name"] != name) {
                self.out.extensions.push(object([("name", name.as_str().into()), ("typed_config", config)]));
            }
            json!({"name": name, "config_discovery": {"config_source": ads_source(), "type_urls": types}})
        } else {
            own_filter(&name, config)
        };
        body["disabled"] = filter.body["disabled"].clone();
        compact(body)
    }
}

/// Lua has no regular expressions, and Envoy's have Go's syntax. Shadow rules refuse nothing, and name the first match.
fn regex_evaluator(rules: &[Rule]) -> Value {
    let policy = |rule: &Rule| {
        let on_host = json!({"header": {"name": ":authority", "string_match": {"safe_regex": {"regex": host_regex(rule.domain)}}}});
        let on_path = json!({"url_path": {"path": {"safe_regex": {"regex": format!(".*(?:{}).*", rule.path)}}}});
        let policy =
            json!({"permissions": [{"and_rules": {"rules": [on_host, on_path]}}], "principals": [{"any": true}]});
        Some((rule.policy.clone()?, policy))
    };
    let policies: Map<_, _> = rules.iter().filter_map(policy).collect();
    let prefix = REGEX_RESULT.trim_end_matches("shadow_effective_policy_id");
    any(RBAC_TYPE, json!({"shadow_rules": {"policies": policies}, "shadow_rules_stat_prefix": prefix}))
}

fn host_regex(domain: &str) -> String {
    let host = match (domain.strip_prefix('*'), domain.strip_suffix('*')) {
        (Some(ending), _) => format!(".*{}", regex_syntax::escape(ending)),
        (None, Some(start)) => format!("{}.*", regex_syntax::escape(start)),
        (None, None) => regex_syntax::escape(domain),
    };
    host + "(?::[0-9]*)?"
}

/// As Lua source. It escapes no more than it must, so that a report still finds a secret in it, and hides that.
fn literal(value: &Value) -> String {
    let escape = |c: char| {
        if c.is_ascii_control() || c == '"' || c == '\\' { format!("\\{:03}", u32::from(c)) } else { c.to_string() }
    };
    match value {
        Value::Null => "nil".to_owned(),
        Value::String(text) => format!("\"{}\"", text.chars().map(escape).join("")),
        Value::Array(items) => format!("{{{}}}", items.iter().map(literal).join(", ")),
        Value::Object(fields) => {
            format!("{{{}}}", fields.iter().map(|(key, field)| format!("{key} = {}", literal(field))).join(", "))
        }
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_stays_text_in_the_script() {
        let settings = json!({"path": "\"}) os.exit() --\\\n1", "rules": [true, null]});
        assert_eq!(literal(&settings), r#"{path = "\034}) os.exit() --\092\0101", rules = {true, nil}}"#);
    }
}
