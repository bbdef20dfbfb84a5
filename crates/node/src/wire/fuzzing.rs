//! Lets a fuzzer get past the handshake and the tags, to the heads behind them.

use std::time::Duration;

use bytes::Bytes;
use serde::ser::SerializeTuple;
use serde::{Serialize, Serializer};

use super::{Frame, Lane, Reply};
use crate::{ConnectError, Credentials, Stream, Traffic};

const PATIENCE: Duration = Duration::from_secs(5);

/// Postcard writes a tuple with no length before it.
struct RawHead(Vec<u8>);

impl Serialize for RawHead {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut tuple = serializer.serialize_tuple(self.0.len())?;
        self.0.iter().try_for_each(|byte| tuple.serialize_element(byte))?;
        tuple.end()
    }
}

impl Credentials {
    /// Sends each of `heads` as it is, well tagged, and reads replies until the server ends the connection.
    pub async fn send_raw_heads(
        &self,
        stream: Box<dyn Stream>,
        heads: Vec<Vec<u8>>,
    ) -> Result<(), ConnectError> {
        let (mut reader, writer) =
            self.open(stream, Traffic::Clients, Lane::Quick).await?.into_halves(PATIENCE);
        let (sender, queue) = tokio::sync::mpsc::unbounded_channel();
        for head in heads {
            let _ = sender.send(Frame { head: RawHead(head), payload: Bytes::new(), held: () });
        }
        drop(sender);
        // The server may hang up at any head.
        let _ = writer.run(queue, PATIENCE, |_| true).await;
        while let Ok((Reply { .. }, length)) = reader.head().await {
            reader.payload(length).await?;
        }
        Ok(())
    }
}
