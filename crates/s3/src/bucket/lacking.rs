//! The sub-resources of features that Apus lacks. Reading one gets S3's answer for a bucket that doesn't
//! use the feature, since tools probe for them; anything else is not implemented.

use apus_gateway::Response;
use apus_iam::Action;
use http::Method;

use crate::call::Call;
use crate::error::{NOT_IMPLEMENTED, Result, code};
use crate::reply;

enum Unused {
    /// An error with this code.
    Missing(&'static str, &'static str),
    /// A document with this root and nothing in it.
    Empty(&'static str),
    OwnerPays,
    NoAnswer,
}

fn unused(resource: &str) -> Option<Unused> {
    let missing = |code| Unused::Missing(code, "The bucket has no such configuration.");
    Some(match resource {
        "accelerate" => Unused::Empty("AccelerateConfiguration"),
        "logging" => Unused::Empty("BucketLoggingStatus"),
        "notification" => Unused::Empty("NotificationConfiguration"),
        "requestPayment" => Unused::OwnerPays,
        "replication" => missing("ReplicationConfigurationNotFoundError"),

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
        Some(Unused::Missing(name, message)) => Err(code(404, name, message).into()),
        Some(Unused::Empty(root)) => Ok(reply::document(root, |_| {})),
        Some(Unused::OwnerPays) => {
            Ok(reply::document("RequestPaymentConfiguration", |xml| xml.text("Payer", "BucketOwner")))
        }
        Some(Unused::NoAnswer) | None => return Err(NOT_IMPLEMENTED.with("SubResource", resource)),
    };
    let action = match resource {
        "accelerate" => Action::GetAccelerateConfiguration,
        "logging" => Action::GetBucketLogging,
        "notification" => Action::GetBucketNotification,
        "replication" => Action::GetReplicationConfiguration,
        _ => Action::GetBucketRequestPayment,
    };
    call.admit_reading(action).await?;
    answer
}
