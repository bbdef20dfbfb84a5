//! Making, changing, counting and deleting accounts.

use apus_auth::rights::Operation;
use apus_store::{PolicyId, Properties, Timestamp, Usage};

use crate::acl::PROJECT_DOMAIN;
use crate::changes::note_grants;
use crate::error::{Error, Result};
use crate::permit::Permit;
use crate::requester::Requester;
use crate::service::Service;

impl Service {
    /// Changes an account, making it if need be, and says whether it did so. A `time` comes from another store.
    pub async fn put_account<E: From<Error> + From<apus_store::Error>>(
        &self,
        (requester, permit): (&Requester, &Permit),
        time: Option<Timestamp>,
        mut change: impl FnMut(&mut Properties) -> Result<(), E>,
    ) -> Result<bool, E> {
        permit.require(&[Operation::CreateAccount, Operation::UpdateAccount])?;
        let is_new = self.record_domain(requester, permit).await?;
        let change = |properties: &mut Properties| {
            let old = properties.clone();
            change(properties)?;
            note_grants(permit, &old, properties);
            Ok::<_, E>(())
        };
        Ok(self.store().put_account_at(&permit.account, time, change).await? || is_new)
    }

    pub async fn delete_account(&self, permit: &Permit) -> Result<()> {
        Ok(self.store().delete_account(&permit.require(&[Operation::DeleteAccount])?.account).await?)
    }

    /// The account's usage under each policy, and how many of its bytes are parts of unfinished uploads.
    pub async fn account_usage(&self, permit: &Permit) -> Result<(Vec<(PolicyId, Usage)>, u64)> {
        let account = &permit.require(&[Operation::HeadAccount, Operation::ListContainers])?.account;
        Ok(self.store().account_usage_and_parts(account).await?)
    }

    /// Records the Keystone domain of the account's project, before a write that may make the account.
    pub(crate) async fn record_domain(&self, requester: &Requester, permit: &Permit) -> Result<bool> {
        let Some((keystone, caller)) = self.auth().keystone().zip(requester.identity()) else {
            return Ok(false);
        };
        let recorded =
            permit.found.account.as_ref().map(|account| account.properties.system.text(PROJECT_DOMAIN));
        let Some(domain) = keystone.rules().domain_to_record(caller, &permit.account, recorded) else {
            return Ok(false);
        };
        let record = |properties: &mut Properties| {
            if properties.system.text(PROJECT_DOMAIN) == recorded.flatten() {
                properties.system.set(PROJECT_DOMAIN, domain.to_owned());
            }
            Ok(())
        };
        self.store().put_account(&permit.account, record).await
    }
}
