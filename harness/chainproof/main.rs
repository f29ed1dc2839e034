/// Planning and encoding are mostly small allocations, which take the system's allocator a quarter of the run.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    chainproof::main()
}
