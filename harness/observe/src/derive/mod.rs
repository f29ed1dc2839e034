//! Requests that exercise a proxy's config: each port and route, each policy's paths, methods and sources, with and
//! without a token or an identity. No I/O.

mod destinations;
mod partial;
mod policies;
mod sample;
mod spellings;
#[cfg(test)]
mod tests;
mod variations;

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use chainproof_analysis::diff::gather;
use chainproof_mesh::Role;
use chainproof_planner::config::{Config, Connection, Peer, Tls, Wire};
use chainproof_resources::names::{JWT_AUTHN_TYPE, NETWORK_RBAC_TYPE, RBAC_TYPE};
use chainproof_xds::proto::text;
use destinations::Destination;
pub use destinations::{ANY_HOST, RouteRequest, route_requests};
use itertools::Itertools;
use partial::{PartialRequest, distinct};
use policies::Rule;
use serde_json::Value;
pub use spellings::PathReading;
pub use variations::{near_misses, respellings, variations};

use crate::{Request, Token};

/// The namespace of a client in the mesh that no policy names.
const STRANGER: &str = "stranger";

/// Whether a client's namespace is one that was invented for a request.
pub fn is_made_up(namespace: &str) -> bool {
    [STRANGER, sample::ANY].contains(&namespace)
}

/// What the configs have that a request can aim at.
struct Targets {
    role: Role,
    destinations: Vec<Destination>,
    rules: Vec<RuleInConfigs>,
    tokens: Vec<PartialRequest>,
    /// Whether the configs differ in which spellings they take for one path.
    tries_spellings: bool,
}

struct RuleInConfigs {
    rule: Rule,
    /// Whether only some of the configs have it.
    differs: bool,
}

/// Each of the operations, as sent by each of the callers.
struct Combinations {
    operations: Vec<PartialRequest>,
    callers: Vec<PartialRequest>,
}

/// Those that aim at what differs between the configs come first, and then the simplest. None comes twice.
///
/// Each request is complete in itself, so that every config is sent just the same. There can be very many.
pub fn requests(configs: &[&Config], role: Role) -> impl Iterator<Item = Request> + use<> {
    let targets = Rc::new(Targets::of(configs, role));
    let all = Round::ALL.into_iter().flat_map(move |round| {
        let targets = targets.clone();
        (0..targets.destinations.len()).flat_map(move |index| targets.clone().requests_to(index, round))
    });
    let mut seen = HashSet::new();
    all.filter(move |request| seen.insert(request.gist()))
}

/// One pass over the destinations. With `differs`, it is for what the configs differ in, and else for what they share.
#[derive(Clone, Copy)]
enum Round {
    /// The path of each rule and of each route, spelt in other ways.
    Spellings,
    Routes {
        differs: bool,
    },
    Rules {
        differs: bool,
    },
    /// Every operation by every caller.
    Rest,
}

impl Round {
    const ALL: [Self; 6] = [
        Self::Routes { differs: true },
        Self::Rules { differs: true },
        Self::Spellings,
        Self::Routes { differs: false },
        Self::Rules { differs: false },
        Self::Rest,
    ];
}

impl Combinations {
    fn all(self) -> impl Iterator<Item = PartialRequest> {
        let Self { operations, callers } = self;
        callers
            .into_iter()
            .flat_map(move |caller| operations.clone().into_iter().map(move |operation| operation.and(&caller)))
    }
}

fn with_neighbours(operations: &[PartialRequest]) -> Vec<PartialRequest> {
    distinct(operations.iter().cloned().chain(operations.iter().flat_map(PartialRequest::neighbours)))
}

impl Targets {
    fn of(configs: &[&Config], role: Role) -> Self {
        let mut policies = Vec::new();
        let mut tokens = Vec::new();
        for (config_index, config) in configs.iter().enumerate() {
            let filters = config.filters().map(|(_, filter)| filter);
            let checks =
                filters.filter(|filter| [RBAC_TYPE, NETWORK_RBAC_TYPE, JWT_AUTHN_TYPE].contains(&filter.config_type()));
            for check in checks.map(|filter| filter.config()).unique() {
                policies.extend(policies::policies(check).map(|policy| (policy, config_index)));
                let providers = check["providers"].as_object().into_iter().flat_map(|providers| providers.values());
                tokens.extend(providers.flat_map(policies::tokens));
            }
        }
        let rules = gather(policies).into_iter().map(|(policy, config_indexes)| RuleInConfigs {
            rule: Rule::of(policy),
            differs: (0..configs.len()).any(|index| !config_indexes.contains(&index)),
        });
        let reading = |config: &&Config| PathReading::of(config.filters().map(|(_, filter)| filter));
        let readings = configs.iter().map(reading).collect_vec();
        Self {
            role,
            tries_spellings: readings.iter().any(|reading| reading.differs_from(&readings[0])),
            destinations: Destination::all(configs, role),
            rules: rules.collect(),
            tokens: distinct(tokens.into_iter()),
        }
    }

    /// Each is sent as it is, and again from a namespace that no policy names.
    fn requests_to(self: Rc<Self>, index: usize, round: Round) -> impl Iterator<Item = Request> {
        let from = Peer { namespace: Some(STRANGER.to_owned()), ..Peer::default() };
        let stranger = PartialRequest { from, ..PartialRequest::default() };
        self.combinations(&self.destinations[index], round)
            .into_iter()
            .flat_map(Combinations::all)
            .flat_map(move |partial| [partial.clone(), partial.and(&stranger)])
            .filter_map(move |partial| self.request(&self.destinations[index].connection, partial))
    }

