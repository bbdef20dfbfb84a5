//! Who may subscribe to a container's changes, and what each kind of subscriber gets.

mod creator;
mod listen;
mod record;
mod replica;
mod subscribe;

pub use self::listen::Listening;
pub use self::record::{Dialect, Source};
pub use self::replica::{REDIRECT, portable_attributes};
