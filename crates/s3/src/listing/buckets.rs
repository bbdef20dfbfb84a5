//! ListBuckets.

use apus_auth::Grant;
use apus_gateway::Response;
use apus_store::{Container, Entry, Query};

use crate::access::{Acl, OWNER, Right};
use crate::address::is_usable_name;
use crate::call::Call;
use crate::error::{ACCESS_DENIED, Result};
use crate::{limits, reply, time};

const CONTAINERS_PER_SCAN: usize = 1000;

/// Lists the buckets of the caller's account that it may list, except that the account's owners don't see
/// those that each other made. Clients that don't ask for pages get them all.
pub async fn buckets(call: &Call<'_>) -> Result<Response> {
    let (caller, home) = call.context.identity().zip(call.home()?).ok_or(ACCESS_DENIED)?;
    call.shared
        .restrictions
        .admit(call.store(), &home, None, apus_auth::Level::Account, Right::LIST.intent)
        .await?;
    let limit =
        call.query.count("max-buckets")?.map_or(usize::MAX, |count| count.clamp(1, limits::LISTED_BUCKETS));
    let account =
        call.store().lookup(&home, None, None).await?.account.filter(|account| account.deleted.is_none());
    let is_shown = |container: &Container| {
        let system = &container.properties.system;
        match account.as_ref().and_then(|account| call.asker().grant(Right::LIST, account, container, None)) {
            Some(Grant::Owner) => {
                call.shared.settings.list_every_bucket
                    || system.text(OWNER).is_none_or(|owner| owner == caller.name)
                    || Acl::stored(system)
                        .zip(Right::LIST.permission)
                        .is_some_and(|(acl, read)| acl.allows(Some(caller), read))
            }
            grant => grant.is_some(),
        }
    };

    let (prefix, mut marker) = (call.query.text("prefix"), call.query.text("continuation-token").to_owned());
    let mut buckets = Vec::new();
    while buckets.len() <= limit {
        let query = Query { prefix, marker: &marker, limit: CONTAINERS_PER_SCAN, ..Query::default() };
        let entries = call.store().list_containers(&home, &query).await?;
        buckets.extend(entries.iter().filter_map(|entry| match entry {
            Entry::Item { name, item: (container, _) } if is_usable_name(name) && is_shown(container) => {
                Some((name.clone(), container.created))
            }
            _ => None,
        }));
        let Some(last) = entries.get(CONTAINERS_PER_SCAN - 1) else { break };
        marker = last.name().to_owned();
    }
    Ok(reply::document("ListAllMyBucketsResult", |xml| {
        xml.user("Owner", &caller.name);
        xml.element("Buckets", |xml| {
            for (name, created) in buckets.iter().take(limit) {
                xml.element("Bucket", |xml| {
                    xml.text("Name", name);
                    xml.text("CreationDate", time::iso(*created));
                });
            }
        });
        xml.optional("ContinuationToken", (buckets.len() > limit).then(|| &buckets[limit - 1].0));
        xml.optional("Prefix", call.query.get("prefix"));
    }))
}
