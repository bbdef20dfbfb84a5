//! Reading a version on both sides.

use std::sync::atomic::Ordering::Relaxed;

use apus_client::s3::{At, Client};
use md5::{Digest, Md5};

use super::bucket::Bucket;
use crate::remote::{Answer, Failure, Headers, Result, patiently};

/// The headers that describe an object, and go with it.
pub const METADATA: [&str; 9] = [
    "cache-control",
    "content-disposition",
    "content-encoding",
    "content-language",
    "content-type",
    "expires",
    "x-amz-meta-",
    "x-amz-website-redirect-location",
    "x-robots-tag",
];

pub async fn md5_of(mut answer: Answer) -> Result<String> {
    let (mut md5, mut piece) = (Md5::new(), Vec::new());
    while answer.read(&mut piece).await? {
        md5.update(&piece);
        piece.clear();
    }
    Ok(hex::encode(md5.finalize()))
}

/// The first header of an object's metadata in which the source's and the destination's differ.
pub fn differing_header([found, present]: [&Headers; 2]) -> Option<String> {
    let [wanted, mut present] = [found, present].map(|headers| {
        let mut items = headers.only(&METADATA).0;
        items.retain(|_, value| !value.is_empty());
        items
    });
    // The destination gives every object a type.
    present.retain(|name, _| name != "content-type" || wanted.contains_key(name));
    wanted.keys().chain(present.keys()).find(|name| wanted.get(*name) != present.get(*name)).cloned()
}

async fn read(side: &Client, at: At<'_>) -> Result<(Headers, String)> {
    patiently(|| async {
        let answer = side.get(at, Headers::default()).await?;
        Ok((answer.headers.only(&METADATA), md5_of(answer).await?))
    })
    .await
}

impl Bucket {
    pub(super) async fn verify(&self, [there, here]: [At<'_>; 2]) -> Result<()> {
        let ((wanted, md5), (present, own_md5)) =
            tokio::try_join!(read(&self.source, there), read(&self.destination, here))?;
        let what = match differing_header([&wanted, &present]) {
            _ if md5 != own_md5 => "bytes".into(),
            Some(name) => name,
            None => {
                self.tally.verified.fetch_add(1, Relaxed);
                return Ok(());
            }
        };
        let advice = "delete it at the destination, and run this again";
        Err(Failure::Other(format!("the two sides differ in its {what}; {advice}")))
    }
}
