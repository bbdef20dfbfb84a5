//! The user that a lone node makes for itself.

use apus_blobs::rows::PutRow;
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
    pub async fn first_user(&self) -> Result<Option<FirstUserNote>> {
        if self.is_lone() { rows::get(self.catalog(), keys::first_user()).await } else { Ok(None) }
    }

    pub async fn note_first_user(&self, note: &FirstUserNote) -> Result<()> {
        if self.is_lone() && self.first_user().await?.as_ref() != Some(note) {
            let mut transaction = Transaction::freeing_space();
            transaction.put_row(keys::first_user(), note);
            self.commit(transaction).await?;
        }
        Ok(())
    }
}
