//! Which servers are believed over TLS. It lies beneath `client`, so that the catalog needs no HTTP to use it.

mod certificate;
mod old_forms;
mod pem;
mod verifier;

pub use self::certificate::expiry_unix_seconds;
pub use self::pem::read_pem;
pub use self::verifier::Verifier;
