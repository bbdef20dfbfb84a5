//! An object that was uploaded in parts, as S3 does it, is a static large object to Swift's clients.

use apus::gateway::Middleware;
use apus::store::{AccountName, Attributes, Condition, ContainerName, Error, ObjectName, PartChoice, Store};

use super::Embedded;
use crate::harness::md5_hex;

const PARTS: [&str; 2] = ["first ", "second"];

async fn upload_in_parts(store: &Store, account: &str) -> Result<(), Error> {
    let (account, name) = (AccountName::new(account)?, ObjectName::new("a/b")?);
    let container = store.lookup(&account, Some(&ContainerName::new("c")?), None).await?.container.unwrap();
    let upload = store.begin_upload(&container, &name, Attributes::default()).await?;
    let mut choices = Vec::new();
    for (number, content) in [1, 5].into_iter().zip(PARTS) {
        let staged = store.stage_bytes(&container, content.into()).await?;
        let etag = store.put_part(&upload, number, staged, Default::default()).await?.etag;
        choices.push(PartChoice { number, etag });
    }
    let attributes = Attributes { content_type: "text/plain".into(), ..Attributes::default() };
    let finish = |_: &_, _: &[_]| Ok(attributes.clone());
    store
        .complete_upload(&container, &name, (upload.id, &choices), Condition::default(), finish)
        .await
        .map(drop)
}

#[test]
fn it_has_a_manifest_and_segments_and_goes_with_them() {
    let server = Embedded::start(Middleware::default());
    let client = &server.client;
    client.put("/c").expect(201);
    server.runtime.block_on(upload_in_parts(&server.store, &client.root["/v1/".len()..])).unwrap();

    let etag = format!("\"{}\"", md5_hex(PARTS.map(md5_hex).concat()));
    let whole = client.get("/c/a/b").expect(200);
    assert_eq!(
        [&*whole.text(), whole.header("X-Static-Large-Object"), whole.header("Etag")],
        ["first second", "True", &etag]
    );
    assert_eq!(client.get("/c?format=json").expect(200).json()[0]["slo_etag"], etag);
    let part = client.get("/c/a/b?part-number=2").expect(206);
    assert_eq!([&*part.text(), part.header("X-Parts-Count")], ["second", "2"]);

    let manifest = client.get("/c/a/b?multipart-manifest=get").expect(200).json();
    for (index, content) in PARTS.into_iter().enumerate() {
        let name = manifest[index]["name"].as_str().unwrap();
        assert_eq!(manifest[index]["hash"], md5_hex(content));
        assert_eq!(client.get(name).expect(200).text(), content);
        super::without_token(client).get(name).expect(401);
        client.delete(name).expect(404);
    }
    client.put("/c/copy?multipart-manifest=get").header("X-Copy-From", "c/a/b").expect(201);
    client.put("/c/outer?multipart-manifest=put").body(r#"[{"path": "c/a/b", "range": "3-7"}]"#).expect(201);
    assert_eq!(client.get("/c/outer").expect(200).text(), "st se");
    assert!(
        client.delete("/c/a/b?multipart-manifest=delete").expect(200).text().contains("Number Deleted: 1")
    );
    assert_eq!(client.get("/c/copy").expect(200).text(), "first second");
    server.stop();
}
