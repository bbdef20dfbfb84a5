use std::fmt::{Debug, Display};
use std::net::IpAddr;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use apus::auth;

use super::{any, gives, is};

fn access<'a>() {
    let _ = auth::Access {
        account: any::<&'a str>(),
        level: any::<auth::Level>(),
        action: any::<auth::Action>(),
    };
    implements!(auth::Access<'_>: Send + Sync + Unpin + Clone + Copy + Debug);
}

fn account_acl() {
    let _ = auth::AccountAcl {
        admin: any::<Vec<String>>(),
        read_only: any::<Vec<String>>(),
        read_write: any::<Vec<String>>(),
    };
    implements!(auth::AccountAcl: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Default + PartialEq + Eq + serde::de::DeserializeOwned + serde::Serialize + FromStr<Err = auth::AccountAclError>);
}

fn account_acl_error() {
    implements!(auth::AccountAclError: Send + Sync + Unpin + Debug + std::error::Error + Display + From<serde_json::Error>);
}

fn acl_kind() {
    match any::<auth::AclKind>() {
        auth::AclKind::Read | auth::AclKind::Write => {}
    }
    implements!(auth::AclKind: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq);
}

fn acls<'a>() {
    let _ = auth::Acls {
        account: any::<Option<&'a str>>(),
        read: any::<Option<&'a str>>(),
        write: any::<Option<&'a str>>(),
        referrer: any::<Option<&'a str>>(),
        project_domain: any::<Option<&'a str>>(),
    };
    implements!(auth::Acls<'_>: Send + Sync + Unpin + Clone + Copy + Debug + Default);
}

fn action() {
    match any::<auth::Action>() {
        auth::Action::Read | auth::Action::Update | auth::Action::Write => {}
    }
    implements!(auth::Action: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq);
}

fn auth() {
    implements!(auth::Auth: Send + Sync + Unpin);
    let _: fn(&auth::Settings, [u8; 32], &[auth::User]) -> Result<auth::Auth, auth::SettingsError> =
        auth::Auth::new;
    let _: fn(&auth::Auth, &[auth::User]) -> Result<(), auth::SettingsError> = auth::Auth::replace_users;
    let _: fn(&auth::Auth) -> &auth::Resellers = auth::Auth::resellers;
    let _: fn(&auth::Auth) -> Option<&auth::Keystone> = auth::Auth::keystone;
    let _: fn(&auth::Auth, &auth::User) -> Result<auth::Identity, auth::SettingsError> =
        auth::Auth::identity_of;
    let _: fn(&auth::Auth, IpAddr, &str, &[u8], Duration) -> Result<auth::Session, auth::SignInError> =
        auth::Auth::sign_in_from;
    let _: fn(&auth::Auth, IpAddr, &str, Duration) -> Result<(), auth::Throttled> = auth::Auth::allow_attempt;
    let _: fn(&auth::Auth, IpAddr, &str, auth::Proof, Duration) = auth::Auth::note_failure;
    let _: fn(&auth::Auth) -> u64 = auth::Auth::failed_sign_ins;
    let _: fn(&auth::Auth, &[u8]) -> bool = auth::Auth::recognises;
    let _: fn(&auth::Auth, &[u8], u64) -> Option<Arc<auth::Identity>> = auth::Auth::check;
    let _: fn(&auth::Auth, &str) -> Option<(auth::Key, Arc<auth::Identity>)> = auth::Auth::credentials;
}

fn container_acl_error() {
    match any::<auth::ContainerAclError>() {
        auth::ContainerAclError::ReferrerInWriteAcl(it) => is::<String>(&it),
        auth::ContainerAclError::NoHost(it) => is::<String>(&it),
        auth::ContainerAclError::UnknownDesignator { designator, entry } => {
            is::<(String, String)>(&(designator, entry))
        }
    }
    implements!(auth::ContainerAclError: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + PartialEq + Eq + std::error::Error + Display);
}

fn denial() {
    match any::<auth::Denial>() {
        auth::Denial::Anonymous | auth::Denial::Forbidden => {}
    }
    implements!(auth::Denial: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq);
}

fn domain() {
    let _ = auth::Domain { id: any::<String>(), name: any::<String>() };
    implements!(auth::Domain: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq + serde::de::DeserializeOwned + serde::Serialize);
}

