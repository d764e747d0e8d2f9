//! The checks of the settings that their types cannot make.

use std::path::{Path, PathBuf};

use super::{config::Config, file::BACKSLASHES, require::require};
use crate::cohort::{
    DeclaredColumns, Mark, OpenPairs, PreferenceRoles, Seen, SplitRule, TableKeys, Unranked,
};
use crate::connect::{as_url, check_url};
use crate::input::{Location, category_key, folded, plain_spelling};
use crate::{pairs::Unlisted, train::LossChoice, train::Mode};

const MAX_LEVELS: u32 = 1_000_000;
const MAX_CUTOFFS: usize = 100;
const MAX_SLICE_COLUMNS: usize = 100;
const MAX_NOUN: usize = 40;
const MAX_FOLDS: u32 = 100;

impl Config {
    /// Refuses settings that leave out the path of a table, of the output or of the model.
    pub fn check_paths(&self) -> Result<(), String> {
        let is_optional = |key| match self.is_log() {
            true => key == "students.path",
            false => key == "preferences.path" && self.model.is_some(),
        };
        let tables = self.tables().into_iter().filter(|x| !x.keys.path.is_set());
        let folders = [("output", Some(&self.output)), ("model", self.model.as_ref())];
        let folders = folders.into_iter().filter(|x| x.1.is_some_and(|x| x == Path::new("")));
        match folders.map(|x| x.0).chain(tables.map(|x| x.key)).find(|&key| !is_optional(key)) {
            Some(key) => Err(format!("`{key}` is missing; give it a path")),
            None => Ok(()),
        }
    }

    /// Makes the paths that are set start from `folder`, and checks the URLs among them.
    pub fn anchor(&mut self, folder: &Path) -> Result<(), String> {
        let anchor = |key: &str, path: &mut PathBuf| {
            check_url(path).map_err(|problem| format!("`{key}`: {problem}"))?;
            // TOML reads "data\new.csv" as a name with a line break, which Windows cannot have.
            if cfg!(windows) && path.to_string_lossy().contains(char::is_control) {
                return Err(format!("`{key}`: {BACKSLASHES}"));
            }
            *path = as_url(path).unwrap_or_else(|| folder.join(&*path));
            Ok::<_, String>(())
        };
        if self.output != Path::new("") {
            anchor("output", &mut self.output)?;
        }
        self.model.iter_mut().try_for_each(|path| anchor("model", path))?;
        self.locations().try_for_each(|(key, location)| match location {
            Location::Path(path) => anchor(key, path),
            _ => Ok(()),
        })
    }

