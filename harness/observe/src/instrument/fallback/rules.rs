//! Reads a config of `custom_response` as a list of rules.

use std::cmp::Reverse;

use chainproof_xds::proto::{self, items, text};
use heck::ToLowerCamelCase;
use itertools::Itertools;
use regex::Regex;
use serde_json::Value;
use url::{Position, Url};

use super::stock::{REDIRECT_POLICY, fields};
use crate::instrument::fork_module::{
    Action, Condition, Fallback, HeaderEdit, Input, Policy, Response, Rule, Target, Test,
};

/// The part of a config that the module cannot follow.
#[derive(Debug, PartialEq)]
pub(super) struct Unsupported(pub &'static str);

type Read<T> = Result<T, Unsupported>;

/// A TypedStruct keeps the spelling that the user wrote.
fn get<'a>(message: &'a Value, name: &str) -> &'a Value {
    message.get(name).unwrap_or_else(|| &message[name.to_lower_camel_case()])
}

fn stated<'a>(message: &'a Value, name: &str) -> Option<&'a Value> {
    Some(get(message, name)).filter(|value| !value.is_null())
}

fn number(message: &Value, name: &str) -> Option<u32> {
    let value = get(message, name);
    value.as_f64().map(|number| number as u32).or_else(|| text(value).parse().ok())
}

fn flag(message: &Value, name: &str) -> Option<bool> {
    let value = get(message, name);
    value.as_bool().or_else(|| text(value).parse().ok())
}

pub(super) fn read(config: &Value) -> Read<Fallback> {
    Ok(Fallback {
        most_body_bytes: number(get(config, "with_request_body"), "max_request_bytes").filter(|&bytes| bytes > 0),
        rules: matcher(get(config, "custom_response_matcher"))?,
    })
}

fn matcher(matcher: &Value) -> Read<Vec<Rule>> {
    let mut branches = Vec::new();
    for entry in items(&get(matcher, "matcher_list")["matchers"]) {
        branches.push((predicate(&entry["predicate"])?, get(entry, "on_match")));
    }
    if let Some(tree) = stated(matcher, "matcher_tree") {
        let maps = [("exact_match_map", Test::Exact), ("prefix_match_map", Test::Prefix)];
        let map = maps.into_iter().find_map(|(name, test)| Some((get(tree, name)["map"].as_object()?, test)));
        let (map, test) = map.ok_or(Unsupported("a fallback's `custom_match`"))?;
        for (key, on_match) in map.iter().sorted_by_key(|(key, _)| Reverse(key.len())) {
            branches.push((Condition { test, text: key.clone(), ..input(&tree["input"])? }, on_match));
        }
    }
    branches.extend(stated(matcher, "on_no_match").map(|on_match| (Condition::default(), on_match)));

    let mut rules = Vec::new();
    for (condition, on_match) in branches {
        if let Some(inner) = stated(on_match, "matcher") {
            let within =
                |rule: Rule| Rule { condition: of(Test::All, vec![condition.clone(), rule.condition]), ..rule };
            rules.extend(self::matcher(inner)?.into_iter().map(within));
        } else {
            rules.push(Rule { condition, policy: policy(get(&on_match["action"], "typed_config"))? });
        }
    }
    Ok(rules)
}

fn of(test: Test, parts: Vec<Condition>) -> Condition {
    Condition { test, parts, ..Condition::default() }
}

fn predicate(written: &Value) -> Read<Condition> {
    for (name, test) in [("or_matcher", Test::Any), ("and_matcher", Test::All)] {
        if let Some(list) = stated(written, name) {
            return Ok(of(test, items(&list["predicate"]).iter().map(predicate).try_collect()?));
        }
    }
    if let Some(negated) = stated(written, "not_matcher") {
        return Ok(of(Test::None, vec![predicate(negated)?]));
    }
    let single = get(written, "single_predicate");
    let input = input(&single["input"])?;
    let wanted = get(single, "value_match");
    let tests =
        [("exact", Test::Exact), ("prefix", Test::Prefix), ("suffix", Test::Suffix), ("contains", Test::Contains)];
    match tests.into_iter().find_map(|(name, test)| Some((wanted[name].as_str()?, test))) {
        Some((text, test)) => Ok(Condition {
            test,
            text: text.to_owned(),
            ignores_case: flag(wanted, "ignore_case") == Some(true),
            ..input
        }),
        None => spelled_out(&input, &get(wanted, "safe_regex")["regex"]).ok_or(Unsupported("that match in a fallback")),
    }
}

