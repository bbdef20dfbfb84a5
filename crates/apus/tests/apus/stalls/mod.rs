//! Clients that are slow, stop or leave.

mod crowding;
mod kinds;
mod leaving;
mod memory;
mod requests;
mod site;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

pub fn allow_many_sockets() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
}
