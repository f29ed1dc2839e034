//! Why a filter is where it is. Logic reads the variants, and reports show the words.

use std::fmt;
use std::sync::Arc;

use chainproof_resources::dialect::Phase;
use chainproof_resources::names::short;
use chainproof_resources::{Action, ApplyTo, Operation, Patch, UnusableProvider};

#[derive(Clone)]
pub enum Reason {
    /// What a generated filter is for, where that never varies.
    Purpose(&'static str),
    /// A plugin's phase and priority.
    Plugin {
        phase: Phase,
        priority: Option<i32>,
        is_tied: bool,
    },
    /// An EnvoyFilter's `wasmPhase` and `wasmPriority`.
    PhasedPatch {
        phase: Phase,
        priority: i32,
        is_tied: bool,
    },
    /// A phased ADD on a chain that has no slot for it (M7).
    NoSlot(Operation),
    /// A patch's operation and anchor. `runs_early` is the one effect of a `wasmPhase` that gives no slot.
    Patched {
        operation: Operation,
        anchor: Option<String>,
        runs_early: bool,
    },
    /// It came inside an object that a patch added whole.
    PartOfAdded(ApplyTo),
    /// It came inside a merged value.
    Merged,
    Renamed {
        placed: Box<Reason>,
        from: String,
        by: Arc<Patch>,
    },
    /// It holds the AuthorizationPolicies of one action.
    Policies(Action),
    AsksProvider(String),
    UnusableProvider(UnusableProvider),
    SeveralProviders,
}

impl From<&'static str> for Reason {
    fn from(purpose: &'static str) -> Self {
        Self::Purpose(purpose)
    }
}

fn slot(phase: Phase) -> String {
    match phase {
        Phase::Unspecified => "slot for plugins with no phase".to_owned(),
        _ => format!("{} slot", phase.name()),
    }
}

fn placement(operation: Operation, anchor: Option<&str>) -> String {
    match (operation, anchor.map(short)) {
        (Operation::Add, _) => "appends it to the chain".to_owned(),
        (Operation::InsertAfter, None) => "has no anchor, so it is appended to the chain".to_owned(),
        (Operation::InsertFirst, _) => "puts it first, ahead of earlier patches".to_owned(),
        (Operation::InsertBefore, None) => "has no anchor, so it goes first, ahead of earlier patches".to_owned(),
        (Operation::InsertBefore, Some(anchor)) => format!("puts it just before {anchor}"),
        (Operation::InsertAfter, Some(anchor)) => format!("puts it just after {anchor}"),
        (_, anchor) => format!("puts it in the place of {}", anchor.unwrap_or_default()),
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const DENIED: &str = "so what the CUSTOM policies match is denied";
        let only_if = |condition: &bool, words| if *condition { words } else { "" };
        match self {
            Self::Purpose(purpose) => f.write_str(purpose),
            Self::Plugin { phase, priority, is_tied } => {
                let tie = only_if(is_tied, "; a tie goes to plugins, then by namespace, age and name");
                match priority {
                    Some(rank) => write!(f, "in the {} with priority {rank}, and higher runs first{tie}", slot(*phase)),
                    None => write!(f, "in the {} with no priority, which is the lowest{tie}", slot(*phase)),
                }
            }
            Self::PhasedPatch { phase, priority, is_tied } => {
                let slot = slot(*phase);
                let tie = only_if(is_tied, "; a tie goes to plugins, then by patch order");
                write!(f, "wasmPhase puts it in the {slot} with priority {priority}, and higher runs first{tie}")
            }
            Self::NoSlot(operation) => write!(f, "{operation} found no slot, so it is appended to the chain"),
            Self::Patched { operation, anchor, runs_early } => {
                let early = only_if(runs_early, "; wasmPhase only makes the patch run early");
                write!(f, "{operation} {}{early}", placement(*operation, anchor.as_deref()))
            }
            Self::PartOfAdded(object) => write!(f, "part of an added {object}, which no other patch touches"),
            Self::Merged => f.write_str("MERGE appends it to the list"),
            Self::Renamed { placed, from, by } => write!(f, "{placed}; renamed from {from} by {by}"),
            Self::Policies(action) => {
                write!(f, "one filter holds all attached {} policies", format!("{action:?}").to_uppercase())
            }
            Self::AsksProvider(name) => write!(f, "asks the provider {name} about marked requests"),
            Self::UnusableProvider(cause) => write!(f, "{cause}, {DENIED}"),
            Self::SeveralProviders => write!(f, "several providers are named, {DENIED}"),
        }
    }
}
