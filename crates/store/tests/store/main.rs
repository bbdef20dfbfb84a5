#![cfg(test)]

mod durability;
mod fixture;
mod lifecycle;
mod model;
mod multipart;
mod world;
