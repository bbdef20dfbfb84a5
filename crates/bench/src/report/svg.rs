//! A line chart.

use std::fmt::Write;

use super::table::markup;
use crate::figures::rounded;

pub const WIDTH: f64 = 580.0;
const LEFT: f64 = 58.0;
const RIGHT: f64 = WIDTH - 30.0;
const TOP: f64 = 52.0;
const BOTTOM: f64 = 250.0;
const LEGEND_TOP: f64 = BOTTOM + 56.0;
const LEGEND_LINE: f64 = 18.0;
const LETTER_WIDTH: f64 = 7.0;
const MAX_LETTERS: usize = 68;
/// A longer line is averaged down to this many points, and only a short one shows them.
const MAX_POINTS: usize = 600;
const MAX_DOTS: usize = 24;
/// Readable on white and on black.
const GREY: &str = "#737c8c";

#[derive(Default)]
pub struct Chart {
    pub title: String,
    /// What the y axis counts.
    pub unit: &'static str,
    pub x_title: String,
    /// Marks on the x axis, in place of round numbers from zero.
    pub x_marks: Vec<(f64, String)>,
    pub is_logarithmic: bool,
    /// A height that the y axis reaches whatever the lines do.
    pub least_top: f64,
    /// The x up to which the chart is shaded as warm-up.
    pub warm_up: f64,
    pub lines: Vec<Line>,
}

pub struct Line {
    /// Lines of the same name share an entry in the legend.
    pub name: String,
    pub colour: &'static str,
    pub is_dashed: bool,
    pub points: Vec<(f64, f64)>,
}

struct Axis {
    low: f64,
    high: f64,
    is_logarithmic: bool,
    marks: Vec<(f64, String)>,
}

impl Axis {
    fn from_zero(top: f64) -> Self {
        let rough = top.clamp(1e-3, 1e18) / 5.0;
        let decade = 10f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0].into_iter().find(|step| step * decade >= rough).unwrap_or(10.0) * decade;
        let steps = (rough * 5.0 / step - 1e-9).ceil();
        let marks = (0..=steps as u32).map(|index| mark(f64::from(index) * step)).collect();
        Self { low: 0.0, high: steps * step, is_logarithmic: false, marks }
    }

    fn logarithmic(values: impl Iterator<Item = f64> + Clone) -> Self {
        let powers = values.filter(|value| *value > 0.0).map(|value| value.log10().clamp(-3.0, 18.0));
        let low = powers.clone().reduce(f64::min).unwrap_or(0.0).floor() as i32;
        let high = (powers.reduce(f64::max).unwrap_or(0.0).ceil() as i32).max(low + 1);
        let factors: &[f64] = if high - low <= 2 { &[1.0, 2.0, 5.0] } else { &[1.0] };
        let within =
            (low..high).flat_map(|power| factors.iter().map(move |factor| factor * 10f64.powi(power)));
        let marks = within.chain([10f64.powi(high)]).map(mark).collect();
        Self { low: 10f64.powi(low), high: 10f64.powi(high), is_logarithmic: true, marks }
    }

    fn marked(marks: &[(f64, String)]) -> Self {
        let (first, last) = (marks[0].0, marks[marks.len() - 1].0);
        let margin = if first == last { 1.0 } else { 0.0 };
        Self { low: first - margin, high: last + margin, is_logarithmic: false, marks: marks.to_vec() }
    }

    /// From 0 to 1.
    fn share(&self, value: f64) -> f64 {
        let scale = |value: f64| if self.is_logarithmic { value.max(self.low).ln() } else { value };
        ((scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))).clamp(0.0, 1.0)
    }
}

fn mark(value: f64) -> (f64, String) {
    let text = rounded(value);
    let text = if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { &text };
    (value, text.to_owned())
}

pub fn shortened(text: &str) -> String {
    let letters: Vec<_> = text.chars().collect();
    if letters.len() <= MAX_LETTERS {
        return text.to_owned();
    }
    // Names that are alike tend to differ at their ends.
    let (start, end) = (&letters[..MAX_LETTERS / 2], &letters[letters.len() - MAX_LETTERS / 2 + 1..]);
    start.iter().chain(&['…']).chain(end).collect()
}

/// The start of a chart, up to its title and unit. It carries its own looks, so it serves as a file too.
pub fn opening(title: &str, unit: &str, height: f64) -> String {
    let title = markup(&shortened(title));
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {height}\" width=\"{WIDTH}\" \
         role=\"img\" aria-label=\"{title}\" font-family=\"system-ui, sans-serif\" font-size=\"12\" \
         fill=\"{GREY}\" color=\"{GREY}\">\n\
         <text class=\"heading\" y=\"15\" font-size=\"14\" font-weight=\"600\">{title}</text>\
         <text y=\"34\">{unit}</text>\n"
    )
}

impl Line {
    fn stroke(&self) -> String {
        let dashes = if self.is_dashed { " stroke-dasharray=\"5 4\"" } else { "" };
        format!(
            "fill=\"none\" stroke=\"{}\" stroke-width=\"2\" stroke-linejoin=\"round\"{dashes}",
            self.colour
        )
    }

