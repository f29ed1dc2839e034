//! How a proxy introduces itself to its control plane, which is what Istio selects on.

use chainproof_mesh::Role;
use chainproof_mesh::inventory::Hints;
use chainproof_resources::Labels;
use chainproof_resources::dialect::Dialect;
use chainproof_xds::proto::text;
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    /// `None` for a sidecar, whose id does not say which side is meant.
    role: Option<Role>,
    pub namespace: Option<String>,
    labels: Option<Labels>,
    metadata: Labels,
    /// The minor version of its Envoy build.
    build: Option<u32>,
}

fn strings_in(fields: &Value) -> Option<Labels> {
    let strings = fields.as_object()?.iter().filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned())));
    Some(strings.collect())
}

impl Node {
    /// Istio's form is `TYPE~ADDRESS~POD.NAMESPACE~NAMESPACE.svc.DOMAIN`. Any other says nothing.
    pub fn from_id(id: &str) -> Self {
        let [kind, _, _, domain] = id.split('~').collect::<Vec<_>>()[..] else { return Self::default() };
        let role = match kind {
            "router" => Some(Role::Gateway),
            "waypoint" => Some(Role::Waypoint),
            _ => None,
        };
        let namespace = domain.split_once('.').map(|(first, _)| first.to_owned()).filter(|first| !first.is_empty());
        Self { role, namespace, ..Self::default() }
    }

    /// From the `node` of a bootstrap.
    pub fn from_json(node: &Value) -> Self {
        let by_id = Self::from_id(text(&node["id"]));
        let metadata = strings_in(&node["metadata"]).unwrap_or_default();
        let namespace = metadata.get("NAMESPACE").filter(|namespace| !namespace.is_empty()).cloned();
        let labels = strings_in(&node["metadata"]["LABELS"]);
        // Envoy writes snake_case, and istioctl camelCase.
        let spellings =
            ["/user_agent_build_version/version/minor_number", "/userAgentBuildVersion/version/minorNumber"];
        let build = spellings.into_iter().find_map(|pointer| node.pointer(pointer)?.as_u64()?.try_into().ok());
        Self { role: by_id.role, namespace: namespace.or(by_id.namespace), labels, metadata, build }
    }

    /// That of the proxy's Istio release, such as `1.30.3`.
    pub fn dialect(&self) -> Option<&'static Dialect> {
        let minor = self.metadata.get("ISTIO_VERSION")?.strip_prefix("1.")?.split(['.', '-']).next()?;
        minor.parse().ok().map(Dialect::nearest_istio)
    }

    /// The 38 of Envoy 1.38: that of its build, or else of its Istio release.
    pub(crate) fn envoy_minor(&self) -> Option<u32> {
        self.build.or_else(|| Some(self.dialect()?.envoy_minor))
    }

    /// Gives the hints whatever the user left open.
    pub fn fill(&self, hints: &mut Hints) {
        hints.role = hints.role.or(self.role);
        hints.namespace = hints.namespace.take().or_else(|| self.namespace.clone());
        hints.labels = hints.labels.take().or_else(|| self.labels.clone());
        // The namespace has a hint of its own, and the version may have one.
        let is_settled = |key: &str| key == "NAMESPACE" || (key == "ISTIO_VERSION" && hints.version.is_some());
        for (key, value) in self.metadata.iter().filter(|(key, _)| !is_settled(key)) {
            hints.metadata.entry(key.clone()).or_insert_with(|| value.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_id_gives_the_role_and_the_namespace() {
        let cases = [
            ("sidecar~10.0.0.1~cart-1.shop~shop.svc.cluster.local", None, Some("shop")),
            ("router~10.0.0.1~edge.v2-1.ingress~ingress.svc.example", Some(Role::Gateway), Some("ingress")),
            ("waypoint~10.0.0.1~w~cluster", Some(Role::Waypoint), None),
            ("router~my-node", None, None),
        ];
        for (id, role, namespace) in cases {
            let node = Node::from_id(id);
            assert_eq!((node.role, node.namespace.as_deref()), (role, namespace), "{id}");
        }
    }

    #[test]
    fn the_node_fills_only_what_the_flags_leave_open() {
        let metadata =
            json!({"NAMESPACE": "edge", "ISTIO_VERSION": "1.28.1", "LABELS": {"app": "public"}, "TIER": "a"});
        let node = Node::from_json(&json!({"id": "router~10.0.0.1~a.b~b.svc.cluster.local", "metadata": metadata}));
        assert_eq!(node.dialect().map(|dialect| dialect.name), Some("istio-1.28"));
        let mut open = Hints::default();
        node.fill(&mut open);
        assert_eq!((open.role, open.namespace.as_deref()), (Some(Role::Gateway), Some("edge")));
        assert_eq!(
            json!([open.labels, open.metadata]),
            json!([{"app": "public"}, {"ISTIO_VERSION": "1.28.1", "TIER": "a"}])
        );

        let mut told = Hints { labels: Some(Labels::new()), version: Some("1.30.0".into()), ..Hints::default() };
        node.fill(&mut told);
        assert_eq!(json!([told.labels, told.metadata]), json!([{}, {"TIER": "a"}]));
    }
}
