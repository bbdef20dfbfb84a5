use std::sync::Arc;
use std::time::Duration;

use apus_node::{Peers, Server, Tcp, Traffic};
use apus_volume::fs::RealFs;
use apus_volume::{Batch, ClusterId, CopyFile, Disk, DiskId, Error, Folder, Label, Level, Purpose};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::rig::{COPIES_LISTED, DISK, DISK_TIMEOUT, Rig, SECRET, credentials, name};

#[tokio::test]
async fn a_remote_disk_behaves_as_the_local_one_over_tcp() {
    for tls in [false, true] {
        let scratch = tempfile::tempdir().unwrap();
        let folder = Folder::claim(Arc::new(RealFs), scratch.path().into()).await.unwrap();
        let label = Label { cluster: ClusterId([1; 16]), disk: DISK, epoch: 0 };
        let server = Server::new(credentials(SECRET, tls), DISK_TIMEOUT);
        server.add_disk(Arc::new(folder.into_disk(label).await.unwrap()));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let serving = tokio::spawn(server.listen(listener));
        let peers = Peers::new(Arc::new(Tcp), credentials(SECRET, tls), Traffic::Clients);
        let disk = peers.disk(DISK, &address);

        let data: Vec<u8> = (0..1 << 20).map(|index| (index % 251) as u8).collect();
        disk.create(name(1)).await.unwrap();
        disk.append(name(1), 0, Batch::copied_from(&data), Purpose::Client).await.unwrap();
        disk.seal(name(1)).await.unwrap();
        assert!(disk.append(name(1), 1 << 20, Batch::copied_from(b"late"), Purpose::Client).await.is_err());
        assert_eq!(disk.read(name(1), 0, data.len()).await.unwrap(), data);
        assert_eq!(disk.read(name(1), 5, 3).await.unwrap(), [5, 6, 7]);
        assert!(matches!(disk.read(name(1), 1 << 20, 1).await, Err(Error::Missing)));
        assert!(disk.read(name(1), 0, 1 << 30).await.unwrap_err().to_string().contains("at most"));
        assert_eq!(disk.list().await.unwrap(), [CopyFile { name: name(1), bytes: 1 << 20 }]);
        assert!(disk.space().await.unwrap().capacity_bytes > 0);
        assert_eq!(disk.levels().await.unwrap().label, Level::ONE);
        disk.raise_level(Level::TWO).await.unwrap();
        disk.stamp(5).await.unwrap();
        let levels = disk.levels().await.unwrap();
        assert_eq!((levels.label, levels.process), (Level::TWO, Level::NEWEST));
        disk.delete(name(1)).await.unwrap();
        assert!(matches!(disk.read(name(1), 0, 1).await, Err(Error::Missing)));

        // An absent disk says nothing of whether a copy exists.
        let absent = peers.disk(DiskId([8; 8]), &address);
        assert!(matches!(absent.read(name(1), 0, 1).await, Err(Error::Failed(_))));
        serving.abort();
    }
}

#[tokio::test(start_paused = true)]
async fn many_requests_share_a_few_connections_and_each_gets_its_own_answer() {
    let rig = Rig::new(false);
    let disk = rig.disk(Traffic::Clients);
    for _ in 0..2 {
        let mut requests = JoinSet::new();
        for number in 0..400 {
            let (disk, length) = (disk.clone(), if number % 50 == 0 { 300 << 10 } else { number as usize });
            requests.spawn(async move {
                let bytes = disk.read(name(1), number, length).await.unwrap();
                assert_eq!(bytes, vec![number as u8; length]);
                disk.append(name(1), 0, Batch::copied_from(&bytes), Purpose::Client).await.unwrap();
            });
        }
        requests.join_all().await;
        tokio::time::sleep(Duration::from_mins(1)).await;
    }
    assert_eq!(rig.wire.sent.lock().len(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_listing_longer_than_a_page_comes_whole() {
    let files = Rig::new(false).disk(Traffic::Clients).list().await.unwrap();
    assert!(files.iter().map(|file| file.bytes).eq(0..COPIES_LISTED));
}
