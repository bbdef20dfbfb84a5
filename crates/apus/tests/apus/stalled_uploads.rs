//! Clients that begin an upload and then send nothing.

use crate::harness::{Launch, md5_hex, noise};
use crate::uploads::peak_memory_bytes;

const UPLOADS: usize = 2000;
const ANNOUNCED_BYTES: usize = 2 << 20;

#[test]
fn two_thousand_stalled_uploads_stay_within_the_budget_and_hold_up_nobody() {
    crate::stalls::allow_many_sockets();
    let node = Launch::serve().env("APUS_HTTP_CLIENT_TIMEOUT", "1h").start();
    let client = node.client();
    client.put("/c").expect(201);

    // Together they send more than the whole process may hold.
    let body = noise(0, ANNOUNCED_BYTES);
    let sent_bytes = |number: usize| [0, 1, 60_000, 300_000, 1_000_000][number % 5];
    let stall = |number| {
        let put = client.put(format!("/c/stalled-{number}")).header("Content-Length", ANNOUNCED_BYTES);
        let mut connection = put.begin().unwrap();
        connection.write(&body[..sent_bytes(number)]).unwrap();
        connection
    };
    let mut stalled: Vec<_> = (0..UPLOADS).map(stall).collect();

    for length in [10, 100_000, 5 << 20] {
        let other = noise(1, length);
        client.put("/c/other").body(&other).expect(201);
        assert!(client.get("/c/other").expect(200).body == other);
    }
    assert_eq!(client.get("/c").expect(200).lines(), ["other"]);

    // Those that made way by giving up their buffers have lost nothing.
    for number in (0..5).chain(UPLOADS - 5..UPLOADS) {
        stalled[number].write(&body[sent_bytes(number)..]).unwrap();
        assert_eq!(stalled[number].response().unwrap().header("Etag"), md5_hex(&body));
        assert!(client.get(format!("/c/stalled-{number}")).expect(200).body == body);
    }
    let peak_mebibytes = peak_memory_bytes(&node) >> 20;
    println!("peak memory: {peak_mebibytes} MiB");
    assert!(peak_mebibytes < 512);
}
