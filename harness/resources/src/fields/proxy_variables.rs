//! The ProxyConfig resource. Of what it can set, only the variables reach the control plane.

use std::sync::Arc;

use chainproof_source::error::Result;
use serde::Deserialize;

use crate::{Labels, Meta, closed};

pub struct ProxyVariables {
    /// `None` for one that is for its whole namespace.
    pub selector: Option<Labels>,
    pub variables: Labels,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    selector: Option<Selector>,
    environment_variables: Labels,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Selector {
    match_labels: Labels,
}

impl ProxyVariables {
    pub fn read(meta: &Arc<Meta>) -> Result<Self> {
        let Spec { selector, environment_variables: variables } = meta.read_spec()?;
        for name in variables.keys().filter(|name| closed::is_unmodelled_variable(name)) {
            meta.left_out(format!("/spec/environmentVariables/{name}"), format!("the variable {name}"));
        }
        Ok(Self { selector: selector.map(|selector| selector.match_labels), variables })
    }
}
