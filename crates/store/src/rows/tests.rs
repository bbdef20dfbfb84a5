//! Golden bytes for every version of every row and descriptor, those of `blobs` too. The first release's own
//! code wrote those of level 1. They never change: a new version adds its own.

use std::borrow::Cow;

use apus_blobs::rows::{
    AuditRow, CensusRow, ChunkRow, Class, ClusterRow, ContentId, ContentRow, CopyRow, DamageRow,
    DataFolderRow, Departure, DiskRow, Heartbeat, Hint, IndexEntry, Layout, LeaseRow, Loss, Mark, Pass, Row,
    Stage, Stray, UnknownFiles, VolumeRow, VolumeState,
};
use apus_blobs::rows::{Author, Coding, CodingId, Erasure, ErasureRule, ErasureRules, Scheme, Shard};
use apus_catalog::Level;
use apus_volume::{ClusterId, CopyId, DiskId, Pointer, VolumeId};
use bytes::Bytes;

use super::{
    Descriptor, ExpiryRow, Leftovers, LifecycleRow, PartList, PartsCursor, Publication, Role, SnapshotPage,
    SnapshotRow, UsersRevisionRow, chunk_descriptor, decode, v1,
};
use super::{DirectoryJournal, MoveRow, UserMark, UserRow};
use crate::model::{AccessKey, Body, Profile, Seal, Secret, Wrapping};
use crate::{
    Account, AccountName, Assembly, Attributes, Container, ContainerName, DamagedObject, Etag, Expiration,
    FailureDomain, Filter, Kind, Lifecycle, Lock, Metadata, Object, ObjectName, OldVersions, Part, Policy,
    PolicyId, Properties, Retention, RetentionMode, Rule, StoredUser, Symlink, Timestamp, Upload, UploadId,
    Versioning, Whole,
};
use crate::{Transition, TransitionTime};

/// `row` is written as `golden` and read from it, and nothing shorter, longer or newer passes for it.
#[track_caller]
fn check_at<R: Row>(level: Level, row: &R, golden: &str) {
    let (encoded, golden) = (row.encode(), hex::decode(golden).unwrap());
    assert_eq!(hex::encode(encoded.bytes()), hex::encode(&golden));
    assert_eq!(encoded.level(), level);
    assert_eq!(decode::<R>(&golden).unwrap().encode().bytes(), &golden);

    let refusal = |stored: &[u8]| decode::<R>(stored).err().unwrap().to_string();
    let damaged = format!("{} is damaged; run `apus check`", R::NAME);
    (0..golden.len()).for_each(|length| assert_eq!(refusal(&golden[..length]), damaged));
    assert_eq!(refusal(&[&golden[..], &[0]].concat()), damaged);
    assert_eq!(refusal(&[&[0], &golden[1..]].concat()), damaged);
    let newer = refusal(&[&[R::NEWEST + 1], &golden[1..]].concat());
    assert!(
        newer.starts_with(&format!("{} has format {}", R::NAME, R::NEWEST + 1))
            && newer.ends_with("upgrade Apus")
    );
}

#[track_caller]
fn check(row: &impl Row, golden: &str) {
    check_at(Level::ONE, row, golden);
}

