//! What a policy's volumes take on the disks, and how they are coded.

use serde::{Deserialize, Serialize};

use super::disk_states::DiskStates;
use super::status_sums::Sums;
use crate::rows::{Erasure, ErasureRule, Policy, Scheme, index_keys};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct PolicySpace {
    /// What the policy asks for: `off`, `auto` or a scheme.
    pub erasure: String,
    pub erasure_after_seconds: u64,
    /// What a volume that is coded now gets. `None` if volumes stay in copies.
    pub scheme: Option<String>,
    /// Why the scheme that it asks for can't be had.
    pub hindrance: Option<String>,
    pub live_bytes: u64,
    /// Of all copies and shards, with their garbage.
    pub raw_bytes: u64,
    /// The lengths of the volumes that have yet to get the form that the policy asks for.
    pub waiting_bytes: u64,
    /// How much more would fit on the disks in that form, if no other policy took any.
    pub usable_bytes: u64,
    /// How many more disks can fail before one of its volumes can't be read.
    pub failures_to_spare: u8,
    /// The widest failure domain of which there are several, and what the scheme has to spare without one of them.
    pub domain: Option<String>,
    /// `None` beside a `domain` while too few disks are up for the volumes to survive its loss.
    pub failures_to_spare_without_domain: Option<u8>,
}

impl PolicySpace {
    pub(super) fn new(
        policy: &Policy,
        rule: Option<ErasureRule>,
        actual_copies: u8,
        (states, free_bytes): (&DiskStates, u64),
        sums: &Sums,
    ) -> Self {
        let (asked, domains) = (rule.map(|rule| rule.erasure), states.domains(&[]));
        let scheme = domains.scheme_for(asked, policy.copies, None);
        let serving = states.0.values().filter(|disk| disk.member.is_some() && disk.departure.is_none());
        let places = Vec::from_iter(serving.map(|disk| &disk.row.place));
        let (domain, margin) = scheme.and_then(|scheme| domains.margin_after_a_loss(scheme, &places)).unzip();
        let mut space = Self {
            erasure: asked.unwrap_or(Erasure::Off).to_string(),
            erasure_after_seconds: rule.map_or(ErasureRule::AFTER_BY_DEFAULT, |rule| rule.after).as_secs(),
            scheme: scheme.map(|scheme| scheme.to_string()),
            hindrance: match asked {
                Some(Erasure::Fixed(scheme)) => domains.objection(scheme, policy.copies),
                _ => None,
            },
            usable_bytes: (free_bytes as f64 / scheme.map_or(policy.copies.max(1).into(), Scheme::overhead))
                as u64,
            failures_to_spare: actual_copies.saturating_sub(1),
            domain: domain.map(String::from),
            failures_to_spare_without_domain: margin.flatten(),
            ..Self::default()
        };
        for &(_, present) in sums.forms.iter().filter(|(owner, _)| *owner == policy.id) {
            let [length, live_bytes, raw_bytes] = sums.get(&index_keys::total_in(policy.id, present));
            space.live_bytes += live_bytes;
            space.raw_bytes += raw_bytes;
            if domains.scheme_for(asked, policy.copies, present) != present {
                space.waiting_bytes += length;
            }
        }
        space
    }

    /// The bytes on disk for each live byte. `None` while there is none.
    pub fn overhead(&self) -> Option<f64> {
        (self.live_bytes > 0).then(|| self.raw_bytes as f64 / self.live_bytes as f64)
    }
}
