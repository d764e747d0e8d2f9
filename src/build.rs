//! Digests the sources, so that a rebuilt program never trusts an older program's cache, and tells
//! the tests which of their outside data is there. A packaged crate lacks the layers' sources, but
//! its `Cargo.lock` has their checksums.

use std::hash::{DefaultHasher, Hash, Hasher};

fn main() -> std::io::Result<()> {
    for (cfg, variable, name) in [
        ("has_cohorts", "MATCHRANK_COHORTS", "data"),
        ("has_forms", "MATCHRANK_FORMS", "forms"),
        ("has_cases", "MATCHRANK_CASES", "cases"),
    ] {
        println!("cargo::rerun-if-env-changed={variable}");
        let folder = std::env::var(variable).unwrap_or(format!("../shared/{name}"));
        if std::path::Path::new(&folder).is_dir() {
            println!("cargo::rerun-if-changed={folder}\ncargo::rustc-cfg={cfg}");
        }
    }
    // Windows gives the main thread a stack of 1 MiB, where Linux and macOS give it 8.
    if std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|linker| linker == "msvc") {
        println!("cargo::rustc-link-arg-bins=/STACK:{}", 8 << 20);
    }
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
