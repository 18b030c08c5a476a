fn main() -> std::process::ExitCode {
    tdgen::build("description")
}
