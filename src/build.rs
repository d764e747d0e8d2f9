//! Digests the sources, so that a rebuilt program never trusts an older program's cache.

use std::hash::{DefaultHasher, Hash, Hasher};

fn main() -> std::io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for root in ["src", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={root}");
        let entries = walkdir::WalkDir::new(root).sort_by_file_name();
        for entry in entries.into_iter().flatten() {
            if entry.file_type().is_file() {
                std::fs::read(entry.path())?.hash(&mut hasher);
            }
        }
    }
    println!("cargo::rustc-env=SOURCE_DIGEST={:016x}", hasher.finish());
    Ok(())
}
