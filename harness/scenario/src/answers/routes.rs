//! One proxy's routes, and which filters are on, off or overridden on each.

use chainproof_analysis as analysis;
use chainproof_analysis::routes::{Route, routes};
use chainproof_mesh::Proxy;
use chainproof_observe::error::Result;
use chainproof_observe::live::Real;
use chainproof_resources::dialect::ControlPlane;
use chainproof_resources::finding::Finding;

use crate::subject::Subject;

pub struct RouteTable {
    pub control_plane: ControlPlane,
    pub proxy: Proxy,
    pub routes: Vec<Route>,
    /// The gaps in the input that were filled.
    pub filled: Vec<String>,
    /// The findings that say what the plan lacks.
    pub left_out: Vec<Finding>,
    /// About a real proxy's state.
    pub notes: Vec<String>,
}

impl RouteTable {
    pub fn planned(subject: &Subject) -> Result<Self> {
        let proxy = subject.proxy();
        let plan = subject.plan(&proxy)?;
        let mut left_out = analysis::findings(&subject.mesh, &proxy, subject.options(), &plan)?;
        left_out.retain(|finding| finding.code.leaves_out());
        Ok(Self {
            control_plane: subject.mesh.control_plane.clone(),
            filled: plan.filled(),
            routes: routes(plan.config, proxy.role, &subject.connection),
            proxy,
            left_out,
            notes: Vec::new(),
        })
    }

    pub fn real(subject: &Subject, real: Real) -> Self {
        let mut proxy = subject.proxy();
        proxy.role = subject.role_in(&real.config, proxy.role);
        Self {
            control_plane: subject.mesh.control_plane.clone(),
            routes: routes(real.config, proxy.role, &subject.connection),
            proxy,
            filled: real.filled,
            left_out: Vec::new(),
            notes: real.notes,
        }
    }
}
