//! Measures a catalog under transactions shaped like those of small objects.
//!
//!     cargo run --release -p apus-catalog --example measure -- embedded|postgres OBJECTS

use std::error::Error;
use std::fs;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use apus_catalog::{Bytes, Catalog, Direction, Embedded, Outcome, Postgres, Range, Transaction};
use apus_test_postgres::{Server, sql};
use futures_util::future::try_join_all;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const CLIENTS: u64 = 256;
const ACCOUNT: Bytes = Bytes::from_static(b"account");
const CONTAINER: Bytes = Bytes::from_static(b"container");
const VOLUME: Bytes = Bytes::from_static(b"volume");
const LIVE: Bytes = Bytes::from_static(b"live");

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(Clone, Copy, Debug)]
enum Operation {
    Put,
    Get,
    Delete,
}

#[tokio::main]
async fn main() -> Result<()> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [kind, objects] if kind == "embedded" => embedded(objects.parse()?).await,
        [kind, objects] if kind == "postgres" => postgres(objects.parse()?).await,
        _ => Err("usage: measure embedded|postgres OBJECTS".into()),
    }
}

async fn embedded(objects: u64) -> Result<()> {
    let dir = tempfile::tempdir()?;
    let catalog: Arc<dyn Catalog> = Arc::new(Embedded::open(dir.path())?);
    let own = || vec![std::process::id().cast_signed()];
    create_parents(&*catalog).await?;
    for tenth in 0..10 {
        run(&catalog, Operation::Put, tenth * objects / 10..(tenth + 1) * objects / 10, own).await?;
        list(&*catalog).await?;
    }
    run(&catalog, Operation::Get, 0..objects.min(50_000), own).await?;
    run(&catalog, Operation::Get, 0..objects.min(50_000), own).await?;
    Command::new("du").arg("-sh").arg(dir.path()).status()?;

    // Closing writes nothing, so this replays what a start after a crash would.
    drop(catalog);
    let started = Instant::now();
    let catalog: Arc<dyn Catalog> = Arc::new(Embedded::open(dir.path())?);
    println!("reopened in {:.2?}", started.elapsed());

    run(&catalog, Operation::Delete, 0..objects.min(1_000_000), own).await?;
    let deleted = Instant::now();
    while list(&*catalog).await? > Duration::from_millis(10) && deleted.elapsed() < Duration::from_secs(120) {
    }
    println!("listing is quick again after {:.1?}", deleted.elapsed());
    let status = fs::read_to_string("/proc/self/status")?;
    println!("{}", status.lines().find(|line| line.starts_with("VmHWM")).unwrap_or_default());
    Ok(())
}

async fn postgres(objects: u64) -> Result<()> {
    let server = Server::start();
    server.configure("fsync = on\nshared_buffers = 1GB\nmax_wal_size = 4GB");
    server.stop();
    server.start_again();
    let catalog: Arc<dyn Catalog> = Arc::new(Postgres::connect(&server.url()).await?);
    create_parents(&*catalog).await?;
    let number = |query| sql(&server.url(), query).parse::<u64>();
    let logged = "SELECT pg_current_wal_lsn() - '0/0'";
    let logged_before = number(logged)?;
    run(&catalog, Operation::Put, 0..objects, || server.processes()).await?;
    let stored = number("SELECT pg_total_relation_size('apus.rows')")?;
    println!(
        "each object: {} bytes stored, {} logged",
        stored / objects,
        (number(logged)? - logged_before) / objects
    );
    list(&*catalog).await?;
    run(&catalog, Operation::Get, 0..objects, || server.processes()).await?;
    run(&catalog, Operation::Delete, 0..objects, || server.processes()).await?;
    for _ in 0..3 {
        list(&*catalog).await?;
    }
    Ok(())
}

async fn create_parents(catalog: &dyn Catalog) -> Result<()> {
    let mut transaction = Transaction::default();
    [ACCOUNT, CONTAINER, VOLUME].into_iter().for_each(|key| transaction.put(key, LIVE));
    Ok(catalog.commit(transaction).await.map(drop)?)
}

/// A key of 40 bytes and a value of 210, both random. The first million keys sort before the rest.
fn object(number: u64) -> (Bytes, Bytes) {
    let mut row = vec![0; 250];
    fastrand::Rng::with_seed(number).fill(&mut row);
    row[..2].copy_from_slice(&[b'o', u8::from(number >= 1_000_000)]);
    let mut row = Bytes::from(row);
    (row.split_to(40), row)
}

async fn perform(catalog: &dyn Catalog, operation: Operation, number: u64) -> apus_catalog::Result<()> {
    let (key, value) = object(number);
    let mut transaction = Transaction::default();
    let sign = match operation {
        Operation::Get => {
            assert_eq!(catalog.get(&[ACCOUNT, CONTAINER, key]).await?[2], Some(value));
            return Ok(());
        }
        Operation::Put => {
            [ACCOUNT, CONTAINER, VOLUME].into_iter().for_each(|key| transaction.check_starts_with(key, LIVE));
            transaction.check(key.clone(), None);
            transaction.put(key, value);
            transaction.raise(Bytes::from_static(b"length"), number.cast_signed());
            1
        }
        Operation::Delete => {
            transaction.check(key.clone(), Some(value));
            transaction.delete(key);
            -1
        }
    };
    [ACCOUNT, CONTAINER, VOLUME].into_iter().for_each(|key| transaction.add(key, [sign, sign * 4096, 0]));
    assert_eq!(catalog.commit(transaction).await?, Outcome::Committed);
    Ok(())
}

async fn run(
    catalog: &Arc<dyn Catalog>,
    operation: Operation,
    numbers: std::ops::Range<u64>,
    processes: impl Fn() -> Vec<i32>,
) -> Result<()> {
    let (started, cpu_before) = (Instant::now(), cpu_seconds(&processes()));
    let clients = (0..CLIENTS).map(|client| {
        let (catalog, numbers) = (catalog.clone(), numbers.clone());
        tokio::spawn(async move {
            for number in numbers.skip(client as usize).step_by(CLIENTS as usize) {
                perform(&*catalog, operation, number).await?;
            }
            apus_catalog::Result::Ok(())
        })
    });
    try_join_all(clients).await?.into_iter().collect::<apus_catalog::Result<()>>()?;
    let count = (numbers.end - numbers.start) as f64;
    let (rate, cpu) =
        (count / started.elapsed().as_secs_f64(), (cpu_seconds(&processes()) - cpu_before) / count);
    println!("{operation:?} {numbers:?}: {rate:.0} a second, {:.1} µs of CPU each", cpu * 1e6);
    Ok(())
}

async fn list(catalog: &dyn Catalog) -> Result<Duration> {
    let started = Instant::now();
    let rows = catalog.scan(Range::prefix(b"o"), Direction::Forward, 1000).await?;
    let took = started.elapsed();
    println!("  the first {} rows: {took:.1?}", rows.len());
    Ok(took)
}

fn cpu_seconds(processes: &[i32]) -> f64 {
    let ticks = processes.iter().filter_map(|pid| {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let user_and_system = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(2);
        user_and_system.map(|ticks| ticks.parse::<f64>().ok()).sum::<Option<f64>>()
    });
    ticks.sum::<f64>() / rustix::param::clock_ticks_per_second() as f64
}
