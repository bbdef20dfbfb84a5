use bytes::Bytes;

use crate::{Object, Result, rows};

impl Object {
    pub(crate) fn decode(key: Bytes, stored: Bytes) -> Result<Self> {
        let mut object: Self = rows::decode(&stored)?;
        (object.key, object.stored) = (key, stored);
        Ok(object)
    }
}
