//! The allocator of whatever program names this crate. The library does not, so its users keep their own.
//!
//! Declared in the binary, which the release profile does not optimise, it would slow every allocation.

/// Planning and encoding are mostly small allocations, which take the system's allocator a quarter of the run.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
