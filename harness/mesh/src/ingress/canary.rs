//! An Ingress that takes some of another's requests (H6).

use chainproof_resources::{Headers, HttpRoute, StringMatch, Weighted};

use super::actions::header_changes;
use super::annotations::Annotations;

pub struct Canary {
    pub share: Share,
    /// Its own. In all else it follows the route that it shadows.
    headers: Option<Headers>,
}

pub enum Share {
    /// The requests with such a header.
    Marked(String, StringMatch),
    Weight {
        weight: u32,
        total: u32,
    },
}

impl Canary {
    pub fn read(annotations: &Annotations) -> Option<Self> {
        if !annotations.either().is_on("canary") {
            return None;
        }
        Some(Self { share: share(annotations), headers: header_changes(annotations) })
    }

    /// The route that goes in front of `main`.
    pub fn copy(&self, main: &HttpRoute, header: &str, value: &StringMatch) -> HttpRoute {
        let mut copy = HttpRoute { headers: self.headers.clone(), ..main.clone() };
        for entry in &mut copy.r#match {
            entry.headers = [(header.to_owned(), value.clone())].into();
        }
        copy
    }

    /// From here on each destination has its own header changes.
    pub fn join(&self, main: &mut HttpRoute, destination: Weighted) {
        if let [only] = &mut main.route[..] {
            only.headers = main.headers.take();
        }
        main.route.push(Weighted { headers: self.headers.clone(), ..destination });
    }
}

fn share(annotations: &Annotations) -> Share {
    let under = annotations.either();
    if let Some(header) = under.text("canary-by-header") {
        let value = under.text("canary-by-header-value").map(|value| format!("always|{value}"));
        let pattern = value.or_else(|| under.text("canary-by-header-pattern").map(|pattern| format!(".*{pattern}.*")));
        return Share::Marked(header, pattern.map_or_else(|| StringMatch::exact("always"), StringMatch::regex));
    }
    // The controller stops at either of these, even with no header for it.
    if under.has("canary-by-header-value") || under.has("canary-by-header-pattern") {
        return Share::Weight { weight: 0, total: 100 };
    }
    if let Some(cookie) = under.text("canary-by-cookie") {
        return Share::Marked("cookie".to_owned(), StringMatch::regex(format!(r"^(.*?;\s*)?({cookie}=always)(;.*)?$")));
    }
    let total = under.number("canary-weight-total").filter(|total| *total > 0);
    Share::Weight { weight: under.number("canary-weight").unwrap_or(0), total: total.unwrap_or(100) }
}
