//! Spacing requests out to a rate.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::settings::{Rate, RateLimits, RateStep};

/// When each queue's next turn comes.
#[derive(Default)]
pub struct Pacer(Mutex<HashMap<String, Instant>>);

impl Pacer {
    /// Takes the next turn in a queue and says when that is. `None`, taking nothing, if it is too far off.
    pub fn take_turn(&self, queue: String, rate: Rate, limits: &RateLimits, now: Instant) -> Option<Instant> {
        let is_recent = |turn: &Instant| now.saturating_duration_since(*turn) <= limits.catch_up;
        let mut turns = self.0.lock();
        // Forgetting idle queues whenever the map would grow keeps it as small as the set of busy ones.
        if turns.len() == turns.capacity() {
            turns.retain(|_, turn| is_recent(turn));
            let busy = turns.len();
            turns.reserve(busy);
        }
        let next = turns.entry(queue).or_insert(now);
        let turn = Some(*next).filter(is_recent).unwrap_or(now);
        if turn.saturating_duration_since(now) > limits.max_wait {
            return None;
        }
        *next = turn + Duration::from_secs_f64(rate.0.recip());
        Some(turn)
    }
}

/// The rate for a container that holds `objects`.
pub fn rate_at(steps: &[RateStep], objects: u64) -> Option<Rate> {
    let below = steps.iter().filter(|step| step.objects <= objects).max_by_key(|step| step.objects)?;
    let Some(above) = steps.iter().filter(|step| step.objects > objects).min_by_key(|step| step.objects)
    else {
        return Some(below.rate);
    };
    let share = (objects - below.objects) as f64 / (above.objects - below.objects) as f64;
    Some(Rate(below.rate.0 * (1.0 - share) + above.rate.0 * share))
}

#[cfg(test)]
mod tests {
    use super::{Duration, Instant, Pacer, Rate, RateLimits, RateStep, rate_at};

    #[test]
    fn turns_are_evenly_spaced_and_an_idle_client_saves_none_up() {
        let limits = RateLimits { max_wait: Duration::from_secs(1), ..RateLimits::default() };
        let (pacer, start) = (Pacer::default(), Instant::now());
        let wait_ms = |queue: &str, at_ms| {
            let now = start + Duration::from_millis(at_ms);
            pacer.take_turn(queue.into(), Rate(2.0), &limits, now).map(|turn| (turn - now).as_millis())
        };
        assert_eq!([0; 4].map(|at| wait_ms("a", at)), [Some(0), Some(500), Some(1000), None]);
        assert_eq!(wait_ms("b", 0), Some(0));
        assert_eq!([2500; 4].map(|at| wait_ms("a", at)), [Some(0), Some(0), Some(0), Some(500)]);
        assert_eq!([60_000; 2].map(|at| wait_ms("a", at)), [Some(0), Some(500)]);
    }

    #[test]
    fn the_rate_is_interpolated_between_container_sizes() {
        let steps = [(500, 20.0), (100, 100.0), (200, 50.0)]
            .map(|(objects, rate)| RateStep { objects, rate: Rate(rate) });
        let rates = [99, 100, 150, 500, 1000].map(|objects| rate_at(&steps, objects).map(|rate| rate.0));
        assert_eq!(rates, [None, Some(100.0), Some(75.0), Some(20.0), Some(20.0)]);
    }
}
