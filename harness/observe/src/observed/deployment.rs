//! What Envoy made of a config.

use crate::instrument::{Adapted, Caveat, StandIn};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Outcome {
    /// Envoy took all of it.
    #[default]
    Served,
    /// Envoy's own message, unless it is about an extension that stock Envoy lacks.
    Rejected(String),
    /// The ECDS resources that the listener waits for.
    Warming(Vec<String>),
}

impl Outcome {
    pub fn word(&self) -> &'static str {
        match self {
            Self::Served => "served",
            Self::Rejected(_) => "rejected",
            Self::Warming(_) => "warming",
        }
    }

    pub fn detail(&self) -> Option<String> {
        match self {
            Self::Served => None,
            Self::Rejected(message) => Some(message.clone()),
            Self::Warming(names) => Some(format!("the listener waits for the ECDS config of {}", names.join(", "))),
        }
    }
}

#[derive(Default)]
pub struct Deployment {
    pub outcome: Outcome,
    pub stand_ins: Vec<StandIn>,
    pub adapted: Vec<Adapted>,
    /// What a real proxy needs besides, and the parts that Envoy could not be shown.
    pub caveats: Vec<Caveat>,
    /// Whether the listeners differ from those served before.
    pub replaces_listener: bool,
}
