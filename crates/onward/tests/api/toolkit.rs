use std::path::PathBuf;

/// The parts of the CUDA toolkit that `scripts/setup` installs.
pub fn folder() -> PathBuf {
    let lib = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/venv/lib");
    let python = std::fs::read_dir(lib)
        .ok()
        .and_then(|mut all| all.next()?.ok());
    python
        .expect("run scripts/setup")
        .path()
        .join("site-packages/nvidia/cu13")
}
