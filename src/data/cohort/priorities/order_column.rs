//! Which column of a table of priorities gives the colleges' order, where no key names it.

use crate::cohort::joiner::Joiner;
use crate::cohort::links::{Joined, Link};
use crate::cohort::{choice::Lists, preferences::ranks};
use crate::error::{Result, first_few};
use crate::input::{Field, MISSING, Table, coded, folded, text::has_word};

/// The columns that are read when no key names one, the preferred first, and whether the highest
/// value of each is the best.
const USUAL: [(&str, bool); 2] = [("score", true), ("rank", false)];
/// A column with one of these words in its name could be the order.
const ORDER_WORDS: &str = "rank ranking priority order position tier";
/// A column with one of these words in its name could break the order's ties.
const TIE_WORDS: &str = "lottery random tie tiebreak tiebreaker";
/// The names of a whole score. A score with any other name, such as `exam_score`, is usually only a
/// part.
const SCORE_NAMES: [&str; 6] =
    ["score", "points", "rating", "total_score", "total_points", "final_score"];
/// A column that agrees with this many steps down the students' lists does not do so by chance.
const CLEAR_STEPS: usize = 20;

/// The share of students whose lists a column must follow to be theirs. A few may have changed
/// them.
const OWN_SHARE: f64 = 0.9;

struct OrderColumn {
    field: Field,
    name: String,
    /// The value in each row, which is not finite where there is none.
    values: Vec<f64>,
    /// Whether it holds words or codes, so that `values` only tell them apart.
    is_text: bool,
}

impl OrderColumn {
    fn of(&self, link: &Link) -> f64 {
        self.values[link.cell as usize]
    }
}

/// The column of the colleges' order, and whether it is a score. It is an error if another column
/// could be the order and says something else.
pub fn choose(
    table: &Table,
    joiner: &Joiner,
    joined: &Joined,
    lists: &Lists,
) -> Result<(Field, bool)> {
    let (mut columns, mut own) = (Vec::new(), Vec::new());
    for field in table.data_fields().filter(|field| !joined.keys.contains(field)) {
        let (spelled, name) = (table.name(field), folded(table.name(field)));
        let could_order = has_word(spelled, ORDER_WORDS) || has_word(spelled, TIE_WORDS);
        if !(could_order && !has_word(spelled, "id") || SCORE_NAMES.contains(&&*name)) {
            continue;
        }
        let (values, is_text) = match ranks::of_column(table, field, joiner) {
            Err(_) if USUAL.iter().all(|usual| usual.0 != name) => {
                let Ok(texts) = table.texts(field) else { continue };
                let number = |code: u32| if code == MISSING { f64::NAN } else { code.into() };
                (coded(&texts).0.into_iter().map(number).collect(), true)
            }
            values => (values?, false),
        };
        let column = OrderColumn { field, name, values, is_text };
        let is_own = is_the_students_own(&column, joiner, &joined.links, lists);
        if is_own { &mut own } else { &mut columns }.push(column);
    }
    let named =
        |&(name, high): &(&str, bool)| Some((columns.iter().find(|x| x.name == name)?, high));
    let usual = Vec::from_iter(USUAL.iter().filter_map(named));
    let adding = |chosen: &OrderColumn| {
        let others = columns.iter().filter(|other| other.field != chosen.field);
        Vec::from_iter(others.filter(|other| !adds_nothing(table, other, chosen, &joined.links)))
    };
    if let Some((chosen, high)) = usual.iter().find(|usual| adding(usual.0).is_empty()) {
        return Ok((chosen.field, *high));
    }
    let names = |all: Vec<&OrderColumn>| {
        first_few(all.iter().map(|x| format!("`{}`", table.name(x.field))))
    };
    let mut problem = match (usual.first(), own.first()) {
        (Some((chosen, _)), _) => format!(
            "the colleges' order could be `{}`, but {} would go unused, and gives another; if several count, export one rank that combines them",
            table.name(chosen.field),
            names(adding(chosen))
        ),
        (None, Some(own)) => format!(
            "column `{}` repeats the students' own order of the colleges, and is not the colleges' \
             order of the students",
            table.name(own.field)
        ),
        (None, None) => "there is no column `score` or `rank`".to_owned(),
    };
    if usual.is_empty() && !columns.is_empty() {
        problem += &format!("; {} could be the order", names(columns.iter().collect()));
    }
    let (sheet, key) = (table.style.sheet.as_ref(), joiner.key("sheet"));
    let sheet = sheet
        .map(|name| format!(", or if the priorities are not on the sheet `{name}`, set `{key}`"));
    Err(table.misnamed(format!(
        "{problem}; name the column in `{}`, with `{}` true if the highest is the best and false if the \
         lowest is, as in `{} = {{ path = \"…\", rank = \"…\", high_first = true }}`{}",
        joiner.key("rank"),
        joiner.key("high_first"), joiner.section.rsplit('.').next().unwrap_or_default(), sheet.unwrap_or_default()
    )))
}

