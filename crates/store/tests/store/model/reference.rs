//! The reference model: what one name holds, and what each change makes of that.

use apus_store::{Kind, NullWrites, Object, Promotion, Timestamp, VersionId};

/// An object, a version or a delete marker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Item {
    /// Numbers the upload that brought its bytes. A delete marker has none.
    pub upload: Option<usize>,
    /// Numbers the request that last set its attributes.
    pub edit: usize,
    /// Only a current object has one.
    pub expires: Option<u64>,
    pub versioned: bool,
    /// Whether it is a version, and its name's null version.
    pub marked_null: bool,
    /// Not known if the answer to its write was lost.
    pub id: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    current: Option<Item>,
    /// The newest first.
    versions: Vec<Item>,
}

/// What an answer says of a name, just before the request's own change.
#[derive(Clone, Debug)]
pub enum Fact {
    Current(Option<Item>),
    Listed(Option<Item>),
    /// Whether a condition found this upload current, or with `None` the name free.
    Tested {
        upload: Option<usize>,
        held: bool,
    },
    Version(VersionId, Option<Item>),
    /// A listing of versions, each with whether it is the latest.
    Versions(Vec<(Item, bool)>),
}

#[derive(Clone, Copy, Debug)]
pub enum Change {
    /// An object, or a delete marker.
    Write(Item, NullWrites),
    /// A version or a delete marker that has its id already.
    Arrive(Item),
    Delete,
    Edit {
        upload: Option<usize>,
        edit: usize,
        expires: Option<u64>,
    },
    DeleteVersion(VersionId, Promotion),
    Restore(Timestamp),
}

impl Change {
    /// What a write whose answer was lost may have been.
    pub fn writes_of(item: Item, null_writes: NullWrites) -> [Self; 2] {
        [false, true].map(|versioned| Self::Write(Item { versioned, ..item }, null_writes))
    }
}

impl Item {
    pub fn of(object: &Object) -> Self {
        let number = |name| object.attributes.user.text(name).map(|text| text.parse().unwrap());
        assert_eq!(number("upload").is_none(), object.kind == Kind::DeleteMarker);
        Self {
            upload: number("upload"),
            edit: number("edit").unwrap_or(0),
            expires: object.attributes.expires,
            versioned: object.versioned,
            marked_null: object.versioned && object.is_null_version(),
            id: Some(object.created),
        }
    }

    fn is(self, seen: Self) -> bool {
        Self { id: self.id.or(seen.id), ..self } == seen
    }

    fn as_version(self) -> Self {
        Self { versioned: true, expires: None, ..self }
    }

    fn may_have_id(self, id: Timestamp) -> bool {
        self.id.is_none_or(|own| own == id)
    }

    fn may_have_expired(self, now: u64) -> bool {
        self.expires.is_some_and(|expires| expires <= now)
    }
}

fn agree(held: Option<Item>, seen: Option<Item>) -> bool {
    held.zip(seen).map_or(held == seen, |(held, seen)| held.is(seen))
}

impl Name {
    /// `now` is the latest second that any clock has shown.
    pub fn allows(&self, fact: &Fact, now: u64) -> bool {
        let may_seem_free = self.current.is_none_or(|current| current.may_have_expired(now));
        let current_upload = self.current.and_then(|current| current.upload);
        match *fact {
            Fact::Current(seen) | Fact::Listed(seen @ Some(_)) => agree(self.current, seen),
            Fact::Listed(None) | Fact::Tested { upload: None, held: true } => may_seem_free,
            Fact::Tested { upload, held: true } => current_upload == upload,
            Fact::Tested { upload, held: false } => {
                current_upload != upload || (upload.is_some() && may_seem_free)
            }
            // The search for an old one takes several reads, so it can miss one that others keep replacing.
            Fact::Version(VersionId::Null, seen) if seen.is_none_or(|seen| !seen.versioned) => {
                agree(self.null_object(), seen)
            }
            Fact::Version(VersionId::Null, seen) => {
                agree(self.versions.iter().copied().find(|it| it.marked_null), seen.map(Item::as_version))
            }
            Fact::Version(VersionId::At(_), Some(seen)) => {
                self.versions.iter().any(|held| held.is(seen.as_version()))
            }
            Fact::Version(VersionId::At(id), None) => self.versions.iter().all(|held| held.id != Some(id)),
            Fact::Versions(ref seen) => {
                self.lists_as(seen) || self.after_expiry(now).is_some_and(|it| it.lists_as(seen))
            }
        }
    }

    /// Every state that the change can lead to. There are several if a version's id isn't known, or
    /// whether the current object had expired.
    pub fn after(&self, change: Change, now: u64) -> Vec<Self> {
        let mut states = self.outcomes(change);
        if let Change::Write(..) | Change::Arrive(_) | Change::Restore(_) = change {
            states.extend(self.after_expiry(now).into_iter().flat_map(|expired| expired.outcomes(change)));
        }
        states
    }

