//! What one seed tries. Each draws a few kinds of request and of trouble, as a run with all of them at
//! once would seldom get far enough to meet a rare state.

use std::time::Duration;

use apus_store::{Job, Settings};
use fastrand::Rng;

use crate::world::LATE_COMMIT_MAX;

use super::{PLAIN, VERSIONED};

pub const POLICIES: [&str; 2] = ["Policy-0", "other"];
pub const CHUNK_BYTES: usize = 1024;
pub const DISK_BYTES: u64 = 4 << 20;
pub const GRACE: Duration = Duration::from_secs(6);
/// Those that the disks can't place are refused.
const SCHEMES: [&str; 6] = ["2+2", "3+2", "4+2", "2+3", "auto", "off"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    Put,
    ConditionalPut,
    SlowPut,
    AbandonedPut,
    Copy,
    Rename,
    Multipart,
    Edit,
    Delete,
    Get,
    SlowGet,
    List,
    GetVersion,
    ListVersions,
    DeleteVersion,
    Restore,
    /// A version or a delete marker from another store.
    Arrive,
    SwitchVersioning,
    RemakeContainer,
    /// In the container that has an archive and a quota.
    RuledPut,
    RuledDelete,
    /// Any in the container that has object lock.
    Locked,
    /// A change or a delivery in the container that has a webhook.
    Notified,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    Kill,
    PowerCut,
    DiskErrors,
    FailedFlushes,
    HungDisk,
    FullDisk,
    Unmount,
    GarbledReads,
    FlippedBit,
    LostFile,
    ReplacedDisk,
    CatalogOutage,
    LostAnswers,
    Stalls,
    Pause,
    ClockJump,
    Partition,
    /// A node restarts for a while with another number of copies in its settings.
    OtherCopies,
    /// A node restarts for a while without some of its folders.
    FewerFolders,
    /// The victim fails for good, and a blank disk takes its place while the node runs.
    DeadDisk,
}

