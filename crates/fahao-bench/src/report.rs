//! Interleaved runs, and the tables that they end up in.

use std::fmt::Write;

const ROUNDS: usize = 7;

struct Comparison {
    work: String,
    against: &'static str,
    unit: &'static str,
    ours: f64,
    theirs: f64,
    /// Sorted.
    ratios: Vec<f64>,
}

#[derive(Default)]
pub struct Report {
    comparisons: Vec<Comparison>,
    facts: Vec<(String, String)>,
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn rounded(value: f64) -> String {
    format!(
        "{value:.*}",
        if value >= 100.0 {
            0
        } else if value >= 10.0 {
            1
        } else {
            2
        }
    )
}

impl Comparison {
    fn ratio(&self) -> f64 {
        self.ratios[ROUNDS / 2]
    }
}

impl Report {
    /// Runs both in turn, after one run of each to warm up. Each returns its figure in `unit`.
    pub fn compare(
        &mut self,
        [work, against, unit]: [&'static str; 3],
        mut ours: impl FnMut() -> f64,
        mut theirs: impl FnMut() -> f64,
    ) {
        let (ours, theirs): (Vec<f64>, Vec<f64>) =
            (0..=ROUNDS).map(|_| (ours(), theirs())).collect::<Vec<_>>().into_iter().skip(1).unzip();
        let mut ratios: Vec<f64> = ours.iter().zip(&theirs).map(|(ours, theirs)| ours / theirs).collect();
        ratios.sort_by(f64::total_cmp);
        self.comparisons.push(Comparison {
            work: work.into(),
            against,
            unit,
            ours: median(ours),
            theirs: median(theirs),
            ratios,
        });
    }

    pub fn fact(&mut self, what: impl Into<String>, figure: String) {
        self.facts.push((what.into(), figure));
    }

    pub fn tables(&self) -> String {
        let mut out =
            "| Work | Against | Unit | fahao | Other | Ratio (range) |\n|---|---|---|--:|--:|--:|\n"
                .to_owned();
        for row @ Comparison { work, against, unit, .. } in &self.comparisons {
            let [ours, theirs, ratio, least, most] =
                [row.ours, row.theirs, row.ratio(), row.ratios[0], row.ratios[ROUNDS - 1]].map(rounded);
            _ = writeln!(
                out,
                "| {work} | {against} | {unit} | {ours} | {theirs} | **{ratio}** ({least}–{most}) |"
            );
        }
        out += "\n| Measure | Figure |\n|---|---|\n";
        self.facts.iter().for_each(|(what, figure)| _ = writeln!(out, "| {what} | {figure} |"));
        out
    }
}
