//! Clients that write and read back through every proxy, and accept no error.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread::JoinHandle;

use crate::harness::{Client, Cluster, eventually, noise};

const CLIENTS: usize = 4;

pub struct Load {
    progress: Arc<Progress>,
    clients: Vec<JoinHandle<()>>,
}

#[derive(Default)]
struct Progress {
    begun: AtomicU64,
    rounds: [AtomicU64; CLIENTS],
    stopping: AtomicBool,
}

/// Now and then one of several chunks.
fn body(number: u64) -> Vec<u8> {
    noise(number, if number % 16 == 5 { 1_300_000 } else { 1 + number as usize * 977 % 20_000 })
}

pub fn write(client: &Client, number: u64) {
    client.put(format!("/c/{number}")).body(body(number)).expect(201);
}

pub fn verify(client: &Client, number: u64) {
    assert!(client.get(format!("/c/{number}")).expect(200).body == body(number), "object {number} differs");
}

impl Load {
    pub fn start(cluster: &Cluster) -> Load {
        let progress = Arc::new(Progress::default());
        let client = |index: usize| {
            let [writer, reader] = [index, index + 1].map(|it| cluster.client(it % cluster.proxies.len()));
            let progress = progress.clone();
            std::thread::spawn(move || {
                let mut own = Vec::new();
                while !progress.stopping.load(Ordering::Relaxed) {
                    let number = progress.begun.fetch_add(1, Ordering::Relaxed);
                    write(&writer, number);
                    own.push(number);
                    verify(&reader, number);
                    verify(&reader, own[number as usize * 7 % own.len()]);
                    progress.rounds[index].fetch_add(1, Ordering::Relaxed);
                }
            })
        };
        Load { clients: (0..CLIENTS).map(client).collect(), progress }
    }

    /// Waits until each client has done several more rounds.
    pub fn go_on(&self) {
        for (rounds, client) in self.progress.rounds.iter().zip(&self.clients) {
            let wanted = rounds.load(Ordering::Relaxed) + 6;
            eventually("the clients get on", || {
                assert!(!client.is_finished(), "a client met an error");
                (rounds.load(Ordering::Relaxed) >= wanted).then_some(())
            });
        }
    }

    /// The numbers of the objects that were written.
    pub fn stop(mut self) -> std::ops::Range<u64> {
        self.progress.stopping.store(true, Ordering::Relaxed);
        self.clients.drain(..).for_each(|client| client.join().unwrap());
        0..self.progress.begun.load(Ordering::Relaxed)
    }
}
