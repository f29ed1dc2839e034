//! What is derived from a few policies and routes.

use chainproof_mesh::inventory::{Hints, infer};
use chainproof_mesh::{LoadOptions, Mesh};
use chainproof_planner::plan;
use chainproof_resources::Inputs;
use chainproof_resources::dialect::{ControlPlane, Dialect};
use chainproof_source::SourceFile;

use super::*;

const SERVICE: &str = "{apiVersion: v1, kind: Service, metadata: {name: cart, namespace: shop},
  spec: {selector: {app: cart}, ports: [{name: http, port: 8080}]}}";

fn config(role: Role, resources: &[(&str, &str)]) -> Config {
    let written = resources.iter().map(|(kind, spec)| {
        let group = if *kind == "VirtualService" { "networking" } else { "security" };
        format!("\n---\n{{apiVersion: {group}.istio.io/v1, kind: {kind}, metadata: {{name: a, namespace: shop}}, spec: {{{spec}}}}}")
    });
    let mut inputs = Inputs::default();
    for document in
        chainproof_source::parse(&SourceFile::new("", SERVICE.to_owned() + &written.collect::<String>())).unwrap()
    {
        inputs.add(document).unwrap();
    }
    let mesh =
        Mesh::load(&inputs, &LoadOptions::new(ControlPlane::new(Dialect::named("istio-1.30").unwrap()))).unwrap();
    let labels = Some([("app".to_owned(), "cart".to_owned())].into());
    let proxy =
        infer(&mesh, &Hints { role: Some(role), namespace: Some("shop".to_owned()), labels, ..Hints::default() });
    plan(&mesh, &proxy, Default::default()).unwrap().config
}

#[test]
fn a_policys_paths_and_methods_are_tried_by_its_sources_and_by_others() {
    let rule =
        "rules: [{from: [{source: {namespaces: [pay]}}], to: [{operation: {paths: [/admin/*], methods: [PUT]}}]}]";
    let config = config(Role::SidecarInbound, &[("AuthorizationPolicy", rule)]);
    let derived: Vec<_> = requests(&[&config], Role::SidecarInbound)
        .map(|request| format!("{} {} {}", request.method, request.path, request.connection.from))
        .collect();
    assert_eq!(derived[0], "GET / ");
    for wanted in ["PUT /admin/ pay/default", "GET /admin/ pay/default", "PUT /admin/ stranger/default", "PUT /admin/ "]
    {
        assert_eq!(derived.iter().filter(|request| *request == wanted).count(), 1, "{wanted} in {derived:?}");
    }
}

#[test]
fn a_token_has_the_providers_issuer_and_audience_and_the_policys_claim() {
    let provider = "jwtRules: [{issuer: id.example.com, jwksUri: 'https://id.example.com/keys', audiences: [shop]}]";
    let rule = "rules: [{when: [{key: 'request.auth.claims[realm][role]', values: [admin]}]}]";
    let config = config(Role::SidecarInbound, &[("RequestAuthentication", provider), ("AuthorizationPolicy", rule)]);
    let tokens: Vec<_> = requests(&[&config], Role::SidecarInbound).filter_map(|request| request.token).collect();
    assert!(tokens.iter().all(|token| token.issuer.as_deref() == Some("id.example.com")), "{tokens:?}");
    let claims: Vec<Value> = tokens.into_iter().map(|token| token.claims.into()).collect();
    assert!(claims.contains(&serde_json::json!({"aud": "shop", "realm": {"role": "admin"}})), "{claims:?}");
    assert!(claims.iter().any(|claims| claims["aud"] != "shop"));
}

#[test]
fn the_route_that_only_one_side_has_comes_first() {
    let matches = "{uri: {regex: '/v[2-9]/items'}, headers: {x-beta: {exact: 'yes'}}}";
    let routes = format!("hosts: [cart], http: [{{match: [{matches}], route: [{{destination: {{host: cart}}}}]}}]");
    let old = config(Role::SidecarOutbound, &[("VirtualService", &routes)]);
    let new = config(Role::SidecarOutbound, &[]);
    let first = requests(&[&old, &new], Role::SidecarOutbound).next().unwrap();
    assert_eq!((first.path.as_str(), first.headers["x-beta"].to_str().unwrap()), ("/v2/items", "yes"));
}
