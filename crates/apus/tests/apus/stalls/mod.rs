//! Clients that are slow, stop or leave.

mod crowding;
mod kinds;
mod leaving;
mod memory;
mod site;
