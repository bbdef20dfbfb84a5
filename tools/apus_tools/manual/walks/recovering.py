"""Disks, backups, salvage and upgrades."""

import json

from ... import ROOT
from ..reader import Reader, walk
from ..scenery import disks, first_steps, hosts, postgres, until_healthy
from ..terminal import Server, eventually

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


@walk("docs/recovery.md")
def salvaging_a_lone_node(reader: Reader) -> None:
    disks(reader, "/srv/disk1", "/srv/disk2")
    reader.do("export APUS_DATA=/srv/disk1,/srv/disk2")
    node = first_steps(reader)
    reader.do("echo 1 > monday.csv\nswift upload exports monday.csv --header 'X-Delete-After: 86400'")
    reader.do("swift upload logs monday.csv")
    rules = json.dumps({"Rules": [{"Status": "Enabled", "Filter": {}, "Expiration": {"Days": 30}}]})
    reader.do(
        f"aws s3api put-bucket-lifecycle-configuration --bucket logs --lifecycle-configuration '{rules}'"
    )
    reader.run("apus check")
    node.stop()
    lose_catalog(reader)
    reader.run("apus salvage --data")
    reader.spawn("apus serve")
    reader.run("apus catalog review")
    reader.run("apus catalog release")
    reader.do("apus catalog review", prints="Nothing is held")


@walk("docs/recovery.md")
def salvaging_a_cluster(reader: Reader) -> None:
    postgres(reader, "db1", "apus", "rebuilt")
    hosts(*STORAGE_NODES)
    servers = cluster(reader, "apus")
    upload(reader, "only")
    stop(servers)
    servers = storage_nodes(reader, "--salvage")
    reader.run("--node store-a1")
    stop(servers)
    cluster(reader, "rebuilt")
    expect_object(reader, "only")


@walk("docs/brakes.md")
def a_zone_is_lost(reader: Reader) -> None:
    postgres(reader, "db1", "apus")
    hosts(*STORAGE_NODES)
    reader.do("export APUS_REPAIR_DELAY=2s APUS_STORE_UPKEEP_INTERVAL=200ms")
    servers = cluster(reader, "apus")
    neighbour = reader.spawn("apus storage --data /srv/disk4 --zone store-a1 --listen store-a1:6201")
    # The warning counts only the disks that hold copies.
    reader.do("apus policy set Policy-0 --copies 4")
    upload(reader, "only")
    until_healthy(reader)
    for server in (servers[0], neighbour):
        server.stop("KILL")
    eventually(lambda: reader.do("apus status", prints="lost, with 2 disks"))
    reader.run("apus repair release")
    reader.run("apus repair limit")


@walk("docs/durability.md")
def adding_a_disk(reader: Reader) -> None:
    disks(reader, "/srv/disk1", "/srv/disk2")
    reader.spawn("apus serve --data /srv/disk1")
    reader.run("apus disk add")


@walk("docs/catalog.md")
def where_the_catalog_is(reader: Reader) -> None:
    disks(reader, "/srv/ssd", "/srv/disk1", "/srv/disk2")
    reader.do("export APUS_DATA=/srv/disk1,/srv/disk2 APUS_CATALOG=/srv/ssd/catalog")
    reader.spawn("apus serve")
    eventually(lambda: reader.run("apus status"))


@walk("docs/erasure.md")
def choosing_a_scheme(reader: Reader) -> None:
    reader.do(f"export APUS_DATA={','.join(f'/srv/disk{number}' for number in range(7))}")
    reader.spawn("apus serve")
    reader.run("--erasure 4+2", prints="4+2")


@walk("docs/upgrading.md")
def finishing_an_upgrade(reader: Reader) -> None:
    reader.do(f"tar xf {ROOT}/crates/apus/tests/fixtures/format-1-node.tar.gz")
    reader.spawn("apus serve")
    reader.run("apus upgrade status")
    reader.run("apus upgrade finish", prints="The upgrade is finished")
