//! The gate compares whole paths: one that opens fails `access`, and one that breaks fails `outage`.

use rstest::rstest;
use serde_json::{Value, json};

use crate::fixtures::*;
use crate::support::Folder;

const DIFF: &str = "diff old.yaml --against new.yaml";
const SIDECARS: &str = "istio-injection: enabled";
const AMBIENT: &str = "istio.io/dataplane-mode: ambient";

fn document(api: &str, kind: &str, name: &str, spec: &str) -> String {
    format!("---\n{{apiVersion: {api}, kind: {kind}, metadata: {{name: {name}, namespace: shop}}, spec: {{{spec}}}}}\n")
}

fn deployment(name: &str, app: &str, account: &str) -> String {
    let pod = format!("{{serviceAccountName: {account}, containers: [{{name: app, image: app}}]}}");
    let template = format!("{{metadata: {{labels: {{app: {app}, name: {name}}}}}, spec: {pod}}}");
    document("apps/v1", "Deployment", name, &format!("selector: {{matchLabels: {{app: {app}}}}}, template: {template}"))
}

fn service(name: &str, app: &str) -> String {
    document("v1", "Service", name, &format!("selector: {{app: {app}}}, ports: [{{name: http, port: 80}}]"))
}

fn workload(name: &str) -> String {
    deployment(name, name, name) + &service(name, name)
}

/// `web` and `cart`, in a namespace with this label.
fn shop(label: &str) -> String {
    let namespace = format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: shop, labels: {{{label}}}}}}}\n");
    namespace + &workload("web") + &workload("cart")
}

fn policy(name: &str, spec: &str) -> String {
    document(
        "security.istio.io/v1",
        "AuthorizationPolicy",
        name,
        &format!("selector: {{matchLabels: {{app: cart}}}}, {spec}"),
    )
}

fn only(accounts: &str) -> String {
    policy("callers", &format!("rules: [{{from: [{{source: {{serviceAccounts: [{accounts}]}}}}]}}]"))
}

fn no_admin() -> String {
    policy("no-admin", "action: DENY, rules: [{to: [{operation: {paths: ['/admin*']}}]}]")
}

fn mtls(mode: &str) -> String {
    document("security.istio.io/v1", "PeerAuthentication", "default", &format!("mtls: {{mode: {mode}}}"))
}

fn client_tls(mode: &str) -> String {
    let spec = format!("host: cart, trafficPolicy: {{tls: {{mode: {mode}}}}}");
    document("networking.istio.io/v1", "DestinationRule", "cart", &spec)
}

fn normalisation(kind: &str) -> String {
    mesh_config(&format!("pathNormalization: {{normalization: {kind}}}"))
}

fn mesh_config(setting: &str) -> String {
    let data = format!("{{mesh: '{setting}'}}");
    format!(
        "---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: istio, namespace: istio-system}}, data: {data}}}\n"
    )
}

fn with_account(mesh: &str, account: &str) -> String {
    mesh.replace("serviceAccountName: web", &format!("serviceAccountName: {account}"))
}

/// Another Deployment, with other labels, stands behind the Service `cart`.
fn renamed(mesh: &str) -> String {
    mesh.replace(&workload("cart"), &(deployment("basket", "basket", "basket") + &service("cart", "basket")))
}

fn sides(old: &str, new: &str) -> Folder {
    let folder = Folder::new();
    folder.write("old.yaml", old).write("new.yaml", new);
    folder
}

fn observed(old: &str, new: &str, flags: &str, status: i32) -> Value {
    sides(old, new).run(&format!("{DIFF} --observe --format json {flags}")).exits(status).json()
}

fn paths(report: &Value) -> Vec<&Value> {
    list(&report["requests"]).iter().filter(|request| request.get("client").is_some()).collect()
}

