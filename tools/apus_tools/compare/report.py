"""The figures of one comparison, as Markdown."""

from dataclasses import dataclass, field

APUS = "Apus"
# Limits that no store is expected to reach. They are never the best peer.
CEILINGS = ("nginx", "Disk")
# From this size on, bytes say more than requests.
BULK_BYTES = 65536


@dataclass(frozen=True)
class Figure:
    per_s: float
    object_bytes: int
    errors: int = 0
    p50_ms: float | None = None
    p99_ms: float | None = None
    device_writes_per_object: float | None = None
    device_bytes_per_object: float | None = None


@dataclass
class Column:
    """One store's figures, by workload."""

    figures: dict[str, Figure] = field(default_factory=dict)
    peak_memory_mib: float | None = None
    notes: list[str] = field(default_factory=list)
    failure: str | None = None

    def errors(self) -> int:
        return sum(figure.errors for figure in self.figures.values())


def number(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def speed(figure: Figure | None) -> str:
    if figure is None:
        return ""
    in_bytes = figure.object_bytes >= BULK_BYTES
    text = number(figure.per_s * figure.object_bytes / 1e6 if in_bytes else figure.per_s)
    return f"{text} ({figure.errors:,} errors)" if figure.errors else text


def writes(figure: Figure | None) -> str:
    if figure is None or figure.device_writes_per_object is None or figure.device_bytes_per_object is None:
        return ""
    return f"{number(figure.device_writes_per_object)}, {number(figure.device_bytes_per_object / 1000)} kB"


def table(head: list[str], rows: list[list[str]]) -> str:
    """Columns that are empty all the way down are left out."""
    kept = [index for index in range(len(head)) if any(row[index] for row in rows)]
    rule = ["---", *["---:"] * (len(head) - 1)]
    return "\n".join(f"| {' | '.join(row[index] for index in kept)} |" for row in [head, rule, *rows])


def speed_row(workload: str, columns: dict[str, Column]) -> list[str]:
    figures = {title: it.figures[workload] for title, it in columns.items() if workload in it.figures}
    rates = {title: figure.per_s for title, figure in figures.items()}
    ours = rates.pop(APUS, None)
    ceiling = max(rates.pop(title, 0) for title in CEILINGS)
    best = max(rates.values(), default=0)
    in_bytes = next(iter(figures.values())).object_bytes >= BULK_BYTES
    return [
        f"{workload}, {'MB/s' if in_bytes else 'requests/s'}",
        *(speed(figures.get(title)) for title in columns),
        f"{number(ours / best)}\N{MULTIPLICATION SIGN}" if ours is not None and best else "",
        f"{ours / ceiling:.0%}" if ours is not None and ceiling else "",
    ]


def markdown(workloads: list[str], columns: dict[str, Column]) -> str:
    measured = [name for name in workloads if any(name in column.figures for column in columns.values())]
    parts = []
    if measured:
        head = ["Workload", *columns, "Apus to the best peer", "Apus of the ceiling"]
        parts.append(table(head, [speed_row(name, columns) for name in measured]))
    write_rows = [[name, *(writes(it.figures.get(name)) for it in columns.values())] for name in measured]
    if write_rows := [row for row in write_rows if any(row[1:])]:
        parts.append(table(["Device writes for each object", *columns], write_rows))

    remarks = []
    for title, column in columns.items():
        if column.peak_memory_mib is not None:
            remarks.append(f"{title}: {column.errors():,} errors, {column.peak_memory_mib:.0f} MiB at peak.")
        remarks += [f"{title}: {note}" for note in column.notes]
        if column.failure:
            remarks.append(f"{title} FAILED: {column.failure.splitlines()[0]}")
    return "\n\n".join([*parts, "\n".join(f"- {remark}" for remark in remarks)]).rstrip()
