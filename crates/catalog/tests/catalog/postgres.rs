//! What is particular to the catalog in PostgreSQL: addresses, outages and failovers.

use std::path::Path;
use std::process::Command;

use apus_catalog::{Catalog, Embedded, Entry, Error, Export, Outcome, Postgres};
use apus_test_postgres::{Server, sql};
use futures_util::future::join_all;
use futures_util::stream;

use crate::steps::{attempt, bytes, commit, counter, entries, eventually, get, keys, put};
use crate::subject::SERVER;

async fn refusal(url: &str) -> String {
    match Postgres::connect(url).await {
        Err(Error::Unusable(message)) => message,
        other => panic!("expected a refusal, got {:?}", other.err()),
    }
}

async fn recovers(catalog: &Postgres) {
    let write = async || attempt(catalog, |t| t.put(bytes("probe"), bytes(""))).await.is_ok();
    eventually("the catalog takes commits again", write).await;
}

#[tokio::test]
async fn a_wrong_url_is_explained_and_its_password_never_shown() {
    let good = SERVER.url();
    let place = good.split_once('@').unwrap().1;
    for (url, explanation) in [
        (format!("postgres://apus:s3cret@{place}"), "password authentication failed"),
        (format!("postgres://apus:a@s3cret@{place}"), "%40"),
        (format!("postgres://{place}?password=a@s3cret"), "%40"),
        (format!("postgres://apus:s3cret@{place}?sslmod=require"), "unknown option `sslmod`"),
        (format!("postgres://apus:s3cret@{place}?sslmode=yes"), "sslmode must be"),
        (format!("postgres://apus:s3cret@{place}?sslrootcert=/missing.pem"), "can't read /missing.pem"),
        (format!("postgres://apus:s3cret@{place}?target_session_attrs=standby"), "only the primary"),
        (format!("postgres://apus:s3cret@{place}?gssencmode=require"), "no GSSAPI"),
        (format!("postgres://apus@{place}?passfile=/missing"), "can't read the passfile /missing"),
        (format!("mysql://apus:s3cret@{place}"), "postgres://"),
        ("postgres://apus:s3cret@/apus".into(), "no host"),
        ("postgres://apus:s3cret".into(), "port"),
        (format!("{good}_missing"), "\"postgres_missing\" does not exist"),
    ] {
        let message = refusal(&url).await;
        assert!(message.contains(explanation) && !message.contains("s3cret"), "{message}");
    }
}

#[tokio::test]
async fn a_newer_format_is_refused_by_name() {
    let url = SERVER.new_database();
    drop(Postgres::connect(&url).await.unwrap());
    sql(&url, "UPDATE apus.catalog SET format = 7");
    assert!(refusal(&url).await.contains("format 7"));
}

#[tokio::test]
async fn commits_are_synchronous_whatever_the_url_or_the_server_says() {
    let url = SERVER.new_database();
    let catalog = Postgres::connect(&format!("{url}?options=-c%20synchronous_commit%3Doff")).await.unwrap();
    sql(&url, "ALTER TABLE apus.rows ADD mode text DEFAULT current_setting('synchronous_commit')");
    put(&catalog, "a", "1").await;
    assert_eq!(sql(&url, "SELECT mode FROM apus.rows"), "on");
}

#[tokio::test]
async fn a_restarted_writer_reuses_a_slot() {
    let url = SERVER.new_database();
    let sessions = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'apus'";
    for round in 1..=3 {
        let catalog = Postgres::connect(&url).await.unwrap();
        commit(&catalog, |t| t.add(bytes("n"), [1, 0, 0])).await;
        assert_eq!(counter(&catalog, "n").await, [round, 0, 0]);
        drop(catalog);
        eventually("its connections close", async || sql(&url, sessions) == "0").await;
    }
    assert_eq!(sql(&url, "SELECT count(*) FROM apus.counters"), "1");
}

