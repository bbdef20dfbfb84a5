use std::io;

/// Why a request got no whole answer. `peer` is what its pool calls the server.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Another attempt may succeed.
    #[error("the connection to the {peer} failed: {cause}")]
    Link { peer: &'static str, cause: io::Error },
    /// The caller's own stream failed, or hadn't the length that was announced.
    #[error("the body of a request to the {peer} broke off: {cause}")]
    Body { peer: &'static str, cause: io::Error },
    #[error("the {peer} sent more than {limit_bytes} bytes")]
    TooLarge { peer: &'static str, limit_bytes: usize },
    #[error("a request to the {peer} has a character in its target or headers that HTTP can't carry")]
    Unsendable { peer: &'static str },
}

pub(super) type Result<T> = std::result::Result<T, Error>;
