//! What is known to be harmless. A gap in these lists hides too much, and never shows a secret.

use std::collections::HashSet;
use std::sync::LazyLock;

use crate::placeholder::is_placeholder;

type List = LazyLock<HashSet<&'static str>>;

/// Words of HTTP and of chainproof's own reports. They say nothing, and hiding them would garble other text.
static COMMON: List = LazyLock::new(|| {
    "a an the is are was be no not of to in on off by for from and or with at as it this you your too many true false \
    yes none null nil any all ok get head post put patch delete options connect http https grpc tcp tls text plain \
    html json application bearer basic allow allowed deny denied block blocked forbidden unauthorized unauthenticated \
    authorization access invalid missing required unknown found bad error errors warning note failed failure fail pass \
    skip served rejected warming added removed moved changed renamed applied enabled disabled default always never \
    request requests response header headers body path host method status route routes cluster listener filter filters \
    chain config plugin policy proxy router gateway sidecar inbound outbound waypoint service upstream internal \
    external envoy istio higress lua wasm native tracer before after first last string number table function redacted \
    chainproof namespace workload expected observed prefix exact regex segments template"
        .split_whitespace()
        .collect()
});

/// Fields that name something, or choose among fixed words. They are compared as [`folded`] gives them.
static NAMING: List = LazyLock::new(|| {
    "@type typeurl typeurls name names namespace type kind mode provider protocol method methods runtime vmid rootid \
    cluster clustername clusters statprefix statname host hosts hostname domain domains authority sni servernames \
    address addressprefix servicename servicehost servicesource route routeconfigname ingress service headername \
    headernames header requestheaderstoremove responseheaderstoremove remove descriptorkey descriptorvalue issuer \
    audiences providername requirementname payloadinmetadata metadatanamespace filter filename sha256 subset model \
    transportprotocol applicationprotocols alpnprotocols upgradetype contenttype allowmethods allowheaders \
    exposeheaders hostrewriteliteral matchroute matchdomain matchservice matchrouteprefix consumer allow libraryid \
    librarypath pluginname filtername rulesstatprefix shadowrulesstatprefix runtimekey objectkey factorykey"
        .split_whitespace()
        .collect()
});

/// Headers whose values are there for anyone to read.
static OPEN_HEADERS: List = LazyLock::new(|| {
    ":method :authority :scheme :path :status host accept accept-encoding cache-control content-type content-encoding \
    content-security-policy location origin referrer-policy retry-after server strict-transport-security user-agent \
    vary www-authenticate x-content-type-options x-forwarded-proto x-forwarded-host x-forwarded-prefix \
    x-frame-options x-xss-protection"
        .split_whitespace()
        .collect()
});

/// A field's name whatever its spelling: `stat_prefix` and `statPrefix` are one field.
pub(crate) fn folded(field: &str) -> String {
    field.chars().filter(|c| *c != '_').map(|c| c.to_ascii_lowercase()).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

pub(crate) fn is_common(text: &str) -> bool {
    words(text).all(|word| COMMON.contains(word.to_ascii_lowercase().as_str()))
}

/// Whether a word is long, and goes between letters, capitals and digits more often than the words that people write.
pub(crate) fn is_random(word: &str) -> bool {
    let switches = |is_in_class: fn(&u8) -> bool| {
        word.as_bytes().windows(2).filter(|pair| is_in_class(&pair[0]) != is_in_class(&pair[1])).count()
    };
    word.len() >= 12 && (switches(u8::is_ascii_digit) >= 4 || switches(u8::is_ascii_uppercase) * 2 > word.len())
}

pub(crate) fn has_random_word(text: &str) -> bool {
    words(text).any(is_random)
}

/// Small or round. Another number could be a PIN.
pub(crate) fn is_amount(number: u64) -> bool {
    number < 100_000 || number.is_multiple_of(100) || number.is_multiple_of(1024) || (number + 1).is_power_of_two()
}

/// Text that is harmless wherever it stands: a switch, an amount, a duration, a version, a certificate, the
/// name of a custom header or the host of a Service.
pub(crate) fn is_trivial(text: &str) -> bool {
    ["", "*", "true", "false", "cluster.local"].contains(&text)
        || is_figure(text)
        || is_placeholder(text)
        || is_custom_header(text)
        || is_service_host(text)
        || is_public_key(text)
}

/// An amount, a duration, a percentage or a version.
fn is_figure(text: &str) -> bool {
    let figure = text.trim_start_matches('v').trim_end_matches(['s', 'm', 'h', '%']);
    figure.split('.').all(|part| part.parse().is_ok_and(|part: u32| is_amount(part.into())))
}

fn is_custom_header(text: &str) -> bool {
    text.starts_with("x-") && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-')
}

fn is_service_host(text: &str) -> bool {
    text.ends_with(".svc.cluster.local")
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
}

fn is_public_key(text: &str) -> bool {
    let has_opening =
        ["-----BEGIN CERTIFICATE", "-----BEGIN PUBLIC KEY"].iter().any(|opening| text.starts_with(opening));
    has_opening && !text.contains("PRIVATE")
}

/// One word, or a few characters, such as `canary` or `team-a`.
pub(crate) fn is_label(text: &str) -> bool {
    text.len() <= 6 || (text.len() <= 12 && text.bytes().all(|byte| byte.is_ascii_lowercase()))
}

/// A path, or a pattern for paths.
pub(crate) fn is_path(text: &str) -> bool {
    text.trim_start_matches(['^', '.', '*']).starts_with('/') && !text.contains(['=', ' ']) && !has_random_word(text)
}

/// One of Envoy's command operators, such as `%REQ(x-user)%`, and nothing else.
pub(crate) fn is_operator(text: &str) -> bool {
    let inner = text.trim().strip_prefix('%').and_then(|rest| rest.strip_suffix('%')).unwrap_or_default();
    let name = inner.split('(').next().unwrap_or_default();
    is_constant(name) && !inner.contains('%')
}

/// As protobuf writes the values of an enum.
pub(crate) fn is_constant(text: &str) -> bool {
    let is_word =
        |word: &str| word.trim_end_matches(|c: char| c.is_ascii_digit()).bytes().all(|byte| byte.is_ascii_uppercase());
    !text.is_empty() && text.split('_').all(is_word)
}

pub(crate) fn is_open_header(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    OPEN_HEADERS.contains(name.as_str()) || name.starts_with("access-control-")
}

/// Whether a field, as [`folded`] gives it, holds a name or a path.
pub(crate) fn names_something(field: &str, text: &str) -> bool {
    let holds_paths = ["path", "paths", "prefix", "regex", "rewrite", "exact", "substitution", "template", "redirect"];
    if NAMING.contains(field) {
        return !text.contains(['=', '@', '?']) && !text.replace(", ", ",").contains(' ');
    }
    holds_paths.iter().any(|ending| field.ends_with(ending)) && (is_path(text) || text.starts_with("spiffe://"))
}
