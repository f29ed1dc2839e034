//! The keys for bodies, chunks, repeated headers, attempts and calls: how they fail, and what they refuse.

use rstest::rstest;

use crate::fixtures::*;
use crate::support::Folder;

const EDGE: &str = include_str!("../../../scenarios/traffic/edge.manifests.yaml");
const SIDECARS: &str = include_str!("../../../scenarios/traffic/mesh.manifests.yaml");
const ASSISTANT: &str = include_str!("../../../scenarios/traffic/assistant.manifests.yaml");
const CART: &str = "cart.shop.svc.cluster.local";
const CANARY: &str = "canary.shop.svc.cluster.local";

/// Each request is the keys of a map, in which CART and CANARY stand for those services.
fn suite(manifests: &str, proxy: &str, requests: &[&str]) -> Folder {
    let written = Vec::from_iter(requests.iter().map(|keys| format!("{{{keys}}}"))).join(", ");
    let written = written.replace("CART", CART).replace("CANARY", CANARY);
    let folder = mesh(&format!("{manifests}---\n{ASSISTANT}"));
    folder.write(
        "checks/a.yaml",
        format!("dialects: istio-1.31\n{proxy}\nresources: [../mesh.yaml]\nrequests: [{written}]\n"),
    );
    folder
}

fn at_the_edge(requests: &[&str]) -> Folder {
    suite(EDGE, "proxy: {workload: shop/edge}", requests)
}

#[test]
fn each_expectation_can_fail() {
    let requests = [
        ("upstream: {headers: {x-hold: a}, chunks: [a, b]}, expect: {streamed: true}", "A filter buffers the reply"),
        ("upstream: {chunks: [a, b]}, expect: {streamed: false}", "`streamed` should be false"),
        ("upstream: [{status: 503, chunks: [a, b]}, {body: c}], expect: {streamed: true}", "had no chunks to stream"),
        ("upstream: {body: tea, gzip: true}, expect: {response_body: {absent: tea}}", "should not hold `tea`"),
        ("upstream: {body: teapot}, expect: {response_body: {equals: tea}}", "differs after 3 bytes"),
        ("upstream: {body: tea}, expect: {response_body: {json: {}}}", "should be JSON, but it is `tea`"),
        (
            "body: {json: {a: [{b: 1}]}}, expect: {upstream_body: {json: {a: [{b: 2}]}}}",
            "`upstream_body` differs at `a[0].b`, which should be 2, but is 1",
        ),
        (
            "upstream: {headers: {content-encoding: gzip}, chunks: [plain words]}, expect: {response_body: plain}",
            "does not decompress",
        ),
        ("headers: {x-tag: 'a,b'}, expect: {upstream_headers: {x-tag: [a, b]}}", "`a` and then `b`, but is `a,b`"),
        ("body: a, expect: {body_order: [router, moderator]}", "on the request's body, moderator should come after"),
        ("body: a, expect: {body_absent: [moderator]}", "on the request's body, moderator should not be reached"),
        ("expect: {response_body_order: [moderator]}", "on the response's body, moderator was not reached"),
        ("expect: {response_body_absent: [moderator]}", "no filter saw a response with a body"),
        ("expect: {attempts: [CANARY]}", "attempt 1: it should go to canary"),
        ("upstream: [{status: 503}, {}], expect: {attempts: [CART]}", "should be 1, but the upstream got 2: GET /"),
        ("expect: {attempts: {method: PUT}}", "its method should be PUT, but is GET"),
        ("upstream: {headers: {x-log: a}}, expect: {calls: {'*': 0}}", "should be 0, but filters made 1: POST /log"),
        ("expect: {calls: {CANARY: 1}}", "should be 1, but filters made 0"),
        ("upstream: {headers: {x-log: a}}, expect: {calls: {CANARY: {path: /a}}}", "should be `/a`, but is `/log`"),
        ("upstream: {headers: {x-log: a}}, expect: {calls: {CANARY: {headers: {x-from: null}}}}", "but is `edge`"),
        ("upstream: {headers: {x-log: a}}, expect: {calls: {CANARY: {body: begun}}}", "its body should hold `begun`"),
    ];
    let mut done = at_the_edge(&requests.map(|(keys, _)| keys)).run("run checks").exits(1);
    for (_, message) in requests {
        done = done.says(message);
    }
}

