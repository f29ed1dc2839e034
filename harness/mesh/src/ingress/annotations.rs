//! An Ingress's annotations, read as Higress reads them (H2). What is never read is reported.

use std::cell::RefCell;
use std::collections::HashMap;
use std::str::FromStr;

use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{Meta, parse_boolean};
use chainproof_source::{Location, pointer_step};
use itertools::join;

const NGINX: &str = "nginx.ingress.kubernetes.io/";
const HIGRESS: &str = "higress.io/";

/// The starts of those that Higress reads and the model does not, by what they change.
const LEFT_OUT: [(&str, &str); 3] = [
    (
        "how the gateway connects to the backend",
        "load-balance upstream-hash-by affinity session-cookie- backend-protocol proxy-ssl- mcp-sse-stateful-",
    ),
    ("the TLS versions or ciphers that the gateway accepts", "ssl-cipher tls-min-protocol- tls-max-protocol-"),
    ("the config of the MCP filters", "mcp-server"),
];
/// The console's notes to itself.
const HARMLESS: [&str; 2] = ["comment", "resource-"];

#[derive(Clone, Copy)]
enum Fate {
    Used,
    /// What it should have been.
    Unusable(&'static str),
}

pub struct Annotations<'a> {
    meta: &'a Meta,
    fates: RefCell<HashMap<&'a str, Fate>>,
}

/// The prefixes that an annotation is looked for under, in order.
#[derive(Clone, Copy)]
pub struct Under<'a, 'b> {
    all: &'b Annotations<'a>,
    prefixes: &'static [&'static str],
}

impl<'a> Annotations<'a> {
    pub fn of(meta: &'a Meta) -> Self {
        Self { meta, fates: RefCell::default() }
    }

    pub fn either(&self) -> Under<'a, '_> {
        Under { all: self, prefixes: &[NGINX, HIGRESS] }
    }

    pub fn own(&self) -> Under<'a, '_> {
        Under { all: self, prefixes: &[HIGRESS] }
    }

    /// What `parse` makes of each name and value under `higress.io/`.
    pub fn each_own<T>(&self, parse: impl Fn(&'a str, &'a str) -> Option<T>) -> Vec<T> {
        let read = |(key, value): (&'a String, &'a String)| {
            let parsed = parse(key.strip_prefix(HIGRESS)?, value)?;
            self.fates.borrow_mut().insert(key, Fate::Used);
            Some(parsed)
        };
        self.meta.manifest.annotations.iter().filter_map(read).collect()
    }

    /// The line of an annotation, under whichever prefix it has.
    pub fn locate(&self, name: &str) -> Location {
        let key = self.either().present(name).next().map_or("", |(key, _)| key);
        self.locate_key(key)
    }

    fn locate_key(&self, key: &str) -> Location {
        self.meta.locate(&format!("/metadata/annotations/{}", pointer_step(key)))
    }

    /// For each annotation under Higress's prefixes that the routes do not reflect.
    pub fn findings(&self) -> Vec<Finding> {
        let (meta, fates) = (self.meta, self.fates.borrow());
        let finding = |key: &String| {
            let name = key.strip_prefix(NGINX).or(key.strip_prefix(HIGRESS))?;
            let at = self.locate_key(key);
            let left_out = LEFT_OUT.iter().find(|(_, starts)| starts.split(' ').any(|start| name.starts_with(start)));
            let is_shadowed = matches!(fates.get(&*format!("{NGINX}{name}")), Some(Fate::Used));
            Some(match (fates.get(key.as_str()), left_out) {
                (Some(Fate::Unusable(expected)), _) => Code::ResourceIgnored
                    .at(at, format!("Higress ignores the annotation {key} of {meta}: it is not {expected} (H2)"))
                    .help("correct the value"),
                (None, _) if is_shadowed => Code::ResourceIgnored
                    .at(at, format!("Higress ignores the annotation {key} of {meta}: {NGINX}{name} comes first (H2)"))
                    .help("keep one of the two"),
                (_, Some((effect, _))) => Code::NotModelled
                    .at(at, format!("the annotation {key} of {meta} changes {effect}, which is not modelled")),
                (Some(Fate::Used), _) => return None,
                (None, _) if HARMLESS.iter().any(|start| name.starts_with(start)) => return None,
                (None, _) => Code::NotModelled
                    .at(at, format!("the annotation {key} of {meta} is left out: Higress 2.2 does not read it here"))
                    .help("check its name, its prefix, and the annotation that turns it on"),
            })
        };
        meta.manifest
            .annotations
            .iter()
            .filter_map(|(key, value)| Some(finding(key)?.about_value(value.as_str())))
            .collect()
    }
}

impl<'a> Under<'a, '_> {
    fn present(self, name: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let annotations = &self.all.meta.manifest.annotations;
        let found =
            self.prefixes.iter().filter_map(move |prefix| annotations.get_key_value(&format!("{prefix}{name}")));
        found.map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub fn has(self, name: &str) -> bool {
        self.present(name).next().is_some()
    }

    /// The first value that parses.
    fn first<T>(self, name: &str, expected: &'static str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        self.present(name).find_map(|(key, value)| {
            let parsed = parse(value);
            self.all
                .fates
                .borrow_mut()
                .insert(key, if parsed.is_some() { Fate::Used } else { Fate::Unusable(expected) });
            parsed
        })
    }

    /// With each line trimmed.
    pub fn text(self, name: &str) -> Option<String> {
        let trimmed = |value: &str| join(value.split('\n').map(str::trim), "\n");
        self.first(name, "some text", |value| Some(trimmed(value)).filter(|text| !text.is_empty()))
    }

    /// The text, if `parse` takes it. The other prefix is not tried if it does not.
    pub fn parsed<T>(self, name: &str, expected: &'static str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let parsed = parse(&self.text(name)?);
        if parsed.is_none() {
            self.refuse(name, expected);
        }
        parsed
    }

    /// Notes that the value, or a part of it, has no effect.
    pub fn refuse(self, name: &str, expected: &'static str) {
        self.all.fates.borrow_mut().extend(self.present(name).take(1).map(|(key, _)| (key, Fate::Unusable(expected))));
    }

    pub fn is_on(self, name: &str) -> bool {
        self.flag(name).unwrap_or(false)
    }

    pub fn flag(self, name: &str) -> Option<bool> {
        self.first(name, "true or false", parse_boolean)
    }

    pub fn number<T: FromStr>(self, name: &str) -> Option<T> {
        self.first(name, "a whole number in its range", |value| value.parse().ok())
    }
}

/// The entries of a list with commas.
pub fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|entry| !entry.is_empty())
}
