//! `matchrank._native`, which the Python package wraps. `_native.pyi` has its signatures.

mod convert;
mod model;
mod runs;
mod settings;
mod worker;

use std::ffi::OsString;

use pyo3::prelude::*;

// The system's allocator hands large blocks back at once, and faulting them in again is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyfunction]
fn command_line(py: Python, arguments: Vec<OsString>) -> u8 {
    let code = py.detach(|| matchrank::command_line_with(arguments));
    // Python's exit does not flush Rust's buffer, which holds any output after the last line break.
    if std::io::Write::flush(&mut std::io::stdout()).is_ok() { code } else { code.max(1) }
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    // Every panic becomes an exception that holds its message.
    std::panic::set_hook(Box::new(|_| {}));
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<settings::Settings>()?;
    module.add_class::<worker::Worker>()?;
    module.add_class::<model::Model>()?;
    module.add_class::<runs::Server>()?;
    module.add_function(wrap_pyfunction!(command_line, module)?)?;
    module.add_function(wrap_pyfunction!(runs::run, module)?)?;
    module.add_function(wrap_pyfunction!(runs::assign, module)?)?;
    module.add_function(wrap_pyfunction!(runs::run_table, module)?)?;
    module.add_function(wrap_pyfunction!(runs::evaluate, module)?)
}
