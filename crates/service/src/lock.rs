//! Who may see, set and bypass a version's lock. What a lock forbids is the store's to enforce.

use apus_auth::rights::Operation;
use apus_store::{Attributes, Governance, Lock, LockRefusal, Object, Retention};
use serde_json::json;

use crate::conditions::Asked;
use crate::error::{Error, Result};
use crate::judge::Case;
use crate::permit::Permit;
use crate::put::Destination;
use crate::requester::Requester;
use crate::service::Service;

type Asker<'a> = (&'a Requester, Asked<'a>);

impl Service {
    /// Has a new object begin with the lock that is `wanted`. The right to write doesn't give the right to lock.
    pub fn request_lock(
        &self,
        (destination, asked): (&Destination, Asked<'_>),
        wanted: Lock,
        attributes: &mut Attributes,
    ) -> Result<()> {
        if !destination.container.has_lock() {
            return Err(apus_store::Error::from(LockRefusal::NotEnabled).into());
        }
        let operations = [
            wanted.retention.map(|_| Operation::PutObjectRetention),
            wanted.legal_hold.map(|_| Operation::PutObjectLegalHold),
        ];
        for operation in operations.into_iter().flatten() {
            self.require_grant((destination.ruled.as_deref(), destination.standing), operation, asked)?;
        }
        destination.line.iter().for_each(|line| line.add("lock", json!(wanted)));
        wanted.request(attributes);
        Ok(())
    }

    /// As much of the lock of the permit's object as its reader may see.
    pub fn visible_lock(&self, asker: Asker<'_>, permit: &Permit) -> Lock {
        let (object, lock) = (permit.object(), permit.object().map(Object::lock).unwrap_or_default());
        let may = |operation| self.judge(Case { object, ..case(asker, permit, operation) }).is_ok();
        Lock {
            retention: lock.retention.filter(|_| may(Operation::GetObjectRetention)),
            legal_hold: lock.legal_hold.filter(|_| may(Operation::GetObjectLegalHold)),
        }
    }

    /// Replaces the retention of the permit's object or version, or removes it.
    pub async fn set_retention(
        &self,
        asker: Asker<'_>,
        permit: &Permit,
        retention: Option<Retention>,
        wants_bypass: bool,
    ) -> Result<Object> {
        let governance =
            self.governance(wants_bypass.then_some(asker), permit.require(&[Operation::PutObjectRetention])?);
        self.change_lock(asker, permit, governance, |old| Lock { retention, ..old }).await
    }

    pub async fn set_legal_hold(&self, asker: Asker<'_>, permit: &Permit, is_on: bool) -> Result<Object> {
        permit.require(&[Operation::PutObjectLegalHold])?;
        self.change_lock(asker, permit, Governance::Obey, |old| Lock { legal_hold: Some(is_on), ..old }).await
    }

    /// A caller who asks for a bypass without the right to it goes on without one.
    pub(crate) fn governance(&self, bypasser: Option<Asker<'_>>, permit: &Permit) -> Governance {
        let has_lock = permit.container().is_ok_and(|container| container.has_lock());
        match bypasser
            .filter(|_| has_lock)
            .map(|asker| self.decide(case(asker, permit, Operation::BypassGovernance)))
        {
            Some(Ok(_)) => Governance::Bypass,
            _ => Governance::Obey,
        }
    }

    async fn change_lock(
        &self,
        asker: Asker<'_>,
        permit: &Permit,
        governance: Governance,
        change: impl Fn(Lock) -> Lock,
    ) -> Result<Object> {
        let checked = |old: &Object| {
            // An expiry hides the key, and leaves its version to whoever names that.
            let names_version = permit.version.is_some() && old.versioned;
            if !names_version && self.is_gone(asker.0, old) {
                return Err(Error::from(apus_store::Error::NoSuchObject));
            }
            // Only now are the version and the request's body known to a policy's conditions.
            let case = Case { object: Some(old), ..case(asker, permit, permit.operation) };
            self.judge(case).or_else(|_| self.decide(case).map(|decision| decision.0))?;
            Ok(change(old.lock()))
        };
        let (container, name) = (permit.container()?, permit.name()?);
        let changed = self.store().change_lock(container, name, (permit.version, governance), checked).await;
        let changed = changed.inspect_err(|error| permit.note_lock_refusal(error))?;
        permit.line.iter().for_each(|line| line.add("lock", json!(changed.lock())));
        Ok(changed)
    }
}

impl Permit {
    /// Corrects its line in the audit log, if `error` is object lock's. A batch's status wouldn't show that.
    pub(crate) fn note_lock_refusal(&self, error: &Error) {
        let (Some(line), Error::Store(error)) = (&self.line, error) else { return };
        if matches!(LockRefusal::of(error), Some(LockRefusal::Locked | LockRefusal::Frozen)) {
            line.add("allowed", json!(false));
            line.add("rule", json!("object lock"));
        }
    }
}

fn case<'a>((requester, asked): Asker<'a>, permit: &'a Permit, operation: Operation) -> Case<'a> {
    Case { version: permit.version, asked, ..Case::new(requester, operation, permit.place(), &permit.found) }
}
