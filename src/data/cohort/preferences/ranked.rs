//! The pairs of a table in any layout, each with its rank.

use super::meaning::Meaning;
use super::ranks::UNDER_LEAST;
use super::{grid, ranks, wide};
use crate::cohort::joiner::Joiner;
use crate::cohort::links::{Joined, Link};
use crate::cohort::reading::Repeats;
use crate::error::Result;
use crate::input::{MISSING, RowOrder, Table};

pub struct RankedPairs {
    /// The pairs, without the cells that are no choice.
    pub joined: Joined,
    /// The pairs under `least`.
    pub declined: Vec<Link>,
    /// The rank of each cell. Without ranks, the earlier cell is the better.
    ranks: Option<Vec<f64>>,
    /// What the ranks are multiplied by, so that the lowest is the best. It is 0 if there is no
    /// order.
    sign: f64,
}

impl RankedPairs {
    pub fn read(table: &Table, joiner: &Joiner) -> Result<Self> {
        let (mut joined, ranks) = match (&joiner.keys.options, &joiner.keys.choices) {
            (Some(pattern), _) => grid::join(table, pattern, joiner).map(|x| (x.0, Some(x.1)))?,
            (_, Some(choices)) => wide::join(table, choices, joiner)?,
            (None, None) => return Self::of_rows(table, joiner, joiner.join(table)),
        };
        keep_last_rows(table, &mut joined, joiner)?;
        Ok(Self::new(table, joiner, joined, ranks))
    }