/// The module has no regular expressions, but a status has few enough values to list those that fit.
fn spelled_out(input: &Condition, pattern: &Value) -> Option<Condition> {
    let pattern = Regex::new(&format!("^(?:{})$", pattern.as_str()?)).ok()?;
    let response = |status| Response { status, is_local_reply: false, header: &|_| None };
    let fitting = (100..1000).filter_map(|status| input.input_of(&response(status))).dedup();
    let exact = |text| Condition { test: Test::Exact, text, ..input.clone() };
    matches!(input.input, Input::Status | Input::StatusClass)
        .then(|| of(Test::Any, fitting.filter(|text| pattern.is_match(text)).map(exact).collect()))
}

fn input(extension: &Value) -> Read<Condition> {
    let config = get(extension, "typed_config");
    let input = match proto::config_type(config).rsplit('.').next() {
        Some("HttpResponseStatusCodeMatchInput") => Input::Status,
        Some("HttpResponseStatusCodeClassMatchInput") => Input::StatusClass,
        Some("HttpResponseLocalReplyMatchInput") => Input::IsLocalReply,
        Some("HttpResponseHeaderMatchInput") => Input::Header,
        _ => return Err(Unsupported("a fallback's match on anything but the response")),
    };
    Ok(Condition { input, header: text(get(fields(config), "header_name")).to_owned(), ..Condition::default() })
}

fn policy(config: &Value) -> Read<Policy> {
    let policy = fields(config);
    if proto::config_type(config) != REDIRECT_POLICY {
        return Err(Unsupported("another kind of policy beside a fallback"));
    }
    if stated(policy, "modify_request_headers_action").is_some() {
        return Err(Unsupported("a fallback's `modify_request_headers_action`"));
    }
    Ok(Policy {
        target: target(policy)?,
        most_replays: number(policy, "max_internal_redirects").unwrap_or(1),
        keeps_status: flag(policy, "keep_original_response_code").unwrap_or(true),
        uses_original_body: flag(policy, "use_original_request_body") == Some(true),
        only_for_upstream: flag(policy, "only_redirect_upstream_code") == Some(true),
        status: number(policy, "status_code"),
        request_headers: header_edits(get(policy, "request_headers_to_add"))?,
        response_headers: header_edits(get(policy, "response_headers_to_add"))?,
    })
}

fn target(policy: &Value) -> Read<Option<Target>> {
    if let Some(uri) = stated(policy, "uri") {
        let uri = Url::parse(text(uri)).map_err(|_| Unsupported("a fallback to a `uri` that is no URL"))?;
        return Ok(Some(Target {
            scheme: Some(uri.scheme().to_owned()),
            host: Some(uri[Position::BeforeHost..Position::AfterPort].to_owned()),
            path: Some(uri[Position::BeforePath..Position::AfterQuery].to_owned()),
        }));
    }
    if stated(policy, "redirect_action").is_some() {
        return Err(Unsupported("a fallback by `redirect_action`"));
    }
    match flag(policy, "use_original_request_uri") {
        Some(true) => Ok(None),
        _ => Err(Unsupported("a fallback with neither a `uri` nor `use_original_request_uri`")),
    }
}

fn header_edits(options: &Value) -> Read<Vec<HeaderEdit>> {
    let edit = |option: &Value| {
        let value = text(&option["header"]["value"]);
        if value.replace("%%", "").contains('%') {
            return Err(Unsupported("a variable in a header that a fallback adds"));
        }
        let action = match (flag(option, "append"), text(get(option, "append_action"))) {
            (Some(false), _) | (None, "OVERWRITE_IF_EXISTS_OR_ADD") => Action::Overwrite,
            (None, "ADD_IF_ABSENT") => Action::AddIfAbsent,
            (None, "OVERWRITE_IF_EXISTS") => Action::OverwriteIfPresent,
            _ => Action::Append,
        };
        Ok(HeaderEdit { name: text(&option["header"]["key"]).to_owned(), value: value.replace("%%", "%"), action })
    };
    items(options).iter().filter(|option| !text(&option["header"]["value"]).is_empty()).map(edit).collect()
}
