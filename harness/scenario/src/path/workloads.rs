//! What the names of a path request stand for in one mesh. A name that stands for nothing is an error.

use std::collections::BTreeSet;
use std::fmt;

use chainproof_network::{Dataplane, Network};
use chainproof_observe::error::Result;
use chainproof_observe::path::{Client, Hop, HopRole};
use chainproof_text::suggestion;
use itertools::Itertools;

use crate::file::Scenario;
use crate::format::{Clients, Texts};
use crate::stage::PathCase;

const EVERY_APPLICATION: &str = "*";
const ZTUNNEL: &str = "ztunnel";

/// Who takes part in a request. A list is empty if `expect` lacks its key.
pub(super) struct Parties {
    pub clients: Vec<Client>,
    pub served_by: BTreeSet<String>,
    pub via: Vec<ProxyName>,
    /// Any one of them.
    pub stopped_by: Vec<ProxyName>,
}

pub(super) enum ProxyName {
    /// Whichever pod it acts for.
    Ztunnel,
    /// A gateway, a waypoint, or the sidecar or the ztunnel of this workload.
    Of(String),
}

impl ProxyName {
    pub fn is(&self, hop: &Hop) -> bool {
        match self {
            Self::Ztunnel => hop.role == HopRole::Ztunnel,
            Self::Of(id) => hop.pod.id == *id,
        }
    }
}

impl fmt::Display for ProxyName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Ztunnel => ZTUNNEL,
            Self::Of(id) => id,
        })
    }
}

impl Parties {
    pub fn of(path: &PathCase, network: &Network, scenario: &Scenario) -> Result<Self> {
        let reader = Reader { network, scenario, request: &path.pointer };
        let expect = &path.case.expect;
        let parties = Self {
            clients: reader.clients(&path.clients)?,
            served_by: reader.list("expect/served_by", expect.served_by.as_ref(), server)?.into_iter().collect(),
            via: reader.list("expect/via", expect.via.as_ref(), proxy)?,
            stopped_by: reader.list("expect/stopped_by", expect.stopped_by.as_ref(), proxy)?,
        };
        let has_workload = parties.clients.iter().any(|client| matches!(client, Client::Pod(_)));
        if has_workload && path.case.request.connection.from != Default::default() {
            let cause = "`from` is for the client `outside`. A workload has its own identity and address";
            return Err(scenario.invalid(&format!("{}/from", path.pointer), cause));
        }
        Ok(parties)
    }
}

struct Reader<'a> {
    network: &'a Network<'a>,
    scenario: &'a Scenario,
    /// Its JSON Pointer.
    request: &'a str,
}

impl Reader<'_> {
    fn list<T>(
        &self,
        key: &str,
        written: Option<&Texts>,
        look_up: fn(&Network, &str) -> Result<T, String>,
    ) -> Result<Vec<T>> {
        let Some(written) = written else { return Ok(Vec::new()) };
        let pointer = format!("{}/{key}", self.request);
        if written.all().is_empty() {
            let name = key.rsplit('/').next().unwrap_or(key);
            return Err(self.scenario.invalid(&pointer, format!("`{name}` is an empty list")));
        }
        let mut found = Vec::new();
        for (index, name) in written.all().iter().enumerate() {
            let invalid = |cause| self.scenario.invalid(&format!("{pointer}/{index}"), cause);
            found.push(look_up(self.network, &name.0).map_err(invalid)?);
        }
        Ok(found)
    }

    fn clients(&self, written: &Clients) -> Result<Vec<Client>> {
        let union = |key: &str, names: &Texts| -> Result<Vec<Client>> {
            let sets = self.list(key, Some(names), clients)?;
            Ok(sets.into_iter().flatten().unique_by(|client| client.name().to_owned()).collect())
        };
        let difference = match written {
            Clients::Named(names) => return union("client", names),
            Clients::Difference(difference) => difference,
        };
        let invalid = |cause: String| self.scenario.invalid(&format!("{}/client", self.request), cause);
        let mut kept = match &difference.of {
            Some(names) => union("client/of", names)?,
            None => clients(self.network, EVERY_APPLICATION).map_err(invalid)?,
        };
        let excepted = union("client/except", &difference.except)?;
        let excepted: BTreeSet<_> = excepted.iter().map(Client::name).collect();
        kept.retain(|client| !excepted.contains(client.name()));
        if kept.is_empty() {
            return Err(invalid("`except` leaves no client, so this request would check nothing".to_owned()));
        }
        Ok(kept)
    }
}

/// `outside`, a workload, `NAMESPACE/*` or `*`.
fn clients(network: &Network, written: &str) -> Result<Vec<Client>, String> {
    let namespace = written.strip_suffix("/*");
    if namespace.is_none() && written != EVERY_APPLICATION {
        return Client::named(network, written).map(|client| vec![client]).map_err(|error| error.to_string());
    }
    let applications = || network.pods().filter(|pod| pod.has_application());
    let members = applications().filter(|pod| namespace.is_none_or(|namespace| pod.namespace == namespace));
    let members: Vec<_> = members.cloned().map(Client::Pod).collect();
    if members.is_empty() {
        let known = applications().map(|pod| pod.namespace.as_str());
        let hint = namespace.map(|namespace| suggestion(namespace, known)).unwrap_or_default();
        return Err(format!("`{written}` is an empty set: the input has no application there{hint}"));
    }
    Ok(members)
}

/// A workload, or a host that is none of the cluster's workloads.
fn server(network: &Network, written: &str) -> Result<String, String> {
    match network.pod(written) {
        Ok(pod) => Ok(pod.id.clone()),
        Err(_) if written.contains(['.', ':']) && !written.contains('/') => Ok(written.to_ascii_lowercase()),
        Err(unknown) => Err(unknown.to_string()),
    }
}

fn proxy(network: &Network, written: &str) -> Result<ProxyName, String> {
    if written == ZTUNNEL {
        if !network.pods().any(|pod| matches!(pod.dataplane, Dataplane::Ambient)) {
            return Err("no workload of the input is in ambient mode, so no request meets ztunnel".to_owned());
        }
        return Ok(ProxyName::Ztunnel);
    }
    let pod = network.pod(written).map_err(|unknown| unknown.to_string())?;
    if matches!(pod.dataplane, Dataplane::None) {
        return Err(format!("{} has no proxy, going by its injection and ambient labels", pod.id));
    }
    Ok(ProxyName::Of(pod.id.clone()))
}