    fn thinned(&self) -> Vec<(f64, f64)> {
        let mean = |points: &[(f64, f64)]| {
            let (x, y) = points.iter().fold((0.0, 0.0), |(x, y), point| (x + point.0, y + point.1));
            (x / points.len() as f64, y / points.len() as f64)
        };
        self.points.chunks(self.points.len().div_ceil(MAX_POINTS).max(1)).map(mean).collect()
    }
}

// Writing to a string can't fail.
impl Chart {
    pub fn is_empty(&self) -> bool {
        self.lines.iter().all(|line| line.points.is_empty())
    }

    pub fn svg(&self) -> String {
        let points = self.lines.iter().flat_map(|line| &line.points);
        let across = match self.x_marks.as_slice() {
            [] => Axis::from_zero(points.clone().map(|point| point.0).fold(0.0, f64::max)),
            marks => Axis::marked(marks),
        };
        let heights = points.map(|point| point.1);
        let up = if self.is_logarithmic {
            Axis::logarithmic(heights)
        } else {
            Axis::from_zero(heights.fold(self.least_top, f64::max))
        };
        let x = |value| LEFT + across.share(value) * (RIGHT - LEFT);
        let y = |value| BOTTOM - up.share(value) * (BOTTOM - TOP);

        let (legend, height) = self.legend();
        let scale = if self.is_logarithmic { ", log scale" } else { "" };
        let mut svg = opening(&self.title, &format!("{}{scale}", self.unit), height);
        if self.warm_up > 0.0 {
            let (width, height) = (x(self.warm_up) - LEFT, BOTTOM - TOP);
            let _ = write!(
                svg,
                r#"<rect x="{LEFT}" y="{TOP}" width="{width:.1}" height="{height}" opacity=".14"/>"#
            );
            let _ =
                write!(svg, r#"<text x="{}" y="{}" font-size="11">warm-up</text>"#, LEFT + 4.0, BOTTOM - 5.0);
        }
        for (value, text) in &up.marks {
            let (y, end) = (y(*value), LEFT - 8.0);
            let _ = write!(svg, r#"<path d="M{LEFT} {y:.1}H{RIGHT}" stroke="{GREY}" opacity=".25"/>"#);
            let _ = writeln!(svg, r#"<text x="{end}" y="{:.1}" text-anchor="end">{text}</text>"#, y + 4.0);
        }
        let mut free_from = 0.0;
        for (value, text) in &across.marks {
            let (x, half) = (x(*value), text.len() as f64 * LETTER_WIDTH / 2.0);
            let _ = write!(svg, r#"<path d="M{x:.1} {BOTTOM}v4" stroke="{GREY}"/>"#);
            if x - half >= free_from {
                let _ = write!(
                    svg,
                    r#"<text x="{x:.1}" y="{}" text-anchor="middle">{text}</text>"#,
                    BOTTOM + 18.0
                );
                free_from = x + half;
            }
        }
        let (middle, under) = (f64::midpoint(LEFT, RIGHT), BOTTOM + 35.0);
        let _ =
            writeln!(svg, r#"<text x="{middle}" y="{under}" text-anchor="middle">{}</text>"#, self.x_title);

        for line in &self.lines {
            let (points, name) = (line.thinned(), markup(&line.name));
            // A second's figure stands at its end, and the first one's holds from the start.
            let first = points.first().filter(|first| self.x_marks.is_empty() && first.0 <= 1.0);
            let path = first.map(|first| (0.0, first.1)).into_iter().chain(points.iter().copied());
            let path: String = path.map(|point| format!("{:.1},{:.1} ", x(point.0), y(point.1))).collect();
            let _ = writeln!(
                svg,
                r#"<polyline points="{path}" {}><title>{name}</title></polyline>"#,
                line.stroke()
            );
            for (across, up) in points.iter().filter(|_| points.len() <= MAX_DOTS) {
                let (x, y, value, colour) = (x(*across), y(*up), rounded(*up), line.colour);
                let _ = write!(svg, r#"<circle cx="{x:.1}" cy="{y:.1}" r="3" fill="{colour}">"#);
                let _ = write!(svg, "<title>{name}: {value}</title></circle>");
            }
        }
        svg + &legend + "</svg>\n"
    }

    /// With the height of the whole chart.
    fn legend(&self) -> (String, f64) {
        let (mut svg, mut x, mut y) = (String::new(), LEFT, LEGEND_TOP);
        let mut named = std::collections::HashSet::new();
        for line in self.lines.iter().filter(|line| !line.points.is_empty() && named.insert(&line.name)) {
            let name = shortened(&line.name);
            let width = 40.0 + name.chars().count() as f64 * LETTER_WIDTH;
            if x > LEFT && x + width > WIDTH {
                (x, y) = (LEFT, y + LEGEND_LINE);
            }
            let _ = write!(svg, r#"<path d="M{x} {}h15" {}/>"#, y - 4.0, line.stroke());
            let _ = writeln!(svg, r#"<text x="{}" y="{y}">{}</text>"#, x + 21.0, markup(&name));
            x += width;
        }
        (svg, y + 8.0)
    }
}
