//! What became of each patch: where it applied, or the clause that it got stuck on.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use chainproof_mesh::Proxy;
use chainproof_resources::Patch;
use chainproof_xds::proto::{Lost, TypeMismatch};

use crate::select::{Gate, Numbered, Patches, closed_gate};

/// Why a patch did not apply to an object. A later variant means that the patch got further.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Clause {
    Dropped,
    ProxyVersion,
    ProxyMetadata,
    /// The proxy has no object of the kind.
    NoObject,
    Context,
    ListenerName,
    ListenerPort,
    ChainName,
    DestinationPort,
    Sni,
    TransportProtocol,
    ApplicationProtocols,
    /// No connection manager on the chain.
    NoManager,
    FilterName,
    RouteConfigurationName,
    RoutePort,
    RoutePortName,
    RouteGateway,
    VirtualHostName,
    Domain,
    RouteName,
    RouteAction,
    ClusterName,
    ClusterService,
    ClusterPort,
    ClusterSubset,
    Unrequested,
    Anchor,
    AnchorAddedLater,
    /// The target has no `typed_config` to merge into (P29).
    NoConfig,
    /// The operation does nothing on this kind of object, or nothing without an anchor.
    NoOp,
    /// An earlier MERGE aborted the batch (P31).
    Aborted,
}

/// The clause that a patch got stuck on, with what it asked for and what was there.
#[derive(Clone)]
pub struct Miss {
    pub clause: Clause,
    pub wanted: String,
    /// Some of the values that the objects had instead.
    pub found: BTreeSet<String>,
    /// False when the objects were assumed, so that a real cluster may well have what is wanted.
    pub is_certain: bool,
    /// The patch that adds the anchor too late, or that aborted.
    pub culprit: Option<Arc<Patch>>,
    /// Which kind of [`Clause::NoOp`] it is.
    pub no_op: Option<NoOp>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoOp {
    /// The operation does nothing on this kind of object.
    Unsupported,
    NeedsAnchor,
    /// A phased ADD whose name the chain already has (M7).
    NameTaken,
    /// The cluster has socket matches, and none has the name of the patch's socket (P30).
    NoSocketMatch,
    BootstrapUnread {
        dialect: &'static str,
    },
}

impl From<NoOp> for Miss {
    fn from(no_op: NoOp) -> Self {
        Self { no_op: Some(no_op), ..Self::new(Clause::NoOp, "") }
    }
}

/// An object that a patch changed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Listener(String),
    Chain { listener: String, chain: String },
    RouteConfiguration(String),
    VirtualHost { configuration: String, host: String },
    Cluster(String),
    Extension(String),
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Listener(name) => write!(f, "listener {name}"),
            Self::Chain { listener, chain } => write!(f, "listener {listener}, chain {chain}"),
            Self::RouteConfiguration(name) => write!(f, "route configuration {name}"),
            Self::VirtualHost { configuration, host } => write!(f, "virtual host {host} of {configuration}"),
            Self::Cluster(name) => write!(f, "cluster {name}"),
            Self::Extension(name) => write!(f, "ECDS resource {name}"),
        }
    }
}

const MOST_FOUND: usize = 256;
const MOST_TARGETS: usize = 64;

impl Miss {
    pub fn new(clause: Clause, wanted: impl ToString) -> Self {
        Self {
            clause,
            wanted: wanted.to_string(),
            found: BTreeSet::new(),
            is_certain: true,
            culprit: None,
            no_op: None,
        }
    }

    pub fn among(mut self, found: impl IntoIterator<Item = impl ToString>) -> Self {
        let values = found.into_iter().take(MOST_FOUND).map(|value| value.to_string());
        self.found.extend(values.filter(|value| !value.is_empty()));
        self
    }

    pub fn certain_if(self, is_certain: bool) -> Self {
        Self { is_certain, ..self }
    }
}

