//! Interleaved runs, and the tables and chart that they end up in.

use std::fmt::Write;

const ROUNDS: usize = 7;

/// What a ratio should be.
#[derive(Clone, Copy)]
pub enum Goal {
    AtLeast(f64),
    AtMost(f64),
}

struct Comparison {
    work: String,
    against: &'static str,
    unit: &'static str,
    ours: f64,
    theirs: f64,
    /// Sorted.
    ratios: Vec<f64>,
    goal: Goal,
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

    /// Above 1 if the goal is met.
    fn attainment(&self) -> f64 {
        match self.goal {
            Goal::AtLeast(goal) => self.ratio() / goal,
            Goal::AtMost(goal) => goal / self.ratio(),
        }
    }
}

impl Report {
    /// Runs both in turn, after one run of each to warm up. Each returns its figure in `unit`.
    pub fn compare(
        &mut self,
        [work, against, unit]: [&'static str; 3],
        goal: Goal,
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
            goal,
        });
    }

    pub fn fact(&mut self, what: impl Into<String>, figure: String) {
        self.facts.push((what.into(), figure));
    }

    pub fn tables(&self) -> String {
        let mut out = "| Work | Against | Unit | fahao | Other | Ratio (range) | Goal \
             |\n|---|---|---|--:|--:|--:|---|\n"
            .to_owned();
        for row in &self.comparisons {
            let goal = match row.goal {
                Goal::AtLeast(goal) => format!("≥ {goal}"),
                Goal::AtMost(goal) => format!("≤ {goal}"),
            };
            let [ours, theirs, ratio, least, most] =
                [row.ours, row.theirs, row.ratio(), row.ratios[0], row.ratios[ROUNDS - 1]].map(rounded);
            let (Comparison { work, against, unit, .. }, missed) =
                (row, if row.attainment() < 1.0 { ", missed" } else { "" });
            _ = writeln!(
                out,
                "| {work} | {against} | {unit} | {ours} | {theirs} | **{ratio}** ({least}–{most}) | \
                 {goal}{missed} |"
            );
        }
        out += "\n| Measure | Figure |\n|---|---|\n";
        self.facts.iter().for_each(|(what, figure)| _ = writeln!(out, "| {what} | {figure} |"));
        out
    }

    /// Bars of the comparisons in which more is better, on a logarithmic scale around 1.
    pub fn chart(&self) -> String {
        let rows: Vec<_> =
            self.comparisons.iter().filter(|row| matches!(row.goal, Goal::AtLeast(_))).collect();
        let (height, x) = (rows.len() * 22 + 44, |ratio: f64| (540.0 + 48.0 * ratio.log2()).round());
        let mut svg = format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 900 {height}" font-family="sans-serif" font-size="12"><rect width="900" height="{height}" fill="#fff"/>"##
        );
        for ratio in [0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0] {
            let (x, colour) = (x(ratio), if ratio == 1.0 { "#333" } else { "#ddd" });
            _ = write!(
                svg,
                r#"<path d="M{x} 24V{}" stroke="{colour}"/><text x="{x}" y="16" text-anchor="middle">{ratio}×</text>"#,
                height - 10
            );
        }
        for (index, row) in rows.iter().enumerate() {
            let (top, ratio) = (32 + index * 22, row.ratio());
            let (left, right, line) = (x(ratio.min(1.0)), x(ratio.max(1.0)), top + 11);
            _ = write!(
                svg,
                "\n<text x=\"470\" y=\"{line}\" text-anchor=\"end\">{} ÷ {}</text>",
                row.work.replace('`', ""),
                row.against.replace('`', "")
            );
            _ = write!(
                svg,
                r##"<rect x="{left}" y="{top}" width="{}" height="14" fill="#2f6fb5"/><text x="{}" y="{line}">{}</text>"##,
                right - left,
                right + 5.0,
                rounded(ratio)
            );
        }
        svg + "</svg>\n"
    }
}
