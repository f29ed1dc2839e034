//! Scenarios whose requests have a `client` and a `url`: how they fail, and what they refuse.

use rstest::rstest;
use serde_json::json;

use crate::fixtures::*;
use crate::support::Folder;

const SIDECARS: &str = include_str!("../../../scenarios/paths/sidecars.manifests.yaml");
const AMBIENT: &str = include_str!("../../../scenarios/paths/ambient.manifests.yaml");

const CLOSED_PAY: &str = "---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: closed, namespace: shop}
spec: {selector: {matchLabels: {app: pay}}}
";

/// One request, with a key on each line from line 5 on.
fn request(manifests: &str, keys: &str) -> Folder {
    let keys = keys.replace("; ", "\n    ");
    let folder = mesh(manifests);
    folder.write(
        "checks/path.yaml",
        format!("dialects: istio-1.30\nresources: [../mesh.yaml]\nrequests:\n  -\n    {keys}\n"),
    );
    folder
}

/// The fault is in the last key of each.
#[rstest]
#[case::no_url("expect: {status: 200}; client: web", "`client` is for a path")]
#[case::no_client("expect: {status: 200}; url: http://pay/", "needs a `client`")]
#[case::no_path("expect: {reached: false}", "`reached` is for a path")]
#[case::no_scheme("client: web; url: pay:80", "start it with http://")]
#[case::port_twice("client: web; url: http://pay/; port: 81", "`port` is a part of the `url`")]
#[case::typo_in_a_client("url: http://pay/; expect: {reached: false}; client: shop/wbe", "Did you mean `shop/web`?")]
#[case::typo_in_an_exception("url: http://pay/; expect: {reached: false}; client: {except: [shop/wbe]}", "shop/wbe")]
#[case::empty_namespace("url: http://pay/; expect: {reached: false}; client: shopp/*", "Did you mean `shop`?")]
#[case::only_gateways("url: http://pay/; expect: {reached: false}; client: istio-system/*", "empty set")]
#[case::empty_list("url: http://pay/; expect: {reached: false}; client: []", "empty list")]
#[case::nobody_left(
    "url: http://pay/; expect: {reached: false}; client: {of: old/*, except: cron}",
    "leaves no client"
)]
#[case::unknown_set("url: http://pay/; expect: {reached: false}; client: {but: web}", "`except`")]
#[case::borrowed_identity("client: web; url: http://pay/; expect: {status: 200}; from: {namespace: ops}", "`outside`")]
#[case::unknown_server("client: web; url: http://pay/; expect: {served_by: shop/pya}", "Did you mean `shop/pay`?")]
#[case::unknown_proxy("client: web; url: http://pay/; expect: {via: [web, shop/pya]}", "shop/pya")]
#[case::no_proxy("client: web; url: http://pay/; expect: {stopped_by: old/cron}", "has no proxy")]
#[case::no_ztunnel("client: web; url: http://pay/; expect: {stopped_by: ztunnel}", "ambient mode")]
#[case::unknown_filter("client: web; url: http://pay/; expect: {absent: [qouta]}", "qouta")]
#[case::unknown_host("client: web; expect: {reached: false}; url: http://pya/", "checks nothing from shop/web")]
#[case::short_name("client: ops/*; expect: {reached: false}; url: http://pay/", "Did you mean `pay.shop`?")]
#[case::served_and_not("client: web; url: http://pay/; expect: {reached: false, served_by: pay}", "contradicts")]
#[case::stopped_and_not("client: web; url: http://pay/; expect: {reached: true, stopped_by: pay}", "contradicts")]
#[case::stopped_and_served("client: web; url: http://pay/; expect: {stopped_by: web, served_by: pay}", "contradicts")]
#[case::status_of_tcp("client: web; url: tcp://pay:9090; expect: {status: 200}", "tcp://")]
#[case::chain_of_a_path("client: web; url: http://pay/; expect: {filter_chain: default}", "one proxy")]
#[case::withheld("client: web; url: http://pay/; expect: {status: 200}\nwithhold: [cors]", "one proxy")]
fn a_fault_is_named_with_its_line(#[case] keys: &str, #[case] cause: &str) {
    let line = 4 + keys.replace("; ", "\n").lines().count();
    request(SIDECARS, keys).run("run checks").exits(2).says(cause).says(&format!("checks/path.yaml:{line}"));
}

