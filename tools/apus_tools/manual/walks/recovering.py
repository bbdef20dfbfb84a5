"""Backups, checks and salvage."""

from ..reader import Reader, walk
from ..scenery import disks, hosts, postgres, until_healthy
from ..terminal import Server

SWIFT = "export ST_AUTH=http://127.0.0.1:8080/auth/v1.0 ST_USER=shop:ann ST_KEY=secret"
STORAGE_NODES = {"store-a1": "/srv/disk1", "store-b1": "/srv/disk2", "store-c1": "/srv/disk3"}


def upload(reader: Reader, name: str) -> None:
    reader.do(f"{SWIFT}\necho {name} > {name}\nswift upload kept {name}")


def expect_object(reader: Reader, name: str) -> None:
    reader.do(f"swift download kept {name} -o - | cmp - {name}")


def lone_node(reader: Reader) -> Server:
    return reader.spawn("apus serve --data /srv/disk1 --data /srv/disk2 --user shop:ann:secret")


def lose_catalog(reader: Reader) -> None:
    reader.do("rm -r /srv/disk1/catalog /srv/disk?/catalog-log")


def storage_nodes(reader: Reader, options: str = "") -> list[Server]:
    return [
        reader.spawn(f"apus storage --data {disk} --zone {host} --listen {host}:6200 {options}")
        for host, disk in STORAGE_NODES.items()
    ]


def cluster(reader: Reader, database: str) -> list[Server]:
    reader.do(f"export APUS_CATALOG=postgres://apus@db1/{database} APUS_CLUSTER_SECRET={'s' * 32}")
    servers = [*storage_nodes(reader), reader.spawn("apus proxy --user shop:ann:secret")]
    until_healthy(reader)
    return servers


def stop(servers: list[Server]) -> None:
    for server in reversed(servers):
        server.stop()


@walk("docs/backup.md")
def backing_up_a_lone_node(reader: Reader) -> None:
    disks(reader, "/srv/disk1", "/srv/disk2", "/backup")
    node = lone_node(reader)
    upload(reader, "older")
    node.stop()
    reader.run("cp -a /srv/disk1 /srv/disk2")
    disks(reader, "/srv/disk1", "/srv/disk2")
    reader.run("cp -a /backup/disk1 /backup/disk2")

    reader.run("cp -a /srv/disk1/catalog")
    node = lone_node(reader)
    upload(reader, "newer")
    node.stop("KILL")
    lose_catalog(reader)
    reader.run("--backup /backup/catalog")
    lone_node(reader)
    expect_object(reader, "older")
    expect_object(reader, "newer")


@walk("docs/backup.md")
def backing_up_a_cluster(reader: Reader) -> None:
    postgres(reader, "db1", "apus", "restored", "rebuilt")
    hosts(*STORAGE_NODES)
    disks(reader, "/backup", *STORAGE_NODES.values())
    servers = cluster(reader, "apus")
    upload(reader, "older")
    stop(servers)
    reader.run("pg_dump")
    reader.do("cp -a /srv/disk2 /srv/disk3 /backup/")
    disks(reader, *STORAGE_NODES.values())
    reader.do(
        "psql -h db1 -U postgres -c 'DROP DATABASE apus WITH (FORCE)' -c 'CREATE DATABASE apus OWNER apus'"
    )
    reader.run("pg_restore")
    reader.do("cp -a /backup/disk2 /backup/disk3 /srv/")
    servers = cluster(reader, "apus")
    reader.do("apus check")

    reader.run("pg_dump")
    upload(reader, "newer")
    stop(servers)
    reader.run("db1/restored apus.dump")
    servers = storage_nodes(reader, "--salvage")
    reader.run("--node store-a1")
    stop(servers)
    cluster(reader, "rebuilt")
    reader.do("apus check")
    expect_object(reader, "older")
    expect_object(reader, "newer")
