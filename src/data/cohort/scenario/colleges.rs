//! The colleges that a scenario opens, changes, closes or gives other seats.

use super::stored::{PLANNED, ScenarioColleges, ScenarioLayout};
use super::{keys::ScenarioKeys, profiles::ScenarioProfiles};
use crate::cohort::labels::{Labels, plain_labels};
use crate::cohort::{college_columns::CollegeColumns, layout::encoded_columns, sharded::Cohort};
use crate::error::{Result, bail, nearest};
use crate::index::CollegeIndex;
use crate::input::{IdIndex, typed_like};
use crate::store::{Store, columns::texts};

/// The seats of a new college, until they are given.
const UNKNOWN: u64 = u64::MAX;

/// Takes in the rows of a table of colleges, with their `seats` and their `columns` for the rules. A row that says nothing new of a
/// college's profile changes no list.
pub(super) fn plan(
    cohort: &Cohort,
    table: &ScenarioProfiles,
    (seats, columns): (Option<Vec<f64>>, CollegeColumns),
    layout: &mut ScenarioLayout,
    store: &Store,
) -> Result<()> {
    let (known, profiles, all) = (cohort.latest_colleges(), &table.profiles, &mut layout.colleges);
    let (encoded, mut planned) = (table.encode(&cohort.encoders, &table.rows)?, Vec::new());
    let labels = all.labels.clone();
    let names = Labels::new(plain_labels(&labels, &known.ids.texts));
    let ids = Labels::new(known.ids.texts.iter().map(String::as_str).collect());
    for (at, (&row, label)) in table.rows.iter().zip(profiles.labels(&table.rows)).enumerate() {
        let id = profiles.ids.key(row);
        let size = seats.as_ref().map(|x| x[row as usize]).filter(|x| !x.is_nan());
        let found = known.ids.find_typed(id, profiles.ids.is_numeric());
        if let (None, Some(&college)) =
            (found, names.matches(id).first().or(ids.matches(id).first()))
        {
            let other = &known.ids.texts[college as usize];
            return Err(profiles.origin.fault(format!(
                "the id `{id:.80}` would open a new college, but it is the label of `{other:.80}`, \
                 or nearly its id; to change that college, give its id, and to open another, give \
                 a new one"
            )));
        }
        let place = found.unwrap_or_else(|| {
            all.ids.push(id.to_owned());
            all.labels.push(label);
            all.seats.push(UNKNOWN);
            all.is_closed.push(false);
            CollegeIndex(all.ids.len() as u32 - 1)
        });
        all.seats[place] = size.map_or(all.seats[place], |seats| seats as u64);
        all.columns.set(place.into(), &columns, at);
        let is_new = usize::from(place) >= known.set.len();
        if is_new || encoded.digest(at, 0) != known.set.encoded.digest(place.into(), 0) {
            planned.push((place, size, at));
        }
    }
    planned.sort_by_key(|college| college.0);
    layout.planned = planned.iter().map(|college| (college.0, college.1)).collect();
    let ids = texts(planned.iter().map(|x| &all.ids[x.0]));
    let rows = Vec::from_iter(planned.iter().map(|x| x.2));
    store.write(PLANNED, encoded_columns(&ids, &encoded.select(&rows)))
}

/// Applies `close`, `capacity` and `add_seats`, which name colleges by id or by label.
pub(super) fn set_seats(
    cohort: &Cohort,
    keys: &ScenarioKeys,
    all: &mut ScenarioColleges,
) -> Result<()> {
    let ids = IdIndex::new(typed_like(&all.ids, &cohort.latest_colleges().ids.array));
    let labels = Labels::new(plain_labels(&all.labels, &all.ids));
    let find = |key: &str, name: &str| {
        let as_shown = || all.labels.iter().position(|label| label == name.trim());
        match (ids.find_typed::<u32>(name, true), labels.matches(name)) {
            (Some(college), _) | (None, &[college]) => return Ok(college as usize),
            (None, []) => {}
            (None, _) => bail!(
                "`{key}` names several colleges: {}; give the id of the one that is meant",
                labels.hint(name, |college| &all.ids[college as usize])
            ),
        }
        if let Some(college) = as_shown() {
            return Ok(college);
        }
        let near = nearest(name, all.ids.iter().chain(&all.labels).map(String::as_str))
            .unwrap_or_default();
        bail!(
            "`{key}` names `{name:.80}`, which is no college of the last period (the nearest is \
             `{near:.80}`); correct it, or open the college in the scenario's `colleges`"
        )
    };
    let closed =
        keys.close.iter().map(|name| find("close", &name.text())).collect::<Result<Vec<_>>>()?;
    let mut resized = foldhash::HashSet::default();
    let given = keys.capacity.iter().map(|seats| ("capacity", seats));
    for (key, (name, &seats)) in given.chain(keys.add_seats.iter().map(|x| ("add_seats", x))) {
        let college = find(key, name)?;
        if !resized.insert(college) || seats != 0 && closed.contains(&college) {
            bail!(
                "college `{name:.80}` is named twice in `close`, `capacity` and `add_seats`; keep one"
            );
        }
        let before =
            Some(all.seats[college]).filter(|&x| key == "add_seats" && x != UNKNOWN).unwrap_or(0);
        let Some(after) = before.checked_add_signed(seats) else {
            bail!(
                "`add_seats` takes {} seats from `{name:.80}`, which has {before}; take fewer",
                seats.unsigned_abs()
            );
        };
        all.seats[college] = after;
    }
    closed.into_iter().for_each(|college| (all.seats[college], all.is_closed[college]) = (0, true));
    if let Some(college) = all.seats.iter().position(|&seats| seats == UNKNOWN) {
        let id = &all.ids[college];
        bail!("the new college `{id:.80}` has no seats; give them in its row, or in `capacity`");
    }
    Ok(())
}
