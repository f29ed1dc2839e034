//! The Gateway API's resources, kept until all are read.

use std::collections::HashMap;
use std::sync::Arc;

use chainproof_resources::{Kind, Meta};
use chainproof_source::error::Result;

use super::grants::Grants;
use super::spec::{ClassSpec, GatewaySpec, ListenerSetSpec, RouteSpec};

/// The resources as they were read, each list from oldest to newest.
#[derive(Default)]
pub struct Written {
    /// The controller of each GatewayClass.
    pub(super) controllers: HashMap<String, String>,
    pub(super) gateways: Vec<(Arc<Meta>, GatewaySpec)>,
    pub(super) listener_sets: Vec<(Arc<Meta>, ListenerSetSpec)>,
    pub(super) routes: Vec<(Arc<Meta>, RouteSpec)>,
    pub(super) grants: Grants,
}

impl Written {
    pub fn add(&mut self, meta: &Arc<Meta>) -> Result<()> {
        match meta.kind {
            Kind::GatewayClass => {
                let spec: ClassSpec = meta.read_spec()?;
                self.controllers.insert(meta.name.clone(), spec.controller_name);
            }
            Kind::ApiGateway => self.gateways.push((meta.clone(), meta.read_spec()?)),
            Kind::ListenerSet => self.listener_sets.push((meta.clone(), meta.read_spec()?)),
            Kind::ReferenceGrant => self.grants.add(&meta.namespace, meta.read_spec()?),
            _ => self.routes.push((meta.clone(), meta.read_spec()?)),
        }
        Ok(())
    }
}
