//! Moving bytes to the storage policy that their object or container has now.
//!
//! A row asks for a walk over one container, or over one name. A write that may have put bytes in another policy
//! behind that walk asks again, in its own commit.

use std::collections::BTreeMap;

use apus_blobs::rows::{ContentState, Pages, PutRow, References};
use apus_blobs::{Lease, StepOutcome, Transfer};
use apus_catalog::{Direction, Range, Row, Transaction};
use bytes::Bytes;

use crate::model::Body;
use crate::rows::{self, MoveRow, keys};
use crate::{Container, Error, Kind, Object, PolicyId, Result, Store};

pub(super) struct MoveBytes<'a> {
    pub store: &'a Store,
}

/// Each policy that bytes go to, apart for those that several objects share.
type Batches<'a> = BTreeMap<(PolicyId, bool), Transfer<'a>>;

impl MoveBytes<'_> {
    /// Takes each container a page further, and sees to a page of names.
    pub async fn step(&self) -> Result<bool> {
        let (store, mut rows) = (self.store, Vec::new());
        for all in [MoveRow::of_names(), MoveRow::of_containers()] {
            let first = store.catalog().scan(all.clone(), Direction::Forward, Pages::ROWS).await?;
            if first.len() < Pages::ROWS {
                rows.extend(first);
                continue;
            }
            // Or rows that keep failing could hold up those behind them.
            let start = [&all.start[..], &store.context().entropy.bytes::<16>()].concat();
            let later = store.catalog().scan(all.from(start.into()), Direction::Forward, Pages::ROWS).await?;
            rows.extend(if later.is_empty() { first } else { later });
        }
        if rows.is_empty() || store.context().is_rolled_back() {
            return Ok(false);
        }
        let leases = &store.0.blobs.upkeep.leases;
        let Some(mut lease) = leases.take(keys::job_lease("move")).await? else { return Ok(false) };
        let mut tasks = StepOutcome::default();
        for row in rows {
            tasks.add(self.go_on(row, &mut lease).await);
        }
        lease.end(tasks.0).await
    }

    async fn go_on(&self, (key, stored): Row, lease: &mut Lease<'_>) -> Result<bool> {
        let row: MoveRow = rows::decode(&stored)?;
        let last = match self.store.lookup(&row.account, Some(&row.container), None).await?.container {
            Some(container) => {
                self.move_page(&self.store.with_settled_usage(container).await?, &row, lease).await?
            }
            None => None,
        };
        let mut transaction = Transaction::freeing_space();
        transaction.check(key.clone(), Some(stored));
        match last {
            Some(after) => transaction.put_row(key, &MoveRow { after, ..row }),
            None => transaction.delete(key),
        }
        self.store.commit(transaction).await.map(|_| true)
    }

    /// Returns the key to go on after, unless that was all. Versions come last, since an object can become one.
    async fn move_page(
        &self,
        container: &Container,
        row: &MoveRow,
        lease: &mut Lease<'_>,
    ) -> Result<Option<Bytes>> {
        let (id, catalog) = (container.id, self.store.catalog());
        let ranges = match &row.name {
            None => {
                [keys::objects_prefix(id), keys::versions_prefix(id)].map(|prefix| Range::prefix(&prefix))
            }
            Some(name) => {
                let current = keys::object(id, name);
                [
                    Range { end: [&current[..], &[0]].concat().into(), start: current },
                    keys::versions_of(id, name),
                ]
            }
        };
        for range in ranges.into_iter().map(|range| range.after(&row.after)).filter(|range| !range.is_empty())
        {
            let page = catalog.scan(range, Direction::Forward, Pages::ROWS).await?;
            let (last, mut batches) = (page.get(Pages::ROWS - 1).map(|(key, _)| key.clone()), Batches::new());
            for (key, stored) in page {
                self.add(&mut batches, container, &Object::of_row(key, stored)?, lease).await?;
            }
            for batch in batches.values_mut() {
                batch.finish(lease).await?;
            }
            if last.is_some() {
                return Ok(last);
            }
        }
        Ok(None)
    }

    async fn add<'a>(
        &'a self,
        batches: &mut Batches<'a>,
        container: &Container,
        object: &Object,
        lease: &mut Lease<'_>,
    ) -> Result<()> {
        let (policy, transfers) =
            (container.policy_for(&object.attributes), &self.store.0.blobs.upkeep.transfers);
        let own = batches.entry((policy, false)).or_insert_with(|| transfers.to(policy, false));
        match object.body {
            Body::Record(_) => own.add_row(object.key.clone()),
            Body::Chunks if object.origin.is_some() => own.add_content(object.content, lease).await?,
            Body::Chunks | Body::None => {}
        }
        if object.origin.is_none() && object.body != Body::Chunks {
            return Ok(());
        }
        let is_shared = self.is_shared(object).await?;
        let data = batches.entry((policy, is_shared)).or_insert_with(|| transfers.to(policy, is_shared));
        data.add_content(object.data(), lease).await?;
        if matches!(object.kind, Kind::Multipart(_)) {
            let spans = match self.store.part_list(object).await {
                Err(Error::Damaged { .. }) => return Ok(()),
                list => list?.into_spans(),
            };
            for span in spans {
                data.add_content(span.content, lease).await?;
            }
        }
        Ok(())
    }

    /// Whether another object holds the same bytes.
    async fn is_shared(&self, object: &Object) -> Result<bool> {
        let catalog = self.store.catalog();
        if let Some(origin) = object.origin
            && rows::get_raw(catalog, keys::content(ContentState::Live, origin)).await?.is_some()
        {
            return Ok(true);
        }
        References(object.data().0).has_other_than(catalog, object.content).await
    }
}