#[derive(Clone)]
pub struct PatchOutcome {
    pub patch: Arc<Patch>,
    /// The first few objects that it changed.
    pub targets: Vec<Target>,
    /// The furthest that it got on the objects that it did not change.
    pub miss: Option<Miss>,
    /// The fields of its value that had no effect.
    pub lost: Vec<Lost>,
    /// Set if it merges one type into another (P31).
    pub aborts: Option<TypeMismatch>,
}

impl PatchOutcome {
    pub fn is_applied(&self) -> bool {
        !self.targets.is_empty()
    }

    /// Keeps the miss that got furthest, and joins those that got equally far.
    fn note(&mut self, miss: Miss) {
        match &mut self.miss {
            Some(held) if held.clause > miss.clause => {}
            Some(held) if held.clause == miss.clause => {
                held.is_certain &= miss.is_certain;
                held.found.extend(miss.found.into_iter().take(MOST_FOUND.saturating_sub(held.found.len())));
            }
            held => *held = Some(miss),
        }
    }

    /// Adds what the same patch did on another proxy.
    pub fn combine(&mut self, other: Self) {
        if self.targets.is_empty() {
            self.targets = other.targets;
        }
        if self.lost.is_empty() {
            self.lost = other.lost;
        }
        self.aborts = self.aborts.take().or(other.aborts);
        if let Some(miss) = other.miss {
            self.note(miss);
        }
    }
}

/// The outcomes of one proxy's patches, while they are being applied.
pub struct Outcomes(Vec<PatchOutcome>);

impl Outcomes {
    pub fn open(patches: &Patches, proxy: &Proxy) -> Self {
        let open = |patch: &Arc<Patch>| {
            let miss = closed_gate(patch, proxy).map(|gate| held_back(gate, proxy));
            PatchOutcome { patch: patch.clone(), targets: Vec::new(), miss, lost: Vec::new(), aborts: None }
        };
        Self(patches.attached.iter().map(open).collect())
    }

    pub fn close(mut self) -> Vec<PatchOutcome> {
        for untried in self.0.iter_mut().filter(|outcome| !outcome.is_applied() && outcome.miss.is_none()) {
            untried.note(Miss::new(Clause::NoObject, untried.patch.apply_to).certain_if(false));
        }
        self.0
    }

    pub fn of(&mut self, patch: &Numbered) -> &mut PatchOutcome {
        &mut self.0[patch.position]
    }

    /// Whether a test of the patch passed. A failure is noted.
    pub fn passes(&mut self, patch: &Numbered, test: Result<(), Miss>) -> bool {
        let Err(miss) = test else { return true };
        self.miss(patch, miss);
        false
    }

    /// The patches that pass a test.
    pub fn passing<'p>(
        &mut self,
        patches: impl IntoIterator<Item = &'p Numbered>,
        test: impl Fn(&Patch) -> Result<(), Miss>,
    ) -> Vec<&'p Numbered> {
        patches.into_iter().filter(|patch| self.passes(patch, test(patch))).collect()
    }

    pub fn miss(&mut self, patch: &Numbered, miss: Miss) {
        self.of(patch).note(miss);
    }

    pub fn hit(&mut self, patch: &Numbered, target: &Target) {
        let targets = &mut self.of(patch).targets;
        if targets.len() < MOST_TARGETS && !targets.contains(target) {
            targets.push(target.clone());
        }
    }

    pub fn lose(&mut self, patch: &Numbered, lost: Vec<Lost>) {
        if !lost.is_empty() {
            self.of(patch).lost = lost;
        }
    }
}

fn held_back(gate: Gate, proxy: &Proxy) -> Miss {
    match gate {
        Gate::Dropped(cause) => Miss::new(Clause::Dropped, cause),
        Gate::Version(pattern) => Miss::new(Clause::ProxyVersion, pattern).among([&proxy.version]),
        Gate::Metadata { key, wanted } => {
            let held = proxy.metadata.get(key).map(|held| format!("{key}={held}"));
            Miss::new(Clause::ProxyMetadata, format!("{key}={wanted}")).certain_if(held.is_some()).among(held)
        }
    }
}
