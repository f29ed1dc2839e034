//! What each client gets from one port of one Service.

use chainproof_mesh::Mesh;
use chainproof_network::Clients;
use chainproof_resources::{Protocol, ResourceId, Service, ServicePort};
use itertools::Itertools;
use serde::Serialize;

use crate::error::Result;
use crate::path::{Client, Likeness, Probe, Scheme, Tally, Traveller, Trip, Url};

pub struct Column {
    /// `namespace/name`.
    pub service: String,
    pub port: u16,
    /// Each distinct answer once.
    pub answers: Vec<Access>,
    /// For each client, its place among `answers`.
    answer_of: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Access {
    pub state: State,
    /// The resources that stop requests.
    pub because: Vec<ResourceId>,
    /// Why the first request that did not get through did not.
    pub words: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum State {
    Open,
    /// Some paths, methods, tokens or pods get through, and others do not.
    Partly,
    Closed,
}

/// A port that declares no protocol is taken to speak HTTP.
pub fn url_of(service: &Service, port: &ServicePort) -> Url {
    let scheme = match port.protocol {
        Protocol::Grpc => Scheme::Grpc,
        Protocol::Https => Scheme::Https,
        protocol if protocol.may_be_http() => Scheme::Http,
        Protocol::Tls => Scheme::Https,
        _ => Scheme::Tcp,
    };
    Url::new(scheme, &service.host, port.number)
}

impl Column {
    /// `client` is a place among the clients.
    pub fn access(&self, client: usize) -> &Access {
        &self.answers[self.answer_of[client] as usize]
    }

    /// One client is tried for each set that leaves its pods alike, and that the policies which it meets cannot tell
    /// apart.
    pub(super) async fn survey(
        traveller: &Traveller<'_>,
        clients: &Clients<'_>,
        service: &Service,
        port: &ServicePort,
        tally: &mut Tally,
    ) -> Result<Self> {
        let mesh = traveller.network.mesh;
        let mut column = Self {
            service: format!("{}/{}", service.namespace, service.name),
            port: port.number,
            answers: Vec::new(),
            answer_of: vec![0; clients.pods.len()],
        };
        for mut untried in clients.towards(service, port.number) {
            while let Some(&first) = untried.first() {
                let trip = Trip::new(Client::Pod(clients.pods[first].clone()), url_of(service, port));
                let probes = traveller.probe(&trip).await?;
                tally.add(&probes);
                let answer = column.place_of(Access::of(mesh, &probes.sent));
                for client in Likeness::after(mesh, &probes.sent).take_like(clients, first, &mut untried) {
                    column.answer_of[client] = answer;
                }
            }
        }
        Ok(column)
    }

    fn place_of(&mut self, access: Access) -> u32 {
        let known = self.answers.iter().position(|known| *known == access);
        if known.is_none() {
            self.answers.push(access);
        }
        known.unwrap_or(self.answers.len() - 1) as u32
    }
}

impl Access {
    fn of(mesh: &Mesh, probes: &[Probe]) -> Self {
        let stops = probes.iter().filter_map(|probe| probe.journey.why(mesh)).collect_vec();
        let state = match stops.len() {
            0 => State::Open,
            count if count == probes.len() => State::Closed,
            _ => State::Partly,
        };
        let because = stops.iter().flat_map(|why| why.because.clone()).sorted().dedup().collect();
        Self { state, because, words: stops.into_iter().next().map(|why| why.words) }
    }
}
