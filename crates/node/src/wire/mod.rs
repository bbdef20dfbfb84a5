//! What crosses a connection: a handshake, then authenticated frames in both directions.

mod frame;
#[cfg(feature = "fuzzing")]
mod fuzzing;
mod handshake;
mod message;
mod tls;

pub(crate) use self::frame::{Frame, FrameReader, FrameWriter, PAYLOAD_BYTES_MAX};
pub use self::handshake::{ConnectError, Credentials};
pub(crate) use self::handshake::{Session, within_patience};
pub(crate) use self::message::{Failure, LISTED_MAX, Lane, Operation, Reply, Request};
pub use self::message::{Offer, Traffic};