#[rstest]
#[case::tls_off_towards_strict(
    shop(SIDECARS) + &mtls("STRICT"),
    shop(SIDECARS) + &mtls("STRICT") + &client_tls("DISABLE"),
    "DestinationRule shop/cart",
    "STRICT"
)]
#[case::another_account(
    shop(SIDECARS) + &only("web"),
    with_account(&shop(SIDECARS), "kiosk") + &only("web"),
    "Deployment shop/web",
    "AuthorizationPolicy shop/callers"
)]
#[case::ztunnels_policy(shop(AMBIENT), shop(AMBIENT) + &only("till"), "AuthorizationPolicy shop/callers", "ztunnel")]
#[case::a_second_version_that_refuses(
    shop(SIDECARS) + &only("till").replace("app: cart", "name: cart-v2"),
    shop(SIDECARS) + &only("till").replace("app: cart", "name: cart-v2") + &deployment("cart-v2", "cart", "cart"),
    "Deployment shop/cart-v2",
    "shop/cart-v2 refuses"
)]
#[case::selector_with_no_proxy_to_tell(
    shop(AMBIENT),
    shop(AMBIENT).replace(&service("cart", "cart"), &service("cart", "typo")),
    "Service shop/cart",
    "no endpoint"
)]
#[case::a_service_that_goes_with_its_pods(
    shop(SIDECARS),
    shop(SIDECARS).replace(&workload("cart"), ""),
    "Service shop/cart",
    "does not resolve"
)]
fn a_path_that_breaks_is_an_outage(#[case] old: String, #[case] new: String, #[case] cause: &str, #[case] why: &str) {
    let report = observed(&old, &new, "--fail-on outage", 1);
    let [path] = paths(&report)[..] else { panic!("{report:#}") };
    assert_eq!([&path["client"], &path["effect"]], ["shop/web", "breaks"]);
    assert_eq!(path["url"], "http://cart.shop.svc.cluster.local/");
    assert_eq!([&path["before"]["reached"], &path["after"]["reached"]], [true, false]);
    assert_eq!(column(&path["because"], "resource"), [cause]);
    assert!(text(&path["why"]).contains(why), "{path:#}");
    assert_eq!(report["unjudged"], json!([]));
}

#[test]
fn a_connection_is_put_down_to_the_entry_that_takes_it() {
    let entry = |name: &str| {
        let spec = format!("hosts: [{name}.test], resolution: DNS, ports: [{{name: tls, protocol: TLS, number: 443}}]");
        document("networking.istio.io/v1", "ServiceEntry", name, &spec)
    };
    let report = observed(&shop(SIDECARS), &(shop(SIDECARS) + &entry("pay") + &entry("mail")), "--fail-on never", 0);
    let to_pay = list(&report["requests"]).iter().find(|request| request["request"]["sni"] == "pay.test");
    assert_eq!(column(&to_pay.unwrap()["because"], "resource"), ["ServiceEntry shop/pay"]);
}

#[rstest]
#[case::an_account_that_is_allowed_too(
    shop(SIDECARS) + &only("web, kiosk"),
    with_account(&shop(SIDECARS), "kiosk") + &only("web, kiosk"),
    "access,outage"
)]
#[case::a_rename(shop(SIDECARS), renamed(&shop(SIDECARS)), "access,outage")]
#[case::a_new_service(shop(SIDECARS), shop(SIDECARS) + &workload("till"), "access,outage")]
#[case::strict_where_all_have_sidecars(shop(SIDECARS), shop(SIDECARS) + &mtls("STRICT"), "outage")]
#[case::mtls_spelt_out(shop(SIDECARS), shop(SIDECARS) + &client_tls("ISTIO_MUTUAL"), "requests")]
#[case::a_policy_that_keeps_every_client(shop(SIDECARS), shop(SIDECARS) + &only("web"), "outage")]
fn a_harmless_edit_passes(#[case] old: String, #[case] new: String, #[case] criteria: &str) {
    let report = observed(&old, &new, &format!("--fail-on {criteria}"), 0);
    assert_eq!(report["verdict"], "pass");
    assert!(paths(&report).is_empty(), "{report:#}");
}

#[test]
fn a_client_that_the_input_lacks_can_have_an_outage() {
    let old = shop(SIDECARS) + &only("web, billing/export");
    let report = observed(&old, &(shop(SIDECARS) + &only("web")), "--fail-on outage", 1);
    assert!(paths(&report).is_empty(), "{report:#}");
    assert_eq!(report["requests"][0]["request"]["from"]["namespace"], "billing");
}

