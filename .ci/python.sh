# Sourced: puts a Python environment with the checks' packages on the path.
target=${CARGO_TARGET_DIR:-$PWD/target}
[ -x "$target/venv/bin/pip" ] || python3 -m venv "$target/venv"
export PATH="$target/venv/bin:$PATH" PYTHONDONTWRITEBYTECODE=1
pip install --quiet --requirement .ci/requirements.txt

# Builds the wheel in the checks' own target folder, and installs it there.
install_module() {
  rm -rf "$target/module"
  maturin build --release --out "$target/module"
  pip install --quiet --force-reinstall --no-deps "$target"/module/*.whl
}
