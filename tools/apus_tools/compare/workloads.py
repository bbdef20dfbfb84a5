"""What is measured."""

from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from ..load import S3_WORKLOADS, WORKLOADS, Workload
from ..process import fail

# A number of containers that every store but SeaweedFS takes in its stride.
FEW_CONTAINERS = 100
METHODS = ("PUT", "GET", "DELETE")


@dataclass(frozen=True)
class Phases:
    """A fixed number of objects, written, read at random and perhaps deleted by `apus bench`."""

    objects: int
    object_bytes: int
    containers: int
    # The workload that each method's phase is reported as. A phase without one is only preparation.
    names: dict[str, str]


@dataclass(frozen=True)
class Plan:
    timed: dict[str, Workload]
    counted: list[Phases]

    def names(self) -> list[str]:
        return [*self.timed, *(name for phases in self.counted for name in phases.names.values())]

    def only(self, patterns: list[str]) -> "Plan":
        """The workloads that match, and those that write the objects they need."""
        chosen: set[str] = set()
        for pattern in patterns:
            matches = [name for name in self.names() if fnmatchcase(name, pattern)]
            if not matches:
                fail(f"{pattern} matches none of {', '.join(self.names())}")
            chosen.update(matches)
        sets = {workload.object_set for name, workload in self.timed.items() if name in chosen}
        timed = {
            name: workload
            for name, workload in self.timed.items()
            if name in chosen or (workload.method == "PUT" and workload.object_set in sets)
        }
        return Plan(timed, [phases for phases in self.counted if chosen & set(phases.names.values())])


def full_plan(scale: float) -> Plan:
    def scaled(count: int) -> int:
        return max(round(count * scale), 1)

    def write_and_read(name: str, put: Workload) -> dict[str, Workload]:
        return {f"put-{name}": put, f"get-{name}": replace(put, method="GET")}

    put_4k, many = WORKLOADS["put-4k"], scaled(20_000)
    timed = {
        **WORKLOADS,
        **S3_WORKLOADS,
        "get-64k": replace(WORKLOADS["put-64k"], method="GET"),
        **write_and_read("1k", replace(put_4k, object_bytes=1000, object_set="tiny")),
        **write_and_read("4k-2048", replace(put_4k, connections=2048, object_set="crowd")),
        "put-4k-in-1": replace(put_4k, containers=1, object_set="one"),
        f"put-4k-in-{many}": replace(put_4k, containers=many, object_set="many"),
    }
    counted = [
        Phases(scaled(100_000), 40_960, count, {it: f"{it.lower()}-40k-in-{count}" for it in METHODS})
        for count in sorted({scaled(5_000), scaled(10_000), many})
    ]
    objects = scaled(500_000)
    counted.append(Phases(objects, 4096, FEW_CONTAINERS, {"GET": f"get-4k-of-{objects}"}))
    return Plan(timed, counted)
