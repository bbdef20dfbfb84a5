//! A list that only grows, so that a request reads it without taking a lock.

use std::sync::OnceLock;

pub(super) struct Chain<T>(OnceLock<Box<(T, Self)>>);

impl<T> Chain<T> {
    pub fn new() -> Self {
        Self(OnceLock::new())
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        std::iter::successors(self.0.get(), |link| link.1.0.get()).map(|link| &link.0)
    }

    pub fn push(&self, item: T) {
        let (mut end, mut link) = (self, Box::new((item, Self::new())));
        while let Err(refused) = end.0.set(link) {
            link = refused;
            end = end.0.get().map_or(end, |taken| &taken.1);
        }
    }
}
