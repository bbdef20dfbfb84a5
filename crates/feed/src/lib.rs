//! Delivers what the store's outboxes hold: events to webhooks, versions to replicas, and objects by container sync.
//!
//! Every process that serves clients runs a [`Feed`]. It takes a turn at each outbox that has work and no live holder,
//! and a `Courier` for that kind of target does the sending.

mod courier;
mod delivery;
mod dispatch;
mod endpoints;
mod lanes;
mod outcome;
mod replication;
mod retries;
mod settings;
mod slots;
mod source;
mod sync;
mod verify;
mod webhook;

pub use crate::dispatch::Feed;
pub use crate::endpoints::Endpoints;
pub use crate::settings::{FeedSettings, RealmSettings, RemoteSettings, WebhookSettings};
pub use crate::verify::{Mismatch, Verification, VerifiedPage};
