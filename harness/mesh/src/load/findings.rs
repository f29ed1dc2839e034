//! What is said of a resource that is replaced or ignored as a whole.

use chainproof_resources::dialect::Dialect;
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{Meta, OptionalCrd};

pub fn duplicate(later: &Meta, earlier: &Meta) -> Finding {
    let message = format!("{later} is also at {}. The later one wins, as with kubectl apply", earlier.locate(""));
    Code::DuplicateResource
        .at(later.locate("/metadata/name"), message)
        .help("rename one of them, or remove the earlier")
}

pub fn missing_crd(meta: &Meta, dialect: &Dialect, crd: OptionalCrd) -> Finding {
    let message = format!("{meta} is ignored: {} has no {} (D2)", dialect.name, crd.name);
    Code::ResourceIgnored.at(meta.locate("/kind"), message).help(crd.help)
}

pub fn untranslated_plugin(meta: &Meta, dialect: &Dialect) -> Finding {
    let message = format!("{meta} is ignored: {} translates only WasmPlugins from Kubernetes (O7)", dialect.name);
    Code::ResourceIgnored.at(meta.locate("/kind"), message).help("use a TrafficExtension")
}

pub fn alpha_kind(meta: &Meta, dialect: &Dialect) -> Finding {
    let message = format!("{meta} is ignored: in {} its kind is still alpha (CL12)", dialect.name);
    Code::ResourceIgnored.at(meta.locate("/kind"), message).help("set PILOT_ENABLE_ALPHA_GATEWAY_API=true on istiod")
}
