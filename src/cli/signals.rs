//! The signals that ask a command to stop.

use std::io;

/// Makes a signal end the process at once, with 128 plus its number as the exit code. A container's
/// first process would ignore a signal that has no handler.
#[cfg(unix)]
pub fn exit_on_signal() -> io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};
    for signal in [SIGINT, SIGTERM] {
        let always = std::sync::Arc::new(true.into());
        signal_hook::flag::register_conditional_shutdown(signal, 128 + signal, always)?;
    }
    Ok(())
}

/// Makes a signal end the process at once, with the exit code that Ctrl-C gives on Unix.
#[cfg(windows)]
pub fn exit_on_signal() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let stop = runtime.block_on(async { stop_signal() })?;
    let wait_and_exit = move || {
        runtime.block_on(stop);
        std::process::exit(130)
    };
    std::thread::Builder::new().spawn(wait_and_exit).map(drop)
}

/// Takes over the signals at once, and returns a future that waits for the first of them.
#[cfg(unix)]
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// Windows has no SIGTERM. A program stops another by Ctrl-Break, or by closing its console.
#[cfg(windows)]
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
    let (mut interrupt, mut terminate, mut close) = (ctrl_c()?, ctrl_break()?, ctrl_close()?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = close.recv() => {}
        }
    })
}