fn entity() {
    let _ =
        auth::Entity { id: any::<String>(), name: any::<String>(), domain: any::<Option<auth::Domain>>() };
    implements!(auth::Entity: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq + serde::de::DeserializeOwned + serde::Serialize);
}

fn grant() {
    match any::<auth::Grant>() {
        auth::Grant::Owner | auth::Grant::Guest => {}
    }
    implements!(auth::Grant: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq);
}

fn identity() {
    let _ = auth::Identity {
        name: any::<String>(),
        home: any::<String>(),
        groups: any::<Vec<String>>(),
        accounts: any::<Vec<String>>(),
        reseller: any::<auth::ResellerRole>(),
        keystone: any::<Option<Box<auth::Principal>>>(),
        entrusted: any::<Option<String>>(),
    };
    implements!(auth::Identity: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default + PartialEq + Eq + serde::de::DeserializeOwned + serde::Serialize);
    let _: fn(&auth::Identity, &str) -> bool = auth::Identity::is_in;
    let _: fn(&auth::Identity, &auth::Identity) -> auth::Identity = auth::Identity::with_service;
}

fn key() {
    implements!(auth::Key: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + serde::de::DeserializeOwned + serde::Serialize + Debug);
    fn new(secret: impl Into<String>) -> auth::Key {
        auth::Key::new(secret)
    }
    let _: fn(&auth::Key) -> &str = auth::Key::reveal;
}

/// What `Keystone::rules` gives has no name.
fn keystone_rules<'a>(it: &auth::Keystone, caller: &'a auth::Identity) -> Option<&'a str> {
    let rules: Arc<_> = Arc::clone(it.rules());
    rules.domain_to_record(caller, any::<&str>(), any::<Option<Option<&str>>>())
}

fn keystone() {
    implements!(auth::Keystone: Send + Sync + Unpin);
    async fn identify(
        it: &auth::Keystone,
        token: &http::HeaderValue,
        service_token: Option<&http::HeaderValue>,
        method: &str,
        path: impl FnOnce() -> String,
    ) -> Result<Option<Arc<auth::Identity>>, auth::Unavailable> {
        auth::Keystone::identify(it, token, service_token, method, path).await
    }
    gives::<Result<Option<(auth::Key, Arc<auth::Identity>)>, auth::Unavailable>>(
        auth::Keystone::ec2_credential(any::<&auth::Keystone>(), any::<&str>()),
    );
}

fn keystone_reseller() {
    let _ = auth::KeystoneReseller {
        prefix: any::<String>(),
        operator_roles: any::<Vec<String>>(),
        service_roles: any::<Vec<String>>(),
        project_reader_roles: any::<Vec<String>>(),
    };
    implements!(auth::KeystoneReseller: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + serde::de::DeserializeOwned + Default);
}

fn keystone_settings() {
    let _ = auth::KeystoneSettings {
        url: any::<Option<String>>(),
        ca_file: any::<Option<PathBuf>>(),
        username: any::<Option<String>>(),
        password: any::<Option<auth::Key>>(),
        project_name: any::<Option<String>>(),
        project_id: any::<Option<String>>(),
        user_domain_id: any::<String>(),
        user_domain_name: any::<Option<String>>(),
        project_domain_id: any::<String>(),
        project_domain_name: any::<Option<String>>(),
        application_credential_id: any::<Option<String>>(),
        application_credential_secret: any::<Option<auth::Key>>(),
        cache_time: any::<Duration>(),
        timeout: any::<Duration>(),
        resellers: any::<Vec<auth::KeystoneReseller>>(),
        reseller_admin_role: any::<String>(),
        system_reader_roles: any::<Vec<String>>(),
        service_token_roles: any::<Vec<String>>(),
        service_type: any::<String>(),
        default_domain_id: any::<String>(),
        allow_names_in_acls: any::<bool>(),
    };
    implements!(auth::KeystoneSettings: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + serde::de::DeserializeOwned + Default);
}

fn level() {
    match any::<auth::Level>() {
        auth::Level::Account | auth::Level::Container | auth::Level::Object => {}
    }
    implements!(auth::Level: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq);
}

fn path_pattern() {
    implements!(auth::PathPattern: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + serde::de::DeserializeOwned + From<String>);
    let _: fn(auth::PathPattern) -> auth::PathPattern = auth::PathPattern::loosened;
    let _: fn(&auth::PathPattern, &str) -> bool = auth::PathPattern::matches;
}

