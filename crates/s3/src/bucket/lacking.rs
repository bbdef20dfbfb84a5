//! The sub-resources of features that Apus lacks. Reading one gets S3's answer for a bucket that doesn't
//! use the feature, since tools probe for them; anything else is not implemented.

use apus_gateway::Response;
use apus_iam::Action;
use http::Method;

use crate::call::Call;
use crate::error::{NOT_IMPLEMENTED, Result};
use crate::reply;

enum Unused {
    /// A document with this root and nothing in it.
    Empty(&'static str),
    OwnerPays,
    NoAnswer,
}

fn unused(resource: &str) -> Option<Unused> {
    Some(match resource {
        "accelerate" => Unused::Empty("AccelerateConfiguration"),
        "logging" => Unused::Empty("BucketLoggingStatus"),
        "requestPayment" => Unused::OwnerPays,

        // Not Amazon's, but other stores' clients send it, and a plain PUT would replace what they add to.
        "append" => Unused::NoAnswer,
        "abac"
        | "analytics"
        | "annotation"
        | "default-storage-class"
        | "intelligent-tiering"
        | "inventory"
        | "metadataAnnotationTable"
        | "metadataConfiguration"
        | "metadataInventoryTable"
        | "metadataJournalTable"
        | "metadataTable"
        | "metrics"
        | "part"
        | "restore"
        | "select"
        | "session"
        | "torrent" => Unused::NoAnswer,
        _ => return None,
    })
}

pub fn is_known(resource: &str) -> bool {
    unused(resource).is_some()
}

pub async fn answer(call: &Call<'_>, resource: &str) -> Result<Response> {
    let is_probe = call.method == Method::GET && call.address.bucket.is_some() && call.address.key.is_none();
    let answer = match unused(resource).filter(|_| is_probe) {
        Some(Unused::Empty(root)) => reply::document(root, |_| {}),
        Some(Unused::OwnerPays) => {
            reply::document("RequestPaymentConfiguration", |xml| xml.text("Payer", "BucketOwner"))
        }
        Some(Unused::NoAnswer) | None => return Err(NOT_IMPLEMENTED.with("SubResource", resource)),
    };
    let action = match resource {
        "accelerate" => Action::GetAccelerateConfiguration,
        "logging" => Action::GetBucketLogging,
        _ => Action::GetBucketRequestPayment,
    };
    call.admit_reading(action).await?;
    Ok(answer)
}
