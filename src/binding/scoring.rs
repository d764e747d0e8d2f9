//! Scores a table of students, or one profile.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{Float32Type, Float64Type, Int32Type};
use rayon::prelude::*;

use super::{keys::CallSettings, model::PythonModel};
use crate::cohort::{Lists, Roles, Sources, Tables, id_sources};
use crate::error::{Error, Result, bail};
use crate::features::{Encoded, Profile};
use crate::index::{CollegeIndex, PeriodIndex};
use crate::input::{Diagnostics, Source, Table};
use crate::kernels::{ABSENT, top_k};
use crate::model::BLOCK_STUDENTS;
use crate::serve::{JsonObject, text};
use crate::store::columns::{numbers, take, texts};
use crate::store::{Columns, Spill, record_batch};
use crate::{
    api::IdNeed, input::TablePath, monitor::Monitor, pipeline::table_paths, settings::Config,
};

/// The students of a table, ready to be scored.
pub struct ScoredStudents {
    ids: Option<ArrayRef>,
    encoded: Encoded,
    choices: Option<Lists>,
}

impl ScoredStudents {
    /// How many there are.
    pub fn count(&self) -> usize {
        self.encoded.len()
    }
}

/// A student's row, a college, its rank from 1, and its score.
type RankedCollege = (u32, CollegeIndex, i32, f32);

fn best_of(
    student: usize,
    scores: &[f32],
    count: usize,
) -> impl Iterator<Item = RankedCollege> + use<> {
    let mut best = Vec::new();
    top_k(scores, count.min(scores.len()), &mut best);
    best.into_iter()
        .zip(1..)
        .map(move |((college, score), rank)| (student as u32, college, rank, score))
}

impl PythonModel {
    /// Reads `students.path`, and joins any choices, pair features and eligibility to it.
    pub fn students(
        &self,
        keys: &CallSettings,
        needs_ids: bool,
        monitor: &Monitor,
    ) -> Result<ScoredStudents> {
        let config = keys.unchecked()?;
        let paths = table_paths(&config);
        let open = |name: &str| paths.get(name).map(TablePath::open).transpose();
        let [preferences, pair_features, eligibility] =
            ["preferences", "features", "eligibility"].map(open);
        let (preferences, pair_features, eligibility) =
            (preferences?, pair_features?, eligibility?);
        let is_joined = preferences.is_some() || pair_features.is_some() || eligibility.is_some();
        let need = if needs_ids || is_joined { IdNeed::Required } else { IdNeed::Optional };
        let (source, roles) = (paths["students"].open()?, &config.roles());
        let by_id = [
            Some(&source).filter(|_| need == IdNeed::Required),
            preferences.as_ref(),
            pair_features.as_ref(),
            eligibility.as_ref(),
        ];
        for (source, section) in
            by_id.into_iter().zip(["students", "preferences", "features", "eligibility"])
        {
            source.map_or(Ok(()), |source| check_one_period(&**source, section, roles))?;
        }
        let (ids, encoded) = self.model.encode_table(&*source, roles, need, monitor)?;
        let mut students = ScoredStudents { ids, encoded, choices: None };
        if let Some(ids) = students.ids.clone().filter(|ids| is_joined && !ids.is_empty()) {
            let sides = [("students", ids), ("the model", self.model.colleges.ids.array.clone())];
            let sources = Sources { preferences, pair_features, eligibility, ..id_sources(sides) };
            self.join(&mut students, &sources, &config, monitor)?;
        }
        Ok(students)
    }

    /// Rows of other students are passed over.
    fn join(
        &self,
        students: &mut ScoredStudents,
        sources: &Sources,
        config: &Config,
        monitor: &Monitor,
    ) -> Result<()> {
        let Roles { mut preferences, spelling, open, .. } = config.roles();
        preferences.by = Default::default();
        let roles = Roles {
            preferences,
            spelling,
            open,
            skips_other_students: [true; 2],
            ..Roles::default()
        };
        let tables = Tables::read(sources, &roles, &[], None, monitor)?;
        assert!(
            tables.periods[PeriodIndex::LATEST].colleges.is_sorted(),
            "a model's colleges are in order of id"
        );
        if let Some(table) = &tables.pair_columns {
            let rules = &self.model.encoders().pairs;
            let Some(columns) = &rules.table else {
                bail!(
                    "the model was trained with no `features.table`, so it has no use for `pairs`"
                );
            };
            if let Some((name, _)) = columns.iter().find(|column| table.find(&column.0).is_none()) {
                bail!(
                    "the table of pairs has no column `{name}`, which the model was trained with"
                );
            }
            let rows = Vec::from_iter(0..students.count() as u32);
            rules.encode_table(&mut students.encoded, table, &rows);
            if table.rows.items().is_empty() {
                monitor.warn(
                    "the table of pairs has no row for these students; give theirs as `pairs`",
                );
            }
        }
        students.encoded.open = tables.open.unwrap_or_default();
        let shut_out = students.encoded.open.iter().filter(|open| open.is_empty()).count();
        monitor
            .warn_of(shut_out, "student(s) have no open college; give their rows as `eligibility`");
        students.choices = sources.preferences.is_some().then_some(tables.lists);
        Ok(())
    }

