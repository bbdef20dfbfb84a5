use serde_json::{Value, json};

use super::Scene;
use crate::harness::Client;

fn delete(client: &Client, list: impl AsRef<[u8]>) -> Value {
    client.post("?bulk-delete").header("Accept", "application/json").body(list).expect(200).json()
}

fn report(status: &str, body: &str, deleted: u64, not_found: u64, errors: Value) -> Value {
    json!({
        "Response Status": status, "Response Body": body, "Errors": errors,
        "Number Deleted": deleted, "Number Not Found": not_found,
    })
}

#[test]
fn objects_go_before_their_container_whatever_the_order_and_line_endings() {
    let scene = Scene::new();
    let (plain, odd) = (scene.store("a", ""), scene.store("b%20%E2%98%83/+%25", ""));
    let list = format!("{}\r\n\r\n  {}  \n{odd}\n{}", scene.container, &plain[1..], scene.object("absent"));
    assert_eq!(delete(&scene.owner, list), report("200 OK", "", 3, 1, json!([])));
    scene.owner.head(&scene.container).expect(404);
}

#[test]
fn each_failure_is_named_and_the_rest_is_deleted() {
    let scene = Scene::new();
    scene.store("kept", "");
    let list = [scene.store("a", ""), scene.object("%FF"), scene.container.clone()].join("\n");
    let errors = json!([[scene.object("%FF"), "412 Precondition Failed"], [scene.container, "409 Conflict"]]);
    assert_eq!(delete(&scene.owner, list), report("400 Bad Request", "", 1, 0, errors));
    assert_eq!(scene.names(), ["kept"]);
}

#[test]
fn a_stranger_deletes_nothing() {
    let scene = Scene::new();
    let path = scene.store("a", "");
    let errors = json!([[path, "401 Unauthorized"]]);
    assert_eq!(delete(&scene.visitor, &path), report("400 Bad Request", "", 0, 0, errors));
    assert_eq!(scene.names(), ["a"]);
}

#[test]
fn an_empty_or_oversized_list_deletes_nothing() {
    let scene = Scene::new();
    let line = scene.store("a", "") + "\n";
    for (list, status, body) in [
        ("\n".to_owned(), "400 Bad Request", "Invalid bulk delete."),
        (line.repeat(10_001), "413 Request Entity Too Large", "Maximum Bulk Deletes: 10000 per request"),
        (line.clone() + &"n".repeat(5000), "400 Bad Request", "Invalid File Name"),
    ] {
        assert_eq!(delete(&scene.owner, list), report(status, body, 0, 0, json!([])));
    }
    let as_json = scene.owner.post("?bulk-delete").header("Content-Type", "application/json").body(line);
    assert!(as_json.expect(200).text().contains("Response Status: 406 Not Acceptable"));
    assert_eq!(scene.names(), ["a"]);
}

#[test]
fn the_report_comes_as_text_or_xml_too() {
    let scene = Scene::new();
    scene.store("a", "");
    let name = &scene.container;
    let ask = |accept| scene.owner.delete("?bulk-delete=1").header("Accept", accept).body(name).expect(200);
    assert_eq!(
        ask("*/*").text(),
        format!(
            "Number Deleted: 0\nNumber Not Found: 0\nResponse Body: \nResponse Status: 400 Bad Request\n\
             Errors:\n{name}, 409 Conflict\n"
        )
    );
    let xml = ask("text/xml");
    assert_eq!(xml.header("Content-Type"), "text/xml");
    assert_eq!(
        xml.text(),
        format!(
            "<delete>\n<number_deleted>0</number_deleted>\n<number_not_found>0</number_not_found>\n\
             <response_body></response_body>\n<response_status>400 Bad Request</response_status>\n<errors>\n\
             <object><name>{name}</name><status>409 Conflict</status></object>\n</errors>\n</delete>\n"
        )
    );
}

#[test]
fn a_list_may_start_with_a_byte_order_mark_and_never_names_the_account() {
    let node = crate::harness::Launch::conformance().start();
    let admin = node.anonymous().sign_in("admin:admin", "admin");
    admin.put("/c").expect(201);
    assert_eq!(delete(&admin, "\u{feff}c\n/\n")["Number Deleted"], 1);
    admin.head("").expect(204);
}
