//! What an ADS client has asked for and been sent. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use chainproof_planner::config::{Config, Listener, Origin};
use chainproof_xds::proto::{self, items, text};
use envoy_types::pb::envoy::service::discovery::v3::{DiscoveryRequest, DiscoveryResponse};
use serde_json::Value;

use super::scopes::SCOPE;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Cluster,
    Listener,
    Scope,
    Route,
    Extension,
}

impl Kind {
    const ALL: [Self; 5] = [Self::Cluster, Self::Listener, Self::Scope, Self::Route, Self::Extension];

    fn message(self) -> &'static str {
        match self {
            Self::Cluster => proto::CLUSTER,
            Self::Listener => proto::LISTENER,
            Self::Scope => SCOPE,
            Self::Route => proto::ROUTE_CONFIGURATION,
            Self::Extension => proto::EXTENSION_CONFIG,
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
    /// With the first requests.
    pub fn open() -> (Self, [DiscoveryRequest; 2]) {
        let mut all = Self::default();
        let requests = [Kind::Cluster, Kind::Listener].map(|kind| all.request(kind));
        (all, requests)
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
        let kind = Kind::ALL.into_iter().find(|kind| kind.message() == proto::message_name(&response.type_url));
        let Some((kind, subscription)) = kind.and_then(|kind| Some((kind, self.0.get_mut(&kind)?))) else {
            return Ok(Vec::new());
        };
        if kind.is_whole() {
            subscription.resources.clear();
        }
        for resource in &response.resources {
            let value = proto::decode(kind.message(), &resource.value)?;
            subscription.resources.insert(text(&value["name"]).to_owned(), value);
        }
        subscription.version = Some(response.version_info);
        subscription.nonce = response.nonce;
        let mut requests = vec![self.request(kind)];
        if matches!(kind, Kind::Listener | Kind::Scope) {
            requests.extend(self.follow_references());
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
        for (kind, names) in [(Kind::Route, routes), (Kind::Extension, extensions)] {
            let subscription = self.0.entry(kind).or_default();
            if subscription.names != names {
                subscription.names = names;
                subscription.resources.retain(|name, _| subscription.names.contains(name));
                requests.push(self.request(kind));
            }
        }
        requests
    }

    pub fn versions(&self) -> Vec<Option<String>> {
        Kind::ALL.iter().map(|kind| self.0.get(kind)?.version.clone()).collect()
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
        let (mut client, _) = Subscriptions::open();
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
    fn scopes_are_asked_for_and_then_their_routes() {
        let (mut client, _) = Subscriptions::open();
        send(&mut client, Kind::Cluster, &[]);
        let scoped = listener("a", json!({"scoped_routes": {"scoped_rds": {}}}));
        assert_eq!(send(&mut client, Kind::Listener, &[scoped]), [(SCOPE.to_owned(), Vec::new())]);
        assert!(!client.is_complete());
        let asked = send(&mut client, Kind::Scope, &[json!({"name": "s", "route_configuration_name": "r"})]);
        assert_eq!(asked, [(proto::ROUTE_CONFIGURATION.to_owned(), vec!["r".to_owned()])]);
        assert_eq!(client.awaited(Kind::Route), ["r"]);
    }
}
