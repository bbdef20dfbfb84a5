#![cfg(test)]

mod durability;
mod fixture;
mod lifecycle;
mod multipart;
mod world;
