//! The state of one ADS stream, as Envoy's xDS protocol document describes it. No I/O.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use chainproof_xds::proto::type_url;
use envoy_types::pb::envoy::service::discovery::v3::{DiscoveryRequest, DiscoveryResponse};
use envoy_types::pb::google::protobuf::Any;

use super::snapshot::{Key, Snapshot, digest};
use super::{ByKind, Kind};

/// What the client made of the latest response of a type.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Reply {
    /// Nothing has been sent.
    #[default]
    Idle,
    Awaited,
    Ack,
    Nack(String),
}

#[derive(Clone, Default)]
pub struct Status {
    /// The snapshot that the replies are about. `None` while no stream is open.
    pub snapshot: Option<Arc<Snapshot>>,
    pub replies: ByKind<Reply>,
    /// The resources that the client has asked for.
    pub names: ByKind<Arc<BTreeSet<String>>>,
}

#[derive(Default)]
struct Subscription {
    is_open: bool,
    /// An empty list means every resource only until the client first names one.
    has_named: bool,
    nonce: String,
    sent: Option<HashMap<String, Key>>,
    rejected: Option<Rejection>,
}

/// The latest response that was rejected, and why.
struct Rejection {
    resources: HashMap<String, Key>,
    message: String,
}

#[derive(Default)]
pub(super) struct Stream {
    pub status: Status,
    subscriptions: ByKind<Subscription>,
    nonces: u64,
}

impl Stream {
    /// Gives the type, if this is the first answer to its latest response.
    pub fn receive(&mut self, request: DiscoveryRequest) -> Option<Kind> {
        let kind = Kind::of(&request.type_url)?;
        let subscription = &mut self.subscriptions[kind];
        let names: BTreeSet<_> = request.resource_names.into_iter().collect();
        // A client forgets what it drops, even in a stale request, and needs it again if it asks again.
        if !kind.is_whole()
            && let Some(sent) = &mut subscription.sent
        {
            sent.retain(|name, _| names.contains(name));
        }
        if !subscription.nonce.is_empty() && request.response_nonce != subscription.nonce {
            return None;
        }
        subscription.is_open = true;
        subscription.has_named |= !names.is_empty();
        self.status.names[kind] = Arc::new(names);
        let reply = &mut self.status.replies[kind];
        if *reply != Reply::Awaited {
            return None;
        }
        let sent = subscription.sent.clone().unwrap_or_default();
        // Envoy skips an extension that it has seen before, so an ACK does not clear one that it rejected.
        subscription.rejected.take_if(|rejection| {
            kind.is_whole() || rejection.resources.iter().any(|(name, key)| sent.get(name) != Some(key))
        });
        if let Some(error) = request.error_detail {
            subscription.rejected = Some(Rejection { resources: sent, message: error.message });
        }
        *reply = match &subscription.rejected {
            Some(rejection) => Reply::Nack(rejection.message.clone()),
            None => Reply::Ack,
        };
        Some(kind)
    }

    /// The responses that bring the client up to the snapshot.
    pub fn responses(&mut self, snapshot: &Arc<Snapshot>) -> Vec<DiscoveryResponse> {
        self.status.snapshot = Some(snapshot.clone());
        Kind::ALL.into_iter().filter_map(|kind| self.response(kind, snapshot)).collect()
    }

