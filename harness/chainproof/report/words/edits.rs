//! The changes to the proxies, summed up by the edits that make them.

use chainproof_analysis::diff::{Author, Risk, gather};
use chainproof_text::plural;
use itertools::Itertools;

use super::changes;
use super::diff::DiffReport;

pub struct EditRow {
    pub edit: String,
    /// What is at stake, at worst.
    pub stake: &'static str,
    pub is_dangerous: bool,
    /// Such as `2 changes`.
    pub count: String,
    pub proxies: String,
}

impl DiffReport<'_> {
    /// The most dangerous is first.
    pub fn edit_rows(&self) -> Vec<EditRow> {
        let groups = self.comparison.groups.iter().filter(|group| group.by() == Author::User);
        let lines = groups
            .flat_map(|group| changes::lines(group).into_iter().map(move |line| (line.cause, (line.risk, group))));
        let mut rows = Vec::new();
        for (edit, lines) in gather(lines) {
            let risk = lines.iter().map(|(risk, _)| *risk).min().unwrap_or(Risk::Settings);
            let groups = lines.iter().map(|(_, group)| *group).dedup_by(|one, other| std::ptr::eq(*one, *other));
            let proxies = groups.flat_map(|group| &group.sites).map(|site| site.proxy).unique();
            let row = EditRow {
                edit: if edit.is_empty() { "no edit was found".to_owned() } else { edit },
                stake: match risk {
                    Risk::Access => "who gets in",
                    Risk::Filters => "filters",
                    Risk::Routing => "routing",
                    Risk::Settings => "settings",
                },
                is_dangerous: risk == Risk::Access,
                count: plural(lines.len(), "change"),
                proxies: changes::some_of(
                    proxies.map(|proxy| changes::proxy(&self.comparison.proxies[proxy])).collect(),
                ),
            };
            rows.push((risk, row));
        }
        rows.into_iter().sorted_by_key(|(risk, _)| *risk).map(|(_, row)| row).collect()
    }
}
