#![cfg(test)]

mod local_disk;
mod records;
