use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::iter::Sum;
use std::ops::{Deref, Range};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use apus::store;

use super::{any, gives, is};

fn account() {
    let _ = store::Account {
        deleted: any::<Option<store::Timestamp>>(),
        created: any::<store::Timestamp>(),
        properties: any::<store::Properties>(),
    };
    implements!(store::Account: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned);
}

fn account_name() {
    implements!(store::AccountName: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq + PartialOrd + Ord + Hash + serde::Serialize + serde::de::DeserializeOwned + Deref<Target = str> + Display);
    const _: usize = store::AccountName::BYTES_MAX;
    let _: fn(&str) -> store::Result<store::AccountName> = store::AccountName::new;
}

fn activity() {
    is::<apus_meter::Histogram>(&any::<store::Activity>().flushes);
    is::<apus_meter::Counter>(&any::<store::Activity>().failed_flushes);
    is::<apus_meter::Counter>(&any::<store::Activity>().flushed_records);
    is::<apus_meter::Counter>(&any::<store::Activity>().flushed_bytes);
    is::<apus_meter::Counter>(&any::<store::Activity>().cache_hits);
    is::<apus_meter::Counter>(&any::<store::Activity>().cache_misses);
    is::<apus_meter::Histogram>(&any::<store::Activity>().catalog_reads);
    is::<apus_meter::Histogram>(&any::<store::Activity>().catalog_commits);
    is::<apus_meter::Counter>(&any::<store::Activity>().catalog_errors);
    implements!(store::Activity: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Default);
    let _: fn(&store::Activity) = store::Activity::time_catalog;
}

fn assembly() {
    let _ =
        store::Assembly { upload: any::<store::UploadId>(), parts: any::<u16>(), etag: any::<store::Etag>() };
    implements!(store::Assembly: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned);
}

fn attributes() {
    let _ = store::Attributes {
        content_type: any::<String>(),
        expires: any::<Option<u64>>(),
        headers: any::<store::Metadata>(),
        user: any::<store::Metadata>(),
        system: any::<store::Metadata>(),
    };
    implements!(store::Attributes: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned);
}

fn clock() {
    struct Own;
    impl store::Clock for Own {
        fn now(&self) -> store::Timestamp {
            any()
        }
    }
    let _: fn(&Own) -> store::Timestamp = <Own as store::Clock>::now;
    let _: &dyn store::Clock = &Own;
}

fn condition<'a>() {
    let _ = store::Condition {
        test: any::<Option<&'a (dyn Fn(Option<&store::Object>) -> bool + Sync)>>(),
        seen: any::<Option<store::Object>>(),
    };
    implements!(store::Condition<'_>: Send + Sync + Unpin + Default);
    let _: fn() -> store::Condition<'static> = store::Condition::absent;
    let _: fn(Option<store::Object>) -> store::Condition<'static> = store::Condition::having_seen;
}

fn container() {
    is::<store::AccountName>(&any::<store::Container>().account);
    is::<store::ContainerName>(&any::<store::Container>().name);
    is::<store::Timestamp>(&any::<store::Container>().created);
    is::<store::PolicyId>(&any::<store::Container>().policy);
    is::<store::Versioning>(&any::<store::Container>().versioning);
    is::<store::Timestamp>(&any::<store::Container>().modified);
    is::<store::Properties>(&any::<store::Container>().properties);
    implements!(store::Container: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug);
    let _: fn(&store::Container, store::Versioning) -> store::Container = store::Container::treated_as;
}

fn container_name() {
    implements!(store::ContainerName: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq + PartialOrd + Ord + Hash + serde::Serialize + serde::de::DeserializeOwned + Deref<Target = str> + Display);
    const _: usize = store::ContainerName::BYTES_MAX;
    let _: fn(&str) -> store::Result<store::ContainerName> = store::ContainerName::new;
}

fn container_times() {
    let _ = store::ContainerTimes {
        created: any::<Option<store::Timestamp>>(),
        modified: any::<Option<store::Timestamp>>(),
    };
    implements!(store::ContainerTimes: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + Default);
}

fn container_written() {
    let _ = store::ContainerWritten { container: any::<store::Container>(), created: any::<bool>() };
    implements!(store::ContainerWritten: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug);
}

fn copy_place() {
    let _ = store::CopyPlace {
        node: any::<String>(),
        folder: any::<String>(),
        name: any::<apus_volume::CopyName>(),
    };
    implements!(store::CopyPlace: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq);
}

fn counter() {
    match any::<store::Counter>() {
        store::Counter::CompactedVolumes
        | store::Counter::CompactedBytes
        | store::Counter::DeletedVolumes
        | store::Counter::SweptContents
        | store::Counter::ExpiredObjects
        | store::Counter::ReapedAccounts
        | store::Counter::AuditedBytes
        | store::Counter::AuditPasses
        | store::Counter::DamagedCopies
        | store::Counter::RepairedCopies
        | store::Counter::RebalancedCopies
        | store::Counter::CopiedBytes
        | store::Counter::FailedSteps => {}
    }
    implements!(store::Counter: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq);
    const _: &[store::Counter] = store::Counter::ALL;
    let _: fn(store::Counter) -> &'static str = store::Counter::name;
    let _: fn(store::Counter) -> &'static str = store::Counter::help;
}

