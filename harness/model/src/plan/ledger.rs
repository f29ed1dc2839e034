//! What became of each patch: where it applied, or the clause that it got stuck on.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::Deref;
use std::sync::Arc;

use chainproof_xds::proto::{Lost, TypeMismatch};

use crate::manifest::Patch;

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

#[derive(Clone)]
pub struct Miss {
    pub clause: Clause,
    pub wanted: String,
    /// Some of the values that the objects had instead.
    pub found: BTreeSet<String>,
    /// False when the objects were filled in, so that a real cluster may well have what is wanted.
    pub is_certain: bool,
    /// The patch that adds the anchor too late, or that aborted.
    pub culprit: Option<Arc<Patch>>,
}

const MOST_FOUND: usize = 256;
const MOST_SITES: usize = 64;

impl Miss {
    pub fn new(clause: Clause, wanted: impl ToString) -> Self {
        Self { clause, wanted: wanted.to_string(), found: BTreeSet::new(), is_certain: true, culprit: None }
    }

    pub(super) fn among(mut self, found: impl IntoIterator<Item = impl ToString>) -> Self {
        self.found.extend(found.into_iter().take(MOST_FOUND).map(|value| value.to_string()).filter(|v| !v.is_empty()));
        self
    }

    pub(super) fn certain_if(self, is_certain: bool) -> Self {
        Self { is_certain, ..self }
    }
}

#[derive(Clone)]
pub struct Account {
    pub patch: Arc<Patch>,
    /// The first few objects that it changed.
    pub sites: Vec<String>,
    /// The furthest that it got on the objects that it did not change.
    pub miss: Option<Miss>,
    pub lost: Vec<Lost>,
    pub aborts: Option<TypeMismatch>,
}

impl Account {
    pub fn is_applied(&self) -> bool {
        !self.sites.is_empty()
    }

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
        if self.sites.is_empty() {
            self.sites = other.sites;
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

/// A patch, with its account open.
pub(super) struct Tracked {
    pub patch: Arc<Patch>,
    pub account: RefCell<Account>,
}

impl Tracked {
    pub fn open(patch: &Arc<Patch>) -> Self {
        let account = Account { patch: patch.clone(), sites: Vec::new(), miss: None, lost: Vec::new(), aborts: None };
        Self { patch: patch.clone(), account: account.into() }
    }

    pub fn close(self) -> Account {
        let mut account = self.account.into_inner();
        if !account.is_applied() && account.miss.is_none() {
            account.note(Miss::new(Clause::NoObject, self.patch.apply_to).certain_if(false));
        }
        account
    }

    pub fn passes(&self, test: Result<(), Miss>) -> bool {
        test.map_err(|miss| self.miss(miss)).is_ok()
    }

    pub fn miss(&self, miss: Miss) {
        self.account.borrow_mut().note(miss);
    }

    pub fn hit(&self, site: impl ToString) {
        let sites = &mut self.account.borrow_mut().sites;
        if sites.len() < MOST_SITES {
            let site = site.to_string();
            if !sites.contains(&site) {
                sites.push(site);
            }
        }
    }

    pub fn lose(&self, lost: Vec<Lost>) {
        if !lost.is_empty() {
            self.account.borrow_mut().lost = lost;
        }
    }
}

impl Deref for Tracked {
    type Target = Patch;

    fn deref(&self) -> &Patch {
        &self.patch
    }
}
