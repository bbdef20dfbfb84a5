//! Real disks that rot, vanish and fill up.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Signal;

use crate::harness::{Client, Cluster, Launch, Node, S3, eventually, noise, output_of};

const BRISK: [(&str, &str); 5] = [
    ("APUS_STORE_SNAPSHOT_INTERVAL", "0s"),
    ("APUS_STORE_UPKEEP_INTERVAL", "100ms"),
    ("APUS_STORE_GRACE", "6s"),
    ("APUS_STORE_CACHE_SIZE", "0"),
    ("APUS_REPAIR_DELAY", "2s"),
];
const OBJECT_BYTES: usize = 200_000;

fn on_disks(disks: &[&str]) -> Launch {
    let launch = Launch::serve().args(disks.iter().flat_map(|disk| ["--data", disk]));
    BRISK.iter().fold(launch, |launch, (name, value)| launch.env(name, value))
}

/// Runs `script` and then Apus, with mounts that nobody else sees.
pub fn with_own_mounts(launch: Launch, script: &str) -> Launch {
    launch.under(&format!(
        r#"exec unshare --map-root-user --mount sh -ec '{script}; exec "$0" "$@"' "$0" "$@""#
    ))
}

pub fn can_mount() -> bool {
    let unshare = ["--map-root-user", "--mount", "mount", "-t", "tmpfs", "none", "/mnt"];
    let can = Command::new("unshare").args(unshare).output().is_ok_and(|output| output.status.success());
    if !can {
        eprintln!("skipped: this machine doesn't allow a private mount");
    }
    can
}

fn put_objects(client: &Client, numbers: impl Iterator<Item = u64>) {
    client.put("/c").send();
    for number in numbers {
        client.put(format!("/c/{number}")).body(noise(number, OBJECT_BYTES)).expect(201);
    }
}

#[track_caller]
fn expect_objects(client: &Client, numbers: impl Iterator<Item = u64>) {
    for number in numbers {
        assert!(client.get(format!("/c/{number}")).expect(200).body == noise(number, OBJECT_BYTES));
    }
}

fn volume_files(disk: &Path) -> Vec<PathBuf> {
    fs::read_dir(disk.join("volumes")).into_iter().flatten().flatten().map(|file| file.path()).collect()
}

/// Where on the disk the object's first bytes lie.
fn locate(disk: &Path, number: u64) -> Option<(PathBuf, u64)> {
    let start = noise(number, 32);
    volume_files(disk).into_iter().find_map(|file| {
        let offset = memchr::memmem::find(&fs::read(&file).ok()?, &start)?;
        Some((file, offset as u64))
    })
}

fn flip_bit(disk: &Path, number: u64) -> PathBuf {
    let (file, offset) = locate(disk, number).unwrap();
    let flipped = noise(number, 1)[0] ^ 1;
    File::options().write(true).open(&file).unwrap().write_all_at(&[flipped], offset).unwrap();
    file
}

fn wait_for_objects_on(disk: &Path, numbers: impl Iterator<Item = u64>) {
    for number in numbers {
        eventually("the disk holds every object", || locate(disk, number));
    }
}

fn wait_for_log(node: &Node, text: &str) {
    eventually(&format!("the log says {text:?}"), || node.output().contains(text).then_some(()));
}

#[test]
fn a_flipped_bit_is_never_served_and_its_copy_is_made_again() {
    let node = on_disks(&["a", "b"]).start();
    let (client, disks) = (node.client(), ["a", "b"].map(|disk| node.launch().path(disk)));
    put_objects(&client, 0..4);
    let damaged = [flip_bit(&disks[0], 1), flip_bit(&disks[1], 2)];
    expect_objects(&client, 0..4);
    eventually("the damaged copies are gone", || damaged.iter().all(|file| !file.exists()).then_some(()));
    disks.iter().for_each(|disk| wait_for_objects_on(disk, 0..4));
    expect_objects(&client, 0..4);
}

