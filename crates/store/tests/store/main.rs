#![cfg(test)]

mod durability;
mod fixture;
mod lifecycle;
mod multipart;
mod model;
mod world;
