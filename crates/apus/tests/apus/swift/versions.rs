use super::Scene;
use crate::harness::eventually;

#[test]
fn an_object_that_expires_leaves_its_version() {
    let scene = Scene::with(&[("X-Versions-Enabled", "true")]);
    let path = scene.object("brief");
    let written = scene.owner.put(&path).header("X-Delete-After", 2).body("bytes").expect(201);
    eventually("it has expired", || (scene.owner.head(&path).send().status == 404).then_some(()));
    let version = format!("{path}?version-id={}", written.header("X-Object-Version-Id"));
    assert_eq!(scene.owner.get(&version).expect(200).text(), "bytes");
    scene.owner.put(&version).expect(201);
    assert_eq!(scene.owner.get(&path).expect(200).find_header("X-Delete-At"), None);
}

#[test]
fn a_stack_brings_back_what_history_mode_deleted() {
    let scene = Scene::new();
    let archive = scene.sibling("archive");
    scene.owner.post(&scene.container).header("X-History-Location", &archive[1..]).expect(204);
    scene.store("o", "one");
    let path = scene.store("o", "two");
    scene.owner.delete(&path).expect(204);
    assert_eq!(scene.owner.get(&archive).expect(200).lines().len(), 3);

    scene.owner.post(&scene.container).header("X-Versions-Location", &archive[1..]).expect(204);
    assert_eq!(scene.owner.head(&scene.container).expect(204).find_header("X-History-Location"), None);
    for content in ["two", "one"] {
        scene.owner.delete(&path).expect(204);
        assert_eq!(scene.owner.get(&path).expect(200).text(), content);
    }
    scene.owner.delete(&path).expect(204);
    scene.owner.delete(&path).expect(404);
    scene.owner.get(&archive).expect(204);
}

#[test]
fn nothing_is_overwritten_while_the_archive_is_missing() {
    let scene = Scene::with(&[("X-Versions-Location", "no-such-archive")]);
    let path = scene.store("o", "one");
    scene.owner.put(&path).body("two").expect(412);
    assert_eq!(scene.owner.get(&path).expect(200).text(), "one");
    scene.owner.post(&scene.container).header("X-Versions-Enabled", "true").expect(400);
}

#[test]
fn unlike_swift_apus_archives_every_writer_in_a_race() {
    let scene = Scene::new();
    let archive = scene.sibling("archive");
    scene.owner.post(&scene.container).header("X-Versions-Location", &archive[1..]).expect(204);
    let (owner, path) = (&scene.owner, &scene.object("o"));
    std::thread::scope(|threads| {
        for number in 0..12 {
            threads.spawn(move || owner.put(path).body(format!("{number:02}")).expect(201));
        }
    });
    let kept = owner.get(&archive).expect(200).lines().into_iter().map(|name| format!("{archive}/{name}"));
    let mut contents: Vec<_> =
        kept.chain([path.clone()]).map(|path| owner.get(path).expect(200).text()).collect();
    contents.sort();
    assert_eq!(contents, Vec::from_iter((0..12).map(|number| format!("{number:02}"))));
}