fn damaged_object() {
    let _ =
        store::DamagedObject { account: any::<String>(), container: any::<String>(), name: any::<String>() };
    implements!(store::DamagedObject: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq + PartialOrd + Ord + serde::Serialize + serde::de::DeserializeOwned + Display);
}

fn deleted() {
    let _ =
        store::Deleted { removed: any::<Option<store::Object>>(), marker: any::<Option<store::Timestamp>>() };
    implements!(store::Deleted: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default);
}

fn disk_state() {
    match any::<store::DiskState>() {
        store::DiskState::Up | store::DiskState::Away | store::DiskState::Lost => {}
    }
    implements!(store::DiskState: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned);
}

fn disk_status() {
    let _ = store::DiskStatus {
        id: any::<apus_volume::DiskId>(),
        region: any::<String>(),
        zone: any::<String>(),
        node: any::<String>(),
        path: any::<String>(),
        state: any::<store::DiskState>(),
        draining: any::<bool>(),
        capacity_bytes: any::<u64>(),
        free_bytes: any::<u64>(),
        copies: any::<u64>(),
        stored_bytes: any::<u64>(),
        live_bytes: any::<u64>(),
        unknown_files: any::<u64>(),
    };
    implements!(store::DiskStatus: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned);
    let _: fn(&store::DiskStatus) -> bool = store::DiskStatus::may_be_pulled;
}

fn download() {
    match any::<store::Download>() {
        store::Download::Whole(it) => is::<bytes::Bytes>(&it),
        store::Download::Stream(it) => {
            is::<futures_util::stream::BoxStream<'static, store::Result<bytes::Bytes>>>(&it)
        }
    }
    implements!(store::Download: Send + Unpin);
    let _: fn(store::Download) -> futures_util::stream::BoxStream<'static, store::Result<bytes::Bytes>> =
        store::Download::into_stream;
    gives::<store::Result<bytes::Bytes>>(store::Download::into_bytes(any::<store::Download>()));
}

fn entropy() {
    implements!(store::Entropy: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
    let _: fn() -> store::Result<store::Entropy> = store::Entropy::from_system;
    let _: fn(u64) -> store::Entropy = store::Entropy::from_seed;
    fn bytes<const N: usize>(it: &store::Entropy) -> [u8; N] {
        store::Entropy::bytes(it)
    }
}

fn entry<T>() {
    match any::<store::Entry<T>>() {
        store::Entry::Item { name, item } => is::<(String, T)>(&(name, item)),
        store::Entry::Folder(it) => is::<String>(&it),
    }
    {
        fn implements<T>(it: store::Entry<T>) -> impl Send + Sync + Unpin
        where
            T: Send + Sync + Unpin,
        {
            it
        }
    }
    {
        fn implements<T: Clone>(it: store::Entry<T>) -> impl Clone {
            it
        }
    }
    {
        fn implements<T: Debug>(it: store::Entry<T>) -> impl Debug {
            it
        }
    }
    fn name<T>(it: &store::Entry<T>) -> &str {
        store::Entry::<T>::name(it)
    }
}

fn environment() {
    let _ = store::Environment {
        catalog: any::<Arc<dyn apus_catalog::Catalog>>(),
        clock: any::<Arc<dyn store::Clock>>(),
        entropy: any::<store::Entropy>(),
    };
    implements!(store::Environment: Send + Sync + Unpin);
    let _: fn(Arc<dyn apus_catalog::Catalog>) -> store::Result<store::Environment> = store::Environment::real;
}

fn error() {
    match any::<store::Error>() {
        store::Error::NoSuchAccount
        | store::Error::AccountDeleted
        | store::Error::NoSuchContainer
        | store::Error::ContainerNotEmpty
        | store::Error::PolicyConflict
        | store::Error::NoSuchObject
        | store::Error::NoSuchVersion
        | store::Error::NoSuchUpload
        | store::Error::ConditionFailed
        | store::Error::WrongLength
        | store::Error::Full => {}
        store::Error::NoSuchPart { number } => is::<u16>(&number),
        store::Error::TooLarge { limit_bytes } => is::<u64>(&limit_bytes),
        store::Error::Invalid(it) => is::<&'static str>(&it),
        store::Error::Unavailable(it) => is::<String>(&it),
        store::Error::UnknownOutcome(it) => is::<String>(&it),
        store::Error::Damaged { volume, offset } => is::<(apus_volume::VolumeId, u64)>(&(volume, offset)),
        store::Error::Unusable(it) => is::<String>(&it),
    }
    implements!(store::Error: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + std::error::Error + Display + From<apus_catalog::Error>);
}

fn etag() {
    let _ = store::Etag(any::<[u8; 16]>());
    implements!(store::Etag: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + PartialEq + Eq + PartialOrd + Ord + Hash + Display + Debug + FromStr<Err = hex::FromHexError> + serde::Serialize + serde::de::DeserializeOwned);
}

fn expiration() {
    match any::<store::Expiration>() {
        store::Expiration::AfterDays(it) => is::<u32>(&it),
        store::Expiration::At(it) => is::<store::Timestamp>(&it),
    }
    implements!(store::Expiration: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned);
}

fn filter() {
    let _ = store::Filter {
        prefix: any::<String>(),
        tags: any::<Vec<(String, String)>>(),
        larger_than_bytes: any::<Option<u64>>(),
        smaller_than_bytes: any::<Option<u64>>(),
    };
    implements!(store::Filter: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned);
}

fn findings() {
    let _ = store::Findings {
        objects: any::<u64>(),
        volumes: any::<u64>(),
        bytes_read: any::<u64>(),
        damaged_objects: any::<Vec<store::DamagedObject>>(),
        damaged_copies: any::<Vec<store::CopyPlace>>(),
        absent_disks: any::<Vec<String>>(),
        contradictions: any::<Vec<String>>(),
        rollback: any::<Option<apus_catalog::Rollback>>(),
        unknown_files: any::<Vec<store::CopyPlace>>(),
    };
    implements!(store::Findings: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default);
    let _: fn(&store::Findings) -> bool = store::Findings::is_sound;
}

fn folders<'a>() {
    match any::<store::Folders<'a>>() {
        store::Folders::Flat | store::Folders::Hidden => {}
        store::Folders::Folded(it) => is::<&'a str>(&it),
    }
    implements!(store::Folders<'_>: Send + Sync + Unpin + Clone + Copy + Debug + Default + PartialEq + Eq);
}

