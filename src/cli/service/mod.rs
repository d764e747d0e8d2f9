//! `serve`: the requests of `recommend`, over HTTP.

mod listen;
mod metrics;
mod openapi;
mod routes;

pub use listen::serve;
