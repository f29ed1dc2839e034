//! The lines that findings point at.

use std::collections::HashMap;

use chainproof_mesh::{Mesh, Proxy};
use chainproof_planner::Clause;
use chainproof_planner::config::{Filter, Source};
use chainproof_resources::{Gateway, Kind, Meta, Patch, Server};
use chainproof_source::Location;
use chainproof_source::pointer::escape;
use chainproof_xds::proto::{items, text};
use heck::ToLowerCamelCase;

use crate::outcomes::match_field;

/// The line that puts a filter in its chain. `None` unless it is the user's.
pub(super) fn locate_filter(filter: &Filter) -> Option<Location> {
    match &filter.origin.source {
        source if !source.is_users() => None,
        Source::Patch(patch) => Some(patch.locate("/patch/operation")),
        source => source.resource().map(|meta| meta.locate("/metadata/name")),
    }
}

/// Where a field of a patch's value is written, in either spelling. The steps of `path` are separated by dots.
pub(super) fn locate_field(patch: &Patch, path: &str) -> Location {
    locate_steps(patch, path.split('.'))
}

/// The same, for steps that may have dots of their own.
pub(super) fn locate_steps<'a>(patch: &Patch, steps: impl Iterator<Item = &'a str>) -> Location {
    let document = patch.owner.document().value();
    let mut pointer = patch.pointer("/patch/value");
    for step in steps {
        let spellings = [format!("{pointer}/{}", escape(step)), format!("{pointer}/{}", step.to_lower_camel_case())];
        if let Some(written) = spellings.into_iter().find(|spelling| document.pointer(spelling).is_some()) {
            pointer = written;
        }
    }
    patch.owner.locate(&pointer)
}

/// Within a patch, the field that a clause compares. It is the whole patch if the clause has none.
pub(crate) fn clause_pointer(clause: Clause) -> String {
    match_field(clause).map_or_else(String::new, |field| format!("/match/{}", field.replace('.', "/")))
}

pub(crate) fn selector_pointer(meta: &Meta) -> &'static str {
    if meta.kind == Kind::EnvoyFilter { "/spec/workloadSelector/labels" } else { "/spec/selector/matchLabels" }
}

pub(crate) fn target_pointer(meta: &Meta, index: usize) -> String {
    let is_list = meta.manifest.spec().get("targetRefs").is_some();
    if is_list { format!("/spec/targetRefs/{index}/name") } else { "/spec/targetRef/name".to_owned() }
}

/// A server as the user wrote it.
pub(super) struct WrittenServer<'a> {
    pub gateway: &'a Gateway,
    pub at: Location,
    /// Such as `the listener https of Gateway shop/edge`.
    pub title: String,
}

/// Finds where the servers of one gateway proxy are written.
pub(super) struct ServerPlaces<'a>(HashMap<*const Server, (&'a Gateway, usize)>);

impl<'a> ServerPlaces<'a> {
    pub fn new(mesh: &'a Mesh, proxy: &Proxy) -> Self {
        let mut places = HashMap::new();
        for gateway in mesh.store.gateways_for(&proxy.namespace, &proxy.labels) {
            for (index, server) in gateway.servers.iter().enumerate() {
                places.insert(std::ptr::from_ref(server), (gateway, index));
            }
        }
        Self(places)
    }

    /// `None` for one that the control plane makes, as for an Ingress.
    pub fn find(&self, server: &Server) -> Option<WrittenServer<'a>> {
        let &(gateway, index) = self.0.get(&std::ptr::from_ref(server))?;
        let meta = &gateway.meta;
        let on_port = format!("port {} of {meta}", server.port);
        let (pointer, title) = match meta.kind {
            _ if meta.is_installed() => return None,
            Kind::Gateway => (format!("/spec/servers/{index}"), format!("the server on {on_port}")),
            Kind::ApiGateway => match listener_of(meta, server) {
                Some((index, name)) => (format!("/spec/listeners/{index}"), format!("the listener {name} of {meta}")),
                None => ("/metadata/name".to_owned(), format!("a ListenerSet's listener on {on_port}")),
            },
            _ => return None,
        };
        Some(WrittenServer { gateway, at: meta.locate(&pointer), title })
    }
}

/// The index and the name of the listener that a server was made of. The server's name ends with that one.
fn listener_of<'m>(gateway: &'m Meta, server: &Server) -> Option<(usize, &'m str)> {
    let listeners = items(&gateway.manifest.spec()["listeners"]).iter().enumerate();
    let on_port = listeners.filter(|(_, listener)| listener["port"] == server.port);
    let names = on_port.map(|(index, listener)| (index, text(&listener["name"])));
    names.filter(|(_, name)| server.gateway.ends_with(name)).max_by_key(|(_, name)| name.len())
}
