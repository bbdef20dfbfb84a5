"""The figures of one comparison, as Markdown."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from statistics import median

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
    # The rate in each round, if this sums up several.
    rounds: tuple[float, ...] = ()


@dataclass
class Column:
    """One store's figures, by workload."""

    figures: dict[str, Figure] = field(default_factory=dict)
    peak_memory_mib: float | None = None
    notes: list[str] = field(default_factory=list)
    failure: str | None = None

    def errors(self) -> int:
        return sum(figure.errors for figure in self.figures.values())


def summary(rounds: list[Column]) -> Column:
    """Each workload's median rate, with all its errors. One that a round lacks is left out."""
    figures = {}
    for name in (name for name in rounds[0].figures if all(name in it.figures for it in rounds)):
        each = [column.figures[name] for column in rounds]
        rates = tuple(figure.per_s for figure in each)
        middle = sorted(each, key=lambda figure: figure.per_s)[len(each) // 2]
        errors = sum(figure.errors for figure in each)
        figures[name] = replace(middle, per_s=median(rates), errors=errors, rounds=rates)
    peak = max((it.peak_memory_mib for it in rounds if it.peak_memory_mib is not None), default=None)
    return Column(figures, peak, rounds[0].notes, next((it.failure for it in rounds if it.failure), None))


def ratios(ours: Figure | None, others: list[Figure]) -> list[float]:
    """To the fastest of the others, round by round, as the machine's speed drifts between rounds."""
    if ours is None or not others:
        return []
    # A comparison that is under way has further rounds of some stores than of others.
    rounds = zip(*(it.rounds or (it.per_s,) for it in [ours, *others]), strict=False)
    return [own / max(theirs) for own, *theirs in rounds if max(theirs)]


def spread(values: list[float], show: Callable[[float], str], unit: str = "") -> str:
    if not values:
        return ""
    extent = f" ({show(min(values))} to {show(max(values))})" if len(values) > 1 else ""
    return f"{show(median(values))}{unit}{extent}"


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
    peers = [figure for title, figure in figures.items() if title not in (APUS, *CEILINGS)]
    ceilings = [figure for title, figure in figures.items() if title in CEILINGS]
    in_bytes = next(iter(figures.values())).object_bytes >= BULK_BYTES
    return [
        f"{workload}, {'MB/s' if in_bytes else 'requests/s'}",
        *(speed(figures.get(title)) for title in columns),
        spread(ratios(figures.get(APUS), peers), number, "\N{MULTIPLICATION SIGN}"),
        spread(ratios(figures.get(APUS), ceilings), "{:.0%}".format),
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
