//! The data folders that `apus disk add` gives a running node.
//!
//! The command and the node talk through files in a data folder, since a storage node has no admin API. The list of
//! added folders lies there too, and not in the catalog, so that `apus salvage` finds them without one.

mod notes;
mod requests;
mod watch;

pub(crate) use self::notes::with_added;
pub(crate) use self::requests::ask_to_add;
pub(crate) use self::watch::watch;