    /// What follows if upkeep finds the current object expired. Its version stays.
    pub fn after_expiry(&self, now: u64) -> Option<Self> {
        self.current
            .filter(|current| current.may_have_expired(now))
            .map(|_| Self { current: None, ..self.clone() })
    }

    fn outcomes(&self, change: Change) -> Vec<Self> {
        let mut next = self.clone();
        let with_id = |id| (0..self.versions.len()).filter(move |&at| self.versions[at].may_have_id(id));
        match change {
            Change::Write(item, null_writes) => {
                if item.versioned && !item.marked_null {
                    next.keep_null_version();
                } else {
                    next.end_null_version(null_writes);
                }
                if item.versioned {
                    next.versions.insert(0, item.as_version());
                }
                next.current = item.upload.map(|_| item);
            }
            Change::Arrive(item) => return self.arrivals(item),
            Change::Delete => next.current = None,
            Change::Edit { upload, edit, expires } => {
                next.versions.iter_mut().filter(|it| it.upload == upload).for_each(|it| it.edit = edit);
                next.current = next
                    .current
                    .map(|it| if it.upload == upload { Item { edit, expires, ..it } } else { it });
            }
            Change::DeleteVersion(VersionId::Null, promotion) if self.null_object().is_none() => {
                let marked = self.versions.iter().position(|it| it.marked_null);
                return Vec::from_iter(marked.map(|at| self.without_version(at, promotion)));
            }
            Change::DeleteVersion(VersionId::Null, promotion) => next.promote(promotion),
            Change::DeleteVersion(VersionId::At(id), promotion) => {
                return with_id(id).map(|at| self.without_version(at, promotion)).collect();
            }
            Change::Restore(id) => {
                next.keep_null_version();
                let objects = with_id(id).map(|at| self.versions[at]).filter(|it| it.upload.is_some());
                return objects.map(|item| Self { current: Some(item), ..next.clone() }).collect();
            }
        }
        vec![next]
    }

    /// It goes wherever the ids that are known let it, unless it is a marker that was there.
    fn arrivals(&self, item: Item) -> Vec<Self> {
        let held: Vec<_> = self.null_object().into_iter().chain(self.versions.iter().copied()).collect();
        let fits = |at: &usize| {
            held[..*at].iter().all(|it| it.id.is_none() || it.id > item.id)
                && held[*at..].iter().all(|it| it.id.is_none() || it.id < item.id)
        };
        let placed = |at: usize| {
            if at == 0 {
                return self.outcomes(Change::Write(item, NullWrites::Keep));
            }
            let mut next = self.clone();
            next.versions.insert(at - (held.len() - self.versions.len()), item.as_version());
            vec![next]
        };
        let is_repeat =
            held.iter().any(|it| it.upload == item.upload && it.id.is_none_or(|id| Some(id) == item.id));
        (0..=held.len()).filter(fits).flat_map(placed).chain(is_repeat.then(|| self.clone())).collect()
    }

    fn null_object(&self) -> Option<Item> {
        self.current.filter(|current| !current.versioned)
    }

    fn keep_null_version(&mut self) {
        if let Some(null) = self.null_object() {
            self.versions.insert(0, Item { marked_null: true, ..null.as_version() });
        }
    }

    fn end_null_version(&mut self, null_writes: NullWrites) {
        let is_replaced = |it: &Item| match null_writes {
            NullWrites::Keep => false,
            NullWrites::Replace => true,
            NullWrites::ReplaceMarker => it.upload.is_none(),
        };
        self.versions.retain(|it| !(it.marked_null && is_replaced(it)));
        self.versions.iter_mut().for_each(|it| it.marked_null = false);
    }

    fn without_version(&self, at: usize, promotion: Promotion) -> Self {
        let mut next = self.clone();
        let removed = next.versions.remove(at);
        if self
            .current
            .map_or(at == 0 && removed.upload.is_none(), |current| current.upload == removed.upload)
        {
            next.promote(promotion);
        }
        next
    }

    fn promote(&mut self, promotion: Promotion) {
        let newest = self.versions.first().filter(|newest| newest.upload.is_some());
        self.current = newest.copied().filter(|_| promotion == Promotion::Newest);
    }

    fn lists_as(&self, seen: &[(Item, bool)]) -> bool {
        let held: Vec<_> = self.null_object().into_iter().chain(self.versions.iter().copied()).collect();
        let is_latest = |at: usize| match self.current {
            Some(current) => current.upload == held[at].upload,
            None => at == 0 && held[at].upload.is_none(),
        };
        held.len() == seen.len()
            && seen.iter().enumerate().all(|(at, seen)| held[at].is(seen.0) && is_latest(at) == seen.1)
    }
}
