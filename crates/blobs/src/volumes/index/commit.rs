//! The one way to write a volume's row, and with it the indexes and counters.

use std::collections::BTreeMap;

use apus_catalog::{Level, Transaction};
use apus_volume::VolumeId;
use bytes::Bytes;

use super::entry::Standards;
use crate::conflicts::ATTEMPTS_MAX;
use crate::rows::{self, Hint, IndexEntry, Mark, PutRow, VolumeRow, index_keys, keys};
use crate::volumes::summary::VolumeSummary;
use crate::{Context, Result, contended};

const SUCCESSORS_MAX: usize = 32;

#[derive(Clone, Copy)]
pub(crate) enum VolumeChange<'a> {
    Create(&'a VolumeRow),
    Replace(&'a VolumeRow),
    Delete,
}

/// Commits `change` with `transaction`, which checks the volume's row. Says whether its checks held.
pub(crate) async fn commit_volume(
    context: &Context,
    mut transaction: Transaction,
    id: VolumeId,
    change: VolumeChange<'_>,
) -> Result<bool> {
    match change {
        VolumeChange::Create(row) | VolumeChange::Replace(row) => transaction.put_row(keys::volume(id), row),
        VolumeChange::Delete => transaction.delete(keys::volume(id)),
    }
    if context.catalog.level() == Level::ONE {
        let mut unindexed = transaction.clone();
        unindexed.assume_level(Level::ONE);
        let committed = context.commit(unindexed).await?;
        if committed || context.catalog.level() == Level::ONE {
            return Ok(committed);
        }
    }
    if let VolumeChange::Create(row) = change {
        put_entry(&mut transaction, id, None, Some(&IndexEntry::of_open(row)));
        return context.commit(transaction).await;
    }
    // The entry is read only now, so that a count made during a long copy doesn't void the copy.
    for _ in 0..ATTEMPTS_MAX {
        let Some(volume) = VolumeSummary::read(context.catalog(), id).await? else { return Ok(false) };
        let (mut indexed, before) = (transaction.clone(), volume.entry.clone());
        let after = match change {
            VolumeChange::Create(row) | VolumeChange::Replace(row) => {
                // Records may be added between reading an open volume's counts and closing it.
                if volume.is_open() {
                    indexed.put_row(index_keys::hint(id), &Hint(context.entropy.bytes()));
                }
                let changed = VolumeSummary { row: row.clone(), ..volume };
                Some(Standards::read(context.catalog()).await?.entry_for(&changed))
            }
            VolumeChange::Delete => None,
        };
        put_entry(&mut indexed, id, before.as_ref(), after.as_ref());
        if context.commit(indexed).await? {
            return Ok(true);
        }
        if rows::get_raw(context.catalog(), index_keys::entry(id)).await? == before.map(|(_, stored)| stored)
        {
            return Ok(false);
        }
    }
    Err(contended())
}

/// The steps that bring a volume's entry up to date, if it isn't.
pub(crate) fn reindex(volume: &VolumeSummary, standards: &Standards) -> Option<Transaction> {
    let after = standards.entry_for(volume);
    volume.entry.as_ref().is_none_or(|(before, _)| *before != after).then(|| {
        let mut transaction = Transaction::freeing_space();
        transaction.check(keys::volume(volume.id), Some(volume.stored.clone()));
        put_entry(&mut transaction, volume.id, volume.entry.as_ref(), Some(&after));
        transaction
    })
}

/// Comes before the first swap that moves a record of `volume` to `successor`.
pub(crate) async fn note_successor(context: &Context, volume: VolumeId, successor: VolumeId) -> Result<()> {
    for _ in 0..ATTEMPTS_MAX {
        let before = rows::get_with_bytes::<IndexEntry>(context.catalog(), index_keys::entry(volume)).await?;
        let Some(mut after) = before.as_ref().map(|(entry, _)| entry.clone()) else { return Ok(()) };
        match &mut after.successors {
            Some(known) if known.contains(&successor) => return Ok(()),
            Some(known) if known.len() < SUCCESSORS_MAX => known.push(successor),
            Some(_) => after.successors = None,
            None => return Ok(()),
        }
        let mut transaction = Transaction::freeing_space();
        put_entry(&mut transaction, volume, before.as_ref(), Some(&after));
        if context.commit(transaction).await? {
            return Ok(());
        }
    }
    Err(contended())
}

/// Writes only what differs between the two entries.
fn put_entry(
    transaction: &mut Transaction,
    id: VolumeId,
    before: Option<&(IndexEntry, Bytes)>,
    after: Option<&IndexEntry>,
) {
    transaction.need_level(Level::TWO);
    transaction.check(index_keys::entry(id), before.map(|(_, stored)| stored.clone()));
    match after {
        Some(after) => transaction.put_row(index_keys::entry(id), after),
        None => transaction.delete(index_keys::entry(id)),
    }
    let before = before.map(|(entry, _)| entry);
    let [old, new] = [before, after].map(|entry| entry.map(|entry| entry.keys(id)).unwrap_or_default());
    old.difference(&new).for_each(|key| transaction.delete(key.clone()));
    new.difference(&old).for_each(|key| transaction.put_row(key.clone(), &Mark));

    let mut sums = BTreeMap::new();
    before.into_iter().for_each(|entry| entry.count(-1, &mut sums));
    after.into_iter().for_each(|entry| entry.count(1, &mut sums));
    for (counter, amounts) in sums.into_iter().filter(|(_, amounts)| *amounts != [0; 3]) {
        transaction.add(counter, amounts);
    }
}
