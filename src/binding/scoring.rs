//! Scores a table of students, or one profile.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{Float32Type, Float64Type, Int32Type};
use rayon::prelude::*;

use super::{keys::CallSettings, model::PythonModel};
use crate::api::{EncodedTable, IdNeed};
use crate::cohort::{Lists, OpenPairs, Roles, Sources, Tables, id_sources};
use crate::error::{Error, Result, bail};
use crate::features::Profile;
use crate::index::{CollegeIndex, PeriodIndex};
use crate::input::{Diagnostics, Source, Table, TablePath};
use crate::kernels::ABSENT;
use crate::model::BLOCK_STUDENTS;
use crate::store::columns::{numbers, take, texts};
use crate::store::{Columns, Spill, record_batch};
use crate::{monitor::Monitor, pipeline::table_paths, serve::Question, settings::Config};

/// The students of a table, ready to be scored.
pub struct ScoredStudents {
    table: EncodedTable,
    choices: Option<Lists>,
}

impl ScoredStudents {
    /// How many rows the table has, blank ones included.
    pub fn height(&self) -> usize {
        self.table.height
    }
}

/// A student's row, a college, its rank from 1, and its score.
type RankedCollege = (u32, CollegeIndex, i32, f32);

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
        let lacks_pairs = self.model.encoders().pairs.table.is_some() && pair_features.is_none();
        let lacks_open = self.model.rules.has_eligibility_table && eligibility.is_none();
        let need = if needs_ids || is_joined || lacks_pairs || lacks_open {
            IdNeed::Required
        } else {
            IdNeed::Optional
        };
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
        let table = self.model.encode_table(&*source, roles, need, monitor)?;
        let mut students = ScoredStudents { table, choices: None };
        let Some(ids) = students.table.ids.clone().filter(|ids| !ids.is_empty()) else {
            return Ok(students);
        };
        if is_joined {
            // An empty table of pairs says that these students have no rows.
            let pair_features = pair_features.filter(|source| !is_empty(&**source, roles));
            let colleges = self.model.colleges.ids.array.clone();
            let sides = [("students", ids.clone()), ("the model", colleges)];
            let sources = Sources { preferences, pair_features, eligibility, ..id_sources(sides) };
            self.join(&mut students, &sources, &config, monitor)?;
        }
        if lacks_pairs || lacks_open {
            self.take_rows_of_fit(&ids, &mut students.table, [lacks_pairs, lacks_open])?;
        }
        let (set, encoded) = (&self.model.colleges.set, &students.table.encoded);
        let shut_out = (0..encoded.len()).filter(|&student| set.open(encoded, student).len() == 0);
        monitor.warn_of(shut_out.count(), "student(s) have no open college");
        Ok(students)
    }

    /// Gives the fit's own students their rows of the tables that the caller left out.
    fn take_rows_of_fit(
        &self,
        ids: &ArrayRef,
        EncodedTable { encoded, .. }: &mut EncodedTable,
        [lacks_pairs, lacks_open]: [bool; 2],
    ) -> Result<()> {
        let (key, advice) = match lacks_open {
            true => ("eligibility.table", "give these students' rows as `eligibility`"),
            false => ("features.table", "give these students' rows as `pairs`, which may be empty"),
        };
        let Some(known) = self.fit_students()? else {
            bail!("the model needs its `{key}`, which is not kept with it; {advice}");
        };
        let rows = match known.find(ids, encoded) {
            Ok(rows) => rows.into_iter(),
            Err(id) => bail!(
                "student `{id:.100}` is new, or has another profile than in the fit, so the fit's \
                 `{key}` does not apply; {advice}"
            ),
        };
        if lacks_pairs {
            encoded.paired = known.tables.paired.select(rows.clone());
            encoded.pair_values = known.tables.pair_values.select(rows.clone());
        }
        if lacks_open {
            encoded.open = known.tables.open.select(rows);
        }
        Ok(())
    }

    /// Rows of other students are passed over.
    fn join(
        &self,
        students: &mut ScoredStudents,
        sources: &Sources,
        config: &Config,
        monitor: &Monitor,
    ) -> Result<()> {
        let Roles { mut preferences, spelling, open, pair_keys, eligibility_keys, .. } =
            config.roles();
        preferences.by = Default::default();
        // Choices alone say nothing of which rules of eligibility the model needs.
        let open = if sources.eligibility.is_some() { open } else { Some(OpenPairs::All(true)) };
        let roles = Roles {
            preferences,
            spelling,
            times: self.model.encoders().students.time_reading(),
            open,
            pair_keys,
            eligibility_keys,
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
            let rows = Vec::from_iter(0..students.table.encoded.len() as u32);
            rules.encode_table(&mut students.table.encoded, table, &rows);
            if table.rows.items().is_empty() {
                monitor.warn(
                    "the table of pairs has no row for these students; give theirs as `pairs`",
                );
            }
        }
        students.table.encoded.open = tables.open.unwrap_or_default();
        students.choices = sources.preferences.is_some().then_some(tables.lists);
        Ok(())
    }

    /// Fills a matrix of the table's rows by colleges, with NaN where a college is closed or a row is blank.
    pub fn scores(
        &self,
        students: &ScoredStudents,
        matrix: &mut [f32],
        monitor: &Monitor,
    ) -> Result<()> {
        let (table, width) = (&students.table, self.model.colleges.set.len());
        let rows = Vec::from_iter(0..table.encoded.len());
        let blocks =
            rows.par_chunks(BLOCK_STUDENTS).zip(matrix.par_chunks_mut(BLOCK_STUDENTS * width));
        blocks.try_for_each(|(rows, block)| {
            let scores = self.model.score_all(&table.encoded.select(rows))?;
            for (cell, &score) in block.iter_mut().zip(scores.as_slice().expect("row-major")) {
                *cell = if score == ABSENT { f32::NAN } else { score };
            }
            monitor.check_cancelled()
        })?;
        // From the end, so that each student's scores move down before their place is taken.
        let mut end = table.height;
        for (student, &row) in table.rows.iter().enumerate().rev() {
            let row = row as usize;
            matrix[(row + 1) * width..end * width].fill(f32::NAN);
            if row != student {
                matrix.copy_within(student * width..(student + 1) * width, row * width);
            }
            end = row;
        }
        matrix[..end * width].fill(f32::NAN);
        Ok(())
    }

    /// Each student's best colleges that are open, have seats and are not yet chosen. The ids must have been read.
    pub fn recommend(
        &self,
        students: &ScoredStudents,
        count: usize,
        monitor: &Monitor,
    ) -> Result<RecordBatch> {
        let rows = Vec::from_iter(0..students.table.encoded.len());
        let blocks = rows.par_chunks(BLOCK_STUDENTS).map(|rows| {
            let (scores, mut ranked) =
                (self.model.score_all(&students.table.encoded.select(rows))?, Vec::new());
            for (&student, own) in rows.iter().zip(scores.outer_iter()) {
                let own = own.to_slice().expect("row-major");
                let personal = students
                    .choices
                    .as_ref()
                    .map(|x| self.model.personal.complete(own, &x[student]));
                ranked.extend(self.best_of(student, personal.as_deref().unwrap_or(own), count));
            }
            monitor.check_cancelled().map(|()| ranked)
        });
        let ranked = blocks.collect::<Result<Vec<_>>>()?.concat();
        let ids = take(
            students.table.ids.as_ref().expect("they were read"),
            Vec::from_iter(ranked.iter().map(|x| x.0)),
        );
        Ok(record_batch([vec![("student_id", ids)], self.columns_of(&ranked)].concat()))
    }

    fn best_of(&self, student: usize, scores: &[f32], count: usize) -> Vec<RankedCollege> {
        let best = self.model.top_colleges(scores, count).into_iter().zip(1..);
        best.map(|((college, score), rank)| (student as u32, college, rank, score)).collect()
    }

    fn columns_of(&self, ranked: &[RankedCollege]) -> Columns<'static> {
        let colleges = Vec::from_iter(ranked.iter().map(|x| x.1.0));
        vec![
            ("college_id", take(&self.model.colleges.ids.array, colleges)),
            ("rank", numbers::<Int32Type>(ranked.iter().map(|x| x.2))),
            ("score", numbers::<Float32Type>(ranked.iter().map(|x| x.3))),
        ]
    }

    /// Whether the model reads this column of a profile.
    pub fn uses(&self, column: &str) -> bool {
        self.model.encoders().of_students().uses(column)
    }

    /// `request` is a line as `matchrank recommend` takes it.
    fn profile_of(&self, request: &str) -> Result<Profile> {
        let question: Question = serde_json::from_str(request)
            .map_err(|cause| Error::input(format!("the student cannot be read: {cause}")))?;
        Ok(question.student(&self.model.rules.spellings, |_| true))
    }

    /// Also returns the warnings.
    pub fn recommend_one(&self, request: &str, count: usize) -> Result<(RecordBatch, Vec<String>)> {
        let (scores, mut warnings) = self.model.scores_and_warnings(&self.profile_of(request)?)?;
        if scores.iter().all(|&score| score == ABSENT) {
            warnings.push("the student has no open college left".to_owned());
        }
        Ok((record_batch(self.columns_of(&self.best_of(0, &scores, count))), warnings))
    }

    /// With the columns that `matchrank explain` prints.
    pub fn explain(&self, request: &str, college: &str) -> Result<RecordBatch> {
        let parts = self.model.explain(&self.profile_of(request)?, college)?;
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

/// A table that cannot be read is not empty, and gives its error when it is joined.
fn is_empty(source: &dyn Source, roles: &Roles) -> bool {
    let (expected, diagnostics) = (roles.expected("features"), Diagnostics::default());
    let table = Table::parse(source, &expected, roles.spelling, &Spill::Memory, &diagnostics);
    table.is_ok_and(|table| table.height() == 0)
}
