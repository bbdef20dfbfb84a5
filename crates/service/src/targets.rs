//! The webhooks, remotes and realms that the operator offers. Tenants name them, and never give an address.

use apus_auth::Key;
use apus_store::feed::SyncTarget;
use hmac::{Hmac, KeyInit, Mac};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use sha1::Sha1;
use tokio_util::sync::CancellationToken;

/// What Python's `quote` escapes, which is how Swift spells the path that it signs.
const RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'_').remove(b'.').remove(b'-').remove(b'~');

#[derive(Clone, Debug, Default)]
pub struct Targets {
    pub webhooks: Vec<Offer>,
    pub remotes: Vec<Offer>,
    pub realms: Vec<Realm>,
    /// The one that events name.
    pub region: String,
    /// Ends the answers to listeners, which would otherwise outlast a shutdown.
    pub closing: CancellationToken,
}

#[derive(Clone, Debug)]
pub struct Offer {
    pub name: String,
    /// Those that may use it. Without a list, all may.
    pub accounts: Option<Vec<String>>,
}

/// Clusters that sync containers with each other. Names are in capitals, as in Swift.
#[derive(Clone, Debug)]
pub struct Realm {
    pub name: String,
    /// The first signs, and any is accepted.
    pub keys: Vec<Key>,
    /// Each one's name, and its URL up to the account.
    pub clusters: Vec<(String, String)>,
}

/// What the signature of a container sync's request covers.
pub struct SyncRequest<'a> {
    pub method: &'a str,
    /// As [`quote_path`] gives it.
    pub path: &'a str,
    pub timestamp: &'a str,
    pub nonce: &'a str,
    pub container_key: &'a [u8],
}

pub fn quote_path(path: &str) -> String {
    utf8_percent_encode(path, RESERVED).to_string()
}

impl Offer {
    pub fn is_open_to(&self, account: &str) -> bool {
        self.accounts.as_ref().is_none_or(|accounts| accounts.iter().any(|it| it == account))
    }
}

impl Targets {
    pub fn realm(&self, name: &str) -> Option<&Realm> {
        self.realms.iter().find(|realm| realm.name.eq_ignore_ascii_case(name))
    }

    /// Reads `//REALM/CLUSTER/ACCOUNT/CONTAINER`, or a container's URL in one of the realms' clusters.
    pub fn sync_target(&self, text: &str) -> Option<SyncTarget> {
        let clusters = self.realms.iter().flat_map(|realm| realm.clusters.iter().map(move |it| (realm, it)));
        clusters.into_iter().find_map(|(realm, (cluster, url))| {
            let named = format!("//{}/{cluster}/", realm.name);
            let by_name = text.split_at_checked(named.len()).filter(|it| it.0.eq_ignore_ascii_case(&named));
            let by_url = || text.strip_prefix(url.trim_end_matches('/'))?.strip_prefix('/');
            let (account, container) =
                by_name.map(|it| it.1).or_else(by_url)?.trim_end_matches('/').split_once('/')?;
            let name = |encoded| {
                let name = percent_decode_str(encoded).decode_utf8().ok()?.into_owned();
                (!matches!(&*name, "" | "." | "..") && !name.contains(['/', '\0'])).then_some(name)
            };
            let (account, container) = (name(account)?, name(container)?);
            Some(SyncTarget { realm: realm.name.clone(), cluster: cluster.clone(), account, container })
        })
    }
}

impl Realm {
    /// The value of `X-Container-Sync-Auth`.
    pub fn sign(&self, request: &SyncRequest<'_>) -> String {
        let signature = self.macs(request).next().map(|mac| hex::encode(mac.finalize().into_bytes()));
        format!("{} {} {}", self.name, request.nonce, signature.unwrap_or_default())
    }

    /// It compares in constant time.
    pub fn has_signed(&self, request: &SyncRequest<'_>, signature: &str) -> bool {
        hex::decode(signature)
            .is_ok_and(|bytes| self.macs(request).any(|mac| mac.verify_slice(&bytes).is_ok()))
    }

    fn macs(&self, request: &SyncRequest<'_>) -> impl Iterator<Item = Hmac<Sha1>> {
        let SyncRequest { method, path, timestamp, nonce, container_key } = request;
        let message =
            [format!("{method}\n{path}\n{timestamp}\n{nonce}\n").as_bytes(), container_key].concat();
        let keyed =
            self.keys.iter().filter_map(|key| Hmac::<Sha1>::new_from_slice(key.reveal().as_bytes()).ok());
        keyed.map(move |mac| mac.chain_update(&message))
    }
}
