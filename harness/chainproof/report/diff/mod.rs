//! The answer of `diff`: as JSON, for a terminal, as a comment for a pull request, and as a page.

mod html;
mod markdown;
mod rbac;
mod requests;
mod terminal;
mod words;

use std::collections::HashSet;

use chainproof_analysis::diff::{Comparison, Group, Unjudged, gather};
use chainproof_observe::review::Review;
use chainproof_text::plural;
pub use requests::describe_request;
use serde_json::{Value, json};

pub struct DiffReport<'a> {
    pub dialect: &'static str,
    /// The other side's control plane.
    pub to: String,
    /// Such as `from old/ in istio-1.30 to new/ in istio-1.30`.
    pub sides: String,
    pub comparison: &'a Comparison,
    pub review: Option<&'a Review>,
    pub unjudged: Vec<Unjudged>,
    /// What the reader must know about either side.
    pub notes: Vec<String>,
}

impl DiffReport<'_> {
    pub fn json(&self, passes: bool) -> Value {
        let Comparison { proxies, groups, untraced, left_out, assumed, .. } = self.comparison;
        let counted = groups.iter().filter(|group| group.counts());
        let by_site = gather(counted.flat_map(|group| group.sites.iter().map(move |site| (site, group))));
        let differences = by_site.into_iter().map(|(site, groups)| {
            let changes: Vec<_> = groups.iter().flat_map(|group| &group.changes).collect();
            let pair = &proxies[site.proxy];
            json!({"proxy": pair.latest.to_string(), "workload": pair.workload, "chains": site.chains, "changes": changes})
        });
        let generated = groups.iter().filter(|group| !group.counts()).map(|group| {
            let names: Vec<_> = group.sites.iter().map(|site| proxies[site.proxy].latest.to_string()).collect();
            json!({"proxies": names, "changes": group.changes})
        });
        let mut json = json!({
            "verdict": if passes { "pass" } else { "fail" },
            "dialect": self.dialect,
            "to": self.to,
            "proxies": {"compared": self.proxy_count(), "changed": self.comparison.count(self.comparison.changed())},
            "differences": differences.collect::<Vec<_>>(),
            "control_plane": generated.collect::<Vec<_>>(),
            "unjudged": self.unjudged,
            "untraced": untraced,
            "left_out": left_out,
            "assumed": assumed,
            "notes": self.all_notes(),
        });
        self.review.into_iter().for_each(|review| self.add_requests(review, &mut json));
        json
    }

    fn all_notes(&self) -> Vec<String> {
        let abridged = Some(self.comparison.abridged).filter(|&count| count > 0).map(|count| {
            let sidecars = plural(count, "sidecar");
            format!("for {sidecars}, one service stands for all that change alike. With --workload, each is named")
        });
        self.notes.iter().cloned().chain(abridged).collect()
    }

    fn proxy_count(&self) -> usize {
        self.comparison.count(0..self.comparison.proxies.len())
    }

    /// Such as `on 1 of 42 proxies`.
    fn extent(&self, changed: usize) -> String {
        match (changed, self.proxy_count()) {
            (0, 1) => "on the 1 proxy".to_owned(),
            (0, all) => format!("on any of {all} proxies"),
            (_, 1) => "on 1 of 1 proxy".to_owned(),
            (_, all) => format!("on {changed} of {all} proxies"),
        }
    }

    /// Such as `2 changes, on 1 of 42 proxies`.
    fn headline(&self) -> String {
        let counted = self.comparison.groups.iter().filter(|group| group.counts());
        let changes = counted.map(|group: &Group| words::lines(group).len()).sum();
        let changed = self.comparison.count(self.comparison.changed());
        let found = format!("{}, {}", plural(changes, "change"), self.extent(changed));
        match self.unjudged_headline() {
            Some(unjudged) if changes == 0 => unjudged,
            Some(unjudged) => format!("{unjudged}. {found}"),
            None => found,
        }
    }

    fn unjudged_headline(&self) -> Option<String> {
        let edits = gather(self.unjudged.iter().map(|unjudged| (&unjudged.cause, ()))).len();
        (edits > 0).then(|| format!("{} could not be judged", plural(edits, "edit")))
    }

    fn unjudged_lines(&self) -> Vec<String> {
        let line = |Unjudged { cause, reason }: &Unjudged| match cause {
            Some(cause) => format!("{}: {reason}", words::cause(cause)),
            None => reason.clone(),
        };
        self.unjudged.iter().map(line).collect()
    }

    /// What the answer does not cover, each kind under a heading.
    fn caveats(&self) -> Vec<(&'static str, Vec<String>)> {
        let Comparison { untraced, left_out, assumed, .. } = self.comparison;
        let causes = || self.unjudged.iter().filter_map(|unjudged| unjudged.cause.as_ref());
        let named_lines: HashSet<_> = causes().map(|cause| (&cause.file, cause.line)).collect();
        let named_resources: HashSet<_> = causes().map(|cause| &cause.resource).collect();
        let untraced = untraced.iter().filter(|cause| !named_resources.contains(&cause.resource));
        let unread = left_out.iter().filter(|finding| !named_lines.contains(&(&finding.at.file.name, finding.at.line)));
        let unread = unread.map(|finding| format!("{} ({})", finding.message, finding.at));
        let mut kinds = vec![
            (words::UNJUDGED, self.unjudged_lines()),
            ("Left out, so a change there would not show", unread.collect()),
            ("Edited, but no change was traced to it", untraced.map(words::cause).collect()),
            (
                "What the requests could not show",
                self.review.map(|review| self.request_caveats(review)).unwrap_or_default(),
            ),
            ("Assumed", assumed.iter().cloned().collect()),
            ("Notes", self.all_notes()),
        ];
        kinds.retain(|(_, entries): &(_, Vec<_>)| !entries.is_empty());
        kinds
    }
}
