//! The schema of BackendTLSPolicy.

use super::common::{GROUP, KIND};
use super::gateway_api::{HOSTNAME, LOCAL_REFERENCE, NAME, SECTION};
use super::shape::Rule::*;
use super::shape::*;

const TARGET: Shape =
    object(&[required("group", GROUP), required("kind", KIND), required("name", NAME), field("sectionName", SECTION)]);

const SUBJECT_NAME: Shape =
    object(&[required("type", choice(&["Hostname", "URI"])), field("hostname", HOSTNAME), field("uri", NAME)]).schema(
        &[Holds(
            |name| has(name, "uri") == (name["type"] == "URI") && has(name, "hostname") != has(name, "uri"),
            "have `hostname` or `uri`, as its `type` says",
        )],
    );

const VALIDATION: Shape = object(&[
    required("hostname", SECTION),
    field("caCertificateRefs", list(&LOCAL_REFERENCE).schema(&[Size(0, 8)])),
    field("wellKnownCACertificates", NAME),
    field("subjectAltNames", list(&SUBJECT_NAME).schema(&[Size(0, 5)])),
])
.schema(&[Holds(
    |validation| has(validation, "caCertificateRefs") != has(validation, "wellKnownCACertificates"),
    "have either `caCertificateRefs` or `wellKnownCACertificates`",
)]);

pub const BACKEND_TLS_POLICY: Shape = object(&[
    required("targetRefs", list(&TARGET).schema(&[Size(1, 16)])),
    required("validation", VALIDATION),
    // Istio reads none.
    harmless("options", TEXT_MAP),
]);
