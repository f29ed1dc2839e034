//! Which requests a path of an Ingress takes (H3), and where its route stands among its host's (H5).

use std::cmp::Reverse;
use std::collections::BTreeMap;

use chainproof_resources::{HttpMatch, StringMatch};

use super::annotations::Annotations;
use super::spec::{Path, PathType};

const METHODS: [&str; 9] = ["GET", "HEAD", "POST", "PUT", "DELETE", "CONNECT", "OPTIONS", "TRACE", "PATCH"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PathKind {
    Exact,
    Prefix,
    RegexPrefix,
    RegexWhole,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Comparison {
    Exact,
    Prefix,
    Regex,
}

type Comparisons = BTreeMap<String, (Comparison, String)>;

/// What an Ingress's annotations ask of every request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Conditions {
    /// Separated by `|`.
    methods: String,
    headers: Comparisons,
    query: Comparisons,
}

/// Two paths of one host with equal claims clash, unless one is the other's canary.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Claim {
    pub kind: PathKind,
    /// A prefix has no slash at its end, unless it is `/`.
    pub path: String,
    conditions: Conditions,
}

pub struct Matching {
    conditions: Conditions,
    /// The kind that the annotations give to every path.
    regex: Option<PathKind>,
    has_target: bool,
    ignores_case: bool,
}

impl Conditions {
    fn read(annotations: &Annotations) -> Self {
        let mut conditions = Self::default();
        let compared = annotations.each_own(|name, value| {
            let (comparison, rest) = name.split_once("-match-")?;
            let comparison = match comparison {
                "exact" => Comparison::Exact,
                "prefix" => Comparison::Prefix,
                "regex" => Comparison::Regex,
                _ => return None,
            };
            let named = |start| rest.strip_prefix(start).filter(|name: &&str| !name.is_empty());
            let header = named("header-").map(str::to_owned).or(named("pseudo-header-").map(|name| format!(":{name}")));
            let is_header = header.is_some();
            Some((is_header, header.or(named("query-").map(str::to_owned))?, (comparison, value.to_owned())))
        });
        for (is_header, name, comparison) in compared {
            let list = if is_header { &mut conditions.headers } else { &mut conditions.query };
            list.entry(name).or_insert(comparison);
        }
        let mut methods = Vec::new();
        for written in annotations.own().text("match-method").unwrap_or_default().split(' ').filter(|m| !m.is_empty()) {
            match METHODS.into_iter().find(|method| method.eq_ignore_ascii_case(written)) {
                Some(method) if !methods.contains(&method) => methods.push(method),
                Some(_) => {}
                None => annotations.own().refuse("match-method", "wholly methods with spaces between them"),
            }
        }
        Self { methods: methods.join("|"), ..conditions }
    }
}

impl Matching {
    pub fn read(annotations: &Annotations) -> Self {
        let target = annotations.either().text("rewrite-target");
        let is_regex =
            annotations.either().is_on("use-regex") || target.as_ref().is_some_and(|to| to.contains(['$', '\\']));
        let is_whole = annotations.own().is_on("full-path-regex");
        Self {
            conditions: Conditions::read(annotations),
            regex: if is_whole { Some(PathKind::RegexWhole) } else { is_regex.then_some(PathKind::RegexPrefix) },
            has_target: target.is_some(),
            ignores_case: annotations.either().is_on("ignore-path-case"),
        }
    }

    pub fn claim(&self, written: &Path) -> Claim {
        let mut path = if written.path.is_empty() { "/" } else { &written.path };
        if written.path_type.is_none() && self.regex.is_none() && !self.has_target {
            path = path.strip_suffix(".*").unwrap_or(path);
            path = path.strip_suffix("/*").unwrap_or(path);
        }
        let kind = match self.regex {
            Some(kind) => kind,
            None if self.has_target && path.contains(|c| r"\.+*?()|[]{}^$".contains(c)) => PathKind::RegexPrefix,
            None if written.path_type == Some(PathType::Exact) => PathKind::Exact,
            None => PathKind::Prefix,
        };
        if kind == PathKind::Prefix && path != "/" {
            path = path.strip_suffix('/').unwrap_or(path);
        }
        Claim { kind, path: path.to_owned(), conditions: self.conditions.clone() }
    }

    pub fn matches(&self, Claim { kind, path, conditions }: &Claim) -> Vec<HttpMatch> {
        let uris = match kind {
            PathKind::Exact => vec![StringMatch::exact(path)],
            PathKind::Prefix if path == "/" || path.is_empty() => vec![StringMatch::prefix("/")],
            PathKind::Prefix => vec![StringMatch::exact(path), StringMatch::prefix(format!("{path}/"))],
            PathKind::RegexPrefix => vec![StringMatch::regex(format!("{path}.*"))],
            PathKind::RegexWhole => vec![StringMatch::regex(format!("{path}$"))],
        };
        let string_match = |(name, (comparison, value)): (&String, &(Comparison, String))| match comparison {
            Comparison::Exact => (name.clone(), StringMatch::exact(value)),
            Comparison::Prefix => (name.clone(), StringMatch::prefix(value)),
            Comparison::Regex => (name.clone(), StringMatch::regex(value)),
        };
        let common = HttpMatch {
            ignore_uri_case: self.ignores_case,
            method: (!conditions.methods.is_empty()).then(|| StringMatch::regex(&conditions.methods)),
            headers: conditions.headers.iter().map(string_match).collect(),
            query_params: conditions.query.iter().map(string_match).collect(),
            ..HttpMatch::default()
        };
        uris.into_iter().map(|uri| HttpMatch { uri: Some(uri), ..common.clone() }).collect()
    }
}

/// The groups that a host's routes are sorted into.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    Exact,
    Prefix,
    /// What the controller adds: `app-root`, and the way to an error page.
    Added,
    Regex,
    CatchAll,
    DefaultBackend,
}

/// Within one kind of path, less comes first: a longer path, fewer methods, more headers, more query parameters.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Precedence {
    path_length: Reverse<usize>,
    methods: usize,
    headers: Reverse<usize>,
    query_params: Reverse<usize>,
}

impl Claim {
    pub fn is_root_prefix(&self) -> bool {
        self.kind == PathKind::Prefix && self.path == "/"
    }

    /// A canary's match has other headers than its claim.
    pub fn rank(&self, first: &HttpMatch) -> (Tier, Precedence) {
        let methods = if self.conditions.methods.is_empty() { usize::MAX } else { self.conditions.methods.len() };
        let is_bare = first.method.is_none() && first.headers.is_empty() && first.query_params.is_empty();
        let tier = match self.kind {
            PathKind::Prefix if is_bare && self.is_root_prefix() => Tier::CatchAll,
            PathKind::Prefix => Tier::Prefix,
            PathKind::Exact => Tier::Exact,
            PathKind::RegexPrefix | PathKind::RegexWhole => Tier::Regex,
        };
        let precedence = Precedence {
            path_length: Reverse(self.path.len()),
            methods,
            headers: Reverse(first.headers.len()),
            query_params: Reverse(first.query_params.len()),
        };
        (tier, precedence)
    }
}
