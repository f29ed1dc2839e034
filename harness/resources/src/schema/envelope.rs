//! What every object has around its `spec` (VK1, VK2).

use serde_json::Value;

use super::shape::Rule::*;
use super::shape::*;
use super::syntax::*;

const LABEL_VALUE: Shape = TEXT.schema(&[Text(
    is_label_value,
    "be up to 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end",
)]);
const LABELS: Shape =
    map(&LABEL_VALUE).schema(&[Keys(is_label_key, "have keys of the form `name` or `dns.prefix/name`")]);
const ANNOTATIONS: Shape = TEXT_MAP.schema(&[Keys(
    |key| is_label_key(&key.to_ascii_lowercase()),
    "have keys of the form `name` or `dns.prefix/name`",
)]);

pub const NAME: Shape = TEXT.schema(&[Text(
    is_subdomain,
    "be up to 253 lower-case letters, digits, `-` and `.`, with a letter or digit at each end",
)]);
const IS_LABEL: &str = "be up to 63 lower-case letters, digits and `-`, with a letter or digit at each end";
pub const LABEL_NAME: Shape = TEXT.schema(&[Text(is_lower_case_label, IS_LABEL)]);
pub const GATEWAY_NAME: Shape = NAME.webhook(&[Text(is_label, IS_LABEL)]);

pub const METADATA: Shape = object(&[
    // Each kind has its own rule.
    field("name", ANY),
    field("generateName", TEXT),
    field("namespace", TEXT.schema(&[Text(|name| name.is_empty() || is_lower_case_label(name), IS_LABEL)])),
    field("labels", LABELS),
    field("annotations", ANNOTATIONS),
    field("finalizers", TEXTS),
    field("ownerReferences", ANY),
    field("managedFields", ANY),
    field("creationTimestamp", ANY),
    field("deletionTimestamp", ANY),
    field("deletionGracePeriodSeconds", ANY),
    field("generation", ANY),
    field("resourceVersion", ANY),
    field("selfLink", ANY),
    field("uid", ANY),
]);

/// An object with such a `spec`.
macro_rules! around {
    ($spec:expr) => {
        object(&[
            field("apiVersion", ANY),
            field("kind", ANY),
            field("metadata", METADATA),
            field("spec", $spec),
            field("status", ANY),
        ])
    };
}

pub const OBJECT: Shape = around!(ANY);

/// Of a pod, only what decides about its proxy is checked. A kustomize patch has little more.
const POD_SPEC: Shape = partial(&[field(
    "containers",
    list(&partial(&[field("ports", list(&partial(&[field("name", TEXT), field("containerPort", PORT)])))])),
)]);

const CONTROLLER_SPEC: Shape = partial(&[
    field("selector", partial(&[field("matchLabels", LABELS)])),
    field("template", object(&[field("metadata", METADATA), field("spec", POD_SPEC)])),
])
.schema(&[Holds(selects_own_pods, "have a `selector` that the labels of its `template` meet")]);

fn selects_own_pods(spec: &Value) -> bool {
    let labels = &spec["template"]["metadata"]["labels"];
    labels.is_null()
        || spec["selector"]["matchLabels"].as_object().into_iter().flatten().all(|(key, value)| labels[key] == *value)
}

pub const POD: Shape = around!(POD_SPEC);
pub const CONTROLLER: Shape = around!(CONTROLLER_SPEC);
pub const CRON_JOB: Shape = around!(partial(&[field("jobTemplate", partial(&[field("spec", CONTROLLER_SPEC)]))]));

pub const CONFIG_MAP: Shape = object(&[
    field("apiVersion", ANY),
    field("kind", ANY),
    field("metadata", METADATA),
    field("data", TEXT_MAP),
    field("binaryData", TEXT_MAP),
    field("immutable", BOOLEAN),
]);
