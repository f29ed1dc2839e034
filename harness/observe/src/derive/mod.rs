//! Requests that exercise a proxy's config: each port and route, each policy's paths, methods and sources, with and
//! without a token or an identity. No I/O.

mod places;
mod policies;
mod sample;
#[cfg(test)]
mod tests;
mod wish;

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use chainproof_analysis::diff::gather;
use chainproof_mesh::Role;
use chainproof_planner::config::{Config, Connection, Peer, Tls, Wire};
use chainproof_resources::names::{JWT_AUTHN_TYPE, NETWORK_RBAC_TYPE, RBAC_TYPE};
use chainproof_xds::proto::text;
pub use places::ANY_HOST;
use places::Place;
use policies::Rule;
use serde_json::Value;
use wish::{Wish, distinct};

use crate::{Request, Token};

/// The namespace of a client in the mesh that no policy names.
const STRANGER: &str = "stranger";

struct Material {
    role: Role,
    places: Vec<Place>,
    /// Each with whether only some of the configs have it.
    rules: Vec<(Rule, bool)>,
    tokens: Vec<Wish>,
}

/// Those that aim at what differs between the configs come first, and then the simplest. None comes twice.
///
/// Each request is complete in itself, so that every config is sent just the same. There can be very many.
pub fn requests(configs: &[&Config], role: Role) -> impl Iterator<Item = Request> + use<> {
    let material = Rc::new(Material::of(configs, role));
    let rounds = [Round::Routes(true), Round::Rules(true), Round::Routes(false), Round::Rules(false), Round::Rest];
    let mut seen = HashSet::new();
    let all = rounds.into_iter().flat_map(move |round| {
        let material = material.clone();
        (0..material.places.len()).flat_map(move |place| material.clone().at(place, round))
    });
    all.filter(move |Request { connection, method, path, headers, token, .. }| {
        seen.insert(format!("{:?}", (connection, method, path, headers, token)))
    })
}

/// The first two say whether they are for what differs.
#[derive(Clone, Copy)]
enum Round {
    Routes(bool),
    Rules(bool),
    /// Every operation by every caller.
    Rest,
}

impl Material {
    fn of(configs: &[&Config], role: Role) -> Self {
        let filters = configs
            .iter()
            .enumerate()
            .flat_map(|(side, config)| config.filters().map(move |(_, filter)| (side, filter)));
        let guards = filters
            .filter(|(_, filter)| [RBAC_TYPE, NETWORK_RBAC_TYPE, JWT_AUTHN_TYPE].contains(&filter.config_type()));
        let guards = gather(guards.map(|(side, filter)| ((side, filter.config()), ())));
        let policies =
            guards.iter().flat_map(|&((side, config), _)| policies::policies(config).map(move |policy| (policy, side)));
        let is_one_sided = |sides: &[usize]| (0..configs.len()).any(|side| !sides.contains(&side));
        let rules =
            gather(policies).into_iter().map(|(policy, sides)| (Rule::of(policy), is_one_sided(&sides))).collect();
        let providers =
            guards.iter().filter_map(|((_, config), _)| config["providers"].as_object()).flat_map(|all| all.values());
        let tokens = distinct(providers.flat_map(policies::tokens));

        Self { role, places: Place::all(configs, role), rules, tokens }
    }

