use std::time::Duration;

use anyhow::{Result, anyhow, bail};

use crate::{Content, Headers, Pool, Site, Trust, Url};

const PATIENCE: Duration = Duration::from_secs(30);
const ANSWER_BYTES_MAX: usize = 8 << 20;

/// The headers and body of a success. With a `body` the request is a POST.
pub(super) async fn exchange(
    url: &Url,
    trust: &Trust,
    target: &str,
    headers: &Headers,
    body: Option<&[u8]>,
) -> Result<(Headers, Vec<u8>)> {
    let pool = Pool::new(Site::resolve(url, trust).await?, "server");
    let (method, content) = body.map_or(("GET", Content::None), |body| ("POST", Content::Bytes(body)));
    let asking = async {
        let mut answer = pool.send(method, target, headers, content).await?;
        match answer.status {
            _ if answer.is_success() => Ok((answer.headers.clone(), answer.bytes(ANSWER_BYTES_MAX).await?)),
            status @ (401 | 403) => bail!("status {status}; check the credentials and the URL"),
            status @ 300..=399 => {
                bail!("status {status}, a redirect, which is not followed; give the URL that it leads to")
            }
            status => match answer.excerpt().await {
                excerpt if excerpt.is_empty() => bail!("status {status}"),
                excerpt => bail!("status {status} ({excerpt})"),
            },
        }
    };
    tokio::time::timeout(PATIENCE, asking).await.map_err(|_| anyhow!("timed out"))?
}
