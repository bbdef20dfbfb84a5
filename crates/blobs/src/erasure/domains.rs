//! Which schemes the disks can hold, and which of them a policy's volumes should have.
//!
//! Copies survive the loss of any one region, zone or node, if there is another. Shards must do so too, so
//! none of those may hold more shards than the scheme has parity. Only the widest kind of which there are several
//! matters, since each of the narrower lies within one of them.

use std::collections::BTreeMap;

use crate::rows::{Erasure, FailureDomain, Scheme};

const KINDS: [&str; 3] = ["region", "zone", "node"];
/// The first that leaves a disk to spare for repair is chosen.
const AUTOMATIC: [Scheme; 3] =
    [Scheme { data: 6, parity: 3 }, Scheme { data: 4, parity: 2 }, Scheme { data: 2, parity: 2 }];

/// The disks that are there to stay. One that has failed counts until it is drained or replaced, so that
/// no outage starts the recoding of everything.
pub(crate) struct Domains {
    /// Which of [`KINDS`] there are several of. `None` if all disks are in one node.
    kind: Option<usize>,
    /// How many disks each of those has.
    sizes: Vec<usize>,
}

impl Domains {
    pub fn of<'a>(places: impl IntoIterator<Item = &'a FailureDomain>) -> Self {
        let places = Vec::from_iter(places);
        let mut kinds = (0..KINDS.len()).map(|kind| Self { kind: Some(kind), sizes: sizes(kind, &places) });
        kinds
            .find(|domains| domains.sizes.len() > 1)
            .unwrap_or(Self { kind: None, sizes: vec![places.len()] })
    }

    fn disks(&self) -> usize {
        self.sizes.iter().sum()
    }

    /// How many shards fit with at most `each` in a domain.
    fn room(&self, each: u8) -> usize {
        self.sizes.iter().map(|&disks| if self.kind.is_some() { disks.min(each.into()) } else { disks }).sum()
    }

    pub fn can_place(&self, scheme: Scheme) -> bool {
        self.room(scheme.parity) >= scheme.shards().into()
    }

    /// Whether shards in these places survive the loss of any one domain.
    pub fn admits<'a>(&self, scheme: Scheme, places: impl IntoIterator<Item = &'a FailureDomain>) -> bool {
        let places = Vec::from_iter(places);
        places.len() == usize::from(scheme.shards())
            && self.kind.is_none_or(|kind| sizes(kind, &places).iter().all(|&it| it <= scheme.parity.into()))
    }

    /// Why a policy that keeps so many `copies` can't be coded in `scheme`, and what it would take.
    pub fn objection(&self, scheme: Scheme, copies: u8) -> Option<String> {
        let (shards, parity) = (scheme.shards(), scheme.parity);
        match self.kind.map(|kind| KINDS[kind]) {
            _ if scheme.copies_worth() < copies => Some(format!(
                "{scheme} survives {parity} lost disks, and the policy's {copies} copies survive {}; \
                 choose more parity, or lower the copies",
                copies - 1
            )),
            _ if self.can_place(scheme) => None,
            Some(kind) => Some(format!(
                "{scheme} needs {shards} disks with at most {parity} in any {kind}, which takes {} {kind}s, \
                 and the disks in {} {kind}s hold {} shards; add disks, or choose a smaller scheme",
                shards.div_ceil(parity),
                self.sizes.len(),
                self.room(parity)
            )),
            None => Some(format!(
                "{scheme} needs {shards} disks, and there are {}; add disks, or choose a smaller scheme",
                self.disks()
            )),
        }
    }

    /// The kind of domain, and how many more disks a well placed volume can lose once the fullest one is gone.
    /// There is no number if the disks that are `serving` can't keep the shards apart, so that repair crowds them.
    pub fn margin_after_a_loss(
        &self,
        scheme: Scheme,
        serving: &[&FailureDomain],
    ) -> Option<(&'static str, Option<u8>)> {
        let kind = self.kind?;
        let left = Self { kind: Some(kind), sizes: sizes(kind, serving) };
        let fullest = (1..=scheme.parity).find(|&each| left.room(each) >= usize::from(scheme.shards()));
        Some((KINDS[kind], fullest.map(|fullest| scheme.parity - fullest)))
    }

    /// The scheme that a volume should have which has `present` now. `None` stands for copies.
    ///
    /// | The policy asks for | A volume gets |
    /// |---|---|
    /// | Nothing, as after a salvage without a snapshot | What it has, while that is tenable |
    /// | A scheme | That, once the disks can place it, and until then what it has, while that is tenable |
    /// | Automatic coding | The scheme that suits the disks, unless its own is tenable and takes no more room |
    pub fn scheme_for(&self, asked: Option<Erasure>, copies: u8, present: Option<Scheme>) -> Option<Scheme> {
        let is_tenable = |scheme: &Scheme| scheme.copies_worth() >= copies && self.can_place(*scheme);
        let kept = present.filter(is_tenable);
        match asked {
            None => kept,
            Some(Erasure::Off) => None,
            Some(Erasure::Fixed(scheme)) if present == Some(scheme) && scheme.copies_worth() >= copies => {
                present
            }
            Some(Erasure::Fixed(scheme)) => Some(scheme).filter(is_tenable).or(kept),
            Some(Erasure::Auto) => {
                let suits = |scheme: &Scheme| is_tenable(scheme) && self.disks() > scheme.shards().into();
                let overhead = kept.map_or(copies.into(), Scheme::overhead);
                AUTOMATIC.into_iter().find(suits).filter(|scheme| scheme.overhead() < overhead).or(kept)
            }
        }
    }
}

/// How many of the places are in each domain of one kind.
fn sizes(kind: usize, places: &[&FailureDomain]) -> Vec<usize> {
    let mut sizes = BTreeMap::<_, usize>::new();
    for FailureDomain { region, zone, node } in places.iter().copied() {
        *sizes.entry([region, zone, node][..=kind].to_vec()).or_default() += 1;
    }
    sizes.into_values().collect()
}
