//! Whether one process keeps many slow disks busy. Time is simulated, so the answer is the same on any machine.

use std::sync::Arc;
use std::time::Duration;

use apus_blobs::Blobs;
use apus_store::{Length, PolicyId, Result, Settings};
use apus_volume::{Batch, CopyFile, CopyName, Disk, DiskId, Purpose, Space};
use async_trait::async_trait;
use bytes::Bytes;
use futures_util::future::join_all;
use futures_util::stream;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use crate::blobs::{NoDigest, Unasked};
use crate::world::Node;

const FLUSH: Duration = Duration::from_millis(8);
const BYTES_PER_SECOND: f64 = 150e6;
const RUN: Duration = Duration::from_secs(2);

/// Does one append at a time, and keeps none of its bytes.
struct Slow {
    disk: Arc<dyn Disk>,
    busy: Mutex<Duration>,
}

#[async_trait]
impl Disk for Slow {
    fn id(&self) -> DiskId {
        self.disk.id()
    }

    async fn create(&self, name: CopyName) -> apus_volume::Result<()> {
        self.disk.create(name).await
    }

    async fn append(&self, _: CopyName, _: u64, batch: Batch, _: Purpose) -> apus_volume::Result<()> {
        let mut busy = self.busy.lock().await;
        let takes = FLUSH + Duration::from_secs_f64(batch.bytes().len() as f64 / BYTES_PER_SECOND);
        sleep(takes).await;
        *busy += takes;
        Ok(())
    }

    async fn read(&self, name: CopyName, offset: u64, length: usize) -> apus_volume::Result<Vec<u8>> {
        self.disk.read(name, offset, length).await
    }

    async fn seal(&self, name: CopyName) -> apus_volume::Result<()> {
        self.disk.seal(name).await
    }

    async fn delete(&self, name: CopyName) -> apus_volume::Result<()> {
        self.disk.delete(name).await
    }

    async fn list(&self) -> apus_volume::Result<Vec<CopyFile>> {
        self.disk.list().await
    }

    async fn space(&self) -> apus_volume::Result<Space> {
        self.disk.space().await
    }

    async fn stamp(&self, epoch: u64) -> apus_volume::Result<()> {
        self.disk.stamp(epoch).await
    }
}

#[tokio::test(start_paused = true)]
async fn uploads_keep_each_of_24_slow_disks_busy() {
    let settings = Settings::default();
    let mut node = Node::new(0, 24, 1 << 40, settings.clone());
    let run = node.start();
    let blobs = Blobs::open_local(run.environment(), settings, run.process, &node.disks, Arc::new(Unasked));
    let blobs = blobs.await.unwrap();
    let disks = Vec::from_iter(blobs.context.disks.all().into_iter().map(|member| {
        let slow = Arc::new(Slow { disk: member.disk.clone(), busy: Mutex::default() });
        blobs.context.disks.insert(slow.clone(), member.row.clone());
        slow
    }));

    let frame = Bytes::from(vec![7; 1 << 20]);
    let upload = |_| {
        let endless = stream::repeat(Result::<_>::Ok(frame.clone()));
        blobs.uploads.stage(PolicyId(0), Length::AtMost(u64::MAX), endless, NoDigest)
    };
    assert!(timeout(RUN, join_all((0..32).map(upload))).await.is_err());

    let shares = join_all(disks.iter().map(async |it| it.busy.lock().await.div_duration_f64(RUN))).await;
    let megabytes = blobs.context.activity.flushed_bytes.total() as f64 / 1e6 / RUN.as_secs_f64();
    let (least, mean) = (shares.iter().copied().fold(1.0, f64::min), shares.iter().sum::<f64>() / 24.0);
    println!("{megabytes:.0} MB/s; the disks were {mean:.2} busy, and the idlest {least:.2}");
    assert!(least > 0.4 && mean > 0.75, "{shares:.2?}");
}
