//! Clients that are slow, stop or leave.

mod crowding;
mod kinds;
mod leaving;
mod listings;
mod memory;
mod requests;
mod site;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

pub use self::site::status;

pub fn allow_many_sockets() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
}
