//! A user's own post-generation webhook.

use rstest::rstest;
use serde_json::Value;

use crate::background::Server;
use crate::fixtures::*;
use crate::render::HTTP_FILTERS;

#[test]
fn it_gets_pilots_paths_and_bodies_and_its_reply_is_served() {
    let (server, requests) = Server::http(|_, body| {
        let mut config: Value = serde_json::from_slice(body).unwrap();
        config.pointer_mut(HTTP_FILTERS).into_iter().for_each(|filters| filters.as_array_mut().unwrap().swap(1, 2));
        (200, config.to_string().into())
    });
    let folder = check(&format!("{REVERSED}\nwebhook: {{url: 'http://{}/hook'}}", server.address));
    folder.run("run checks").exits(0);

    let planned = folder.run("render mesh.yaml --dialect istio-1.27 --format json").json();
    let pattern = regex::Regex::new(r"^/hook/v1/(\w+)/[^/]+/router~[^/]+istio-system[^/]+$").unwrap();
    let mut kinds = Vec::new();
    for (path, body) in requests.try_iter() {
        let kind = pattern.captures(&path).unwrap_or_else(|| panic!("{path}"))[1].to_owned();
        assert_eq!(serde_json::from_slice::<Value>(&body).unwrap(), serde_json::json!({&kind: planned[&kind]}));
        kinds.push(kind);
    }
    kinds.sort();
    assert_eq!(kinds, ["clusters", "listeners", "routes"]);
}

#[rstest]
#[case::status(503, "{}", "503")]
#[case::not_json(200, "<html>", "JSON")]
#[case::no_resources(200, "{}", "webhook")]
#[case::unknown_field(
    200,
    r#"{"listeners": [{"nmae": "a"}], "clusters": [{"nmae": "a"}], "routes": [{"nmae": "a"}]}"#,
    "nmae"
)]
fn a_bad_reply_fails_the_scenario_unless_it_falls_back(
    #[case] status: u16,
    #[case] reply: &'static str,
    #[case] cause: &str,
) {
    let (server, _requests) = Server::http(move |_, _| (status, reply.into()));
    let run = |setting: &str| {
        check(&format!("{IN_ORDER}\nwebhook: {{url: 'http://{}', {setting}}}", server.address))
            .run("run checks --format json")
    };
    for setting in ["", "on_error: fail"] {
        let report = run(setting).exits(1).json();
        assert!(text(&report["results"][0]["detail"]).contains(cause), "{report:#}");
    }
    let report = run("on_error: fall-back").exits(0).json();
    assert!(column(&report["results"][0]["findings"], "code").contains(&"webhook-failed"));
}

#[test]
fn with_user_code_off_it_is_called_only_with_consent() {
    let (server, requests) = Server::http(|_, body| (200, body.to_vec()));
    let port = server.address.port();
    let folder = check(&format!("{IN_ORDER}\nwebhook: {{url: 'http://localhost:{port}/hook'}}"));
    for consent in ["", "--allow-webhook localhost:1", &format!("--allow-webhook http://localhost:{port}/other")] {
        folder
            .run(&format!("run checks --user-code off {consent}"))
            .exits(2)
            .says("order.yaml:6")
            .says("--allow-webhook");
    }
    assert_eq!(requests.try_iter().count(), 0);
    folder.run(&format!("run checks --user-code off --allow-webhook localhost:{port}")).exits(0);
    assert_eq!(requests.try_iter().count(), 3);
}
