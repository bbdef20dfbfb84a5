//! Every change to an object: each is one catalog transaction, built by [`change::Change`].

mod announce;
mod archive;
mod arrival;
mod change;
mod delete;
mod handover;
mod lock;
mod null_version;
mod publication;
mod publish;
mod read;
mod read_sealed;
mod rename;
mod replica;
mod rewrite;
mod share;
mod staged;
mod update;
mod versions;

pub(crate) use self::change::Target;
pub use self::delete::Deleted;
pub use self::publication::{NewObject, Published};
pub use self::staged::Staged;
pub(crate) use self::staged::{Completion, Sealing};
pub use self::versions::Promotion;
use crate::{Object, Timestamp};

type Test<'a> = &'a (dyn Fn(Option<&Object>) -> bool + Sync);

/// What a write asks of the current object, and what the caller already knows of it.
#[derive(Default)]
pub struct Condition<'a> {
    /// Must accept the current object at the moment of the commit. An expired one counts as none.
    pub test: Option<Test<'a>>,
    /// The current object as [`crate::Store::lookup`] last gave it. It saves a read if it is still
    /// right; `None` guesses that the name is free. A wrong guess costs time, never correctness.
    pub seen: Option<Object>,
}

impl Condition<'_> {
    /// Holds only if the name has no object.
    pub fn absent() -> Self {
        Self { test: Some(&|current| current.is_none()), seen: None }
    }

    /// Always holds.
    pub fn having_seen(seen: Option<Object>) -> Self {
        Self { test: None, seen }
    }
}

fn accepts(test: Option<Test<'_>>, current: Option<&Object>, now: Timestamp) -> bool {
    test.is_none_or(|test| test(current.filter(|object| !object.is_expired(now))))
}
