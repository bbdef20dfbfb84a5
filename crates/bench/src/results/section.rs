//! Runs sorted for comparison: by the work that they did, then by endpoint.

use std::collections::HashMap;

use serde::Serialize;

use super::{Point, Run};

/// All runs of the same work. The first series is the baseline.
pub struct Section<'a> {
    pub series: Vec<Series<'a>>,
}

/// One endpoint's rounds; at least one.
pub struct Series<'a> {
    pub rounds: Vec<&'a Run>,
    /// The rounds as one long run, with the first one's timeline and the last one's limit.
    pub pooled: Run,
}

/// An endpoint's throughput over the baseline's, round by round.
#[derive(Serialize)]
pub struct Ratio {
    pub workload: String,
    pub stage: String,
    pub sweep: Option<Point>,
    pub endpoint: String,
    pub baseline: String,
    pub median: f64,
    pub min: f64,
    pub max: f64,
    pub rounds: Vec<f64>,
}

pub fn sections(runs: &[Run]) -> Vec<Section<'_>> {
    let mut sections: Vec<Section> = Vec::new();
    let mut places = HashMap::new();
    for run in runs {
        let place = *places.entry((&run.workload, &run.stage, run.sweep)).or_insert_with(|| {
            sections.push(Section { series: Vec::new() });
            sections.len() - 1
        });
        let all = &mut sections[place].series;
        match all.iter_mut().find(|series| series.pooled.endpoint == run.endpoint) {
            Some(series) => series.push(run),
            None => all.push(Series { rounds: vec![run], pooled: run.clone() }),
        }
    }
    sections
}

impl<'a> Series<'a> {
    fn push(&mut self, run: &'a Run) {
        self.rounds.push(run);
        self.pooled.add_requests(run);
        self.pooled.seconds += run.seconds;
        self.pooled.warm_up.seconds = self.pooled.warm_up.seconds.saturating_add(run.warm_up.seconds);
        self.pooled.limit = run.limit.clone();
        self.pooled.machines.clone_from(&run.machines);
        self.pooled.derive();
    }

    /// Each round, with the same round of `baseline`.
    pub fn beside(&self, baseline: &Self) -> impl Iterator<Item = (&'a Run, &'a Run)> {
        let same_round = |run: &Run| baseline.rounds.iter().find(|other| other.round == run.round).copied();
        self.rounds.iter().filter_map(move |run| Some((*run, same_round(run)?)))
    }
}

impl Section<'_> {
    pub fn baseline(&self) -> &Run {
        &self.series[0].pooled
    }

    /// The workload and its stage.
    pub fn work(&self) -> String {
        let Run { workload, stage, .. } = self.baseline();
        if stage == "run" { workload.clone() } else { format!("{workload}: {stage}") }
    }

    pub fn title(&self) -> String {
        match self.baseline().sweep {
            Some(point) => format!("{}, {} = {}", self.work(), point.parameter, point.value_text()),
            None => self.work(),
        }
    }

    pub fn ratios(&self) -> Vec<Ratio> {
        self.series.iter().skip(1).filter_map(|series| self.ratio(series)).collect()
    }

    /// None if the baseline had no success in any round.
    pub fn ratio(&self, series: &Series) -> Option<Ratio> {
        let pairs = series.beside(&self.series[0]).filter(|(_, baseline)| baseline.total.per_second > 0.0);
        let rounds: Vec<_> = pairs.map(|(run, base)| run.total.per_second / base.total.per_second).collect();
        let mut sorted = rounds.clone();
        sorted.sort_by(f64::total_cmp);
        let (min, max) = (*sorted.first()?, *sorted.last()?);
        let baseline = self.baseline();
        Some(Ratio {
            workload: baseline.workload.clone(),
            stage: baseline.stage.clone(),
            sweep: baseline.sweep,
            endpoint: series.pooled.endpoint.clone(),
            baseline: baseline.endpoint.clone(),
            median: f64::midpoint(sorted[(sorted.len() - 1) / 2], sorted[sorted.len() / 2]),
            min,
            max,
            rounds,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::sections;
    use crate::results::{Row, Run};

    #[test]
    fn a_ratio_is_the_median_of_the_rounds_with_their_range() {
        let rounds = [("a", 1, 10), ("b", 1, 20), ("b", 2, 180), ("a", 2, 20), ("a", 3, 10), ("b", 3, 30)];
        let runs = rounds.map(|(endpoint, round, count)| {
            let rows = vec![Row { count, ..Row::default() }];
            let mut run =
                Run { endpoint: endpoint.into(), round: Some(round), seconds: 1.0, rows, ..Run::default() };
            run.derive();
            run
        });
        let ratio = sections(&runs)[0].ratios().remove(0);
        assert_eq!((ratio.baseline.as_str(), ratio.median, ratio.min, ratio.max), ("a", 3.0, 2.0, 9.0));
    }
}
