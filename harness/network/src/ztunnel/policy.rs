//! Whether ztunnel lets a connection through to a pod (ZT2 to ZT4).

use chainproof_mesh::Mesh;
use chainproof_planner::config::Peer;
use chainproof_planner::mtls_policy;
use chainproof_resources::{Action, Attribute, AuthorizationPolicy, AuthorizationRule, Condition, MtlsMode, selects};
use itertools::Itertools;

use crate::{Facts, Pod, Refusal};

/// `client` has an identity only if it came through a tunnel.
pub fn admit(mesh: &Mesh, pod: &Pod, client: &Peer, port: u16) -> Result<(), Refusal> {
    if !client.has_identity()
        && let Some((MtlsMode::Strict, policy)) = mtls_policy(mesh, &pod.namespace, &pod.labels, port)
    {
        return Err(Refusal::PlainText { pod: pod.id.clone(), port, policy: policy.meta.id() });
    }
    let facts = Facts {
        client,
        trust_domain: mesh.config.trust_domain(),
        destination: (pod.address, port).into(),
        request: None,
    };
    let (denying, allowing): (Vec<_>, Vec<_>) =
        policies(mesh, pod).into_iter().partition(|policy| policy.spec.action == Action::Deny);
    for policy in denying {
        if let Some(rule) = matching_rule(policy, &facts) {
            return Err(Refusal::Denied {
                pod: pod.id.clone(),
                port,
                client: describe(client),
                policy: policy.meta.id(),
                rule,
            });
        }
    }
    if allowing.is_empty() || allowing.iter().any(|policy| matching_rule(policy, &facts).is_some()) {
        return Ok(());
    }
    let policies = allowing.iter().map(|policy| policy.meta.id()).collect();
    Err(Refusal::NotAllowed { pod: pod.id.clone(), port, client: describe(client), policies })
}

/// Those that ztunnel enforces for a pod. It is given none with a target, and none that is CUSTOM or AUDIT.
pub fn policies<'m>(mesh: &'m Mesh, pod: &Pod) -> Vec<&'m AuthorizationPolicy> {
    let skips_dry_run = mesh.control_plane.dialect.security.ztunnel_skips_dry_run;
    let is_enforced = |policy: &&AuthorizationPolicy| {
        policy.attachment.targets.is_empty()
            && selects(&policy.attachment.selector, &pod.labels)
            && matches!(policy.spec.action, Action::Allow | Action::Deny)
            && !(skips_dry_run && policy.is_dry_run())
    };
    let namespaces = [&mesh.root_namespace, &pod.namespace].into_iter().dedup();
    let near = namespaces.flat_map(|namespace| mesh.store.authorization.near(namespace, &pod.labels));
    near.map(|policy| &**policy).filter(is_enforced).collect()
}

/// Whether a rule asks for something that ztunnel cannot see. It then never allows. It denies by the fields that are
/// left, unless a whole source, operation or `when` is gone.
pub fn needs_waypoint(rule: &AuthorizationRule) -> bool {
    rule.when.is_none() || unseen(rule).next().is_some()
}

/// The conditions of a rule that ztunnel cannot see.
pub fn unseen(rule: &AuthorizationRule) -> impl Iterator<Item = &Condition> {
    let of_ends = rule.sources.iter().chain(&rule.operations).flatten().filter(|condition| !is_seen_at_end(condition));
    of_ends.chain(rule.when.iter().flatten().filter(|condition| !is_seen_in_when(condition)))
}

/// Whether enough is left of a DENY rule to match some connection.
pub fn can_deny(rule: &AuthorizationRule) -> bool {
    let is_left = |choices: &[Vec<Condition>]| choices.is_empty() || choices.iter().flatten().any(is_seen_at_end);
    is_left(&rule.sources)
        && is_left(&rule.operations)
        && rule.when.as_ref().is_some_and(|when| when.iter().all(is_seen_in_when))
}

/// In a source or an operation.
pub(super) fn is_seen_at_end(condition: &Condition) -> bool {
    !condition.attribute.needs_http() && condition.attribute != Attribute::RemoteIp
}

pub(super) fn is_seen_in_when(condition: &Condition) -> bool {
    use Attribute::{DestinationIp, Namespace, Port, Principal, SourceIp};
    matches!(condition.attribute, SourceIp | Namespace | Principal | DestinationIp | Port)
}

fn describe(client: &Peer) -> String {
    if client.has_identity() {
        Peer { ip: None, ..client.clone() }.to_string()
    } else {
        "a client with no identity".to_owned()
    }
}

/// The index of the first rule that matches. ztunnel knows no aliases of the trust domain.
fn matching_rule(policy: &AuthorizationPolicy, facts: &Facts) -> Option<usize> {
    let is_given = |rule: &AuthorizationRule| policy.spec.action == Action::Deny || !needs_waypoint(rule);
    policy.spec.rules.iter().position(|rule| is_given(rule) && meets_rule(rule, &policy.meta.namespace, facts))
}