#[tokio::test]
async fn an_embedded_catalog_moves_in_whole_or_not_at_all() {
    let dir = tempfile::tempdir().unwrap();
    let (source, target) =
        (Embedded::open(dir.path()).unwrap(), Postgres::connect(&SERVER.new_database()).await.unwrap());
    let pages = [Ok(vec![Entry::Row { key: bytes("a"), value: bytes("1") }]), Err(Error::Full)];
    target.import(Export::new(1, stream::iter(pages))).await.unwrap_err();
    assert!(keys(&target, "").await.is_empty());

    for n in 1..=20 {
        commit(&source, |t| {
            t.put(bytes([n, 0, 255]), bytes([n]));
            t.add(bytes([n % 3 + 1]), [1, i64::from(n), 0]);
        })
        .await;
    }
    target.import(source.export().await.unwrap()).await.unwrap();
    assert_eq!(entries(target.export().await.unwrap()).await, entries(source.export().await.unwrap()).await);
    assert_eq!(target.epoch(), source.epoch());
}

#[tokio::test]
async fn a_catalog_that_vanishes_is_not_created_afresh() {
    let url = SERVER.new_database();
    let catalog = Postgres::connect(&url).await.unwrap();
    sql(&url, "DROP SCHEMA apus CASCADE");
    let refuses = async || matches!(catalog.get(&[]).await, Err(Error::Unusable(why)) if why.contains("no longer holds"));
    eventually("it says that the catalog is gone", refuses).await;
    assert_eq!(sql(&url, "SELECT to_regnamespace('apus') IS NULL"), "t");
}

