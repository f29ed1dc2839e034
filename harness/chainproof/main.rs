use chainproof_allocator as _;

fn main() -> std::process::ExitCode {
    chainproof::main()
}
