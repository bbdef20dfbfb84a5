use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use apus::{auth, gateway, s3, store};

use super::any;

fn beside<A>() {
    {
        fn implements<A>(it: s3::Beside<A>) -> impl Send + Sync + Unpin
        where
            A: Send + Sync + Unpin,
        {
            it
        }
    }
    {
        fn implements<A: Clone>(it: s3::Beside<A>) -> impl Clone {
            it
        }
    }
    {
        fn implements<A: gateway::Api>(it: s3::Beside<A>) -> impl gateway::Api {
            it
        }
    }
    fn other<A>(it: &s3::Beside<A>) -> &A {
        s3::Beside::<A>::other(it)
    }
    fn is_for_s3<A>(it: &s3::Beside<A>, request: &gateway::Request) -> bool {
        s3::Beside::<A>::is_for_s3(it, request)
    }
}

fn foundation() {
    let _ = s3::Foundation {
        auth: any::<Arc<auth::Auth>>(),
        store: any::<store::Store>(),
        restrictions: any::<Arc<gateway::Restrictions>>(),
        upload_bytes_max: any::<u64>(),
    };
    implements!(s3::Foundation: Send + Sync + Unpin);
}

fn s3() {
    implements!(s3::S3: Send + Sync + Unpin + Clone);
    let _: fn(s3::Settings, s3::Foundation) -> s3::S3 = s3::S3::new;
    fn beside<A: gateway::Api>(
        it: s3::S3,
        other: A,
        recognises: fn(&A, &gateway::Request) -> bool,
    ) -> s3::Beside<A> {
        s3::S3::beside(it, other, recognises)
    }
    let _: fn() -> serde_json::Value = s3::S3::capabilities;
}

fn settings() {
    let _ = s3::Settings {
        region: any::<String>(),
        domains: any::<Vec<String>>(),
        global_bucket_names: any::<bool>(),
        list_every_bucket: any::<bool>(),
    };
    implements!(s3::Settings: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + serde::de::DeserializeOwned + Default);
}
