//! Gets each held-out student's metrics from a run, or by measuring a table of scores.

use std::path::Path;

use foldhash::{HashMap, HashSet};

use super::paired::{Comparison, HeldOut};
use crate::cohort::{
    EARLIER, FEATURES, HELD_OUT_LISTS, KnownMarket, SLICES, Slices, Split, part_of, scores_by_id,
};
use crate::error::{Result, bail};
use crate::evaluate::{CROSS_VALIDATION, Evaluator, Measure, MetricRow, Query, Ranking, keep_open};
use crate::format::{
    HeldOutShard, MODEL, STUDENT_METRICS, StoredRun, read_model, read_student_ids,
    read_student_metrics, shards_of,
};
use crate::store::{columns::concatenated, read_table};
use crate::{
    api::scores_name, connect::TablePath, graph::is_run, input::IdIndex, input::id_texts,
    monitor::Monitor, random::named,
};

/// The files from which a run's held-out students and their lists are read.
const HELD_OUT_FILES: [&str; 5] = [MODEL, FEATURES, EARLIER, HELD_OUT_LISTS[0], HELD_OUT_LISTS[1]];

fn check_alike([first, second]: [&StoredRun; 2]) -> Result<()> {
    let [a, b] = [first, second].map(|run| &run.manifest.settings.evaluate);
    if (a.levels, a.convention) != (b.levels, b.convention) {
        let advice = "run one again with the other's";
        bail!("the runs differ in `evaluate.levels` or `evaluate.convention`; {advice}");
    }
    let periods = [first, second].map(|run| run.manifest.cohort.as_ref().map(|x| &x.period));
    if periods[0] != periods[1] {
        bail!("the runs are of different periods, so their students are not the same");
    }
    let cuts = [first, second]
        .map(|run| run.manifest.log().map(|x| (&x.as_of, &x.test_cut, &x.validation_cut)));
    if cuts[0] != cuts[1] {
        bail!(
            "the runs do not hold out the same stretch of a log; give them the same `preferences.as_of` and `split.horizon`"
        );
    }
    Ok(())
}

/// Each held-out student's list by their split and id, as a digest of its colleges' ids and places.
fn list_digests(path: &Path) -> Result<HashMap<(&'static str, String), u64>> {
    let run = StoredRun::named(path, &HELD_OUT_FILES)?;
    if run.files().select(&HELD_OUT_LISTS).files.is_empty() {
        bail!(
            "the runs read different preferences, and {} keeps no held-out lists that would show \
             whose are the same; run it again on the other's tables",
            run.store.folder.name()
        );
    }
    let (model, mut digests) = (read_model(&run.store)?, HashMap::default());
    for shard in run.held_out() {
        let HeldOutShard { split, ids, lists, .. } = run.read_held_out(shard, &model)?;
        let ids = id_texts(&ids);
        for (id, list) in ids.iter().flatten().zip(lists.iter()).filter(|x| !x.1.is_empty()) {
            let each =
                list.iter().map(|x| named(x.place.into(), &model.colleges.ids.texts[x.college]));
            digests.insert((split.name(), id.to_owned()), each.fold(0, u64::wrapping_add));
        }
    }
    Ok(digests)
}

/// A difference says nothing of the models where a student's list has changed. Returns the students
/// whose lists are known to be the same in both runs, or `None` if nobody's is known to differ.
fn with_same_lists(
    paths: [&Path; 2],
    monitor: &Monitor,
) -> Result<Option<HashSet<(&'static str, String)>>> {
    let [mut first, second] = [list_digests(paths[0])?, list_digests(paths[1])?];
    first.retain(|id, _| second.contains_key(id));
    let changed = first.extract_if(|id, digest| second[id] != *digest).count();
    if changed > 0 && first.is_empty() {
        bail!(
            "every held-out student's list differs between the runs; run both on the same tables"
        );
    }
    monitor.warn_of(
        changed,
        "student(s) have different preferences in the two runs, and are left out",
    );
    Ok((changed > 0).then(|| first.into_keys().collect()))
}

