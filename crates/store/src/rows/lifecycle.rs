use serde::{Deserialize, Serialize};

use crate::{AccountName, ContainerName, Lifecycle, Timestamp};

#[derive(Serialize, Deserialize)]
pub(crate) struct LifecycleRow {
    /// When the rules are next applied. Moving it on is how a process takes the turn.
    pub due: Timestamp,
    pub account: AccountName,
    pub container: ContainerName,
    pub lifecycle: Lifecycle,
}
