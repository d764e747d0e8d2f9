//! Scores a table of students, with their choices and their rows of the tables of pairs.

use arrow::array::{Array, ArrayRef, RecordBatch};
use rayon::prelude::*;

use super::encode::{EncodedTable, IdNeed, encode_table};
use super::scored::{Scored, log_chances, ranked_table};
use crate::cohort::{Lists, OpenPairs, OtherRows, Roles, Sources, Tables, verdicts_of_list};
use crate::error::{Result, bail};
use crate::input::{Diagnostics, MemorySource, Source, Table, id_texts, plain_spelling};
use crate::model::BLOCK_STUDENTS;
use crate::store::Spill;
use crate::{index::PeriodIndex, kernels::ABSENT, monitor::Monitor, trained::Model};

/// The students of a table, ready to be scored.
pub struct Students<'a> {
    model: &'a Model,
    table: EncodedTable,
    choices: Option<Lists>,
    /// Each student's choosiness, where the model has learned the chance of a yes and knows theirs.
    choosiness: Vec<f32>,
}

impl<'a> Students<'a> {
    /// Reads `sources.students`, and joins any other table to it. `sources.colleges` is not read.
    pub(crate) fn read(
        model: &'a Model,
        mut sources: Sources,
        roles: &Roles,
        need: IdNeed,
        monitor: &Monitor,
    ) -> Result<Self> {
        let lacks_pairs =
            model.ranking.encoders().pairs.table.is_some() && sources.pair_features.is_none();
        let lacks_open = model.ranking.rules.has_eligibility_table && sources.eligibility.is_none();
        let (is_log, has_events) = (model.ranking.log().is_some(), sources.preferences.is_some());
        sources.preferences.take_if(|source| is_empty(&**source, "preferences", roles));
        let is_joined = sources.named().count() > 2;
        let need = if is_joined || lacks_pairs || lacks_open {
            IdNeed::Required
        } else if is_log && need == IdNeed::Unread {
            IdNeed::Optional
        } else {
            need
        };
        if need == IdNeed::Required {
            check_one_period(&sources, roles)?;
        }
        let Some(source) = sources.students.as_deref() else {
            bail!("`students` is missing; give it a table")
        };
        let table = encode_table(&model.ranking, source, roles, need, monitor)?;
        let mut students = Self { model, table, choices: None, choosiness: Vec::new() };
        if is_log {
            students.take_histories(has_events)?;
        }
        let Some(ids) = students.table.ids.clone().filter(|ids| !ids.is_empty()) else {
            return Ok(students);
        };
        students.take_choosiness(&ids);
        if is_joined {
            // An empty table of pairs says that these students have no rows.
            sources.pair_features.take_if(|source| is_empty(&**source, "features", roles));
            let colleges = model.ranking.colleges.ids.array.clone();
            sources.students =
                Some(MemorySource::of("students", vec![("student_id", ids.clone())]));
            sources.colleges = MemorySource::of("the model", vec![("college_id", colleges)]);
            sources.other_rows = OtherRows::InAllTables;
            students.join(&sources, roles, monitor)?;
        }
        if lacks_pairs || lacks_open {
            students.take_rows_of_fit(&ids, lacks_pairs, lacks_open)?;
        }
        let (set, encoded) = (&model.ranking.colleges.set, &students.table.encoded);
        let shut_out = (0..encoded.len()).filter(|&student| set.open(encoded, student).len() == 0);
        monitor.warn_of(shut_out.count(), "student(s) have no open college");
        Ok(students)
    }

    /// Gives the students of a log the histories that the model has for their ids. A model that
    /// keeps no students needs to be told of their events, or it would take them all for newcomers.
    fn take_histories(&mut self, has_events: bool) -> Result<()> {
        let EncodedTable { ids, encoded, .. } = &mut self.table;
        let ids = ids.as_ref().filter(|ids| !ids.is_empty()).map(id_texts);
        let known = match (&ids, self.model.known_students()) {
            (Some(_), Err(_)) if !has_events => bail!(
                "the model does not keep its log; give these students' events as `choices` in Python, or as the table `preferences` in Rust; it may be empty"
            ),
            (_, known) => known.ok(),
        };
        let history = |row: usize| {
            let found = known
                .zip(ids.as_ref())
                .and_then(|(known, ids)| Some(known.at(known.find(ids.value(row))?)));
            found.map_or(Vec::new(), |(shard, row)| shard.events[row].to_vec())
        };
        self.model.ranking.add_events(encoded, &(0..encoded.len()).map(history).collect());
        Ok(())
    }

