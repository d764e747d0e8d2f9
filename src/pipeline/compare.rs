//! Paired differences between two runs, on the students whom both held out.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::manifest::StoredRun;
use super::stages::SLICES;
use super::stages::evaluate::STUDENT_METRICS;
use crate::cohort::{Slices, id_texts};
use crate::error::{Error, Result};
use crate::evaluate::{COMPLETION, CROSS_VALIDATION, Figure, Measure, StudentTable, Tallies};

const HELD_OUT: [&str; 3] = ["validation", "test", CROSS_VALIDATION];

/// The slices shard by shard, and each student's shard and row.
type Slicing = (Vec<Slices>, HashMap<u128, (usize, usize)>);

fn key(id: &str) -> u128 {
    xxh3_128(id.as_bytes())
}

impl StoredRun {
    /// The shards of a table, checked against the manifest.
    fn parts(&self, table: &str) -> impl Iterator<Item = Result<PathBuf>> {
        let files = self.manifest.files.iter().filter(move |file| file.0.starts_with(table));
        files.map(|(name, recorded)| {
            let path = self.folder.join(name);
            recorded.verify(&path).map(|()| path).map_err(|cause| Error::input(cause.to_string()))
        })
    }

    /// Visits the position in [`HELD_OUT`], the key and the values of each student there.
    fn held_out(
        &self,
        measures: &[Measure],
        mut visit: impl FnMut(usize, u128, &[f64]),
    ) -> Result<()> {
        self.parts(STUDENT_METRICS).try_for_each(|path| {
            StudentTable::read(&path?, measures, |split, id, values| {
                HELD_OUT
                    .iter()
                    .position(|&x| x == split)
                    .into_iter()
                    .for_each(|at| visit(at, key(id), values));
            })
        })
    }

    fn slices(&self) -> Result<Slicing> {
        let (mut shards, mut places) = (Vec::new(), HashMap::default());
        for path in self.parts(SLICES) {
            let (ids, slices) = Slices::read(&path?)?;
            let rows = (0..).map(|row| (shards.len(), row));
            places.extend(id_texts(&ids).iter().flatten().map(key).zip(rows));
            shards.push(slices);
        }
        Ok((shards, places))
    }
}

/// The first run is the baseline, so a difference is the second's value less the first's.
pub fn compare(runs: [&Path; 2], warnings: &mut Vec<String>) -> Result<Vec<Figure>> {
    let [first, second] =
        runs.map(|run| StoredRun::named(run, &[&format!("{STUDENT_METRICS}/"), SLICES]));
    let (first, second) = (&first?, &second?);
    let [a, b] = [first, second].map(|run| &run.manifest.settings.evaluate);
    if (a.levels, a.convention) != (b.levels, b.convention) {
        return Err(Error::input(
            "the runs differ in `evaluate.levels` or `evaluate.convention`; run one again with the other's",
        ));
    }
    let periods = [first, second].map(|run| run.manifest.cohort.as_ref().map(|x| &x.period));
    if periods[0] != periods[1] {
        return Err(Error::input(
            "the runs are of different periods, so their students are not the same",
        ));
    }
    let [ours, theirs] = [first, second].map(|run| run.manifest.inputs.get("preferences"));
    if ours.zip(theirs).is_some_and(|(ours, theirs)| ours != theirs) {
        warnings
            .push("the runs read different preferences; each is judged against its own".to_owned());
    }
    let mut measures = [a.measures(""), a.measures(COMPLETION)].concat();
    measures.retain(|measure| measure.k.is_none_or(|k| b.cutoffs.contains(&k)));

    let mut earlier = HashMap::default();
    first.held_out(&measures, |split, id, values| {
        _ = earlier.insert((split, id), values.to_vec())
    })?;
    let slicings = [second.slices()?, first.slices()?];
    let (mut tallies, mut unpaired) = (HELD_OUT.map(|_| Tallies::default()), 0);
    second.held_out(&measures, |split, id, ours| {
        let Some(theirs) = earlier.remove(&(split, id)) else {
            unpaired += 1;
            return;
        };
        let places = slicings
            .iter()
            .filter_map(|(shards, places)| places.get(&id).map(|at| (&shards[at.0], at.1)));
        let mut slices: Vec<_> = places.flat_map(|(slices, row)| slices.of(row)).collect();
        slices.sort_by_key(|slice| slice.0);
        slices.dedup_by_key(|slice| slice.0);
        tallies[split].add(&[ours, &theirs].concat(), measures.len(), slices.into_iter());
    })?;
    if let unpaired @ 1.. = unpaired + earlier.len() {
        warnings
            .push(format!("{unpaired} student(s) are held out in one run only, and are left out"));
    }

    let mut names = [second, first].map(|run| run.manifest.run_id.clone());
    if names[0] == names[1] {
        names = [runs[1], runs[0]].map(|run| run.display().to_string());
    }
    let by_split = tallies.into_iter().zip(HELD_OUT);
    let figures: Vec<_> =
        by_split.flat_map(|(x, split)| x.figures(split, &names, &measures)).collect();
    match figures.iter().any(|figure| figure.lead.is_some()) {
        true => Ok(figures),
        false => {
            Err(Error::input("no student is held out in both runs; give them the same [split]"))
        }
    }
}
