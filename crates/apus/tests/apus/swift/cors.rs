use super::Scene;
use crate::harness::Response;

const SITE: &str = "https://site.test";

fn scene(origins: &str) -> Scene {
    Scene::with(&[
        ("X-Container-Meta-Access-Control-Allow-Origin", origins),
        ("X-Container-Meta-Access-Control-Max-Age", "600"),
        ("X-Container-Meta-Access-Control-Expose-Headers", "Content-Length X-Other"),
    ])
}

fn sorted(response: &Response, header: &str) -> String {
    let mut items: Vec<_> = response.header(header).split(", ").collect();
    items.sort_unstable();
    items.join(" ")
}

#[test]
fn a_preflight_from_a_listed_origin_needs_no_token() {
    let scene = scene("https://other.test https://site.test");
    let preflight = scene.visitor.request("OPTIONS", scene.object("absent")).header("Origin", SITE);
    let answer = preflight
        .header("Access-Control-Request-Method", "PUT")
        .header("Access-Control-Request-Headers", "x-auth-token,etag")
        .expect(200);
    assert_eq!(answer.header("Access-Control-Allow-Origin"), SITE);
    assert_eq!(answer.header("Access-Control-Max-Age"), "600");
    assert_eq!(sorted(&answer, "Access-Control-Allow-Methods"), "COPY DELETE GET HEAD OPTIONS POST PUT");
    assert_eq!(sorted(&answer, "Access-Control-Allow-Headers"), "etag x-auth-token");
    assert_eq!(answer.header("Vary"), "Origin, Access-Control-Request-Headers");
}

#[test]
fn a_preflight_from_another_origin_or_for_an_unknown_method_is_refused() {
    let scene = scene(SITE);
    let options = |path: &str| scene.visitor.request("OPTIONS", path);
    for (path, origin, method) in [
        (&*scene.container, "https://site.test.other.test", "GET"),
        (&*scene.container, SITE, "PATCH"),
        ("/no-such-container/a", SITE, "GET"),
    ] {
        let answer = options(path)
            .header("Origin", origin)
            .header("Access-Control-Request-Method", method)
            .expect(401);
        assert_eq!(answer.find_header("Access-Control-Allow-Origin"), None);
    }
    options(&scene.container).header("Origin", SITE).expect(401);
    assert_eq!(sorted(&options(&scene.container).expect(200), "Allow"), "DELETE GET HEAD OPTIONS POST PUT");
    assert_eq!(
        options("").header("Origin", SITE).expect(200).find_header("Access-Control-Allow-Origin"),
        None
    );
}

#[test]
fn answers_and_refusals_are_exposed_only_to_listed_origins() {
    let scene = scene(SITE);
    let path = scene.object("a");
    let stored =
        scene.owner.put(&path).header("X-Object-Meta-Bird", "swift").header("Origin", SITE).expect(201);
    assert_eq!(stored.header("Access-Control-Allow-Origin"), SITE);

    let answer = scene.owner.get(&path).header("Origin", SITE).expect(200);
    assert_eq!(answer.header("Vary"), "Origin");
    assert_eq!(
        sorted(&answer, "Access-Control-Expose-Headers"),
        "cache-control content-language content-length content-type etag expires last-modified pragma \
         x-object-meta-bird x-openstack-request-id x-other x-timestamp x-trans-id"
    );
    let refused = scene.visitor.get(&path).header("Origin", SITE).expect(401);
    assert_eq!(refused.header("Access-Control-Allow-Origin"), SITE);
    let elsewhere = scene.owner.get(&path).header("Origin", "https://other.test").expect(200);
    assert_eq!(elsewhere.find_header("Access-Control-Allow-Origin"), None);
}

#[test]
fn a_star_allows_every_origin_without_varying() {
    let scene = scene("*");
    let answer = scene.owner.get(scene.store("a", "")).header("Origin", SITE).expect(200);
    assert_eq!((answer.header("Access-Control-Allow-Origin"), answer.find_header("Vary")), ("*", None));
}
