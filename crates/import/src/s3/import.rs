//! A whole import over S3: reaching both stores, and each bucket from start to end.

use std::num::NonZeroU16;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, ensure};
use apus_client::s3::{self, At, Client, Cursor, Node};
use apus_client::sigv4::Signer;
use apus_client::{Site, Trust, Url};
use futures_util::{StreamExt, stream};
use tokio::sync::Semaphore;

use super::acl::owner_in;
use super::bucket::{Bucket, Kind, Options, head};
use super::contents::{self, Sides};
use crate::remote::{Failure, Headers, Result, if_found, insistently, quote};
use crate::tally::{Summary, Tally};

const BUCKETS_AT_ONCE: usize = 8;
const FIRST_REGION: &str = "us-east-1";

/// How to reach one side. It holds secrets, so it has no `Debug`.
pub struct Store {
    pub url: Url,
    pub access_key: String,
    pub secret_key: String,
    pub session_token: Option<String>,
    /// Without one, the store is asked.
    pub region: Option<String>,
}

pub struct Import {
    pub from: Store,
    pub to: Store,
    pub trust: Trust,
    /// Without any, all that the source lists.
    pub buckets: Vec<String>,
    pub parallel: NonZeroU16,
    /// Also removes from the destination's buckets what the source's don't have.
    pub deletes: bool,
    /// Only counts what would be done.
    pub is_dry: bool,
    /// Goes by the listings alone, which show no change of tags, an ACL or a lock.
    pub is_quick: bool,
    /// Reads every version on both sides.
    pub verifies: bool,
}

/// An import whose two sides have taken its keys.
pub struct Connected {
    from: Store,
    clients: [Client; 2],
    /// Who writes at the destination, as `ACCOUNT:USER`.
    user: String,
    buckets: Vec<String>,
    options: Options,
    workers: Arc<Semaphore>,
    pub tally: Arc<Tally>,
}

impl Store {
    fn signer(&self, region: &str) -> Signer {
        Signer::new(self.access_key.clone(), self.secret_key.clone(), region.into())
    }

    fn client(&self, peer: &'static str, trust: &Trust) -> anyhow::Result<Client> {
        let signer = self.signer(self.region.as_deref().unwrap_or(FIRST_REGION));
        let client = Client::new(Site::new(&self.url, trust)?, signer, peer);
        Ok(self.session_token.iter().fold(client, |it, token| it.with_header("x-amz-security-token", token)))
    }

    /// The client, signing for the region that the store wants for a bucket or, without one, for their list.
    async fn in_region(&self, client: &Client, bucket: &str) -> Client {
        let query: &[_] = if bucket.is_empty() { &[] } else { &[("versioning", "")] };
        match insistently(|| client.get_document(At::bucket(bucket), query)).await {
            Err(Failure::S3(s3::Error::Refused { status: 400, region: Some(region), .. }))
                if self.region.is_none() =>
            {
                client.clone().with_signer(self.signer(&region))
            }
            _ => client.clone(),
        }
    }
}

impl Import {
    pub async fn connect(self) -> anyhow::Result<Connected> {
        let Self { from, to, trust, mut buckets, parallel, deletes, is_dry, is_quick, verifies } = self;
        let address = to.url.authority();
        ensure!(
            from.url.authority() != address || from.access_key != to.access_key,
            "the source and the destination are both {} at {address}",
            to.access_key
        );
        let (source, destination) = (from.client("source", &trust)?, to.client("destination", &trust)?);
        let own = insistently(|| destination.get_document(At::default(), &[])).await;
        let user =
            owner_in(&own.with_context(|| format!("can't list the buckets at {}", to.url))?).to_owned();
        ensure!(user.contains(':'), "{} is no Apus; give its address with --to", to.url);

        let tally = Arc::<Tally>::default();
        if buckets.is_empty() {
            let hint = || {
                format!("can't list the buckets at {}; check the keys, or name some with --bucket", from.url)
            };
            let source = from.in_region(&source, "").await;
            buckets = insistently(|| source.buckets()).await.with_context(hint)?;
            for stray in insistently(|| destination.buckets())
                .await?
                .iter()
                .filter(|it| deletes && !buckets.contains(it))
            {
                tally.note(&quote(stray), "only the destination has this bucket, which is left as it is");
            }
        }
        buckets.sort();
        buckets.dedup();
        if let Some(name) = buckets.iter().find(|name| name.is_empty() || name.contains('/')) {
            anyhow::bail!("{name:?} isn't a bucket's name");
        }
        let (options, workers) =
            (Options { deletes, is_dry, is_quick, verifies }, Semaphore::new(parallel.get().into()));
        Ok(Connected {
            from,
            clients: [source, destination],
            user,
            buckets,
            options,
            workers: workers.into(),
            tally,
        })
    }
}

impl Connected {
    /// The account that the buckets go to, as the names of its users have it.
    pub fn account(&self) -> &str {
        self.user.split(':').next().unwrap_or_default()
    }

