//! Where a path and a lone proxy speak of the same request, only the path does.

use chainproof_analysis::diff::{Comparison, Pair};
use chainproof_mesh::{Mesh, Role};
use itertools::Itertools;

use super::{Effect, PathChange, RequestChange, Review, Senders};
use crate::Request;
use crate::derive::{ANY_HOST, is_made_up, near_misses};

impl Review {
    pub(super) fn let_paths_outrank(&mut self, comparison: &Comparison, mesh: &Mesh) {
        // A config that Envoy does not serve is one change, however many paths lead through it.
        let refused = self.refusals.iter().flat_map(|refusal| &refusal.proxies);
        let refused = refused.filter_map(|&proxy| comparison.proxies[proxy].new.as_ref()).collect_vec();
        self.paths.changes.retain(|path| path.unserved.as_ref().is_none_or(|proxy| !refused.contains(&proxy)));

        // A Service that calls itself only shows what both ends do together.
        self.paths.changes.retain(|path| {
            let is_said = |lone: &RequestChange| {
                let mut pairs = lone.proxies.iter().map(|&proxy| &comparison.proxies[proxy]);
                line(&lone.request) == line(&path.request) && pairs.any(|pair| says(path, lone, pair))
            };
            path.senders != Senders::OwnPods || !self.changes.iter().any(is_said)
        });

        let lines = self.paths.changes.iter().flat_map(|path| lines_of(path).into_iter().map(move |line| (line, path)));
        let by_line = lines.into_group_map();
        self.changes.retain(|change| {
            let paths = by_line.get(&line(&change.request)).map_or(&[][..], Vec::as_slice);
            let pairs = || change.proxies.iter().map(|&proxy| &comparison.proxies[proxy]);
            // A waypoint that is not on a host's way gets none of its requests.
            let is_off_the_way = pairs().all(|pair| pair.latest.role == Role::Waypoint)
                && change.request.connection.hostname().is_some_and(|host| self.paths.change_waypoint.contains(host));
            !is_off_the_way && !pairs().any(|pair| paths.iter().any(|path| says(path, change, pair)))
        });
        for change in &mut self.changes {
            let has_real_clients = |&proxy: &usize| {
                let pair = &comparison.proxies[proxy];
                is_server(pair) && pair.old.iter().chain(&pair.new).any(|proxy| self.paths.crossed.contains(proxy))
            };
            let namespace = change.request.connection.from.namespace.as_deref();
            let may_exist = namespace.is_some_and(|name| !is_made_up(name) && !mesh.shows_workloads_of(name));
            change.is_outage =
                change.effect() == Effect::Breaks && (may_exist || !change.proxies.iter().all(has_real_clients));
        }
    }
}

/// A path sends no near misses of a bare `GET /`, and speaks for them too.
fn lines_of(path: &PathChange) -> Vec<String> {
    let own = line(&path.request);
    let near = if own == "GET /" { near_misses(&path.request) } else { Vec::new() };
    near.iter().map(line).chain([own]).collect()
}

fn line(request: &Request) -> String {
    format!("{} {}", request.method, request.path)
}

/// A server is tried alone with clients of every kind. Any other proxy has the same client alone as on a path.
fn is_server(pair: &Pair) -> bool {
    matches!(pair.latest.role, Role::SidecarInbound | Role::Waypoint)
}

/// The lone request is among the path's lines.
fn says(path: &PathChange, lone: &RequestChange, pair: &Pair) -> bool {
    let connection = &lone.request.connection;
    let crosses = path.crossings.iter().any(|crossing| {
        connection.port == Some(crossing.port) && pair.old.iter().chain(&pair.new).any(|own| *own == crossing.proxy)
    });
    let is_to_host = connection.hostname().is_none_or(|host| [ANY_HOST, &path.url.host].contains(&host));
    if is_server(pair) {
        return crosses && path.effect == lone.effect();
    }
    let is_same_request = line(&path.request) == line(&lone.request)
        && path.request.headers == lone.request.headers
        && path.request.token.is_some() == lone.request.token.is_some();
    crosses && is_to_host && (is_same_request || path.effect == lone.effect())
}
