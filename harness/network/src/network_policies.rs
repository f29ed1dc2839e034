//! Which NetworkPolicies may select a pod (NW5).

use std::collections::HashMap;
use std::sync::Arc;

use chainproof_mesh::Mesh;
use chainproof_resources::NetworkPolicy;
use itertools::Itertools;

use crate::Pod;

/// By namespace, and under `None` for those that span the cluster.
pub(crate) struct NetworkPolicies<'m>(HashMap<Option<&'m str>, Vec<&'m Arc<NetworkPolicy>>>);

impl<'m> NetworkPolicies<'m> {
    pub fn of(mesh: &'m Mesh) -> Self {
        let policies = mesh.network_policies.iter();
        Self(policies.map(|policy| (policy.namespace(&mesh.default_namespace), policy)).into_group_map())
    }

    pub fn selecting(&self, pod: &Pod) -> Vec<Arc<NetworkPolicy>> {
        let near = [Some(pod.namespace.as_str()), None].into_iter().filter_map(|scope| self.0.get(&scope)).flatten();
        near.filter(|policy| policy.may_select(&pod.labels)).map(|&policy| policy.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::with_network;

    #[test]
    fn a_policy_is_held_against_each_pod_that_it_may_select() {
        let standard = "apiVersion: networking.k8s.io/v1, kind: NetworkPolicy";
        let not_web = "{matchExpressions: [{key: app, operator: NotIn, values: [web]}]}";
        for (kind, spec, selected) in [
            (standard, "podSelector: {}".to_owned(), "shop/cart shop/web"),
            (standard, "podSelector: {matchLabels: {app: web}}".to_owned(), "shop/web"),
            (standard, "podSelector: {matchLabels: {app: till}}".to_owned(), ""),
            (standard, format!("podSelector: {not_web}"), "shop/cart"),
            ("apiVersion: cilium.io/v2, kind: CiliumNetworkPolicy", String::new(), "shop/cart shop/web"),
            (
                "apiVersion: projectcalico.org/v3, kind: GlobalNetworkPolicy",
                String::new(),
                "old/cron old/files pay/ledger pay/till shop/cart shop/web",
            ),
        ] {
            let policy = format!("---\n{{{kind}, metadata: {{name: p, namespace: shop}}, spec: {{{spec}}}}}\n");
            with_network("istio-1.30", &policy, |network| {
                let pods = network.pods().filter(|pod| !pod.is_assumed() && !pod.network_policies.is_empty());
                assert_eq!(itertools::join(pods.map(|pod| &pod.id), " "), selected, "{policy}");
            });
        }
    }
}
