#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    /// Looks after this process's own open volumes and disks, and reports the trouble that it met.
    Tend,
    /// Removes objects whose time has come.
    Expire,
    /// Applies containers' lifecycle rules.
    Lifecycle,
    /// Empties and removes deleted accounts.
    Reap,
    /// Frees dead content, abandoned uploads and leftover parts, and folds large contents' rows into extents.
    Sweep,
    /// Closes the volumes that dead writers left open, and those on disks that are leaving.
    Close,
    /// Compares each disk's files with the catalog.
    Inventory,
    /// Verifies the next copy on each disk.
    Audit,
    /// Replaces copies that are lost, damaged or on a draining disk, the most endangered volume first.
    Repair,
    /// Saves what it can from volumes with no sound copy, and names the objects that it can't.
    Rescue,
    /// Moves the live records out of volumes that are largely garbage, or very small.
    Compact,
    /// Moves copies to the disks that placement would now choose.
    Rebalance,
    /// Deletes empty volumes, and unlisted copies whose replacements it sees. One that is needed is listed again.
    Delete,
    /// Writes the catalog to the data disks, for salvage.
    Snapshot,
}

impl Job {
    pub const ALL: [Self; 14] = [
        Self::Tend,
        Self::Expire,
        Self::Lifecycle,
        Self::Reap,
        Self::Sweep,
        Self::Close,
        Self::Inventory,
        Self::Audit,
        Self::Repair,
        Self::Rescue,
        Self::Compact,
        Self::Rebalance,
        Self::Delete,
        Self::Snapshot,
    ];
}
