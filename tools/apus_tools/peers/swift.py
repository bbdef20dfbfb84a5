"""OpenStack Swift, whole on one machine."""

import getpass
import shutil
from pathlib import Path

from .. import install
from ..process import Word, as_root, fail, output_of
from .peer import PORTS, Peer

# Swift and its tests read this one path, whatever swift_dir says.
SYSTEM_CONF = Path("/etc/swift/swift.conf")
SWIFT_CONF = """\
[swift-hash]
swift_hash_path_suffix = peer
[storage-policy:0]
name = gold
default = yes
[storage-policy:1]
name = silver
"""
CODED_POLICY = """\
default = yes
policy_type = erasure_coding
ec_type = isa_l_rs_cauchy
ec_num_data_fragments = {0.data}
ec_num_parity_fragments = {0.parity}
"""
# Runs one of Swift's servers with the policies of the folder that comes first among the arguments.
WITH_OWN_POLICIES = """\
import runpy, sys
from swift.common import storage_policy, utils
_, folder, *sys.argv = sys.argv
utils.set_swift_dir(folder)
storage_policy.reload_storage_policies()
runpy.run_path(sys.argv[0], run_name="__main__")
"""
LEAN_PIPELINE = "catch_errors gatekeeper cache listing_formats tempauth"
FULL_PIPELINE = (
    "catch_errors gatekeeper healthcheck cache domain_remap etag_quoter listing_formats bulk tempurl "
    "formpost ratelimit crossdomain s3api tempauth staticweb copy container_quotas account_quotas slo dlo "
    "versioned_writes symlink"
)
FILTER_OPTIONS = {
    "tempauth": """\
reseller_prefix = AUTH, SERVICE
SERVICE_require_group = service
user_admin_admin = admin .admin .reseller_admin
user_test_tester = testing .admin
user_test_tester2 = testing2 .admin
user_test_tester3 = testing3
user_test2_tester2 = testing2 .admin
user_test5_tester5 = testing5 service
user_test_tester6 = testing6 .reseller_admin""",
    "versioned_writes": "allow_versioned_writes = true\nallow_object_versioning = true",
    "s3api": "s3_acl = yes\ncheck_bucket_owner = yes\ncors_preflight_allow_origin = *",
    "domain_remap": "storage_domain = example.net",
}


def write_system_conf() -> None:
    if not SYSTEM_CONF.exists():
        as_root("mkdir", "-p", SYSTEM_CONF.parent)
        as_root("tee", SYSTEM_CONF, stdin=SWIFT_CONF)


def start(peer: Peer) -> None:
    install.debian("memcached")
    write_system_conf()
    if SYSTEM_CONF.read_text() != SWIFT_CONF:
        fail(f"{SYSTEM_CONF} belongs to another Swift; use another machine, or move it away")
    (peer.folder / "etc").mkdir()
    conf = SWIFT_CONF
    if peer.erasure:
        install.debian("libisal2")
        conf = conf.replace("default = yes\n", CODED_POLICY.format(peer.erasure))
    peer.write("etc/swift.conf", conf)
    if peer.sync_realms:
        peer.write("etc/container-sync-realms.conf", peer.sync_realms)

    first_port = 6200 + 10 * (PORTS[peer.name] - PORTS["swift"]) + peer.port_offset
    for port, kind in enumerate(["object", "container", "account"], first_port):
        start_storage_server(peer, kind, port)
    shutil.copy(peer.folder / "etc/object.ring.gz", peer.folder / "etc/object-1.ring.gz")
    cache_port = first_port + 3
    memcached = ["memcached", "-u", getpass.getuser(), "-l", "127.0.0.1", "-c", "8192"]
    peer.spawn(*memcached, "-p", cache_port, port=cache_port)
    start_proxy(peer, cache_port)


def server(peer: Peer, program: Path) -> list[Word]:
    wrapper: list[Word] = [program.with_name("python"), "-c", WITH_OWN_POLICIES, peer.folder / "etc"]
    return [*wrapper, program] if peer.erasure else [program]


def defaults(peer: Peer, port: int, workers: int) -> str:
    return f"""\
[DEFAULT]
bind_ip = 127.0.0.1
bind_port = {port}
workers = {workers}
swift_dir = {peer.folder}/etc
user = {getpass.getuser()}
log_level = ERROR
log_requests = false
"""


def start_storage_server(peer: Peer, kind: str, port: int) -> None:
    builder = [install.program("swift-ring-builder"), peer.folder / f"etc/{kind}.builder"]
    replicas = peer.erasure.shards if peer.erasure and kind == "object" else peer.replicas
    # The ring builder's status 1 is a warning.
    output_of(*builder, "create", 8, replicas, 1, worst_status=1)
    for zone in range(replicas):
        (peer.folder / f"node/d{zone}").mkdir(parents=True, exist_ok=True)
        output_of(*builder, "add", f"r1z{zone}-127.0.0.1:{port}/d{zone}", 1, worst_status=1)
    output_of(*builder, "rebalance", worst_status=1)
    conf = f"""\
{defaults(peer, port, workers=4 if kind == "object" else 2)}
devices = {peer.folder}/node
mount_check = false
[pipeline:main]
pipeline = {kind}-server
[app:{kind}-server]
use = egg:swift#{kind}
"""
    program = server(peer, install.program(f"swift-{kind}-server"))
    peer.spawn(*program, peer.write(f"etc/{kind}.conf", conf), "-v", port=port)


def start_proxy(peer: Peer, cache_port: int) -> None:
    pipeline = FULL_PIPELINE if peer.every_middleware else LEAN_PIPELINE
    if peer.sync_realms:
        pipeline = pipeline.replace("tempauth", "container_sync tempauth")
    # With the default pool and time-outs, a busy proxy loses its tokens and answers 401.
    cache = f"""\
memcache_servers = 127.0.0.1:{cache_port}
memcache_max_connections = 256
connect_timeout = 30
pool_timeout = 30
io_timeout = 30"""
    options = FILTER_OPTIONS | {"cache": cache}
    filters = "".join(
        f"[filter:{name}]\nuse = egg:swift#{'memcache' if name == 'cache' else name}\n"
        f"{options.get(name, '')}\n"
        for name in pipeline.split()
    )
    conf = f"""\
{defaults(peer, peer.port, workers=2)}
max_clients = 4096
[pipeline:main]
pipeline = {pipeline} proxy-server
{filters}
[app:proxy-server]
use = egg:swift#proxy
allow_account_management = true
account_autocreate = true
allow_open_expired = true
conn_timeout = 10
node_timeout = 60
"""
    programs = install.swift_under_pypy() if peer.name == "swift-pypy" else install.swift()
    program = server(peer, programs / "swift-proxy-server")
    peer.spawn(*program, peer.write("etc/proxy.conf", conf), "-v", port=peer.port)


def sync_containers(peer: Peer) -> None:
    """One pass of the daemon that sends containers to other clusters."""
    client = f"""\
{defaults(peer, peer.port, workers=0)}
[pipeline:main]
pipeline = symlink proxy-server
[filter:symlink]
use = egg:swift#symlink
[app:proxy-server]
use = egg:swift#proxy
"""
    own = f"[container-sync]\ninternal_client_conf_path = {peer.write('etc/client.conf', client)}\n"
    conf = peer.write("etc/sync.conf", (peer.folder / "etc/container.conf").read_text() + own)
    output_of(install.swift() / "swift-container-sync", conf, "--once", "-v")
