//! The jobs that handle bytes: they free space, find damage, and keep every volume's copies up.
//!
//! Each job works in steps, and a step says whether it got anything done. It is safe beside any other, in any
//! process, and may be dropped at any point: what it relies on is checked by its commits.

mod audit;
mod brakes;
mod census;
mod close;
mod compact;
mod damage;
mod delete;
mod disk_monitor;
mod disk_states;
mod drain;
mod file_systems;
mod file_writer;
mod fold;
mod inventory;
mod lease;
mod moved;
mod mover;
mod outcome;
mod plan;
mod policy_space;
mod portion;
mod recode;
mod recount;
mod replicate;
mod rescue;
mod rewrite;
mod shard_plan;
mod shard_repair;
mod shard_strays;
mod shortlist;
mod stalls;
mod status;
mod status_sums;
mod stray_scanner;
mod strays;
mod sweep;
mod tend;
mod throttle;
mod transfer;
mod unreachable;
mod verified_scan;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;

use self::audit::Audit;
pub use self::brakes::RepairBrakes;
use self::census::Census;
use self::close::Close;
use self::compact::Compact;
use self::damage::DamageReports;
use self::delete::Delete;
use self::disk_monitor::DiskMonitor;
pub use self::disk_states::DiskState;
use self::drain::Drain;
use self::fold::Fold;
pub use self::fold::QueueOldChunks;
use self::inventory::Inventory;
pub use self::lease::{Lease, Leases};
use self::moved::MovedRecords;
use self::mover::Mover;
pub use self::outcome::StepOutcome;
pub use self::policy_space::PolicySpace;
pub use self::portion::Portion;
use self::recode::Recode;
use self::recount::Recount;
use self::replicate::Replicate;
use self::rescue::Rescue;
pub use self::stalls::UploadStalls;
use self::status::StatusReport;
pub use self::status::{DiskStatus, PolicyStatus, Status};
use self::strays::Strays;
use self::sweep::Sweep;
use self::tend::Tend;
pub use self::throttle::{Share, Throttle};
pub use self::transfer::{Transfer, Transfers};
use self::unreachable::Unreachable;
use crate::data_folders::DataFolders;
use crate::{Context, Downloads, Owners, Uploads, Volumes};

/// One of each job. What a job remembers between steps only saves work.
pub struct Upkeep {
    pub tend: Tend,
    pub sweep: Sweep,
    pub fold: Fold,
    pub close: Close,
    pub inventory: Inventory,
    pub audit: Audit,
    pub replicate: Replicate,
    pub rescue: Rescue,
    pub compact: Arc<Compact>,
    pub recode: Recode,
    pub transfers: Transfers,
    pub delete: Delete,
    pub drain: Drain,
    pub status: StatusReport,
    pub leases: Arc<Leases>,
    pub damage: Arc<DamageReports>,
    pub stalls: Arc<UploadStalls>,
}

impl Upkeep {
    pub(crate) fn new(
        context: &Arc<Context>,
        volumes: &Arc<Volumes>,
        uploads: &Arc<Uploads>,
        downloads: &Arc<Downloads>,
        folders: &Arc<DataFolders>,
        owners: &Arc<dyn Owners>,
    ) -> Self {
        let monitor = Arc::new(DiskMonitor::new(context.clone()));
        let leases = Arc::new(Leases::new(context.clone()));
        let recount = Arc::new(Recount { context: context.clone(), leases: leases.clone() });
        let census = Arc::new(Census { context: context.clone(), leases: leases.clone() });
        let damage = Arc::new(DamageReports { context: context.clone() });
        let mover =
            Arc::new(Mover { context: context.clone(), volumes: volumes.clone(), owners: owners.clone() });
        let stalls = Arc::new(UploadStalls {
            context: context.clone(),
            uploads: uploads.clone(),
            is_posted: AtomicBool::new(false),
        });
        let moved =
            MovedRecords { context: context.clone(), mover: mover.clone(), kept_strays: Mutex::default() };
        let strays = Arc::new(Strays {
            context: context.clone(),
            volumes: volumes.clone(),
            leases: leases.clone(),
            damage: damage.clone(),
            moved,
            clearing: tokio::sync::Mutex::default(),
            searched: Mutex::default(),
        });
        let compact = Arc::new(Compact {
            context: context.clone(),
            volumes: volumes.clone(),
            monitor: monitor.clone(),
            leases: leases.clone(),
            damage: damage.clone(),
            recount: recount.clone(),
            mover: mover.clone(),
        });
        let unreachable = Unreachable {
            context: context.clone(),
            monitor: monitor.clone(),
            folders: folders.clone(),
            unanswered_since: Mutex::default(),
        };
        Self {
            tend: Tend {
                context: context.clone(),
                volumes: volumes.clone(),
                folders: folders.clone(),
                damage: damage.clone(),
                stalls: stalls.clone(),
                recount: recount.clone(),
                unreachable,
            },
            sweep: Sweep { context: context.clone() },
            fold: Fold { context: context.clone() },
            close: Close {
                context: context.clone(),
                volumes: volumes.clone(),
                monitor: monitor.clone(),
                census: census.clone(),
                growth: Mutex::default(),
            },
            inventory: Inventory {
                context: context.clone(),
                monitor: monitor.clone(),
                damage: damage.clone(),
                strays: strays.clone(),
                compared: Mutex::default(),
            },
            audit: Audit { context: context.clone(), damage: damage.clone() },
            replicate: Replicate {
                context: context.clone(),
                volumes: volumes.clone(),
                monitor: monitor.clone(),
                leases: leases.clone(),
                damage: damage.clone(),
            },
            transfers: Transfers {
                context: context.clone(),
                volumes: volumes.clone(),
                monitor: monitor.clone(),
                mover: mover.clone(),
            },
            rescue: Rescue {
                context: context.clone(),
                volumes: volumes.clone(),
                downloads: downloads.clone(),
                owners: owners.clone(),
                monitor: monitor.clone(),
                leases: leases.clone(),
                mover,
            },
            recode: Recode {
                context: context.clone(),
                volumes: volumes.clone(),
                monitor: monitor.clone(),
                leases: leases.clone(),
                damage: damage.clone(),
                compact: compact.clone(),
                failed: Mutex::default(),
            },
            compact,
            delete: Delete {
                context: context.clone(),
                monitor: monitor.clone(),
                strays,
                recount,
                census,
                empty_since: Mutex::default(),
            },
            drain: Drain { context: context.clone(), monitor: monitor.clone() },
            status: StatusReport { context: context.clone(), monitor, owners: owners.clone() },
            leases,
            damage,
            stalls,
        }
    }
}
