//! An encoded cohort: the colleges in memory, and the students a shard at a time.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::datatypes::{Float64Type, UInt32Type};
use rayon::prelude::*;

use super::choice::{Choice, Lists, Verdict, verdicts_of_list};
use super::layout::{
    ALL_CLOSED, CAPACITIES, CLOSED, DECLINED_PAIRS, FEATURES, LABELS, LAYOUT, Layout, PRIORITIES,
    SCORING_RULES, SLICES, ShardInfo, earlier_market, encoded_columns, json_table,
    latest_choices_name, lists_table, part_of, read_colleges, read_encoded, read_json_table,
    read_lists, read_scores, snapshot_names, students_table,
};
use super::log::{Everyone, read_snapshot};
use super::rule_columns::COLLEGE_COLUMNS;
use super::scoring_rules::ScoringRules;
use super::{
    college_columns::CollegeColumns, raw_columns::raw_column, rule_columns::StoredRuleColumns,
};
use super::{encoding::Colleges, scores::GivenScores, slices::Slices, split::Split};
use crate::error::Result;
use crate::features::{Encoded, Encoder, Encoders, Rows};
use crate::history::LogRules;
use crate::input::{IdIndex, id_texts};
use crate::{
    index::PeriodIndex, ragged::Ragged, store::Artifacts, store::Store, store::TableBatch,
    store::columns::concatenated,
};

pub struct Cohort {
    pub encoders: Arc<Encoders>,
    /// The colleges of each period.
    pub colleges: Vec<Arc<Colleges>>,
    /// The shards, with the latest period's first.
    pub shards: Vec<ShardInfo>,
    /// Whether any validation student has a list.
    pub has_validation: bool,
    store: Artifacts,
}

impl Cohort {
    /// Opens what [`ingest`](super::ingest::ingest) wrote.
    pub fn open(store: Artifacts) -> Result<Self> {
        let Layout { encoders, periods, shards, has_validation } = read_json_table(&store, LAYOUT)?;
        let read =
            |period| read_colleges(&store.read(&part_of("colleges/", period), None)?, &encoders);
        let colleges = match &encoders.pairs.log {
            Some(log) => vec![read(0)?; log.cuts.len()],
            None => (0..periods).map(read).collect::<Result<_>>()?,
        };
        Ok(Self { encoders: encoders.into(), colleges, shards, has_validation, store })
    }

    /// A cohort with these colleges and the students of another store, who have no lists.
    pub(super) fn with_students(&self, store: Artifacts, shards: Vec<ShardInfo>) -> Self {
        let (encoders, colleges) = (self.encoders.clone(), self.colleges.clone());
        Self { encoders, colleges, shards, has_validation: false, store }
    }

    /// The colleges that the outputs cover.
    pub fn latest_colleges(&self) -> &Arc<Colleges> {
        &self.colleges[PeriodIndex::LATEST]
    }

    pub fn log(&self) -> Option<&LogRules> {
        self.encoders.pairs.log.as_ref()
    }

    /// A period's colleges, ready to be scored. In a log they come with their snapshot, which is
    /// stored for all but the periods of training.
    pub fn colleges_at(&self, period: PeriodIndex) -> Result<Arc<Colleges>> {
        if self.log().is_none() {
            return Ok(self.colleges[period].clone());
        }
        let [colleges, peers] = snapshot_names(period).map(|name| self.store.read(&name, None));
        Ok(self.colleges[period].with_snapshot(read_snapshot([colleges?, peers?])?))
    }

    /// The latest choices before the cut of a log's period that has a stored snapshot. Each is the
    /// last event of one of these students.
    pub fn latest_choices(&self, period: PeriodIndex) -> Result<Encoded> {
        let table = self.store.read(&latest_choices_name(period), None)?;
        Ok(read_encoded(&table, &self.encoders.students)?.1)
    }