#[test]
fn rows_of_level_two_need_it() {
    check_at(Level::TWO, &PartsCursor { container_key: "c".into(), upload_key: "u".into() }, "0101630175");
    check_at(Level::TWO, &Stray::Emptied(vec![VolumeId([1; 8])]), "02010101010101010101");
    let extent = ChunkRow::Extent { first: 300, pointers: vec![pointer()] };
    check_at(Level::TWO, &extent, "02ac02010101010101010101f0a204820105");
    check_at(Level::TWO, &Mark, "01");
    check_at(Level::TWO, &apus_blobs::rows::RepairRate(300), "01ac02");
    let absence = apus_blobs::rows::Absence { since: time(1), is_released: true };
    let absences = apus_blobs::rows::Absences([(DiskId([2; 8]), absence)].into());
    check_at(Level::TWO, &absences, "0101020202020202020201a09c359d9a000001");
    let clock = crate::trusted_clock::ClockRow { time: time(1), doubted_since: Some(time(1)) };
    check_at(Level::TWO, &clock, "0101a09c359d9a00000101a09c359d9a0000");
    check_at(Level::TWO, &Hint([1, 2, 3, 4]), "0101020304");
    check_at(Level::TWO, &Layout(Vec::new()), "0100");
    let pass = Pass::UnderWay { after: Some(VolumeId([1; 8])), is_outdated: true };
    check_at(Level::TWO, &CensusRow { copies: vec![3], pass }, "0101030001010101010101010101");
    let pass = Pass::Finished { at: time(1), volumes: 300 };
    check_at(Level::TWO, &CensusRow { copies: vec![3], pass }, "0101030101a09c359d9a0000ac02");
    let entry = IndexEntry {
        stage: Stage::Holding,
        policy: PolicyId(200),
        disks: vec![DiskId([2; 8])],
        copies: 1,
        is_off_policy: true,
        length: 500,
        live_bytes: 300,
        garbage_percent: 40,
        wanted_on: vec![DiskId([3; 8])],
        is_crowded: false,
        successors: Some(vec![VolumeId([1; 8])]),
        scheme: Scheme::new(4, 2),
        file_bytes: 500,
        closed: time(1),
    };
    let golden = "0101c80102020202020202020101f403ac02280103030303030303030001010101010101010101\
                  010402f40301a09c359d9a0000";
    check_at(Level::TWO, &entry, golden);
}

#[test]
fn an_object_that_shares_bytes_or_has_a_lock_is_of_version_two() {
    const ROW: &str = "0201a09c359d9a000002a09c359d9a000001f403020202020202020202020202020202020303030303030303\
                       03030303030303030200017401ac0201016801ff01017501ff01017301ff";
    const DESCRIPTOR: &str = "0203030303030303030303030303030303ac02090161016302c3a9c80101a09c359d9a0000f403\
                              0202020202020202020202020202020201840704040404040404040404040404040404017401ac\
                              0201016801ff01017501ff01017301ff";
    let retained = |mode| Some(Retention { mode, until_millis: 300 });
    let held = Lock { retention: retained(RetentionMode::Governance), legal_hold: Some(true) };
    let compliant = Lock { retention: retained(RetentionMode::Compliance), legal_hold: None };
    for (origin, lock, in_row, in_descriptor) in [
        (
            Some(ContentId([9; 16])),
            None,
            "01090909090909090909090909090909090000",
            "010909090909090909090909090909090900",
        ),
        (None, Some(held), "000100ac020101", "00010100ac020101"),
        (None, Some(compliant), "000101ac0200", "00010101ac0200"),
    ] {
        let row =
            Object { origin, lock: lock.unwrap_or_default(), ..object(true, Body::Chunks, Kind::Plain) };
        check_at(Level::TWO, &row, &[ROW, in_row].concat());
        let Role::Object(base) = publication() else { unreachable!() };
        let role = Role::Object(Publication { origin, lock, ..base });
        check_at(Level::TWO, &descriptor(role), &[DESCRIPTOR, in_descriptor].concat());
    }
}

#[test]
fn rows_of_erasure_coding_need_level_two() {
    let (scheme, file) =
        (Scheme { data: 4, parity: 2 }, CopyRow { disk: DiskId([6; 8]), id: CopyId([7; 8]) });
    let coding = Coding { id: CodingId([2; 8]), scheme, length: 500, shards: vec![Shard { index: 5, file }] };
    let closed = volume(VolumeState::Closed { since: time(2) }, Class::Large);
    check_at(
        Level::TWO,
        &VolumeRow { copies: Vec::new(), coding: Some(coding), ..closed },
        "020102a09c359d9a0000c80101a09c359d9a000002020202020202020402f403010506060606060606060707070707070707",
    );
    let rule =
        |policy, erasure, author| ErasureRule { author, ..ErasureRule::new(PolicyId(policy), erasure) };
    let rules = vec![
        rule(0, Erasure::Off, Author::Nobody),
        rule(1, Erasure::Auto, Author::Settings),
        rule(2, Erasure::Fixed(scheme), Author::Command),
    ];
    check_at(Level::TWO, &ErasureRules(rules), "01030000901c00000101901c000102020402901c0002");
}

