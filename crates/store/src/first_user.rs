//! The user that a lone node makes for itself, and that a cluster has if it grew from that node.

use apus_catalog::Transaction;
use apus_volume::DiskId;
use serde::{Deserialize, Serialize};

use crate::rows::{self, keys};
use crate::{Result, Store};

/// What a lone node's file `first-user` holds, so that the user outlasts that file's disk.
#[doc(hidden)]
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FirstUserNote {
    pub disk: DiskId,
    pub line: String,
}

apus_blobs::first_version_rows! {
    FirstUserNote: "the first user's row",
}

#[doc(hidden)]
impl Store {
    pub fn keeps_first_user(&self) -> bool {
        self.is_lone()
    }

    pub async fn first_user(&self) -> Result<Option<FirstUserNote>> {
        let stored = rows::get_raw(self.catalog(), keys::first_user()).await?;
        self.keyring().read_secret(&keys::first_user(), stored.as_deref()).await
    }

    /// In a cluster, only the disk that has the note's file changes it.
    pub async fn note_first_user(&self, note: &FirstUserNote) -> Result<()> {
        let noted = self.first_user().await?;
        let may_change = self.is_lone() || noted.as_ref().is_some_and(|noted| noted.disk == note.disk);
        if may_change && noted.as_ref() != Some(note) {
            let mut transaction = Transaction::freeing_space();
            self.keyring().put_secret(&mut transaction, keys::first_user(), note)?;
            self.commit(transaction).await?;
        }
        Ok(())
    }
}