    pub fn checked(mut self) -> Result<Self, String> {
        self.evaluate.cutoffs.sort_unstable();
        self.evaluate.cutoffs.dedup();
        self.train.loss = self.train.loss.or(Some(self.train.default_loss(self.features.raw)));
        let Self { split, train, evaluate, features, assign, model, .. } = &self;
        let is_reference = train.mode == Mode::Reference;
        let located = self.students.location.is_some();
        let fits_f32 = |value: f64| value >= 0.0 && (value as f32).is_finite();
        let mut shares =
            self.gate_options().into_iter().flat_map(|gate| [gate.max_drop, gate.max_row_drop]);
        let adds_features = located
            || !features.same.is_empty()
            || features.table.is_some()
            || !features.overlap.is_empty();
        let cutoffs = &evaluate.cutoffs;
        let tables = self.tables();
        let mut headers = tables.iter().filter_map(|table| table.keys.header.as_ref());
        let are_apart = |keys: [DeclaredColumns; 4]| {
            let mut kinds = foldhash::HashMap::default();
            let mut named =
                keys.iter().flat_map(|key| key.2.iter().map(|name| (folded(name), key.1)));
            named.all(|(name, kind)| *kinds.entry(name).or_insert(kind) == kind)
        };
        self.check_reading("preferences", &self.preferences)?;
        for table in tables.iter().filter(|x| !x.is_main()) {
            self.check_table(table.key, &table.keys)?;
        }
        require! {
            self.eligibility.open != Some(OpenPairs::All(false)),
                "`eligibility.open` takes a column's name, or true";
            self.eligibility.open.as_ref().and_then(OpenPairs::column).is_none() || self.eligibility.table.is_some(),
                "`eligibility.open` names a column of `eligibility.table`; set that too";
            self.eligibility.open.as_ref().and_then(OpenPairs::column).is_none() || self.eligibility.table.iter().all(|x| x.with_defaults(&self.preferences).is_long()),
                "`eligibility.open` is for a table with one pair a row; remove it, or `choices` and `options`";
            headers.all(|names| names.iter().any(|name| !name.trim().is_empty())),
                "`header` takes the names of the table's columns, in order";
            are_apart(self.students.declared()) && are_apart(self.colleges.declared()),
                "a column is in two of `categorical`, `numeric`, `sets` and `text`; take it out of one";

            split.validation >= 0.0 && split.test >= 0.0 && split.validation + split.test < 1.0,
                "`split.validation` and `split.test` are shares, such as 0.1, that must sum to under 1";
            train.learning_rate.is_none_or(|rate| fits_f32(rate) && rate > 0.0),
                "`train.learning_rate` must be a number above 0, such as 0.05";
            train.l2.is_none_or(fits_f32), "`train.l2` must be a number from 0 up";
            !is_reference || train.l2.is_none_or(|l2| l2 == 0.0),
                "`train.mode = \"reference\"` has no penalty; remove `train.l2`";
            !is_reference || train.loss == Some(LossChoice::Ranknet),
                "`train.mode = \"reference\"` steps on RankNet pairs only; remove `train.loss`";
            shares.all(|share| (0.0..=1.0).contains(&share)),
                "`gate.max_drop` and `gate.max_row_drop` are shares from 0 to 1, such as 0.05";
            model.is_none() || !(train.warm_start || train.refit),
                "`model` scores with no training; remove it, or `train.warm_start` and `train.refit`";
            !split.by_period || self.period.is_some() && split.column.is_none(),
                "`split.by_period` needs `period`, and no `split.column`";
            evaluate.folds.is_none_or(|folds| (2..=MAX_FOLDS).contains(&folds)),
                "`evaluate.folds` takes a number from 2 to {MAX_FOLDS}";
            evaluate.folds.is_none() || !(model.is_some() || split.by_period),
                "`evaluate.folds` trains on the last period; remove it, or `model` and `split.by_period`";
            evaluate.slices.len() <= MAX_SLICE_COLUMNS,
                "`evaluate.slices` takes up to {MAX_SLICE_COLUMNS} columns";
            assign.is_none() || self.colleges.capacity.is_some(),
                "[assign] needs `colleges.capacity`, the column of seats";
            assign.as_ref().is_none_or(|x| x.priorities.is_some() || x.unranked == Unranked::Last),
                "with no `assign.priorities`, `assign.unranked` would shut everyone out; remove it";
            self.report.nouns.iter().flat_map(|x| x.splitn(2, '/')).all(|x| (1..=MAX_NOUN).contains(&x.trim().chars().count())),
                "`report.nouns` takes two words of up to {MAX_NOUN} letters, as in [\"child/children\", \"school\"]";
            located == self.colleges.location.is_some(),
                "a distance needs both `students.location` and `colleges.location`; set both or neither";
            !(features.raw && adds_features),
                "`features.raw` adds no features; turn it off, or remove `location`, `features.same`, `features.overlap` and `features.table`";
            self.pairs.levels.max(evaluate.levels).get() <= MAX_LEVELS,
                "`pairs.levels` and `evaluate.levels` can be at most {MAX_LEVELS}";
            (1..=MAX_CUTOFFS).contains(&cutoffs.len()) && cutoffs.iter().all(|&k| k as i32 > 0),
                "`evaluate.cutoffs` takes 1 to {MAX_CUTOFFS} numbers above 0, as in [5, 10]";
        }
        self.check_log().and_then(|()| self.check_market()).map(|()| self)
    }

    /// Refuses the keys that mean nothing for the table that the setting `key` names.
    fn check_table(&self, key: &str, table: &TableKeys) -> Result<(), String> {
        let of_file = ["path", "sheet", "version", "header"];
        let of_pairs = ["student", "college", "by", "unknown_ids", "repeats"];
        let known = match key {
            "simulate.scenario.colleges" | "simulate.scenario.students" => of_file.to_vec(),
            "features.table" => [&of_file[..], &of_pairs].concat(),
            "eligibility.table" => {
                [&of_file[..], &of_pairs, &["choices", "options", "not_chosen"]].concat()
            }
            _ => Vec::new(),
        };
        let is_unknown = |name: &&String| !known.is_empty() && !known.contains(&name.as_str());
        if let Some(name) = table.given().iter().find(is_unknown) {
            return Err(format!("`{key}` has no key `{name}`; it takes {}", known.join(", ")));
        }
        self.check_reading(key, &table.with_defaults(&self.preferences))
    }

