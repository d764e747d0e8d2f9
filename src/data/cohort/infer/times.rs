//! Finds the columns of times: when each event happened, and when each college opens and closes.

use foldhash::{HashMap, HashSet};

use super::forms::value_key;
use super::roles::{KnownColumn, Role, free_fields, is_named};
use crate::history::{DAY, TimeScale, date_unit};
use crate::input::{Field, Ids, Table, folded, text::Quantity};

const TIME_WORDS: &str = "time timestamp ts t date datetime at when day week month step tick";
/// The words for each end of a college's window, the most telling first.
const OPENS: &str = "opens posted published open opened opening listed created start starts";
const CLOSES: &str = "closes expires expiry expiration deadline close closed closing end ends";
/// Times are those of events if more than this share of the students with several rows have several
/// times. A few do on any form, because they sent it again.
const RETURNING_SHARE: f64 = 0.1;
/// How many cells are tried as dates, in a column that cannot be read as a whole.
const TRIED_CELLS: usize = 100;

/// A column read as times. A missing one is NaN.
pub struct Times {
    pub field: Field,
    values: Vec<f64>,
    pub scale: TimeScale,
}

impl Times {
    /// Any column of numbers or of dates can be read.
    pub fn read(table: &Table, field: Field) -> Option<Self> {
        let (values, quantity) = table.times(field).ok().or_else(|| flawed_dates(table, field))?;
        let mut present = Vec::from_iter(values.iter().copied().filter(|x| x.is_finite()));
        let middle = present.len().checked_sub(1)? / 2;
        let typical = *present.select_nth_unstable_by(middle, f64::total_cmp).1;
        let to_date: Option<fn(f64) -> f64> = match quantity {
            Quantity::Date => Some(|days| days * DAY),
            _ if is_named(table, field, "id code no nr number key") => None,
            _ => date_unit(typical).filter(|to_date| to_date(typical).is_finite()),
        };
        Some(match to_date {
            Some(to_date) => Self {
                field,
                values: values.into_iter().map(to_date).collect(),
                scale: TimeScale::Dates,
            },
            None => Self { field, values, scale: TimeScale::Numbers },
        })
    }

    /// The times of each owner who has more than one row, in the order of the rows.
    fn by_owner(&self, owners: &Ids) -> Vec<Vec<f64>> {
        let mut all = by_owner(&self.values, owners);
        all.retain(|own| own.len() > 1);
        all
    }

    /// Whether the times differ among the rows of one owner, as a date of birth or a deadline that
    /// was copied from a profile does not.
    fn vary_within(&self, owners: &Ids) -> bool {
        let all = self.by_owner(owners);
        let varying = all.iter().filter(|own| own.iter().any(|&time| time != own[0]));
        varying.count() as f64 > RETURNING_SHARE * all.len() as f64
    }

    /// Whether nearly every owner's rows are in order of time, which durations would not be.
    fn rise_within(&self, owners: &Ids) -> bool {
        let all = self.by_owner(owners);
        10 * all.iter().filter(|own| own.is_sorted()).count() > 9 * all.len()
    }
}

/// The finite `values` of each owner's rows, in the order of the rows.
pub fn by_owner(values: &[f64], owners: &Ids) -> Vec<Vec<f64>> {
    let mut all = HashMap::<_, Vec<_>>::default();
    for row in (0..values.len()).filter(|&row| owners.has(row) && values[row].is_finite()) {
        all.entry(owners.hash(row as u32)).or_default().push(values[row]);
    }
    all.into_values().collect()
}

/// Dates of which some are misspelled, or may have the day or the month first. The column keeps its
/// role, so that the run says what is wrong with it.
fn flawed_dates(table: &Table, field: Field) -> Option<(Vec<f64>, Quantity)> {
    let texts = table.feature_texts(field).ok()?;
    let read = |text: &str| Quantity::Date.read(text).into_iter().flatten().next();
    let tried = || texts.iter().flatten().take(TRIED_CELLS);
    let days = || texts.iter().map(|text| text.and_then(read).unwrap_or(f64::NAN)).collect();
    (2 * tried().filter_map(read).count() > tried().count()).then(|| (days(), Quantity::Date))
}

/// The column that says when each row of the preferences happened. Of several, it is the fullest,
/// and then the finest.
pub fn of_events(table: &Table, known: &[KnownColumn], ids: [&Ids; 2]) -> Option<Times> {
    let is_time = |times: &Times| {
        let name = folded(table.name(times.field));
        let is_plain = ["time", "timestamp", "ts", "event_time"].contains(&name.as_str());
        let is_rising = || is_named(table, times.field, TIME_WORDS) && times.rise_within(ids[0]);
        (times.scale == TimeScale::Dates || is_plain || is_rising())
            && ids.iter().all(|owners| times.vary_within(owners))
    };
    let all = free_fields(table, known).filter_map(|field| Times::read(table, field));
    all.filter(is_time).max_by_key(|times| {
        let present = || times.values.iter().filter(|time| time.is_finite());
        let tenths = (10.0 * present().count() as f64 / table.height() as f64).round() as usize;
        let is_named = is_named(table, times.field, TIME_WORDS);
        let distinct = HashSet::from_iter(present().map(|time| time.to_bits())).len();
        (tenths, times.scale == TimeScale::Dates, is_named, distinct)
    })
}

/// The colleges' columns that say when each opens and closes. `keys` are the columns by which the
/// colleges and the log are joined. A column that would shut out most events means something else,
/// such as the day on which a job starts.
pub fn of_windows(
    [colleges, log]: [&Table; 2],
    known: &[KnownColumn],
    keys: [Field; 2],
    events: &Times,
) -> Vec<KnownColumn> {
    let (Ok(names), Ok(named)) = (colleges.texts(keys[0]), log.texts(keys[1])) else {
        return Vec::new();
    };
    let rows = names.iter().zip(0..).filter_map(|(name, row)| Some((value_key(name?), row)));
    let rows = HashMap::<_, usize>::from_iter(rows);
    let find = |words: &str, is_outside: fn(&f64, &f64) -> bool| {
        let fits = |bounds: &Times| {
            let bound = |name: Option<&str>| Some(bounds.values[*rows.get(&value_key(name?))?]);
            let pairs = named.iter().zip(&events.values).filter_map(|x| Some((*x.1, bound(x.0)?)));
            let outside = pairs.filter(|(time, bound)| is_outside(time, bound));
            bounds.scale == events.scale && 2 * outside.count() < log.height()
        };
        let called =
            |word| free_fields(colleges, known).filter(move |&x| is_named(colleges, x, word));
        // Among plain numbers, `open_seats` or `start_salary` would pass for a time.
        let is_time = |x: &Times| {
            x.scale == TimeScale::Dates
                || is_named(colleges, x.field, TIME_WORDS)
                || is_named(colleges, x.field, "opens posted published closes expires deadline")
        };
        let all = words.split(' ').flat_map(called).filter_map(|x| Times::read(colleges, x));
        all.filter(is_time).find(fits).map(|bounds| bounds.field)
    };
    let opens = find(OPENS, f64::lt);
    let closes = find(CLOSES, f64::gt).filter(|&field| Some(field) != opens);
    let opens =
        opens.map(|x| (x, Role::Opens, "by its name; nothing is recommended before this time"));
    let closes =
        closes.map(|x| (x, Role::Closes, "by its name; nothing is recommended from this time on"));
    opens.into_iter().chain(closes).collect()
}
