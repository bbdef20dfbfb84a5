//! A whole import: its accounts, and what has to wait until the end.

use std::num::NonZeroU16;
use std::sync::Arc;

use anyhow::{Context, ensure};
use apus_client::Trust;
use apus_client::sign_in::Credentials;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;

use crate::account;
use crate::bridge::Bridge;
use crate::remote::{Service, Side, Source, quote};
use crate::run::{Finish, Run};
use crate::s3::Options;
use crate::tally::{Summary, Tally};
use crate::workers::Workers;

const ACCOUNTS_AT_ONCE: usize = 4;
const UNBRIDGED: &str = "whatever it has of S3's tags, ACLs, locks, rules and multipart ETags is not carried; \
                         `apus import --s3` carries those to an Apus";

pub struct Import {
    pub from: Side,
    pub to: Side,
    pub trust: Trust,
    /// Without any, the account of the source's user.
    pub accounts: Vec<String>,
    pub parallel: NonZeroU16,
    /// Also removes from the destination what the source doesn't have.
    pub deletes: bool,
    /// Believes a listing that disagrees with the source's own count.
    pub ignores_counts: bool,
    /// Only counts what would be done.
    pub is_dry: bool,
}

impl Import {
    /// Shows progress on standard error. What can't be carried is in the summary, and is no error here.
    pub async fn run(self) -> anyhow::Result<Summary> {
        let user = if let Credentials::V1 { user, .. } = &self.to.credentials {
            user.clone()
        } else {
            String::new()
        };
        let source = Source::new(Service::open(self.from, "source", &self.trust).await?);
        let destination = Service::open(self.to, "destination", &self.trust).await?;
        destination.check_apart_from(&source)?;
        let mut accounts = self.accounts;
        if accounts.is_empty() {
            accounts
                .push(source.home().context("the source names no account; give one with --account")?.into());
        }
        accounts.sort();
        accounts.dedup();
        for name in &accounts {
            ensure!(
                !name.is_empty() && !name.contains('/'),
                "{name:?} isn't an account's name, such as AUTH_test"
            );
        }
        let destination_info = destination.info().await?;
        let (source_info, tally) = (source.info().await?, Arc::<Tally>::default());
        let can_bridge =
            [&source_info, &destination_info].iter().all(|it| it["s3api"]["apus_keeps_versions"] == true);
        let bridge = source.s3().zip(destination.s3()).filter(|_| can_bridge).map(|clients| Bridge {
            clients: clients.into(),
            user,
            options: Options { deletes: self.deletes, is_dry: self.is_dry, ..Options::default() },
            tally: tally.clone(),
        });
        let is_from_apus = source_info.get("apus").is_some();
        for name in accounts.iter().filter(|_| is_from_apus && bridge.is_none()) {
            tally.note(&quote(name), UNBRIDGED);
        }
        let run = Run {
            is_from_apus,
            bridge,
            unbridged: Mutex::default(),
            source,
            destination,
            is_to_apus: destination_info.get("apus").is_some(),
            deletes: self.deletes,
            ignores_counts: self.ignores_counts,
            is_dry: self.is_dry,
            tally,
            finishes: Mutex::default(),
            destination_info,
        };
        let parallel = self.parallel.get().into();
        let workers = Workers::new(run, parallel);
        let run = &workers.run;
        tokio::select! {
            () = import_all(&workers, &accounts, parallel) => {}
            () = run.tally.show_progress() => {}
        }
        Ok(run.tally.summary(run.is_dry))
    }
}

async fn import_all(workers: &Arc<Workers>, accounts: &[String], parallel: usize) {
    let run = &workers.run;
    let import = async |name: &String| {
        account::import(workers, name).await.unwrap_or_else(|failure| run.tally.fail(&quote(name), &failure));
    };
    stream::iter(accounts).for_each_concurrent(ACCOUNTS_AT_ONCE, import).await;

    workers.retry_waiting().await;

    if let Some(bridge) = &run.bridge {
        let (paths, is_whole) = (std::mem::take(&mut *run.unbridged.lock()), !run.tally.has_failures());
        let finish = async |path: String| _ = bridge.bucket(&path).finish(true, is_whole).await;
        stream::iter(paths).for_each_concurrent(parallel, finish).await;
    }

    let finish = async |Finish { path, headers }| {
        let outcome = run.destination.change("PUT", &path, &headers).await;
        outcome.unwrap_or_else(|failure| run.tally.fail(&path, &failure));
    };
    let finishes = std::mem::take(&mut *run.finishes.lock());
    stream::iter(finishes).for_each_concurrent(parallel, finish).await;
}
