#![cfg(test)]

mod durability;
mod fixture;
mod lifecycle;
mod model;
mod multipart;
mod races;
mod rare_cases;
mod recovery;
mod upkeep;
mod world;