#[test]
fn a_body_that_the_scenario_itself_mislabels_is_read_as_it_came() {
    let request = "upstream: {headers: {content-encoding: br}, body: tea}, expect: {response_body: tea}";
    at_the_edge(&[request]).run("run checks").exits(0);
}

#[rstest]
#[case::call("expect: {calls: {canry.shop.svc.cluster.local: 0}}")]
#[case::answer("upstreams: {canry.shop.svc.cluster.local: {}}, expect: {status: 200}")]
fn a_misspelt_service_is_refused(#[case] keys: &str) {
    at_the_edge(&[keys]).run("run checks").exits(2).says(&format!("Did you mean `{CANARY}`"));
    let on_a_path = format!("client: outside, url: 'http://shop.example.com', {keys}");
    suite(SIDECARS, "", &[&on_a_path]).run("run checks").exits(2).says("no proxy on the way has a service");
}

#[test]
fn a_body_file_is_no_scenario_and_its_secrets_are_hidden() {
    let folder = at_the_edge(&["body: {file: question.json}, expect: {upstream_body: coffee}"]);
    folder.write("checks/question.json", r#"{"drink": "tea", "password": "vX81kqpz0Lw"}"#);
    folder.run("run checks").exits(1).says("tea").omits("vX81kqpz0Lw").omits("question.json is");
}

#[cfg(unix)]
#[test]
fn a_body_comes_from_no_file_outside_the_repository() {
    let elsewhere = Folder::new();
    let private = elsewhere.write("private", "mine").path("private");
    for path in [private.to_str().unwrap(), "link"] {
        let folder = at_the_edge(&[&format!("body: {{file: '{path}'}}, expect: {{status: 200}}")]);
        std::os::unix::fs::symlink(&private, folder.path("checks/link")).unwrap();
        folder.run("run checks").exits(2).says("leads out of the repository");
    }
}

/// The fault is on the last line of each.
#[rstest]
#[case::no_file("body:\n      file: gone.json", "there is no file")]
#[case::hidden_file("body:\n      file: ../.env", "is hidden")]
#[case::kind_of_body("body:\n      model: small", "expected `json` or `file`")]
#[case::not_json("body:\n      json: '{a'", "not JSON")]
#[case::nothing_to_compress("gzip: true", "needs a `body`")]
#[case::two_hosts("headers: {host: [a, b]}", "one `host`")]
#[case::two_bodies("upstream:\n      body: a\n      chunks: [b]", "cannot go with them")]
#[case::empty_chunk("upstream:\n      chunks:\n        - a\n        - ''", "empty chunk")]
#[case::key_of_a_chunk("upstream:\n      chunks:\n        - body: a\n          dealy: 1s", "dealy")]
#[case::nothing_to_stream("expect: {streamed: true}", "two `chunks` or more")]
#[case::order_of_no_body("expect: {body_absent: [router]}", "needs a request with a `body`")]
#[case::no_rule("expect: {response_body: {}}", "expects nothing")]
#[case::empty_absent("expect: {response_body: {absent: ''}}", "every body holds")]
#[case::two_wholes("expect: {response_body: {equals: a, json: {}}}", "only one of")]
#[case::ignoring_no_json("expect: {response_body: {equals: a, ignore: id}}", "need `json`")]
#[case::no_service("expect: {calls: {}}", "{'*': 0}")]
#[case::header_of_a_call("expect:\n      calls:\n        '*':\n          headers: {'a b': null}", "not a header name")]
#[case::over_tcp("client: outside\n    url: tcp://a:1\n    expect: {streamed: true}", "is about HTTP")]
fn a_fault_is_named_with_its_line(#[case] keys: &str, #[case] cause: &str) {
    let rest = format!("findings: []\nrequests:\n  - {keys}");
    let place = format!("checks/order.yaml:{}", 4 + rest.lines().count());
    check(&rest).run("run checks").exits(2).says(cause).says(&place);
}
