//! ListBuckets.

use apus_auth::rights::Permission;
use apus_gateway::{Place, Response};
use apus_service::acl::{S3_OWNER, s3_acl};
use apus_service::{Operation, Standing};
use apus_store::{AccountName, Container, Entry, Found, Query};

use crate::address::is_usable_name;
use crate::call::Call;
use crate::error::{ACCESS_DENIED, Result};
use crate::xml::Writer;
use crate::{limits, reply, time};

/// Lists the buckets of the caller's account that it may list, except that the account's owners don't see
/// those that each other made. Clients that don't ask for pages get them all.
pub async fn buckets(call: &Call<'_>) -> Result<Response> {
    let (service, caller) = (call.service(), call.requester.identity().ok_or(ACCESS_DENIED)?);
    let home = AccountName::new(&caller.home)?;
    let found = service.find(Place::account(&home)).await?;
    let permit = service
        .authorize(&call.requester, Operation::ListBuckets, (Place::account(&home), None), found)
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
            && is_usable_name(&container.name)
            && match service.may(&call.requester, Operation::ListObjects, place, &found) {
                Ok(Standing::Owner) => {
                    call.shared.settings.list_every_bucket
                        || system.text(S3_OWNER).is_none_or(|owner| owner == caller.name)
                        || s3_acl(system).is_some_and(|acl| acl.allows(Some(caller), Permission::Read))
                }
                standing => standing.is_ok(),
            }
    };
    let query = Query {
        prefix: call.query.text("prefix"),
        marker: call.query.text("continuation-token"),
        limit,
        ..Query::default()
    };
    let listing = service.list_containers(&permit, query, is_shown, |sheet, entry| {
        let Entry::Item { name, item: (container, _) } = entry else { return };
        Writer::append(&mut sheet.items, "Bucket", |xml| {
            xml.text("Name", name);
            xml.text("CreationDate", time::iso(container.created));
        });
    });
    let listed = listing.await?;
    Ok(reply::document("ListAllMyBucketsResult", |xml| {
        xml.user("Owner", &caller.name);
        xml.element("Buckets", |xml| xml.include(&listed.sheet.items));
        xml.optional("ContinuationToken", listed.marker().map(Entry::name));
        xml.optional("Prefix", call.query.get("prefix"));
    }))
}
