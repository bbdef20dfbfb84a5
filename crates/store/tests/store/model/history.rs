//! Finds an order of the requests on one name that explains every answer: linearizability.

use std::collections::BTreeSet;
use std::time::Duration;

use super::reference::{Change, Fact, Name};

/// Simulated time, and then a count that orders what happens at one instant.
pub type Moment = (Duration, u64);

/// One request, as far as it concerns one name. It takes effect at one moment of its life.
#[derive(Clone, Debug)]
pub struct Step {
    pub began: Moment,
    pub ended: Moment,
    pub facts: Vec<Fact>,
    /// It made one of these, if there are any.
    pub changes: Vec<Change>,
    /// With an unknown outcome it may not have happened at all.
    pub certain: bool,
    /// The latest second that any clock had shown by its end.
    pub now: u64,
}

/// On failure, says how far the best order got.
pub fn explain(steps: &[Step]) -> Result<(), String> {
    let mut steps: Vec<&Step> = steps.iter().collect();
    steps.sort_by_key(|step| step.ended);
    let start = ((0..steps.len()).collect::<Vec<_>>(), Name::default());
    let (mut furthest, mut stack, mut visited) = (start.clone(), vec![start], BTreeSet::new());

    while let Some((left, name)) = stack.pop() {
        let Some(&due) = left.first() else { return Ok(()) };
        if !visited.insert((left.clone(), name.clone())) {
            continue;
        }
        if due > furthest.0[0] {
            furthest = (left.clone(), name.clone());
        }
        stack.extend(name.after_expiry(steps[due].now).map(|next| (left.clone(), next)));
        // The step that ends first is pushed last, so that the likeliest order is tried first.
        for &index in left.iter().rev().filter(|&&index| steps[index].began < steps[due].ended) {
            let step = steps[index];
            let rest = || left.iter().copied().filter(|&other| other != index).collect::<Vec<_>>();
            let allowed = step.facts.iter().all(|fact| name.allows(fact, step.now));
            if (allowed && step.changes.is_empty()) || (!step.certain && index == due) {
                stack.push((rest(), name.clone()));
            }
            if allowed {
                stack.extend(
                    step.changes.iter().flat_map(|&it| name.after(it, step.now)).map(|next| (rest(), next)),
                );
            }
        }
    }

    let (left, name) = furthest;
    let before: Vec<_> = steps[..left[0]].iter().map(|step| format!("  {step:?}")).collect();
    let recent = before[before.len().saturating_sub(12)..].join("\n");
    Err(format!("nothing explains\n  {:?}\nThe name may hold\n  {name:?}\nafter\n{recent}", steps[left[0]]))
}

mod tests {
    use std::time::Duration;

    use apus_store::NullWrites;

    use super::{Step, explain};
    use crate::model::reference::{Change, Fact, Item};

    const ITEM: Item =
        Item { upload: Some(1), edit: 0, expires: None, versioned: false, marked_null: false, id: None };

    fn read(began: u64, ended: u64, seen: Option<Item>) -> Step {
        let [began, ended] = [began, ended].map(|count| (Duration::ZERO, count));
        Step { began, ended, facts: vec![Fact::Current(seen)], changes: Vec::new(), certain: true, now: 0 }
    }

    fn write(began: u64, ended: u64, certain: bool) -> Step {
        Step {
            facts: Vec::new(),
            changes: vec![Change::Write(ITEM, NullWrites::Keep)],
            certain,
            ..read(began, ended, None)
        }
    }

    #[test]
    fn only_a_write_in_doubt_may_be_lost() {
        assert!(explain(&[write(1, 2, true), read(3, 4, None)]).is_err());
        assert!(explain(&[write(1, 2, false), read(3, 4, None)]).is_ok());
        assert!(explain(&[write(1, 2, false), read(3, 4, Some(ITEM))]).is_ok());
    }

    #[test]
    fn reads_during_a_write_never_go_back() {
        assert!(explain(&[write(1, 9, true), read(2, 3, None), read(4, 5, Some(ITEM))]).is_ok());
        assert!(explain(&[write(1, 9, true), read(2, 3, Some(ITEM)), read(4, 5, None)]).is_err());
    }
}
