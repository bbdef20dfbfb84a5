"""Settings, daily operation, a reverse proxy, and benchmarks."""

import json
import re
from pathlib import Path

from ... import ROOT
from ..reader import Reader, walk
from ..scenery import certificate, disks, first_steps, hosts
from ..terminal import MismatchError, eventually


@walk("docs/settings.md")
def settings_three_ways(reader: Reader) -> None:
    reader.save("cache_size", "apus.toml")
    reader.start("--config apus.toml").stop()
    reader.start("APUS_SECRET_KEY_FILE")
    reader.do("swift -A http://127.0.0.1:8080/auth/v1.0 -U admin -K $(cat secret) list", "backups\nphotos")


@walk("docs/operating.md")
def a_day_of_operating(reader: Reader) -> None:
    disks(reader, "/srv/disk1", "/srv/disk2", "/srv/disk3")
    reader.do("export APUS_DATA=/srv/disk1,/srv/disk2,/srv/disk3 APUS_METRICS_TOKEN=token")
    reader.save("[access_log]", "apus.toml")
    reader.do("mkdir /var/log/apus")
    server = reader.spawn("apus serve --config apus.toml --user photos:bob:bobs-key")
    reader.do("swift -A http://127.0.0.1:8080/auth/v1.0 -U photos:bob -K bobs-key upload 2019 apus.toml")
    eventually(lambda: reader.do("grep 'photos:bob swift PUT /v1/AUTH_photos/2019' /var/log/apus/access.log"))
    for block in ("apus health", "apus_healthy", "apus user add", "apus account list"):
        reader.run(block)
    server.stop()
    server = reader.spawn("apus serve --data /srv/disk1")
    eventually(lambda: reader.run("apus status"))
    server.stop()
    reader.spawn("apus serve")
    reader.run("apus policy move")
    reader.run("apus policy retire")


@walk("docs/operating.md")
def behind_nginx(reader: Reader) -> None:
    hosts("objects.example.com")
    certificate(reader, "objects.example.com", "/etc/nginx/fullchain.pem", "/etc/nginx/key.pem")
    reader.save("trusted_proxies", "apus.toml")
    reader.do("export APUS_CONFIG=apus.toml")
    first_steps(reader)
    reader.save("proxy_pass", "/etc/nginx/conf.d/apus.conf")
    # Debian's own site listens on IPv6 too, which this machine may lack.
    reader.do("rm -f /etc/nginx/sites-enabled/default && nginx")
    reader.do(
        "export AWS_ENDPOINT_URL=https://objects.example.com ST_AUTH=https://objects.example.com/auth/v1.0"
    )
    eventually(lambda: reader.do("swift auth", "OS_STORAGE_URL=https://objects.example.com/v1/AUTH_shop"))

    # Nearly as many bytes as an object may have, in no more headers than Python's client reads.
    metadata = {f"a_name.{number:02}": "v" * 42 for number in range(80)}
    reader.write("metadata.json", json.dumps(metadata))
    reader.do("head -c 3000000 /dev/urandom > big && swift post notes")
    named = "--bucket notes --key 'a//b c+d'"
    reader.do(f"aws s3api put-object {named} --body big --metadata file://metadata.json")
    if json.loads(reader.do(f"aws s3api get-object {named} copy && cmp big copy"))["Metadata"] != metadata:
        raise MismatchError("nginx changed the metadata")
    curl = 'curl -fsS -H "X-Auth-Token: $OS_AUTH_TOKEN" $OS_STORAGE_URL/notes'
    reader.do(f"eval \"$(swift auth)\" && {curl} -X POST -H 'X-Container-Meta-Größe_in.cm: 5'")
    reader.do(f"{curl} --head | tr A-Z a-z", "größe_in.cm: 5")


@walk("docs/bench.md")
def benchmarks_in_miniature(reader: Reader) -> None:
    first_steps(reader)
    for example in (ROOT / "examples/bench").iterdir():
        text = re.sub(r"\b[1-9]\d{2,}\b", "20", example.read_text())
        reader.write(f"examples/bench/{example.name}", text.replace("run_seconds", "operation_count"))
    reader.values |= {
        "-n 10000 -C 100": "-n 20 -C 2",
        "-n 1e9 -g 1e9": "-n 20 -g 20",
        "-c 1000 -n 100000": "-c 10 -n 20",
        "10MB": "100k",
        "--rounds 5": "--rounds 1",
        "16,256": "1,2",
        "apus doctor": "apus doctor --probe-size 0",
    }
    reader.run("photo-site")
    reader.run("apus bench phases")
    reader.do("cp photos.json north.json && cp photos.json south.json")
    reader.run("apus bench report")
    reader.do("mkdir -p /srv/disk1 /srv/disk2 /srv/ssd/catalog")
    reader.run("apus doctor")

    # The one store stands in for all three services.
    with open(Path("/etc/hosts"), "a") as names:
        names.write("127.0.0.1 old new other\n")
    reader.values |= {"other:9000,user=admin": "other:8080,user=shop:ann"}
    reader.do("export MINIO_SECRET=$ST_KEY")
    reader.run("apus bench sweep")
    reader.do("echo o > o && swift upload c o")
    reader.run("apus bench http")
