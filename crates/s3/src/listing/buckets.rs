//! ListBuckets.

use apus_auth::rights::Permission;
use apus_gateway::{Place, Response};
use apus_service::acl::{S3_OWNER, s3_acl};
use apus_service::{JudgedLater, Operation, Permit, Standing, links};
use apus_store::{AccountName, Container, Entry, Found, Query};

use crate::address::bucket_name;
use crate::call::Call;
use crate::error::{ACCESS_DENIED, Result};
use crate::{limits, reply, time};

/// Lists the buckets of the caller's account that it may list, except that the account's owners don't see
/// those that each other made. Links count as buckets. Clients that don't ask for pages get them all.
pub async fn buckets(call: &Call<'_>) -> Result<Response> {
    let (service, caller) = (call.service(), call.requester.identity().ok_or(ACCESS_DENIED)?);
    let home = AccountName::new(call.home().ok_or(ACCESS_DENIED)?)?;
    let found = service.find(Place::account(&home)).await?;
    let permit = service
        .authorize((&call.requester, call), Operation::ListBuckets, (Place::account(&home), None), found)
        .await?;
    let limit =
        call.query.count("max-buckets")?.map_or(usize::MAX, |count| count.clamp(1, limits::LISTED_BUCKETS));
    let account = permit.found().account.as_ref().filter(|account| account.deleted.is_none());
    let is_shown = |container: &Container| {
        let (system, place) = (
            &container.properties.system,
            Place { account: &home, container: Some(&container.name), object: None },
        );
        let found = Found { account: account.cloned(), container: Some(container.clone()), object: None };
        account.is_some()
            && links::is_usable_name(&container.name)
            && match service.may((&call.requester, &JudgedLater), Operation::HeadBucket, place, &found) {
                Ok(Standing::Owner) => {
                    call.shared.settings.list_every_bucket
                        || system.text(S3_OWNER).is_none_or(|owner| owner == caller.name)
                        || s3_acl(system).is_some_and(|acl| acl.allows(Some(caller), Permission::Read))
                }
                standing => standing.is_ok() || (permit.is_by_statement() && !call.requester.is_scoped()),
            }
    };
    let query = Query {
        prefix: call.query.text("prefix"),
        marker: call.query.text("continuation-token"),
        limit,
        ..Query::default()
    };
    // Each line of the sheet is a bucket's name, and when it was made.
    let listing = service.list_containers(&permit, query, is_shown, |sheet, entry| {
        if let Entry::Item { name, item: (container, _) } = entry {
            sheet.items.extend(format!("{name} {}\n", time::iso(container.created)).bytes());
        }
    });
    let listed = listing.await?;
    let linked = linked(call, &permit, &query).await?;
    let own = str::from_utf8(&listed.sheet.items).unwrap_or_default().lines();
    let mut rows = Vec::from_iter(own.filter_map(|line| line.split_once(' ')));
    rows.extend(linked.iter().map(|(name, created)| (*name, created.as_str())));
    rows.sort();
    let is_truncated = listed.is_truncated || rows.len() > limit;
    rows.truncate(limit);

    let region =
        ["bucket-region", "continuation-token", "max-buckets", "prefix"].iter().any(|it| call.query.has(it));
    let region = region.then_some(&call.shared.settings.region);
    Ok(reply::document("ListAllMyBucketsResult", |xml| {
        xml.user("Owner", &caller.name);
        xml.element("Buckets", |xml| {
            for (name, created) in &rows {
                xml.element("Bucket", |xml| {
                    xml.text("Name", name);
                    xml.text("CreationDate", created);
                    xml.optional("BucketRegion", region);
                });
            }
        });
        xml.optional("ContinuationToken", rows.last().filter(|_| is_truncated).map(|(name, _)| name));
        xml.optional("Prefix", call.query.get("prefix"));
    }))
}

/// The links that `query` selects and the caller may list through, each with when its bucket was made.
async fn linked<'a>(
    call: &Call<'_>,
    permit: &'a Permit,
    query: &Query<'_>,
) -> Result<Vec<(&'a str, String)>> {
    let mut shown = Vec::new();
    let is_selected = |name: &str| name.starts_with(query.prefix) && name > query.marker;
    for (name, bucket) in Vec::from_iter(links::all(permit.found()).filter(|(name, _)| is_selected(name))) {
        let found = match call.find((&bucket_name(name)?, None)).await {
            Err(error) if error.is(ACCESS_DENIED) => continue,
            found => found?,
        };
        // A container of the account's own can hide the link.
        if let Some(container) = found
            .container
            .as_ref()
            .filter(|it| (&it.account, &it.name) == (&bucket.account, &bucket.container))
            && call
                .service()
                .may((&call.requester, &JudgedLater), Operation::HeadBucket, bucket.place(), &found)
                .is_ok()
        {
            shown.push((name, time::iso(container.created).to_string()));
        }
    }
    Ok(shown)
}