    /// Reads the ranks of a table with one pair a row. They are read after the join, so that they
    /// and the ids are never in memory together, and also if it failed, so that every problem is
    /// reported.
    pub fn of_rows(table: &Table, joiner: &Joiner, joined: Result<Joined>) -> Result<Self> {
        let (keys, unordered) = (&joiner.keys, joiner.key("ranked"));
        let read = || {
            let field = table.find(&keys.rank, &joiner.key("rank")).map_err(|problem| {
                problem.advise(&format!("if the choices have no order, set `{unordered} = false`"))
            })?;
            let mut ranks = ranks::of_column(table, field, joiner)?;
            ranks::check_words(table, &keys.rank, ranks::likes(table, field, &ranks)?, joiner)?;
            ranks::keep_order(table, field, &mut ranks).map(|()| (field, ranks))
        };
        let ranks = keys.ranked.then(read).and_then(|ranks| table.diagnostics.keep(ranks));
        let mut joined = joined?;
        // A student may name a college twice, and its best rank then counts.
        if !joiner.has_choices || keys.repeats == Repeats::Last {
            joined.settle_repeats(table, joiner)?;
        }
        table.warn_of(joined.blank, "row(s) name no college and are skipped");
        if let Some((field, ranks)) = &ranks {
            let rows = joined.links.iter().map(|link| link.cell as usize);
            let mut gaps = Vec::from_iter(rows.filter(|&row| ranks[row].is_nan()).map(|x| (x, "")));
            gaps.sort_unstable();
            let (name, marks) = (table.name(*field), joiner.key("not_chosen"));
            if joiner.has_choices {
                let advice =
                    format!(r#"fill it in, or if they are not choices, set `{marks} = [""]`"#);
                table.note(*field, gaps, "have no rank", &advice);
            } else if !gaps.is_empty() && gaps.len() == joined.links.len() {
                return Err(table.fault(format!("column `{name}` is empty; check the export")));
            } else {
                table.warn_of(gaps.len(), &format!("row(s) have no `{name}`, and count as absent"));
                joined.links.retain(|link| !ranks[link.cell as usize].is_nan());
            }
        }
        Ok(Self::new(table, joiner, joined, ranks.map(|ranks| ranks.1)))
    }

    fn new(table: &Table, joiner: &Joiner, mut joined: Joined, ranks: Option<Vec<f64>>) -> Self {
        let (keys, noun) = (&joiner.keys, if joiner.has_choices { "choice" } else { "pair" });
        let problem = format!("{noun}(s) hold an id that has no profile, and are dropped");
        table.warn_of(joined.dropped.count, &problem);
        let (mut sign, mut declined) = (f64::from(keys.ranked), Vec::new());
        if let Some(ranks) = ranks.as_ref().filter(|_| keys.choices.is_none()) {
            declined.extend(joined.links.iter().filter(|x| ranks[x.cell as usize] == UNDER_LEAST));
            joined.links.retain(|link| !ranks[link.cell as usize].is_infinite());
            table.diagnostics.keep(check_meaning(table, joiner, &joined.links, ranks));
            sign *= if keys.is_high_first() { -1.0 } else { 1.0 };
        }
        Self { joined, declined, ranks, sign }
    }

    /// A pair's rank, turned so that the lowest is the best.
    pub fn rank(&self, link: &Link) -> f64 {
        let rank = self.ranks.as_ref().map_or(link.cell.into(), |all| all[link.cell as usize]);
        // Adding zero turns -0 into 0, so that the two tie.
        self.sign * rank + 0.0
    }
}

/// Refuses an owner's repeated rows, or keeps the last, in a table with one row a student or one
/// row a college.
fn keep_last_rows(table: &Table, joined: &mut Joined, joiner: &Joiner) -> Result<()> {
    let order = RowOrder::new(table);
    let (mut last, mut repeated) = (foldhash::HashMap::default(), Vec::new());
    for (row, &owner) in joined.owners.iter().enumerate().filter(|row| *row.1 != MISSING) {
        let kept = last.entry(owner).or_insert(row);
        repeated.extend((*kept != row).then_some((row, "")));
        if joiner.keys.repeats == Repeats::Last {
            *kept = order.later(joined.keys[0], *kept, row)?;
        }
    }
    if joiner.keys.repeats == Repeats::Refuse {
        let (noun, key) = (joiner.nouns()[0], joiner.key("repeats"));
        let advice = format!(r#"keep one row for each {noun}, or set `{key} = "last"`"#);
        table.note(joined.keys[0], repeated, &format!("repeat a {noun}"), &advice);
    } else if !repeated.is_empty() {
        let rows = std::mem::take(&mut joined.cell_rows);
        let is_last = |row: usize| last[&joined.owners[row]] == row;
        joined.links.retain(|link| is_last(rows[link.cell as usize] as usize));
    }
    Ok(())
}

/// Refuses ranks that would be read upside down, or of which some seem to mean "not ranked", unless
/// a key says what they are.
pub fn check_meaning(table: &Table, joiner: &Joiner, links: &[Link], ranks: &[f64]) -> Result<()> {
    let (keys, section) = (&joiner.keys, &joiner.section);
    let column = keys.options.as_ref().unwrap_or(&keys.rank);
    let rank = |link: &Link| ranks[link.cell as usize];
    // A college's ranks count from 1, and so do those of a grid, whose columns have no telling
    // name.
    let is_unlike_ranks = || {
        let must_count =
            keys.options.is_some() || !joiner.has_choices && !ranks::is_rank_name(column);
        let is_whole = |link: &Link| rank(link).fract() == 0.0;
        let mostly_whole = || 2 * links.iter().filter(|x| is_whole(x)).count() >= links.len();
        must_count && !links.is_empty() && !(mostly_whole() && links.iter().any(|x| rank(x) <= 1.0))
    };
    if keys.ranked
        && keys.high_first.is_none()
        && (ranks::is_score_name(column) || is_unlike_ranks())
    {
        return Err(table.fault(format!(
            "column `{column}` looks like a score, but a rank is best when lowest; set \
             `{section}.high_first` to true if the highest is the best, or else to false"
        )));
    }
    let is_confirmed = keys.least.is_some() || keys.not_chosen.as_ref().is_some_and(Vec::is_empty);
    if is_confirmed || !keys.ranked || !links.iter().map(rank).any(Meaning::could_be_mark) {
        return Ok(());
    }
    let meaning = if joiner.has_choices {
        let lists = links.chunk_by(|a, b| a.student == b.student);
        Meaning::of(lists.map(|x| x.iter().map(rank).collect()), column, keys.is_high_first())
    } else {
        let mut lists = foldhash::HashMap::<_, Vec<f64>>::default();
        links.iter().for_each(|link| lists.entry(link.college.0).or_default().push(rank(link)));
        let refuses = joiner.roles.priorities.as_ref().is_some_and(|x| x.refuses_unranked);
        Meaning::of_priorities(lists.into_values().collect(), keys.is_high_first(), !refuses)
    };
    meaning
        .map_or(Ok(()), |x| Err(table.fault(format!("column `{column}` {}", x.problem(section)))))
}