#[test]
fn rows_of_moves_between_policies_need_level_two() {
    let (account, container, name) = names();
    let time_of = TransitionTime::Old(OldVersions { days: 3, kept: 4 });
    let transitions =
        vec![Transition { filter: Filter::default(), time: time_of, policy: Some(PolicyId(200)) }];
    let (owner, lifecycle) = ((account.clone(), container.clone()), Lifecycle::default());
    let row = LifecycleRow { due: time(1), account: owner.0, container: owner.1, lifecycle, transitions };
    check_at(Level::TWO, &row, "0201a09c359d9a0000016101630000010000000001030401c8");
    let row = MoveRow { account, container, name: Some(name), after: "o".into(), nonce: [1; 8] };
    check_at(Level::TWO, &row, "01016101630102c3a9016f0101010101010101");
}

#[test]
fn rows_of_the_feed_need_level_two() {
    use super::feed::{OutboxRow, Trace};
    use crate::feed::*;

    let spelled = |golden: &str| golden.replace('T', "01a09c359d9a0000").replace(' ', "");
    let ((account, name, object), at) = (names(), time(1));
    let actor = Actor { user: "u".into(), client: "c".into() };
    let notice = Notice {
        rule: "r".into(),
        sequence: at,
        version: Some("v".into()),
        etag: "e".into(),
        size: 5,
        actor,
    };
    let event = Event { kind: EventKind::Copy, name: object, created: at, time: at, notice: Some(notice) };
    check_at(Level::TWO, &event, &spelled("01 02 02c3a9 T T 01 0172 T 010176 0165 05 0175 0163"));
    let copy = Some(RemoteCopy { id: "i".into(), digest: [4; 8] });
    let receipt = Receipt { content: ContentId([3; 16]), created: at, modified: at, copy, is_failed: true };
    check_at(
        Level::TWO,
        &receipt,
        &spelled("01 03030303030303030303030303030303 T T 01 0169 0404040404040404 01"),
    );
    check_at(Level::TWO, &Trace { sequence: at, deleted: Some(at) }, &spelled("01 T 01 T"));
    let outbox = OutboxRow {
        account,
        container: name,
        target: FeedTarget { kind: TargetKind::Sync, name: "t".into() },
        holder: None,
        nonce: [1; 8],
        resync: Some("k".into()),
        ended: Some(at),
        last_error: Some((at, "e".into())),
        is_failing: true,
        resyncs_again: true,
        failures: Failures { last: "l".into(), round: Some(("a".into(), "b".into())) },
    };
    check_at(
        Level::TWO,
        &outbox,
        &spelled("01 0161 0163 04 0174 00 0101010101010101 01016b 01 T 01 T 0165 01 01 016c 01 0161 0162"),
    );

    let kinds = EventKinds::named("s3:ObjectCreated:Put").unwrap();
    let rule = EventRule { id: "r".into(), kinds, prefix: "p".into(), suffix: "s".into() };
    let rules = vec![ReplicationRule { takes_markers: true, since: Some(at), ..ReplicationRule::default() }];
    let bucket = ReplicaBucket::Remote { remote: "r".into(), name: "b".into() };
    let sync =
        SyncTarget { realm: "r".into(), cluster: "k".into(), account: "a".into(), container: "c".into() };
    for (subscriber, golden) in [
        (Subscriber::Webhook { name: "w".into(), rules: vec![rule.clone()] }, "00 0177 01 0172 01 0170 0173"),
        (Subscriber::Listener(rule), "01 0172 01 0170 0173"),
        (
            Subscriber::Replication(Box::new(Replication { bucket, rules, creator: "c".into() })),
            "02 00 0172 0162 01 00 00000000 01 01 T 00 0163",
        ),
        (Subscriber::Sync(sync), "03 0172 016b 0161 0163"),
    ] {
        let row = Subscriptions(vec![Subscription { id: SubscriptionId([1; 8]), subscriber }]);
        check_at(Level::TWO, &row, &spelled(&format!("01 01 0101010101010101 {golden}")));
    }
    let mut subscribed = container(Versioning::Enabled);
    subscribed.properties.system.set(Subscriptions::KEY, "x");
    let golden = "04 T c801 02a09c359d9a0000 01017501ff 02 096d7573743a66656564 0178 017301ff";
    check_at(Level::TWO, &subscribed.row(), &spelled(golden));
}

