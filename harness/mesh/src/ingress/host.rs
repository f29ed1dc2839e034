//! The routes that Ingresses give one host, and their order (H5).

use std::collections::HashMap;
use std::sync::Arc;

use chainproof_resources::{HttpMatch, HttpRoute, Meta, Redirect, StringMatch};

use super::backends::normalise;
use super::matching::{Claim, PathKind, Precedence, Tier};
use super::reader::ErrorPages;
use crate::higress::Ports;

pub struct Host {
    /// The oldest Ingress with a path for it.
    pub owner: Arc<Meta>,
    paths: Vec<PathRoutes>,
    claimed: HashMap<Claim, usize>,
    pub app_root: Option<String>,
    pub default_route: Option<HttpRoute>,
}

/// All that comes of one path.
pub struct PathRoutes {
    pub owner: Arc<Meta>,
    pub claim: Claim,
    pub main: HttpRoute,
    /// What the weights of `main` are shares of, or 0 while nothing has said.
    pub weight_total: u32,
    pub canaries: Vec<HttpRoute>,
    pub error_pages: Option<ErrorPages>,
}

/// A route, with what decides its place.
struct Ranked {
    tier: Tier,
    precedence: Precedence,
    /// `None` for one that comes of no path.
    kind: Option<PathKind>,
    route: HttpRoute,
}

impl Host {
    pub fn new(owner: &Arc<Meta>) -> Self {
        Self { owner: owner.clone(), paths: Vec::new(), claimed: HashMap::new(), app_root: None, default_route: None }
    }

    pub fn holder_of(&mut self, claim: &Claim) -> Option<&mut PathRoutes> {
        self.paths.get_mut(*self.claimed.get(claim)?)
    }

    pub fn add(&mut self, path: PathRoutes) {
        self.claimed.insert(path.claim.clone(), self.paths.len());
        self.paths.push(path);
    }

    pub fn into_routes(self, name: &str, ports: Ports) -> Vec<HttpRoute> {
        let has_root = self.paths.iter().any(|path| path.claim.is_root_prefix());
        let mut ranked = Vec::new();
        let mut add_unranked =
            |tier, route| ranked.push(Ranked { tier, precedence: Precedence::default(), kind: None, route });
        for path in self.paths.iter().rev() {
            if let Some(route) = path.error_page_route() {
                add_unranked(Tier::Added, route);
            }
        }
        if let Some(uri) = self.app_root {
            let redirect = Some(Redirect { uri, redirect_code: 302, ..Redirect::default() });
            let name = format!("{name}-app-root");
            add_unranked(Tier::Added, HttpRoute { name, r#match: vec![at_root()], redirect, ..HttpRoute::default() });
        }
        if !has_root && let Some(route) = self.default_route {
            add_unranked(Tier::DefaultBackend, route);
        }
        for path in self.paths {
            let routes = path.canaries.into_iter().map(|canary| (canary, 0)).chain([(path.main, path.weight_total)]);
            for (mut route, weight_total) in routes {
                normalise(&mut route.route, weight_total);
                let Some(first) = route.r#match.first() else { continue };
                let (tier, precedence) = path.claim.rank(first);
                ranked.push(Ranked { tier, precedence, kind: Some(path.claim.kind), route });
            }
        }
        // The two kinds of regular expression are not compared with each other, so neither passes the other.
        ranked.sort_by_key(|entry| (entry.tier, (entry.tier != Tier::Regex).then_some(entry.precedence)));
        for run in ranked.chunk_by_mut(|a, b| a.tier == b.tier && a.kind == b.kind) {
            run.sort_by_key(|entry| entry.precedence);
        }
        ranked.into_iter().flat_map(|entry| by_port(entry.route, ports)).collect()
    }
}

impl PathRoutes {
    /// Where Higress's Envoy sends a request again after one of the `custom-http-errors`.
    fn error_page_route(&self) -> Option<HttpRoute> {
        let ErrorPages { service, destination } = self.error_pages.as_ref()?;
        let name = format!("{}-fallback", self.main.name);
        let headers = [("x-envoy-route-name", &name), ("x-envoy-fallback-service", service)];
        let headers = headers.map(|(header, value)| (header.to_owned(), StringMatch::exact(value))).into();
        let r#match = vec![HttpMatch { headers, ..at_root() }];
        Some(HttpRoute { name, r#match, route: vec![destination.clone()], ..self.main.clone() })
    }
}

fn at_root() -> HttpMatch {
    HttpMatch { uri: Some(StringMatch::exact("/")), ..HttpMatch::default() }
}

/// A redirect that only changes the scheme is skipped on port 443, and on no other that serves HTTPS.
fn by_port(route: HttpRoute, ports: Ports) -> Vec<HttpRoute> {
    let is_to_https = |to: &Redirect| to.scheme == "https" && to.authority.is_empty() && to.uri.is_empty();
    if !route.redirect.as_ref().is_some_and(is_to_https) {
        return vec![route];
    }
    let on = |port| {
        let mut route = route.clone();
        route.redirect.take_if(|_| port == 443);
        for entry in &mut route.r#match {
            entry.port = Some(port);
        }
        route
    };
    vec![on(ports.https), on(ports.http)]
}
