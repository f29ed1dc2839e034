//! Things worth telling the author of a manifest.

use chainproof_source::{Document, Location};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::Meta;
use crate::edit::{Advice, Edit};
pub use crate::istioctl::Istioctl;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

macro_rules! codes {
    ($($code:ident $name:literal $severity:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Code {
            $($code,)*
        }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$code,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$code => $name,)*
                }
            }

            fn severity(self) -> Severity {
                match self {
                    $(Self::$code => Severity::$severity,)*
                }
            }
        }
    };
}

codes! {
    AfterTerminal "after-terminal" Error,
    MissingTerminal "missing-terminal" Error,
    MissingName "missing-name" Error,
    ProxyProtocolTwice "proxy-protocol-twice" Warning,
    AnchorMissing "anchor-missing" Warning,
    AnchorAddedLater "anchor-added-later" Warning,
    AnchorIgnored "anchor-ignored" Warning,
    NoMatch "no-match" Warning,
    NoOp "no-op" Warning,
    LegacyName "legacy-name" Warning,
    FilterClassIgnored "filter-class-ignored" Warning,
    PhaseIgnored "phase-ignored" Warning,
    OrderDependsOnCreation "order-depends-on-creation" Warning,
    MergeNoEffect "merge-no-effect" Warning,
    MergeAborts "merge-aborts" Error,
    MergeUndone "merge-undone" Warning,
    EcdsMissing "ecds-missing" Warning,
    UnknownProvider "unknown-provider" Warning,
    NoEndpoints "no-endpoints" Warning,
    NoDestination "no-destination" Warning,
    NoCluster "no-cluster" Warning,
    NoRoute "no-route" Warning,
    UnboundRoute "unbound-route" Warning,
    ServerDropped "server-dropped" Warning,
    MtlsMismatch "mtls-mismatch" Warning,
    TlsToPlainPort "tls-to-plain-port" Warning,
    DoubleTls "double-tls" Warning,
    NeedsWaypoint "needs-waypoint" Warning,
    WaypointRefused "waypoint-refused" Warning,
    WaypointSkipped "waypoint-skipped" Warning,
    TokenStripped "token-stripped" Warning,
    RouteHidden "route-hidden" Warning,
    HostConflict "host-conflict" Warning,
    SidecarConflict "sidecar-conflict" Warning,
    TelemetryConflict "telemetry-conflict" Warning,
    PortConflict "port-conflict" Warning,
    PortNotExposed "port-not-exposed" Warning,
    NoPod "no-pod" Warning,
    UnknownNamespace "unknown-namespace" Warning,
    DenyClosesTcp "deny-closes-tcp" Warning,
    ClaimsUnverified "claims-unverified" Warning,
    EntryTakesPort "entry-takes-port" Warning,
    GatewayNotDeployed "gateway-not-deployed" Warning,
    UnusableRouteKind "unusable-route-kind" Warning,
    NameUnchecked "name-unchecked" Warning,
    FilterTwice "filter-twice" Warning,
    SharedHost "shared-host" Note,
    SharedCertificate "shared-certificate" Note,
    PortUnstated "port-unstated" Note,
    MeshRouteSkipped "mesh-route-skipped" Note,
    InternalGateway "internal-gateway" Note,
    NoOwnRoots "no-own-roots" Note,
    ExternalNamePort "external-name-port" Note,
    NoLogProvider "no-log-provider" Note,
    UnusedRouteConfig "unused-route-config" Warning,
    UnreachableDescriptor "unreachable-descriptor" Warning,
    HeaderAfterRouting "header-after-routing" Warning,
    AmbiguousProxy "ambiguous-proxy" Warning,
    EnvoyRejects "envoy-rejects" Error,
    UnknownType "unknown-type" Error,
    UnknownField "unknown-field" Warning,
    InvalidResource "invalid-resource" Error,
    ValidationWarning "validation-warning" Warning,
    DuplicateResource "duplicate-resource" Warning,
    ResourceIgnored "resource-ignored" Warning,
    RuleMatchesNothing "rule-matches-nothing" Warning,
    NotModelled "not-modelled" Note,
    EnvoyFilterCaution "envoyfilter-caution" Note,
    WebhookFailed "webhook-failed" Warning,
    StaleCache "stale-cache" Warning,
    RelativeOperation "IST0151" Note,
    ReplaceMisused "IST0152" Note,
    AddMisused "IST0153" Note,
    RemoveMisused "IST0154" Note,
    RelativeWithProxyVersion "IST0155" Note,
}

