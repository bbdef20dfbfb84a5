//! Reading the records of a file that no volume lists. A shard is read with the others of its coding.

use super::disk_states::DiskStates;
use super::moved::StrayFile;
use crate::erasure::{ShardLayout, may_name_a_shard};
use crate::rows::{self, CopyRow, Pages, Shard, VolumeRow, keys};
use crate::volumes::Form;
use crate::{Context, FoundFiles, Result, Scanner};

impl StrayFile<'_> {
    pub async fn form(self, context: &Context) -> Result<Form> {
        Form::of(context, self.name.volume, self.row(), self.bytes).await
    }

    pub async fn scanner(self, context: &Context, states: &DiskStates) -> Result<Scanner> {
        let volume = self.name.volume;
        let Form::Shard(layout, index) = self.form(context).await? else {
            let source = (self.member.disk.clone(), self.name);
            return Ok(Scanner::new(volume, vec![source], self.bytes, context.settings.disk_timeout));
        };
        let (own, mut coding) = (Shard { index, file: self.row() }, layout.without_shards());
        coding.shards.push(own);
        coding.shards.extend(siblings(context, states, layout).await?.into_iter().filter(|&it| it != own));
        Ok(FoundFiles::of_coding(volume, coding).scanner(context))
    }
}

/// The shards of one coding that are within reach, listed or not.
async fn siblings(context: &Context, states: &DiskStates, layout: ShardLayout) -> Result<Vec<Shard>> {
    let row: Option<VolumeRow> = rows::get(context.catalog(), keys::volume(layout.volume)).await?;
    let listed = row.and_then(|row| row.coding).filter(|coding| coding.id == layout.coding);
    let mut shards = listed.map_or(Vec::new(), |coding| coding.shards);
    shards.retain(|shard| states.source(shard.file.disk).is_some());
    for &disk in states.0.keys() {
        if states.source(disk).is_none() {
            continue;
        }
        for (key, _) in Pages::new(context.catalog(), keys::strays_of(disk, layout.volume)).all().await? {
            let file = CopyRow { disk, id: keys::stray_name(&key)?.copy };
            if may_name_a_shard(file.id)
                && let Form::Shard(found, index) =
                    Form::of(context, layout.volume, file, layout.file_bytes()).await?
                && found == layout
            {
                shards.push(Shard { index, file });
            }
        }
    }
    Ok(shards)
}
