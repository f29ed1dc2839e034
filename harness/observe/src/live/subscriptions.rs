//! What an ADS client has asked for and been sent. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use chainproof_planner::config::{Config, Listener, Origin};
use chainproof_xds::proto::{self, items, text};
use chainproof_xds::view::Cluster;
use envoy_types::pb::envoy::service::discovery::v3::{DiscoveryRequest, DiscoveryResponse};
use serde_json::Value;

use super::scopes::SCOPE;

pub(super) const LOAD_ASSIGNMENT: &str = "envoy.config.endpoint.v3.ClusterLoadAssignment";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Cluster,
    Listener,
    Scope,
    Route,
    Extension,
    /// They are taken as they come, and never waited for: they change all the time, and not every server has them.
    Endpoints,
}

impl Kind {
    const CONFIG: [Self; 5] = [Self::Cluster, Self::Listener, Self::Scope, Self::Route, Self::Extension];

    pub fn of(type_url: &str) -> Option<Self> {
        Self::CONFIG.into_iter().chain([Self::Endpoints]).find(|kind| kind.message() == proto::message_name(type_url))
    }

    fn message(self) -> &'static str {
        match self {
            Self::Cluster => proto::CLUSTER,
            Self::Listener => proto::LISTENER,
            Self::Scope => SCOPE,
            Self::Route => proto::ROUTE_CONFIGURATION,
            Self::Extension => proto::EXTENSION_CONFIG,
            Self::Endpoints => LOAD_ASSIGNMENT,
        }
    }

    /// Whether a response is the whole set. The others are asked for by name, and may come a few at a time.
    fn is_whole(self) -> bool {
        matches!(self, Self::Cluster | Self::Listener | Self::Scope)
    }
}

#[derive(Default)]
struct Subscription {
    names: BTreeSet<String>,
    version: Option<String>,
    nonce: String,
    resources: BTreeMap<String, Value>,
}

/// Only the types that have been asked for.
#[derive(Default)]
pub(super) struct Subscriptions(BTreeMap<Kind, Subscription>);

impl Subscriptions {
    /// The first requests of a stream. After a break, they ask again for all that was asked for.
    pub fn opening(&mut self) -> Vec<DiscoveryRequest> {
        for kind in [Kind::Cluster, Kind::Listener] {
            self.0.entry(kind).or_default();
        }
        let mut asked = Vec::new();
        for (&kind, subscription) in &mut self.0 {
            subscription.nonce.clear();
            if kind.is_whole() || !subscription.names.is_empty() {
                asked.push(kind);
            }
        }
        asked.into_iter().map(|kind| self.request(kind)).collect()
    }

    fn request(&mut self, kind: Kind) -> DiscoveryRequest {
        let subscription = self.0.entry(kind).or_default();
        DiscoveryRequest {
            type_url: proto::type_url(kind.message()),
            version_info: subscription.version.clone().unwrap_or_default(),
            response_nonce: subscription.nonce.clone(),
            resource_names: subscription.names.iter().cloned().collect(),
            ..Default::default()
        }
    }

    /// Gives the ACK, and the requests for whatever the response refers to.
    pub fn accept(&mut self, response: DiscoveryResponse) -> Result<Vec<DiscoveryRequest>, proto::CodecError> {
        let kind = Kind::of(&response.type_url);
        let Some((kind, subscription)) = kind.and_then(|kind| Some((kind, self.0.get_mut(&kind)?))) else {
            return Ok(Vec::new());
        };
        if kind.is_whole() {
            subscription.resources.clear();
        }
        for resource in &response.resources {
            let decoded = proto::decode(kind.message(), &resource.value)?;
            let value = proto::normalize(kind.message(), &decoded, &|_| true).map_or(decoded, |normal| normal.value);
            let name = text(&value[if kind == Kind::Endpoints { "cluster_name" } else { "name" }]);
            subscription.resources.insert(name.to_owned(), value);
        }
        subscription.version = Some(response.version_info);
        subscription.nonce = response.nonce;
        let mut requests = vec![self.request(kind)];
        match kind {
            Kind::Listener | Kind::Scope => requests.extend(self.follow_references()),
            Kind::Cluster => {
                let names = self.resources(kind).filter_map(|cluster| Cluster(cluster).eds_name()).map(str::to_owned);
                requests.extend(self.subscribe(Kind::Endpoints, names.collect()));
            }
            _ => {}
        }
        Ok(requests)
    }

    fn follow_references(&mut self) -> Vec<DiscoveryRequest> {
        let config = Config { listeners: self.listeners(), ..Config::default() };
        let filters = || config.filters().map(|(_, filter)| filter);
        let scoped = || filters().map(|filter| &filter.config()["scoped_routes"]);
        let inline_scopes = scoped()
            .flat_map(|scoped| items(&scoped["scoped_route_configurations_list"]["scoped_route_configurations"]));
        let of_scopes =
            self.resources(Kind::Scope).chain(inline_scopes).map(|scope| &scope["route_configuration_name"]);
        let of_managers = filters().map(|filter| &filter.config()["rds"]["route_config_name"]);
        let routes = of_managers.chain(of_scopes).filter_map(Value::as_str).map(str::to_owned).collect();
        let extensions =
            filters().filter(|filter| filter.is_discovered()).map(|filter| filter.name().to_owned()).collect();

        let mut requests = Vec::new();
        if !self.0.contains_key(&Kind::Scope) && scoped().any(|scoped| scoped["scoped_rds"].is_object()) {
            requests.push(self.request(Kind::Scope));
        }
        requests.extend(self.subscribe(Kind::Route, routes));
        requests.extend(self.subscribe(Kind::Extension, extensions));
        requests
    }