    /// Writes some of the latest period's `shards` as a cohort of their own, which can be scored.
    pub fn write_part(&self, shards: &[usize], store: &Store) -> Result<()> {
        let (encoders, infos) =
            (Encoders::clone(&self.encoders), shards.iter().map(|&x| self.shards[x]));
        let layout =
            Layout { encoders, periods: 1, shards: infos.collect(), has_validation: false };
        store.write(LAYOUT, json_table(&layout))?;
        self.store.select(&["colleges/"]).link_into(store)?;
        shards.iter().enumerate().try_for_each(|(at, &shard)| {
            let (ids, students) = self.students(shard)?;
            store.write(&part_of(FEATURES, at), encoded_columns(&ids, &students))
        })
    }

    /// The students of a log, with their whole histories.
    pub fn everyone(&self) -> Result<Everyone> {
        let latest = self.shards.partition_point(|shard| shard.period == PeriodIndex::LATEST);
        Everyone::new((0..latest).into_par_iter().map(|x| self.students(x)).collect::<Result<_>>()?)
    }

    /// How many students come before each shard, and last, how many there are.
    pub fn shard_starts(&self) -> Vec<usize> {
        let mut starts = vec![0];
        self.shards.iter().for_each(|shard| starts.push(starts[starts.len() - 1] + shard.students));
        starts
    }

    /// The ids of the latest period's students, in the order of [`StudentIndex`].
    pub fn latest_ids(&self) -> Result<ArrayRef> {
        let latest = self.shards.partition_point(|shard| shard.period == PeriodIndex::LATEST);
        concatenated(&(0..latest).into_par_iter().map(|x| self.ids(x)).collect::<Result<Vec<_>>>()?)
    }

    /// The validation students who have lists are all of one period.
    pub fn validation_period(&self) -> PeriodIndex {
        let last = self.shards.iter().rfind(|shard| shard.split == Split::Validation);
        last.map_or(PeriodIndex::LATEST, |shard| shard.period)
    }

    /// What readers know each of the latest colleges by.
    pub fn labels(&self) -> Result<Vec<String>> {
        Ok(IdIndex::new(self.store.read(LABELS, None)?.column("label")?.clone()).texts)
    }

    /// The latest period's name, which is empty without periods.
    pub fn period(&self) -> Result<String> {
        Ok(id_texts(self.store.read(LABELS, None)?.column("period")?).value(0).to_owned())
    }

    /// The latest colleges' seats, NaN where unknown.
    pub fn capacities(&self) -> Result<Vec<f64>> {
        Ok(self.store.read(CAPACITIES, None)?.numbers::<Float64Type>("capacity")?.to_vec())
    }

    pub fn scoring_rules(&self) -> Result<ScoringRules> {
        read_json_table(&self.store, SCORING_RULES)
    }

    fn students_name(&self, shard: usize) -> String {
        part_of(students_table(self.shards[shard].period), shard)
    }

    pub fn ids(&self, shard: usize) -> Result<ArrayRef> {
        self.store.read(&self.students_name(shard), Some(&["id"]))?.column("id").cloned()
    }

    /// A shard's ids and students.
    pub fn students(&self, shard: usize) -> Result<(ArrayRef, Encoded)> {
        read_encoded(&self.store.read(&self.students_name(shard), None)?, &self.encoders.students)
    }

    fn lists_part(&self, shard: usize, columns: &[&str]) -> Result<TableBatch> {
        self.store.read(&part_of(lists_table(self.shards[shard].split), shard), Some(columns))
    }

    pub fn lists(&self, shard: usize) -> Result<Lists> {
        read_lists(&self.lists_part(shard, &["colleges", "places"])?)
    }

    /// The verdicts of a shard of lists. Without `preferences.least` there are none, since a list
    /// alone does not say how often its student says no.
    pub fn verdicts(&self, shard: usize) -> Result<Ragged<Verdict>> {
        let name = part_of(DECLINED_PAIRS, shard);
        if !self.store.files.contains_key(&name) {
            return Ok((0..self.shards[shard].students).map(|_| []).collect());
        }
        let declined = self.store.read(&name, None)?.ragged::<UInt32Type>("colleges")?;
        let declined = declined.with_items(declined.items().iter().map(|&x| x.into()));
        let lists = self.lists(shard)?;
        Ok(lists.iter().zip(declined.iter()).map(|x| verdicts_of_list(x.0, x.1)).collect())
    }

