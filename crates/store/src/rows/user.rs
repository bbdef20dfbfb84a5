use apus_blobs::rows::{Encoded, Row, parse};
use apus_catalog::Level;

use super::v1;
use crate::StoredUser;

impl Row for StoredUser {
    const NAME: &'static str = "a user's row";
    const LEVELS: &'static [Level] = &[Level::ONE];

    fn encode(&self) -> Encoded {
        let &Self { ref name, ref key, ref groups, key_set } = self;
        Encoded::new::<Self>(
            1,
            &v1::User { name: name.into(), key: key.into(), groups: groups.into(), key_set },
        )
    }

    fn decode(version: u8, fields: &[u8]) -> Option<Self> {
        match version {
            1 => parse(fields).map(|v1::User { name, key, groups, key_set }| Self {
                name: name.into_owned(),
                key: key.into_owned(),
                groups: groups.into_owned(),
                key_set,
            }),
            _ => None,
        }
    }
}
