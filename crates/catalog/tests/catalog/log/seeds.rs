//! One disk after another fails in some way, among crashes, while writers go on.

use std::cell::RefCell;
use std::time::Duration;

use apus_catalog::{Catalog, Embedded, Error, Intent, Outcome};
use apus_volume::fs::simulated::{Crash, Faults};
use fastrand::Rng;
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use super::{DISK_BYTES, Rig, becomes_whole, label, offer};
use crate::steps::{attempt, bytes};

const WRITERS: usize = 3;
const VICTIMS: usize = 3;

/// The least and the most that a writer's count can be.
type Bounds = RefCell<(i64, i64)>;

/// Each commit raises the writer's row and its counter by one, and leaves a row of some size behind.
async fn write(catalog: &Embedded, writer: usize, bounds: &Bounds, mut random: Rng) {
    let key = bytes(format!("count{writer}"));
    loop {
        sleep(Duration::from_millis(random.u64(..60))).await;
        let Ok(Some(row)) = catalog.get(std::slice::from_ref(&key)).await.map(|mut rows| rows.pop()) else {
            continue;
        };
        let count = row.as_ref().map_or(0, |row| str::from_utf8(row).unwrap().parse().unwrap());
        let (least, most) = *bounds.borrow();
        assert!((least..=most).contains(&count), "writer {writer} reads {count}, not {least} to {most}");
        bounds.replace((count, most.max(count + 1)));
        let outcome = attempt(catalog, |t| {
            t.check(key.clone(), row);
            t.put(key.clone(), bytes((count + 1).to_string()));
            t.add(key.clone(), [1, 0, 0]);
            t.put(bytes(format!("filler{}", random.u8(..20))), vec![1; random.usize(..6000)].into());
        });
        match outcome.await {
            Ok(Outcome::Committed) => bounds.borrow_mut().0 = count + 1,
            Ok(Outcome::Conflict) => assert!(count < most, "writer {writer} conflicts with nobody"),
            Err(error) => assert!(!matches!(error, Error::Unusable(_)), "{error}"),
        }
    }
}

fn strike(rig: &Rig, victim: usize, random: &mut Rng) {
    let (machine, disk, sound) = (&rig.machine, &rig.disks[victim], sound(random));
    let share = [0.05, 0.3, 1.0][random.usize(..3)];
    let ballast_bytes = DISK_BYTES.saturating_sub(machine.used_bytes(disk) + random.u64(..100_000));
    let mut files = machine.files(disk);
    files.retain(|(path, bytes)| *bytes > 0 && !path.ends_with("apus-disk"));
    // Stored bytes are lost only where there is another disk.
    match (random.usize(..if rig.disks.len() > 1 { 12 } else { 8 }), random.choice(files)) {
        (0, _) => machine.set_faults(disk, Faults { error_share: share, ..sound }),
        (1, _) => machine.set_faults(disk, Faults { flush_error_share: share, ..sound }),
        (2, _) => machine.set_faults(disk, Faults { garbled_read_share: share, ..sound }),
        (3, _) => machine.set_faults(disk, Faults { hung: true, ..sound }),
        (4, _) => machine.set_faults(disk, Faults { unmounted: true, ..sound }),
        (5, _) => machine.set_faults(disk, Faults { ballast_bytes, ..sound }),
        (6 | 7, _) => machine.set_faults(disk, sound),
        (8, Some((file, bytes))) => {
            _ = machine.flip_bit(&file, random.u64(..bytes) / 4096 * 4096 * 8 + random.u64(..800))
        }
        (9, Some((file, bytes))) => _ = machine.truncate(&file, random.u64(..bytes)),
        (10, Some((file, _))) => _ = machine.lose_file(&file),
        _ => machine.replace_disk(disk),
    }
}

fn sound(random: &mut Rng) -> Faults {
    Faults { delay_max: Duration::from_millis([0, 20, 200][random.usize(..3)]), ..Faults::default() }
}

