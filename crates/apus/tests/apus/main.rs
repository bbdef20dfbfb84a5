//! Apus as its users meet it: the real binary, over sockets, on real disks.

// The lint's exemption for tests does not reach the functions that they share.
#![allow(clippy::unwrap_used)]

mod harness;

mod access;
mod added_disks;
mod admin;
mod any_disk;
mod archives;
mod backup;
mod bench;
mod brakes;
mod clients;
mod cluster;
mod containers;
mod crash;
mod descriptors;
mod disk_faults;
mod encryption;
mod erasure;
mod feed;
mod formats;
mod full_catalog;
mod guests;
mod hangup;
mod health;
mod import;
mod import_s3;
mod listings;
mod long_work;
mod memory;
mod objects;
mod policies;
mod quotas;
mod ranges;
mod read_only;
mod recovery;
mod released_api;
mod s3;
mod shutdown;
mod stalled_uploads;
mod stalls;
mod startup;
mod swift;
mod tls;
mod tokens;
mod uploads;
