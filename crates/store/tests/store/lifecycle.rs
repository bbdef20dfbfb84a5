use std::time::Duration;

use apus_store::{
    Entry, Error, Expiration, Filter, Job, Lifecycle, OldVersions, Query, ReadOnlyAccounts, Rule, Versioning,
};
use apus_volume::fs::simulated::Crash;

use crate::fixture::{Fixture, account};

const ALL: Query<'static> = Query {
    prefix: "",
    marker: "",
    end_marker: "",
    folders: apus_store::Folders::Flat,
    reverse: false,
    limit: 100,
};

impl Fixture {
    pub async fn set_rule(&self, rule: Rule) {
        let lifecycle = Lifecycle { rules: vec![rule], ..Lifecycle::default() };
        self.store.set_lifecycle(&self.container, Some(lifecycle)).await.unwrap();
    }

    /// The name of each version that is left after so many more hours.
    async fn versions_after(&self, hours: u64) -> Vec<String> {
        tokio::time::advance(Duration::from_hours(hours)).await;
        self.store.apply_lifecycles().await.unwrap();
        let versions = self.store.list_versions(&self.container, &ALL, None).await.unwrap();
        versions.iter().map(Entry::name).map(String::from).collect()
    }
}

#[tokio::test(start_paused = true)]
async fn only_what_a_rule_selects_expires_and_not_before_its_time() {
    let fixture = Fixture::new(1).await;
    for (name, bytes) in [("keep", "large"), ("logs/large", "large"), ("logs/small", "s")] {
        fixture.put(name, bytes).await.unwrap();
    }
    let filter = Filter { prefix: "logs/".into(), larger_than_bytes: Some(1), ..Filter::default() };
    fixture.set_rule(Rule { filter, expiration: Some(Expiration::AfterDays(2)), ..Rule::default() }).await;
    assert_eq!(fixture.versions_after(47).await.len(), 3);
    assert_eq!(fixture.versions_after(26).await, ["keep", "logs/small"]);
}

#[tokio::test(start_paused = true)]
async fn old_versions_and_lone_markers_go_but_for_those_kept() {
    let mut fixture = Fixture::new(1).await;
    let (account, name) = (&fixture.container.account, &fixture.container.name);
    let enabled = fixture.store.update_container(account, name, |_, versioning| {
        *versioning = Versioning::Enabled;
        Ok::<_, Error>(())
    });
    fixture.container = enabled.await.unwrap();
    for bytes in ["1", "2", "3", "4"] {
        fixture.put("object", bytes).await.unwrap();
    }
    fixture.delete("marker").await.unwrap();
    let old_versions = Some(OldVersions { days: 1, kept: 1 });
    fixture.set_rule(Rule { old_versions, removes_lone_markers: true, ..Rule::default() }).await;
    assert_eq!(fixture.versions_after(1).await, ["object"; 4]);
    assert_eq!(fixture.versions_after(48).await, ["object"; 2]);
    assert_eq!(fixture.get("object").await.unwrap(), "4");
}

#[tokio::test(start_paused = true)]
async fn an_upload_is_aborted_once_it_is_old() {
    let fixture = Fixture::new(1).await;
    fixture.set_rule(Rule { upload_days: Some(1), ..Rule::default() }).await;
    fixture.begin("old").await;
    tokio::time::advance(Duration::from_hours(49)).await;
    fixture.begin("new").await;
    fixture.store.apply_lifecycles().await.unwrap();
    let left = fixture.store.list_uploads(&fixture.container, &ALL, None).await.unwrap();
    assert_eq!(left.iter().map(Entry::name).collect::<Vec<_>>(), ["new"]);
}

#[tokio::test(start_paused = true)]
async fn neither_rules_nor_the_reaper_touch_a_read_only_account() {
    let mut fixture = Fixture::new(1).await;
    fixture.put("object", "kept").await.unwrap();
    fixture.begin("upload").await;
    let expiration = Some(Expiration::AfterDays(1));
    fixture.set_rule(Rule { expiration, upload_days: Some(1), ..Rule::default() }).await;
    fixture
        .store
        .obey_read_only(ReadOnlyAccounts { named: vec![account().to_string()], ..Default::default() });
    assert_eq!(fixture.versions_after(72).await, ["object"]);
    assert_eq!(fixture.store.list_uploads(&fixture.container, &ALL, None).await.unwrap().len(), 1);

    fixture.store.delete_account(&account()).await.unwrap();
    tokio::time::advance(Duration::from_hours(1)).await;
    assert!(!fixture.store.upkeep(Job::Reap).await.unwrap());
    assert_eq!(fixture.store.container_usage(&fixture.container).await.unwrap().objects, 1);
    fixture.restart(Crash::Kill).await.unwrap();
    assert!(fixture.store.upkeep(Job::Reap).await.unwrap());
}