/// A lone node that runs the embedded catalog and its log, in place of a catalog that outlives it.
#[derive(Clone, Copy, Debug)]
pub struct Logged {
    pub has_catalog_disk: bool,
    /// The only disk that fails, as the log is promised to outlast one. The catalog's own comes last.
    pub victim: usize,
    pub log_bytes_min: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chore {
    Step(Job),
    /// Closes every volume, and compacts and deletes at once, whatever writers are in the middle of.
    Reclaim,
    /// Closes every volume, and takes a step of coding.
    Recode,
    /// Gives the policy one of the [`SCHEMES`], as an operator would.
    SetScheme(&'static str),
    /// Gives a container this policy.
    Move(&'static str, &'static str),
    MoveBytes,
    /// A step of encrypting what is older, or of saving the ring.
    Encrypt,
    Rotate,
}

#[derive(Debug)]
pub enum Upkeep {
    /// As in a server.
    ByItself,
    Steps(Vec<Chore>),
}

#[derive(Debug)]
pub struct Plan {
    /// How many disks each node has. One without any is a proxy.
    pub nodes: &'static [usize],
    pub logged: Option<Logged>,
    /// How far each node's clock is off from the start.
    pub skew_seconds_max: i64,
    pub clients: usize,
    pub requests_each: usize,
    pub requests: Vec<Request>,
    pub troubles: Vec<Trouble>,
    pub upkeep: Upkeep,
    pub expiring_share: f64,
    /// Which kind of archive the ruled container has.
    pub keeps_history: bool,
    pub has_lock: bool,
    pub has_webhook: bool,
    pub think_max: Duration,
    /// Of a sound disk, catalog or network.
    pub delay_max: Duration,
    /// The share of the catalog's calls that take up to a second, for as long as there is trouble.
    pub stall_share: f64,
    pub descriptors_per_disk: usize,
    /// Set if the store begins at level 1: how long the clients work before the upgrade is finished.
    pub upgrade_after: Option<Duration>,
    /// Whether closed volumes are coded at once.
    pub codes: bool,
    /// Whether containers change between two policies, which keep as many copies.
    pub moves: bool,
    /// Set if the store gets a root key: how long the clients work without one.
    pub encrypts_after: Option<Duration>,
    pub settings: Settings,
}

impl Plan {
    pub fn draw(random: &mut Rng) -> Self {
        use Request as R;
        use Trouble as T;
        const LONE: [&[usize]; 7] = [&[1], &[1], &[2], &[2], &[3], &[3], &[4]];
        const CLUSTERS: [&[usize]; 3] = [&[1, 1, 1], &[1, 1, 1, 1, 0], &[2, 1, 1, 0, 0]];
        let shapes = if random.u8(..4) == 0 { &CLUSTERS[..] } else { &LONE[..] };
        const WIDE: [&[usize]; 6] = [&[5], &[5], &[6], &[7], &[2, 2, 2], &[2, 2, 1, 0]];
        let codes = random.u8(..4) == 0;
        let shapes = if codes { &WIDE[..] } else { shapes };
        let nodes = shapes[random.usize(..shapes.len())];

        let mut requests = vec![R::Put, R::Put, R::Get];
        let optional = [
            [R::ConditionalPut, R::SlowPut, R::AbandonedPut, R::Copy, R::Multipart, R::Edit, R::Delete],
            [R::SlowGet, R::List, R::GetVersion, R::ListVersions, R::DeleteVersion, R::Restore, R::Delete],
        ];
        let optional = optional.into_iter().flatten().chain([R::SwitchVersioning, R::RemakeContainer]);
        requests.extend(optional.filter(|_| random.bool()));
        requests.extend([R::Copy, R::Copy, R::Rename].repeat([0, 0, 1, 2][random.usize(..4)]));
        let ruled = [R::RuledPut, R::RuledPut, R::RuledDelete];
        requests.extend(ruled.repeat([0, 0, 1, 6][random.usize(..4)]));

        let mut troubles = vec![T::Kill, T::PowerCut, T::CatalogOutage, T::LostAnswers, T::Stalls, T::Pause];
        troubles.extend([
            T::DiskErrors,
            T::FailedFlushes,
            T::HungDisk,
            T::FullDisk,
            T::Unmount,
            T::ClockJump,
        ]);
        troubles.extend([T::GarbledReads, T::FlippedBit, T::LostFile, T::ReplacedDisk]);
        troubles.extend([T::OtherCopies, T::FewerFolders]);
        let share = [0.0, 0.15, 0.15, 0.3, 0.3, 0.7][random.usize(..6)];
        troubles.retain(|_| random.f64() < share);
        troubles.extend((nodes.len() > 1 && share > 0.0 && random.bool()).then_some(T::Partition));

        let logged = (nodes.len() == 1 && random.u8(..3) > 0).then(|| {
            let has_catalog_disk = random.u8(..3) == 0;
            let victim = random.usize(..nodes[0] + usize::from(has_catalog_disk));
            Logged { has_catalog_disk, victim, log_bytes_min: [32 << 10, 128 << 10][random.usize(..2)] }
        });
        troubles.extend(logged.filter(|_| share > 0.0 && random.bool()).map(|_| T::DeadDisk));

        let mut chores =
            [Job::Close, Job::Compact, Job::Compact, Job::Delete, Job::Sweep].map(Chore::Step).to_vec();
        chores.extend(Job::ALL.map(Chore::Step).into_iter().filter(|_| random.u8(..3) == 0));
        chores.extend([Chore::Reclaim; 4].into_iter().filter(|_| !troubles.is_empty() && random.bool()));
        if codes {
            chores.extend([Chore::Recode; 4].into_iter().chain([Chore::Step(Job::Repair)]));
            chores.extend(SCHEMES.map(Chore::SetScheme).into_iter().filter(|_| random.u8(..4) == 0));
            chores.push(Chore::SetScheme("auto"));
        }
        let moves = random.u8(..4) == 0;
        for container in [PLAIN, VERSIONED].into_iter().filter(|_| moves) {
            chores.extend(POLICIES.map(|policy| Chore::Move(container, policy)));
            chores.extend([Chore::MoveBytes; 3]);
        }
        let by_itself = random.u8(..if nodes.len() == 1 { 8 } else { 24 }) == 0;

        let upgrade_after = (random.u8(..if codes || moves { 10 } else { 3 }) == 0)
            .then(|| Duration::from_millis(1 << random.u32(4..17)));
        let has_lock = upgrade_after.is_none() && random.u8(..3) == 0;
        requests.extend([R::Arrive; 2].into_iter().filter(|_| upgrade_after.is_none() && random.bool()));
        requests.extend(vec![R::Locked; if has_lock { requests.len() } else { 0 }]);
        // The copy leaves the other seeds as they were.
        let has_webhook = upgrade_after.is_none() && !has_lock && random.clone().fork().u8(..3) == 0;
        requests.extend(vec![R::Notified; if has_webhook { requests.len() } else { 0 }]);

        // A process without the key refuses requests, so only a lone node gets it late.
        let is_late = nodes.len() == 1 && random.bool();
        let encrypts_after = (upgrade_after.is_none()
            && (random.u8(..3) == 0 || std::env::var_os("ENCRYPT").is_some()))
        .then(|| Duration::from_millis(if is_late { 1 << random.u32(6..14) } else { 0 }));
        if encrypts_after.is_some() {
            chores.extend(
                [Chore::Encrypt; 6].into_iter().take(if is_late { 6 } else { 1 }).chain([Chore::Rotate]),
            );
        }

        Self {
            nodes,
            encrypts_after,
            has_lock,
            has_webhook,
            logged,
            upkeep: if by_itself { Upkeep::ByItself } else { Upkeep::Steps(chores) },
            skew_seconds_max: if nodes.len() > 1 && troubles.contains(&T::ClockJump) { 30 } else { 0 },
            stall_share: if troubles.is_empty() { 0.0 } else { [0.0, 0.1][random.usize(..2)] },
            clients: random.usize(2..=4),
            requests_each: random.usize(6..=16),
            requests,
            troubles,
            expiring_share: [0.0, 0.3][random.usize(..2)],
            keeps_history: random.bool(),
            codes,
            moves,
            think_max: Duration::from_millis([20, 1000, 2000][random.usize(..3)]),
            delay_max: Duration::from_millis([0, 5, 50][random.usize(..3)]),
            descriptors_per_disk: [4, 1024, 1024][random.usize(..3)],
            settings: Settings {
                cache_bytes: [0, 0, 1 << 20][random.usize(..3)],
                upload_memory_bytes: [2 * CHUNK_BYTES, 1 << 20, 1 << 20][random.usize(..3)],
                download_memory_bytes: [0, 1 << 20][random.usize(..2)],
                chunk_bytes: CHUNK_BYTES,
                volume_bytes: [8 << 10, 32 << 10][random.usize(..2)],
                volume_age: Duration::from_secs(3),
                disk_timeout: Duration::from_secs(2),
                grace: GRACE,
                linger: Duration::from_secs([0, 0, 1][random.usize(..3)]),
                upkeep_interval: Duration::from_secs(if by_itself { 3 } else { 1 }),
                snapshot_interval: Duration::from_secs([0, 0, 0, 5][random.usize(..4)]),
                repair_delay: Duration::from_secs([1, 5][random.usize(..2)]),
                ..Settings::default()
            },
            upgrade_after,
        }
    }

    pub fn disks(&self) -> usize {
        self.nodes.iter().sum()
    }

    /// Then no request may fail without a reason of its own.
    pub fn is_calm(&self) -> bool {
        self.troubles.is_empty()
    }

    pub fn has(&self, troubles: &[Trouble]) -> bool {
        troubles.iter().any(|trouble| self.troubles.contains(trouble))
    }

    /// Copies are harmed on one disk only, and shards on two. With three disks or more, every write has another
    /// copy. With two it has, if the other never fails.
    pub fn may_lose_bytes(&self) -> bool {
        let disks_min = if self.logged.is_some() { 2 } else { 3 };
        self.disks() < disks_min && self.has(&[Trouble::FlippedBit, Trouble::LostFile, Trouble::ReplacedDisk])
    }

    /// How long after its caller gave up a commit may still happen. A log that hangs keeps it waiting.
    pub fn late_commit_max(&self) -> Duration {
        let may_hang = self.logged.is_some() && self.has(&[Trouble::HungDisk, Trouble::Pause]);
        if may_hang { 3 * GRACE } else { LATE_COMMIT_MAX }
    }
}
