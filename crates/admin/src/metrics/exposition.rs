//! Prometheus's text format.

use std::fmt::{Display, Write};

use apus_meter::{BOUNDS_MICROSECONDS, Distribution};

pub(super) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

type Labels<'a> = [(&'a str, &'a str)];

/// A page of metrics. Samples belong to the family that was last begun.
#[derive(Default)]
pub(super) struct Exposition {
    pub text: String,
    family: String,
}

impl Exposition {
    pub fn counter(&mut self, name: &str, help: &str) -> &mut Self {
        self.begin(name, "counter", help)
    }

    pub fn gauge(&mut self, name: &str, help: &str) -> &mut Self {
        self.begin(name, "gauge", help)
    }

    pub fn histogram(&mut self, name: &str, help: &str) -> &mut Self {
        self.begin(name, "histogram", help)
    }

    pub fn value(&mut self, value: impl Display) {
        self.sample(&[], value);
    }

    pub fn sample(&mut self, labels: &Labels<'_>, value: impl Display) -> &mut Self {
        self.line("", labels, value)
    }

    pub fn distribution(&mut self, labels: &Labels<'_>, distribution: &Distribution) -> &mut Self {
        let bounds = BOUNDS_MICROSECONDS.iter().map(|&bound| (bound as f64 / 1e6).to_string());
        let mut count = 0;
        for (bound, within) in bounds.chain(["+Inf".to_owned()]).zip(distribution.counts) {
            count += within;
            self.line("_bucket", &[labels, &[("le", &bound)]].concat(), count);
        }
        self.line("_sum", labels, distribution.total.as_secs_f64()).line("_count", labels, count)
    }

    fn begin(&mut self, name: &str, kind: &str, help: &str) -> &mut Self {
        name.clone_into(&mut self.family);
        // Writing to a string can't fail.
        let _ = writeln!(self.text, "# HELP {name} {help}\n# TYPE {name} {kind}");
        self
    }

    fn line(&mut self, suffix: &str, labels: &Labels<'_>, value: impl Display) -> &mut Self {
        let escape = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let pairs: Vec<_> =
            labels.iter().map(|(name, text)| format!("{name}=\"{}\"", escape(text))).collect();
        let labels = if pairs.is_empty() { String::new() } else { format!("{{{}}}", pairs.join(",")) };
        let _ = writeln!(self.text, "{}{suffix}{labels} {value}", self.family);
        self
    }
}
