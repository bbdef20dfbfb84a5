//! The gate that every read and write passes, whichever API or feature asks for it.

use apus_auth::Denial;
use apus_auth::rights::{Intent, Operation, Rule, S3Grant, Standing};
use apus_iam::{Fact, Key};
use apus_store::feed::Cause;
use apus_store::{Found, Kind, NullWrites, Object, VersionId, Versioning};

use crate::conditions::{Asked, Following, Manner};
use crate::error::Result;
use crate::judge::Case;
use crate::path::Place;
use crate::permit::{Permit, Ruled};
use crate::requester::{Protocol, Requester};
use crate::resolve::{self, Resolver};
use crate::service::Service;
use crate::{archive, guards};

impl Service {
    /// Checks the requester's right to `operation`, at a place or one version there, and read-only mode. Then
    /// it waits for any rate limit. `found` is what [`Service::find`] gave for the place.
    pub async fn authorize(
        &self,
        (requester, asked): (&Requester, Asked<'_>),
        operation: Operation,
        (place, version): (Place<'_>, Option<VersionId>),
        mut found: Found,
    ) -> Result<Permit> {
        let (mut is_history, mut is_current) = (false, true);
        if let Some(id) = version {
            is_current =
                found.object.as_ref().is_some_and(|it| it.has_id(id) && !self.is_gone(requester, it));
            let turn = self.turn_to_version(requester, operation, (place, id), (&mut found, is_current));
            is_history = Box::pin(turn).await?;
        }
        let is_gone = found.object.as_ref().is_some_and(|object| self.is_gone(requester, object));
        let object = found.object.as_ref().filter(|object| !is_gone && object.kind != Kind::DeleteMarker);
        let case =
            Case { object, version, is_history, asked, ..Case::new(requester, operation, place, &found) };
        let (standing, is_by_statement, line) = self.decide(case)?;
        let (needs, null_writes) = (operation.needs(), self.null_writes(case));
        let (mut ruled, mut prefix, mut manner) = (None, None, Manner::default());
        match needs.intent {
            Intent::Read if object.is_some_and(resolve::is_indirect) => manner = Manner::of(asked),
            Intent::Read => {}
            Intent::List if is_ruled(requester, &found) => {
                prefix = Some(if let Fact::One(prefix) = asked.get(&Key::Prefix) {
                    prefix.into()
                } else {
                    "".into()
                });
            }
            Intent::List => {}
            _ if is_ruled(requester, &found)
                || found.container.as_ref().is_some_and(|it| archive::is_set_up(&it.properties)) =>
            {
                let (account, container, name) =
                    (place.account.clone(), place.container.cloned(), place.object.cloned());
                let (requester, found) = (requester.clone(), found.clone());
                ruled = Some(Box::new(Ruled {
                    requester,
                    account,
                    container,
                    name,
                    version,
                    found,
                    is_by_statement,
                }));
            }
            _ => {}
        }
        if let Some(container) =
            found.container.as_mut().filter(|_| !matches!(needs.intent, Intent::Read | Intent::List))
        {
            if container.has_subscriptions() {
                container.set_actor(requester.actor());
            }
            if requester.is_syncing {
                container.set_cause(Cause::Sync);
            }
        }
        let restrictions = &self.0.restrictions;
        restrictions
            .admit(self.store(), place.account, found.container.as_ref(), needs.level, needs.intent)
            .await?;
        let billing = self.office().filter(|_| found.account.is_some()).map(|office| &office.billing);
        Ok(Permit {
            operation,
            standing,
            account: place.account.clone(),
            container: place.container.cloned(),
            name: place.object.cloned(),
            version,
            found,
            is_gone,
            is_current,
            null_writes,
            is_by_statement,
            ruled,
            prefix,
            manner,
            line,
            tally: billing.map(|billing| billing.count_request(place.account)),
        })
    }

    /// Whether a policy or a scope may tell one name from another there.
    pub fn is_ruled(&self, requester: &Requester, found: &Found) -> bool {
        is_ruled(requester, found)
    }

    /// Checks the requester's right alone, to a place or its current object. It grants nothing.
    pub fn may(
        &self,
        (requester, asked): (&Requester, Asked<'_>),
        operation: Operation,
        place: Place<'_>,
        found: &Found,
    ) -> Result<Standing, Denial> {
        let object = found.object.as_ref().filter(|object| !self.is_gone(requester, object));
        self.judge(Case { object, asked, ..Case::new(requester, operation, place, found) })
    }

    /// Refuses a permitted read that is also `operation`, if a statement denies that.
    pub fn unless_denied(
        &self,
        (requester, asked): (&Requester, Asked<'_>),
        permit: &Permit,
        operation: Operation,
    ) -> Result<()> {
        let case = Case::new(requester, operation, permit.place(), &permit.found);
        let case = Case { object: permit.object(), version: permit.version, asked, ..case };
        if self.weigh(case, |verdict| verdict.outcome.is_err() && matches!(verdict.rule, Rule::Statement(..)))
        {
            self.decide(case)?;
        }
        Ok(())
    }

    /// Follows links and manifests with the requester's rights.
    pub fn resolver(&self, (requester, asked): (&Requester, Asked<'_>)) -> Resolver {
        let (service, reader, manner) = (self.clone(), requester.clone(), Manner::of(asked));
        let mut resolver = Resolver::knowing_prefixes(self.store().clone(), move |place, prefix, found| {
            let object = found.object.as_ref().filter(|it| !service.is_gone(&reader, it));
            let case = match prefix {
                Some(_) => Case::new(&reader, Operation::ListObjects, place, found),
                None => Case { object, ..Case::new(&reader, Operation::GetObject, place, found) },
            };
            service.decide(Case { asked: &Following(&manner, prefix), ..case }).map(drop)
        });
        resolver.opens_expired = requester.opens_expired;
        resolver
    }

    /// Judges something more that a permitted request does. Whoever came in by an ACL or as an owner needs no
    /// grant for it, and meets only a Deny or a scope.
    pub(crate) fn also(&self, ruled: Option<&Ruled>, operation: Operation, asked: Asked<'_>) -> Result<()> {
        self.judge_more(ruled, (operation, asked), ruled.is_some_and(|ruled| ruled.is_by_statement))
    }

    /// As [`Service::also`], for what nobody needs a grant for.
    pub(crate) fn unless_barred(
        &self,
        ruled: Option<&Ruled>,
        operation: Operation,
        asked: Asked<'_>,
    ) -> Result<()> {
        self.judge_more(ruled, (operation, asked), false)
    }

    /// As [`Service::also`], for what no ACL gives: it takes an owner, or a statement of its own.
    pub(crate) fn require_grant(
        &self,
        (ruled, standing): (Option<&Ruled>, Standing),
        operation: Operation,
        asked: Asked<'_>,
    ) -> Result<()> {
        match ruled {
            Some(ruled) => {
                let case = Case::new(&ruled.requester, operation, ruled.place(), &ruled.found);
                Ok(self.decide(Case { asked, ..case }).map(drop)?)
            }
            None if standing == Standing::Owner => Ok(()),
            None => Err(Denial::Forbidden.into()),
        }
    }

    fn judge_more(
        &self,
        ruled: Option<&Ruled>,
        (operation, asked): (Operation, Asked<'_>),
        needs_grant: bool,
    ) -> Result<()> {
        let Some(ruled) = ruled else { return Ok(()) };
        let object = ruled.found.object.as_ref();
        let case =
            Case { object, asked, ..Case::new(&ruled.requester, operation, ruled.place(), &ruled.found) };
        let case =
            Case { version: ruled.version, is_history: ruled.version.is_some(), needs_object: false, ..case };
        // A signature's reach is settled by the request's first decision.
        let is_signed = ruled.requester.signed.is_some();
        let is_refused = self.weigh(case, |verdict| {
            let is_barred = verdict.rule.is_a_bar() && !(is_signed && matches!(verdict.rule, Rule::Scope));
            verdict.outcome.is_err() && (needs_grant || is_barred)
        });
        if is_refused { Ok(self.decide(case).map(drop)?) } else { Ok(()) }
    }

    pub(crate) fn is_gone(&self, requester: &Requester, object: &Object) -> bool {
        object.attributes.expires.is_some() && !requester.opens_expired && object.is_expired(self.now())
    }

    /// In S3 a write can replace an old null version, which takes the right to destroy history.
    fn null_writes(&self, case: Case<'_>) -> NullWrites {
        let has_versions = case.found.container.as_ref().is_some_and(|it| it.versioning != Versioning::Off);
        if !has_versions
            || case.requester.protocol != Protocol::S3
            || !matches!(case.operation.needs().intent, Intent::Write | Intent::Delete)
        {
            return NullWrites::Keep;
        }
        let version = Some(VersionId::Null);
        match self.judge(Case {
            operation: Operation::DeleteObject,
            object: None,
            version,
            is_history: true,
            ..case
        }) {
            Ok(_) => NullWrites::Replace,
            Err(_) => NullWrites::ReplaceMarker,
        }
    }

    /// Says whether the version is history. If the operation reads it, it becomes the object that was `found`.
    async fn turn_to_version(
        &self,
        requester: &Requester,
        operation: Operation,
        (place, id): (Place<'_>, VersionId),
        (found, is_current): (&mut Found, bool),
    ) -> Result<bool> {
        let is_swift = requester.protocol == Protocol::Swift;
        let versioned = found.container.as_ref().filter(|container| container.versioning != Versioning::Off);
        let is_history = match (operation, id) {
            (Operation::RestoreVersion, _) => true,
            (Operation::DeleteObject, _) => versioned.is_some(),
            // Swift calls nothing `null` but a current object.
            (_, VersionId::Null) if is_swift => false,
            // In Swift a version lies in another container, even while it is current.
            _ => versioned.is_some() && (!is_current || is_swift),
        };
        if matches!(operation.needs().s3_grant, S3Grant::OfObject(_)) {
            found.object = match (id, versioned.zip(place.object)) {
                (VersionId::Null, _) if !is_history => {
                    found.object.take().filter(|current| !current.versioned || !is_swift)
                }
                (_, Some((container, name))) => self.store().version(container, name, id).await?,
                (_, None) => None,
            };
        }
        Ok(is_history)
    }
}

fn is_ruled(requester: &Requester, found: &Found) -> bool {
    requester.delegation.is_some() || found.container.as_ref().is_some_and(guards::has_policy)
}