/// A source, an operation or a `when` with nothing that ztunnel can see matches no connection.
fn meets_rule(rule: &AuthorizationRule, namespace: &str, facts: &Facts) -> bool {
    let meets = |conditions: &[Condition]| {
        conditions.iter().filter_map(|condition| facts.meet(condition, namespace)).reduce(|a, b| a && b) == Some(true)
    };
    let meets_any = |choices: &[Vec<Condition>]| choices.is_empty() || choices.iter().any(|choice| meets(choice));
    let meets_when = |condition| is_seen_in_when(condition) && meets(std::slice::from_ref(condition));
    meets_any(&rule.sources)
        && meets_any(&rule.operations)
        && rule.when.as_ref().is_some_and(|when| when.iter().all(meets_when))
}

#[cfg(test)]
mod tests {
    use chainproof_mesh::testing::resource;

    use super::*;
    use crate::testing::with_network;

    /// Whether pay/till gets in through a tunnel, and whether a client with no identity does.
    fn admits(dialect: &str, policies: &str) -> [bool; 2] {
        with_network(dialect, policies, |network| {
            let [till, ledger] = ["pay/till", "pay/ledger"].map(|id| network.pod(id).expect("it is in the mesh"));
            [till.peer(), Peer::default()].map(|client| admit(network.mesh, ledger, &client, 8080).is_ok())
        })
    }

    #[test]
    fn ztunnel_enforces_what_it_can_see_of_a_rule() {
        let from = |source: &str| format!("from: [{{source: {{{source}}}}}]");
        let to = |operation: &str| format!("to: [{{operation: {{{operation}}}}}]");
        for (action, rule, admitted) in [
            ("ALLOW", String::new(), [true, true]),
            ("ALLOW", from("principals: [cluster.local/ns/pay/sa/till]"), [true, false]),
            ("ALLOW", from("principals: ['*']"), [true, false]),
            ("ALLOW", from("principals: ['*/sa/ledger']"), [false, false]),
            ("ALLOW", from("serviceAccounts: [till]"), [true, false]),
            ("ALLOW", from("notNamespaces: [pay]"), [false, true]),
            ("ALLOW", to("ports: ['8080']"), [true, true]),
            ("ALLOW", to("ports: ['80']"), [false, false]),
            ("ALLOW", "when: [{key: source.namespace, values: ['p*']}]".to_owned(), [true, false]),
            // A rule that needs HTTP never allows.
            ("ALLOW", to("ports: ['8080'], methods: [GET]"), [false, false]),
            ("ALLOW", "when: [{key: connection.sni, notValues: [a]}]".to_owned(), [false, false]),
            ("DENY", from("namespaces: [pay]"), [false, true]),
            // It denies by the fields that are left, if each of its parts has one.
            ("DENY", to("ports: ['8080'], paths: [/admin]"), [false, false]),
            ("DENY", to("paths: [/admin]"), [true, true]),
            ("DENY", format!("{}, {}", from("namespaces: [pay]"), to("methods: [POST]")), [true, true]),
            ("AUDIT", from("namespaces: [pay]"), [true, true]),
        ] {
            let policy = resource("AuthorizationPolicy", "pay/p", &format!("action: {action}, rules: [{{{rule}}}]"));
            assert_eq!(admits("istio-1.30", &policy), admitted, "{action} {rule}");
        }
    }

    #[test]
    fn ztunnel_gets_the_policies_that_select_the_pod() {
        let dry_run =
            |document: String| document.replace("metadata: {", "metadata: {annotations: {istio.io/dry-run: 'true'}, ");
        let allow_nothing = |id, spec| resource("AuthorizationPolicy", id, spec);
        for (dialect, policy, is_enforced) in [
            ("istio-1.30", allow_nothing("pay/p", ""), true),
            ("istio-1.30", allow_nothing("istio-system/p", "selector: {matchLabels: {app: ledger}}"), true),
            ("istio-1.30", allow_nothing("pay/p", "selector: {matchLabels: {app: till}}"), false),
            ("istio-1.30", allow_nothing("shop/p", ""), false),
            ("istio-1.30", allow_nothing("pay/p", "targetRefs: [{group: '', kind: Service, name: ledger}]"), false),
            ("istio-1.29", dry_run(allow_nothing("pay/p", "")), false),
            ("istio-1.28", dry_run(allow_nothing("pay/p", "")), true),
        ] {
            assert_eq!(admits(dialect, &policy), [!is_enforced; 2], "{dialect} {policy}");
        }
    }

    #[test]
    fn only_strict_keeps_out_plain_text() {
        let own = |modes| {
            resource("PeerAuthentication", "pay/own", &format!("selector: {{matchLabels: {{app: ledger}}}}, {modes}"))
        };
        let strict_mesh = resource("PeerAuthentication", "istio-system/all", "mtls: {mode: STRICT}");
        for (policies, takes_plain_text) in [
            (strict_mesh.clone(), false),
            (strict_mesh + &own("portLevelMtls: {8080: {mode: PERMISSIVE}}"), true),
            (own("mtls: {mode: PERMISSIVE}, portLevelMtls: {8080: {mode: STRICT}}"), false),
            (own("mtls: {mode: DISABLE}"), true),
        ] {
            assert_eq!(admits("istio-1.30", &policies), [true, takes_plain_text], "{policies}");
        }
    }
}
