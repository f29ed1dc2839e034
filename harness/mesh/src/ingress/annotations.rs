//! An Ingress's annotations, read as Higress reads them (H2). What is never read is reported.

use std::cell::RefCell;
use std::collections::HashMap;
use std::str::FromStr;

use chainproof_resources::{Meta, parse_boolean};
use chainproof_source::Location;
use chainproof_source::pointer::escape;
use itertools::join;

pub const NGINX: &str = "nginx.ingress.kubernetes.io/";
pub const HIGRESS: &str = "higress.io/";

/// What came of reading an annotation.
#[derive(Clone, Copy)]
pub enum Usage {
    Used,
    /// What it should have been.
    Unusable(&'static str),
}

pub struct Annotations<'a> {
    meta: &'a Meta,
    usages: RefCell<HashMap<&'a str, Usage>>,
}

/// The prefixes that an annotation is looked for under, in order.
#[derive(Clone, Copy)]
pub struct Under<'a, 'b> {
    all: &'b Annotations<'a>,
    prefixes: &'static [&'static str],
}

impl<'a> Annotations<'a> {
    pub fn of(meta: &'a Meta) -> Self {
        Self { meta, usages: RefCell::default() }
    }

    /// Under nginx's prefix, or else Higress's.
    pub fn either(&self) -> Under<'a, '_> {
        Under { all: self, prefixes: &[NGINX, HIGRESS] }
    }

    /// Under Higress's prefix alone.
    pub fn own(&self) -> Under<'a, '_> {
        Under { all: self, prefixes: &[HIGRESS] }
    }

    /// What `parse` makes of each name and value under `higress.io/`.
    pub fn each_own<T>(&self, parse: impl Fn(&'a str, &'a str) -> Option<T>) -> Vec<T> {
        let read = |(key, value): (&'a String, &'a String)| {
            let parsed = parse(key.strip_prefix(HIGRESS)?, value)?;
            self.usages.borrow_mut().insert(key, Usage::Used);
            Some(parsed)
        };
        self.meta.as_read().annotations.iter().filter_map(read).collect()
    }

    /// The line of an annotation, under whichever prefix it has.
    pub fn locate(&self, name: &str) -> Location {
        let key = self.either().present(name).next().map_or("", |(key, _)| key);
        self.locate_key(key)
    }

    pub fn locate_key(&self, key: &str) -> Location {
        self.meta.locate(&format!("/metadata/annotations/{}", escape(key)))
    }

    /// `None` if nothing has read the annotation with this whole key.
    pub fn usage(&self, key: &str) -> Option<Usage> {
        self.usages.borrow().get(key).copied()
    }
}

impl<'a> Under<'a, '_> {
    fn present(self, name: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let annotations = &self.all.meta.as_read().annotations;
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
            let usage = if parsed.is_some() { Usage::Used } else { Usage::Unusable(expected) };
            self.all.usages.borrow_mut().insert(key, usage);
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
        self.all
            .usages
            .borrow_mut()
            .extend(self.present(name).take(1).map(|(key, _)| (key, Usage::Unusable(expected))));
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

pub fn is_addressed_to_higress(key: &str) -> bool {
    key.starts_with(NGINX) || key.starts_with(HIGRESS)
}
