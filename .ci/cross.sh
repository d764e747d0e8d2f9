# Sourced: puts a Rust on the path that can build for other systems. Such builds are only checks, so
# they are not optimised.
target=${CARGO_TARGET_DIR:-$PWD/target}
[ -x "$target/cross-rust/bin/cargo" ] || micromamba create --yes --quiet --prefix "$target/cross-rust" \
  --channel conda-forge rust=1.96 rust-src=1.96 rust-std-aarch64-apple-darwin=1.96
export PATH="$target/cross-rust/bin:$PATH" CARGO_PROFILE_DEV_DEBUG=0 CARGO_INCREMENTAL=0
# conda-forge lacks the standard library of some targets, and building one takes an unstable flag.
# Every target gets the variable, so that they can share their build scripts and macros.
export RUSTC_BOOTSTRAP=1
