//! Reads two runs, and compares them on the students whom both held out.

use std::path::Path;

use crate::cohort::{SLICES, Slices};
use crate::error::{Result, bail};
use crate::evaluate::{Comparison, MetricRow};
use crate::format::{STUDENT_METRICS, StoredRun, read_student_metrics};
use crate::{monitor::Monitor, store::read_table};

/// The first run is the baseline, so a difference is the second's value less the first's.
pub fn compare_runs(runs: [&Path; 2], monitor: &Monitor) -> Result<Vec<MetricRow>> {
    let [first, second] = runs.map(|run| StoredRun::named(run, &[STUDENT_METRICS, SLICES]));
    let (first, second) = (&first?, &second?);
    let [a, b] = [first, second].map(|run| &run.manifest.settings.evaluate);
    if (a.levels, a.convention) != (b.levels, b.convention) {
        let advice = "run one again with the other's";
        bail!("the runs differ in `evaluate.levels` or `evaluate.convention`; {advice}");
    }
    let periods = [first, second].map(|run| run.manifest.cohort.as_ref().map(|x| &x.period));
    if periods[0] != periods[1] {
        bail!("the runs are of different periods, so their students are not the same");
    }
    let [ours, theirs] = [first, second].map(|run| run.manifest.inputs.get("preferences"));
    if ours.zip(theirs).is_some_and(|(ours, theirs)| ours != theirs) {
        monitor.warn("the runs read different preferences; each is measured against its own");
    }
    let mut measures = a.student_measures();
    measures.retain(|measure| measure.k.is_none_or(|k| b.cutoffs.contains(&k)));

    let mut comparison = Comparison::default();
    let parts = |run: &StoredRun, table| {
        let files = run.files().select(&[table]);
        files.verify().map(|()| Vec::from_iter(files.paths()))
    };
    for path in [parts(second, SLICES)?, parts(first, SLICES)?].concat() {
        let table = read_table(&path, None)?;
        comparison.add_slices(table.column("student_id")?, Slices::from_table(&table)?);
    }
    for (run, students) in [(first, &mut comparison.baseline), (second, &mut comparison.other)] {
        for path in parts(run, STUDENT_METRICS)? {
            read_student_metrics(&path, &measures, |split, id, x| students.add(split, id, x))?;
        }
    }
    let mut names = [second, first].map(|run| run.manifest.run_id.clone());
    if names[0] == names[1] {
        names = [runs[1], runs[0]].map(|run| run.display().to_string());
    }
    let left_out = "student(s) are held out in one run only, and are left out";
    let (rows, unpaired) = comparison.rows(&names, &measures);
    monitor.warn_of(unpaired, left_out);
    if rows.iter().all(|row| row.paired.is_none()) {
        bail!("no student is held out in both runs; give them the same [split]");
    }
    Ok(rows)
}
