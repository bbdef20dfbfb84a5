use std::sync::atomic::{AtomicU64, Ordering};

macro_rules! counters {
    ($($variant:ident $name:literal $help:literal,)*) => {
        /// Something that upkeep counts, from the start of the process.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Counter {
            $(#[doc = $help] $variant,)*
        }

        impl Counter {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            pub fn help(self) -> &'static str {
                match self {
                    $(Self::$variant => $help,)*
                }
            }
        }
    };
}

counters! {
    CompactedVolumes "compacted_volumes" "Volumes that compaction emptied.",
    CompactedBytes "compacted_bytes" "Live bytes that compaction moved.",
    DeletedVolumes "deleted_volumes" "Empty volumes that were deleted.",
    SweptContents "swept_contents" "Dead contents and abandoned uploads that were freed.",
    ExpiredObjects "expired_objects" "Expired objects that were removed.",
    ReapedAccounts "reaped_accounts" "Deleted accounts that were emptied and removed.",
    AuditedBytes "audited_bytes" "Bytes that the auditor verified.",
    AuditPasses "audit_passes" "Passes that the auditor finished over a disk.",
    DamagedCopies "damaged_copies" "Copies that were found damaged or missing.",
    RepairedCopies "repaired_copies" "Copies that were made in place of lost, damaged or draining ones.",
    RebalancedCopies "rebalanced_copies" "Copies that were moved to even out the disks.",
    CopiedBytes "copied_bytes" "Bytes that repair and rebalancing copied.",
    FailedSteps "failed_steps" "Steps of upkeep that failed, to be tried again.",
}

#[derive(Default)]
pub struct Progress([AtomicU64; Counter::ALL.len()]);

impl Progress {
    pub fn all(&self) -> Vec<(Counter, u64)> {
        Counter::ALL.iter().copied().zip(self.0.iter().map(|count| count.load(Ordering::Relaxed))).collect()
    }

    pub fn add(&self, counter: Counter, amount: u64) {
        self.0[counter as usize].fetch_add(amount, Ordering::Relaxed);
    }
}