    /// `None` if it has just those names already.
    fn subscribe(&mut self, kind: Kind, names: BTreeSet<String>) -> Option<DiscoveryRequest> {
        let subscription = self.0.entry(kind).or_default();
        if subscription.names == names {
            return None;
        }
        subscription.resources.retain(|name, _| names.contains(name));
        subscription.names = names;
        Some(self.request(kind))
    }

    pub fn versions(&self) -> Vec<Option<String>> {
        Kind::CONFIG.iter().map(|kind| self.0.get(kind)?.version.clone()).collect()
    }

    /// Whether each set that was asked for as a whole has come.
    pub fn has_whole_sets(&self) -> bool {
        self.0.iter().all(|(kind, subscription)| !kind.is_whole() || subscription.version.is_some())
    }

    /// The names that were asked for and have not come.
    pub fn awaited(&self, kind: Kind) -> Vec<String> {
        let Some(Subscription { names, resources, .. }) = self.0.get(&kind) else { return Vec::new() };
        names.iter().filter(|name| !resources.contains_key(*name)).cloned().collect()
    }

    pub fn is_complete(&self) -> bool {
        self.has_whole_sets() && [Kind::Route, Kind::Extension].into_iter().all(|kind| self.awaited(kind).is_empty())
    }

    pub fn resources(&self, kind: Kind) -> impl Iterator<Item = &Value> {
        self.0.get(&kind).into_iter().flat_map(|subscription| subscription.resources.values())
    }

    fn listeners(&self) -> Vec<Listener> {
        let origin = Origin::external("control plane");
        self.resources(Kind::Listener).map(|listener| Listener::from_json(listener.clone(), &origin)).collect()
    }

    pub fn config(&self) -> Config {
        let all = |kind| self.resources(kind).cloned().collect();
        Config {
            listeners: self.listeners(),
            routes: all(Kind::Route),
            clusters: all(Kind::Cluster),
            endpoints: all(Kind::Endpoints),
            extensions: all(Kind::Extension),
            ..Config::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use chainproof_resources::names::HCM_TYPE;
    use envoy_types::pb::google::protobuf::Any;
    use serde_json::json;

    use super::*;

    /// Gives the type and the names of each request but the ACK.
    fn send(client: &mut Subscriptions, kind: Kind, resources: &[Value]) -> Vec<(String, Vec<String>)> {
        let type_url = proto::type_url(kind.message());
        let pack =
            |resource| Any { type_url: type_url.clone(), value: proto::encode(kind.message(), resource).unwrap() };
        let resources = resources.iter().map(pack).collect();
        let requests = client.accept(DiscoveryResponse { type_url, resources, ..Default::default() }).unwrap();
        let summary =
            |request: DiscoveryRequest| (proto::message_name(&request.type_url).to_owned(), request.resource_names);
        requests.into_iter().skip(1).map(summary).collect()
    }

    fn listener(name: &str, manager: Value) -> Value {
        json!({"name": name, "filter_chains": [{"filters": [{"typed_config": proto::any(HCM_TYPE, manager)}]}]})
    }

    #[test]
    fn the_config_is_complete_only_with_every_route_and_extension() {
        let mut client = Subscriptions::default();
        client.opening();
        let plugin = json!([{"name": "auth", "config_discovery": {}}]);
        let listeners =
            ["a", "b"].map(|name| listener(name, json!({"rds": {"route_config_name": name}, "http_filters": plugin})));
        let responses: [(Kind, &[Value]); 5] = [
            (Kind::Listener, &listeners),
            (Kind::Cluster, &[]),
            (Kind::Route, &[json!({"name": "a"})]),
            (Kind::Extension, &[json!({"name": "auth"})]),
            (Kind::Route, &[json!({"name": "b"})]),
        ];
        for (kind, resources) in responses {
            assert!(!client.is_complete());
            send(&mut client, kind, resources);
        }
        assert!(client.is_complete());
        assert_eq!(client.config().routes.len(), 2);
    }

    #[test]
    fn endpoints_are_asked_for_and_again_after_a_break() {
        let mut client = Subscriptions::default();
        client.opening();
        let cluster = json!({"name": "cart", "type": "EDS", "eds_cluster_config": {"eds_config": {"ads": {}}}});
        assert_eq!(
            send(&mut client, Kind::Cluster, &[cluster]),
            [(LOAD_ASSIGNMENT.to_owned(), vec!["cart".to_owned()])]
        );
        send(&mut client, Kind::Endpoints, &[json!({"cluster_name": "cart"})]);
        assert_eq!(client.config().endpoints, [json!({"cluster_name": "cart"})]);
        let names = Vec::from_iter(client.opening().into_iter().map(|request| request.resource_names.join(" ")));
        assert_eq!(names, ["", "", "cart"]);
    }

    #[test]
    fn scopes_are_asked_for_and_then_their_routes() {
        let mut client = Subscriptions::default();
        client.opening();
        send(&mut client, Kind::Cluster, &[]);
        let scoped = listener("a", json!({"scoped_routes": {"scoped_rds": {}}}));
        assert_eq!(send(&mut client, Kind::Listener, &[scoped]), [(SCOPE.to_owned(), Vec::new())]);
        assert!(!client.is_complete());
        let asked = send(&mut client, Kind::Scope, &[json!({"name": "s", "route_configuration_name": "r"})]);
        assert_eq!(asked, [(proto::ROUTE_CONFIGURATION.to_owned(), vec!["r".to_owned()])]);
        assert_eq!(client.awaited(Kind::Route), ["r"]);
    }
}
