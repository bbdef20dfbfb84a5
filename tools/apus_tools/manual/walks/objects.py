"""What can be done with objects: copies, websites, locks and encryption."""

from ..reader import Reader, walk
from ..scenery import certificate, disks, first_steps, hosts, notes
from ..terminal import eventually
from .beginning import CLIENTS


@walk("docs/copies.md")
def copying_and_renaming(reader: Reader) -> None:
    first_steps(reader)
    reader.do("mkdir raw\nfor name in a b c; do head -c 2M /dev/urandom > raw/$name.mp4; done")
    reader.do("swift upload videos raw")
    reader.run("copy-object")
    reader.run("multipart_threshold")
    assert reader.do("swift list videos").split() == ["kept/a.mp4", "kept/b.mp4", "kept/c.mp4"]


@walk("docs/websites.md")
def a_website(reader: Reader) -> None:
    first_steps(reader)
    reader.write("public/index.html", "Welcome")
    reader.write("public/oops.html", "Sorry")
    reader.run("aws s3 website", prints="Welcome")
    reader.do("curl -s http://blog.s3-website.localhost:8080/absent", prints="Sorry")


@walk("docs/object-lock.md")
def a_locked_version(reader: Reader) -> None:
    first_steps(reader)
    reader.write("deed.pdf", "signed")
    reader.run("create-bucket")


@walk("docs/recipes/immutable-backups.md")
def a_backup_outlasts_a_thief(reader: Reader) -> None:
    notes(reader)
    reader.write("Documents/letter.txt", "Dear Bob")
    reader.run("mc alias", CLIENTS)
    reader.run("rclone config", CLIENTS)
    reader.run("create-bucket")
    reader.save("s3:GetBucketLocation", "restic.json")
    reader.run("apus key add")
    reader.run("restic init")
    reader.run("mc retention")
    # S3's times are whole seconds, so the moment to go back to needs one on each side.
    reader.values["2030-01-07T03:00:00Z"] = reader.do("sleep 1.1; date -u +%FT%TZ; sleep 1.1")
    reader.do("mc rm --recursive --force apus/vault\nrm -r Documents")
    oldest = reader.do("mc ls --versions --json apus/vault/config | tail -1 | jq -r .versionId")
    reader.do(f"mc rm --bypass --version-id {oldest} apus/vault/config  # fails", prints="lock")
    reader.run("--s3-version-at")
    reader.do("cat restored/Documents/letter.txt", prints="Dear Bob")


@walk("docs/encryption.md")
def encrypting_and_rotating(reader: Reader) -> None:
    disks(reader, "/srv/disk1", "/srv/disk2")
    reader.do("mkdir /etc/apus\nexport APUS_DATA=/srv/disk1,/srv/disk2 APUS_STORE_UPKEEP_INTERVAL=100ms")
    notes(reader).stop()
    server = reader.start("keygen")
    reader.do("swift post docs\necho salaries > report.pdf")
    reader.run("--sse aws:kms")
    reader.run("apus encryption apply")
    eventually(lambda: reader.run("Clear:"))

    reader.do("apus encryption keygen new.key")
    server.stop()
    new = "APUS_ENCRYPTION_KEY_FILE=new.key apus serve"
    server = reader.spawn(f"APUS_ENCRYPTION_FORMER_KEY_FILE=/etc/apus/root.key {new}")
    reader.do("apus encryption rotate")
    server.stop()
    reader.spawn(new)
    reader.do("swift download docs report.pdf -o -", prints="salaries")


@walk("docs/encryption.md")
def the_root_key_in_vault(reader: Reader) -> None:
    hosts("vault.example.com")
    certificate(reader, "vault.example.com")
    listener = 'address = "vault.example.com:8200"\ntls_cert_file = "fullchain.pem"\ntls_key_file = "key.pem"'
    reader.write("vault.hcl", f'listener "tcp" {{\n{listener}\n}}\n')
    development = "-dev -dev-root-token-id=root -dev-listen-address=127.0.0.1:8300"
    reader.spawn(f"vault server {development} -config=vault.hcl", "Development mode should NOT")
    reader.do("export VAULT_ADDR=https://vault.example.com:8200 VAULT_TOKEN=root\nmkdir /run/vault")
    reader.save("capabilities", "apus.hcl")
    reader.run("vault secrets enable")
    reader.save("[encryption.vault]", "apus.toml")
    reader.do("export APUS_CONFIG=$PWD/apus.toml")
    notes(reader)
    reader.do("swift download notes hello.txt -o -", prints="hello")
    reader.do("grep -r --text 'hello$' apus-data/volumes  # fails")
