//! The brief run, which needs no instrumented build and is the same every time.

use std::path::Path;
use std::sync::Mutex;

use fastrand::Rng;

use crate::Target;

const AWKWARD: [&[u8]; 12] = [
    b"18446744073709551615",
    b"-1",
    b"0",
    b"\r\n",
    b"%00",
    b"%ff",
    b"\xff",
    "é".as_bytes(),
    b"\"",
    b"/",
    b",",
    b"1e999",
];

static RUNNING: Mutex<Vec<u8>> = Mutex::new(Vec::new());

pub fn run_briefly(&(name, run, inputs): &Target) {
    // The hook also hears of panics in tasks, which a runtime would swallow.
    std::panic::set_hook(Box::new(move |panic| {
        eprintln!("fuzz target {name} {panic}\non the input \"{}\"", RUNNING.lock().unwrap().escape_ascii());
        std::process::exit(1);
    }));
    let (samples, mut random) = (samples(name), Rng::with_seed(0));
    let mutants = std::iter::repeat_with(|| mutant(&samples, &mut random)).take(inputs);
    for input in samples.iter().cloned().chain(mutants) {
        RUNNING.lock().unwrap().clone_from(&input);
        run(&input);
    }
    println!("fuzz target {name}: {} inputs", samples.len() + inputs);
}

/// A line of `====` parts the samples, and their own lines end in CRLF. Binary targets need none.
fn samples(name: &str) -> Vec<Vec<u8>> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("samples/{name}.txt"));
    if !path.exists() {
        return Vec::new();
    }
    let text = std::fs::read_to_string(path).unwrap();
    text.trim_end().split("\n====\n").map(|sample| sample.replace('\n', "\r\n").into()).collect()
}

fn mutant(samples: &[Vec<u8>], random: &mut Rng) -> Vec<u8> {
    let Some(mut input) = random.choice(samples).cloned() else {
        // Small numbers are the likeliest to mean something.
        return (0..random.usize(..48)).map(|_| random.u8(..) >> random.u8(..8)).collect();
    };
    for _ in 0..random.usize(1..=3) {
        let start = random.usize(..=input.len());
        let end = input.len().min(start + random.usize(..4));
        let other = random.choice(samples).unwrap();
        let piece = match random.u8(..4) {
            0 => Vec::new(),
            1 => vec![random.u8(..)],
            2 => random.choice(AWKWARD).unwrap().to_vec(),
            _ => other.iter().copied().skip(random.usize(..=other.len())).take(random.usize(..24)).collect(),
        };
        input.splice(start..end, piece);
    }
    input
}
