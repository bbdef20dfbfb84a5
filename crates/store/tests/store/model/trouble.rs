//! Causes the plan's faults, several at a time, and ends them.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::time::Duration;

use apus_store::Clock;
use apus_volume::fs::simulated::{Crash, Faults, Machine};
use fastrand::Rng;
use futures_util::future::join;
use tokio::time::{Instant, sleep};

use super::plan::{DISK_BYTES, GRACE, Trouble};
use super::site::{Changes, Site};
use crate::world::{CatalogFaults, Cut, LATE_COMMIT_MAX};

const RELENTLESS_MAX: Duration = Duration::from_mins(5);

/// Never returns.
pub async fn cause(site: &Site, random: Rng) {
    let (random, began) = (RefCell::new(random), Instant::now());
    let one_after_another = async || loop {
        let mut random = random.borrow_mut().fork();
        // Kills can come faster than a node starts, so they thin out in a run that drags on.
        if let Some(overtime) = began.elapsed().checked_sub(RELENTLESS_MAX) {
            sleep(overtime / 4).await;
        }
        sleep(site.plan.think_max.mul_f64(3.0 * random.f64()) + 4 * site.plan.delay_max).await;
        match random.choice(&site.plan.troubles) {
            Some(&trouble) => strike(site, trouble, &mut random).await,
            None => std::future::pending().await,
        }
    };
    join(one_after_another(), one_after_another()).await;
}

/// Mends what can be mended, and cuts the power everywhere, so that only what is durable gets judged.
pub async fn end(site: &Site) {
    tracing::info!("the trouble ends");
    site.network.mend();
    site.stall_share.set(0.0);
    // A clock that is a grace period ahead makes its sweeper give up the others' uploads.
    let foremost = site.hosts.iter().map(|host| host.node.borrow().clock.now()).max().unwrap();
    for host in &site.hosts {
        site.soothe(host);
        let node = host.node.borrow();
        node.clock.jump(foremost.since(node.clock.now()).as_secs() as i64);
        node.machine.crash(Crash::PowerCut);
    }
    sleep(LATE_COMMIT_MAX).await;
}

async fn strike(site: &Site, trouble: Trouble, random: &mut Rng) {
    let index = random.usize(..site.hosts.len());
    let host = &site.hosts[index];
    let (machine, disks, clock) = {
        let node = host.node.borrow();
        (node.machine.clone(), node.disks.clone(), node.clock.clone())
    };
    let failing = site.log.as_ref().map_or(disks.clone(), |log| vec![log.victim.clone()]);
    let disk = random.choice(&failing);
    // Most spells are short, and some outlast every timer.
    let spell = (2 * GRACE).mul_f64(random.f64().powi(3)) + Duration::from_millis(10);
    let share = [0.1, 0.4, 1.0][random.usize(..3)];
    tracing::info!(?trouble, host = index, ?disk, ?spell, share);

    let on_disk = async |faults| {
        let Some(disk) = disk else { return };
        machine.set_faults(disk, faults);
        sleep(spell).await;
        machine.set_faults(disk, site.sound_disk());
    };
    let on_catalog = async |faults| {
        let Some(session) = host.session() else { return };
        session.run.catalog.set_faults(faults);
        sleep(spell).await;
        session.run.catalog.set_faults(site.sound_catalog());
    };
    let restarted_with = async |changes| {
        let _back = Undo(|| {
            host.changes.take();
            machine.crash(Crash::Kill);
        });
        host.changes.set(changes);
        machine.crash(Crash::Kill);
        sleep(spell + Duration::from_secs(1)).await;
    };
    let (sound, catalog) = (site.sound_disk(), site.sound_catalog());
    match trouble {
        Trouble::Kill | Trouble::PowerCut => {
            let crash = if trouble == Trouble::Kill { Crash::Kill } else { Crash::PowerCut };
            machine.crash_after(random.u32(..60), crash);
            sleep(spell).await;
        }
        Trouble::DiskErrors => on_disk(Faults { error_share: share, ..sound }).await,
        Trouble::FailedFlushes => on_disk(Faults { flush_error_share: share, ..sound }).await,
        Trouble::HungDisk => on_disk(Faults { hung: true, ..sound }).await,
        Trouble::Unmount => on_disk(Faults { unmounted: true, ..sound }).await,
        Trouble::GarbledReads => on_disk(Faults { garbled_read_share: share, ..sound }).await,
        Trouble::FullDisk => {
            let used_bytes = disk.map_or(0, |disk| machine.used_bytes(disk));
            // Nothing is left, or a little more than one of the reserves.
            let left_bytes = DISK_BYTES / 16 * random.u64(..3) + random.u64(..20_000);
            on_disk(Faults { ballast_bytes: DISK_BYTES.saturating_sub(used_bytes + left_bytes), ..sound })
                .await;
        }
        Trouble::FlippedBit | Trouble::LostFile | Trouble::ReplacedDisk => {
            harm(site, trouble, random);
            sleep(spell).await;
        }
        Trouble::DeadDisk => {
            let Some(log) = site.log.as_ref().filter(|log| log.can_spare_victim) else {
                return sleep(spell).await;
            };
            let _blank = Undo(|| machine.replace_disk(&log.victim));
            let ends = [Faults { error_share: 1.0, ..sound }, Faults { hung: true, ..sound }, sound];
            machine.replace_disk(&log.victim);
            on_disk(ends[random.usize(..ends.len())]).await;
        }
        Trouble::CatalogOutage => on_catalog(CatalogFaults { unavailable_share: share, ..catalog }).await,
        Trouble::LostAnswers => on_catalog(CatalogFaults { unknown_share: share / 2.0, ..catalog }).await,
        Trouble::Stalls => {
            on_catalog(CatalogFaults { stall_share: share / 4.0, stall_max: 3 * GRACE, ..catalog }).await;
        }
        Trouble::Pause => {
            let Some(session) = host.session() else { return };
            session.run.catalog.pause(spell);
            failing.iter().for_each(|disk| machine.set_faults(disk, Faults { hung: true, ..sound }));
            sleep(spell).await;
            site.soothe(host);
        }
        Trouble::ClockJump => {
            let seconds = [2, 20, 1000][random.usize(..3)] * if random.bool() { 1 } else { -1 };
            let _back = Undo(|| clock.jump(-seconds));
            clock.jump(seconds);
            sleep(spell).await;
        }
        Trouble::OtherCopies => {
            let copies = Some(random.u8(1..=site.plan.disks() as u8));
            restarted_with(Changes { copies, folders: None }).await;
        }
        Trouble::FewerFolders => {
            let folders = (disks.len() > 1).then(|| random.usize(1..disks.len()));
            restarted_with(Changes { copies: None, folders }).await;
        }
        Trouble::Partition => {
            let cut = [Cut::Silent, Cut::Refusing, Cut::Slow(GRACE)][random.usize(..3)];
            for other in site.hosts.iter().filter(|other| other.address != host.address) {
                let ways = [(&host.address, &other.address), (&other.address, &host.address)];
                for (from, to) in ways.into_iter().filter(|_| random.f64() < 2.0 * share) {
                    site.network.cut(from, to, cut);
                }
            }
            // The catalog may lie on either side.
            on_catalog(CatalogFaults { unavailable_share: f64::from(random.u8(..2)), ..catalog }).await;
            site.network.mend();
        }
    }
}

