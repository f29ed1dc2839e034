//! What a reviewer reads, and accepting an intended edit.

use super::{example, pull_request, repository};

#[test]
fn an_accepted_edit_passes_and_is_still_shown() {
    let folder = pull_request();
    let run = |accepted: &str| {
        let mut command = folder.command("diff k8s --base HEAD --observe --fail-on access,outage --format markdown");
        crate::support::Done::from(command.args(["--accept", accepted]).output().unwrap())
    };
    let no_admin = "AuthorizationPolicy shop/no-admin";
    run(no_admin).exits(0).says("**Passes: 2 paths open").says(&format!("Accepted as intended:\n\n- {no_admin}"));
    run("AuthorizationPolicy/shop/no-admn").exits(1).says("no-admn is accepted, but causes nothing");

    let policies = example("after/policies.yaml");
    assert!(policies.contains("/debug"));
    folder.write("k8s/policies.yaml", policies.replace("/debug", "/trace"));
    run(no_admin).exits(1).says("**Fails");
}

#[test]
fn a_renamed_policy_passes_the_gate() {
    let folder = repository();
    folder.write("k8s/policies.yaml", example("before/policies.yaml").replace("name: no-admin", "name: staff-only"));
    folder.run("diff k8s --base HEAD --observe --fail-on access,outage,requests").exits(0).says("No request changes");
}

#[test]
fn another_reason_for_the_same_refusal_is_no_changed_outcome() {
    let policy = |action: &str, rules: &str| {
        format!(
            "{{apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, metadata: {{name: closed, namespace: shop}},
              spec: {{action: {action}, rules: {rules}}}}}"
        )
    };
    let folder = repository();
    folder.write("old.yaml", policy("DENY", "[{}]")).write("new.yaml", policy("ALLOW", "[]"));
    let command = "diff k8s old.yaml --against k8s new.yaml --observe --fail-on requests";
    folder.run(command).exits(0).says("No request changes outcome");
}

#[test]
fn a_resource_with_many_hosts_is_one_row() {
    let hosts = Vec::from_iter((0..20).map(|index| format!("h{index}.example.org"))).join(", ");
    let entry = format!(
        "{{apiVersion: networking.istio.io/v1, kind: ServiceEntry, metadata: {{name: outside, namespace: shop}},
          spec: {{hosts: [{hosts}], resolution: DNS, ports: [{{name: http, number: 80, protocol: HTTP}}]}}}}"
    );
    let folder = repository();
    folder.write("k8s/entry.yaml", entry);
    let comment = folder.run("diff k8s --base HEAD --format markdown").exits(1).stdout;
    let (shown, folded) = comment.split_once("<details>").unwrap();
    assert_eq!(shown.matches("ServiceEntry shop/outside is added").count(), 1, "{comment}");
    assert!(folded.lines().count() < 20, "{comment}");
}
