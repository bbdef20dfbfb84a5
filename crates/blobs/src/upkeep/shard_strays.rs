//! Strays that are shards, or whose volume is coded, while that volume lacks a file.
//!
//! | The stray | The volume | The stray is |
//! |---|---|---|
//! | Was never finished | Can be read | Deleted |
//! | Is a shard of its coding | Has a good file of that index | Kept, unless repair needs its room |
//! | | Can be read, and awaits that file or can't use this disk | Kept |
//! | | Lacks that shard in any other way | Listed again, as damaged if it is |
//! | Is of another form | Can be read | Kept, unless repair needs its room |
//! | | Can't be read | Kept, and the live records that it holds are moved to new volumes |

use super::disk_states::{CopyState, DiskStates};
use super::moved::{StrayFile, Verdict};
use super::strays::Strays;
use crate::rows::{CopyRow, Shard};
use crate::volumes::Form;
use crate::{Result, VolumeSummary};

/// Between two searches of a stray that had nothing to give, in intervals of upkeep.
const SEARCH_PAUSE_INTERVALS: u32 = 12;

impl Strays {
    pub(super) async fn judge_among_shards(
        &self,
        stray: StrayFile<'_>,
        form: Form,
        volume: &VolumeSummary,
        states: &DiskStates,
    ) -> Result<bool> {
        let (own, is_readable) = (stray.row(), states.good_copies(volume) > 0);
        let disk = &states.0[&own.disk];
        // Repair has no use for a disk that is leaving or holds a good file, nor for any while files are only awaited.
        let is_lacking =
            states.good_copies(volume) + states.awaited_copies(volume) < volume.copies_wanted(&self.context);
        let is_good_here =
            |file: CopyRow| file.disk == own.disk && states.copy_state(volume, file) <= CopyState::Leaving;
        let may_take_a_file = is_lacking && disk.departure.is_none() && !volume.row.files().any(is_good_here);
        let is_in_the_way = is_readable && may_take_a_file && !disk.has_room_for(volume.file_bytes());
        let finished_bytes = match form {
            Form::Copy => volume.length,
            Form::Shard(layout, _) => layout.file_bytes(),
            Form::Unknown => 0,
        };
        let index = match form.index().filter(|_| form.fits(&volume.row)) {
            _ if is_readable && stray.bytes < finished_bytes => return self.delete_stray(stray).await,
            Some(index) => index,
            None if is_in_the_way => return self.delete_stray(stray).await,
            None if is_readable => return Ok(false),
            None => return self.recover_records(stray, states).await,
        };
        let shards = volume.row.shards();
        let twins = shards.iter().filter(|shard| shard.index == index);
        let twin = twins.map(|shard| states.copy_state(volume, shard.file)).min().unwrap_or(CopyState::Lost);
        // The volume lacks a file, so the twin may be next.
        if twin <= CopyState::Leaving {
            return if is_in_the_way { self.delete_stray(stray).await } else { Ok(false) };
        }
        let holds_another = shards.iter().any(|shard| shard.file.disk == own.disk && shard.index != index);
        if is_readable && (twin == CopyState::Awaited || disk.departure.is_some() || holds_another) {
            return Ok(false);
        }
        match self.is_whole(stray, form, volume).await? {
            false if is_in_the_way => self.delete_stray(stray).await,
            is_whole => self.list_again(stray, form, is_whole).await,
        }
    }

    pub(super) async fn is_whole(
        &self,
        stray: StrayFile<'_>,
        form: Form,
        volume: &VolumeSummary,
    ) -> Result<bool> {
        match form {
            Form::Shard(layout, index) => {
                self.damage.verify_shard(stray.member, layout, Shard { index, file: stray.row() }, 0).await
            }
            _ => self.damage.verify_copy(stray.member, volume, stray.row(), 0).await,
        }
    }

    /// For a file that its volume needs, and can't list. Says whether it gave any record.
    pub(super) async fn recover_records(&self, stray: StrayFile<'_>, states: &DiskStates) -> Result<bool> {
        let (now, pause) =
            (self.context.now(), self.context.settings.upkeep_interval * SEARCH_PAUSE_INTERVALS);
        self.searched.lock().retain(|_, then| now.since_epoch().abs_diff(then.since_epoch()) < pause);
        if self.searched.lock().contains_key(&stray.name) {
            return Ok(false);
        }
        let has_given = matches!(self.moved.judge(stray, states).await?, Verdict::Recovered);
        self.moved.kept_strays.lock().remove(&stray.name);
        self.searched.lock().extend((!has_given).then_some((stray.name, now)));
        Ok(has_given)
    }
}
