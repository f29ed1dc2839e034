//! Spares a suite admitting the same install for every scenario.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use chainproof_resources::EnvoyFilter;
use chainproof_resources::admission::Admission;

/// By dialect and name, the latest of each that the control plane itself wrote.
type Installed = HashMap<(&'static str, String), Arc<EnvoyFilter>>;

static INSTALLED: LazyLock<Mutex<Installed>> = LazyLock::new(Mutex::default);

/// As [`Admission::envoy_filter`], for one of the install, whose result follows from its manifest and the dialect alone.
pub fn admit(admission: &mut Admission, stand_ins: &[String]) -> Arc<EnvoyFilter> {
    let meta = admission.meta;
    let mut installed = INSTALLED.lock().unwrap_or_else(PoisonError::into_inner);
    let key = (admission.dialect.name, meta.name.clone());
    if let Some(known) = installed.get(&key).filter(|known| Arc::ptr_eq(&known.meta.manifest, &meta.manifest)) {
        return known.clone();
    }
    let findings_before = admission.findings.len();
    let filter = Arc::new(admission.envoy_filter(stand_ins));
    // A later mesh would miss what this one was told.
    if admission.findings.len() == findings_before && filter.refusal.is_none() {
        installed.insert(key, filter.clone());
    }
    filter
}