fn found() {
    let _ = store::Found {
        account: any::<Option<store::Account>>(),
        container: any::<Option<store::Container>>(),
        object: any::<Option<store::Object>>(),
    };
    implements!(store::Found: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default);
}

fn found_disk() {
    let _ = store::FoundDisk {
        disk: any::<Arc<dyn apus_volume::Disk>>(),
        place: any::<store::Place>(),
        path: any::<String>(),
        label: any::<Option<apus_volume::Label>>(),
    };
    implements!(store::FoundDisk: Send + Sync + Unpin + Clone);
    gives::<store::Result<Option<store::FoundDisk>>>(store::FoundDisk::open(
        any::<Arc<dyn apus_volume::fs::Fs>>(),
        any::<&Path>(),
    ));
}

fn job() {
    match any::<store::Job>() {
        store::Job::Tend
        | store::Job::Expire
        | store::Job::Lifecycle
        | store::Job::Reap
        | store::Job::Sweep
        | store::Job::Close
        | store::Job::Inventory
        | store::Job::Audit
        | store::Job::Repair
        | store::Job::Rescue
        | store::Job::Compact
        | store::Job::Rebalance
        | store::Job::Delete
        | store::Job::Snapshot => {}
    }
    implements!(store::Job: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq);
    const _: [store::Job; 14] = store::Job::ALL;
}

fn kind() {
    match any::<store::Kind>() {
        store::Kind::Plain | store::Kind::DeleteMarker => {}
        store::Kind::Manifest(it) => is::<store::Whole>(&it),
        store::Kind::Symlink(it) => is::<Box<store::Symlink>>(&it),
        store::Kind::Multipart(it) => is::<store::Assembly>(&it),
    }
    implements!(store::Kind: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned);
}

fn length() {
    match any::<store::Length>() {
        store::Length::Exactly(it) => is::<u64>(&it),
        store::Length::AtMost(it) => is::<u64>(&it),
    }
    implements!(store::Length: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq);
}

fn lifecycle() {
    let _ = store::Lifecycle { rules: any::<Vec<store::Rule>>(), document: any::<bytes::Bytes>() };
    implements!(store::Lifecycle: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned);
}

fn listed_disk() {
    let _ = store::ListedDisk {
        id: any::<apus_volume::DiskId>(),
        place: any::<store::Place>(),
        path: any::<String>(),
    };
    implements!(store::ListedDisk: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug);
}

fn listed_version() {
    let _ = store::ListedVersion { object: any::<store::Object>(), is_latest: any::<bool>() };
    implements!(store::ListedVersion: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug);
}

fn manual_clock() {
    implements!(store::ManualClock: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + store::Clock);
    let _: fn(store::Timestamp) -> store::ManualClock = store::ManualClock::new;
    let _: fn(&store::ManualClock, store::Timestamp) = store::ManualClock::set;
    let _: fn(&store::ManualClock, Duration) = store::ManualClock::advance;
}

fn membership() {
    let _ = store::Membership {
        role: any::<store::NodeRole>(),
        place: any::<store::Place>(),
        reach: any::<store::Reach>(),
        fs: any::<Arc<dyn apus_volume::fs::Fs>>(),
        folders: any::<Vec<PathBuf>>(),
    };
    implements!(store::Membership: Send + Sync + Unpin);
}

fn metadata() {
    implements!(store::Metadata: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned);
    {
        fn implements<N: Into<String>, V: Into<bytes::Bytes>>(
            it: store::Metadata,
        ) -> impl FromIterator<(N, V)> {
            it
        }
    }
    let _: for<'s> fn(&'s store::Metadata, &str) -> Option<&'s bytes::Bytes> = store::Metadata::get;
    let _: for<'s> fn(&'s store::Metadata, &str) -> Option<&'s str> = store::Metadata::text;
    fn set(it: &mut store::Metadata, name: impl Into<String>, value: impl Into<bytes::Bytes>) {
        store::Metadata::set(it, name, value)
    }
    let _: fn(&mut store::Metadata, &str) -> Option<bytes::Bytes> = store::Metadata::remove;
    fn iter(it: &store::Metadata) -> impl Iterator<Item = (&str, &bytes::Bytes)> {
        store::Metadata::iter(it)
    }
    let _: fn(&store::Metadata) -> usize = store::Metadata::len;
    let _: fn(&store::Metadata) -> bool = store::Metadata::is_empty;
}

