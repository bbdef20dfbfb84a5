//! Posting events to a webhook.

use std::sync::Arc;
use std::time::Duration;

use apus_client::Content;
use apus_service::ContainerPath;
use apus_service::feed::Source;
use apus_store::feed::Queued;
use tokio::time::timeout;

use crate::endpoints::{Endpoint, Webhook};
use crate::outcome::{Failure, Progress, Result};

const PATIENCE: Duration = Duration::from_secs(30);
const ANSWER_BYTES_MAX: usize = 64 << 10;

pub(crate) struct Poster {
    pub endpoint: Arc<Endpoint<Webhook>>,
    pub path: ContainerPath,
    pub region: String,
}

impl Poster {
    /// Any answer but a success has the events sent again, since nothing else will ever tell of them.
    pub async fn deliver(&self, events: &[Queued], progress: &mut Progress) -> Result<()> {
        let Webhook { pool, headers, dialect, batch } = &self.endpoint.link;
        let source =
            Source { region: &self.region, account: &self.path.account, bucket: &self.path.container };
        for events in events.chunks(*batch) {
            let message = source.message(events, *dialect);
            let exchange = async {
                let content = Content::Bytes(message.as_bytes());
                let mut answer = pool.send("POST", pool.site.url.target(), headers, content).await?;
                // Reading it frees the connection.
                let _ = answer.bytes(ANSWER_BYTES_MAX).await;
                Ok::<_, apus_client::Error>(answer.status)
            };
            let cause = match timeout(PATIENCE, exchange).await {
                Ok(Ok(200..300)) => {
                    progress.done += events.len();
                    continue;
                }
                Ok(Ok(status @ 300..400)) => {
                    format!("the webhook answered {status}, a redirect, which is not followed")
                }
                Ok(Ok(status)) => format!("the webhook answered {status}"),
                Ok(Err(error)) => error.to_string(),
                Err(_) => format!("the webhook didn't answer within {PATIENCE:?}"),
            };
            return Err(Failure::Retry(cause));
        }
        Ok(())
    }
}