impl Code {
    pub fn at(self, at: Location, message: impl Into<String>) -> Finding {
        Finding {
            code: self,
            severity: self.severity(),
            at,
            message: message.into(),
            help: None,
            istioctl: None,
            advice: None,
            part: None,
        }
    }

    /// Whether it says that a part of the input has no part in the plan.
    pub fn leaves_out(self) -> bool {
        matches!(self, Self::NotModelled | Self::InvalidResource | Self::UnknownType | Self::ResourceIgnored)
    }
}

impl std::str::FromStr for Code {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let hint = || chainproof_text::suggestion(name, Self::ALL.iter().map(|code| code.name()));
        let code = Self::ALL.iter().find(|code| code.name() == name);
        code.copied().ok_or_else(|| format!("`{name}` is not a finding code{}", hint()))
    }
}

/// A name by which findings are silenced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Allowed {
    Code(Code),
    /// The number of one of istioctl's messages. It may be one that no finding corresponds to.
    Istioctl(u16),
}

impl std::str::FromStr for Allowed {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let digits = name.strip_prefix("IST").filter(|digits| digits.len() == 4 && digits.starts_with('0'));
        let of_istioctl = digits.and_then(|digits| digits.parse().ok()).map(Self::Istioctl);
        name.parse().map(Self::Code).or_else(|cause| of_istioctl.ok_or(cause))
    }
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    pub at: Location,
    pub message: String,
    pub help: Option<String>,
    /// What `istioctl analyze` calls the same fault.
    pub istioctl: Option<Istioctl>,
    /// The edit that the help suggests, until it has been tried.
    pub advice: Option<Box<Advice>>,
    /// What it says is left out, so that `diff` can tell whether that was edited.
    pub part: Option<Box<Part>>,
}

/// A part of a document, as it is written.
#[derive(Clone, Debug)]
pub struct Part {
    /// Empty for what is no single field.
    pub pointer: String,
    pub value: Value,
    /// The outermost list item that holds it, by which it is known when others come before it.
    pub list_item: Option<Value>,
}

impl Finding {
    /// The names that silence it.
    pub fn allowed_by(&self) -> impl Iterator<Item = Allowed> + use<> {
        [Allowed::Code(self.code)].into_iter().chain(self.istioctl.map(|message| Allowed::Istioctl(message as u16)))
    }

    /// Says which field is left out.
    pub fn about(self, document: &Document, pointer: &str) -> Self {
        let whole = document.value();
        let ends = pointer.match_indices('/').map(|(end, _)| end).chain([pointer.len()]);
        let mut ancestors = ends.filter_map(|end| whole.pointer(&pointer[..end]));
        let list_item = ancestors.find(|value| value.is_array()).and_then(|_| ancestors.next()).cloned();
        let part = whole
            .pointer(pointer)
            .map(|value| Box::new(Part { pointer: pointer.to_owned(), value: value.clone(), list_item }));
        Self { part, ..self }
    }

    /// For what is no single field.
    pub fn about_value(self, value: impl Into<Value>) -> Self {
        Self { part: Some(Box::new(Part { pointer: String::new(), value: value.into(), list_item: None })), ..self }
    }

    /// Help that suggests setting one field of a resource. A null removes it.
    pub fn advise(self, help: impl Into<String>, resource: &Meta, path: String, value: impl Into<Value>) -> Self {
        let advice = Advice { manifest: resource.manifest.clone(), edit: Edit { path, value: value.into() } };
        Self { advice: Some(Box::new(advice)), ..self.help(help) }
    }

    pub fn istioctl(self, message: impl Into<Option<Istioctl>>) -> Self {
        Self { istioctl: message.into(), ..self }
    }

    pub fn noted(self) -> Self {
        Self { severity: Severity::Note, ..self }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

/// Orders findings by where they point, and drops repeats.
pub fn tidy(findings: &mut Vec<Finding>) {
    fn key(finding: &Finding) -> (&str, u32, Code, &str) {
        (&finding.at.file.name, finding.at.line, finding.code, &finding.message)
    }
    findings.sort_by(|a, b| key(a).cmp(&key(b)));
    findings.dedup_by(|a, b| key(a) == key(b));
}

impl Serialize for Finding {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let mut map = output.serialize_map(None)?;
        map.serialize_entry("code", self.code.name())?;
        map.serialize_entry("severity", &self.severity)?;
        map.serialize_entry("file", &self.at.file.name)?;
        map.serialize_entry("line", &self.at.line)?;
        map.serialize_entry("message", &self.message)?;
        if let Some(help) = &self.help {
            map.serialize_entry("help", help)?;
        }
        if let Some(message) = self.istioctl {
            map.serialize_entry("istioctl", &message.to_string())?;
        }
        map.end()
    }
}
