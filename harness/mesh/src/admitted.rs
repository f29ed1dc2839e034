//! Spares a suite admitting the same install for every scenario.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use chainproof_resources::admission::Admission;
use chainproof_resources::{EnvoyFilter, LoadOptions, Meta};

/// By dialect and name, the latest of each that the control plane itself wrote.
type Installed = HashMap<(&'static str, String), Arc<EnvoyFilter>>;

static INSTALLED: LazyLock<Mutex<Installed>> = LazyLock::new(Mutex::default);

/// As [`EnvoyFilter::admit`]. The result for one of the install follows from its manifest and the dialect alone.
pub(crate) fn envoy_filter(meta: &Arc<Meta>, admission: &mut Admission, options: &LoadOptions) -> Arc<EnvoyFilter> {
    if !meta.is_installed() {
        return Arc::new(EnvoyFilter::admit(meta, admission, options));
    }
    let mut installed = INSTALLED.lock().unwrap_or_else(PoisonError::into_inner);
    let key = (admission.dialect.name, meta.name.clone());
    if let Some(known) = installed.get(&key).filter(|known| Arc::ptr_eq(&known.meta.manifest, &meta.manifest)) {
        return known.clone();
    }
    let findings_before = admission.findings.len();
    let filter = Arc::new(EnvoyFilter::admit(meta, admission, options));
    // A later mesh would miss what this one was told.
    if admission.findings.len() == findings_before && filter.refusal.is_none() {
        installed.insert(key, filter.clone());
    }
    filter
}
