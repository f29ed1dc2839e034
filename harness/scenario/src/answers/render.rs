//! One proxy's config, for a program to read.

use std::net::SocketAddr;

use chainproof_analysis as analysis;
use chainproof_mesh::Proxy;
use chainproof_observe::error::Result;
use chainproof_observe::instrument::{StandIn, static_bootstrap};
use chainproof_planner::{self as planner, Plan};
use chainproof_resources::finding::Finding;
use serde_json::Value;

use crate::subject::Subject;

pub struct Rendering<'a> {
    pub proxy: Proxy,
    subject: &'a Subject,
    options: planner::Options<'a>,
    plan: Plan,
}

impl<'a> Rendering<'a> {
    /// Only what the input gives, as a control plane would serve it.
    pub fn literal(subject: &'a Subject) -> Result<Self> {
        Self::new(subject, planner::Options { is_literal: true, ..subject.options() })
    }

    /// With the port and the route that a request needs, where the input lacks them.
    pub fn runnable(subject: &'a Subject) -> Result<Self> {
        Self::new(subject, subject.options())
    }

    fn new(subject: &'a Subject, options: planner::Options<'a>) -> Result<Self> {
        let proxy = subject.proxy();
        let plan = planner::plan(&subject.mesh, &proxy, options)?;
        Ok(Self { proxy, subject, options, plan })
    }

    pub fn findings(&self) -> Result<Vec<Finding>> {
        Ok(analysis::findings(&self.subject.mesh, &self.proxy, self.options, &self.plan)?)
    }

    /// The gaps in the input that were filled.
    pub fn filled(&self) -> Vec<String> {
        self.plan.filled()
    }

    pub fn resources(&self) -> Value {
        self.plan.config.to_json()
    }

    /// For plain `envoy -c`: one chain, with its tracers and an upstream. Also gives the filters that do not run.
    pub fn bootstrap(&self, listen: SocketAddr) -> Result<(Value, Vec<StandIn>)> {
        let config = &self.plan.config;
        let (mut setup, modules) = self.subject.setup(config)?;
        setup.modules = modules.in_place(config)?;
        setup.libraries = modules.unstaged_libraries(config);
        let dial = self.subject.dial(config, self.proxy.role)?;
        Ok(static_bootstrap(config, &dial, &setup, listen))
    }
}
