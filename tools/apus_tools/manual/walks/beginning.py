"""The pages that a new user reads first."""

from ... import ROOT
from ..reader import Reader, walk
from ..scenery import disks, first_steps, notes

CLIENTS = "docs/recipes/clients.md"


@walk("README.md")
def the_first_screen(reader: Reader) -> None:
    # Nothing can be built here, so the binary under test stands in.
    reader.values["cargo run --release --"] = "apus"
    reader.do(f"cp {ROOT}/README.md .")
    reader.start("cargo run")
    reader.run("aws s3 mb", prints="# Apus")


@walk("docs/first-steps.md")
def a_first_object(reader: Reader) -> None:
    first_steps(reader)
    reader.run("aws s3 mb")
    reader.run("apus status")


@walk(CLIENTS)
def common_clients(reader: Reader) -> None:
    notes(reader)
    reader.save("import boto3", "example.py")
    reader.do("python example.py", prints="hello")
    reader.do("mkdir Documents && echo letter > Documents/a.txt")
    reader.run("rclone config")
    reader.do("rclone cat apus:documents/a.txt", prints="letter")
    for client in ["mc alias", "s3cmd", "s5cmd", "--aws-sigv4", "X-Auth-Token"]:
        reader.run(client, prints="hello\n")


@walk("docs/recipes/sizing.md")
def measuring_a_machine(reader: Reader) -> None:
    disks(reader, "/srv/disk1", "/srv/disk2")
    first_steps(reader)
    reader.run("apus doctor", prints="DELETE")