    /// Checks the keys under `section` that say how a table of pairs is read.
    fn check_reading(&self, section: &str, keys: &PreferenceRoles) -> Result<(), String> {
        let is_finite = |mark: &Mark| !matches!(mark, Mark::Number(number) if !number.is_finite());
        let has_rank_rules = keys.least.is_some() || !keys.marks().is_empty();
        require! {
            keys.options.is_none() || keys.choices.is_none(),
                "`{section}.options` and `{section}.choices` are two layouts; set one";
            keys.options.as_ref().is_none_or(|pattern| pattern.matches('*').count() == 1),
                "`{section}.options` needs one `*`, which stands for the college in a column's name";
            !keys.is_by_label() || self.colleges.label.is_some(),
                "`{section}.by = \"label\"` needs `colleges.label`, the column of names";
            keys.least.is_none() || keys.is_high_first() && keys.choices.is_none(),
                "`{section}.least` is for scores; set `{section}.high_first = true`, and no \
                 `{section}.choices`";
            keys.least.is_none_or(f64::is_finite) && keys.marks().iter().all(is_finite),
                "`{section}.least` and `{section}.not_chosen` take no nan or inf; an empty cell is \"\"";
            keys.ranked || !(keys.is_long() && has_rank_rules),
                "with `{section}.ranked = false` no rank is read; remove it, or `{section}.least` \
                 and `{section}.not_chosen`";
        }
        Ok(())
    }

    /// Refuses the keys of a log without one, and with one, the keys that are for lists alone.
    fn check_log(&self) -> Result<(), String> {
        let Self { preferences: keys, colleges, split, score, .. } = self;
        let first = |all: &[(&'static str, bool)]| all.iter().find(|key| key.1).map(|key| key.0);
        if !self.is_log() {
            let of_logs = first(&[
                ("preferences.kind", keys.kind.is_some()),
                ("preferences.levels", keys.levels.is_some()),
                ("preferences.as_of", keys.as_of.is_some()),
                ("colleges.opens", colleges.opens.is_some()),
                ("colleges.closes", colleges.closes.is_some()),
                ("split.horizon", split.horizon.is_some()),
                ("score.seen", score.seen != Seen::default()),
            ]);
            return of_logs.map_or(Ok(()), |key| {
                Err(format!(
                    "`{key}` is for a log of events; set `preferences.time` too, or remove it"
                ))
            });
        }
        let usual = SplitRule::default();
        let of_lists = first(&[
            ("`period`", self.period.is_some()),
            ("`split.column`", split.column.is_some()),
            ("`split.validation`", split.validation != usual.validation),
            ("`split.test`", split.test != usual.test),
            ("`preferences.choices`", keys.choices.is_some()),
            ("`preferences.options`", keys.options.is_some()),
            ("`preferences.repeats`", keys.repeats != Default::default()),
            ("`features.raw`", self.features.raw),
            ("`pairs.unlisted`", self.pairs.unlisted != Unlisted::Implied),
            ("`train.mode = \"reference\"`", self.train.mode == Mode::Reference),
            ("`score.completions`", score.completions),
            ("`score.similarity`", score.similarity != Default::default()),
            ("`evaluate.folds`", self.evaluate.folds.is_some()),
            ("[demand]", self.demand.is_some()),
            ("[assign]", self.assign.is_some()),
            ("[simulate]", self.simulate.is_some()),
            ("[mutual]", self.mutual.is_some()),
        ]);
        let (key, levels) = (of_lists.unwrap_or_default(), || keys.levels.iter().flatten());
        let spelled = |kind: &String| category_key(plain_spelling(kind));
        let by_spelling = foldhash::HashMap::from_iter(levels().map(|x| (spelled(x.0), x.1)));
        require! {
        of_lists.is_none(),
        "{key} is for lists of choices, and `preferences.time` makes the table a log, which \
         is split by time; remove one of them";
        keys.kind.is_some() == keys.levels.is_some(),
        "`preferences.kind` and `preferences.levels` go together; name the column, and give \
         each of its values a level, as in {{ view = 1, apply = 3, dismiss = 0 }}";
        levels().all(|x| *x.1 >= 0.0 && (*x.1 as f32).is_finite()),
        "`preferences.levels` takes numbers from 0 up, where 0 is declined";
        levels().all(|x| by_spelling[&spelled(x.0)] == x.1),
        "`preferences.levels` gives two levels to one kind, whose spellings count alike; keep one";
        keys.kind.is_none() || !keys.names_a_rank(),
        "`preferences.kind` and `preferences.rank` both give an event its level; set one";
        }
        Ok(())
    }
}
