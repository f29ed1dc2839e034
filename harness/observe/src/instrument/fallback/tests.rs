use chainproof_xds::proto::any;
use serde_json::{Value, json};

use super::rules::{self, Unsupported};
use super::stock::REDIRECT_POLICY;
use crate::instrument::fork_module::{Fallback, Response, Verdict, Words, judge};

fn input(kind: &str) -> Value {
    json!({"typed_config": any(&format!("envoy.type.matcher.v3.Http{kind}MatchInput"), json!({"header_name": "x-why"}))})
}

fn single(kind: &str, value_match: Value) -> Value {
    json!({"single_predicate": {"input": input(kind), "value_match": value_match}})
}

fn action(mut policy: Value) -> Value {
    policy["useOriginalRequestUri"] = true.into();
    json!({"action": {"typed_config": any(REDIRECT_POLICY, policy)}})
}

fn list(predicate: Value, on_match: Value) -> Value {
    json!({"matcher_list": {"matchers": [{"predicate": predicate, "on_match": on_match}]}})
}

/// As the module gets it.
fn read(matcher: &Value) -> Result<Fallback, Unsupported> {
    let fallback = rules::read(&json!({"custom_response_matcher": matcher}))?;
    Ok(Fallback::from_text(&fallback.to_text()).unwrap())
}

/// Envoy itself gives a 429, and a 503 says why.
fn response(status: u32) -> Response<'static> {
    let header: &dyn Fn(&str) -> _ =
        if status == 503 { &|name| (name == "x-why").then(|| "Full".into()) } else { &|_| None };
    Response { status, is_local_reply: status == 429, header }
}

#[test]
fn a_matcher_picks_the_responses_that_it_describes() {
    let again = || action(json!({}));
    let class = |class| single("ResponseStatusCodeClass", json!({"exact": class}));
    let full = single("ResponseHeader", json!({"prefix": "fu", "ignore_case": true}));
    let by_prefix = json!({"input": input("ResponseStatusCode"), "prefix_match_map": {"map": {"40": again()}}});
    let cases: [(Value, &[u32]); 8] = [
        (list(class("5xx"), again()), &[500, 503]),
        (list(json!({"or_matcher": {"predicate": [class("4xx"), class("5xx")]}}), again()), &[404, 429, 500, 503]),
        (list(json!({"andMatcher": {"predicate": [class("5xx"), {"not_matcher": full}]}}), again()), &[500]),
        (list(single("ResponseStatusCode", json!({"safe_regex": {"regex": "429|5.0|0"}})), again()), &[429, 500]),
        (list(single("ResponseLocalReply", json!({"exact": "true"})), again()), &[429]),
        (list(class("5xx"), json!({"matcher": list(full, again())})), &[503]),
        (json!({"matcher_tree": by_prefix}), &[404]),
        (json!({"on_no_match": again()}), &[200, 404, 429, 500, 503]),
    ];
    for (matcher, expected) in cases {
        let rules = read(&matcher).unwrap().rules;
        let is_replayed = |&status: &u32| judge(&rules, &response(status), None) != Verdict::Pass;
        assert_eq!(Vec::from_iter([200, 404, 429, 500, 503].into_iter().filter(is_replayed)), expected, "{matcher}");
    }
}

#[test]
fn a_policy_says_how_often_to_try_and_which_status_the_client_gets() {
    let cases: [(Value, &[u32], usize, u32); 6] = [
        (json!({}), &[500, 200], 2, 500),
        (json!({"keep_original_response_code": false}), &[500, 503, 200], 2, 503),
        (json!({"keep_original_response_code": false, "max_internal_redirects": 5}), &[500, 503, 200], 3, 200),
        (json!({"max_internal_redirects": 2.0}), &[503, 500, 500, 500], 3, 503),
        (json!({"only_redirect_upstream_code": true}), &[429, 200], 1, 429),
        (json!({"status_code": 299}), &[429, 200], 2, 299),
    ];
    for (policy, answers, expected_tries, expected_status) in cases {
        let failed = json!({"not_matcher": single("ResponseStatusCode", json!({"exact": "200"}))});
        let rules = read(&list(failed, action(policy.clone()))).unwrap().rules;
        let mut progress = None;
        let ending = answers.iter().zip(1..).find_map(|(&status, tries)| {
            match judge(&rules, &response(status), progress.take()) {
                Verdict::Pass => Some((tries, status)),
                Verdict::Finish(last) => Some((tries, last.policy.status.or(last.kept_status).unwrap_or(status))),
                Verdict::Replay(next) => progress.replace(next).and(None),
            }
        });
        assert_eq!(ending, Some((expected_tries, expected_status)), "{policy}");
    }
}

#[test]
fn what_the_module_cannot_follow_is_named() {
    let header = json!([{"header": {"key": "x-from", "value": "%ROUTE_NAME%"}}]);
    for (matcher, part) in [
        (list(single("RequestHeader", json!({"exact": "a"})), action(json!({}))), "anything but the response"),
        (list(single("ResponseHeader", json!({"safe_regex": {"regex": "."}})), action(json!({}))), "that match"),
        (json!({"on_no_match": action(json!({"request_headers_to_add": header}))}), "a variable"),
        (json!({"on_no_match": {"action": {"typed_config": any("LocalResponsePolicy", json!({}))}}}), "another kind"),
    ] {
        assert!(read(&matcher).unwrap_err().0.contains(part), "{matcher}");
    }
}
