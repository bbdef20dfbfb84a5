//! MinIO's users, keys and policies, in Apus's terms.

mod export;
mod people;
mod policy;

pub use self::export::Export;
pub use self::people::{AccessKey, Person};
pub(crate) use self::policy::bucket_policy;
