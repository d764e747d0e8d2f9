//! Accepts connections until a signal comes, and then lets the requests at hand finish.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::{net::TcpListener, sync::Semaphore, task::spawn_blocking, time};

use super::routes::{Service, log_warnings};
use crate::cli::{signals::stop_signal, terminal::print_result};
use crate::error::{Error, ErrorKind, Result};
use crate::recommend::Server;

/// Further clients wait until one of these leaves, which bounds the memory that bodies take.
const MAX_CONNECTIONS: usize = 512;
/// A connection that sends no request for this long is closed. It is longer than the minute after
/// which most proxies close theirs, so that none sends a request into a closing connection.
const IDLE: Duration = Duration::from_secs(75);
/// How often a new run is looked for while no request comes.
const POLL: Duration = Duration::from_secs(1);
const LAST_REQUESTS: Duration = Duration::from_secs(10);

pub fn serve(server: Server, address: SocketAddr) -> Result<()> {
    let failed = |cause: std::io::Error| {
        let message = format!("cannot listen on {address}: {cause}; check --host and --port");
        Error::new(ErrorKind::Machine, message)
    };
    let token = std::env::var("MATCHRANK_TOKEN").ok();
    let service = Arc::new(Service::new(server, token.as_deref()));
    // One thread reads and writes, and the others score. Some of those may wait for a change.
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime =
        builder.enable_all().max_blocking_threads(2 * cores + 2).build().map_err(failed)?;
    let outcome = runtime.block_on(async {
        let listener = TcpListener::bind(address).await.map_err(failed)?;
        let stop = stop_signal().map_err(failed)?;
        print_result(
            format!("Listening on http://{}\n", listener.local_addr().map_err(failed)?).as_bytes(),
        )?;
        tokio::spawn(follow(service.clone()));
        let connections = GracefulShutdown::new();
        tokio::select! {
            () = accept(listener, &service, &connections) => {}
            () = stop => {}
        }
        time::timeout(LAST_REQUESTS, connections.shutdown()).await.ok();
        Ok(())
    });
    runtime.shutdown_background();
    outcome
}

async fn follow(service: Arc<Service>) {
    loop {
        time::sleep(POLL).await;
        let service = service.clone();
        spawn_blocking(move || log_warnings(&service.server.refresh())).await.ok();
    }
}

async fn accept(listener: TcpListener, service: &Arc<Service>, connections: &GracefulShutdown) {
    let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = room.clone().acquire_owned().await {
        // Accepting fails while the process has no file left to open, which passes.
        let Ok((stream, _)) = listener.accept().await else {
            time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        stream.set_nodelay(true).ok();
        let service = service.clone();
        let respond = service_fn(move |request| service.clone().respond(request));
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(IDLE);
        let connection = connections.watch(builder.serve_connection(TokioIo::new(stream), respond));
        tokio::spawn(async move {
            connection.await.ok();
            drop(place);
        });
    }
}