fn principal() {
    let _ = auth::Principal {
        user: any::<auth::Entity>(),
        project: any::<Option<auth::Entity>>(),
        roles: any::<Vec<String>>(),
        service_roles: any::<Vec<String>>(),
    };
    implements!(auth::Principal: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq + serde::de::DeserializeOwned + serde::Serialize);
}

fn proof() {
    match any::<auth::Proof>() {
        auth::Proof::Key | auth::Proof::Signature => {}
    }
    implements!(auth::Proof: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq);
}

fn reseller() {
    let _ = auth::Reseller { prefix: any::<String>(), require_group: any::<Option<String>>() };
    implements!(auth::Reseller: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + serde::de::DeserializeOwned + serde::Serialize);
}

fn reseller_role() {
    match any::<auth::ResellerRole>() {
        auth::ResellerRole::None | auth::ResellerRole::Reader | auth::ResellerRole::Admin => {}
    }
    implements!(auth::ResellerRole: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + Default + PartialEq + Eq + PartialOrd + Ord + serde::de::DeserializeOwned + serde::Serialize);
}

fn resellers() {
    implements!(auth::Resellers: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug);
    fn decide<'a>(
        it: &auth::Resellers,
        caller: Option<&auth::Identity>,
        access: auth::Access<'_>,
        acls: impl FnOnce() -> auth::Acls<'a>,
    ) -> Result<auth::Grant, auth::Denial> {
        auth::Resellers::decide(it, caller, access, acls)
    }
    let _: fn(Vec<auth::Reseller>) -> Result<auth::Resellers, auth::SettingsError> = auth::Resellers::new;
    let _: fn(&auth::Resellers) -> &str = auth::Resellers::first_prefix;
    fn prefixes(it: &auth::Resellers) -> impl Iterator<Item = &str> {
        auth::Resellers::prefixes(it)
    }
    fn all_prefixes(it: &auth::Resellers) -> impl Iterator<Item = &str> {
        auth::Resellers::all_prefixes(it)
    }
}

fn session() {
    let _ = auth::Session {
        token: any::<String>(),
        life: any::<Duration>(),
        identity: any::<Arc<auth::Identity>>(),
    };
    implements!(auth::Session: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
}

fn settings() {
    let _ = auth::Settings {
        token_life: any::<Duration>(),
        failed_sign_ins_per_minute: any::<u32>(),
        resellers: any::<Vec<auth::Reseller>>(),
        keystone: any::<auth::KeystoneSettings>(),
    };
    implements!(auth::Settings: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + serde::de::DeserializeOwned + Default);
}

fn settings_error() {
    match any::<auth::SettingsError>() {
        auth::SettingsError::UserFormat
        | auth::SettingsError::NoReseller
        | auth::SettingsError::TokenLife => {}
        auth::SettingsError::UserName(it) => is::<String>(&it),
        auth::SettingsError::DuplicateUser(it) => is::<String>(&it),
        auth::SettingsError::Key(it) => is::<String>(&it),
        auth::SettingsError::Group { user, group } => is::<(String, String)>(&(user, group)),
        auth::SettingsError::Prefix(it) => is::<String>(&it),
        auth::SettingsError::Keystone(it) => is::<String>(&it),
    }
    implements!(auth::SettingsError: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + PartialEq + Eq + std::error::Error + Display);
}

fn sign_in_error() {
    match any::<auth::SignInError>() {
        auth::SignInError::Wrong => {}
        auth::SignInError::Throttled(it) => is::<auth::Throttled>(&it),
    }
    implements!(auth::SignInError: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq + std::error::Error + Display + From<auth::Throttled>);
}

fn throttled() {
    let _ = auth::Throttled { retry_after_seconds: any::<u64>() };
    implements!(auth::Throttled: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq + std::error::Error + Display);
    implements!(auth::SignInError: From<auth::Throttled>);
}

fn unavailable() {
    implements!(auth::Unavailable: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + std::error::Error + Display);
}

fn user() {
    let _ = auth::User { name: any::<String>(), key: any::<auth::Key>(), groups: any::<Vec<String>>() };
    implements!(auth::User: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + serde::de::DeserializeOwned + serde::Serialize + FromStr<Err = auth::SettingsError>);
}

fn functions_constants_and_aliases() {
    let _: fn(auth::AclKind, &str) -> Result<String, auth::ContainerAclError> = auth::clean_container_acl;
}
