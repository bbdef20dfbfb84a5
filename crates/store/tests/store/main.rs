#![cfg(test)]

mod durability;
mod fixture;
mod world;