#[rstest]
#[case("http://cart/", "served_by: cart-v1", "`served_by` should be shop/cart-v1, but shop/cart-v2 serves it")]
#[case("http://pay/", "served_by: [pay, web]", "no way leads to shop/web")]
#[case("http://pay/", "via: [pay, web]", "it should pass shop/web after shop/pay")]
#[case("http://pay/", "stopped_by: pay", "`stopped_by` should be shop/pay, but shop/pay serves it")]
#[case("http://pay/", "status: 403", "`status` should be 403, but the client got 200")]
#[case("http://pay/", "route: beta", "`route` should be beta on some hop")]
#[case("http://pay/", "absent: [cors]", "cors should not be reached")]
#[case("http://pya/", "reached: true", "does not resolve")]
fn each_expectation_can_fail(#[case] url: &str, #[case] expect: &str, #[case] message: &str) {
    request(SIDECARS, &format!("client: web; url: {url}; expect: {{{expect}}}"))
        .run("run checks")
        .exits(1)
        .says(message);
}

#[test]
fn a_failure_names_each_client_that_breaks_the_rule() {
    let folder = request(AMBIENT, "client: {except: [web, pay]}; url: http://pay.shop/; expect: {reached: false}");
    folder
        .run("run checks")
        .exits(1)
        .says("`reached` should be false, but shop/pay serves it (from old/cron, shop/orders)");
}

#[test]
fn a_failure_says_why_the_request_ended() {
    let folder =
        request(&format!("{SIDECARS}{CLOSED_PAY}"), "client: cron; url: http://pay.shop/; expect: {reached: true}");
    folder
        .run("run checks")
        .exits(1)
        .says("it ends at shop/pay (sidecar-inbound)")
        .says("AuthorizationPolicy shop/closed");
}

#[test]
fn a_config_that_envoy_rejects_is_no_proof_that_a_path_is_closed() {
    let no_router = "---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: no-router, namespace: shop}
spec:
  configPatches:
    - applyTo: HTTP_FILTER
      match: {listener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager, subFilter: {name: envoy.filters.http.router}}}}}
      patch: {operation: REMOVE}
";
    let folder =
        request(&format!("{SIDECARS}{no_router}"), "client: cron; url: http://pay.shop/; expect: {reached: false}");
    folder.run("run checks").exits(1).says("the config of shop/pay should be served, but it is rejected");
}

#[test]
fn every_report_shows_the_hops_and_says_that_ztunnel_is_modelled() {
    let folder = request(AMBIENT, "client: web; url: http://orders/; expect: {status: 404}");
    folder.run("run checks --junit junit.xml --html page.html").exits(1).says("shop/web (ztunnel, modelled)");
    for report in ["junit.xml", "page.html"].map(|name| folder.read(name)) {
        assert!(report.contains("shop/orders (ztunnel, modelled)") && report.contains("shop/waypoint (waypoint)"));
    }
    let report = folder.run("run checks --format json").exits(1).json();
    let sent = &report["results"][0]["requests"][0];
    assert_eq!([&sent["client"], &sent["served_by"]], ["shop/web", "shop/orders"]);
    assert_eq!(sent["hops"][0], json!({"proxy": "shop/web", "role": "ztunnel", "tls": "none", "modelled": true}));
    assert_eq!(sent["hops"][1]["status"], 200);
}

#[test]
fn a_path_to_an_assumed_pod_fails_strict() {
    let service = "---
apiVersion: v1
kind: Service
metadata: {name: bank, namespace: far}
spec: {selector: {app: bank}, ports: [{name: http, port: 80}]}
";
    let to =
        |url| request(&format!("{SIDECARS}{service}"), &format!("client: cron; url: {url}; expect: {{status: 200}}"));
    to("http://pay.shop/").run("run checks --strict").exits(0);
    to("http://bank.far/").run("run checks --strict").exits(1).says("1 passed").says("far/bank");
}

#[test]
fn requests_to_one_proxy_run_beside_paths() {
    let both = "client: cron; url: http://pay.shop/; expect: {status: 201}\n  - expect: {status: 202}\nproxy: {workload: ingress}";
    request(SIDECARS, both).run("run checks").exits(1).says("should be 201").says("should be 202");
}

#[test]
fn one_real_proxy_cannot_judge_a_path() {
    let folder = request(SIDECARS, "client: web; url: http://pay/; expect: {status: 200}");
    let config = folder.run("render mesh.yaml --workload ingress --format json").exits(0).json();
    folder.write("dump.json", config["listeners"].to_string());
    folder.run("run checks --config-dump dump.json").exits(0).says("SKIP").says("several proxies");
}
