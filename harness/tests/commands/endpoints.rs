//! What a request gets, and what `diff` says, as a cluster gains and loses its pods.

use rstest::rstest;

use crate::diff::changes;
use crate::fixtures::*;

const ROUTE_TO_STABLE: &str = "---
apiVersion: v1
kind: Service
metadata: {name: cart, namespace: shop}
spec: {selector: {app: cart}, ports: [{name: http, port: 80}]}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: cart, namespace: shop}
spec: {host: cart, subsets: [{name: stable, labels: {version: v1}}]}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: store, namespace: shop}
spec: {hosts: ['*'], gateways: [istio-system/edge], http: [{route: [{destination: {host: cart, subset: stable}}]}]}
";

fn with_cart(namespace: &str, version: &str) -> String {
    format!(
        "{GATEWAY}{ROUTE_TO_STABLE}---
apiVersion: apps/v1
kind: Deployment
metadata: {{name: cart, namespace: {namespace}}}
spec:
  selector: {{matchLabels: {{app: cart}}}}
  template: {{metadata: {{labels: {{app: cart, version: {version}}}}}, spec: {{containers: [{{name: app, image: cart}}]}}}}
"
    )
}

#[rstest]
#[case::its_pod("shop", "v1", 200)]
#[case::no_pod("shop", "v2", 503)]
#[case::an_assumed_pod("office", "v2", 200)]
fn a_subset_answers_503_where_the_input_shows_that_it_has_no_pod(
    #[case] namespace: &str,
    #[case] version: &str,
    #[case] status: u16,
) {
    let done = mesh(&with_cart(namespace, version)).run("explain mesh.yaml --role gateway --observe --format json");
    assert_eq!(done.json()["observed"]["status"], status);
}

#[test]
fn a_subset_that_loses_its_pods_is_a_change_and_a_finding() {
    let folder = mesh(&with_cart("shop", "v1"));
    folder.write("new.yaml", with_cart("shop", "v2"));
    let changes = changes(&folder.run("diff mesh.yaml --against new.yaml --role gateway --format json").exits(1));
    assert_eq!(column(&changes, "name"), ["outbound|80|stable|cart.shop.svc.cluster.local"]);
    assert_eq!(column(&changes, "path"), ["/endpoints/cart.shop"]);
    folder.run("lint new.yaml --deny warnings").exits(1).says("no-endpoints").says("the subset stable");
    folder.run("lint mesh.yaml --deny warnings").exits(0);
}
