use std::borrow::Cow;

use apus_blobs::rows::{Encoded, Row, parse};
use apus_catalog::Level;

use super::v1;
use crate::Account;

impl Row for Account {
    const NAME: &'static str = "an account's row";
    const LEVELS: &'static [Level] = &[Level::ONE];

    fn encode(&self) -> Encoded {
        let &Self { deleted, created, ref properties } = self;
        Encoded::new::<Self>(1, &v1::Account { deleted, created, properties: Cow::Borrowed(properties) })
    }

    fn decode(version: u8, fields: &[u8]) -> Option<Self> {
        match version {
            1 => parse(fields).map(|v1::Account { deleted, created, properties }| Self {
                deleted,
                created,
                properties: properties.into_owned(),
            }),
            _ => None,
        }
    }
}
