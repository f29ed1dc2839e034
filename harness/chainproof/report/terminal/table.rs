//! Text in columns.

use chainproof_text::printable;

use super::style::{BOLD, paint};

/// Each column is as wide as its widest cell.
pub(super) fn table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| printable(&cell))).collect();
    let heading = heading.map(str::to_owned);
    let widest = |column: usize| rows.iter().chain([&heading]).map(|row| row[column].chars().count()).max();
    let widths: [usize; N] = std::array::from_fn(|column| widest(column).unwrap_or_default());
    let line = |row: &[String; N]| {
        let cells =
            row.iter().zip(widths).map(|(cell, width)| cell.clone() + &" ".repeat(width - cell.chars().count()));
        itertools::join(cells, "  ").trim_end().to_owned()
    };
    let mut out = paint(BOLD, line(&heading)) + "\n";
    out.extend(rows.iter().map(|row| line(row) + "\n"));
    out
}