fn new_object() {
    let _ = store::NewObject {
        kind: any::<store::Kind>(),
        attributes: any::<store::Attributes>(),
        created: any::<Option<store::Timestamp>>(),
    };
    implements!(store::NewObject: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default);
}

fn node_role() {
    match any::<store::NodeRole>() {
        store::NodeRole::Proxy
        | store::NodeRole::Storage
        | store::NodeRole::ProxyAndStorage
        | store::NodeRole::Visitor => {}
    }
    implements!(store::NodeRole: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq);
}

fn object() {
    is::<store::Timestamp>(&any::<store::Object>().created);
    is::<store::Timestamp>(&any::<store::Object>().modified);
    is::<bool>(&any::<store::Object>().versioned);
    is::<u64>(&any::<store::Object>().size);
    is::<store::Etag>(&any::<store::Object>().etag);
    is::<store::Kind>(&any::<store::Object>().kind);
    is::<store::Attributes>(&any::<store::Object>().attributes);
    implements!(store::Object: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + serde::Serialize + serde::de::DeserializeOwned);
    let _: fn(&store::Object) -> store::VersionId = store::Object::version_id;
    let _: fn(&store::Object, store::Timestamp) -> bool = store::Object::is_expired;
    let _: fn(&store::Object) -> u64 = store::Object::listed_size;
    let _: fn(&store::Object) -> store::Whole = store::Object::whole;
    let _: fn(&store::Object, &store::Object) -> bool = store::Object::is_same_content;
}

fn object_name() {
    implements!(store::ObjectName: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq + PartialOrd + Ord + Hash + serde::Serialize + serde::de::DeserializeOwned + Deref<Target = str> + Display);
    const _: usize = store::ObjectName::BYTES_MAX;
    let _: fn(&str) -> store::Result<store::ObjectName> = store::ObjectName::new;
}

fn old_versions() {
    let _ = store::OldVersions { days: any::<u32>(), kept: any::<u32>() };
    implements!(store::OldVersions: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned);
}

fn order() {
    match any::<store::Order>() {
        store::Order::Epoch | store::Order::Clock => {}
    }
    implements!(store::Order: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq);
}

fn part() {
    is::<u16>(&any::<store::Part>().number);
    is::<store::Timestamp>(&any::<store::Part>().written);
    is::<u64>(&any::<store::Part>().size);
    is::<store::Etag>(&any::<store::Part>().etag);
    is::<bytes::Bytes>(&any::<store::Part>().checksum);
    implements!(store::Part: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned);
}

fn part_choice() {
    let _ = store::PartChoice { number: any::<u16>(), etag: any::<store::Etag>() };
    implements!(store::PartChoice: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq);
}

fn place() {
    let _ = store::Place { region: any::<String>(), zone: any::<String>(), node: any::<String>() };
    implements!(store::Place: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned);
}

fn policy() {
    let _ = store::Policy {
        id: any::<store::PolicyId>(),
        name: any::<String>(),
        aliases: any::<Vec<String>>(),
        copies: any::<u8>(),
        default: any::<bool>(),
        retired: any::<bool>(),
    };
    implements!(store::Policy: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned);
    let _: fn(&store::Policy) -> u8 = store::Policy::copies_min;
    let _: fn(&store::Policy, &str) -> bool = store::Policy::is_named;
}

fn policy_id() {
    let _ = store::PolicyId(any::<u8>());
    implements!(store::PolicyId: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Hash + serde::Serialize + serde::de::DeserializeOwned);
}

fn policy_settings() {
    let _ = store::PolicySettings {
        name: any::<String>(),
        aliases: any::<Vec<String>>(),
        copies: any::<Option<u8>>(),
        default: any::<bool>(),
    };
    implements!(store::PolicySettings: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned);
}

fn promotion() {
    match any::<store::Promotion>() {
        store::Promotion::None | store::Promotion::Newest => {}
    }
    implements!(store::Promotion: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq);
}

fn properties() {
    let _ = store::Properties { user: any::<store::Metadata>(), system: any::<store::Metadata>() };
    implements!(store::Properties: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned);
}

fn published() {
    let _ = store::Published { object: any::<store::Object>(), replaced: any::<Option<store::Object>>() };
    implements!(store::Published: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug);
}

fn query<'a>() {
    let _ = store::Query {
        prefix: any::<&'a str>(),
        marker: any::<&'a str>(),
        end_marker: any::<&'a str>(),
        folders: any::<store::Folders<'a>>(),
        reverse: any::<bool>(),
        limit: any::<usize>(),
    };
    implements!(store::Query<'_>: Send + Sync + Unpin + Clone + Copy + Debug + Default);
}

