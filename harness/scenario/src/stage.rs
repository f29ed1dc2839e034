//! One state of a running scenario: its first config, or the one after a step.

use std::collections::BTreeMap;
use std::path::PathBuf;

use chainproof_mesh::LoadOptions;
use chainproof_observe::error::{Error, Result};
use chainproof_observe::instrument::{Behaviour, Setup};
use chainproof_observe::path::Url;
use chainproof_observe::webhook::{Counts, Webhook};
use chainproof_observe::{Modules, RedisSeed, Request};
use chainproof_planner::config::{Connection, Wire};
use chainproof_resources::Inputs;
use chainproof_resources::finding::Code;
use chainproof_source::Location;

use crate::format::{Clients, Expect, ListenerUpdate};
use crate::located::Located;
use crate::names::Names;

#[derive(Clone)]
pub(crate) struct Stage {
    /// The first stage has none.
    pub name: Option<String>,
    pub inputs: Inputs,
    pub load: LoadOptions,
    /// The default connection.
    pub connection: Connection,
    /// By the names that the scenario uses.
    pub stand_ins: BTreeMap<String, Located<Behaviour>>,
    pub modules: BTreeMap<String, Located<PathBuf>>,
    pub redis: Option<Located<RedisSeed>>,
    pub withheld: Vec<Located<String>>,
    pub webhook: Option<Located<Webhook>>,
    pub changes: Changes,
    pub expected: Expectations,
}

/// How a stage's resources differ from those of the one before it.
#[derive(Clone, Default)]
pub(crate) struct Changes {
    pub applied: Inputs,
    pub deleted: Inputs,
}

#[derive(Clone, Default)]
pub(crate) struct Expectations {
    /// Those to the scenario's own proxy.
    pub requests: Vec<RequestCase>,
    pub paths: Vec<PathCase>,
    pub rejected: Option<Located<String>>,
    pub warming: Option<Located<String>>,
    pub findings: Option<Located<Vec<Code>>>,
    pub no_findings: Option<Located<Vec<Code>>>,
    pub counts: Option<Located<Counts>>,
    pub listener: Option<Located<ListenerUpdate>>,
    pub concurrent: Option<Location>,
}

/// A request to send, and what must come of it.
#[derive(Clone)]
pub(crate) struct RequestCase {
    pub name: String,
    pub request: Request,
    pub services: Services,
    pub expect: Expect,
    /// The JSON Pointer of its `expect`.
    pub pointer: String,
}

/// The services that a request names, each with its line.
#[derive(Clone, Default)]
pub(crate) struct Services {
    /// Under `calls`.
    pub called: BTreeMap<String, Location>,
    /// Under `upstreams` and `expect`.
    pub named: BTreeMap<String, Location>,
}

impl Services {
    pub fn add_to(&self, setup: &mut Setup) {
        setup.called.extend(self.called.clone());
        setup.named.extend(self.named.clone());
    }
}

/// A request that crosses every proxy on its way.
#[derive(Clone)]
pub(crate) struct PathCase {
    pub case: RequestCase,
    pub clients: Clients,
    pub url: Url,
    /// The JSON Pointer of the request.
    pub pointer: String,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.applied.manifests.is_empty() && self.deleted.manifests.is_empty()
    }
}

impl Expectations {
    pub fn all_requests(&self) -> impl Iterator<Item = &RequestCase> {
        self.requests.iter().chain(self.paths.iter().map(|path| &path.case))
    }

    pub fn is_empty(&self) -> bool {
        self.rejected.is_none()
            && self.warming.is_none()
            && self.findings.is_none()
            && self.counts.is_none()
            && self.listener.is_none()
            && self.no_findings.as_ref().is_none_or(|codes| codes.value.is_empty())
            && self.all_requests().all(|case| case.expect == Expect::default())
    }
}

impl Stage {
    /// A request's name, behind that of its step.
    pub fn full_name(&self, case: &RequestCase) -> String {
        match &self.name {
            Some(step) => format!("{step}: {}", case.name),
            None => case.name.clone(),
        }
    }

    /// What the stage asks of its filters, under their full names.
    pub fn setup(&self, names: &Names) -> Result<(Setup, Modules)> {
        let is_tcp = self.connection.protocol == Some(Wire::Tcp);
        let full_name =
            |name: &str, at: &Location| names.resolve(name, is_tcp).map_err(|cause| Error::invalid(at.clone(), cause));

        let mut setup = Setup::default();
        for (name, behaviour) in &self.stand_ins {
            setup.stand_ins.insert(full_name(name, &behaviour.at)?, behaviour.value.clone());
        }
        setup.withheld = self.withheld.iter().map(|name| full_name(&name.value, &name.at)).collect::<Result<_>>()?;
        for case in &self.expected.requests {
            case.services.add_to(&mut setup);
        }
        setup.redis = self.redis.clone().map(|seed| (seed.value, seed.at));
        for case in self.expected.all_requests() {
            case.request.script.ask_for(&mut setup.extras);
        }

        let mut modules = Modules::default();
        for (name, path) in &self.modules {
            let name = names.resolve_module(name, is_tcp).map_err(|cause| Error::invalid(path.at.clone(), cause))?;
            modules.mapped.insert(name, path.value.clone());
        }
        Ok((setup, modules))
    }
}