    /// Gives the model's own students the choosiness that it has for them.
    fn take_choosiness(&mut self, ids: &ArrayRef) {
        let known =
            self.model.ranking.chance.as_ref().and_then(|_| self.model.known_students().ok());
        for (row, id) in id_texts(ids).iter().map(Option::unwrap_or_default).enumerate() {
            let found =
                known.and_then(|x| Some(x.choosiness[x.find_same(id, &self.table.encoded, row)?]));
            self.choosiness.push(found.unwrap_or(0.0));
        }
    }

    /// Gives the fit's own students their rows of the tables that the caller left out.
    fn take_rows_of_fit(
        &mut self,
        ids: &ArrayRef,
        lacks_pairs: bool,
        lacks_open: bool,
    ) -> Result<()> {
        let (key, advice) = match lacks_open {
            true => ("eligibility.table", "give these students' rows as `eligibility`"),
            false => ("features.table", "give these students' rows as `pairs`, which may be empty"),
        };
        let Ok(known) = self.model.known_students() else {
            bail!("the model needs its `{key}`, which is not kept with it; {advice}");
        };
        let (encoded, mut found) = (&mut self.table.encoded, Vec::new());
        for (row, id) in id_texts(ids).iter().map(Option::unwrap_or_default).enumerate() {
            let Some(student) = known.find_same(id, encoded, row) else {
                bail!(
                    "student `{id:.100}` is new, or has another profile than in the fit, so the fit's \
                     `{key}` does not apply; {advice}"
                );
            };
            found.push(known.at(student));
        }
        if lacks_pairs {
            encoded.paired = found.iter().map(|(x, row)| x.paired[*row].to_vec()).collect();
            encoded.pair_values =
                found.iter().map(|(x, row)| x.pair_values[*row].to_vec()).collect();
        }
        if lacks_open {
            encoded.open = found.iter().map(|(x, row)| x.open[*row].to_vec()).collect();
        }
        Ok(())
    }

    /// Joins the choices and the tables of pairs to the students. The profiles in `sources` hold
    /// only the ids of these students and of the model's colleges.
    fn join(&mut self, sources: &Sources, roles: &Roles, monitor: &Monitor) -> Result<()> {
        let (encoders, encoded) = (self.model.ranking.encoders(), &mut self.table.encoded);
        let mut roles = Roles {
            preferences: roles.preferences.clone(),
            spelling: roles.spelling,
            times: encoders.students.time_reading(),
            open: roles.open.clone(),
            pair_keys: roles.pair_keys.clone(),
            eligibility_keys: roles.eligibility_keys.clone(),
            event_scale: self.model.ranking.log().map(|log| log.scale),
            ..Roles::default()
        };
        roles.preferences.by = Default::default();
        // Choices alone say nothing of which rules of eligibility the model needs.
        if sources.eligibility.is_none() {
            roles.open = Some(OpenPairs::All(true));
        }
        let tables = Tables::read(sources, &roles, &[], None, monitor)?;
        let colleges = &tables.periods[PeriodIndex::LATEST].colleges;
        assert!(colleges.is_sorted(), "colleges are in order of id");
        if let Some(table) = &tables.pair_columns {
            let Some(columns) = &encoders.pairs.table else {
                bail!(
                    "the model was trained with no `features.table`, so it has no use for `pairs`"
                );
            };
            if let Some((name, _)) = columns.iter().find(|column| table.find(&column.0).is_none()) {
                bail!(
                    "the table of pairs has no column `{name}`, which the model was trained with"
                );
            }
            let rows = Vec::from_iter(0..encoded.len() as u32);
            encoders.pairs.encode_table(encoded, table, &rows);
            if table.rows.items().is_empty() {
                monitor.warn(
                    "the table of pairs has no row for these students; give theirs as `pairs`",
                );
            }
        }
        encoded.open = tables.open.unwrap_or_default();
        tables.log.iter().for_each(|log| self.model.ranking.add_events(encoded, &log.events));
        // A table in which nobody declines holds only choices, which say nothing of choosiness.
        let declined = tables.declined.filter(|declined| !declined.items().is_empty());
        if let Some((chance, declined)) = self.model.ranking.chance.as_ref().zip(declined) {
            for (row, choosiness) in self.choosiness.iter_mut().enumerate() {
                let verdicts = verdicts_of_list(&tables.lists[row], &declined[row]);
                if !verdicts.is_empty() {
                    *choosiness = chance.choosiness(&encoded.rows, row, &verdicts);
                }
            }
        }
        self.choices = sources.preferences.is_some().then_some(tables.lists);
        Ok(())
    }

