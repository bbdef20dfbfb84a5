#[expect(dead_code, reason = "the example's `main` takes over the process")]
#[path = "../../../../../examples/middleware.rs"]
mod example;

use super::Embedded;
use crate::harness::USER;

#[test]
fn the_example_changes_requests_and_answers_and_can_refuse() {
    let server = Embedded::start(example::middleware());
    let client = &server.client;
    client.put("/c").expect(201);
    client.put("/c/o").header("X-Object-Meta-Written-By", "someone else").body("bytes").expect(201);
    let object = client.get("/c/o").expect(200);
    assert_eq!((object.header("X-Object-Meta-Written-By"), &*object.text()), (USER, "bytes"));
    let refusal = super::without_token(client).put("/c/o").expect(401);
    assert_eq!(refusal.text(), "Sign in to write.");
    assert!(refusal.header("Server-Timing").starts_with("apus;dur="));
    server.stop();
}