/// Measures a table of scores against the lists that `run` held out. Returns the splits in which
/// anyone has a score.
fn measure_table(
    path: &Path,
    run: &StoredRun,
    width: usize,
    into: &mut HeldOut,
    monitor: &Monitor,
) -> Result<Vec<&'static str>> {
    let (files, settings) = (run.files(), &run.manifest.settings);
    if files.select(&HELD_OUT_LISTS).files.is_empty() {
        bail!(
            "{} keeps no held-out lists to judge a table by; run it again, with validation or test students",
            run.store.folder.name()
        );
    }
    run.verified(&HELD_OUT_FILES[1..])?;
    let model = read_model(&run.store)?;
    let colleges = &model.colleges;
    let ids = shards_of(&run.store).map(|shard| read_student_ids(&run.store, shard));
    let everyone = IdIndex::new(concatenated(&ids.collect::<Result<Vec<_>>>()?)?);
    let sides = [
        ("the run's students", everyone.array.clone()),
        ("the run's colleges", colleges.ids.array.clone()),
    ];
    let table = TablePath::new(path, "give a run's folder, or a table of scores").open()?;
    let market = KnownMarket { sides, labels: None, lists: None, period: None };
    let scores = scores_by_id(table, market, (&settings.roles(), None), monitor)?;

    let evaluator = Evaluator::new("", &settings.evaluate, colleges, vec![0.0; colleges.set.len()]);
    let (mut kept, mut measured) = (Vec::new(), Vec::new());
    // Scores are of one time, which for a log is the cut of its test.
    for shard in run.held_out().into_iter().filter(|x| !settings.is_log() || x.1 == Split::Test) {
        let HeldOutShard { number, split, ids, students, lists } =
            &run.read_held_out(shard, &model)?;
        let slices = Slices::from_table(&files.read(&part_of(SLICES, *number), None)?)?;
        let (mut sums, ids) = (evaluator.for_shard(slices), id_texts(ids));
        for (row, list) in lists.iter().enumerate().filter(|x| !x.1.is_empty()) {
            let (open, at) =
                (&colleges.set.open(students, row), everyone.find::<u32>(ids.value(row)));
            let given = keep_open(&scores[at.expect("it is of the run") as usize], open, &mut kept);
            let query = Query { students, row, open, list };
            let mut values = sums.add(query, Ranking::Given(given, open.len())).to_vec();
            values.resize(width, f64::NAN);
            measured.push((*split, ids.value(row).to_owned(), given.is_empty(), values));
        }
    }
    // Many tools score only the test students.
    let is_scored = |split: &Split| measured.iter().any(|x| x.0 == *split && !x.2);
    let splits = Vec::from_iter(Split::ALL.into_iter().filter(is_scored));
    if splits.is_empty() {
        bail!("{}: no student whom the run held out has a score; check the ids", path.display());
    }
    measured.retain(|x| splits.contains(&x.0));
    monitor.warn_of(
        measured.iter().filter(|x| x.2).count(),
        "held-out student(s) have no score in the table, and count all the same",
    );
    measured.iter().for_each(|(split, id, _, values)| into.add(split.name(), id, values));
    Ok(splits.into_iter().map(Split::name).collect())
}

/// Compares two runs, or a run and a table. A difference is the second's value less the first's.
pub fn compare_runs(paths: [&Path; 2], monitor: &Monitor) -> Result<Vec<MetricRow>> {
    let are_runs = paths.map(|path| is_run(path, &Default::default()));
    let for_table = if are_runs == [true; 2] { &[][..] } else { &HELD_OUT_FILES };
    let wanted = [&[STUDENT_METRICS, SLICES], for_table].concat();
    let [first, second] =
        [0, 1].map(|at| are_runs[at].then(|| StoredRun::named(paths[at], &wanted)).transpose());
    let sides = [first?, second?];
    let runs = Vec::from_iter(sides.iter().flatten());
    let (Some(&first), Some(&last)) = (runs.first(), runs.last()) else {
        let [a, b] = paths.map(Path::display);
        bail!(
            "neither {a} nor {b} is a run; one must be the folder of a whole run, such as out/latest"
        );
    };
    check_alike([first, last])?;
    // A run on a cluster has no fingerprint of its preferences alone, but one of all its shards.
    let [ours, theirs] = [first, last]
        .map(|run| ["preferences", "shards"].map(|table| run.manifest.inputs.get(table)));
    let same_lists = if ours == theirs { None } else { with_same_lists(paths, monitor)? };
    let mut measures: Vec<Measure> = first.manifest.settings.evaluate.student_measures();
    measures.retain(|x| x.k.is_none_or(|k| last.manifest.settings.evaluate.cutoffs.contains(&k)));

    let mut comparison = Comparison::default();
    let parts =
        |run: &StoredRun, table: &str| run.verified(&[table]).map(|x| Vec::from_iter(x.paths()));
    for run in runs.iter().rev() {
        let of_log = |x: &(usize, Split)| (part_of(SLICES, x.0), Some(x.1.name()));
        let tables = run
            .manifest
            .log()
            .map_or(vec![(SLICES.to_owned(), None)], |x| x.held_out.iter().map(of_log).collect());
        for (name, split) in tables {
            for path in parts(run, &name)? {
                let table = read_table(&path, None)?;
                comparison.add_slices(
                    table.column("student_id")?,
                    Slices::from_table(&table)?,
                    split,
                );
            }
        }
    }
    let students = [&mut comparison.baseline, &mut comparison.other];
    let mut splits = vec![Split::Validation.name(), Split::Test.name(), CROSS_VALIDATION];
    if let Some(at) = sides.iter().position(Option::is_none) {
        splits = measure_table(paths[at], first, measures.len(), students[at], monitor)?;
    }
    for (run, students) in sides.iter().zip(students).filter_map(|x| Some((x.0.as_ref()?, x.1))) {
        for path in parts(run, STUDENT_METRICS)? {
            read_student_metrics(&path, &measures, |split, id, values| {
                if splits.contains(&split)
                    && same_lists.as_ref().is_none_or(|x| x.contains(&(split, id.to_owned())))
                {
                    students.add(split, id, values);
                }
            })?;
        }
    }
    let name = |at: usize| {
        sides[at].as_ref().map_or_else(|| scores_name(paths[at]), |x| x.manifest.run_id.clone())
    };
    let mut names = [name(1), name(0)];
    if names[0] == names[1] {
        names = [paths[1], paths[0]].map(|path| path.display().to_string());
    }
    let (rows, unpaired) = comparison.rows(&names, &measures);
    monitor.warn_of(unpaired, "student(s) are held out in one run only, and are left out");
    if rows.iter().all(|row| row.paired.is_none()) {
        bail!("no student is held out in both runs; give them the same [split]");
    }
    Ok(rows)
}