#[test]
fn with_one_copy_only_the_damaged_object_fails_and_the_log_names_it() {
    let node = on_disks(&["a"]).start();
    let client = node.client();
    put_objects(&client, 0..3);
    let damaged = flip_bit(&node.launch().path("a"), 1);
    assert!(client.get("/c/1").send().status >= 500);
    wait_for_log(&node, r#"object="AUTH_test/c/1""#);
    expect_objects(&client, [0, 2].into_iter());
    client.delete("/c/1").expect(204);
    eventually("the damaged volume is gone", || (!damaged.exists()).then_some(()));
    expect_objects(&client, [0, 2].into_iter());
}

#[test]
fn a_folder_that_vanishes_is_not_made_again_until_the_operator_makes_it() {
    let mut node = on_disks(&["a", "b", "c"]).start();
    let disk = node.launch().path("c");
    put_objects(&node.client(), 0..3);
    fs::rename(&disk, node.launch().path("pulled")).unwrap();
    put_objects(&node.client(), 3..6);
    node.restart();
    wait_for_log(&node, "it held a disk, and is gone");
    expect_objects(&node.client(), 0..6);
    assert!(!disk.exists());

    fs::create_dir(&disk).unwrap();
    wait_for_objects_on(&disk, 0..6);
}

#[test]
fn a_missing_mount_is_not_taken_for_a_blank_disk() {
    if !can_mount() {
        return;
    }
    let launch = on_disks(&["a", "b"]);
    let mut node = with_own_mounts(launch.clone(), "mkdir b; mount -t tmpfs -o size=64m none b").start();
    put_objects(&node.client(), 0..3);
    node.stop();

    let node = launch.start();
    wait_for_log(&node, "nothing is mounted on");
    put_objects(&node.client(), 3..5);
    expect_objects(&node.client(), 0..5);
    assert_eq!(fs::read_dir(launch.path("b")).unwrap().count(), 0);
}

#[test]
fn disks_whose_catalog_is_missing_get_no_new_one() {
    let launch = on_disks(&["a", "b"]);
    launch.start().stop();
    fs::rename(launch.path("a"), launch.path("pulled")).unwrap();
    fs::remove_dir_all(launch.path("b/catalog-log")).unwrap();
    assert!(launch.refusal().contains("there is no catalog at a/catalog"));
    assert!(!launch.path("a").exists());
}

#[test]
fn a_catalog_that_is_older_than_its_disks_is_reported_and_nothing_is_deleted() {
    let launch = on_disks(&["a"]).args(["--catalog", "catalog"]);
    let mut node = launch.start();
    put_objects(&node.client(), 0..2);
    node.stop();
    let copy = Command::new("cp").arg("-a").args([launch.path("catalog"), launch.path("backup")]).status();
    assert!(copy.unwrap().success());
    node.restart();
    put_objects(&node.client(), 2..4);
    node.stop();
    fs::remove_dir_all(launch.path("catalog")).unwrap();
    fs::remove_dir_all(launch.path("a/catalog-log")).unwrap();
    fs::rename(launch.path("backup"), launch.path("catalog")).unwrap();

    // The second start shows that the catalog remembers.
    for _ in 0..2 {
        node.restart();
        wait_for_log(&node, "lost commits");
        for number in 0..2 {
            node.client().delete(format!("/c/{number}")).send();
        }
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    assert!((0..4).all(|number| locate(&launch.path("a"), number).is_some()));
}

/// PUTs until one gets 507, and says how many succeeded.
fn fill_with_objects(client: &Client) -> u64 {
    let is_refused = |&number: &u64| {
        let status = client.put(format!("/c/{number}")).body(noise(number, OBJECT_BYTES)).send().status;
        assert!(matches!(status, 201 | 507), "a PUT got {status}");
        status == 507
    };
    (0..).find(is_refused).unwrap()
}

#[test]
fn a_full_file_system_refuses_puts_serves_reads_and_is_freed_by_deletes() {
    if !can_mount() {
        return;
    }
    let node = with_own_mounts(on_disks(&["a"]), "mkdir a; mount -t tmpfs -o size=160m none a").start();
    let client = node.client();
    client.put("/c").expect(201);
    let count = fill_with_objects(&client);
    assert!(count > 100, "only {count} objects fit");

    // No volume becomes empty, so only compaction can free anything.
    (0..count).step_by(3).for_each(|number| drop(client.delete(format!("/c/{number}")).expect(204)));
    for number in (0..count / 2).step_by(3) {
        let put = client.put(format!("/c/{number}")).body(noise(number, OBJECT_BYTES));
        eventually("there is room again", || (put.send().status == 201).then_some(()));
    }

    // Something else then takes the reserve too, to the last byte.
    let mut other = File::create(node.own_path("a/other")).unwrap();
    while other.write_all(&[1; 1 << 16]).is_ok() {}
    client.put("/c/more").body(noise(0, OBJECT_BYTES)).expect(507);
    expect_objects(&client, (0..count).filter(|number| number % 3 != 0));
    for number in 0..count {
        assert!(matches!(client.delete(format!("/c/{number}")).send().status, 204 | 404));
    }
    eventually("the volumes are gone", || (volume_files(&node.own_path("a")).len() < 3).then_some(()));
}

#[test]
fn deletes_that_archive_work_on_a_full_file_system() {
    if !can_mount() {
        return;
    }
    let mut node = with_own_mounts(on_disks(&["a"]), "mkdir a; mount -t tmpfs -o size=160m none a").start();
    let (client, s3) = (node.client(), S3::new(&node));
    client.put("/old").expect(201);
    client.put("/history").header("X-History-Location", "old").expect(201);
    client.put("/stack").header("X-Versions-Location", "old").expect(201);
    let bodies = [noise(0, 100), noise(1, 3 << 20), noise(2, 1000)];
    client.put("/history/0").header("X-Delete-After", 3600).body(&bodies[0]).expect(201);
    client.put("/history/1").body(&bodies[1]).expect(201);
    s3.upload_part("/history/2", &bodies[2]).1.expect(200);
    bodies.iter().for_each(|body| drop(client.put("/stack/o").body(body).expect(201)));
    let mut other = File::create(node.own_path("a/other")).unwrap();
    while other.write_all(&[1; 1 << 16]).is_ok() {}
    client.put("/history/more").body("more").expect(507);

    (0..3).for_each(|number| drop(client.delete(format!("/history/{number}")).expect(204)));
    for body in bodies[..2].iter().rev() {
        client.delete("/stack/o").expect(204);
        assert!(client.get("/stack/o").expect(200).body == *body);
    }
    assert_eq!(client.head("/history").expect(204).header("X-Container-Bytes-Used"), "0");

    // Compaction must find the records under their new names.
    other.set_len(0).unwrap();
    let files = volume_files(&node.own_path("a"));
    client.put("/c").expect(201);
    eventually("a volume with garbage has gone", || files.iter().any(|file| !file.exists()).then_some(()));
    let listing = client.get("/old").expect(200);
    let archived =
        listing.lines().into_iter().map(|name| client.get(format!("/old/{name}")).expect(200).body);
    assert!(archived.eq(bodies.iter().flat_map(|body| [body.clone(), Vec::new()])));
    assert!(client.get("/stack/o").expect(200).body == bodies[0]);

    let saved = node.launch().path("saved");
    node.signal(Signal::STOP);
    assert!(Command::new("cp").arg("-a").arg(node.own_path("a")).arg(&saved).status().unwrap().success());
    node.kill();
    output_of(&mut Launch::new("check").args(["--data"]).args([saved]).command());
}

#[test]
fn a_node_starts_on_a_file_system_that_is_full_to_the_last_byte() {
    if !can_mount() {
        return;
    }
    let launch = on_disks(&["a"]);
    let mut node = launch.start();
    put_objects(&node.client(), 0..5);
    node.kill();
    let script = "mv a old; mkdir a; mount -t tmpfs -o size=160m none a; cp -a --sparse=never old/. a; \
                  cat /dev/zero > a/other 2> /dev/null || true";
    let node = with_own_mounts(launch, script).start();
    let client = node.client();
    expect_objects(&client, 0..5);
    client.put("/c/more").body("more").expect(507);
    (0..5).for_each(|number| drop(client.delete(format!("/c/{number}")).expect(204)));
    eventually("the volumes are gone", || volume_files(&node.own_path("a")).is_empty().then_some(()));
}

#[test]
fn a_cluster_refills_a_disk_that_is_wiped_while_its_node_runs() {
    let mut cluster = Cluster::start(3, 1, &BRISK);
    let (client, disk) = (cluster.client(0), cluster.storage[0].launch().path("disk"));
    put_objects(&client, 0..5);
    wait_for_objects_on(&disk, 0..5);
    let label = fs::read_to_string(disk.join("apus-disk")).unwrap();
    fs::rename(&disk, disk.with_file_name("pulled")).unwrap();
    fs::create_dir(&disk).unwrap();
    wait_for_objects_on(&disk, 0..5);
    assert_ne!(
        fs::read_to_string(disk.join("apus-disk")).unwrap().split(' ').nth(3),
        label.split(' ').nth(3)
    );

    eventually("every new copy is listed", || {
        let made = cluster.storage[0].output().matches("a copy was made again").count();
        (made >= volume_files(&disk).len()).then_some(())
    });
    cluster.storage[1..].iter_mut().for_each(Node::kill);
    for number in 0..5 {
        let get = client.get(format!("/c/{number}"));
        eventually("the last node serves alone", || (get.send().status == 200).then_some(()));
    }
    expect_objects(&client, 0..5);
}