    /// Shows progress on standard error. What can't be carried is in the summary, and is no error here.
    pub async fn run(&self) -> Summary {
        let import = async |name: &String| {
            self.import(name).await.unwrap_or_else(|failure| {
                let hint =
                    if failure.status() == Some(301) { "; give its region's address to --s3" } else { "" };
                self.tally.fail(&quote(name), &format_args!("none of its objects, since {failure}{hint}"));
            });
        };
        tokio::select! {
            () = stream::iter(&self.buckets).for_each_concurrent(BUCKETS_AT_ONCE, import) => {}
            () = self.tally.show_progress() => {}
        }
        self.tally.summary(self.options.is_dry)
    }

    async fn import(&self, name: &str) -> Result<()> {
        let names = [name.into(), quote(name), self.user.clone()];
        let clients = [self.from.in_region(&self.clients[0], name).await, self.clients[1].clone()];
        let mut bucket = Bucket::new(clients, names, self.options, self.tally.clone());
        let source_lists_versions = survey(&mut bucket).await?;
        bucket.require_sight().await?;
        let is_new = open(&bucket).await?;
        let (statuses, is_switched) = match_versioning(&bucket).await?;
        if statuses[0].is_some() && !source_lists_versions {
            bucket.note("", "the source can't list its versions, so only its current objects are copied");
        }
        let is_prepared = bucket.prepare(self.options.deletes).await?;

        let sides = Sides {
            source_has_versions: statuses[0].is_some() && source_lists_versions,
            source_lists_versions,
            destination_has_versions: statuses.iter().any(Option::is_some),
            destination_exists: !(is_new && self.options.is_dry),
        };
        let bucket = Arc::new(bucket);
        contents::copy(&bucket, sides, &self.workers).await;
        let is_finished = bucket.finish(self.options.deletes, !bucket.has_failed()).await;
        self.tally
            .containers
            .fetch_add((is_new || is_switched || is_prepared || is_finished).into(), Relaxed);
        Ok(())
    }
}

/// Finds out what kind of store the source is, and says whether it lists versions.
async fn survey(bucket: &mut Bucket) -> Result<bool> {
    let start = Cursor::default();
    let page = match insistently(|| bucket.source.versions((&bucket.name, ""), &start, 1)).await {
        Err(Failure::S3(s3::Error::Malformed { .. } | s3::Error::Refused { status: 501, .. })) => None,
        page => Some(page?),
    };
    let acl = bucket.setting(&bucket.source, "acl").await?;
    bucket.kind = match (&page, &acl) {
        (Some(page), _) if page.keeps_versions => Kind::Apus,
        // MinIO has no ACLs, and shows one that nobody owns. A proxy may hide its `Server` header.
        (_, Some(acl)) if owner_in(acl).is_empty() => Kind::Minio,
        _ => Kind::Other,
    };
    let ownership = bucket.setting(&bucket.source, "ownershipControls").await.unwrap_or_default();
    let is_enforced = ownership.is_some_and(|it| it.to_xml().contains("BucketOwnerEnforced"));
    bucket.has_acls = acl.is_some() && bucket.kind != Kind::Minio && !is_enforced;
    Ok(page.is_some())
}

/// Makes the destination's bucket if need be, and says whether it is new.
async fn open(bucket: &Bucket) -> Result<bool> {
    let Bucket { destination, name, .. } = bucket;
    let is_new = if_found(head(destination, At::bucket(name), &[]).await)?.is_none();
    if is_new && bucket.options.is_dry {
        return Ok(true);
    }
    if is_new {
        match insistently(|| destination.create_bucket(name, Headers::default())).await {
            Err(failure) if failure.code() != "BucketAlreadyOwnedByYou" => return Err(failure),
            _ => {}
        }
    }
    let start = Cursor::default();
    if !insistently(|| destination.versions((name, ""), &start, 1)).await?.keeps_versions {
        return Err(Failure::Other("the destination can't keep versions' ids and times; upgrade it".into()));
    }
    let region = async |side| Some(bucket.setting(side, "location").await.ok()??.text);
    if let Some(there) = region(&bucket.source).await.filter(|there| !there.is_empty())
        && Some(&there) != region(destination).await.as_ref()
    {
        bucket.note(
            "",
            format!("its region was {there:?}; requests may be signed for any, and s3.region is shown"),
        );
    }
    Ok(is_new)
}

/// Gives the status of each side as it was, and whether the destination's changes.
async fn match_versioning(bucket: &Bucket) -> Result<([Option<String>; 2], bool)> {
    let wanted = bucket.setting(&bucket.source, "versioning").await?.unwrap_or_default();
    let present = bucket.setting(&bucket.destination, "versioning").await?.unwrap_or_default();
    for more in
        wanted.children.iter().filter(|it| it.name != "Status" && !matches!(&*it.text, "Disabled" | "false"))
    {
        bucket.note_once(format!("its versioning's {} is not carried", more.name));
    }
    let status = |root: &Node| {
        root.text_of("Status").filter(|it| matches!(*it, "Enabled" | "Suspended")).map(String::from)
    };
    let [wanted, present] = [&wanted, &present].map(status);
    let Some(next) = wanted.as_deref().filter(|_| wanted != present) else {
        return Ok(([wanted, present], false));
    };
    // Only versioning that was enabled can be suspended.
    for status in present.is_none().then_some("Enabled").into_iter().chain([next]) {
        let document = Node::holding("VersioningConfiguration", [Node::leaf("Status", status)]);
        bucket.put_setting("versioning", &document.to_xml()).await?;
    }
    Ok(([wanted, present], true))
}