fn rule() {
    let _ = store::Rule {
        filter: any::<store::Filter>(),
        expiration: any::<Option<store::Expiration>>(),
        removes_lone_markers: any::<bool>(),
        old_versions: any::<Option<store::OldVersions>>(),
        upload_days: any::<Option<u32>>(),
    };
    implements!(store::Rule: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned);
}

fn salvage_options<'a>() {
    let _ = store::SalvageOptions {
        order: any::<store::Order>(),
        without_missing_disks: any::<bool>(),
        progress: any::<&'a (dyn Fn(usize, usize) + Sync)>(),
    };
    implements!(store::SalvageOptions<'_>: Send + Sync + Unpin);
}

fn salvaged() {
    let _ = store::Salvaged {
        snapshot_taken: any::<Option<store::Timestamp>>(),
        from_snapshot: any::<u64>(),
        newer: any::<u64>(),
        damaged: any::<Vec<store::DamagedObject>>(),
        gone: any::<Vec<store::DamagedObject>>(),
        incomplete: any::<Vec<store::DamagedObject>>(),
        bare_containers: any::<Vec<String>>(),
        volumes_with_gaps: any::<Vec<apus_volume::VolumeId>>(),
        missing_disks: any::<Vec<String>>(),
    };
    implements!(store::Salvaged: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default);
}

fn settings() {
    let _ = store::Settings {
        policies: any::<Vec<store::PolicySettings>>(),
        cache_bytes: any::<u64>(),
        upload_memory_bytes: any::<usize>(),
        download_memory_bytes: any::<usize>(),
        chunk_bytes: any::<usize>(),
        volume_bytes: any::<u32>(),
        volume_age: any::<Duration>(),
        disk_timeout: any::<Duration>(),
        grace: any::<Duration>(),
        linger: any::<Duration>(),
        upkeep_interval: any::<Duration>(),
        repair_delay: any::<Duration>(),
        audit_bytes_per_second: any::<u64>(),
        snapshot_interval: any::<Duration>(),
    };
    implements!(store::Settings: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default);
}

fn staged() {
    implements!(store::Staged: Send + Sync + Unpin);
    let _: fn(&store::Staged) -> u64 = store::Staged::size;
    let _: fn(&store::Staged) -> store::Etag = store::Staged::etag;
}

fn status() {
    let _ = store::Status {
        disks: any::<Vec<store::DiskStatus>>(),
        volumes: any::<u64>(),
        stored_bytes: any::<u64>(),
        live_bytes: any::<u64>(),
        short_volumes: any::<u64>(),
        unreadable_volumes: any::<u64>(),
        misplaced_volumes: any::<u64>(),
        crowded_volumes: any::<u64>(),
        lacking_disks: any::<u64>(),
        damaged: any::<Vec<store::DamagedObject>>(),
        rollback: any::<Option<String>>(),
    };
    implements!(store::Status: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned);
    let _: fn(&store::Status) -> bool = store::Status::is_healthy;
}