    /// Whether each of a shard's students has stated no choice at all. A student whose choices are
    /// all closed has an empty list too, but is not waiting to fill it in.
    pub fn blanks(&self, shard: usize) -> Result<Vec<bool>> {
        let table = self.lists_part(shard, &["places", ALL_CLOSED])?;
        let closed =
            table.has(ALL_CLOSED).then(|| table.typed::<BooleanArray>(ALL_CLOSED)).transpose()?;
        let is_blank =
            |(at, list): (usize, &[_])| list.is_empty() && closed.is_none_or(|x| !x.value(at));
        Ok(table.ragged::<UInt32Type>("places")?.iter().enumerate().map(is_blank).collect())
    }

    pub fn slices(&self, shard: usize) -> Result<Slices> {
        Slices::from_table(&self.store.read(&part_of(SLICES, shard), None)?)
    }

    /// A shard's scores from the table of priorities, which the cohort must have.
    pub fn priorities(&self, shard: usize) -> Result<GivenScores> {
        read_scores(&self.store.read(&part_of(PRIORITIES, shard), None)?)
    }

    /// The columns that the rules for seats read, for the students of `shards`.
    pub fn rule_columns<'a>(&'a self, shards: &'a [usize]) -> StoredRuleColumns<'a> {
        StoredRuleColumns { store: &self.store, shards }
    }

    pub fn college_columns(&self) -> Result<CollegeColumns> {
        read_json_table(&self.store, COLLEGE_COLUMNS)
    }

    /// The choices of a shard's students that `[eligibility]` has closed. The place of each is the
    /// first open place that is worse than its own.
    pub fn closed_choices(&self, shard: usize) -> Result<Lists> {
        let (table, choice) =
            (self.lists_part(shard, &CLOSED)?, |college, place| Choice { college, place });
        match table.has(CLOSED[0]) {
            true => table.by_college::<UInt32Type, _>(CLOSED[0], CLOSED[1], choice),
            false => Ok((0..self.shards[shard].students).map(|_| []).collect()),
        }
    }

    /// The markets of the last few earlier periods, the latest first. Each is a cohort of one period.
    pub fn earlier_markets(&self) -> Result<Vec<Self>> {
        let periods = (1..).map(PeriodIndex);
        let stores = periods.map_while(|x| Some((x, self.store.within(&earlier_market(x))?)));
        let open = |(period, store): (PeriodIndex, Artifacts)| {
            let (colleges, shards) =
                (vec![self.colleges[period].clone()], read_json_table(&store, LAYOUT)?);
            Ok(Self { colleges, ..self.with_students(store, shards) })
        };
        stores.map(open).collect()
    }

    /// A period's colleges, as another model's encoder sees them.
    pub fn colleges_under(&self, encoder: &Encoder, period: PeriodIndex) -> Result<Arc<Colleges>> {
        let rows = self.encode_raw(&part_of("colleges/", period.into()), encoder)?;
        let Colleges { ids, set } = &*self.colleges[period];
        Ok(Arc::new(Colleges { ids: IdIndex::new(ids.array.clone()), set: set.with_rows(rows) }))
    }

    /// A validation shard's students, as another model's encoder sees them.
    pub fn students_under(&self, encoder: &Encoder, shard: usize) -> Result<Encoded> {
        let rows = self.encode_raw(&self.students_name(shard), encoder)?;
        Ok(Encoded { rows, ..self.students(shard)?.1 })
    }

    /// Encodes the stored raw columns of the table `name`. A column that is gone, or has changed
    /// its kind, counts as missing, as it would in `recommend`.
    fn encode_raw(&self, name: &str, encoder: &Encoder) -> Result<Rows> {
        let table = self.store.read(&format!("raw/{name}"), None)?;
        let columns = table.names().skip(1).map(|name| Ok(raw_column(name, table.column(name)?)));
        let ids = id_texts(table.column("id")?);
        let (columns, _) = encoder.conform(columns.collect::<Result<_>>()?, ids.len());
        let rows = Vec::from_iter(0..ids.len() as u32);
        Ok(encoder.encode_columns(&columns, &rows, |row| ids.value(row as usize)))
    }
}
