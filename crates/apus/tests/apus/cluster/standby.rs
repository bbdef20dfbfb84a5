//! A cluster whose PostgreSQL has lost its synchronous standby.

use apus_test_postgres::sql;

use crate::harness::{Cluster, eventually};

#[test]
fn a_write_that_the_standby_lacks_is_neither_acknowledged_nor_shown() {
    for is_restarted in [false, true] {
        let mut cluster = Cluster::empty(&[]);
        let url = cluster.postgres.url();
        sql(&url, "ALTER ROLE apus SET client_min_messages = error");
        let standby = cluster.postgres.start_synchronous_standby();
        cluster.proxies.push(cluster.proxy().start());
        let client = cluster.client(0);
        client.put("/before").expect(201);
        standby.stop();

        let status = std::thread::scope(|scope| {
            let put = scope.spawn(|| client.put("/doubtful").send().status);
            let waiting = |what| {
                sql(&url, &format!("SELECT {what} FROM pg_stat_activity WHERE wait_event = 'SyncRep'"))
            };
            eventually("the commit waits", || (waiting("count(*)") == "1").then_some(()));
            if is_restarted {
                cluster.postgres.stop();
                cluster.postgres.start_again();
            } else {
                waiting("pg_cancel_backend(pid)");
            }
            put.join().unwrap()
        });
        assert_eq!(status, 503);
        eventually("the log names the cause", || {
            client.head("/doubtful").expect(503);
            cluster.proxies[0].output().contains("standby confirms nothing").then_some(())
        });
        standby.start_again();
        eventually("reads resume", || (client.head("/before").send().status == 204).then_some(()));
    }
}