    fn at(self: Rc<Self>, index: usize, round: Round) -> Box<dyn Iterator<Item = Request>> {
        let place = &self.places[index];
        let nobody = || vec![Wish::default()];
        let with_neighbours =
            |setup: &[Wish]| distinct(setup.iter().cloned().chain(setup.iter().flat_map(Wish::neighbours)));
        let operations_of =
            |rule: &Rule| Vec::from_iter(rule.operations.iter().filter(|wish| place.takes(wish)).cloned());
        let crossings = match round {
            Round::Routes(differs) if differs == place.differs => vec![(place.routes.clone(), nobody())],
            Round::Routes(_) => Vec::new(),
            Round::Rules(wanted) => {
                let rules = self.rules.iter().filter(|(_, differs)| *differs == wanted);
                rules
                    .map(|(rule, _)| (with_neighbours(&operations_of(rule)), [nobody(), rule.callers.clone()].concat()))
                    .collect()
            }
            Round::Rest => {
                let rules: Vec<_> = self.rules.iter().map(|(rule, _)| (operations_of(rule), rule)).collect();
                let rules: Vec<_> = rules.iter().filter(|(operations, _)| !operations.is_empty()).collect();
                let operations =
                    place.routes.iter().chain(rules.iter().flat_map(|(operations, _)| operations)).cloned();
                let callers = self.tokens.iter().chain(rules.iter().flat_map(|(_, rule)| &rule.callers)).cloned();
                vec![(with_neighbours(&distinct(operations)), distinct(nobody().into_iter().chain(callers)))]
            }
        };
        let setup = crossings.into_iter().flat_map(|(operations, callers)| {
            callers
                .into_iter()
                .flat_map(move |caller| operations.clone().into_iter().map(move |wish| wish.and(&caller)))
        });
        let stranger =
            Wish { from: Peer { namespace: Some(STRANGER.to_owned()), ..Peer::default() }, ..Wish::default() };
        let either_way = setup.flat_map(move |wish| [wish.clone(), wish.and(&stranger)]);
        Box::new(either_way.filter_map(move |wish| self.request(&self.places[index].connection, wish)))
    }

    /// `None` for a wish that HTTP cannot carry.
    fn request(&self, place: &Connection, wish: Wish) -> Option<Request> {
        let mut connection = Connection { from: wish.from, ..place.clone() };
        match self.role {
            Role::SidecarInbound => {
                connection.tls = Some(if connection.from.has_identity() { Tls::Mtls } else { Tls::None })
            }
            Role::Gateway if connection.tls == Some(Tls::Mtls) => {}
            Role::Waypoint => {}
            _ => connection.from = Peer { ip: connection.from.ip, ..Peer::default() },
        }
        let is_http = connection.protocol == Some(Wire::Http);
        connection.host = wish.host.filter(|_| is_http).or(connection.host);
        connection.check().ok()?;
        let mut request = Request::new(connection);
        if is_http {
            let query = if wish.query.is_empty() { String::new() } else { format!("?{}", wish.query.join("&")) };
            request.set_path(&format!("{}{query}", wish.path.as_deref().unwrap_or("/")).replace(' ', "%20")).ok()?;
            request.set_method(wish.method.as_deref().filter(|method| *method != "CONNECT").unwrap_or("GET")).ok()?;
            let is_framing = |name: &str| {
                ["content-length", "transfer-encoding"].iter().any(|known| name.eq_ignore_ascii_case(known))
            };
            wish.headers
                .iter()
                .filter(|(name, _)| !is_framing(name))
                .try_for_each(|(name, value)| request.add_header(name, value))
                .ok()?;
            request.token = (!wish.claims.is_empty()).then(|| self.token(wish.claims));
        }
        Some(request)
    }

    /// From a provider that fits the wished issuer, which may be only the start of one.
    fn token(&self, mut claims: BTreeMap<Vec<String>, String>) -> Token {
        let issuer_key = vec!["iss".to_owned()];
        let wished = claims.remove(&issuer_key).unwrap_or_default();
        let issuer_of = |token: &Wish| token.claims.get(&issuer_key).cloned().unwrap_or_default();
        let fitting = self.tokens.iter().filter(|token| issuer_of(token).starts_with(&wished) || wished == sample::ANY);
        let provided = fitting.min_by_key(|token| issuer_of(token) != wished);
        let mut payload = Value::Null;
        for (keys, value) in provided.into_iter().flat_map(|token| token.claims.clone()).chain(claims) {
            let slot = keys.iter().fold(&mut payload, |parent, key| {
                if !parent.is_object() {
                    *parent = Value::Null;
                }
                &mut parent[key]
            });
            *slot = value.into();
        }
        let mut claims = payload.as_object().cloned().unwrap_or_default();
        let [issuer, subject] = ["iss", "sub"].map(|key| claims.shift_remove(key).map(|value| text(&value).to_owned()));
        let issuer = issuer.or(Some(wished)).filter(|issuer| !issuer.is_empty());
        Token { issuer, subject, claims, ..Token::default() }
    }
}
