use super::visiting;
use crate::harness::{Launch, eventually};

#[test]
fn only_a_reseller_admin_deletes_an_account_and_then_nothing_in_it_answers() {
    let node = Launch::conformance().start();
    let owner = node.anonymous().sign_in("test:tester", "testing");
    let admin = visiting(&node.anonymous().sign_in("admin:admin", "admin"), &owner);
    admin.put("").expect(201);
    admin.put("").expect(202);
    owner.put("/c").header("X-Container-Read", ".r:*").expect(201);
    owner.put("/c/o").expect(201);
    owner.delete("").expect(403);
    admin.delete("?bulk-delte").expect(400);

    admin.delete("").expect(204);
    assert_eq!(owner.get("").expect(410).header("X-Account-Status"), "Deleted");
    owner.get("/c").expect(404);
    owner.get("/c/o").expect(404);
    owner.put("/c/p").expect(404);
    super::without_token(&owner).get("/c/o").expect(401);
}

#[test]
fn a_container_keeps_the_policy_that_it_was_made_with() {
    let node = Launch::conformance().start();
    let client = node.anonymous().sign_in("test:tester", "testing");
    client.put("/c").header("X-Storage-Policy", "tin").expect(400);
    client.put("/c").header("X-Storage-Policy", "SILVER").expect(201);
    client.put("/c").header("X-Storage-Policy", "gold").expect(409);
    client.put("/c").expect(202);
    client.put("/c/o").body("123").expect(201);
    assert_eq!(client.head("/c").expect(204).header("X-Storage-Policy"), "silver");
    assert_eq!(client.head("").expect(204).header("X-Account-Storage-Policy-Silver-Bytes-Used"), "3");
}

#[test]
fn expired_objects_and_deleted_accounts_are_removed_in_the_background() {
    let launch = Launch::conformance().env("APUS_STORE_GRACE", "3s");
    let node = launch.env("APUS_STORE_UPKEEP_INTERVAL", "100ms").start();
    let owner = node.anonymous().sign_in("test:tester", "testing");
    owner.put("/c").expect(201);
    owner.put("/c/lasting").body("1").expect(201);
    owner.put("/c/brief").header("X-Delete-After", 2).body("12345").expect(201);
    eventually("its bytes no longer count", || {
        (owner.head("").expect(204).header("X-Account-Bytes-Used") == "1").then_some(())
    });
    owner.get("/c/brief").header("X-Open-Expired", "true").expect(404);

    visiting(&node.anonymous().sign_in("admin:admin", "admin"), &owner).delete("").expect(204);
    eventually("the account's name is free", || (owner.put("/c").send().status == 201).then_some(()));
    owner.get("/c").expect(204);
}
