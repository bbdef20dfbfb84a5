//! Which data folders share a file system, and so their room and their fate.

use std::collections::BTreeMap;
use std::path::Path;

use apus_volume::DiskId;

use crate::rows::{self, DataFolderRow, keys};
use crate::{Context, Result};

/// The groups of two or more among `disks`, each of which comes with its node and its path. Another process's folders
/// are known by their mount points, which miss a file system that is mounted twice.
pub(super) async fn shared(context: &Context, disks: Vec<(DiskId, &str, &str)>) -> Result<Vec<Vec<DiskId>>> {
    let keys = Vec::from_iter(disks.iter().map(|(_, node, path)| keys::data_folder(node, Path::new(path))));
    let mut file_systems = BTreeMap::<_, Vec<_>>::new();
    for ((id, node, _), data_folder) in disks.into_iter().zip(context.catalog().get(&keys).await?) {
        let device = context.disks.get(id).and_then(|member| member.disk.device());
        let data_folder: Option<DataFolderRow> = data_folder.as_deref().map(rows::decode).transpose()?;
        let mount_point = data_folder.map(|data_folder| data_folder.mount_point).filter(|_| device.is_none());
        if device.is_some() || mount_point.is_some() {
            file_systems.entry((node, device, mount_point)).or_default().push(id);
        }
    }
    Ok(file_systems.into_values().filter(|disks| disks.len() > 1).collect())
}
