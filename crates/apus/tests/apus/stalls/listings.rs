//! A download that stalls holds nothing that other requests wait for.

use super::kinds::{Over, stall};
use super::site::{Site, status};
use crate::harness::{Launch, noise};
use crate::memory::empty_files;

#[test]
fn downloads_that_stall_between_two_pages_of_segments_hold_up_no_listing() {
    let site = Site::start(Launch::serve(), false, |node| {
        let client = node.client();
        client.put("/c").expect(201);
        // With short names, all the downloads have memory for a whole page, which ends at the large segment.
        let segments = empty_files((0..13_000).map(|number| format!("p{number:05}")));
        client.put("/c?extract-archive=tar").body(segments).expect(200);
        client.put("/c/p09999").body(noise(0, 4 << 20)).expect(201);
        client.put("/c/p12999").body("end").expect(201);
        client.put("/c/whole").header("X-Object-Manifest", "c/p").expect(201);
    });
    let mut stalled = Vec::new();
    for _ in 0..24 {
        let mut download = stall(&site, Over::Http, &site.head("GET", "/c/whole", ""));
        assert_eq!(status(&mut download), 200);
        stalled.push(download);
    }
    assert_eq!(site.node.client().get("/c?limit=1").expect(200).lines(), ["p00000"]);
}
