#[expect(dead_code, reason = "the example's `main` takes over the process")]
#[path = "../../../../../examples/middleware.rs"]
mod example;

use apus::{Server, Settings};
use tokio::sync::oneshot;

use crate::harness::{Client, KEY, USER};

#[test]
fn the_example_changes_requests_and_answers_and_can_refuse() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let settings = Settings {
        listen: "127.0.0.1:0".into(),
        data: vec![folder.path().join("data")],
        users: vec![format!("{USER}:{KEY}").parse().unwrap()],
        ..Settings::default()
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let server = runtime.block_on(Server::open(settings)).unwrap();
    let anonymous = Client::anonymous(server.address());
    let (stop, stopped) = oneshot::channel::<()>();
    let running = runtime.spawn(server.run(example::middleware(), stopped));

    let client = anonymous.sign_in(USER, KEY);
    client.put("/c").expect(201);
    client.put("/c/o").header("X-Object-Meta-Written-By", "someone else").body("bytes").expect(201);
    let object = client.get("/c/o").expect(200);
    assert_eq!((object.header("X-Object-Meta-Written-By"), &*object.text()), (USER, "bytes"));
    let refusal = super::without_token(&client).put("/c/o").expect(401);
    assert_eq!(refusal.text(), "Sign in to write.");
    assert!(refusal.header("Server-Timing").starts_with("apus;dur="));

    drop(stop);
    runtime.block_on(running).unwrap().unwrap();
}