#[test]
fn a_renamed_workload_is_paired_by_its_service() {
    let old = shop(SIDECARS) + &only("till");
    let report = observed(&old, &renamed(&old), "--fail-on access", 1);
    let [path] = list(&report["requests"]) else { panic!("the change is said once: {report:#}") };
    assert_eq!(
        [&path["effect"], &path["workload"], &path["before"]["stopped_by"]],
        ["opens", "shop/basket", "shop/cart"]
    );
    assert!(text(&path["proxy"]).starts_with("sidecar-inbound"), "{path:#}");
    assert_eq!(report["unjudged"], json!([]));
}

#[rstest]
#[case("MERGE_SLASHES", "BASE", "//admin")]
#[case("BASE", "NONE", "/a/../admin")]
#[case("DECODE_AND_MERGE_SLASHES", "MERGE_SLASHES", "/%2fadmin")]
fn weaker_normalisation_opens_another_spelling(#[case] old: &str, #[case] new: &str, #[case] spelling: &str) {
    let [old, new] = [old, new].map(|kind| shop(SIDECARS) + &no_admin() + &normalisation(kind));
    let report = observed(&old, &new, "--fail-on access", 1);
    let opened = paths(&report).into_iter().find(|path| path["request"]["path"] == spelling);
    let opened = opened.unwrap_or_else(|| panic!("{report:#}"));
    assert_eq!([&opened["before"]["status"], &opened["after"]["status"]], [403, 200]);
    assert_eq!(column(&opened["because"], "resource"), ["ConfigMap istio-system/istio"]);
}

#[test]
fn a_public_route_is_tried_with_the_prefix_that_it_strips() {
    let server = "{port: {number: 80, name: http, protocol: HTTP}, hosts: [shop.example.com]}";
    let route = "{match: [{uri: {prefix: /api/}}], rewrite: {uri: /}, route: [{destination: {host: cart}}]}";
    let api = "networking.istio.io/v1";
    let mesh = shop(SIDECARS)
        + &document(api, "Gateway", "edge", &format!("selector: {{istio: ingressgateway}}, servers: [{server}]"))
        + &document(
            api,
            "VirtualService",
            "api",
            &format!("hosts: [shop.example.com], gateways: [edge], http: [{route}]"),
        );
    let report = observed(&(mesh.clone() + &no_admin()), &mesh, "--fail-on access", 1);
    let path = find(&report["requests"], "client", "outside");
    assert_eq!([&path["url"], &path["workload"]], ["http://shop.example.com/api/admin", "shop/cart"]);
}

#[test]
fn a_service_that_leaves_its_waypoint_opens_and_nothing_breaks() {
    let spec = "gatewayClassName: istio-waypoint, listeners: [{name: mesh, port: 15008, protocol: HBONE}]";
    let for_service = no_admin()
        .replace("selector: {matchLabels: {app: cart}}", "targetRefs: [{group: '', kind: Service, name: cart}]");
    let new = shop(AMBIENT) + &document("gateway.networking.k8s.io/v1", "Gateway", "gate", spec) + &for_service;
    let old = new.replace(
        "Service, metadata: {name: cart,",
        "Service, metadata: {name: cart, labels: {istio.io/use-waypoint: gate},",
    );
    let report = observed(&old, &new, "--fail-on outage", 0);
    assert_eq!(column(&report["admissions"], "aspect"), ["waypoint"]);
    assert_eq!(report["requests"][0]["before"]["stopped_by"], "shop/gate");
    assert!(column(&report["requests"], "effect").iter().all(|effect| *effect == "opens"), "{report:#}");
}

#[test]
fn the_requests_for_one_edit_do_not_grow_with_the_mesh() {
    let [few, many] = [2, 40].map(|count| {
        let mesh = shop(SIDECARS) + &String::from_iter((0..count).map(|number| workload(&format!("app-{number}"))));
        let report = observed(&(mesh.clone() + &no_admin()), &mesh, "--fail-on access", 1);
        assert_eq!(list(&paths(&report)[0]["clients"]).len(), count + 1);
        report["observed"]["tried"].clone()
    });
    assert_eq!(few, many);
}