/// Runs processes, one after another, until one has lasted for `spell`.
async fn live(rig: &mut Rig, bounds: &[Bounds], victim: usize, random: &mut Rng) {
    let crash = [Crash::Kill, Crash::PowerCut][random.usize(..2)];
    let (calls, spell) = (random.u32(..1000) >> random.u8(..5), Duration::from_millis(random.u64(..5000)));
    let machine = rig.machine.clone();
    let (opened, ()) =
        tokio::join!(biased; rig.open(Intent::Existing), async { machine.crash_after(calls, crash) });
    if let Ok(catalog) = &opened {
        assert!(catalog.rollback().is_none() || !rig.process.is_alive(), "{:?}", catalog.rollback());
        let writers =
            bounds.iter().enumerate().map(|(writer, bounds)| write(catalog, writer, bounds, random.fork()));
        let writers = join_all(Vec::from_iter(writers));
        let trouble = async {
            let _ = timeout(Duration::ZERO, offer(catalog, &rig.disks)).await;
            for _ in 0..2 {
                sleep(spell.mul_f64(random.f64())).await;
                strike(rig, victim, random);
            }
            sleep(spell).await;
        };
        tokio::select! { biased; () = rig.process.died() => {}, () = trouble => {}, _ = writers => {} }
    }
    machine.crash(crash);
}

async fn run(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let (mut rig, _) = Rig::new(seed, random.usize(1..=4)).await;
    let bounds: [Bounds; WRITERS] = Default::default();
    for _ in 0..VICTIMS {
        let victim = random.usize(..rig.disks.len());
        for _ in 0..random.usize(1..5) {
            live(&mut rig, &bounds, victim, &mut random).await;
            if random.bool() {
                strike(&rig, victim, &mut random);
            }
        }
        // Whatever state that disk is in, the others are enough.
        if rig.disks.len() > 1 {
            rig.open(Intent::Existing).await.expect("the other disks are enough");
        }
        rig.machine.crash(Crash::PowerCut);
        rig.disks.iter().for_each(|disk| rig.machine.set_faults(disk, sound(&mut random)));
        let catalog = rig.open(Intent::Existing).await.unwrap();
        label(rig.process.clone(), &rig.disks[victim]).await.unwrap();
        offer(&catalog, &rig.disks).await;
        while !catalog.audit_log().await.unwrap().is_empty() || !catalog.log_status().unwrap().is_whole() {
            becomes_whole(&catalog).await;
        }
        assert_eq!(catalog.rollback(), None);
        for (writer, bounds) in bounds.iter().enumerate() {
            let key = format!("count{writer}");
            let count = crate::steps::get(&catalog, &key)
                .await
                .map_or(0, |row| str::from_utf8(&row).unwrap().parse().unwrap());
            let (least, most) = bounds.replace((count, count));
            assert!((least..=most).contains(&count), "writer {writer} has {count}, not {least} to {most}");
            assert_eq!(crate::steps::counter(&catalog, &key).await, [count, 0, 0]);
        }
    }
}

fn run_on_a_paused_clock(seed: u64) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.unwrap().block_on(async { timeout(Duration::from_secs(5000), run(seed)).await.unwrap() });
}

/// `SEEDS=0..10000` chooses the seeds.
#[test]
fn no_seed_loses_a_commit_to_one_disk_after_another() {
    let chosen = std::env::var("SEEDS").unwrap_or("0..30".into());
    let (start, end) = chosen.split_once("..").expect("SEEDS is a range such as 0..10000");
    let failed = Vec::from_iter((start.parse().unwrap()..end.parse().unwrap()).filter(|&seed| {
        let outcome = std::panic::catch_unwind(|| run_on_a_paused_clock(seed));
        outcome.inspect_err(|_| eprintln!("seed {seed} failed")).is_err()
    }));
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

#[test]
fn a_start_goes_on_without_a_disk_that_shows_a_frame_and_then_garbles_it() {
    run_on_a_paused_clock(901);
}
