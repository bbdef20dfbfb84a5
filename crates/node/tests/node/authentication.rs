use std::sync::atomic::Ordering;
use std::time::Duration;

use apus_node::{ConnectError, Network, Traffic};
use apus_volume::{Batch, Disk, Purpose};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::sleep;

use crate::rig::{DISK, Rig, SECRET, credentials, name};

async fn mismatch(rig: &Rig, secret: &str, tls: bool) -> String {
    let peers = rig.peers(credentials(secret, tls), Traffic::Clients);
    assert!(peers.disk(DISK, "node").delete(name(1)).await.is_err());
    assert_eq!(rig.witness.deletes.load(Ordering::Relaxed), 0);
    match peers.probe("node").await {
        Err(ConnectError::Mismatch(cause)) => cause,
        outcome => panic!("{outcome:?}"),
    }
}

#[tokio::test(start_paused = true)]
async fn a_wrong_secret_or_tls_switch_is_refused_by_name() {
    for tls in [false, true] {
        let rig = Rig::new(tls);
        assert!(mismatch(&rig, "another secret", tls).await.contains("APUS_CLUSTER_SECRET"));
        assert!(mismatch(&rig, SECRET, !tls).await.contains("APUS_CLUSTER_TLS"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_newer_protocol_is_refused_after_the_greeting() {
    let mut stream = Rig::new(false).connect("node").await.unwrap();
    stream.write_all(&[&b"ApuN\x02"[..], &[0; 100]].concat()).await.unwrap();
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer).await.unwrap();
    assert_eq!((&answer[..5], answer.len()), (&b"ApuN\x01"[..], 40));
}

#[tokio::test(start_paused = true)]
async fn the_secret_never_crosses_the_wire_and_with_tls_nor_does_the_data() {
    const DATA: &[u8] = b"what a client uploaded";
    for tls in [false, true] {
        let rig = Rig::new(tls);
        let disk = rig.peers(credentials(SECRET, tls), Traffic::Clients).disk(DISK, "node");
        disk.append(name(1), 0, Batch::copied_from(DATA), Purpose::Client).await.unwrap();
        assert_eq!(disk.read(name(1), 9, 1 << 20).await.unwrap(), vec![9; 1 << 20]);
        let sent = rig.wire.sent.lock().concat();
        let shows = |text: &[u8]| sent.windows(text.len()).any(|window| window == text);
        assert_eq!((shows(SECRET.as_bytes()), shows(DATA)), (false, !tls));
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_with_any_byte_changed_never_reaches_the_disk() {
    // Every byte of the head and its tag, the payload's ends and middle, and the payload's tag.
    for position in (0..80).chain([2000, 4150, 4170, 4190]) {
        let rig = Rig::new(false);
        let disk = rig.disk(Traffic::Clients);
        disk.create(name(1)).await.unwrap();
        *rig.wire.meddler.lock() = Some(Box::new(move |bytes| {
            if bytes.len() > 4096 {
                bytes[position] ^= 1;
            }
        }));
        let outcome = disk.append(name(1), 0, Batch::copied_from(b"data"), Purpose::Client).await;
        assert!(outcome.is_err(), "byte {position}");
        assert_eq!(rig.witness.appended_bytes.load(Ordering::Relaxed), 0, "byte {position}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_replayed_request_or_connection_does_nothing() {
    let rig = Rig::new(false);
    let disk = rig.disk(Traffic::Clients);
    disk.delete(name(1)).await.unwrap();
    let recordings = rig.wire.sent.lock().clone();
    for recording in recordings {
        let mut stream = rig.connect("node").await.unwrap();
        stream.write_all(&recording).await.unwrap();
        stream.read_to_end(&mut Vec::new()).await.unwrap();
    }
    assert_eq!(rig.witness.deletes.load(Ordering::Relaxed), 1);

    *rig.wire.meddler.lock() = Some(Box::new(|bytes| bytes.extend_from_within(..)));
    let _ = disk.delete(name(2)).await;
    sleep(Duration::from_millis(100)).await;
    assert!(rig.witness.deletes.load(Ordering::Relaxed) <= 2);
}