#[test]
fn a_container_with_object_lock_is_of_version_three() {
    let mut locked = container(Versioning::Enabled);
    crate::ContainerLock::default().store(&mut locked.properties.system);
    let golden =
        "0301a09c359d9a0000c80102a09c359d9a000001017501ff02096d7573743a6c6f636b07456e61626c6564017301ff";
    check_at(Level::TWO, &locked.row(), golden);
    check_at(Level::TWO, &Lock { retention: None, legal_hold: Some(false) }, "01000100");
}

#[test]
fn an_encrypted_row_is_blank_where_its_envelope_is_not() {
    let seal = || Some(Seal::of("e".into()));
    check_at(
        Level::TWO,
        &Object { seal: seal(), ..object(true, Body::Chunks, Kind::Manifest(whole())) },
        "0301a09c359d9a000002a09c359d9a000001f40300000000000000000000000000000000030303030303030303030303\
         0303030302018407000000000000000000000000000000000001ac020000000000000165",
    );
    let Role::Object(base) = publication() else { unreachable!() };
    let (envelope, replaces) = (Some(Cow::Owned("e".into())), Some(ContentId([9; 16])));
    check_at(
        Level::TWO,
        &descriptor(Role::Object(Publication { envelope, replaces, ..base })),
        "0303030303030303030303030303030303ac0209000161016302c3a9c80101a09c359d9a0000f4030000000000000000\
         0000000000000000018407000000000000000000000000000000000001ac020000000000016501090909090909090909\
         09090909090909",
    );
    let (id, begun, attributes) = (UploadId([8; 16]), time(1), attributes());
    let (stored, key) = (Bytes::new(), Bytes::new());
    check_at(
        Level::TWO,
        &Upload { id, begun, last_part: None, attributes, seal: seal(), stored, key, container: None },
        "020808080808080808080808080808080801a09c359d9a0000000001ac020000000165",
    );
    let (etag, content, envelope) = (Etag([2; 16]), ContentId([3; 16]), Some("e".into()));
    check_at(
        Level::TWO,
        &Part { number: 300, written: time(1), size: 500, etag, checksum: "c".into(), content, envelope },
        "02ac0201a09c359d9a0000f4030000000000000000000000000000000000030303030303030303030303030303030165",
    );
    check_at(Level::TWO, &super::SealedRow("e".into()), "400165");
}

#[test]
fn rows_of_the_key_ring_need_level_two() {
    check_at(
        Level::TWO,
        &descriptor(Role::Ring { size: 500 }),
        "0303030303030303030303030303030303ac020901f403",
    );
    let (ids, root_name) = (vec![[2; 8]], Some("n".into()));
    let (lock, entries) = ("l".into(), "e".into());
    let rings = vec![super::SealedRing { generation: 300, ids, root_name, rotated: time(1), lock, entries }];
    check_at(
        Level::TWO,
        &super::RingRow { rings, record: Some(ContentId([3; 16])), is_saved: true },
        "0101ac0201020202020202020201016e01a09c359d9a0000016c0165010303030303030303030303030303030301",
    );
    check_at(Level::TWO, &super::ServiceKeyRow("l".into()), "01016c");
    check_at(Level::TWO, &super::SigningSecretRow(Secret([1; 32])), &"01".repeat(33));
    let (stage, container, after) = (super::Stage::Purging(time(1)), "c".into(), "o".into());
    let (found, missed, left) = ([1, 2], [3, 4], [5, 6]);
    let clear = super::ClearRow { stage, is_wanted: true, container, after, found, missed, left };
    check_at(Level::TWO, &clear, "010401a09c359d9a0000010163016f010203040506");
}