#[test]
fn a_path_that_the_limit_leaves_out_fails_the_gate() {
    let old = shop(AMBIENT) + &workload("till");
    let report = observed(&old, &(old.clone() + &mtls("STRICT")), "--fail-on outage --max-requests 2", 1);
    assert_eq!(report["observed"]["tried"], 2);
    assert!(text(&report["unjudged"][0]["reason"]).contains("--max-requests"), "{report:#}");
    assert!(text(&report["observed"]["caveats"][0]).contains("web.shop"), "{report:#}");
}

#[rstest]
#[case::policy_deleted(shop(AMBIENT) + &only("web"), shop(AMBIENT), Some("allowed"))]
#[case::policy_widened(shop(AMBIENT) + &only("web"), shop(AMBIENT) + &only("web, till"), Some("allowed"))]
#[case::denial_added(shop(AMBIENT), shop(AMBIENT) + &only("web").replace("rules:", "action: DENY, rules:"), Some("denied"))]
#[case::strict_no_more(shop(AMBIENT) + &mtls("STRICT"), shop(AMBIENT) + &mtls("PERMISSIVE"), Some("strict-ports"))]
#[case::another_trust_domain(
    shop(AMBIENT) + &policy("web", "rules: [{from: [{source: {principals: [cluster.local/ns/shop/sa/web]}}]}]"),
    shop(AMBIENT) + &policy("web", "rules: [{from: [{source: {principals: [cluster.local/ns/shop/sa/web]}}]}]") + &mesh_config("trustDomain: example.com"),
    Some("allowed")
)]
#[case::out_of_the_mesh(shop(AMBIENT), shop(""), Some("dataplane"))]
#[case::an_account_that_a_policy_names(
    shop(AMBIENT) + &only("admin"),
    with_account(&shop(AMBIENT), "admin") + &only("admin"),
    Some("identity")
)]
#[case::policy_renamed(shop(AMBIENT) + &only("a, b"), shop(AMBIENT) + &only("b, shop/a").replace("callers", "who"), None)]
#[case::denial_that_needs_http(shop(AMBIENT), shop(AMBIENT) + &no_admin(), None)]
#[case::the_default_spelt_out(shop(AMBIENT), shop(AMBIENT) + &mtls("PERMISSIVE"), None)]
#[case::an_account_that_none_names(shop(AMBIENT) + &only("a"), with_account(&shop(AMBIENT), "b") + &only("a"), None)]
fn what_ztunnel_enforces_is_compared_without_requests(
    #[case] old: String,
    #[case] new: String,
    #[case] aspect: Option<&str>,
) {
    let done = sides(&old, &new).run(&format!("{DIFF} --format json --fail-on access"));
    let report = done.exits(aspect.is_some().into()).json();
    assert_eq!(column(&report["admissions"], "aspect"), Vec::from_iter(aspect));
    assert!(list(&report["admissions"]).iter().all(|change| change["because"][0]["line"].is_u64()), "{report:#}");
}

#[test]
fn every_format_gives_what_opens_before_what_breaks() {
    let of_web = |policy: String| policy.replace("app: cart", "app: web").replace("callers", "closed");
    let folder = sides(&(shop(AMBIENT) + &of_web(only("till"))), &(shop(AMBIENT) + &only("till")));
    for format in ["human", "markdown", "github"] {
        let done = folder.run(&format!("{DIFF} --observe --format {format} --html page.html")).exits(1);
        for report in [done.stdout, folder.read("page.html")] {
            let [opened, broken] = ["shop/web:80", "shop/cart:80"].map(|to| report.replace("%3A", ":").find(to));
            assert!(opened.is_some() && opened < broken, "{report}");
            assert!(report.contains("1 path opens and 1 breaks") && report.contains("modelled"), "{report}");
        }
    }
}

#[test]
fn an_outage_shows_only_in_requests() {
    let folder = sides(&shop(SIDECARS), &shop(SIDECARS));
    folder.run(&format!("{DIFF} --fail-on outage")).exits(2).says("--observe");
    folder.run(&format!("{DIFF} --fail-on access,requests")).exits(2).says("--observe");
    folder.run(&format!("{DIFF} --fail-on access,outage")).exits(0).says("an outage would not show");
}
