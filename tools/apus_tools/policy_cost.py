"""Measures GETs under a bucket policy of 20 statements against GETs under none.

    policy-cost [--rounds N] [--seconds S] [--cluster] [--apus BINARY]

Each round reads 100 objects of 4 KiB over 256 connections from one bucket with the policy and from one
without, and the next round takes them in the other order. Every statement is about GetObject and fits the
caller, and only the last applies. An owner meets the ten that deny. A guest meets all twenty, and without
the policy gets in by an ACL. It fails unless each median ratio is at least 0.9.
"""

import json
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import apus
from .cluster import local
from .endpoint import SWIFT_KEY, SWIFT_USER, Endpoint, S3Endpoint, SwiftEndpoint
from .load import WORKLOADS, Yardstick
from .process import argument_parser, fail

RATIO_MIN, WORKLOAD = 0.9, "hot-4k"
GUEST, GUEST_KEY = "test:guest", "guest key"
SETTINGS = f"""users = [
    {{ name = "{SWIFT_USER}", key = "{SWIFT_KEY}", groups = [".admin"] }},
    {{ name = "{GUEST}", key = "{GUEST_KEY}", groups = [] }},
]"""
# No request from loopback meets any of them.
CONDITIONS = [
    {"IpAddress": {"aws:SourceIp": "192.0.2.0/24"}},
    {"StringLike": {"aws:Referer": "https://*.example.com/*"}},
    {"StringEquals": {"s3:ExistingObjectTag/class": "secret"}},
    {"DateLessThan": {"aws:CurrentTime": "2020-01-01T00:00:00Z"}},
]


def policy(bucket: str) -> bytes:
    def statement(effect: str, pattern: str) -> dict[str, object]:
        guest = {"AWS": f"arn:aws:iam::{GUEST.replace(':', ':user/')}"}
        return {
            "Effect": effect,
            "Principal": guest if effect == "Allow" else "*",
            "Action": "s3:GetObject",
            "Resource": f"arn:aws:s3:::{bucket}/{pattern}",
        }

    folders = [f"team-{number}/*" for number in range(5)]
    statements = [statement("Deny", pattern) for pattern in [*folders, "*.key"]]
    statements += [statement("Deny", "*") | {"Condition": condition} for condition in CONDITIONS]
    statements += [statement("Allow", f"shared-{number}/*") for number in range(8)]
    statements += [statement("Allow", "home/${aws:username}/*"), statement("Allow", "*")]
    return json.dumps({"Version": "2012-10-17", "Statement": statements}).encode()


@contextmanager
def serving(binary: Path, is_cluster: bool) -> Iterator[int]:
    with apus.scratch_folder() as folder:
        settings = folder / "apus.toml"
        settings.write_text(SETTINGS)
        if is_cluster:
            with local.running(binary, "--config", settings, logs=folder) as cluster:
                yield cluster.proxy.port
        else:
            with apus.one_node(binary, "--config", settings, log=folder / "log") as node:
                yield node.port


def fill(port: int) -> tuple[Yardstick, Yardstick]:
    """The bucket without a policy, and the one with it."""
    swift, s3 = SwiftEndpoint(port), S3Endpoint(port, SWIFT_USER, SWIFT_KEY)
    plain, ruled = Yardstick(swift, containers=1), Yardstick(swift, containers=1)
    swift.call(
        "POST", swift.url("POST", f"{plain.prefix}-0"), b"", swift.headers | {"X-Container-Read": GUEST}
    )
    s3.query += "&policy="
    s3.put(f"{ruled.prefix}-0", policy(f"{ruled.prefix[1:]}-0"))
    return plain, ruled


def per_second(bucket: Yardstick, caller: Endpoint, seconds: int) -> float:
    bucket.endpoint = caller
    result = bucket.measure(WORKLOAD, WORKLOADS[WORKLOAD], seconds)
    if result.errors or not result.per_s:
        fail(f"not every GET was answered: {result}")
    return result.per_s


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--seconds", type=int, default=3, help="for each bucket in a round (default: 3)")
    parser.add_argument("--cluster", action="store_true", help="a proxy, three storage nodes and PostgreSQL")
    parser.add_argument("--apus", type=Path, help="default: a release build of this source")
    args = parser.parse_args()
    if min(args.rounds, args.seconds) < 1:
        parser.error("--rounds and --seconds are at least 1")
    medians = []
    with serving(args.apus or apus.build("--release"), args.cluster) as port:
        plain, ruled = fill(port)
        callers: dict[str, Endpoint] = {
            "Swift, an owner": SwiftEndpoint(port),
            "Swift, a guest": SwiftEndpoint(port, GUEST, GUEST_KEY),
            "S3, an owner": S3Endpoint(port, SWIFT_USER, SWIFT_KEY),
            "S3, a guest": S3Endpoint(port, GUEST, GUEST_KEY),
        }
        for name, caller in callers.items():
            rounds = []
            for number in range(args.rounds):
                order = (ruled, plain) if number % 2 else (plain, ruled)
                rounds.append({bucket: per_second(bucket, caller, args.seconds) for bucket in order})
            ratios = [rates[ruled] / rates[plain] for rates in rounds]
            without, under = (
                statistics.median(rates[bucket] for rates in rounds) for bucket in (plain, ruled)
            )
            medians.append(statistics.median(ratios))
            print(
                f"{name}: {without:,.0f} a second without the policy and {under:,.0f} under it;"
                f" ratio {medians[-1]:.3f}, from {min(ratios):.3f} to {max(ratios):.3f}",
                flush=True,
            )
    if min(medians) < RATIO_MIN:
        fail(f"a GET under the policy keeps less than {RATIO_MIN:.0%} of its speed")
