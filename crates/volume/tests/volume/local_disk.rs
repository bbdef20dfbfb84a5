use std::path::Path;
use std::sync::Arc;

use apus_volume::fs::RealFs;
use apus_volume::{
    Batch, ClusterId, CopyFile, CopyId, CopyName, Disk, DiskId, Error, Folder, Label, LocalDisk, Purpose,
    Result, VolumeId,
};

const LABEL: Label = Label { cluster: ClusterId([1; 16]), disk: DiskId([2; 8]), epoch: 0 };
const NAME: CopyName = CopyName { volume: VolumeId([3; 8]), copy: CopyId([4; 8]) };

async fn claim(path: &Path) -> Result<Folder> {
    Folder::claim(Arc::new(RealFs), path.into()).await
}

async fn open(path: &Path) -> LocalDisk {
    claim(path).await.unwrap().into_disk(LABEL).await.unwrap()
}

async fn append(disk: &LocalDisk, offset: u64, bytes: &[u8]) -> Result<()> {
    disk.append(NAME, offset, Batch::copied_from(bytes), Purpose::Client).await
}

#[tokio::test]
async fn appended_bytes_read_back_until_the_copy_is_deleted() {
    let scratch = tempfile::tempdir().unwrap();
    let disk = open(scratch.path()).await;
    disk.create(NAME).await.unwrap();
    append(&disk, 0, b"one").await.unwrap();
    append(&disk, 4096, b"two").await.unwrap();

    assert_eq!(disk.read(NAME, 4096, 3).await.unwrap(), b"two");
    assert_eq!(disk.read(NAME, 0, 3).await.unwrap(), b"one");
    assert!(matches!(disk.read(NAME, 8190, 3).await, Err(Error::Missing)));
    assert_eq!(disk.list().await.unwrap(), [CopyFile { name: NAME, bytes: 8192 }]);

    disk.delete(NAME).await.unwrap();
    assert!(matches!(disk.read(NAME, 0, 3).await, Err(Error::Missing)));
    assert_eq!(disk.list().await.unwrap(), []);
}

#[tokio::test]
async fn a_copy_is_never_reopened_or_overwritten() {
    let scratch = tempfile::tempdir().unwrap();
    let disk = open(scratch.path()).await;
    disk.create(NAME).await.unwrap();
    append(&disk, 0, b"one").await.unwrap();
    assert!(append(&disk, 0, b"over").await.is_err());
    drop(disk);

    let disk = open(scratch.path()).await;
    assert!(disk.create(NAME).await.is_err());
    assert!(append(&disk, 4096, b"more").await.is_err());
    assert_eq!(disk.read(NAME, 0, 3).await.unwrap(), b"one");
}

#[tokio::test]
async fn a_folder_has_one_user_and_keeps_its_highest_epoch() {
    let scratch = tempfile::tempdir().unwrap();
    let disk = open(scratch.path()).await;
    assert!(matches!(claim(scratch.path()).await, Err(Error::Unusable(why)) if why.contains("in use")));
    disk.stamp(9).await.unwrap();
    disk.stamp(5).await.unwrap();
    drop(disk);
    // The thread that wrote the label lets go of the folder only after it has answered.
    let reclaim = async {
        loop {
            match claim(scratch.path()).await {
                Ok(folder) => break folder,
                Err(_) => tokio::time::sleep(std::time::Duration::from_millis(10)).await,
            }
        }
    };
    let folder = tokio::time::timeout(std::time::Duration::from_mins(1), reclaim).await.unwrap();
    assert_eq!(folder.label(), Some(Label { epoch: 9, ..LABEL }));
}

#[tokio::test]
async fn a_damaged_label_is_not_taken_for_a_blank_disk() {
    let scratch = tempfile::tempdir().unwrap();
    drop(open(scratch.path()).await);
    let path = scratch.path().join("apus-disk");
    let mut bytes = std::fs::read(&path).unwrap();
    bytes[14] ^= 1;
    std::fs::write(&path, bytes).unwrap();
    assert!(matches!(claim(scratch.path()).await, Err(Error::Failed(why)) if why.contains("damaged")));
}

#[tokio::test]
async fn a_read_of_what_is_stored_passes_the_page_cache() {
    let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let disk = open(scratch.path()).await;
    disk.create(NAME).await.unwrap();
    append(&disk, 0, &[7; 8192]).await.unwrap();
    let path = std::fs::read_dir(scratch.path().join("volumes")).unwrap().next().unwrap().unwrap().path();
    let cached_bytes = || {
        let count = std::process::Command::new("fincore").args(["-bno", "RES"]).arg(&path).output();
        String::from_utf8(count.expect("util-linux has fincore").stdout)
            .unwrap()
            .trim()
            .parse::<u64>()
            .unwrap()
    };
    // A file system in memory has nothing but its cache.
    let before = cached_bytes();
    assert_eq!(disk.read_stored(NAME, 4000, 200).await.unwrap(), [7; 200]);
    assert_eq!(cached_bytes(), before);
    disk.read(NAME, 0, 8192).await.unwrap();
    assert_eq!(cached_bytes(), 8192);

    assert!(matches!(disk.read_stored(NAME, 8190, 3).await, Err(Error::Missing)));
    disk.delete(NAME).await.unwrap();
    assert!(matches!(disk.read_stored(NAME, 0, 3).await, Err(Error::Missing)));
}