/// Whether a column says no more than where each college stands on the student's own list.
fn is_the_students_own(
    column: &OrderColumn,
    joiner: &Joiner,
    links: &[Link],
    lists: &Lists,
) -> bool {
    let preferences = &joiner.roles.preferences;
    let has_its_name =
        preferences.is_long() && preferences.ranked && column.name == folded(&preferences.rank);
    let sign = if has_its_name && preferences.is_high_first() { -1.0 } else { 1.0 };
    let (mut steps, mut values) = (0, foldhash::HashMap::default());
    let (mut firsts, mut has_tie) = (foldhash::HashSet::default(), false);
    let (mut agreeing, mut judged) = (0, 0);
    for links in links.chunk_by(|a, b| a.student == b.student) {
        values.clear();
        values.extend(links.iter().map(|link| (link.college, sign * column.of(link))));
        let list = lists[links[0].student as usize].iter();
        let list =
            list.filter_map(|x| Some((x, *values.get(&x.college).filter(|x| x.is_finite())?)));
        let list = Vec::from_iter(list);
        let agrees = list
            .windows(2)
            .all(|x| Some(x[0].0.place.cmp(&x[1].0.place)) == x[0].1.partial_cmp(&x[1].1));
        // Under another name, a column is taken for the students' only if it counts their places.
        let counts = |first: u32| list.iter().all(|x| x.1 == f64::from(x.0.place + first));
        let is_own = agrees && (has_its_name && list.len() > 1 || counts(1) || counts(0));
        judged += usize::from(!list.is_empty() && (is_own || !has_its_name || list.len() > 1));
        if !is_own || list.is_empty() {
            continue;
        }
        agreeing += 1;
        steps += list.windows(2).filter(|x| x[0].0.place != x[1].0.place).count();
        // Two students who put one college first tie there, as a college's own ranks rarely do.
        has_tie |= list.first().is_some_and(|x| !firsts.insert((x.0.college, x.1.to_bits())));
    }
    // Where every list is of one college, the students' ranks are all 1.
    let listed = lists.iter().filter(|list| !list.is_empty()).count();
    let is_constant = has_its_name && agreeing == listed;
    agreeing as f64 >= OWN_SHARE * judged as f64
        && (steps >= CLEAR_STEPS || has_tie && (steps > 0 || is_constant))
}

/// Whether `other` would order no two students differently from `chosen`.
fn adds_nothing(table: &Table, other: &OrderColumn, chosen: &OrderColumn, links: &[Link]) -> bool {
    let both =
        links.iter().filter(|link| chosen.of(link).is_finite() && other.of(link).is_finite());
    let pairs = |group: fn(&Link) -> u32| {
        let mut all = Vec::from_iter(both.clone().map(|x| (group(x), chosen.of(x), other.of(x))));
        all.sort_unstable_by(|a, b| a.partial_cmp(b).expect("all are finite"));
        // Whether `other` splits a tie of `chosen`, ever rises with it, and ever falls.
        let steps = all.windows(2).filter(|x| x[0].0 == x[1].0 && x[0].2 != x[1].2);
        steps.fold([false; 3], |[splits, rises, falls], x| {
            let (is_tie, is_rise) = (x[0].1 == x[1].1, x[0].2 < x[1].2);
            [splits || is_tie, rises || !is_tie && is_rise, falls || !is_tie && !is_rise]
        })
    };
    let [splits, rises, falls] = pairs(|link| link.college.0);
    let is_high_first = |column: &OrderColumn| match table.name(column.field) {
        name if ranks::is_score_name(name) => Some(true),
        name => ranks::is_rank_name(name).then_some(false),
    };
    let contradicts = match is_high_first(chosen).zip(is_high_first(other)) {
        _ if other.is_text || has_word(table.name(other.field), TIE_WORDS) => false,
        Some((ours, theirs)) if ours == theirs => falls,
        Some(_) => rises,
        None => rises && falls,
    };
    // A table of recommendations numbers each student's colleges from 1, by their scores.
    let counts_from_one = |links: &[Link]| {
        let mut ranks = Vec::from_iter(links.iter().map(|link| other.of(link)));
        ranks.sort_unstable_by(f64::total_cmp);
        ranks.into_iter().eq((1..=links.len()).map(|rank| rank as f64))
    };
    let is_derived = || {
        other.name == "rank"
            && links.chunk_by(|a, b| a.student == b.student).all(counts_from_one)
            && matches!(pairs(|link| link.student), [_, false, true])
    };
    !splits && !contradicts || is_derived()
}
