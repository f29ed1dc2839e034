//! The stated limits on input. docs/limits.md lists them for users.

use crate::error::{Cause, Error, Result};
use crate::location::{Location, SourceFile};

pub const FILE_BYTES: u64 = 128 << 20;
pub const NESTING: usize = 100;
/// Values in one YAML file. A 50 MB cluster export has about 4 million.
pub const NODES: usize = 12_000_000;
/// Values in a config dump, whose keys do not count.
pub const DUMP_VALUES: usize = 4_000_000;
/// Parser events that aliases may replay in one file.
pub const ALIAS_EVENTS: usize = 1_000_000;
/// Text in one file after its aliases are expanded.
pub const EXPANDED_BYTES: usize = 160 << 20;
pub const FILTERS_PER_CHAIN: usize = 500;
pub const WEBHOOK_REPLY_BYTES: usize = 16 << 20;
pub const MODULE_BYTES: usize = 256 << 20;

/// Refuses a file with more `separators` than it may have values, long before a parser would have counted them.
pub fn check_count(file: &SourceFile, separators: &[u8], limit: usize) -> Result<()> {
    if file.text.len() <= limit || file.text.bytes().filter(|byte| separators.contains(byte)).count() <= limit {
        return Ok(());
    }
    let cause = Cause::Limit { what: "the number of values".to_owned(), limit: limit.to_string() };
    Err(Error::input(Location::without_text(&file.name, 1), cause))
}
