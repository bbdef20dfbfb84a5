//! The row that says how each policy is coded.

use apus_catalog::{Catalog, Level, Transaction};
use bytes::Bytes;

use crate::Result;
use crate::rows::{self, Erasure, ErasureRule, ErasureRules, PolicyId, PutRow, keys};

/// With their row, for a commit to check.
pub(crate) async fn erasure_rules(catalog: &dyn Catalog) -> Result<(ErasureRules, Option<Bytes>)> {
    let (rules, stored) = rows::get_with_bytes(catalog, keys::erasure_rules()).await?.unzip();
    Ok((rules.unwrap_or_default(), stored))
}

/// Goes with the commit that adds policies which name no number of copies. Those of level 1 stay as they are.
pub(crate) async fn code_by_default(
    catalog: &dyn Catalog,
    transaction: &mut Transaction,
    policies: Vec<PolicyId>,
) -> Result<()> {
    if policies.is_empty() || catalog.level() < Level::TWO {
        return Ok(());
    }
    let (mut rules, stored) = erasure_rules(catalog).await?;
    policies.into_iter().for_each(|policy| rules.set(ErasureRule::new(policy, Erasure::Auto)));
    transaction.check(keys::erasure_rules(), stored);
    transaction.put_row(keys::erasure_rules(), &rules);
    Ok(())
}
