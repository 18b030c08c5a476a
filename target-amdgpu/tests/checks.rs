use target_amdgpu::{PROCESSORS, TARGET};

fn main() {
    target_checks::Subject::new(&TARGET, Vec::new, env!("CARGO_MANIFEST_DIR")).main_for(PROCESSORS)
}