/// Runs even if the spell is cut short.
struct Undo<F: Fn()>(F);

impl<F: Fn()> Drop for Undo<F> {
    fn drop(&mut self) {
        self.0();
    }
}

pub fn volume_files(machine: &Machine, disk: &Path) -> Vec<(PathBuf, u64)> {
    let mut files = machine.files(disk);
    files.retain(|(path, _)| path.extension().is_some_and(|extension| extension == "vol"));
    files
}

pub fn is_shard(file: &Path) -> bool {
    let name = file.file_stem().unwrap().to_str().unwrap();
    name.split_once('-')
        .and_then(|(_, id)| id.parse().ok())
        .is_some_and(apus_blobs::erasure::may_name_a_shard)
}

/// Destroys stored bytes, always on the same disk, and those of shards on one more.
fn harm(site: &Site, trouble: Trouble, random: &mut Rng) {
    let node = site.hosts[0].node.borrow();
    let (machine, disk) = (&node.machine, site.log.as_ref().map_or(&node.disks[0], |log| &log.victim));
    let can_spare = site.log.as_ref().map_or(site.plan.disks() > 1, |log| log.can_spare_victim);
    // A node whose only disk is blank rightly refuses to start.
    if trouble == Trouble::ReplacedDisk && can_spare {
        machine.crash(Crash::PowerCut);
        return machine.replace_disk(disk);
    }
    let mut files = volume_files(machine, disk);
    if let Some(log) = site.log.as_ref().filter(|_| random.bool()) {
        files = log.expendable_files(site);
    }
    if site.plan.codes && *disk != node.disks[1] {
        files.extend(volume_files(machine, &node.disks[1]).into_iter().filter(|(file, _)| is_shard(file)));
    }
    files.retain(|(_, bytes)| *bytes > 0);
    let Some((file, _)) = random.choice(&files) else { return };
    // A shard's volume is hit on both disks at once.
    let volume_of = |file: &Path| file.file_name().unwrap().as_encoded_bytes().get(..16).map(<[u8]>::to_vec);
    let is_hit = |other: &Path| other == file || (is_shard(file) && volume_of(other) == volume_of(file));
    for (file, bytes) in files.iter().filter(|(other, _)| is_hit(other)) {
        spoil(machine, (file, *bytes), trouble, random);
    }
}

fn spoil(machine: &Machine, (file, bytes): (&Path, u64), trouble: Trouble, random: &mut Rng) {
    // Records lie at the start of a page, and padding follows.
    let offset = (random.u64(..bytes) / 4096 * 4096 + random.u64(..600)).min(bytes - 1);
    match (trouble, random.bool()) {
        (Trouble::FlippedBit, _) => machine.flip_bit(file, offset * 8 + random.u64(..8)),
        (_, true) => machine.truncate(file, offset),
        (_, false) => machine.lose_file(file),
    };
}
