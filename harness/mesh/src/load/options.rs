//! What decides, beside the input itself, how it is read.

use chainproof_resources::dialect::ControlPlane;

#[derive(Clone)]
pub struct LoadOptions {
    pub control_plane: ControlPlane,
    pub root_namespace: Option<String>,
    /// The proxy's namespace, which resources without one are applied to.
    pub namespace: Option<String>,
    /// Filters whose `@type` counts as known.
    pub stand_ins: Vec<String>,
}

impl LoadOptions {
    pub fn new(control_plane: ControlPlane) -> Self {
        Self { control_plane, root_namespace: None, namespace: None, stand_ins: Vec::new() }
    }
}
