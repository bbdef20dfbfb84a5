//! When connections run out.

use std::io::Read;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, sleep};
use std::time::Duration;

use super::kinds::{Kind, Over, fill, headers, stall};
use super::site::{Site, Stream, send, status};
use crate::harness::{Launch, eventually, noise};

const PLACES: usize = 8;
const BEAT: Duration = Duration::from_millis(100);
/// 15 KB/s.
const STEADY_BYTES_PER_BEAT: usize = 1500;

fn small_site(is_secure: bool) -> Site {
    Site::start(Launch::serve().env("APUS_HTTP_MAX_CONNECTIONS", PLACES.to_string()), is_secure, fill)
}

/// Runs `work` while `each_beat` is called ten times a second.
fn beside<T>(mut each_beat: impl FnMut() + Send, work: impl FnOnce() -> T) -> T {
    struct SetOnDrop<'a>(&'a AtomicBool);
    impl Drop for SetOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Relaxed) {
                each_beat();
                sleep(BEAT);
            }
        });
        let _done = SetOnDrop(&is_done);
        work()
    })
}

fn send_a_byte(stream: &mut Box<dyn Stream>) {
    let _ = send(stream, b"a");
}

fn read_a_byte(stream: &mut Box<dyn Stream>) {
    let _ = stream.read(&mut [0]);
}

#[test]
fn clients_that_trickle_at_any_stage_make_way_for_others() {
    let check = |over, bytes: &dyn Fn(&Site) -> Vec<u8>, trickle: fn(&mut Box<dyn Stream>)| {
        let site = small_site(over != Over::Http);
        let mut tricklers = Vec::from_iter((0..PLACES).map(|_| stall(&site, over, &bytes(&site))));
        beside(|| tricklers.iter_mut().for_each(trickle), || site.serves_others());
    };
    thread::scope(|scope| {
        for over in [Over::Http, Over::Https] {
            let body = |site: &Site| site.head("PUT", "/c/o", "Content-Length: 1000000\r\n");
            let refused =
                |_: &Site| b"PUT /v1/AUTH_test/c/o HTTP/1.1\r\nContent-Length: 1000000\r\n\r\n".into();
            let odd_head = |_: &Site| "GET /healthcheck HTTP/1.1\r\nX-é: ".into();
            scope.spawn(move || check(over, &body, send_a_byte));
            scope.spawn(move || check(over, &refused, send_a_byte));
            scope.spawn(move || check(over, &odd_head, send_a_byte));
            scope.spawn(move || check(over, &Kind::named("download").bytes, read_a_byte));
        }
        scope.spawn(|| check(Over::RawHttps, &|_| vec![22, 3, 1, 40, 0], send_a_byte));
    });
}

#[test]
fn a_steady_slow_upload_and_download_outlast_a_stream_of_tricklers() {
    let site = small_site(false);
    let (uploaded, downloaded) = (noise(1, 1 << 20), noise(0, 8 << 20));
    let mut upload = site.send(&site.head("PUT", "/c/o", &format!("Content-Length: {}\r\n", uploaded.len())));
    let mut download = site.send(&site.head("GET", "/c/large", ""));
    assert_eq!(status(&mut download), 200);

    let (mut unsent, mut received) = (&uploaded[..], Vec::new());
    let go_on = || {
        send(&mut upload, unsent.split_off(..STEADY_BYTES_PER_BEAT).unwrap_or_default()).unwrap();
        (&mut download).take(STEADY_BYTES_PER_BEAT as u64).read_to_end(&mut received).unwrap();
    };
    // They go in rounds of two seconds, which outlast any credit that the steady ones began with.
    let head = site.head("PUT", "/c/trickled", "Content-Length: 1000000\r\n");
    let mut tricklers = Vec::from_iter((0..7 * (PLACES - 2)).map(|_| stall(&site, Over::Http, &head)));
    beside(go_on, || beside(|| tricklers.iter_mut().for_each(send_a_byte), || site.serves_others()));

    send(&mut upload, unsent).unwrap();
    assert_eq!(status(&mut upload), 201);
    (&mut download).take((downloaded.len() - received.len()) as u64).read_to_end(&mut received).unwrap();
    assert!(received == downloaded);
}

#[test]
fn a_steady_slow_download_is_not_taken_for_a_stalled_one() {
    let node = Launch::serve().env("APUS_HTTP_CLIENT_TIMEOUT", "5s").start();
    fill(&node);
    let site = Site::plain(node);
    // A small buffer stands for a slow network, on which data is taken as steadily as it is read.
    let mut download = site.tcp(Some(8192));
    send(&mut download, &site.head("GET", "/c/large", "")).unwrap();
    assert_eq!(status(&mut download), 200);
    let mut received = vec![0; 8 << 20];
    let (slow, rest) = received.split_at_mut(80 * STEADY_BYTES_PER_BEAT);
    for piece in slow.chunks_mut(STEADY_BYTES_PER_BEAT) {
        download.read_exact(piece).unwrap();
        sleep(BEAT);
    }
    download.read_exact(rest).unwrap();
    assert!(received == noise(0, 8 << 20));
}

#[test]
fn a_large_head_gets_its_turn_among_stalled_ones() {
    let site = Site::start(Launch::serve(), false, fill);
    let unfinished = (Kind::named("large head").bytes)(&site);
    let _stalled = Vec::from_iter((0..600).map(|_| stall(&site, Over::Http, &unfinished)));
    assert_eq!(status(&mut site.send(&[&unfinished[..], b"\r\n"].concat())), 200);
}

#[test]
fn a_request_with_many_headers_gets_its_turn_among_stalled_ones() {
    crate::stalls::allow_many_sockets();
    let site = Site::start(Launch::serve(), false, fill);
    let headers = headers(60, 20);
    let upload = site.head("PUT", "/c/o", &format!("Content-Length: 10\r\n{headers}"));
    let _stalled = Vec::from_iter((0..1100).map(|_| stall(&site, Over::Http, &upload)));
    let answer = eventually("one makes way", || {
        Some(status(&mut site.send(&site.head("HEAD", "/c", &headers)))).filter(|status| *status != 503)
    });
    assert_eq!(answer, 204);
}
