use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{DamagedObject, Error, Result};

macro_rules! name_type {
    ($(#[$doc:meta])* $name:ident, $what:literal, $bytes_max:literal) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(Arc<str>);

        impl $name {
            /// What the catalog's keys have room for. The APIs have lower limits of their own.
            pub const BYTES_MAX: usize = $bytes_max;

            pub fn new(text: &str) -> Result<Self> {
                // Keys end a name with a zero byte.
                if text.is_empty() || text.len() > Self::BYTES_MAX || text.contains('\0') {
                    return Err(Error::Invalid(concat!(
                        $what, " name has from 1 to ", $bytes_max, " bytes, none of them zero"
                    )));
                }
                Ok(Self(text.into()))
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }
    };
}

name_type!(
    /// An account as it stands in a storage URL, such as `AUTH_test`.
    AccountName, "an account", 1000
);
name_type!(ContainerName, "a container", 1000);
name_type!(
    /// Opaque text: slashes and dots mean nothing in it.
    ObjectName, "an object", 2000
);

/// How a report of damage names an object.
pub(crate) fn full_name(
    account: &AccountName,
    container: &ContainerName,
    name: &ObjectName,
) -> DamagedObject {
    DamagedObject { account: account.to_string(), container: container.to_string(), name: name.to_string() }
}