fn store() {
    implements!(store::Store: Send + Sync + Unpin + Clone);
    async fn put_account<E: From<store::Error>>(
        it: &store::Store,
        name: &store::AccountName,
        change: impl FnMut(&mut store::Properties) -> store::Result<(), E>,
    ) -> store::Result<bool, E> {
        store::Store::put_account(it, name, change).await
    }
    async fn put_account_at<E: From<store::Error>>(
        it: &store::Store,
        name: &store::AccountName,
        time: Option<store::Timestamp>,
        change: impl FnMut(&mut store::Properties) -> store::Result<(), E>,
    ) -> store::Result<bool, E> {
        store::Store::put_account_at(it, name, time, change).await
    }
    gives::<store::Result<()>>(store::Store::delete_account(
        any::<&store::Store>(),
        any::<&store::AccountName>(),
    ));
    gives::<store::Result<Vec<(store::AccountName, store::Account)>>>(store::Store::list_accounts(
        any::<&store::Store>(),
        any::<&str>(),
        any::<usize>(),
    ));
    gives::<store::Result<Vec<(store::PolicyId, store::Usage)>>>(store::Store::account_usage(
        any::<&store::Store>(),
        any::<&store::AccountName>(),
    ));
    let _: fn(&store::Store) -> &store::Activity = store::Store::activity;
    let _: fn(&store::Store) -> bool = store::Store::has_working_disk;
    let _: fn(&store::Store) -> Vec<PathBuf> = store::Store::occupied_folders;
    gives::<store::Result<store::Store>>(store::Store::join(
        any::<store::Environment>(),
        any::<store::Settings>(),
        any::<store::Membership>(),
    ));
    let _: fn(&store::Store) -> Vec<Arc<dyn apus_volume::Disk>> = store::Store::local_disks;
    async fn put_container<E: From<store::Error>>(
        it: &store::Store,
        account: &store::AccountName,
        name: &store::ContainerName,
        policy: Option<store::PolicyId>,
        change: impl FnMut(&mut store::Properties, &mut store::Versioning) -> store::Result<(), E>,
    ) -> store::Result<store::ContainerWritten, E> {
        store::Store::put_container(it, account, name, policy, change).await
    }
    async fn put_container_at<E: From<store::Error>>(
        it: &store::Store,
        account: &store::AccountName,
        name: &store::ContainerName,
        policy: Option<store::PolicyId>,
        times: store::ContainerTimes,
        change: impl FnMut(&mut store::Properties, &mut store::Versioning) -> store::Result<(), E>,
    ) -> store::Result<store::ContainerWritten, E> {
        store::Store::put_container_at(it, account, name, policy, times, change).await
    }
    gives::<store::Result<store::ContainerWritten>>(store::Store::create_container(
        any::<&store::Store>(),
        any::<&store::AccountName>(),
        any::<&store::ContainerName>(),
        any::<store::Metadata>(),
    ));
    async fn update_container<E: From<store::Error>>(
        it: &store::Store,
        account: &store::AccountName,
        name: &store::ContainerName,
        change: impl FnMut(&mut store::Properties, &mut store::Versioning) -> store::Result<(), E>,
    ) -> store::Result<store::Container, E> {
        store::Store::update_container(it, account, name, change).await
    }
    gives::<store::Result<()>>(store::Store::delete_container(
        any::<&store::Store>(),
        any::<&store::Container>(),
    ));
    gives::<store::Result<store::Usage>>(store::Store::container_usage(
        any::<&store::Store>(),
        any::<&store::Container>(),
    ));
    gives::<store::Result<()>>(store::Store::apply_lifecycles(any::<&store::Store>()));
    gives::<store::Result<Option<store::Lifecycle>>>(store::Store::lifecycle(
        any::<&store::Store>(),
        any::<&store::Container>(),
    ));
    gives::<store::Result<()>>(store::Store::set_lifecycle(
        any::<&store::Store>(),
        any::<&store::Container>(),
        any::<Option<store::Lifecycle>>(),
    ));
    gives::<store::Result<Vec<store::Entry<store::ListedVersion>>>>(store::Store::list_versions(
        any::<&store::Store>(),
        any::<&store::Container>(),
        any::<&store::Query<'_>>(),
        any::<Option<store::VersionId>>(),
    ));
    gives::<store::Result<Vec<store::Entry<store::Object>>>>(store::Store::list_objects(
        any::<&store::Store>(),
        any::<&store::Container>(),
        any::<&store::Query<'_>>(),
    ));
    gives::<store::Result<Vec<store::Entry<(store::Container, store::Usage)>>>>(
        store::Store::list_containers(
            any::<&store::Store>(),
            any::<&store::AccountName>(),
            any::<&store::Query<'_>>(),
        ),
    );
    gives::<store::Result<store::Store>>(store::Store::open_local(
        any::<store::Environment>(),
        any::<store::Settings>(),
        any::<Arc<dyn apus_volume::fs::Fs>>(),
        any::<&[PathBuf]>(),
    ));
    gives::<store::Result<store::Found>>(store::Store::lookup(
        any::<&store::Store>(),
        any::<&store::AccountName>(),
        any::<Option<&store::ContainerName>>(),
        any::<Option<&store::ObjectName>>(),
    ));
    async fn complete_upload<E: From<store::Error>>(
        it: &store::Store,
        container: &store::Container,
        name: &store::ObjectName,
        argument_3: (store::UploadId, &[store::PartChoice]),
        condition: store::Condition<'_>,
        finish: impl FnMut(&store::Upload, &[store::Part]) -> store::Result<store::Attributes, E>,
    ) -> store::Result<store::Object, E> {
        store::Store::complete_upload(it, container, name, argument_3, condition, finish).await
    }
    async fn part_ranges(
        it: &store::Store,
        object: &store::Object,
    ) -> store::Result<impl Iterator<Item = (u16, Range<u64>)> + use<>> {
        store::Store::part_ranges(it, object).await
    }
    gives::<store::Result<Vec<store::Etag>>>(store::Store::part_etags(
        any::<&store::Store>(),
        any::<&store::Object>(),
    ));
    gives::<store::Result<()>>(store::Store::free_parts(any::<&store::Store>()));
    gives::<store::Result<store::Part>>(store::Store::put_part(
        any::<&store::Store>(),
        any::<&store::Upload>(),
        any::<u16>(),
        any::<store::Staged>(),
        any::<bytes::Bytes>(),
    ));
    gives::<store::Result<Vec<store::Part>>>(store::Store::list_parts(
        any::<&store::Store>(),
        any::<store::UploadId>(),
        any::<u16>(),
        any::<usize>(),
    ));
    gives::<store::Result<store::Upload>>(store::Store::begin_upload(
        any::<&store::Store>(),
        any::<&store::Container>(),
        any::<&store::ObjectName>(),
        any::<store::Attributes>(),
    ));
    gives::<store::Result<store::Upload>>(store::Store::upload(
        any::<&store::Store>(),
        any::<&store::Container>(),
        any::<&store::ObjectName>(),
        any::<store::UploadId>(),
    ));
    gives::<store::Result<Vec<store::Entry<store::Upload>>>>(store::Store::list_uploads(
        any::<&store::Store>(),
        any::<&store::Container>(),
        any::<&store::Query<'_>>(),
        any::<Option<store::UploadId>>(),
    ));
    gives::<store::Result<()>>(store::Store::abort_upload(any::<&store::Store>(), any::<&store::Upload>()));
    gives::<store::Result<store::Deleted>>(store::Store::delete_object(
        any::<&store::Store>(),
        any::<&store::Container>(),
        any::<&store::ObjectName>(),
        any::<store::Condition<'_>>(),
    ));
    gives::<store::Result<store::Deleted>>(store::Store::delete_object_at(
        any::<&store::Store>(),
        any::<&store::Container>(),
        any::<&store::ObjectName>(),
        any::<store::Condition<'_>>(),
        any::<Option<store::Timestamp>>(),
    ));
    gives::<store::Result<store::Published>>(store::Store::publish(
        any::<&store::Store>(),
        any::<&store::Container>(),
        any::<&store::ObjectName>(),
        any::<store::Staged>(),
        any::<store::NewObject>(),
        any::<store::Condition<'_>>(),
    ));
    async fn update_object<E: From<store::Error>>(
        it: &store::Store,
        container: &store::Container,
        name: &store::ObjectName,
        version: Option<store::VersionId>,
        change: impl FnMut(&store::Object) -> store::Result<store::Attributes, E>,
    ) -> store::Result<store::Object, E> {
        store::Store::update_object(it, container, name, version, change).await
    }
    async fn update_object_at<E: From<store::Error>>(
        it: &store::Store,
        container: &store::Container,
        name: &store::ObjectName,
        version: Option<store::VersionId>,
        time: Option<store::Timestamp>,
        change: impl FnMut(&store::Object) -> store::Result<store::Attributes, E>,
    ) -> store::Result<store::Object, E> {
        store::Store::update_object_at(it, container, name, version, time, change).await
    }
    gives::<store::Result<Option<store::Object>>>(store::Store::version(
        any::<&store::Store>(),
        any::<&store::Container>(),
        any::<&store::ObjectName>(),
        any::<store::VersionId>(),
    ));
    gives::<store::Result<store::Object>>(store::Store::delete_version(
        any::<&store::Store>(),
        any::<&store::Container>(),
        any::<&store::ObjectName>(),
        any::<store::VersionId>(),
        any::<store::Promotion>(),
    ));
    gives::<store::Result<store::Object>>(store::Store::remove_current(
        any::<&store::Store>(),
        any::<&store::Container>(),
        any::<&store::ObjectName>(),
    ));
    gives::<store::Result<store::Object>>(store::Store::restore_version(
        any::<&store::Store>(),
        any::<&store::Container>(),
        any::<&store::ObjectName>(),
        any::<store::Timestamp>(),
    ));
    gives::<store::Result<Option<store::AccountName>>>(store::Store::account_of_public_name(
        any::<&store::Store>(),
        any::<&store::ContainerName>(),
    ));
    gives::<store::Result<()>>(store::Store::take_public_name(
        any::<&store::Store>(),
        any::<&store::Container>(),
    ));
    async fn check(
        it: &store::Store,
        progress: impl FnMut(&store::Findings) + Send,
    ) -> store::Result<store::Findings> {
        store::Store::check(it, progress).await
    }
    gives::<store::Result<()>>(store::Store::accept_rollback(
        any::<&store::Store>(),
        any::<&store::Findings>(),
    ));
    gives::<store::Result<store::Store>>(store::Store::inspect(
        any::<store::Environment>(),
        any::<store::Settings>(),
        any::<&[store::FoundDisk]>(),
    ));
    gives::<()>(store::Store::snapshot_before_stopping(any::<&store::Store>(), any::<Duration>()));
    gives::<store::Result<()>>(store::Store::snapshot(any::<&store::Store>()));
    gives::<()>(store::Store::close(any::<&store::Store>()));
    let _: fn(&store::Store) -> store::Timestamp = store::Store::now;
    let _: fn(&store::Store) -> apus_volume::ClusterId = store::Store::cluster_id;
    let _: fn(&store::Store) -> [u8; 32] = store::Store::token_secret;
    let _: fn(&store::Store) -> &[store::Policy] = store::Store::policies;
    let _: fn(&store::Store, store::PolicyId) -> Option<&store::Policy> = store::Store::policy;
    let _: for<'s> fn(&'s store::Store, &str) -> Option<&'s store::Policy> = store::Store::policy_named;
    gives::<store::Result<store::Download>>(store::Store::read(
        any::<&store::Store>(),
        any::<&store::Object>(),
        any::<Range<u64>>(),
    ));
    fn stage<E: From<store::Error>>(
        it: &store::Store,
        container: &store::Container,
        length: store::Length,
        body: impl futures_util::Stream<Item = store::Result<bytes::Bytes, E>>,
    ) -> impl Future<Output = store::Result<store::Staged, E>> {
        store::Store::stage(it, container, length, body)
    }
    gives::<store::Result<store::Staged>>(store::Store::stage_bytes(
        any::<&store::Store>(),
        any::<&store::Container>(),
        any::<bytes::Bytes>(),
    ));
    let _: fn(&store::Store) = store::Store::start_upkeep;
    gives::<store::Result<()>>(store::Store::drain(any::<&store::Store>(), any::<&[apus_volume::DiskId]>()));
    gives::<store::Result<()>>(store::Store::cancel_drain(
        any::<&store::Store>(),
        any::<&[apus_volume::DiskId]>(),
    ));
    let _: fn(&store::Store) -> Vec<(store::Counter, u64)> = store::Store::upkeep_progress;
    gives::<store::Result<store::Status>>(store::Store::status(any::<&store::Store>()));
    gives::<store::Result<()>>(store::Store::close_open_volumes(any::<&store::Store>()));
    gives::<store::Result<bool>>(store::Store::upkeep(any::<&store::Store>(), any::<store::Job>()));
    gives::<store::Result<store::UsersRevision>>(store::Store::users_revision(any::<&store::Store>()));
    gives::<store::Result<Vec<store::StoredUser>>>(store::Store::users(any::<&store::Store>()));
    async fn change_user<E: From<store::Error>>(
        it: &store::Store,
        name: &str,
        change: impl FnMut(Option<store::StoredUser>) -> store::Result<Option<store::StoredUser>, E>,
    ) -> store::Result<Option<store::StoredUser>, E> {
        store::Store::change_user(it, name, change).await
    }
}

