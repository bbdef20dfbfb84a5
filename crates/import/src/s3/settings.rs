//! A bucket's settings. What protects objects is set before them, and what would refuse or remove them afterwards.

use apus_client::s3::{At, Node};
use serde_json::Value;

use super::bucket::{Bucket, Kind};
use crate::minio;
use crate::remote::{Failure, Result, insistently};

const LOCK: &str = "object-lock";
const BEFORE: [&str; 3] = ["encryption", "publicAccessBlock", "ownershipControls"];
const AFTER: [&str; 4] = ["cors", "tagging", "website", "lifecycle"];
/// They name other servers or buckets, so only an operator can say what they mean here.
const LEFT: [&str; 3] = ["notification", "replication", "logging"];

impl Bucket {
    /// Says whether anything changed. It fails if the objects had better wait. With `removes`, a setting that the
    /// source lacks goes.
    pub async fn prepare(&self, removes: bool) -> Result<bool> {
        let mut is_changed = false;
        if self.setting(&self.source, LOCK).await?.is_some()
            && self.setting(&self.destination, LOCK).await?.is_none()
        {
            let bare = Node::holding("ObjectLockConfiguration", [Node::leaf("ObjectLockEnabled", "Enabled")]);
            self.put_setting(LOCK, &bare.to_xml()).await?;
            is_changed = true;
        }
        for name in BEFORE {
            is_changed |= self.reported(name, self.match_setting(name, removes).await);
        }
        Ok(is_changed)
    }

    /// Says whether anything changed. `is_whole` says whether every object has arrived.
    pub async fn finish(&self, removes: bool, is_whole: bool) -> bool {
        let mut is_changed = self.reported(LOCK, self.match_default_retention(is_whole).await);
        is_changed |= match self.match_acl([At::bucket(&self.name); 2]).await {
            Err(failure) if self.options.is_dry && failure.code() == "NoSuchBucket" => true,
            outcome => self.reported("acl", outcome),
        };
        for name in AFTER {
            is_changed |= self.reported(name, self.match_setting(name, removes).await);
        }
        for name in LEFT {
            match self.setting(&self.source, name).await {
                Ok(Some(root)) if !root.children.is_empty() => {
                    self.note("", format!("?{name} is not carried"))
                }
                outcome => _ = self.reported(name, outcome.map(|_| false)),
            }
        }
        let uploads = [("uploads", ""), ("max-uploads", "1"), ("encoding-type", "url")];
        if self
            .source
            .get_document(At::bucket(&self.name), &uploads)
            .await
            .is_ok_and(|it| it.first("Upload").is_some())
        {
            self.note("", "its unfinished uploads are not carried");
        }
        // Last, as it may deny the import too.
        is_changed | self.reported("policy", self.match_policy(removes).await)
    }

    fn reported(&self, name: &str, outcome: Result<bool>) -> bool {
        outcome.inspect_err(|failure| self.fail("", format!("?{name}: {failure}"))).unwrap_or_default()
    }

    async fn match_setting(&self, name: &str, removes: bool) -> Result<bool> {
        let read = async |side| {
            Ok::<_, Failure>(self.setting(side, name).await?.filter(|root| !root.children.is_empty()))
        };
        let (wanted, present) = (read(&self.source).await?, read(&self.destination).await?);
        match wanted {
            wanted if wanted == present => return Ok(false),
            // MinIO has one rule for all buckets, which no bucket shows.
            None if name == "cors" && self.kind == Kind::Minio => return Ok(false),
            // The destination's own protection is no harm.
            None if BEFORE.contains(&name) && self.kind != Kind::Apus => return Ok(false),
            // A rule that the source has dropped would go on deleting.
            None => return self.remove_setting(name, removes || name == "lifecycle").await,
            Some(wanted) if name == "lifecycle" => self.put_lifecycle(&wanted).await?,
            Some(wanted) => self.put_setting(name, &wanted.to_xml()).await?,
        }
        // The destination may keep it in another form.
        Ok(self.options.is_dry || read(&self.destination).await? != present)
    }

    async fn remove_setting(&self, name: &str, removes: bool) -> Result<bool> {
        if !removes {
            self.note("", format!("only the destination has ?{name}; --delete removes it"));
        } else if !self.options.is_dry {
            insistently(|| self.destination.delete_setting(At::bucket(&self.name), name)).await?;
        }
        Ok(removes)
    }

    /// It would bind a version that comes later and had none, perhaps for good.
    async fn match_default_retention(&self, is_whole: bool) -> Result<bool> {
        let Some(wanted) = self.setting(&self.source, LOCK).await? else { return Ok(false) };
        let present = self.setting(&self.destination, LOCK).await?;
        if wanted.first("Rule") == present.as_ref().and_then(|present| present.first("Rule")) {
            return Ok(false);
        }
        if !is_whole {
            return Err(Failure::Other(
                "the default retention waits for a run in which every object arrives".into(),
            ));
        }
        self.put_setting(LOCK, &wanted.to_xml()).await.map(|()| true)
    }

    async fn match_policy(&self, removes: bool) -> Result<bool> {
        let read = async |side| {
            let parsed =
                self.raw_setting(side, "policy").await?.map(|text| serde_json::from_slice::<Value>(&text));
            parsed.transpose().map_err(|error| Failure::Other(format!("it isn't JSON: {error}")))
        };
        let (mut wanted, present) = (read(&self.source).await?, read(&self.destination).await?);
        let had_policy = wanted.is_some();
        if let Some(policy) = wanted.as_ref().filter(|_| self.kind == Kind::Minio) {
            wanted = minio::bucket_policy(policy, &self.name, (&self.tally, &self.path));
        } else if let Some(policy) = wanted.as_mut().filter(|_| self.kind == Kind::Other) {
            self.adopt_principals(policy);
        }
        match wanted {
            wanted if wanted == present => Ok(false),
            None => self.remove_setting("policy", removes || had_policy).await,
            Some(wanted) => self.put_setting("policy", &wanted.to_string()).await.map(|()| true),
        }
    }

    /// Ceph's users without a tenant become the account's. Other accounts keep their names.
    fn adopt_principals(&self, policy: &mut Value) {
        let (account, text) = (self.user.split(':').next().unwrap_or_default(), policy.to_string());
        if text.contains("arn:aws:iam::") {
            self.note("", "its policy names the source's users or accounts; see that they are the same here");
        }
        if let Ok(adopted) =
            text.replace("arn:aws:iam:::user/", &format!("arn:aws:iam::{account}:user/")).parse()
        {
            *policy = adopted;
        }
    }
}
