use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use apus::{auth, gateway, store, swift};

use super::{any, is};

fn digest() {
    match any::<swift::Digest>() {
        swift::Digest::Sha1 | swift::Digest::Sha256 | swift::Digest::Sha512 => {}
    }
    implements!(swift::Digest: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq + serde::de::DeserializeOwned + serde::Serialize);
}

fn from_filter() {
    match any::<swift::FromFilter>() {
        swift::FromFilter::Request => {}
        swift::FromFilter::Question { acl } => is::<Option<String>>(&acl),
    }
    implements!(swift::FromFilter: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug);
}

fn settings() {
    let _ = swift::Settings {
        max_file_size: any::<bytesize::ByteSize>(),
        allow_open_expired: any::<bool>(),
        storage_domains: any::<Vec<String>>(),
        quote_etags: any::<bool>(),
        cross_domain_policy: any::<String>(),
        cors_allow_origin: any::<Vec<String>>(),
        cors_expose_headers: any::<Vec<String>>(),
        allowed_digests: any::<Vec<swift::Digest>>(),
        read_only: any::<gateway::ReadOnly>(),
        rate_limits: any::<gateway::RateLimits>(),
    };
    implements!(swift::Settings: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + serde::de::DeserializeOwned + Default);
}

fn swift() {
    implements!(swift::Swift: Send + Sync + Unpin + Clone + gateway::Api);
    let _: fn(swift::Settings, Arc<auth::Auth>, store::Store) -> swift::Swift = swift::Swift::new;
    let _: fn(&swift::Swift) -> Arc<gateway::Restrictions> = swift::Swift::restrictions;
    let _: fn(&swift::Swift, &str, serde_json::Value) = swift::Swift::advertise;
    let _: fn(&swift::Swift, &gateway::Request) -> Option<String> = swift::Swift::canonical_path;
    let _: fn(&swift::Swift, &mut gateway::Request) = swift::Swift::spell_out_domain;
    let _: fn(&swift::Swift, &gateway::Request) -> bool = swift::Swift::recognises;
}