#[test]
fn what_envelopes_hold_is_frozen() {
    let (key_id, lock, wrapped) = (|| "k".to_owned(), Bytes::from("l"), || Bytes::from("w"));
    let rest = "0202020202020202020202020202020200017401016801ff01017501ff01017301ff";
    for (wrapping, golden) in [
        (Wrapping::Envelope(Secret([0; 32])), "00".repeat(33)),
        (
            Wrapping::Named { key_id: key_id(), entry: [2; 8], wrapped: wrapped() },
            "01016b02020202020202020177".into(),
        ),
        (Wrapping::Service { key_id: key_id(), lock, wrapped: wrapped() }, "02016b016c0177".into()),
        (Wrapping::Customer { wrapped: wrapped() }, "030177".into()),
    ] {
        let attributes = attributes();
        let fields = super::SealedFields::of(&wrapping, (Etag([2; 16]), &Kind::Plain), &attributes);
        assert_eq!(hex::encode(postcard::to_extend(&fields, Vec::new()).unwrap()), golden + rest);
    }
}

#[test]
fn rows_of_objects_and_containers_are_as_released() {
    check(
        &Account { deleted: Some(time(2)), created: time(1), properties: properties() },
        "010102a09c359d9a000001a09c359d9a000001017501ff01017301ff",
    );
    check(&names().0, "010161");
    check(&container(Versioning::Off).row(), "0101a09c359d9a0000c80002a09c359d9a000001017501ff01017301ff");
    check(
        &container(Versioning::Enabled).row(),
        "0101a09c359d9a0000c80102a09c359d9a000001017501ff01017301ff",
    );
    check(
        &container(Versioning::Suspended).row(),
        "0101a09c359d9a0000c80202a09c359d9a000001017501ff01017301ff",
    );
    check(
        &object(false, Body::Record(pointer()), Kind::Plain),
        "0101a09c359d9a000002a09c359d9a000000f40302020202020202020202020202020202030303030303030303030303\
         03030303010101010101010101f0a20482010500017401ac0201016801ff01017501ff01017301ff",
    );
    check(
        &object(true, Body::Chunks, Kind::Manifest(whole())),
        "0101a09c359d9a000002a09c359d9a000001f40302020202020202020202020202020202030303030303030303030303\
         030303030201840704040404040404040404040404040404017401ac0201016801ff01017501ff01017301ff",
    );
    check(
        &object(false, Body::Chunks, symlink()),
        "0101a09c359d9a000002a09c359d9a000000f40302020202020202020202020202020202030303030303030303030303\
         030303030202010161016302c3a901840704040404040404040404040404040404010505050505050505050505050505\
         0505017401ac0201016801ff01017501ff01017301ff",
    );
    check(
        &object(true, Body::None, Kind::DeleteMarker),
        "0101a09c359d9a000002a09c359d9a000001f40302020202020202020202020202020202030303030303030303030303\
         030303030003017401ac0201016801ff01017501ff01017301ff",
    );
    check(
        &object(
            false,
            Body::Chunks,
            Kind::Multipart(Assembly { upload: UploadId([8; 16]), parts: 300, etag: Etag([4; 16]) }),
        ),
        "0101a09c359d9a000002a09c359d9a000000f40302020202020202020202020202020202030303030303030303030303\
         03030303020408080808080808080808080808080808ac0204040404040404040404040404040404017401ac02010168\
         01ff01017501ff01017301ff",
    );
    check(
        &ExpiryRow { account: names().0, container: names().1, name: names().2, created: time(1) },
        "010161016302c3a901a09c359d9a0000",
    );
    check(
        &LifecycleRow {
            due: time(2),
            account: names().0,
            container: names().1,
            lifecycle: lifecycle(),
            transitions: Vec::new(),
        },
        "0102a09c359d9a00000161016302017001016b01760101010201000301010405010600000000010101a09c359d9a0000\
         0000000164",
    );
}

