//! `diff` as a comment for a pull request.

use chainproof_analysis::diff::{Author, Group};
use itertools::join;

use super::DiffReport;
use super::requests::Row;
use super::words::{self, Line};
use crate::report::markdown::{Comment, code, prose};

const COLUMNS: [&str; 5] = ["Proxy", "Change", "Before", "After", "Because"];
const REQUEST_COLUMNS: [&str; 5] = ["Proxy", "Request", "Before", "After", "Because"];

fn request_cells(row: &Row) -> Vec<String> {
    let examples = row.examples.iter().map(|(target, caller)| format!("{} {}", code(target), prose(caller)));
    let requests = join(examples.chain([row.more.clone()]).filter(|line| !line.is_empty()), "<br>");
    vec![prose(&row.proxies), requests, prose(&row.before), prose(&row.after), prose(&row.because)]
}

impl DiffReport<'_> {
    pub fn markdown(&self) -> String {
        let mut comment = Comment::default();
        let rows_by = |author| {
            let groups = self.comparison.groups.iter().filter(move |group| group.by() == author);
            groups.flat_map(|group| self.rows(group)).collect::<Vec<_>>()
        };
        let (unjudged, caveats): (Vec<_>, Vec<_>) =
            self.caveats().into_iter().partition(|(heading, _)| *heading == words::UNJUDGED);
        comment.paragraph(&format!("**{}**", self.request_headline().unwrap_or_else(|| self.headline())));
        // Before the tables, which may take all the room.
        unjudged.iter().for_each(|(heading, entries)| comment.list(heading, entries));
        if self.review.is_some() {
            comment.table(&REQUEST_COLUMNS, &Vec::from_iter(self.request_rows().iter().map(request_cells)));
            comment.paragraph(&format!("**{}**", self.headline()));
        }
        comment.table(&COLUMNS, &rows_by(Author::User));
        for (heading, entries) in caveats {
            comment.list(heading, &entries);
        }
        comment.folded_table(words::CONTROL_PLANE, &COLUMNS, &rows_by(Author::ControlPlane));
        comment.finish(&format!("chainproof diff, {}", self.sides))
    }

    fn rows(&self, group: &Group) -> Vec<Vec<String>> {
        let (proxies, chains) = words::scope(self.comparison, group);
        let scope = join([proxies, chains].iter().filter(|part| !part.is_empty()).map(|part| prose(part)), "<br>");
        let row = |(index, line): (usize, Line)| {
            let [before, after] = match (&line.values, &line.script) {
                (Some(values), _) => values.each_ref().map(|value| code(value)),
                (_, Some(script)) => script.each_ref().map(|lines| join(lines.iter().map(|line| code(line)), "<br>")),
                _ => Default::default(),
            };
            let verb = if line.is_dangerous { format!("**{}**", line.verb) } else { line.verb.to_owned() };
            let parts = [format!("{verb} {}", code(&line.subject)), code(&line.field), prose(&line.detail)];
            let change = join(parts.iter().filter(|part| !part.is_empty()), "<br>");
            vec![if index == 0 { scope.clone() } else { String::new() }, change, before, after, prose(&line.cause)]
        };
        words::lines(group).into_iter().enumerate().map(row).collect()
    }
}
