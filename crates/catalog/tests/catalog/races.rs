//! What every catalog does for callers that race, through different proxies where it has several.

use std::sync::Arc;

use apus_catalog::{Bytes, Catalog, Ceiling, Direction, Range};
use futures_util::future::try_join_all;

use crate::steps::{bytes, commit, counter, get, keys, put, wins};
use crate::subject::{Subject, for_every_catalog};

for_every_catalog!(
    one_of_many_creators_wins_and_the_losers_see_its_row,
    compare_and_swap_loses_no_update,
    a_put_and_its_containers_delete_never_both_win,
    nothing_commits_into_a_volume_after_it_closes,
    a_scan_never_sees_half_a_transaction,
    a_read_sees_every_write_acknowledged_before_it,
    counters_touched_in_any_order_stay_exact,
    racers_fill_a_ceiling_exactly,
);

/// Runs `racer` as `count` tasks at once, each with its number and a proxy.
async fn race<F>(
    subject: &Subject,
    count: usize,
    racer: impl Fn(usize, Arc<dyn Catalog>) -> F,
) -> Vec<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    try_join_all((0..count).map(|number| tokio::spawn(racer(number, subject.proxy(number))))).await.unwrap()
}

fn number_in(value: Option<&Bytes>) -> u32 {
    value.map_or(0, |value| u32::from_be_bytes(value[..].try_into().unwrap()))
}

async fn one_of_many_creators_wins_and_the_losers_see_its_row(subject: &Subject) {
    for round in 1..=20 {
        let results = race(subject, 20, |number, catalog| async move {
            let won = wins(&*catalog, |t| {
                t.check(bytes([round]), None);
                t.put(bytes([round]), bytes([number as u8]));
            });
            (won.await, get(&*catalog, [round]).await.unwrap())
        })
        .await;
        assert_eq!(results.iter().filter(|(won, _)| *won).count(), 1);
        let winner = results.iter().position(|(won, _)| *won).unwrap();
        assert!(results.iter().all(|(_, seen)| seen[..] == [winner as u8]));
    }
}

async fn compare_and_swap_loses_no_update(subject: &Subject) {
    race(subject, 6, |_, catalog| async move {
        let mut swaps = 0;
        while swaps < 20 {
            let old = get(&*catalog, "n").await;
            let won = wins(&*catalog, |t| {
                t.put(bytes("n"), bytes((number_in(old.as_ref()) + 1).to_be_bytes()));
                t.check(bytes("n"), old);
            });
            swaps += u32::from(won.await);
        }
    })
    .await;
    assert_eq!(number_in(get(&*subject.proxy(0), "n").await.as_ref()), 120);
}

async fn a_put_and_its_containers_delete_never_both_win(subject: &Subject) {
    for round in 1..=100 {
        put(&*subject.proxy(0), [round], "live").await;
        let won = race(subject, 2, |number, catalog| async move {
            wins(&*catalog, |t| {
                if number == usize::from(round % 2) {
                    t.check_starts_with(bytes([round]), bytes("live"));
                    t.put(bytes([round, b'/', b'o']), bytes("object"));
                } else {
                    t.check_empty(Range::prefix(&[round, b'/']), bytes([round]));
                    t.delete(bytes([round]));
                }
            })
            .await
        })
        .await;
        assert_ne!(won[0], won[1]);
        assert_ne!(keys(&*subject.proxy(0), [round]).await.len(), 1);
    }
}

async fn nothing_commits_into_a_volume_after_it_closes(subject: &Subject) {
    for volume in 1..=20 {
        put(&*subject.proxy(0), [volume], "open").await;
        let counts = race(subject, 7, |number, catalog| async move {
            if number == 6 {
                put(&*catalog, [volume], "closed").await;
                return counter(&*catalog, [volume]).await[0];
            }
            let mut appended = 0;
            while appended < 1000
                && wins(&*catalog, |t| {
                    t.check_starts_with(bytes([volume]), bytes("open"));
                    t.add(bytes([volume]), [1, 0, 0]);
                })
                .await
            {
                appended += 1;
            }
            appended
        })
        .await;
        assert_eq!(counts[..6].iter().sum::<i64>(), counts[6]);
    }
}

async fn a_scan_never_sees_half_a_transaction(subject: &Subject) {
    race(subject, 4, |number, catalog| async move {
        for round in 0..40 {
            if number < 2 {
                commit(&*catalog, |t| (1..=50).for_each(|n| t.put(bytes([n]), bytes([number as u8, round]))))
                    .await;
            } else {
                let rows = catalog.scan(Range::prefix(b""), Direction::Forward, 100).await.unwrap();
                assert!(rows.is_empty() || (rows.len() == 50 && rows.iter().all(|row| row.1 == rows[0].1)));
            }
        }
    })
    .await;
}

async fn a_read_sees_every_write_acknowledged_before_it(subject: &Subject) {
    race(subject, 8, |number, writer| {
        let reader = subject.proxy(number + 1);
        async move {
            for round in 0..50 {
                let key = [1, number as u8, round];
                // The read that races the write must not leave its absence behind in a cache.
                tokio::join!(get(&*reader, key), put(&*writer, key, "new"));
                assert_eq!(get(&*reader, key).await, Some(bytes("new")));
            }
        }
    })
    .await;
}

async fn counters_touched_in_any_order_stay_exact(subject: &Subject) {
    race(subject, 12, |number, catalog| async move {
        let mut random = fastrand::Rng::with_seed(number as u64);
        for round in 0..25 {
            let mut names = ["a", "b", "c", "d"];
            random.shuffle(&mut names);
            commit(&*catalog, |t| {
                for name in names {
                    t.add(bytes(name), [1, 2, -1]);
                    t.put(bytes(name), bytes(name));
                }
                t.raise(bytes("peak"), round * number as i64);
                if random.bool() { t.clear(bytes("scratch")) } else { t.add(bytes("scratch"), [1, 1, 1]) }
            })
            .await;
        }
    })
    .await;
    let tallies = subject.proxy(0).counters(&["a", "d", "peak"].map(bytes)).await.unwrap();
    assert_eq!(tallies, [[300, 600, -300], [300, 600, -300], [24 * 11, 0, 0]]);
}

async fn racers_fill_a_ceiling_exactly(subject: &Subject) {
    let under_ceiling = |counter: &'static str, amount| {
        move |t: &mut apus_catalog::Transaction| {
            t.add(bytes(counter), [1, amount, 0]);
            t.ceilings
                .push(Ceiling { counters: vec![bytes("a"), bytes("b")], most: [i64::MAX, 100, i64::MAX] });
        }
    };
    let won = race(subject, 60, |number, catalog| async move {
        wins(&*catalog, under_ceiling(["a", "b"][number % 2], 7)).await
    });
    assert_eq!(won.await.into_iter().filter(|won| *won).count(), 14);

    // What is already past a ceiling may still shrink.
    let catalog = subject.proxy(0);
    commit(&*catalog, |t| t.add(bytes("a"), [0, 50, 0])).await;
    assert!(!wins(&*catalog, under_ceiling("b", 1)).await);
    assert!(wins(&*catalog, under_ceiling("b", -1)).await);
    let totals = catalog.counters(&["a", "b"].map(bytes)).await.unwrap();
    assert_eq!(totals[0][1] + totals[1][1], 98 + 50 - 1);
}