#[test]
fn rows_of_uploads_users_and_snapshots_are_as_released() {
    check(
        &Upload {
            id: UploadId([8; 16]),
            begun: time(1),
            last_part: Some(ContentId([3; 16])),
            attributes: attributes(),
            seal: None,
            stored: Bytes::new(),
            key: Bytes::new(),
            container: None,
        },
        "010808080808080808080808080808080801a09c359d9a00000103030303030303030303030303030303017401ac0201\
         016801ff01017501ff01017301ff",
    );
    check(
        &Part {
            number: 300,
            written: time(1),
            size: 500,
            etag: Etag([2; 16]),
            checksum: "c".into(),
            content: ContentId([3; 16]),
            envelope: None,
        },
        "01ac0201a09c359d9a0000f40302020202020202020202020202020202016303030303030303030303030303030303",
    );
    check(&Leftovers::all(time(1)), "010001a09c359d9a0000");
    check(&Leftovers::except([1, 15].into_iter(), time(1)), "0102028001a09c359d9a0000");
    let user = StoredUser { name: "n".into(), key: "k".into(), groups: vec!["g".into()], key_set: time(1) };
    check(&UserRow(user.clone(), Profile::default()), "01016e016b01016701a09c359d9a0000");
    let policies = [("p".to_owned(), "{}".to_owned())].into();
    let profile = Profile {
        created: Some(time(1)),
        is_disabled: true,
        policies,
        tags: [("t".into(), "v".into())].into(),
    };
    check_at(
        Level::TWO,
        &UserRow(user, profile),
        "02016e016b01016701a09c359d9a00000101a09c359d9a000001010170027b7d0101740176",
    );
    let key = AccessKey {
        user: "n".into(),
        secret: "s".into(),
        created: time(1),
        expires: Some(time(1)),
        is_disabled: false,
        bucket: Some(("a".into(), "b".into())),
        prefix: "p".into(),
        is_read_only: true,
        policy: Some("{}".into()),
    };
    check_at(Level::TWO, &key, "01016e017301a09c359d9a00000101a09c359d9a000000010161016201700101027b7d");
    check_at(Level::TWO, &UserMark(time(1)), "0101a09c359d9a0000");
    let journal = DirectoryJournal { leads_to: "b".into(), changes: vec![("a".into(), "k".into())] };
    check_at(Level::TWO, &journal, "010162010161016b");
    check(&UsersRevisionRow([9; 16]), "0109090909090909090909090909090909");
    check(
        &SnapshotRow { content: ContentId([3; 16]), size: 500, taken: time(1) },
        "0103030303030303030303030303030303f40301a09c359d9a0000",
    );
    check(&SnapshotPage(vec![("k".into(), "v".into())]), "0101016b0176");
}

#[test]
fn the_control_row_is_fixed() {
    let snapshot = Some(SnapshotRow { content: ContentId([3; 16]), size: 500, taken: time(1) });
    let golden = "01040103030303030303030303030303030303f40301a09c359d9a0000";
    check_at(Level::TWO, &super::ControlRow { changes: 2, snapshot }, golden);
}

#[test]
fn descriptors_are_as_released() {
    check(&descriptor(Role::Chunk), "0103030303030303030303030303030303ac020900");
    check(
        &descriptor(publication()),
        "0103030303030303030303030303030303ac0209010161016302c3a9c80101a09c359d9a0000f4030202020202020202\
         020202020202020201840704040404040404040404040404040404017401ac0201016801ff01017501ff01017301ff",
    );
    check(&descriptor(Role::Retraction), "0103030303030303030303030303030303ac020902");
    check(
        &descriptor(Role::Snapshot { size: 500, epoch: 8, taken: time(1) }),
        "0103030303030303030303030303030303ac020903f4030801a09c359d9a0000",
    );
}

