//! Judges another model's scores, on a pipeline's students and by the code that judges a run.

use std::path::Path;

use rayon::prelude::*;

use super::settings::Settings;
use super::stages::ingest::Inputs;
use crate::cohort::{Choice, Cohort, Intake, Slices, Source, Split};
use crate::error::Result;
use crate::evaluate::{BASELINES, Figure, Panel, Popularity, Ranking, Totals};
use crate::features::{Encoders, Market, Open};

const BLOCK: usize = 8192;

pub fn judge_scores(
    settings: &Settings,
    scores: &Path,
    warnings: &mut Vec<String>,
) -> Result<Vec<Figure>> {
    let mut sources = Inputs::sources(settings)?;
    (sources.scores, sources.pair_features) = (Some(Source::read(scores, "check the path")?), None);
    let roles = settings.roles();
    let cohort = &Cohort::read(sources, roles, None, warnings)?;
    let encoders = &Encoders::blank(cohort, roles);
    let markets: Vec<_> =
        cohort.intakes.iter().map(|x| encoders.encode_market(cohort, &x.colleges)).collect();
    let ids = cohort.intakes[0].colleges.iter().map(|&row| cohort.colleges.ids.key(row).to_owned());
    let ids: Vec<_> = ids.collect();
    let popularity = popularity(cohort, (encoders, &markets), settings);
    let panel =
        Panel::new(&model_name(scores), &settings.evaluate, (&markets[0], &ids), popularity);

    let mut figures = Vec::new();
    for split in Split::ALL {
        let rows = rows_of(cohort, 0, split);
        let parts =
            rows.par_chunks(BLOCK).map(|rows| judge(cohort, (encoders, &markets[0]), &panel, rows));
        let (mut totals, mut all) = (Totals::default(), Counts::default());
        for (part, counts) in parts.collect::<Vec<_>>() {
            totals.merge(part);
            all = std::array::from_fn(|at| all[at] + counts[at]);
        }
        // Many tools score only the students who were held out.
        if let [listed, unscored, short] = all
            && unscored < listed
        {
            let (name, k) = (split.name(), settings.evaluate.cutoffs.last().expect("checked"));
            warnings.extend((unscored > 0).then(|| {
                format!("{unscored} {name} student(s) have no score, and count all the same")
            }));
            warnings.extend(
                (short > 0)
                    .then(|| format!("{short} {name} student(s) have fewer than {k} scores")),
            );
            figures.extend(panel.figures(name, totals));
        }
    }
    Ok(figures)
}

/// Of the students with a list: all, those with no score, and those with fewer than a cutoff.
type Counts = [usize; 3];

/// In the order of the table, in which lists and scores lie in memory.
fn rows_of(cohort: &Cohort, intake: usize, split: Split) -> Vec<u32> {
    let mut is_member = vec![false; cohort.lists.len()];
    let shards = cohort.shards.iter().filter(|x| (x.intake, x.split) == (intake, split));
    shards.flat_map(|shard| &shard.rows).for_each(|&row| is_member[row as usize] = true);
    (0..).zip(is_member).filter(|row| row.1).map(|row| row.0).collect()
}

fn model_name(scores: &Path) -> String {
    let name = scores.file_name().unwrap_or_default().to_string_lossy();
    match name.split('.').next().unwrap_or_default() {
        stem if stem.is_empty() || stem.contains('*') || BASELINES.contains(&stem) => "scores",
        stem => stem,
    }
    .to_owned()
}

fn popularity(
    cohort: &Cohort,
    (encoders, markets): (&Encoders, &[Market]),
    settings: &Settings,
) -> Vec<f32> {
    let (ids, last) = (&cohort.colleges.ids, &cohort.intakes[0].colleges);
    let positions: foldhash::HashMap<_, _> =
        last.iter().map(|&row| ids.key(row)).zip(0..).collect();
    let mut popularity = Popularity::new(last.len(), settings.evaluate.levels);
    for (intake, (market, Intake { colleges, .. })) in
        markets.iter().zip(&cohort.intakes).enumerate()
    {
        let carried: Vec<_> =
            colleges.iter().map(|&row| positions.get(ids.key(row)).copied()).collect();
        for rows in rows_of(cohort, intake, Split::Train).chunks(BLOCK) {
            let lists = rows.iter().map(|&row| &cohort.lists[row as usize]);
            let lists = market.open_lists(&encoders.encode_students(cohort, rows, &[]), lists);
            popularity.add(
                lists
                    .items()
                    .iter()
                    .filter_map(|&x| Some(Choice { college: carried[x.college as usize]?, ..x })),
            );
        }
    }
    popularity.scores()
}

fn judge(
    cohort: &Cohort,
    (encoders, market): (&Encoders, &Market),
    panel: &Panel,
    rows: &[u32],
) -> (Totals, Counts) {
    let (students, slices) =
        (encoders.encode_students(cohort, rows, &[]), Slices::new(&cohort.groupings, rows));
    let lists = market.open_lists(&students, rows.iter().map(|&row| &cohort.lists[row as usize]));
    let scores = cohort
        .scores
        .as_ref()
        .expect("its source was given")
        .select(rows.iter().map(|&row| row as usize));
    let deepest = *panel.protocol.cutoffs.last().expect("checked") as usize;
    let (mut sheet, mut counts, mut kept) =
        (panel.sheet(&students, &slices), Counts::default(), Vec::new());
    for (student, (list, mut given)) in lists.iter().zip(scores.iter()).enumerate() {
        let open = market.open(&students, student);
        if matches!(open, Open::Only(_)) {
            kept.clear();
            kept.extend(given.iter().filter(|entry| open.contains(entry.0)));
            given = &kept;
        }
        sheet.add(student, (Ranking::Given(given, open.len()), &open), list);
        let holds = [true, given.is_empty(), (1..deepest.min(open.len())).contains(&given.len())];
        counts = std::array::from_fn(|at| counts[at] + usize::from(holds[at] && !list.is_empty()));
    }
    (sheet.totals, counts)
}
