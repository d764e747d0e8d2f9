//! The rules for seats, in words.

use super::nouns::Nouns;
use crate::cohort::{
    Blank, Fallback, Lottery, Mechanism, PriorityKey, Reserve, SeatRules, Unranked,
};

/// One rule as a sentence, and whether it says only that the rule is not in use.
type RuleSentence = (String, bool);

fn in_turn(items: impl Iterator<Item = String>) -> String {
    Vec::from_iter(items).join(", then ")
}

/// The same topics in the same order, whatever the rules.
fn sentences(
    rules: &SeatRules,
    has_least_scores: bool,
    Nouns { student, college }: &Nouns,
) -> Vec<RuleSentence> {
    let (one, many, a_college) = (&student.one, &student.many, &college.a);
    let either = |is_used: bool, used: String, unused: &str| {
        (if is_used { used } else { unused.to_owned() }, !is_used)
    };
    let key = |key| match key {
        PriorityKey::Column(name, Some(true)) => format!("{name} (low or early first)"),
        PriorityKey::Column(name, _) => name.to_owned(),
        PriorityKey::Distance { is_near_first: true } => "nearest home".to_owned(),
        PriorityKey::Distance { .. } => "farthest home".to_owned(),
        PriorityKey::Same([ours, theirs]) if *theirs == college.one || theirs.ends_with("_id") => {
            format!("{ours} being that {}", college.one)
        }
        PriorityKey::Same([ours, theirs]) => {
            format!("{ours} matching the {}'s {theirs}", college.one)
        }
        PriorityKey::Table => format!("the {}'s own order of {many}", college.one),
    };
    let reserve = |Reserve { students, share, seats }: &Reserve| match seats {
        Some(column) => format!("the seats in {column} for {students}"),
        None => {
            format!("{}% of its seats for {students}", (1e4 * share.unwrap_or(0.0)).round() / 100.0)
        }
    };
    let lottery = match rules.lottery {
        Lottery::Single => format!("one lottery for all {}", college.many),
        Lottery::College => format!("a separate lottery at each {}", college.one),
    };
    let mechanism = match rules.mechanism {
        Mechanism::DeferredAcceptance => format!(
            "Each {one} gets the best choice at which their priority wins a seat, so listing {a_college} lower costs nothing (deferred acceptance)."
        ),
        Mechanism::ImmediateAcceptance => format!(
            "Each {} first takes those who put it first, then those who put it second, and so on (immediate acceptance).",
            college.one
        ),
    };
    let [family, guarantee] =
        [&rules.family, &rules.guarantee].map(|name| name.clone().unwrap_or_default());
    vec![
        (mechanism, false),
        match rules.priority_by.is_empty() {
            true => (format!("There are no priorities: seats go by {lottery}."), false),
            false => (
                format!(
                    "Priority goes by {}. Ties go by {lottery}.",
                    in_turn(rules.keys().map(key))
                ),
                false,
            ),
        },
        either(
            !family.is_empty(),
            format!("{} with the same {family} share their lottery numbers.", student.titles),
            "Families do not share lottery numbers.",
        ),
        either(
            !guarantee.is_empty(),
            format!("Those who have a {guarantee} are guaranteed a seat there, unless it closes."),
            "No seat is guaranteed.",
        ),
        either(
            !rules.reserve.is_empty(),
            format!(
                "Each {} reserves {}. Reserved seats that are not taken go to anyone.",
                college.one,
                in_turn(rules.reserve.iter().map(reserve))
            ),
            "No seats are reserved.",
        ),
        either(
            has_least_scores,
            format!("Nobody is admitted whose priority score is worse than {a_college}'s limit."),
            "There is no limit on the priority score.",
        ),
        either(
            rules.has_table() && rules.unranked == Unranked::Unacceptable,
            format!("Nobody is admitted whom the {} has not ranked.", college.one),
            "Those who are not ranked come last.",
        ),
        either(
            rules.swaps,
            format!("Afterwards, {many} swap seats wherever all of them gain."),
            "Seats are not swapped.",
        ),
        either(
            rules.fallback == Fallback::Nearest,
            format!(
                "Those who get none of their choices go to the nearest {} with room.",
                college.one
            ),
            "There is no fallback.",
        ),
        match rules.blank {
            Some(Blank::Drawn) => {
                (format!("{} with no list get a predicted one.", student.titles), true)
            }
            _ => (format!("{} with no list get no seat.", student.titles), true),
        },
    ]
}

/// The rules that are in use.
pub fn rules_in_words(rules: &SeatRules, has_least_scores: bool, nouns: &Nouns) -> Vec<String> {
    sentences(rules, has_least_scores, nouns).into_iter().filter(|x| !x.1).map(|x| x.0).collect()
}

/// The rules that are not as they were `before`. Each set comes with whether it has least scores.
pub fn changed_rules(
    now: (&SeatRules, bool),
    before: (&SeatRules, bool),
    nouns: &Nouns,
) -> Vec<String> {
    let [now, before] = [now, before].map(|rules| sentences(rules.0, rules.1, nouns));
    now.into_iter().zip(before).filter(|(now, before)| now != before).map(|x| x.0.0).collect()
}