#[tokio::test]
async fn calls_fail_while_the_server_is_down_or_frozen_and_then_resume() {
    let server = Server::start();
    let catalog = Postgres::connect(&server.url()).await.unwrap();
    put(&catalog, "a", "1").await;

    server.stop();
    assert!(matches!(catalog.get(&[bytes("a")]).await, Err(Error::Unavailable(_))));
    assert!(matches!(Postgres::connect(&server.url()).await, Err(Error::Unavailable(_))));
    server.start_again();
    recovers(&catalog).await;

    server.freeze();
    let (write, read) = tokio::join!(attempt(&catalog, |t| t.put(bytes("b"), bytes("2"))), async {
        catalog.get(&[bytes("a")]).await
    });
    assert!(matches!(write, Err(Error::UnknownOutcome(_))), "{write:?}");
    assert!(matches!(read, Err(Error::Unavailable(_))), "{read:?}");
    let unsent = attempt(&catalog, |t| t.put(bytes("c"), bytes("3"))).await;
    assert!(matches!(unsent, Err(Error::Unavailable(_))), "{unsent:?}");
    server.thaw();
    recovers(&catalog).await;
    assert_eq!((get(&catalog, "a").await, get(&catalog, "c").await), (Some(bytes("1")), None));
    assert_eq!(catalog.rollback(), None);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_commit_that_no_synchronous_standby_confirms_is_never_acknowledged() {
    let server = Server::start();
    let url = server.url();
    drop(Postgres::connect(&url).await.unwrap());
    server.configure("synchronous_standby_names = 'away'");
    server.stop();
    server.start_again();
    let catalog = Postgres::connect(&url).await.unwrap();
    let write = async |key| attempt(&catalog, |t| t.put(bytes(key), bytes(""))).await;
    let cancel = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";

    assert!(matches!(write("late").await, Err(Error::UnknownOutcome(_))));
    assert!(matches!(write("unsent").await, Err(Error::Unavailable(_))));
    assert_eq!(get(&catalog, "late").await, None);

    let other = Postgres::connect(&url).await.unwrap();
    let both_wait =
        async || sql(&url, "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'") == "2";
    let (cancelled, _) = tokio::join!(attempt(&other, |t| t.put(bytes("cancelled"), bytes(""))), async {
        eventually("both commits wait for the standby", both_wait).await;
        sql(&url, cancel)
    });
    assert!(matches!(cancelled, Err(Error::UnknownOutcome(_))), "{cancelled:?}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_failover_is_followed_and_what_it_lost_is_noticed_by_every_process() {
    let primary = Server::start();
    put(&Postgres::connect(&primary.url()).await.unwrap(), "kept", "1").await;
    let standby = primary.start_standby();
    let url = primary.url_of(&[&standby, &primary], "postgres");
    let catalog = Postgres::connect(&url).await.unwrap();
    standby.stop();
    for _ in 0..50 {
        put(&catalog, "lost", "1").await;
    }
    let reached = catalog.epoch();
    primary.stop();
    standby.start_again();
    standby.promote();

    recovers(&catalog).await;
    assert_eq!((get(&catalog, "kept").await, get(&catalog, "lost").await), (Some(bytes("1")), None));
    assert_eq!(catalog.rollback().map(|rollback| (rollback.kept, rollback.reached)), Some((1, reached)));
    assert!(catalog.epoch() < reached);

    let newcomer = Postgres::connect(&url).await.unwrap();
    assert_eq!(newcomer.rollback(), catalog.rollback());
    newcomer.acknowledge_rollback().await.unwrap();
    assert_eq!((newcomer.rollback(), newcomer.epoch()), (None, reached));
    eventually("the other process hears of it", async || catalog.rollback().is_none()).await;
}

/// Writes NAME.pem and NAME.key, signed by the certificate `issuer` or else by itself.
fn certify(dir: &Path, name: &str, issuer: Option<&str>) -> String {
    let mut openssl = Command::new("openssl");
    let options = format!(
        "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name} \
         -addext subjectAltName=DNS:localhost -out {name}.pem -keyout {name}.key"
    );
    openssl.current_dir(dir).args(options.split_whitespace());
    if let Some(issuer) = issuer {
        openssl.args(
            format!("-addext basicConstraints=CA:FALSE -CA {issuer}.pem -CAkey {issuer}.key").split(' '),
        );
    }
    assert!(openssl.output().unwrap().status.success());
    dir.join(format!("{name}.pem")).display().to_string()
}

#[tokio::test]
async fn tls_is_as_strict_as_sslmode_says() {
    let (server, dir) = (Server::start(), tempfile::tempdir().unwrap());
    let by_address = server.url();
    let by_name = by_address.replace("127.0.0.1", "localhost");
    let plain = Postgres::connect(&format!("{by_name}?sslmode=require")).await.err().unwrap();
    assert!(plain.to_string().contains("does not support TLS"), "{plain}");

    let (authority, stranger) =
        (certify(dir.path(), "authority", None), certify(dir.path(), "stranger", None));
    let own = certify(dir.path(), "server", Some("authority"));
    for (setting, name) in [("ssl_cert_file", "server.pem"), ("ssl_key_file", "server.key")] {
        let file = server.write_file(name, &std::fs::read(dir.path().join(name)).unwrap());
        server.configure(&format!("ssl = on\n{setting} = '{}'", file.display()));
    }
    server.stop();
    server.start_again();
    let from_windows = dir.path().join("windows.pem").display().to_string();
    let text = std::fs::read_to_string(&authority).unwrap();
    std::fs::write(&from_windows, format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"))).unwrap();

    for (number, (url, encrypted)) in [
        (format!("{by_address}?sslmode=disable"), Some("f")),
        (format!("{by_address}?"), Some("t")),
        (format!("{by_address}?sslmode=allow"), Some("t")),
        (format!("{by_address}?sslmode=require"), Some("t")),
        (format!("{by_address}?sslrootcert={stranger}"), None),
        (format!("{by_address}?sslmode=require&sslrootcert={stranger}"), None),
        (format!("{by_address}?sslmode=verify-ca&sslrootcert={authority}"), Some("t")),
        (format!("{by_address}?sslmode=verify-ca&sslrootcert={own}"), Some("t")),
        (format!("{by_address}?sslmode=verify-full&sslrootcert={authority}"), None),
        (format!("{by_name}?sslmode=verify-full&sslrootcert={from_windows}"), Some("t")),
        (format!("{by_name}?sslmode=verify-full&sslrootcert={stranger}"), None),
        (format!("{by_name}?sslmode=verify-full"), None),
    ]
    .into_iter()
    .enumerate()
    {
        let url = format!("{url}&application_name=case{number}");
        let Some(encrypted) = encrypted else {
            assert!(refusal(&url).await.contains("certificate"), "case {number}");
            continue;
        };
        let catalog = Postgres::connect(&url).await.unwrap();
        assert_eq!(attempt(&catalog, |_| {}).await.unwrap(), Outcome::Committed);
        let query = "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)";
        assert_eq!(sql(&by_address, &format!("{query} WHERE application_name = 'case{number}'")), encrypted);
    }
}

#[tokio::test]
async fn libpqs_options_are_taken_and_its_password_file_is_read() {
    let (url, dir) = (SERVER.new_database(), tempfile::tempdir().unwrap());
    let (credentials, place) = url.split_once('@').unwrap();
    let (password, file) = (credentials.rsplit(':').next().unwrap(), dir.path().join("pgpass"));
    let lines = format!(
        "# ours\r\nother:*:*:*:no\r\n*:*:*:other:no\r\n127.0.0.1:*:*:apus:\\{password}\r\n*:*:*:*:no"
    );
    std::fs::write(&file, lines).unwrap();
    let options = "target_session_attrs=primary&keepalives=1&keepalives_count=3&gssencmode=disable";
    let url = format!("postgres://apus@{place}?{options}&passfile={}", file.display());
    put(&Postgres::connect(&url).await.unwrap(), "a", "1").await;
}

/// As the recipe in PostgreSQL's manual does, with no extension. Before OpenSSL 3.2 that is version 1.
fn certify_plainly(dir: &Path, name: &str, common_name: &str, issuer: &str) {
    for options in [
        format!(
            "req -new -nodes -newkey rsa:2048 -subj /CN={common_name} -out {name}.csr -keyout {name}.key"
        ),
        format!(
            "x509 -req -in {name}.csr -CA {issuer}.pem -CAkey {issuer}.key -set_serial 7 -out {name}.pem"
        ),
    ] {
        let made = Command::new("openssl").current_dir(dir).args(options.split(' ')).output().unwrap();
        assert!(made.status.success(), "{made:?}");
    }
}

#[tokio::test]
async fn old_forms_of_certificate_and_a_server_that_refuses_tls_are_judged_as_libpq_does() {
    let (server, dir) = (Server::start(), tempfile::tempdir().unwrap());
    let by_address = server.url();
    let by_name = by_address.replace("127.0.0.1", "localhost");
    let [root, stranger] = ["root", "stranger"].map(|name| certify(dir.path(), name, None));
    let openssl = |options: &str| {
        let options = format!("req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 {options}");
        let made = Command::new("openssl").current_dir(dir.path()).args(options.split(' ')).output().unwrap();
        assert!(made.status.success(), "{made:?}");
    };
    openssl("-subj /CN=middle -CA root.pem -CAkey root.key -out middle.pem -keyout middle.key");
    openssl(
        "-subj /CN=localhost -CA root.pem -CAkey root.key -addext basicConstraints=CA:FALSE \
         -out named.pem -keyout named.key",
    );
    certify_plainly(dir.path(), "old", "localhost", "middle");
    certify_plainly(dir.path(), "forged", "localhost", "named");
    certify_plainly(dir.path(), "client", "apus", "root");
    let client = format!("sslcert={0}/client.pem&sslkey={0}/client.key", dir.path().display());
    let read = |name: &str| std::fs::read(dir.path().join(name)).unwrap();

    for (name, issuer, protocol, kind, is_sound) in [
        ("old", "middle", "TLSv1.3", "host", true),
        ("old", "middle", "TLSv1.2", "hostssl", true),
        ("named", "root", "TLSv1.3", "host", true),
        ("forged", "named", "TLSv1.3", "host", false),
        ("old", "middle", "TLSv1.3", "hostnossl", false),
    ] {
        let chain = [read(&format!("{name}.pem")), read(&format!("{issuer}.pem"))].concat();
        for (setting, contents) in [
            ("ssl_cert_file", chain),
            ("ssl_key_file", read(&format!("{name}.key"))),
            ("hba_file", format!("{kind} all all 127.0.0.1/32 password\n").into_bytes()),
        ] {
            server.configure(&format!("{setting} = '{}'", server.write_file(setting, &contents).display()));
        }
        server.configure(&format!("ssl = on\nssl_max_protocol_version = '{protocol}'"));
        server.stop();
        server.start_again();
        for (url, connects) in [
            (format!("{by_address}?sslmode=prefer"), true),
            (format!("{by_address}?sslmode=allow"), true),
            (format!("{by_address}?sslmode=require&{client}"), kind != "hostnossl"),
            (format!("{by_address}?sslmode=verify-ca&sslrootcert={root}"), is_sound),
            (format!("{by_name}?sslmode=verify-full&sslrootcert={root}"), is_sound),
            (format!("{by_address}?sslmode=verify-full&sslrootcert={root}"), false),
            (format!("{by_name}?sslmode=verify-ca&sslrootcert={stranger}"), false),
        ] {
            let failure = Postgres::connect(&url).await.err();
            assert_eq!(failure.is_none(), connects, "{name}, {protocol}, {kind}, {url}: {failure:?}");
        }
    }
}

#[tokio::test]
async fn the_certificates_are_replaced_under_a_running_catalog() {
    let (server, dir) = (Server::start(), tempfile::tempdir().unwrap());
    let issue = || {
        let authority = certify(dir.path(), "authority", None);
        certify(dir.path(), "server", Some("authority"));
        for (setting, name) in [("ssl_cert_file", "server.pem"), ("ssl_key_file", "server.key")] {
            let file = server.write_file(name, &std::fs::read(dir.path().join(name)).unwrap());
            server.configure(&format!("ssl = on\n{setting} = '{}'", file.display()));
        }
        server.stop();
        server.start_again();
        authority
    };
    let url = format!("{}?sslmode=verify-ca&sslrootcert={}", server.url(), issue());
    let catalog = Postgres::connect(&url).await.unwrap();
    put(&catalog, "a", "1").await;
    issue();
    recovers(&catalog).await;
    assert_eq!(get(&catalog, "a").await, Some(bytes("1")));
}

#[tokio::test]
async fn folding_counters_while_writers_add_to_them_changes_no_sum_and_leaves_one_row() {
    const ROUNDS: i64 = 100;
    let url = SERVER.new_database();
    let connect = async || Postgres::connect(&url).await.unwrap();
    let (one, other, folder) = (connect().await, connect().await, connect().await);
    let counters = [bytes("sum"), bytes("most")];
    let write = async |catalog: &Postgres| {
        for round in 1..=ROUNDS {
            commit(catalog, |t| {
                t.add(bytes("sum"), [1, 2, -3]);
                t.raise(bytes("most"), round);
            })
            .await;
        }
    };
    let fold = async {
        loop {
            folder.fold_counters(&counters).await.unwrap();
        }
    };
    tokio::select! {
        _ = futures_util::future::join(write(&one), write(&other)) => {}
        () = fold => {}
    }
    folder.fold_counters(&counters).await.unwrap();
    assert_eq!(
        one.counters(&counters).await.unwrap(),
        [[2 * ROUNDS, 4 * ROUNDS, -6 * ROUNDS], [ROUNDS, 0, 0]]
    );
    assert_eq!(sql(&url, "SELECT count(*) FROM apus.counters"), "2");
}

#[tokio::test]
async fn a_backlog_is_shared_among_further_connections_and_the_process_is_listed_once() {
    let server = Server::start();
    let catalog = Postgres::connect(&server.url()).await.unwrap();
    let mut committed = 0;
    let is_shared = async || {
        let racers = (0..4000).map(|racer| {
            attempt(&catalog, move |t| {
                let key = bytes(format!("{committed}-{}", racer % 2000));
                t.check(key.clone(), None);
                t.put(key, bytes("row"));
                t.add(bytes("rows"), [1, 0, 0]);
            })
        });
        let outcomes = join_all(racers).await;
        assert_eq!(
            outcomes.into_iter().filter(|it| *it.as_ref().unwrap() == Outcome::Committed).count(),
            2000
        );
        committed += 2000;
        let (client, connection) =
            tokio_postgres::connect(&server.url(), tokio_postgres::NoTls).await.unwrap();
        tokio::spawn(connection);
        client.query_one_scalar::<i64, _>("SELECT count(*) FROM apus.slots", &[]).await.unwrap() == 4
    };
    eventually("four writers have committed", is_shared).await;
    assert_eq!(counter(&catalog, "rows").await[0], committed);
    assert_eq!((catalog.processes().await.unwrap().len(), catalog.rollback()), (1, None));
}