#[test]
fn rows_of_volumes_and_disks_are_as_released() {
    check(
        &ClusterRow { cluster: ClusterId([1; _]), secret: [2; 32] },
        "010101010101010101010101010101010102020202020202020202020202020202020202020202020202020202020202\
         02",
    );
    check(
        &vec![Policy {
            id: PolicyId(200),
            name: "n".into(),
            aliases: vec!["a".into()],
            copies: 3,
            default: true,
            retired: false,
        }],
        "0101c8016e010161030100",
    );
    check(
        &DiskRow {
            place: FailureDomain { region: "r".into(), zone: "z".into(), node: "n".into() },
            path: "p".into(),
            capacity_bytes: 500,
        },
        "010172017a016e0170f403",
    );
    check(&DataFolderRow { disk: DiskId([6; 8]), mount_point: "m".into() }, "010606060606060606016d");
    check(&Departure::Draining, "0100");
    check(&Departure::Replaced, "0101");
    check(
        &Heartbeat { at: time(1), count: 300, disks: vec![DiskId([6; 8])] },
        "0101a09c359d9a0000ac02010606060606060606",
    );
    check(
        &volume(VolumeState::Open, Class::Small),
        "0100c80001a09c359d9a00000106060606060606060707070707070707",
    );
    check(
        &volume(VolumeState::Open, Class::Large),
        "0100c80101a09c359d9a00000106060606060606060707070707070707",
    );
    check(
        &volume(VolumeState::Closed { since: time(2) }, Class::Compacted),
        "010102a09c359d9a0000c80201a09c359d9a00000106060606060606060707070707070707",
    );
    check(&ContentRow { touched: time(1) }, "0101a09c359d9a0000");
    check(&ChunkRow::Single(pointer()), "010101010101010101f0a204820105");
}

#[test]
fn rows_of_upkeep_are_as_released() {
    check(&LeaseRow { holder: [9; 8], renewed: time(1) }, "01090909090909090901a09c359d9a0000");
    check(&Stray::Filling, "0100");
    check(&Stray::Doomed, "0101");
    check(
        &DamageRow {
            copies: vec![CopyId([7; 8])],
            searched: Some(time(1)),
            losses: vec![Loss {
                pointer: pointer(),
                row_key: "k".into(),
                object: DamagedObject { account: "a".into(), container: "c".into(), name: "n".into() },
            }],
        },
        "010107070707070707070101a09c359d9a0000010101010101010101f0a204820105016b01610163016e",
    );
    check(&AuditRow::After(VolumeId([1; 8])), "01000101010101010101");
    check(&AuditRow::Finished(time(1)), "010101a09c359d9a0000");
    check(&UnknownFiles(300), "01ac02");
}

#[test]
fn a_chunk_has_one_descriptor_whichever_crate_writes_it() {
    assert_eq!(
        chunk_descriptor(ContentId([3; 16]), 300, 9).bytes(),
        descriptor(Role::Chunk).encode().bytes()
    );
}

#[test]
fn a_list_of_parts_is_as_released() {
    let part = Part {
        number: 300,
        written: time(1),
        size: 500,
        etag: Etag([2; 16]),
        checksum: "c".into(),
        content: ContentId([3; 16]),
        envelope: None,
    };
    assert_eq!(
        hex::encode(PartList::encode(&[part])),
        "00000000000001f4012c0303030303030303030303030303030302020202020202020202020202020202"
    );
}

