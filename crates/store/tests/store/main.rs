#![cfg(test)]

mod blobs;
mod brakes;
mod cluster;
mod control;
mod copies;
mod durability;
mod encryption;
mod erasure_format;
mod fixture;
mod health;
mod kept_ids;
mod lifecycle;
mod lock;
mod many_disks;
mod model;
mod multipart;
mod outbox;
mod policy_moves;
mod races;
mod rare_cases;
mod recovery;
mod rows;
mod upgrade;
mod upkeep;
mod world;
