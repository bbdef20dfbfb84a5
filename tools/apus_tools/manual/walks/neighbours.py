"""Apus beside other servers: MinIO, Swift, Keystone and the WSGI host."""

import secrets
from contextlib import AbstractContextManager
from pathlib import Path

from ... import ROOT, peers
from ...peers import keystone
from ...peers.peer import Peer
from ..reader import Reader, walk
from ..scenery import hosts, notes
from ..terminal import eventually


@walk("docs/recipes/from-minio.md")
def moving_from_minio(reader: Reader) -> None:
    hosts("minio", "apus")
    root, password = "minio-root", secrets.token_hex(8)
    reader.values |= {"ROOT_USER": root, "ROOT_PASSWORD": password}
    settings = f"MINIO_ROOT_USER={root} MINIO_ROOT_PASSWORD={password} MINIO_UPDATE=off MINIO_BROWSER=off"
    reader.spawn(f"{settings} minio server --address minio:9000 /srv/minio", "Docs:")
    reader.do(f"export MC_HOST_before=http://{root}:{password}@minio:9000")
    eventually(lambda: reader.do("mc mb --ignore-existing before/photos"))
    reader.do("echo picture > a.jpg\nmc cp a.jpg before/photos/a.jpg\nmc cp a.jpg before/photos/b.jpg")
    # MinIO takes users only some time after it takes buckets.
    eventually(lambda: reader.do("mc admin user add before ann anns-secret"))
    reader.do("mc admin policy attach before readwrite --user ann")

    reader.save("list_every_bucket", "apus.toml")
    reader.spawn("apus serve --config apus.toml")
    for block in ["mc alias set", "move --dry-run", "move --verify"]:
        reader.run(block)
    reader.do("mc rm before/photos/b.jpg")
    reader.run("move --delete")
    reader.do("export MC_HOST_after=http://ann:anns-secret@apus:8080")
    assert reader.do("mc find after/photos") == "after/photos/a.jpg"


def keystone_with_its_admin(reader: Reader) -> AbstractContextManager[keystone.Keystone]:
    reader.do("mkdir keystone")
    return keystone.running(Path("keystone").resolve())


def sign_in(reader: Reader, server: keystone.Keystone, user: str, password: str, project: str) -> None:
    reader.do(f"export OS_AUTH_URL={server.url} OS_USERNAME={user} OS_PASSWORD={password}")
    reader.do(f"export OS_PROJECT_NAME={project} OS_USER_DOMAIN_NAME=Default OS_PROJECT_DOMAIN_NAME=Default")


@walk("docs/moving.md")
def moving_from_swift(reader: Reader) -> None:
    swift = Peer("swift", port_offset=-10, every_middleware=True)
    peers.start(swift)
    Path("/etc/hosts").write_text("127.0.0.1 localhost machine swift apus\n")
    reader.do(f"cp {swift.folder}/etc/proxy.conf /etc/swift/proxy-server.conf")
    reader.do("export ST_AUTH=http://swift:8080/auth/v1.0 ST_USER=test:tester ST_KEY=testing")
    reader.do("echo picture > a.jpg\nswift upload photos a.jpg\necho AUTH_test > accounts.txt")
    reader.run("apus import-config")
    reader.start("apus serve")
    reader.values["ADMIN_KEY"] = "admin"
    reader.run("APUS_FROM_KEY")
    reader.do(reader.text("APUS_FROM_KEY").replace(" --dry-run", ""))
    reader.do("swift --auth http://apus:8081/auth/v1.0 download photos a.jpg -o -", prints="picture")


@walk("docs/keystone.md")
def in_an_openstack_cloud(reader: Reader) -> None:
    with keystone_with_its_admin(reader) as server:
        hosts("apus")
        server.add_user("swift", "swifts-password", "service", "Default", "service")
        reader.values["https://keystone.example.net:5000/v3"] = server.url
        reader.values["https://apus.example.net"] = "http://127.0.0.1:8080"
        reader.save("[auth.keystone]", "apus.toml")
        start = "APUS_AUTH_KEYSTONE_PASSWORD=swifts-password apus serve --config apus.toml"
        reader.spawn(start)
        sign_in(reader, server, "admin", server.password, "admin")
        reader.run("openstack service create")
        # Only this copy of the client can sign in to Keystone.
        reader.do(f"echo picture > a.jpg\n{keystone.programs()}/swift upload photos a.jpg")

        # The first store stands where Swift would, in the service catalog.
        reader.spawn(f"{start} --data second --listen apus:8081")
        role = f"roles/{server.ensure('role', 'ResellerAdmin')}"
        user, project = (
            server.call("GET", f"/{kind}?name=admin")[kind][0]["id"] for kind in ("users", "projects")
        )
        server.call("PUT", f"/projects/{project}/users/{user}/{role}")
        reader.run("openstack project list", "docs/moving.md")


@walk("docs/wsgi.md")
def a_filter_of_swifts(reader: Reader) -> None:
    reader.do(f"cp -r {ROOT}/wsgi .\nmkdir -m 700 /run/apus-wsgi\nexport APUS_CONFIG=$PWD/apus.toml")
    # With no network, pip has to build with the setuptools that it has.
    reader.do("export PIP_NO_INDEX=1 PIP_NO_BUILD_ISOLATION=false")
    reader.save("[pipeline:main]", "filters.conf")
    reader.start("pip install", ready="is listening")
    reader.save("[wsgi]", "apus.toml")
    notes(reader)
    reader.do("swift upload notes hello.txt --object-name 'a\"b'  # fails", prints="forbidden chars")
