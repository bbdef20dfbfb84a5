// The lint's exemption for tests does not reach the functions that they share.
#![allow(clippy::unwrap_used)]

mod rig;

mod authentication;
mod remote_disk;
mod stalls;