fn stored_user() {
    let _ = store::StoredUser {
        name: any::<String>(),
        key: any::<String>(),
        groups: any::<Vec<String>>(),
        key_set: any::<store::Timestamp>(),
    };
    implements!(store::StoredUser: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + serde::Serialize + serde::de::DeserializeOwned);
}

fn symlink() {
    let _ = store::Symlink {
        account: any::<Option<store::AccountName>>(),
        container: any::<store::ContainerName>(),
        object: any::<store::ObjectName>(),
        pinned: any::<Option<store::Whole>>(),
        manifest_etag: any::<Option<store::Etag>>(),
    };
    implements!(store::Symlink: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned);
}

fn system_clock() {
    let store::SystemClock = store::SystemClock;
    implements!(store::SystemClock: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + store::Clock);
}

fn timestamp() {
    implements!(store::Timestamp: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + Default + PartialEq + Eq + PartialOrd + Ord + Hash + serde::Serialize + serde::de::DeserializeOwned + From<Duration> + Display + FromStr<Err = store::Error>);
    let _: fn(u64) -> store::Timestamp = store::Timestamp::from_ticks;
    let _: fn(u64) -> store::Timestamp = store::Timestamp::from_seconds;
    let _: fn(store::Timestamp) -> u64 = store::Timestamp::ticks;
    let _: fn(store::Timestamp) -> u64 = store::Timestamp::seconds;
    let _: fn(store::Timestamp) -> u64 = store::Timestamp::seconds_rounded_up;
    let _: fn(store::Timestamp) -> Duration = store::Timestamp::since_epoch;
    let _: fn(store::Timestamp, store::Timestamp) -> Duration = store::Timestamp::since;
    let _: fn(store::Timestamp, store::Timestamp) -> store::Timestamp = store::Timestamp::after;
}

