"""The figures of one comparison, as an SVG picture: a panel of bars for each workload."""

from html import escape

from .report import APUS, BULK_BYTES, CEILINGS, Column, speed

PANELS_ACROSS = 3
PANEL_WIDTH, LABEL_WIDTH, BAR_WIDTH, LINE_HEIGHT = 300, 80, 150, 18


def panel(workload: str, columns: dict[str, Column]) -> str:
    figures = {title: it.figures[workload] for title, it in columns.items() if workload in it.figures}
    fastest = max(figure.per_s for figure in figures.values()) or 1
    unit = "MB/s" if next(iter(figures.values())).object_bytes >= BULK_BYTES else "requests/s"
    parts = [f'<text font-weight="bold">{escape(workload)}, {unit}</text>']
    for line, (title, figure) in enumerate(figures.items(), start=1):
        y, width = line * LINE_HEIGHT, max(BAR_WIDTH * figure.per_s / fastest, 1)
        colour = "#0b7285" if title == APUS else "#dee2e6" if title in CEILINGS else "#868e96"
        parts.append(
            f'<text y="{y}">{escape(title)}</text>'
            f'<rect x="{LABEL_WIDTH}" y="{y - 11}" width="{width:.0f}" height="13" fill="{colour}"/>'
            f'<text x="{LABEL_WIDTH + width + 5:.0f}" y="{y}">{speed(figure)}</text>'
        )
    return "".join(parts)


def svg(workloads: list[str], columns: dict[str, Column]) -> str:
    measured = [name for name in workloads if any(name in column.figures for column in columns.values())]
    panel_height = (len(columns) + 1) * LINE_HEIGHT + 10
    panels = []
    for index, name in enumerate(measured):
        row, place = divmod(index, PANELS_ACROSS)
        corner = f"{16 + place * PANEL_WIDTH} {28 + row * panel_height}"
        panels.append(f'<g transform="translate({corner})">{panel(name, columns)}</g>\n')
    width, height = 16 + PANELS_ACROSS * PANEL_WIDTH, 10 + -(-len(measured) // PANELS_ACROSS) * panel_height
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" '
        f'font-size="12">\n<rect width="100%" height="100%" fill="white"/>\n{"".join(panels)}</svg>\n'
    )
