//! What differs between control planes in the endpoints that they serve.

#[derive(Debug)]
pub struct Endpoints {
    /// The label `topology.istio.io/locality` states a locality, as `istio-locality` does (EP6).
    pub topology_locality_label: bool,
    /// An endpoint that a ServiceEntry lists has that entry's name and namespace (EP4).
    pub names_listed_endpoints: bool,
    /// The endpoints of a subset that sets no `tls` are marked by the mode of its rule (EP5).
    pub subsets_inherit_tls_mode: bool,
}

pub(super) const ENDPOINTS_1_27: Endpoints =
    Endpoints { topology_locality_label: false, names_listed_endpoints: false, subsets_inherit_tls_mode: false };

pub(super) const ENDPOINTS_1_29: Endpoints = Endpoints { topology_locality_label: true, ..ENDPOINTS_1_27 };

pub(super) const ENDPOINTS_1_30: Endpoints = Endpoints { names_listed_endpoints: true, ..ENDPOINTS_1_29 };

pub(super) const ENDPOINTS_1_31: Endpoints = Endpoints { subsets_inherit_tls_mode: true, ..ENDPOINTS_1_30 };