/// Golden bytes can't show a variant that is added at the end, so these stop compiling instead.
const _: () = {
    let _ = |(VolumeState::Open | VolumeState::Closed { .. })| ();
    let _ = |(Class::Small | Class::Large | Class::Compacted)| ();
    let _ = |(Departure::Draining | Departure::Replaced)| ();
    let _ = |(AuditRow::After(_) | AuditRow::Finished(_))| ();
    let _ = |(v1::Body::None | v1::Body::Record(_) | v1::Body::Chunks)| ();
    let _ = |(v1::Role::Chunk | v1::Role::Object(_) | v1::Role::Retraction | v1::Role::Snapshot { .. })| ();
};

fn time(ticks: u64) -> Timestamp {
    Timestamp::from_ticks(170_000_000_000_000 + ticks)
}

fn pointer() -> Pointer {
    Pointer { volume: VolumeId([1; 8]), offset: 70_000, descriptor_bytes: 130, data_bytes: 5 }
}

fn names() -> (AccountName, ContainerName, ObjectName) {
    (AccountName::new("a").unwrap(), ContainerName::new("c").unwrap(), ObjectName::new("é").unwrap())
}

fn metadata(name: &str) -> Metadata {
    Metadata::from_iter([(name, &b"\xff"[..])])
}

fn properties() -> Properties {
    Properties { user: metadata("u"), system: metadata("s") }
}

fn attributes() -> Attributes {
    let (headers, user, system) = (metadata("h"), metadata("u"), metadata("s"));
    Attributes { content_type: "t".into(), expires: Some(300), headers, user, system }
}

fn whole() -> Whole {
    Whole { size: 900, etag: Etag([4; 16]) }
}

fn object(versioned: bool, body: Body, kind: Kind) -> Object {
    let (etag, content, stored, key) = (Etag([2; 16]), ContentId([3; 16]), Bytes::new(), Bytes::new());
    Object {
        created: time(1),
        modified: time(2),
        versioned,
        size: 500,
        etag,
        content,
        body,
        kind,
        attributes: attributes(),
        origin: None,
        lock: Lock::default(),
        seal: None,
        stored,
        key,
    }
}

fn symlink() -> Kind {
    let (account, container, object) = names();
    Kind::Symlink(Box::new(Symlink {
        account: Some(account),
        container,
        object,
        pinned: Some(whole()),
        manifest_etag: Some(Etag([5; 16])),
    }))
}

fn volume(state: VolumeState, class: Class) -> VolumeRow {
    let copies = vec![CopyRow { disk: DiskId([6; 8]), id: CopyId([7; 8]) }];
    VolumeRow { state, policy: PolicyId(200), class, created: time(1), copies, coding: None }
}

fn descriptor(role: Role<'static>) -> Descriptor<'static> {
    Descriptor { content: ContentId([3; 16]), offset: 300, epoch: 9, role }
}

fn publication() -> Role<'static> {
    let (account, container, name) = names();
    Role::Object(Publication {
        account,
        container,
        name,
        policy: PolicyId(200),
        versioning: Versioning::Enabled,
        written: time(1),
        size: 500,
        etag: Etag([2; 16]),
        kind: Cow::Owned(Kind::Manifest(whole())),
        attributes: Cow::Owned(attributes()),
        origin: None,
        lock: None,
        envelope: None,
        replaces: None,
    })
}

fn lifecycle() -> Lifecycle {
    let filter = Filter {
        prefix: "p".into(),
        tags: vec![("k".into(), "v".into())],
        larger_than_bytes: Some(1),
        smaller_than_bytes: Some(2),
    };
    let full = Rule {
        filter,
        expiration: Some(Expiration::AfterDays(3)),
        removes_lone_markers: true,
        old_versions: Some(OldVersions { days: 4, kept: 5 }),
        upload_days: Some(6),
    };
    let dated = Rule { expiration: Some(Expiration::At(time(1))), ..Rule::default() };
    Lifecycle { rules: vec![full, dated], document: "d".into() }
}

fn container(versioning: Versioning) -> Container {
    let (account, name, _) = names();
    let new = Container::new(account, name, PolicyId(200), time(1));
    Container { versioning, modified: time(2), properties: properties(), ..new }
}
