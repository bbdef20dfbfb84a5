//! The server and the pipeline, through real sockets, with an API that echoes.
#![cfg(test)]

mod echo;
mod middleware;
mod server;
