//! Which servers are believed over TLS. It lies beneath `client`, so that the catalog needs no HTTP to use it.

mod pem;
mod verifier;

pub use self::pem::read_pem;
pub use self::verifier::Verifier;
