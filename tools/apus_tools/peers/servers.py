"""The peers that are one program each."""

import getpass
import json
import os
import time
from contextlib import closing

from .. import install
from ..certificate import make_certificate
from ..endpoint import S3_ACCESS_KEY, S3_SECRET, S3Endpoint
from ..process import Word, fail, output_of
from .peer import Peer

# In a container MinIO's nodes refuse to meet on 127.0.0.1, so they get a network with this address.
NODES_ADDRESS = "192.0.2.1"


def start_minio(peer: Peer) -> None:
    env = {
        "MINIO_ROOT_USER": S3_ACCESS_KEY,
        "MINIO_ROOT_PASSWORD": S3_SECRET,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
    }
    options: list[Word] = ["--quiet"]
    drives, ports = ["data"], [peer.port, *(9000 + peer.port_offset + node for node in range(1, peer.nodes))]
    if peer.is_secure:
        chain, _ = make_certificate(peer.folder / "private", "-addext", "subjectAltName=IP:127.0.0.1")
        chain.rename(peer.folder / "public.crt")
        options += ["--certs-dir", peer.folder]
    if peer.nodes > 1:
        drives = [f"http://{NODES_ADDRESS}:{port}{peer.folder}/data{port}" for port in ports]
    if peer.nodes > 1 or peer.erasure:
        # MinIO's switch for drives that share the root file system.
        env["MINIO_CI_CD"] = "1"
    if peer.erasure:
        drives = [f"{peer.folder}/data{{1...{peer.erasure.shards}}}"]
        env["MINIO_STORAGE_CLASS_STANDARD"] = f"EC:{peer.erasure.parity}"
    for port in ports:
        address = ("--address", f":{port}" if peer.nodes > 1 else f"127.0.0.1:{port}")
        peer.spawn(install.program("minio"), "server", *options, *address, *drives, port=port, env=env)
    # It opens its port before it serves, and answers 503 until then.
    deadline = time.monotonic() + 90
    while True:
        with closing(S3Endpoint(peer.port, is_secure=peer.is_secure).connect()) as connection:
            connection.request("GET", "/minio/health/cluster")
            if connection.getresponse().status == 200:
                return
        if time.monotonic() > deadline:
            fail("MinIO did not become ready")
        time.sleep(0.1)


def start_seaweedfs(peer: Peer) -> None:
    credentials = [{"accessKey": S3_ACCESS_KEY, "secretKey": S3_SECRET}]
    identities = [{"name": "peer", "credentials": credentials, "actions": ["Admin"]}]
    conf = peer.write("s3.json", json.dumps({"identities": identities}))
    master, volume, filer = (port + peer.port_offset for port in (9333, 9380, 8888))
    weed = install.program("weed")
    peer.spawn(
        *(weed, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
        *(f"-master.port={master}", f"-volume.port={volume}", f"-filer.port={filer}"),
        *("-volume.max=64", "-master.volumeSizeLimitMB=1024"),
        *("-s3", f"-s3.port={peer.port}", "-s3.port.iceberg=0", f"-s3.config={conf}"),
        port=peer.port,
    )
    if peer.fsync:
        script = "fs.configure -locationPrefix=/buckets/ -fsync -apply\n"
        output_of(weed, "shell", f"-master=127.0.0.1:{master}", stdin=script)


def start_garage(peer: Peer) -> None:
    fsync, rpc_address = json.dumps(peer.fsync), f"127.0.0.1:{3901 + peer.port_offset}"
    conf = f"""\
metadata_dir = "{peer.folder}/meta"
data_dir = "{peer.folder}/data"
replication_factor = 1
metadata_fsync = {fsync}
data_fsync = {fsync}
compression_level = "none"
rpc_bind_addr = "{rpc_address}"
rpc_public_addr = "{rpc_address}"
rpc_secret = "{S3_SECRET}"
[s3_api]
s3_region = "us-east-1"
api_bind_addr = "127.0.0.1:{peer.port}"
"""
    garage: list[Word] = [install.program("garage"), "-c", peer.write("garage.toml", conf)]
    peer.spawn(*garage, "server", port=peer.port, env={"RUST_LOG": "error"})
    node = output_of(*garage, "node", "id", "-q")[:16]
    output_of(*garage, "layout", "assign", "-z", "z", "-c", "50G", node)
    output_of(*garage, "layout", "apply", "--version", 1)
    output_of(*garage, "key", "import", "--yes", S3_ACCESS_KEY, S3_SECRET)
    output_of(*garage, "key", "allow", "--create-bucket", S3_ACCESS_KEY)


def start_nginx(peer: Peer) -> None:
    install.debian("nginx-light")
    (peer.folder / "4k").write_bytes(os.urandom(4096))
    conf = f"""\
daemon off;
user {getpass.getuser()};
worker_processes 2;
pid nginx.pid;
events {{ worker_connections 8192; }}
http {{
  access_log off;
  open_file_cache max=100;
  keepalive_requests 100000000;
  server {{ listen 127.0.0.1:{peer.port} backlog=4096 reuseport; root {peer.folder}; }}
}}
"""
    options: list[Word] = ["-p", peer.folder, "-e", "stderr", "-c", peer.write("nginx.conf", conf)]
    peer.spawn("/usr/sbin/nginx", *options, port=peer.port)