    /// How many rows the table has, blank ones included.
    pub fn height(&self) -> usize {
        self.table.height
    }

    /// Maps each student's scores, after any choices of theirs. Scores are held a block at a time.
    pub(crate) fn map<T: Send>(
        &self,
        monitor: &Monitor,
        of_scores: impl Fn(usize, Scored) -> T + Sync,
    ) -> Result<Vec<T>> {
        let (model, rows) = (&self.model.ranking, Vec::from_iter(0..self.table.encoded.len()));
        let blocks = rows.par_chunks(BLOCK_STUDENTS).map(|rows| {
            let scores = model.score_all(&self.table.encoded.select(rows))?;
            let each = rows.iter().zip(scores.outer_iter()).map(|(&student, own)| {
                let choices = self.choices.as_ref().map_or(&[][..], |lists| &lists[student]);
                let own = own.to_slice().expect("row-major");
                let stored = self.choosiness.get(student).copied().unwrap_or(0.0);
                let log_chances = log_chances(model, (&self.table.encoded, student), stored, own);
                of_scores(
                    student,
                    Scored { scores: model.personal.complete(own, choices), log_chances },
                )
            });
            monitor.check_cancelled().map(|()| Vec::from_iter(each))
        });
        Ok(blocks.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// Spreads the students' `values` over the table's rows. A blank row gets `blank`.
    pub(crate) fn by_row<T: Clone>(&self, values: Vec<T>, blank: T) -> Vec<T> {
        let mut all = vec![blank; self.table.height];
        self.table.rows.iter().zip(values).for_each(|(&row, value)| all[row as usize] = value);
        all
    }

    /// Fills a matrix of the table's rows by colleges. A closed college or a blank row gets NaN.
    pub fn fill_scores(&self, matrix: &mut [f32], monitor: &Monitor) -> Result<()> {
        let rows = matrix.chunks_mut(self.model.college_ids().len()).map(std::sync::Mutex::new);
        let rows = Vec::from_iter(rows);
        let lock = |row: usize| rows[row].lock().expect("each row has one writer");
        let blank =
            (0..rows.len()).filter(|&row| self.table.rows.binary_search(&(row as u32)).is_err());
        blank.for_each(|row| lock(row).fill(f32::NAN));
        let fill = |student: usize, Scored { scores, .. }| {
            for (cell, score) in lock(self.table.rows[student] as usize).iter_mut().zip(scores) {
                *cell = if score == ABSENT { f32::NAN } else { score };
            }
        };
        self.map(monitor, fill).map(drop)
    }

    /// A table of each student's `count` best colleges. The ids must have been read.
    pub fn recommend(&self, count: usize, monitor: &Monitor) -> Result<RecordBatch> {
        let (ids, model) = (self.table.ids.as_ref().expect("they were read"), &self.model.ranking);
        Ok(ranked_table(model, ids, &self.map(monitor, |_, scored| scored.best(model, count))?))
    }
}

/// Refuses a table of several periods, since an id names one student only within a period.
fn check_one_period(sources: &Sources, roles: &Roles) -> Result<()> {
    let Some(name) = &roles.period else { return Ok(()) };
    let mut periods = foldhash::HashSet::default();
    for (section, source) in sources.named().filter(|x| x.0 != "colleges") {
        let (expected, diagnostics) = (roles.expected(section), Diagnostics::default());
        let table = Table::parse(source, &expected, roles.spelling, &Spill::Memory, &diagnostics)?;
        let Ok(field) = table.find(name, "period") else { continue };
        let cells = table.texts(field)?;
        let own = foldhash::HashSet::from_iter(cells.iter().flatten().map(plain_spelling));
        periods.extend(own.iter().map(|&period| period.to_owned()));
        let problem = match (own.len(), periods.len()) {
            (2.., _) => "holds several periods; keep the rows of one",
            (_, 2..) => "holds another period than the other tables; give the same one in each",
            _ => continue,
        };
        return Err(table.fault(format!("column `{name}` {problem}")));
    }
    Ok(())
}

/// Whether a table has no rows. An unreadable one is not empty, and fails when it is joined.
fn is_empty(source: &dyn Source, section: &str, roles: &Roles) -> bool {
    let (expected, diagnostics) = (roles.expected(section), Diagnostics::default());
    let table = Table::parse(source, &expected, roles.spelling, &Spill::Memory, &diagnostics);
    table.is_ok_and(|table| table.height() == 0)
}
