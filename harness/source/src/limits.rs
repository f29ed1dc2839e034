//! The stated limits on input. docs/limits.md lists them for users.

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
