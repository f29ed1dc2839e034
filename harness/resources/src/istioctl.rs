//! The messages of `istioctl analyze` that findings correspond to.

use std::fmt;

/// Each has the name and the number that istioctl gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Istioctl {
    ReferencedResourceNotFound = 101,
    ConflictingMeshGatewayVirtualServiceHosts = 109,
    ConflictingSidecarWorkloadSelectors = 110,
    MultipleSidecarsWithoutWorkloadSelectors = 111,
    VirtualServiceDestinationPortSelectorRequired = 112,
    DeploymentAssociatedToMultipleServices = 116,
    NoMatchingWorkloadsFound = 127,
    NoServerCertificateVerificationDestinationLevel = 128,
    NoServerCertificateVerificationPortLevel = 129,
    VirtualServiceUnreachableRule = 130,
    VirtualServiceIneffectiveMatch = 131,
    VirtualServiceHostNotFoundInGateway = 132,
    ServiceEntryAddressesRequired = 134,
    DeploymentConflictingPorts = 137,
    GatewayDuplicateCertificate = 138,
    IngressRouteRulesNotAffected = 140,
    ConflictingGateways = 145,
    JwtClaimBasedRoutingWithoutRequestAuthN = 149,
    ExternalNameServiceTypeInvalidPortName = 150,
    InvalidTelemetryProvider = 157,
    ConflictingTelemetryWorkloadSelectors = 159,
    MultipleTelemetriesWithoutWorkloadSelectors = 160,
    GatewayPortNotDefinedOnService = 162,
    ReferencedInternalGateway = 165,
    IneffectivePolicy = 167,
    DestinationRuleSubsetNotSelectPods = 173,
    UnknownDestinationRuleHost = 174,
}

/// Such as `IST0101`.
impl fmt::Display for Istioctl {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "IST{:04}", *self as u8)
    }
}
