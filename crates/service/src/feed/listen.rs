//! A client that hears of a bucket's changes for as long as it stays connected. It has an outbox like any subscriber,
//! so it hears of those that pass other proxies too.

use std::time::Duration;

use apus_auth::rights::{Operation, Rule};
use apus_iam::{Action, Fact, Key};
use apus_store::feed::{EventRule, Outbox, Settlement, Subscriber, SubscriptionId};
use tokio::time::{Instant, sleep};

use super::creator::Ec2User;
use super::record::{Dialect, Source};
use super::subscribe::new_id;
use crate::Asked;
use crate::conditions::{Following, Manner};
use crate::error::Result;
use crate::judge::Case;
use crate::path::ContainerPath;
use crate::permit::Permit;
use crate::requester::{Caller, Requester};
use crate::service::Service;

const POLL: Duration = Duration::from_millis(100);
const RIGHTS_CHECK: Duration = Duration::from_secs(1);
const EVENTS_AT_ONCE: usize = 250;
/// A listener that is further behind is cut off.
const BACKLOG_MAX: u64 = 100_000;
const LISTEN: Operation = Operation::GetBucketSetting(Action::ListenBucketNotification);

/// Dropping it ends the subscription.
pub struct Listening {
    subscription: Subscribed,
    outbox: Outbox,
    requester: Requester,
    manner: Manner,
    /// As the request gave it, since rights may rest on it.
    prefix: Option<String>,
    /// That of a user of this store, whose identity would otherwise keep the rights that it came with.
    secret: Option<apus_auth::Key>,
    ec2_user: Option<Ec2User>,
    checked: Instant,
}

struct Subscribed {
    service: Service,
    path: ContainerPath,
    id: SubscriptionId,
}

impl Service {
    /// It hears of every change that commits once this has returned.
    pub async fn listen(
        &self,
        (requester, access_key, asked): (&Requester, Option<&str>, Asked<'_>),
        permit: &Permit,
        rule: EventRule,
    ) -> Result<Listening> {
        let (container, store) = (permit.require(&[LISTEN])?.container()?, self.store());
        // Events show names, and `s3:List*` fits this action too.
        self.unless_denied((requester, asked), permit, Operation::ListObjects)?;
        self.targets()?;
        let secret = self.secret_behind(requester);
        let ec2_user =
            match requester.identity().filter(|_| secret.is_none() && requester.delegation.is_none()) {
                Some(identity) => Some(self.ec2_user(identity, access_key).await?),
                None => None,
            };
        let path = ContainerPath { account: container.account.clone(), container: container.name.clone() };
        let id = new_id()?;
        store
            .set_subscription((&path.account, &path.container), id, Some(&Subscriber::Listener(rule)))
            .await?;
        let subscription = Subscribed { service: self.clone(), path, id };
        let lost = || apus_store::Error::Unavailable("the subscription ended as it began".into());
        let outbox = store.take_outbox(store.outbox(id).await?.ok_or_else(lost)?).await?.ok_or_else(lost)?;
        let (mut requester, manner) = (requester.clone(), Manner::of(asked));
        // The audit log has the request, and would otherwise wait for its end.
        requester.trail = None;
        let prefix = match asked.get(&Key::Prefix) {
            Fact::One(prefix) => Some(prefix.into_owned()),
            _ => None,
        };
        Ok(Listening {
            subscription,
            outbox,
            requester,
            manner,
            prefix,
            secret,
            ec2_user,
            checked: Instant::now(),
        })
    }

    /// `None` unless a user of this store still signs in as just this caller.
    fn secret_behind(&self, requester: &Requester) -> Option<apus_auth::Key> {
        let shown = requester.shown_identity()?;
        let member = self.auth().member(&shown.name, requester.arrival_seconds)?;
        (*member.shown == *shown).then(|| member.secret.clone())
    }
}

impl Listening {
    /// The next events, one on each line, or no text if none comes for `patience`. `None` ends the answer.
    pub async fn next(&mut self, patience: Duration) -> Result<Option<String>> {
        let (deadline, service) = (Instant::now() + patience, self.subscription.service.clone());
        let targets = service.targets()?;
        while !targets.closing.is_cancelled() {
            self.outbox.keep().await?;
            let backlog = self.outbox.backlog().await?;
            if backlog > BACKLOG_MAX || !self.may_go_on().await? {
                break;
            }
            if backlog > 0 {
                let events = self.outbox.read(&[], EVENTS_AT_ONCE).await?;
                let ContainerPath { account, container } = &self.subscription.path;
                let source = Source { region: &targets.region, account, bucket: container };
                let lines =
                    events.chunks(1).map(|event| source.message(event, Dialect::Listener) + "\n").collect();
                let delivered = events.into_iter().map(|queued| queued.key).collect();
                self.outbox.settle(Settlement { delivered, ..Settlement::default() }).await?;
                return Ok(Some(lines));
            }
            if Instant::now() >= deadline {
                return Ok(Some(String::new()));
            }
            sleep(POLL).await;
        }
        Ok(None)
    }

    /// A key that was ended, or a right that was withdrawn, ends the answer too.
    async fn may_go_on(&mut self) -> Result<bool> {
        if self.checked.elapsed() < RIGHTS_CHECK {
            return Ok(true);
        }
        let Subscribed { service, path, .. } = &self.subscription;
        (self.checked, self.requester.arrival_seconds) = (Instant::now(), service.now().seconds());
        let (mut caller, found) = (self.requester.shown.clone(), service.find(path.place()).await?);
        if let Some(user) = &self.ec2_user {
            let Some(identity) = service.present_identity(user).await? else { return Ok(false) };
            caller = Caller::Known(identity);
        }
        if let Some(secret) = &self.secret
            && service
                .secret_behind(&self.requester)
                .is_none_or(|present| present.reveal() != secret.reveal())
        {
            return Ok(false);
        }
        service.imagine(&mut self.requester, caller);
        let asker = (&self.requester, &Following(&self.manner, self.prefix.as_deref()) as Asked<'_>);
        let listing =
            Case { asked: asker.1, ..Case::new(asker.0, Operation::ListObjects, path.place(), &found) };
        let is_denied = service.weigh(listing, |verdict| {
            verdict.outcome.is_err() && matches!(verdict.rule, Rule::Statement(..))
        });
        Ok(!is_denied && service.may(asker, LISTEN, path.place(), &found).is_ok())
    }
}

impl Drop for Subscribed {
    fn drop(&mut self) {
        let (store, path, id) = (self.service.store().clone(), self.path.clone(), self.id);
        // If this fails, the subscription is ended once its turn is seen to have run out.
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(
                async move { store.set_subscription((&path.account, &path.container), id, None).await },
            );
        }
    }
}
