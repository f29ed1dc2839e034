//! Plans an edited input again, to see what the edit does to one chain.

use chainproof_mesh::{LoadOptions, Mesh, Proxy};
use chainproof_planner::config::{Config, Connection, Dialling};
use chainproof_planner::{self as planner, Options};
use chainproof_resources::Inputs;

use crate::chains::predicts_rejection;

/// The chain that one connection to one proxy comes to.
#[derive(Clone, Copy)]
pub struct Replanner<'a> {
    pub load: &'a LoadOptions,
    pub proxy: &'a Proxy,
    pub connection: &'a Connection,
}

impl Replanner<'_> {
    pub(crate) fn config(&self, inputs: &Inputs) -> Option<Config> {
        let mesh = Mesh::load(inputs, self.load).ok()?;
        let options = Options { connections: std::slice::from_ref(self.connection), ..Options::default() };
        Some(planner::plan(&mesh, self.proxy, options).ok()?.config)
    }

    /// The names of the chain's filters, if Envoy would take their order.
    pub(crate) fn order_in(&self, config: &Config) -> Option<Vec<String>> {
        let dial = config.dial(self.proxy.role, self.connection)?;
        if predicts_rejection(&config.listeners[dial.listener]) {
            return None;
        }
        Some(config.chain_of(&dial)?.all_filters().map(|(_, filter)| filter.name().to_owned()).collect())
    }

    pub(crate) fn order(&self, inputs: &Inputs) -> Option<Vec<String>> {
        self.order_in(&self.config(inputs)?)
    }
}
