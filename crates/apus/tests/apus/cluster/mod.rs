//! Proxies and storage nodes on PostgreSQL.

mod erasure;
mod faults;
mod forming;
mod load;
mod standby;
mod upkeep;
