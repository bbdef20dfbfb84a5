//! Lifecycle rules. They delete data, so a rule goes over with its meaning or not at all.

use apus_client::s3::{At, Node};

use super::bucket::{Bucket, Kind};
use crate::remote::{Result, insistently};

const SETTING: &str = "lifecycle";
const ROOT: &str = "LifecycleConfiguration";

impl Bucket {
    /// Sets as many of the source's rules as the destination takes.
    pub(super) async fn put_lifecycle(&self, wanted: &Node) -> Result<()> {
        let rules = Vec::from_iter(wanted.named("Rule").map(|rule| self.translated(rule.clone())));
        if self.refusal_of(&rules).await?.is_none() {
            return Ok(());
        }
        // Each rule that is tried here is in force at the source too.
        let mut taken = Vec::new();
        for mut rule in rules {
            let id = rule.text_of("ID").unwrap_or_default().to_owned();
            let Some(refusal) = self.refusal_of(&[rule.clone()]).await? else {
                taken.push(rule);
                continue;
            };
            let transitions =
                rule.children.extract_if(.., |action| action.name.ends_with("Transition")).count();
            let has_more = rule
                .children
                .iter()
                .any(|it| it.name.ends_with("Expiration") || it.name.starts_with("Abort"));
            if transitions > 0 && (!has_more || self.refusal_of(&[rule.clone()]).await?.is_none()) {
                self.note(
                    "",
                    format!("the transitions of lifecycle rule {id:?} are left out, since {refusal}"),
                );
                taken.extend(has_more.then_some(rule));
            } else {
                self.fail("", format!("lifecycle rule {id:?}: {refusal}"));
            }
        }
        if taken.is_empty() {
            return insistently(|| self.destination.delete_setting(At::bucket(&self.name), SETTING)).await;
        }
        self.put_setting(SETTING, &Node::holding(ROOT, taken).to_xml()).await
    }

    async fn refusal_of(&self, rules: &[Node]) -> Result<Option<String>> {
        match self.put_setting(SETTING, &Node::holding(ROOT, rules.to_vec()).to_xml()).await {
            Err(failure) if matches!(failure.status(), Some(400 | 501)) => Ok(Some(failure.to_string())),
            outcome => outcome.map(|()| None),
        }
    }

    /// MinIO can keep a number of old versions without waiting any days.
    fn translated(&self, mut rule: Node) -> Node {
        let id = rule.text_of("ID").unwrap_or_default().to_owned();
        for action in rule.children.iter_mut().filter(|_| self.kind == Kind::Minio) {
            if action.name == "NoncurrentVersionExpiration" && action.first("NoncurrentDays").is_none() {
                action.children.insert(0, Node::leaf("NoncurrentDays", 1));
                self.note("", format!("lifecycle rule {id:?} waits a day before it removes an old version"));
            }
            if action.name == "Expiration" && action.children.len() > 1 {
                action.children.retain(|switch| switch.text != "false");
            }
        }
        rule
    }
}