    fn response(&mut self, kind: Kind, snapshot: &Snapshot) -> Option<DiscoveryResponse> {
        let subscription = &mut self.subscriptions[kind];
        let names = &self.status.names[kind];
        let reply = &mut self.status.replies[kind];
        let is_wildcard = kind.is_whole() && (!subscription.has_named || names.contains("*"));
        if !subscription.is_open {
            return None;
        }
        let wanted: Vec<_> =
            snapshot.0[kind].iter().filter(|resource| is_wildcard || names.contains(&resource.name)).collect();
        if wanted.is_empty() && !kind.is_whole() {
            // Whatever was rejected is gone.
            *reply = Reply::Idle;
            subscription.sent = None;
            subscription.rejected = None;
            return None;
        }
        let is_current = |sent: &HashMap<String, Key>| {
            wanted.iter().all(|resource| sent.get(&resource.name) == Some(&resource.key)) && sent.len() == wanted.len()
        };
        let keys = || wanted.iter().map(|resource| (resource.name.clone(), resource.key)).collect::<HashMap<_, _>>();
        // Two resources of one name make the quick test fail. The client is the one to reject them.
        if subscription.sent.as_ref().is_some_and(|sent| is_current(sent) || *sent == keys()) {
            return None;
        }
        self.nonces += 1;
        subscription.sent = Some(keys());
        subscription.nonce = self.nonces.to_string();
        *reply = Reply::Awaited;
        let version = digest(Vec::from_iter(wanted.iter().map(|resource| resource.key)).as_flattened());
        let url = type_url(kind.message());
        Some(DiscoveryResponse {
            version_info: hex::encode(&version[..8]),
            resources: wanted
                .iter()
                .map(|resource| Any { type_url: url.clone(), value: resource.bytes.clone() })
                .collect(),
            type_url: url,
            nonce: subscription.nonce.clone(),
            ..Default::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use envoy_types::pb::google::rpc;
    use serde_json::{Value, json};

    use super::*;
    use crate::ads::Encoder;

    fn snapshot(listeners: &[&str], routes: &[&str]) -> Arc<Snapshot> {
        let named = |names: &[&str]| names.iter().map(|name| json!({"name": name})).collect::<Vec<Value>>();
        let listeners = named(listeners);
        let routes = named(routes);
        let lists = ByKind { listeners: &listeners[..], routes: &routes[..], ..ByKind::default() };
        Encoder::default().snapshot(lists).unwrap().into()
    }

    fn request(kind: Kind, nonce: &str, names: &[&str]) -> DiscoveryRequest {
        let resource_names = names.iter().map(|&name| name.to_owned()).collect();
        DiscoveryRequest {
            type_url: type_url(kind.message()),
            response_nonce: nonce.into(),
            resource_names,
            ..Default::default()
        }
    }

    fn exchange(stream: &mut Stream, request: DiscoveryRequest, snapshot: &Arc<Snapshot>) -> Vec<DiscoveryResponse> {
        stream.receive(request);
        stream.responses(snapshot)
    }

    #[test]
    fn neither_an_ack_nor_a_nack_is_answered_and_each_type_has_its_own() {
        let mut stream = Stream::default();
        let snapshot = snapshot(&["a"], &["r"]);
        let listeners = exchange(&mut stream, request(Kind::Listener, "", &[]), &snapshot).remove(0);
        let routes = exchange(&mut stream, request(Kind::Route, "", &["r"]), &snapshot).remove(0);
        assert_ne!(listeners.version_info, routes.version_info);
        assert!(exchange(&mut stream, request(Kind::Listener, &listeners.nonce, &[]), &snapshot).is_empty());
        let error_detail = Some(rpc::Status { message: "no".into(), ..Default::default() });
        let nack = DiscoveryRequest { error_detail, ..request(Kind::Route, &routes.nonce, &["r"]) };
        assert!(exchange(&mut stream, nack, &snapshot).is_empty());
        assert_eq!(
            stream.status.replies,
            ByKind { listeners: Reply::Ack, routes: Reply::Nack("no".into()), ..ByKind::default() }
        );
    }

    #[test]
    fn a_rejection_stands_while_the_rejected_resources_are_still_served() {
        let mut stream = Stream::default();
        let snapshot = snapshot(&[], &["bad", "good"]);
        let first = exchange(&mut stream, request(Kind::Route, "", &["bad"]), &snapshot).remove(0);
        let error_detail = Some(rpc::Status { message: "no".into(), ..Default::default() });
        let nack = DiscoveryRequest { error_detail, ..request(Kind::Route, &first.nonce, &["bad", "good"]) };
        let second = exchange(&mut stream, nack, &snapshot).remove(0);
        stream.receive(request(Kind::Route, &second.nonce, &["bad", "good"]));
        assert_eq!(stream.status.replies.routes, Reply::Nack("no".into()));
    }

    #[test]
    fn a_stale_nonce_is_no_ack() {
        let mut stream = Stream::default();
        let old = exchange(&mut stream, request(Kind::Listener, "", &[]), &snapshot(&["a"], &[])).remove(0);
        let new = stream.responses(&snapshot(&["b"], &[])).remove(0);
        assert_eq!(stream.receive(request(Kind::Listener, &old.nonce, &[])), None);
        assert_eq!(stream.status.replies.listeners, Reply::Awaited);
        assert_eq!(stream.receive(request(Kind::Listener, &new.nonce, &[])), Some(Kind::Listener));
    }

    #[test]
    fn a_resource_that_is_dropped_and_asked_for_again_is_sent_again() {
        let mut stream = Stream::default();
        let snapshot = snapshot(&[], &["r", "s"]);
        let first = exchange(&mut stream, request(Kind::Route, "", &["r"]), &snapshot).remove(0);
        assert_eq!(first.resources.len(), 1);
        assert!(exchange(&mut stream, request(Kind::Route, &first.nonce, &[]), &snapshot).is_empty());
        assert_eq!(exchange(&mut stream, request(Kind::Route, &first.nonce, &["r"]), &snapshot).len(), 1);
    }

    #[test]
    fn a_client_that_reconnects_with_its_old_nonce_gets_the_same_version() {
        let snapshot = snapshot(&["a"], &[]);
        let first = exchange(&mut Stream::default(), request(Kind::Listener, "", &[]), &snapshot).remove(0);
        let again = exchange(&mut Stream::default(), request(Kind::Listener, "41", &[]), &snapshot).remove(0);
        assert_eq!(first.version_info, again.version_info);
    }

    #[test]
    fn deleting_the_last_listener_sends_an_empty_response() {
        let mut stream = Stream::default();
        exchange(&mut stream, request(Kind::Listener, "", &[]), &snapshot(&["a"], &[]));
        assert!(stream.responses(&snapshot(&[], &[]))[0].resources.is_empty());
    }
}
