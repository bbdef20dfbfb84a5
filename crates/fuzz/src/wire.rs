//! What a storage node is sent, by a stranger and by a process that knows the secret.

use std::time::Duration;

use apus_node::{Credentials, Server};
use apus_volume::CopyName;
use tokio::io::{AsyncWriteExt, duplex};

use crate::node::Node;

fn credentials() -> Credentials {
    Credentials::new("the secret of a simulation", false).unwrap()
}

pub fn handshakes(input: &[u8]) {
    crate::block_on(async {
        // The server's own greeting shows how a good one starts.
        let (mut near, far) = duplex(1 << 20);
        let server = Server::new(credentials(), Duration::from_secs(1));
        let serving = tokio::spawn(server.serve(Box::new(far), "a stranger"));
        let mut greeting = [0; 40];
        tokio::io::AsyncReadExt::read_exact(&mut near, &mut greeting).await.unwrap();
        crate::overwrite(&mut greeting, &input[..input.len().min(3)]);
        let _ = near.write_all(&[&greeting[..], input].concat()).await;
        serving.await.unwrap();
    });
}

/// Each piece of the input is an operation, which is aimed at a real disk and a real copy.
pub fn frames(input: &[u8]) {
    crate::block_on(async {
        let disk = Node::filled().await.1.local_disks().remove(0);
        let CopyName { volume, copy } = disk.list().await.unwrap()[0].name;
        let heads = input.chunks(24).map(|piece| {
            let (kind, fields) = piece.split_at(1);
            [&[1][..], &disk.id().0, &[kind[0] % 9], &volume.0, &copy.0, fields].concat()
        });
        let heads = heads.chain([input[..input.len().min(1000)].to_vec()]).collect();
        let server = Server::new(credentials(), Duration::from_secs(1));
        server.add_disk(disk.clone());
        let (near, far) = duplex(1 << 20);
        let serving = tokio::spawn(server.serve(Box::new(far), "a member"));
        credentials().send_raw_heads(Box::new(near), heads).await.unwrap();
        serving.await.unwrap();
    });
}
