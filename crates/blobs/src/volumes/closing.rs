//! Closing volumes that any process may be writing.

use apus_volume::VolumeId;

use super::index::{Selection, select};
use super::{VolumeSummary, Volumes, open_volume};
use crate::Result;

impl Volumes {
    /// Ends commits into every volume that is open now, whoever writes it. Writers go on in new ones.
    pub async fn close_all(&self) -> Result<()> {
        let mut scan = select(self.context.catalog(), &[Selection::Open]).await?;
        while let Some(volume) = scan.next().await? {
            if volume.is_open() {
                self.close(volume.id).await?;
            }
        }
        Ok(())
    }

    /// Closes a volume and reads what is then final. `None` if it is gone.
    pub(crate) async fn close(&self, id: VolumeId) -> Result<Option<VolumeSummary>> {
        open_volume::close(&self.context, id).await?;
        self.retire(id);
        Ok(VolumeSummary::read(self.context.catalog(), id).await?.filter(|volume| !volume.is_open()))
    }
}