    /// Fills a matrix of students by colleges, with NaN where a college is closed.
    pub fn scores(
        &self,
        students: &ScoredStudents,
        matrix: &mut [f32],
        monitor: &Monitor,
    ) -> Result<()> {
        let (rows, width) = (Vec::from_iter(0..students.count()), self.model.colleges.set.len());
        let blocks =
            rows.par_chunks(BLOCK_STUDENTS).zip(matrix.par_chunks_mut(BLOCK_STUDENTS * width));
        blocks.try_for_each(|(rows, block)| {
            let scores = self.model.score_all(&students.encoded.select(rows))?;
            for (cell, &score) in block.iter_mut().zip(scores.as_slice().expect("row-major")) {
                *cell = if score == ABSENT { f32::NAN } else { score };
            }
            monitor.check_cancelled()
        })
    }

    /// Each student's best colleges that are open and not yet chosen. The ids must have been read.
    pub fn recommend(
        &self,
        students: &ScoredStudents,
        count: usize,
        monitor: &Monitor,
    ) -> Result<RecordBatch> {
        let rows = Vec::from_iter(0..students.count());
        let blocks = rows.par_chunks(BLOCK_STUDENTS).map(|rows| {
            let (scores, mut ranked) =
                (self.model.score_all(&students.encoded.select(rows))?, Vec::new());
            for (&student, own) in rows.iter().zip(scores.outer_iter()) {
                let own = own.to_slice().expect("row-major");
                let personal = students
                    .choices
                    .as_ref()
                    .map(|x| self.model.personal.complete(own, &x[student]));
                ranked.extend(best_of(student, personal.as_deref().unwrap_or(own), count));
            }
            monitor.check_cancelled().map(|()| ranked)
        });
        let ranked = blocks.collect::<Result<Vec<_>>>()?.concat();
        let ids = take(
            students.ids.as_ref().expect("they were read"),
            Vec::from_iter(ranked.iter().map(|x| x.0)),
        );
        Ok(record_batch([vec![("student_id", ids)], self.columns_of(&ranked)].concat()))
    }

    fn columns_of(&self, ranked: &[RankedCollege]) -> Columns<'static> {
        let colleges = Vec::from_iter(ranked.iter().map(|x| x.1.0));
        vec![
            ("college_id", take(&self.model.colleges.ids.array, colleges)),
            ("rank", numbers::<Int32Type>(ranked.iter().map(|x| x.2))),
            ("score", numbers::<Float32Type>(ranked.iter().map(|x| x.3))),
        ]
    }

    /// Whether the model was trained with `features.table`.
    pub fn needs_pairs(&self) -> bool {
        self.model.encoders().pairs.table.is_some()
    }

    /// Whether the model reads this column of a profile.
    pub fn uses(&self, column: &str) -> bool {
        self.model.encoders().of_students().uses(column)
    }

    /// `profile` is a JSON object.
    pub fn recommend_one(
        &self,
        profile: &str,
        choices: &[String],
        count: usize,
    ) -> Result<RecordBatch> {
        let scores = self.model.scores(&profile_of(profile)?.with_choices(choices))?;
        Ok(record_batch(self.columns_of(&Vec::from_iter(best_of(0, &scores, count)))))
    }

    /// With the columns that `matchrank explain` prints.
    pub fn explain(&self, profile: &str, college: &str) -> Result<RecordBatch> {
        let parts = self.model.explain(&profile_of(profile)?, college)?;
        Ok(record_batch(vec![
            ("part", numbers::<Float64Type>(parts.iter().map(|x| x.value))),
            ("student_feature", texts(parts.iter().map(|x| &x.student_feature))),
            ("college_or_pair_feature", texts(parts.iter().map(|x| &x.other_feature))),
        ]))
    }
}

/// An id names one student only within a period.
fn check_one_period(source: &dyn Source, section: &'static str, roles: &Roles) -> Result<()> {
    let (Some(name), diagnostics) = (&roles.period, Diagnostics::default()) else { return Ok(()) };
    let table = Table::parse(
        source,
        &roles.expected(section),
        roles.spelling,
        &Spill::Memory,
        &diagnostics,
    )?;
    let Ok(field) = table.find(name, "period") else { return Ok(()) };
    let periods = table.texts(field)?;
    match foldhash::HashSet::from_iter(periods.iter().flatten()).len() {
        0 | 1 => Ok(()),
        _ => {
            Err(table.fault(format!("column `{name}` holds several periods; keep the rows of one")))
        }
    }
}

fn profile_of(json: &str) -> Result<Profile> {
    let columns: JsonObject = serde_json::from_str(json)
        .map_err(|cause| Error::input(format!("the student cannot be read: {cause}")))?;
    let given = columns.iter().filter(|column| !column.1.is_null());
    Ok(given.fold(Profile::new(), |profile, (name, value)| profile.with(name, text(value))))
}
