//! Builds of Envoy other than the stock one.

/// How the proxy that a config is for differs from stock Envoy under Istio's agent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fork {
    /// Its Wasm host has Higress's ABI, imports and properties.
    pub wasm_host: bool,
    /// Some of its messages have fields of their own.
    pub own_fields: bool,
    /// Its agent refuses a whole ECDS update if one module cannot be downloaded.
    pub refuses_failed_download: bool,
}

impl Fork {
    pub const NONE: Self = Self { wasm_host: false, own_fields: false, refuses_failed_download: false };
    pub const HIGRESS: Self = Self { wasm_host: true, own_fields: true, refuses_failed_download: true };

    /// Whether its `custom_response` filter or redirect policy has this field, in either spelling, and Envoy's does not.
    pub fn has_own_field(self, name: &str) -> bool {
        self.own_fields && OWN_FIELDS.iter().any(|own| own.eq_ignore_ascii_case(&name.replace('_', "")))
    }
}

const OWN_FIELDS: [&str; 6] = [
    "withRequestBody",
    "maxInternalRedirects",
    "keepOriginalResponseCode",
    "useOriginalRequestUri",
    "useOriginalRequestBody",
    "onlyRedirectUpstreamCode",
];