    fn combinations(&self, destination: &Destination, round: Round) -> Vec<Combinations> {
        let anonymous = || vec![PartialRequest::default()];
        let operations_of = |rule: &Rule| -> Vec<_> {
            rule.operations.iter().filter(|operation| destination.takes(operation)).cloned().collect()
        };
        match round {
            Round::Spellings if self.tries_spellings => {
                let respelt =
                    |operations: &[PartialRequest]| operations.iter().flat_map(PartialRequest::respelt).collect();
                let of_rules = self.rules.iter().map(|RuleInConfigs { rule, .. }| Combinations {
                    operations: respelt(&operations_of(rule)),
                    callers: [anonymous(), rule.callers.clone()].concat(),
                });
                of_rules
                    .chain([Combinations { operations: respelt(&destination.routes), callers: anonymous() }])
                    .collect()
            }
            Round::Routes { differs } if differs == destination.differs => {
                vec![Combinations { operations: destination.routes.clone(), callers: anonymous() }]
            }
            Round::Spellings | Round::Routes { .. } => Vec::new(),
            Round::Rules { differs } => {
                let combine = |RuleInConfigs { rule, .. }: &RuleInConfigs| Combinations {
                    operations: with_neighbours(&operations_of(rule)),
                    callers: [anonymous(), rule.callers.clone()].concat(),
                };
                self.rules.iter().filter(|rule| rule.differs == differs).map(combine).collect()
            }
            Round::Rest => {
                let mut operations = destination.routes.clone();
                let mut callers = [anonymous(), self.tokens.clone()].concat();
                for RuleInConfigs { rule, .. } in &self.rules {
                    let own = operations_of(rule);
                    if !own.is_empty() {
                        operations.extend(own);
                        callers.extend(rule.callers.iter().cloned());
                    }
                }
                let operations = with_neighbours(&distinct(operations.into_iter()));
                vec![Combinations { operations, callers: distinct(callers.into_iter()) }]
            }
        }
    }

    /// Fills in what `partial` leaves open. `None` if HTTP cannot carry the result.
    fn request(&self, destination: &Connection, partial: PartialRequest) -> Option<Request> {
        let mut connection = Connection { from: partial.from.clone(), ..destination.clone() };
        match self.role {
            Role::SidecarInbound => {
                connection.tls = Some(if connection.from.has_identity() { Tls::Mtls } else { Tls::None })
            }
            Role::Gateway if connection.tls == Some(Tls::Mtls) => {}
            Role::Waypoint => {}
            _ => connection.from = Peer { ip: connection.from.ip, ..Peer::default() },
        }
        let is_http = connection.protocol == Some(Wire::Http);
        if is_http {
            connection.host = partial.host.clone().or(connection.host);
        }
        connection.check().ok()?;
        let request = Request::new(connection);
        if is_http { complete(request, partial, &self.tokens) } else { Some(request) }
    }
}

/// Gives a request the path, the method, the headers and the token of `partial`. `None` if HTTP cannot carry that.
/// `tokens` are those of the providers at hand.
fn complete(mut request: Request, partial: PartialRequest, tokens: &[PartialRequest]) -> Option<Request> {
    let query = if partial.query.is_empty() { String::new() } else { format!("?{}", partial.query.join("&")) };
    request.set_path(&format!("{}{query}", partial.path.as_deref().unwrap_or("/")).replace(' ', "%20")).ok()?;
    if let Some(method) = partial.method.as_deref().filter(|method| *method != "CONNECT") {
        request.set_method(method).ok()?;
    }
    let is_framing =
        |name: &str| ["content-length", "transfer-encoding"].iter().any(|known| name.eq_ignore_ascii_case(known));
    for (name, value) in partial.headers.iter().filter(|(name, _)| !is_framing(name)) {
        request.add_header(name, value).ok()?;
    }
    if !partial.claims.is_empty() {
        request.token = Some(token(partial.claims, tokens));
    }
    Some(request)
}

/// From a provider that fits the wanted issuer, which may be only the start of one.
fn token(mut claims: BTreeMap<Vec<String>, String>, tokens: &[PartialRequest]) -> Token {
    let issuer_key = vec!["iss".to_owned()];
    let wanted = claims.remove(&issuer_key).unwrap_or_default();
    let issuer_of = |token: &PartialRequest| token.claims.get(&issuer_key).cloned().unwrap_or_default();
    let fitting = tokens.iter().filter(|token| issuer_of(token).starts_with(&wanted) || wanted == sample::ANY);
    let provided = fitting.min_by_key(|token| issuer_of(token) != wanted);
    let mut payload = Value::Null;
    for (keys, value) in provided.into_iter().flat_map(|token| token.claims.clone()).chain(claims) {
        set_claim(&mut payload, &keys, value);
    }
    let mut claims = payload.as_object().cloned().unwrap_or_default();
    let [issuer, subject] = ["iss", "sub"].map(|key| claims.shift_remove(key).map(|value| text(&value).to_owned()));
    let issuer = issuer.or(Some(wanted)).filter(|issuer| !issuer.is_empty());
    Token { issuer, subject, claims, ..Token::default() }
}

/// A claim that stands where an object is needed gives way.
fn set_claim(payload: &mut Value, keys: &[String], value: String) {
    let mut slot = payload;
    for key in keys {
        if !slot.is_object() {
            *slot = Value::Null;
        }
        slot = &mut slot[key];
    }
    *slot = value.into();
}
