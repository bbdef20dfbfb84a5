//! Making one list of runs out of several files.

use std::collections::{BTreeSet, HashMap};

use super::Run;
use crate::progress::announce;
use crate::results::find_limit;

/// Runs of the same work against the same endpoint add up if they overlap in time, or if `together` says that
/// they did whatever the clocks say. Otherwise they stay apart, named for their files.
pub fn merge(files: Vec<(String, Vec<Run>)>, together: bool) -> Vec<Run> {
    let mut merged: Vec<(String, Run)> = Vec::new();
    let mut alike: HashMap<_, Vec<usize>> = HashMap::new();
    let mut seen = BTreeSet::new();
    for (file, runs) in files {
        for run in runs {
            let hosts: Vec<_> = run.machines.iter().map(|machine| machine.host.clone()).collect();
            if !seen.insert((run.started.to_bits(), hosts)) {
                announce(&format!("{file} repeats a run, which is counted once."));
                continue;
            }
            let work = (run.workload.clone(), run.stage.clone(), run.endpoint.clone(), run.sweep, run.round);
            let places = alike.entry(work).or_default();
            match places.iter().find(|place| together || overlap(&merged[**place].1, &run)) {
                Some(place) => add_machine(&mut merged[*place].1, run, together),
                None => {
                    places.push(merged.len());
                    merged.push((file.clone(), run));
                }
            }
        }
    }

    let repeated = alike.into_values().filter(|places| places.len() > 1).flatten();
    let apart: BTreeSet<_> = repeated.map(|place| merged[place].0.clone()).collect();
    if !apart.is_empty() {
        announce("Runs that didn't overlap in time are shown side by side; --merge adds them up.");
    }
    let named = |(file, mut run): (String, Run)| {
        if apart.contains(&file) {
            run.endpoint = format!("{} ({file})", run.endpoint);
        }
        run
    };
    merged.into_iter().map(named).collect()
}

fn overlap(one: &Run, other: &Run) -> bool {
    one.started < other.started + other.whole_seconds() && other.started < one.started + one.whole_seconds()
}

/// The measured time runs from the first start to the last end, so a poor overlap never flatters the rate.
fn add_machine(run: &mut Run, mut other: Run, together: bool) {
    if together {
        other.started = run.started;
    } else if other.started < run.started {
        std::mem::swap(run, &mut other);
    }
    let lag = other.started - run.started;
    let end = run.whole_seconds().max(lag + other.whole_seconds());
    run.warm_up.seconds = run.warm_up.seconds.min(other.warm_up.seconds.saturating_add(lag as u64));
    run.seconds = end - run.warm_up.seconds as f64;
    run.add_requests(&other);
    run.add_timeline(&other.timeline, lag.round() as usize);
    run.users = run.users.saturating_add(other.users);
    run.workers = run.workers.saturating_add(other.workers);
    run.target_rate = run.target_rate.zip(other.target_rate).map(|(one, other)| one + other);
    run.machines.append(&mut other.machines);
    run.derive();
    run.limit = find_limit(run);
}

#[cfg(test)]
mod tests {
    use super::merge;
    use crate::results::{Row, Run, Second};

    /// Ten seconds at 100 a second.
    fn file(name: &str, started: f64) -> (String, Vec<Run>) {
        let timeline = vec![Second { count: 100, ..Second::default() }; 10];
        let rows = vec![Row { count: 1000, ..Row::default() }];
        let mut run = Run { endpoint: "e".into(), started, seconds: 10.0, rows, timeline, ..Run::default() };
        run.derive();
        (name.into(), vec![run])
    }

    fn rates(runs: &[Run]) -> Vec<(&str, f64)> {
        runs.iter().map(|run| (run.endpoint.as_str(), run.total.per_second)).collect()
    }

    #[test]
    fn runs_add_up_over_the_time_that_they_span() {
        let runs = merge(vec![file("late", 106.0), file("early", 100.0)], false);
        assert_eq!(rates(&runs), [("e", 125.0)]);
        assert_eq!([5, 6, 9, 10].map(|second| runs[0].timeline[second].count), [100, 200, 200, 100]);
    }

    #[test]
    fn runs_at_different_times_add_up_only_when_told_to() {
        let files = || vec![file("a", 100.0), file("b", 500.0)];
        assert_eq!(rates(&merge(files(), false)), [("e (a)", 100.0), ("e (b)", 100.0)]);
        assert_eq!(rates(&merge(files(), true)), [("e", 200.0)]);
    }

    #[test]
    fn a_file_given_twice_counts_once() {
        assert_eq!(rates(&merge(vec![file("a", 100.0), file("a", 100.0)], true)), [("e", 100.0)]);
    }
}