fn upload() {
    is::<store::UploadId>(&any::<store::Upload>().id);
    is::<store::Timestamp>(&any::<store::Upload>().begun);
    is::<store::Attributes>(&any::<store::Upload>().attributes);
    implements!(store::Upload: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + serde::Serialize + serde::de::DeserializeOwned);
}

fn upload_id() {
    let _ = store::UploadId(any::<[u8; 16]>());
    implements!(store::UploadId: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + PartialEq + Eq + PartialOrd + Ord + Hash + Display + Debug + FromStr<Err = hex::FromHexError> + serde::Serialize + serde::de::DeserializeOwned);
}

fn usage() {
    let _ = store::Usage { objects: any::<u64>(), bytes: any::<u64>(), containers: any::<u64>() };
    implements!(store::Usage: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + Default + PartialEq + Eq + From<[i64; 3]> + Sum);
}

fn users_revision() {
    implements!(store::UsersRevision: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default + PartialEq + Eq);
}

fn version_id() {
    match any::<store::VersionId>() {
        store::VersionId::Null => {}
        store::VersionId::At(it) => is::<store::Timestamp>(&it),
    }
    implements!(store::VersionId: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq + Display + FromStr<Err = store::Error>);
}

fn versioning() {
    match any::<store::Versioning>() {
        store::Versioning::Off | store::Versioning::Enabled | store::Versioning::Suspended => {}
    }
    implements!(store::Versioning: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + Default + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned);
}

fn whole() {
    let _ = store::Whole { size: any::<u64>(), etag: any::<store::Etag>() };
    implements!(store::Whole: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned);
}

fn functions_constants_and_aliases() {
    const _: u16 = store::PARTS_MAX;
    is::<Arc<dyn Fn(apus_volume::DiskId, &str) -> Arc<dyn apus_volume::Disk> + Send + Sync>>(&any::<
        store::Reach,
    >());
    fn result<T, E>(it: store::Result<T, E>) -> Result<T, E> {
        it
    }
    is::<store::Result<(), store::Error>>(&any::<store::Result<()>>());
    const _: &str = store::TAG_PREFIX;
    gives::<store::Result<Vec<store::ListedDisk>>>(store::listed_disks(any::<&dyn apus_catalog::Catalog>()));
    gives::<store::Result<store::Salvaged>>(store::salvage(
        any::<store::Environment>(),
        any::<store::Settings>(),
        any::<&[store::FoundDisk]>(),
        any::<&dyn apus_catalog::Catalog>(),
        any::<store::SalvageOptions<'_>>(),
    ));
}
