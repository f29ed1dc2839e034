//! Shapes that several of Istio's kinds share.

use chainproof_xds::proto::{items, text};

use super::shape::Rule::*;
use super::shape::*;
use super::syntax::*;

/// A port that only the webhook bounds.
pub const ISTIO_PORT: Shape = UINT32.webhook(&[Range(1, 65535)]);
pub const OPTIONAL_PORT: Shape = UINT32.webhook(&[Range(0, 65535)]);
pub const COUNT: Shape = INT32.webhook(&[Range(0, i32::MAX as i64)]);
pub const LABEL: Shape = TEXT.webhook(&[Text(is_label, "be a DNS label")]);
pub const OPTIONAL_LABEL: Shape = TEXT.webhook(&[Text(|name| name.is_empty() || is_label(name), "be a DNS label")]);
pub const ADDRESS_BLOCKS: Shape = list(&TEXT.webhook(&[Text(is_address_block, "be an IP address or a CIDR block")]));
pub const ANY_DURATION: Shape = TEXT.schema(&[Text(|text| nanoseconds(text).is_some(), "be a duration such as 5s")]);

pub const DURATION: Shape = TEXT
    .schema(&[Text(|text| nanoseconds(text) >= Some(1_000_000), "be a duration of at least 1ms, such as 5s")])
    .webhook(&[Text(|text| nanoseconds(text).is_some_and(|n| n % 1_000_000 == 0), "be whole milliseconds")]);

pub const HOST: Shape = TEXT.webhook(&[Text(|host| host != "*" && is_wildcard_domain(host), "be a host name")]);

pub const LABELS: Shape = map(&TEXT.webhook(&[Text(is_label_value, "be a label's value")]))
    .webhook(&[Keys(|key| is_label_key(&key.to_ascii_lowercase()), "have labels' keys")]);

const SELECTOR_LABELS: Shape =
    map(&TEXT.schema(&[Size(0, 63), Text(|value| !value.contains('*'), "be a whole label, with no wildcard")]))
        .schema(&[Keys(|key| !key.is_empty() && !key.contains('*'), "have keys with no wildcard")]);

pub const SELECTOR: Shape = object(&[field("matchLabels", SELECTOR_LABELS)]);
pub const WORKLOAD_SELECTOR: Shape = object(&[field("labels", SELECTOR_LABELS)]);

pub const GROUP: Shape =
    TEXT.schema(&[Text(|group| group.is_empty() || is_subdomain(group), "be an API group, with no version")]);
pub const KIND: Shape = TEXT.schema(&[Text(is_label, "be a kind's name")]);

const ANY_TARGET: Shape = object(&[
    field("group", GROUP),
    required("kind", KIND),
    required("name", TEXT.schema(&[Size(1, 253)])),
    field("namespace", TEXT.schema(&[Text(str::is_empty, "be left out: a target is in the resource's own namespace")])),
]);

/// The rest of its spec is checked as it is read.
pub const ENVOY_FILTER: Shape = partial(&[field("targetRefs", list(&ANY_TARGET).schema(&[Size(0, 16)])).under("V10")]);

pub const TARGET: Shape = ANY_TARGET.webhook(&[Holds(
    |target| crate::TargetKind::named(text(&target["group"]), text(&target["kind"])).is_some(),
    "name a Service, ServiceEntry, Gateway or GatewayClass, with its group",
)]);

pub const TARGETS: Shape = list(&TARGET).schema(&[Size(0, 16)]);
pub const ONE_WAY_TO_ATTACH: Rule = AtMostOne(&["selector", "targetRef", "targetRefs"]);

const AUDIENCE: Rule = Text(|to| ["*", "."].contains(&to) || is_label(to), "be a namespace, `.` or `*`");
const STANDS_ALONE: Rule = Holds(
    |list| items(list).len() < 2 || items(list).iter().all(|to| to != "*" && to != "~"),
    "have nothing beside `*` or `~`",
);
pub const EXPORT_TO: Shape = list(&TEXT.webhook(&[AUDIENCE])).webhook(&[Unique(""), STANDS_ALONE]);
pub const SERVICE_EXPORT_TO: Shape =
    list(&TEXT.webhook(&[Text(|to| ["*", ".", "~"].contains(&to) || is_label(to), "be a namespace, `.`, `*` or `~`")]))
        .webhook(&[Unique(""), STANDS_ALONE]);

pub const PORT_SELECTOR: Shape = object(&[field("number", ISTIO_PORT)]).webhook(&[AtLeastOne(&["number"])]);
pub const DESTINATION: Shape =
    object(&[required("host", HOST), field("subset", OPTIONAL_LABEL), field("port", PORT_SELECTOR)]);
