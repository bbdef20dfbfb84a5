//! The objects of one size class. None is changed while it is read, so every failure is the server's own.

use std::time::{Duration, Instant};

/// How many objects are tried before it is taken that all are being read.
const PROBES: usize = 64;
/// A server rounds an expiry to whole seconds, and a request takes a while to reach it.
const EXPIRY_MARGIN: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub struct Object {
    pub number: u64,
    pub seed: u64,
    pub length: u64,
    pub written: Instant,
}

/// An object's place, which is fixed while it is being read.
pub struct Slot(usize);

#[derive(Default)]
pub struct Population {
    lifetime: Option<Duration>,
    /// Each object, and how many users are reading it.
    slots: Vec<(Object, u32)>,
    occupied: Vec<usize>,
    vacant: Vec<usize>,
    /// The numbers of objects whose last write failed, and which may or may not exist.
    doubtful: Vec<u64>,
}

impl Population {
    pub fn new(lifetime: Option<Duration>) -> Self {
        Self { lifetime, ..Self::default() }
    }

    pub fn add(&mut self, object: Object) {
        let slot = self.vacant.pop().unwrap_or(self.slots.len());
        match self.slots.get_mut(slot) {
            Some(place) => *place = (object, 0),
            None => self.slots.push((object, 0)),
        }
        self.occupied.push(slot);
    }

    pub fn doubt(&mut self, number: u64) {
        self.doubtful.push(number);
    }

    pub fn begin_read(&mut self, random: &mut fastrand::Rng) -> Option<(Slot, Object)> {
        let index = self.pick(random, |_| true)?;
        let slot = self.occupied[index];
        self.slots[slot].1 += 1;
        Some((Slot(slot), self.slots[slot].0))
    }

    pub fn end_read(&mut self, Slot(slot): Slot) {
        self.slots[slot].1 -= 1;
    }

    /// Removes an object that nobody is reading.
    pub fn take(&mut self, random: &mut fastrand::Rng) -> Option<Object> {
        let index = self.pick(random, |readers| readers == 0)?;
        Some(self.remove(index))
    }

    /// All that may be on the server, but for those about to expire.
    pub fn numbers(&self) -> impl Iterator<Item = u64> {
        self.occupied.iter().map(|slot| self.slots[*slot].0.number).chain(self.doubtful.iter().copied())
    }

    /// An index into `occupied`.
    fn pick(&mut self, random: &mut fastrand::Rng, suits: fn(u32) -> bool) -> Option<usize> {
        let mut probes = 0;
        while probes < PROBES && !self.occupied.is_empty() {
            let index = random.usize(..self.occupied.len());
            let (object, readers) = self.slots[self.occupied[index]];
            match self.lifetime.is_some_and(|lifetime| object.written.elapsed() + EXPIRY_MARGIN >= lifetime) {
                true if readers == 0 => _ = self.remove(index),
                false if suits(readers) => return Some(index),
                _ => probes += 1,
            }
        }
        None
    }

    fn remove(&mut self, index: usize) -> Object {
        let slot = self.occupied.swap_remove(index);
        self.vacant.push(slot);
        self.slots[slot].0
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::{Object, Population};

    fn with_one_object(lifetime: Option<Duration>) -> Population {
        let mut population = Population::new(lifetime);
        population.add(Object { number: 7, seed: 0, length: 0, written: Instant::now() });
        population
    }

    #[test]
    fn an_object_is_read_by_many_or_changed_by_one() {
        let (mut population, random) = (with_one_object(None), &mut fastrand::Rng::with_seed(1));
        for (slot, _) in [population.begin_read(random), population.begin_read(random)].map(Option::unwrap) {
            assert!(population.take(random).is_none());
            population.end_read(slot);
        }
        assert_eq!(population.take(random).unwrap().number, 7);
        assert!(population.begin_read(random).is_none());
    }

    #[test]
    fn an_object_about_to_expire_is_not_read() {
        let read = |seconds| {
            with_one_object(Some(Duration::from_secs(seconds))).begin_read(&mut fastrand::Rng::with_seed(1))
        };
        assert!(read(1).is_none() && read(3600).is_some());
    }
}
