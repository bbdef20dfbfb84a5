// A line chart of the last minutes. Its legend has the latest values, or those under the pointer.

import { h, show, svg } from "./dom.js";

const [HEIGHT, LEFT, TOP, BOTTOM] = [180, 54, 8, 24];
const [SPAN_MIN, SPAN_MAX] = [60, 300];
const LINES = 4;

/** The distance between grid lines: 1, 2 or 5 times a power of ten, in units that are powers of `base`. */
function stepFor(most, base) {
  const unit = base ** Math.floor(Math.log(most / LINES) / Math.log(base));
  return unit * [1, 2, 5, 10, 20, 50, 100, 200, 500, base].find((step) => step * unit * LINES >= most * 0.9999);
}

export function chart({ title, series, format, least, base = 1000 }) {
  const legend = h("div", { class: "legend" });
  const plot = svg("svg", { class: "plot", height: HEIGHT, role: "img", "aria-label": `${title}, over the last minutes` });
  let samples = [];
  let pointer = null;

  function draw() {
    const width = plot.clientWidth;
    const now = samples.at(-1)?.time ?? 0;
    const span = Math.min(SPAN_MAX, Math.max(SPAN_MIN, now - (samples[0]?.time ?? 0)));
    const visible = samples.filter((sample) => now - sample.time <= span);
    const step = stepFor(Math.max(least, ...series.flatMap(({ key }) => visible.map((sample) => sample[key]))), base);
    const x = (time) => width - (width - LEFT) * (now - time) / span;
    const y = (value) => HEIGHT - BOTTOM - (HEIGHT - BOTTOM - TOP) * value / (step * LINES);
    const chosen = (pointer != null && visible.find((sample) => x(sample.time) >= pointer)) || visible.at(-1);

    const grid = Array.from({ length: LINES + 1 }, (_, line) => [
      svg("path", { class: "grid", d: `M${LEFT},${y(line * step)}H${width}` }),
      svg("text", { x: LEFT - 8, y: y(line * step) + 4, "text-anchor": "end" }, line ? format(line * step) : "0"),
    ]);
    const times = [[LEFT, "start", span < 120 ? `${span} s ago` : `${Math.round(span / 60)} min ago`], [width, "end", "now"]]
      .map(([at, anchor, text]) => svg("text", { x: at, y: HEIGHT - 4, "text-anchor": anchor }, text));
    const lines = series.map(({ key, tone, isFilled }) => {
      // A second without requests has no latency, and leaves a gap.
      const d = visible.map((sample, index) => sample[key] == null ? "" :
        `${visible[index - 1]?.[key] == null ? "M" : "L"}${x(sample.time).toFixed(1)},${y(sample[key]).toFixed(1)}h0`).join("");
      const area = isFilled && d && svg("path", { class: "area", d: `${d}V${y(0)}H${x(visible[0].time)}z` });
      return svg("g", { class: tone }, area, svg("path", { class: "line", d }));
    });
    const cursor = pointer != null && chosen && svg("path", { class: "cursor", d: `M${x(chosen.time)},${TOP}V${y(0)}` });
    show(plot, grid, times, lines.reverse(), cursor);
    show(legend, series.map(({ key, label, tone }) =>
      h("span", { class: tone }, label, h("b", {}, chosen?.[key] == null ? "–" : format(chosen[key])))));
  }

  const point = (at) => {
    pointer = at;
    draw();
  };
  plot.addEventListener("pointermove", (event) => point(event.clientX - plot.getBoundingClientRect().left));
  plot.addEventListener("pointerleave", () => point(null));
  const element = h("section", { class: "card chart" }, h("h2", {}, title), legend, plot);
  new ResizeObserver(draw).observe(element);
  const update = (latest) => {
    samples = latest;
    draw();
  };
  return { element, update };
}
