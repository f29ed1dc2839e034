fn main() -> std::process::ExitCode {
    chainproof::main()
}
