"""What pages take for granted: a store to try things on, disks, host names, certificates and PostgreSQL."""

from pathlib import Path

from .machine import AUTHORITY
from .reader import Reader
from .terminal import Server, eventually

FIRST_STEPS = "docs/first-steps.md"
NEW_KEY = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -noenc"


def first_steps(reader: Reader) -> Server:
    """The store, the user shop:ann and the variables that the manual's examples begin with."""
    server = reader.start("apus serve", FIRST_STEPS)
    reader.run("apus user add", FIRST_STEPS)
    reader.run("export AWS_ENDPOINT_URL", FIRST_STEPS)
    return server


def notes(reader: Reader) -> Server:
    """The same, with the object notes/hello.txt."""
    server = first_steps(reader)
    reader.do("echo hello > hello.txt\nswift upload notes hello.txt")
    return server


def add_user(reader: Reader, name: str) -> str:
    """Returns its key."""
    return reader.do(f"apus user add {name} --json | jq -r .key")


def act_as(reader: Reader, name: str, key: str) -> None:
    reader.do(f"export AWS_ACCESS_KEY_ID={name} AWS_SECRET_ACCESS_KEY={key} ST_USER={name} ST_KEY={key}")


def restart(reader: Reader, server: Server) -> Server:
    server.stop()
    return reader.spawn(server.command)


def until_healthy(reader: Reader, options: str = "") -> None:
    eventually(lambda: reader.do(f"apus status --check {options}"))


def disks(reader: Reader, *folders: str) -> None:
    """Mounts an empty file system at each."""
    for folder in folders:
        reader.do(f"mkdir -p {folder} && mount -t tmpfs -o size=8g,mode=755 none {folder}")


def hosts(*names: str) -> None:
    """Gives each name a loopback address of its own, so that all can listen on the same port."""
    for name in names:
        known = Path("/etc/hosts").read_text()
        Path("/etc/hosts").write_text(f"{known}127.0.1.{len(known.splitlines())} {name}\n")


def certificate(reader: Reader, name: str, chain: str = "fullchain.pem", key: str = "key.pem") -> None:
    """For a host name, from an authority that clients and Apus trust from now on."""
    if not AUTHORITY.with_suffix(".pem").exists():
        files = f"-out {AUTHORITY}.pem -keyout {AUTHORITY}.key"
        reader.do(f"{NEW_KEY} -subj /CN=authority -addext keyUsage=keyCertSign {files}")
        for variable in ("SSL_CERT_FILE", "AWS_CA_BUNDLE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"):
            reader.do(f"export {variable}={AUTHORITY}.pem")
    signed = f"-CA {AUTHORITY}.pem -CAkey {AUTHORITY}.key -addext basicConstraints=CA:FALSE"
    reader.do(
        f"{NEW_KEY} -subj /CN={name} -addext subjectAltName=DNS:{name} {signed} -out {chain} -keyout {key}"
    )


def postgres(reader: Reader, host: str, *databases: str) -> None:
    """A server at this host name's port 5432. It trusts everyone, and the role apus owns the databases."""
    hosts(host)
    folder, as_postgres = f"/run/{host}", "setpriv --reuid=postgres --regid=postgres --clear-groups env -C /"
    reader.do(f"install -d -o postgres {folder}")
    reader.do(f"{as_postgres} initdb --no-locale --no-sync --auth=trust -E UTF8 {folder}")
    reader.spawn(f"{as_postgres} postgres -D {folder} -h {host} -k ''", "ready to accept connections")
    reader.do(f"psql -h {host} -U postgres -c 'CREATE ROLE apus LOGIN'")
    for database in databases:
        reader.do(f"psql -h {host} -U postgres -c 'CREATE DATABASE {database} OWNER apus'")
