fn main() -> std::process::ExitCode {
    tdc::command::main(tdc::TARGETS)
}
