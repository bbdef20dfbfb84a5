//! Particular turns of events, on simulated disks.

use std::time::Duration;

use apus_catalog::{Catalog, CopyState, DataFolder, Embedded, Error, Intent, Outcome};
use apus_volume::fs::simulated::{Crash, Faults};
use futures_util::future::join_all;
use tokio::time::{Instant, sleep};

use super::{OWNER, Rig, becomes_whole};
use crate::steps::{attempt, bytes, get, keys, put, wins};

fn holders(catalog: &Embedded) -> Vec<String> {
    let in_step = catalog.log_status().unwrap().copies.into_iter().filter(|it| it.state == CopyState::InStep);
    in_step.map(|copy| copy.folder.display().to_string()).collect()
}

async fn put_many(catalog: &Embedded, count: usize) {
    for number in 0..count {
        put(catalog, format!("row{}", number % 10), number.to_string()).await;
        sleep(Duration::from_millis(200)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_commit_waits_for_two_of_three_disks_and_the_third_shows_as_behind() {
    let (rig, catalog) = Rig::new(1, 3).await;
    rig.machine.set_faults(&rig.disks[1], Faults { hung: true, ..Faults::default() });
    let began = Instant::now();
    put(&catalog, "a", "1").await;
    assert_eq!(began.elapsed(), Duration::ZERO);
    sleep(Duration::from_secs(1)).await;
    assert_eq!(catalog.log_status().unwrap().copies[1].state, CopyState::Behind);
}

#[tokio::test(start_paused = true)]
async fn a_fourth_disk_takes_the_place_of_one_that_fails_or_is_drained() {
    let (rig, catalog) = Rig::new(1, 5).await;
    rig.machine.set_faults(&rig.disks[1], Faults { error_share: 1.0, ..Faults::default() });
    becomes_whole(&catalog).await;
    assert_eq!(holders(&catalog), ["/disk-0", "/disk-2", "/disk-3"]);
    let folders =
        rig.disks.iter().map(|path| DataFolder { path: path.clone(), is_leaving: path.ends_with("disk-2") });
    catalog.use_folders(OWNER, folders.collect());
    becomes_whole(&catalog).await;
    assert_eq!(holders(&catalog), ["/disk-0", "/disk-3", "/disk-4"]);
    assert_eq!(rig.files(2, "log"), []);
}

#[tokio::test(start_paused = true)]
async fn one_of_three_copies_starts_only_if_it_took_part_in_every_commit() {
    let (mut rig, catalog) = Rig::new(1, 3).await;
    put(&catalog, "a", "1").await;
    let refusal = rig.start_on(&[2]).await.err().unwrap().to_string();
    assert!(refusal.contains("too few copies") && refusal.contains("apus salvage"), "{refusal}");
    assert_eq!(get(&rig.start_on(&[0]).await.unwrap(), "a").await, Some(bytes("1")));
    // What may be incomplete is there for salvage, and says so.
    rig.mount(&[2]);
    assert!(rig.open(Intent::Remains).await.unwrap().rollback().is_some());
}

#[tokio::test(start_paused = true)]
async fn a_disk_that_went_on_alone_is_set_aside_and_never_merged() {
    for returns_while_running in [false, true] {
        let (mut rig, _) = Rig::new(1, 2).await;
        put(&rig.start_on(&[0]).await.unwrap(), "first", "").await;
        let mut catalog = rig.start_on(&[1]).await.unwrap();
        put_many(&catalog, 1).await;
        put_many(&catalog, 1).await;
        assert_eq!(catalog.rollback(), None);
        if returns_while_running {
            rig.mount(&[0, 1]);
        } else {
            catalog = rig.start_on(&[0, 1]).await.unwrap();
        }
        becomes_whole(&catalog).await;
        assert_eq!(keys(&catalog, "").await, [bytes("row0")]);
        assert_eq!(catalog.log_status().unwrap().set_aside, [rig.disks[0].join("catalog-log-set-aside-1")]);
        assert!(catalog.rollback().is_some() && rig.start_on(&[0, 1]).await.unwrap().rollback().is_some());
    }
}

#[tokio::test(start_paused = true)]
async fn a_start_that_has_seen_later_commits_does_not_go_on_without_their_disk() {
    let mut refusals = 0;
    for seed in 0..20 {
        let (mut rig, _) = Rig::new(seed, 2).await;
        let catalog = rig.start_on(&[1]).await.unwrap();
        // Large, so that a garbled bit is likely to be in its frame.
        put(&catalog, "large", "a".repeat(40_000)).await;
        put_many(&catalog, 5).await;
        rig.machine.crash(Crash::PowerCut);
        assert!(rig.machine.lose_file(&rig.disks[1].join("catalog/rows")));
        rig.mount(&[0, 1]);
        rig.machine.set_faults(&rig.disks[1], Faults { garbled_read_share: 0.8, ..Faults::default() });
        let refusal = rig.open(Intent::Existing).await.err();
        if refusal.is_some_and(|it| it.to_string().contains("on a disk that is failing")) {
            refusals += 1;
            let catalog = rig.start_on(&[0, 1]).await.unwrap();
            assert_eq!((get(&catalog, "row4").await, catalog.rollback()), (Some(bytes("4")), None));
        }
    }
    assert!(refusals > 0, "no seed garbled a frame that it had shown");
}

#[tokio::test(start_paused = true)]
async fn a_disk_that_was_only_away_comes_back_without_a_word() {
    let (mut rig, _) = Rig::new(1, 2).await;
    let catalog = rig.start_on(&[1]).await.unwrap();
    put_many(&catalog, 100).await;
    rig.mount(&[0, 1]);
    becomes_whole(&catalog).await;
    assert_eq!((catalog.rollback(), catalog.log_status().unwrap().set_aside), (None, vec![]));
    assert_eq!(get(&rig.start_on(&[0]).await.unwrap(), "row9").await, Some(bytes("99")));
}

#[tokio::test(start_paused = true)]
async fn the_log_keeps_two_checkpoints_and_uses_its_files_again() {
    let (mut rig, catalog) = Rig::new(1, 1).await;
    put_many(&catalog, 500).await;
    assert_eq!(rig.files(0, "checkpoint").len(), 2);
    assert!(rig.machine.used_bytes(&rig.disks[0]) < 300 << 10, "{:#?}", rig.machine.files(&rig.disks[0]));

    // With the index and the newer checkpoint gone bad, the older is enough.
    let number = |(path, _): &(std::path::PathBuf, u64)| {
        path.to_string_lossy().split(['-', '.']).nth(3).unwrap().parse::<u64>().unwrap()
    };
    let (newer, _) = rig.files(0, "checkpoint").into_iter().max_by_key(number).unwrap();
    rig.machine.crash(Crash::PowerCut);
    assert!(
        rig.machine.flip_bit(&newer, 900) && rig.machine.flip_bit(&rig.disks[0].join("catalog/rows"), 900)
    );
    let catalog = rig.start_on(&[0]).await.unwrap();
    assert_eq!((get(&catalog, "row9").await, catalog.rollback()), (Some(bytes("499")), None));
}

#[tokio::test(start_paused = true)]
async fn rot_in_a_checkpoint_or_a_frame_is_found_and_mended() {
    for extension in ["checkpoint", "log"] {
        let (mut rig, catalog) = Rig::new(1, 2).await;
        put_many(&catalog, 3).await;
        for (file, bytes) in rig.files(1, extension) {
            (0..bytes / 4096).for_each(|page| assert!(rig.machine.flip_bit(&file, page * 4096 * 8 + 400)));
        }
        sleep(Duration::from_secs(20)).await;
        assert_eq!(catalog.audit_log().await.unwrap(), [""; 0]);
        assert_eq!(keys(&rig.start_on(&[1]).await.unwrap(), "").await.len(), 3);
    }
}

#[tokio::test(start_paused = true)]
async fn an_only_log_that_lost_acknowledged_frames_says_so() {
    let (mut rig, catalog) = Rig::new(1, 1).await;
    for key in ["kept", "rotten", "later", "last"] {
        put(&catalog, key, "").await;
    }
    rig.machine.crash(Crash::Kill);
    for (file, _) in rig.files(0, "log") {
        let place = rig.machine.contents(&file).unwrap().windows(6).position(|window| window == b"rotten");
        place.inspect(|&place| assert!(rig.machine.flip_bit(&file, place as u64 * 8)));
    }
    rig.machine.lose_file(&rig.disks[0].join("catalog/witness"));
    let catalog = rig.start_on(&[0]).await.unwrap();
    assert!(catalog.rollback().is_some());
    assert_eq!(keys(&catalog, "").await, [bytes("kept")]);
}

#[tokio::test(start_paused = true)]
async fn an_only_disk_that_hangs_fails_calls_until_it_answers() {
    let (rig, catalog) = Rig::new(1, 1).await;
    rig.machine.set_faults(&rig.disks[0], Faults { hung: true, ..Faults::default() });
    let write = async || attempt(&catalog, |t| t.put(bytes("a"), bytes("1"))).await;
    assert!(matches!(write().await, Err(Error::UnknownOutcome(_))));
    assert!(matches!(write().await, Err(Error::Unavailable(_))));
    rig.machine.set_faults(&rig.disks[0], Faults::default());
    sleep(Duration::from_secs(1)).await;
    assert_eq!(write().await.unwrap(), Outcome::Committed);
}

#[tokio::test(start_paused = true)]
async fn transactions_are_judged_over_batches_that_are_still_being_flushed() {
    let (rig, catalog) = Rig::new(1, 1).await;
    rig.machine.set_faults(&rig.disks[0], Faults { hung: true, ..Faults::default() });
    let (catalog, large) = (&catalog, || vec![0; 300 << 10].into());
    let claims = (0..4).map(|number| async move {
        sleep(Duration::from_millis(number)).await;
        wins(catalog, |t| {
            t.check_empty(apus_catalog::Range::prefix(b"claim"), bytes("parent"));
            t.put(bytes(format!("claim{number}")), large());
        })
        .await
    });
    let resume = async {
        sleep(Duration::from_millis(100)).await;
        assert_eq!(keys(catalog, "").await, [""; 0]);
        rig.machine.set_faults(&rig.disks[0], Faults::default());
    };
    assert_eq!(tokio::join!(join_all(claims), resume).0, [true, false, false, false]);
}

#[tokio::test(start_paused = true)]
async fn one_disk_whose_flushes_fail_for_a_while_loses_no_commit_to_a_later_power_cut() {
    for seed in 0..40 {
        let (mut rig, mut catalog) = Rig::new(seed, 1).await;
        let (mut random, mut acknowledged) = (fastrand::Rng::with_seed(seed), Vec::new());
        for key in (0..16).map(|number| bytes(format!("{number:02}"))) {
            let flush_error_share = [0.0, 0.1, 0.4, 1.0][random.usize(..4)];
            let delay_max = Duration::from_millis(5);
            rig.machine
                .set_faults(&rig.disks[0], Faults { flush_error_share, delay_max, ..Faults::default() });
            if random.u8(..8) == 0 {
                catalog = rig.start_on(&[0]).await.unwrap();
            }
            if attempt(&catalog, |t| t.put(key.clone(), bytes(""))).await.is_ok() {
                acknowledged.push(key);
            }
            sleep(Duration::from_millis(random.u64(..1500))).await;
        }
        rig.machine.crash(Crash::PowerCut);
        let catalog = rig.start_on(&[0]).await.unwrap();
        let kept = keys(&catalog, "").await;
        assert!(acknowledged.iter().all(|key| kept.contains(key)), "seed {seed} kept only {kept:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_frame_whose_flush_failed_is_written_again_though_the_index_has_it() {
    for seed in 0..60 {
        let (mut rig, catalog) = Rig::new(seed, 1).await;
        put(&catalog, "before", "").await;
        rig.machine.set_faults(&rig.disks[0], Faults { flush_error_share: 0.6, ..Faults::default() });
        let _ = attempt(&catalog, |t| t.put(bytes("unsure"), bytes(""))).await;
        // The second start follows one that may have failed half-way.
        let _ = rig.open(Intent::Existing).await;
        let catalog = rig.start_on(&[0]).await.unwrap();
        becomes_whole(&catalog).await;
        put(&catalog, "after", "").await;

        rig.machine.crash(Crash::PowerCut);
        for (file, _) in rig.machine.files(&rig.disks[0]).iter().filter(|(file, _)| file.ends_with("rows")) {
            assert!(rig.machine.lose_file(file));
        }
        let catalog = rig.start_on(&[0]).await.unwrap();
        assert_eq!((get(&catalog, "after").await, catalog.rollback()), (Some(bytes("")), None), "{seed}");
    }
}
