fn main() -> std::process::ExitCode {
    tdgen::build_simulator("../target-amdgpu/description")
}
