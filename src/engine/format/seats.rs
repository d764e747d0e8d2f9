//! The tables of an assignment: the seats, the lists as they were used, the cut-offs and the refusals.

use arrow::array::ArrayRef;
use arrow::datatypes::{Date32Type, Float64Type, Int32Type, Int64Type, TimestampMicrosecondType};
use rayon::prelude::*;

use crate::cohort::{Lottery, SeatRules, part_of};
use crate::market::{
    Admissions, Applicants, CutoffRow, OfficialResult, Reason, RefusalRow, SeatKind,
};
use crate::store::columns::{flags, numbers, optional_numbers, take, texts};
use crate::{error::Result, store::Store};

pub const ASSIGNMENT: &str = "assignment.parquet";

fn seat_kinds(rules: &SeatRules, kinds: impl Iterator<Item = Option<SeatKind>>) -> ArrayRef {
    let reserves = rules.reserve.iter().map(|reserve| reserve.students.as_str());
    let names = texts(["open", "guarantee", "swap", "fallback"].into_iter().chain(reserves));
    let position = |kind| match kind {
        SeatKind::Open => 0,
        SeatKind::Guarantee => 1,
        SeatKind::Swap => 2,
        SeatKind::Fallback => 3,
        SeatKind::Reserve(number) => 4 + u32::from(number),
    };
    take(&names, Vec::from_iter(kinds.map(|kind| kind.map(position))))
}

fn reason_name(reason: Reason) -> &'static str {
    match reason {
        Reason::Full => "full",
        Reason::NoSeats => "no_seats",
        Reason::Unranked => "unranked",
        Reason::UnderLeastScore => "minimum_cutoff",
        Reason::Ineligible => "ineligible",
    }
}

fn counts(values: impl Iterator<Item = u64>) -> ArrayRef {
    numbers::<Int64Type>(values.map(|count| count.min(i64::MAX as u64) as i64))
}

/// A cut-off is a date or a time if the priority score is one.
fn cutoff_column(rows: &[CutoffRow], is_date: bool) -> ArrayRef {
    let values = || rows.iter().map(|row| row.cutoff);
    match is_date {
        false => optional_numbers::<Float64Type>(values()),
        true if values().flatten().all(|days| days.fract() == 0.0) => {
            optional_numbers::<Date32Type>(values().map(|days| Some(days? as i32)))
        }
        true => optional_numbers::<TimestampMicrosecondType>(
            values().map(|x| Some((x? * 86_400e6).round() as i64)),
        ),
    }
}

pub fn write_assignment(
    run: &Store,
    applicants: &Applicants,
    admissions: &Admissions,
    result: &OfficialResult,
) -> Result<()> {
    let (OfficialResult { assignment, lottery, account, .. }, rules) =
        (result, &admissions.scenario.rules);
    let (students, colleges) =
        (&applicants.ids, &applicants.view.cohort.latest_colleges().ids.array);
    let of_shard = |(shard, positions): (usize, std::ops::Range<usize>)| {
        let lists = || positions.clone().map(|at| (at, &assignment.lists[at]));
        let pairs =
            || lists().flat_map(|(student, list)| list.iter().map(move |x| (student, x.college)));
        let mut columns = vec![
            ("student_id", take(students, Vec::from_iter(pairs().map(|pair| pair.0 as u32)))),
            ("college_id", take(colleges, Vec::from_iter(pairs().map(|pair| pair.1.0)))),
            ("position", numbers::<Int32Type>(lists().flat_map(|x| 1..=x.1.len() as i32))),
        ];
        // A number of 53 bits stays exact in any program that reads it as a float.
        let tickets = pairs()
            .map(|(at, college)| admissions.ticket_at(assignment.tickets[at], college) >> 11);
        columns.extend((rules.lottery == Lottery::College).then(|| ("lottery", counts(tickets))));
        run.write(&part_of("assignment_lists/", shard), columns)
    };
    let write_seats = || {
        let seats = || assignment.seats.iter().copied();
        let columns = vec![
            ("student_id", students.clone()),
            ("college_id", take(colleges, Vec::from_iter(seats().map(|x| Some(x?.college.0))))),
            ("rank", optional_numbers::<Int32Type>(seats().map(|x| Some(x?.place? as i32 + 1)))),
            ("predicted", flags(applicants.is_drawn.iter().copied())),
            ("lottery", counts(lottery.iter().copied().map(u64::from))),
            ("seat", seat_kinds(rules, seats().map(|x| Some(x?.kind)))),
        ];
        run.write(ASSIGNMENT, columns)
    };
    let write_refusals = || {
        let rows: &[RefusalRow] = &account.refusals;
        let columns = vec![
            ("student_id", take(students, Vec::from_iter(rows.iter().map(|row| row.student)))),
            ("college_id", take(colleges, Vec::from_iter(rows.iter().map(|row| row.college.0)))),
            ("reason", texts(rows.iter().map(|row| reason_name(row.reason)))),
            (
                "waiting",
                optional_numbers::<Int32Type>(rows.iter().map(|x| Some(x.waiting?.get() as i32))),
            ),
        ];
        run.write("refusals.parquet", columns)
    };
    let write_lists = || applicants.shards().into_par_iter().try_for_each(of_shard);
    let (seats, (refusals, lists)) =
        rayon::join(write_seats, || rayon::join(write_refusals, write_lists));
    let (rows, is_date) =
        (&account.cutoffs, admissions.priorities.unit().is_some_and(|x| x.is_date));
    let columns = vec![
        ("college_id", take(colleges, Vec::from_iter(rows.iter().map(|row| row.college.0)))),
        ("seat", seat_kinds(rules, rows.iter().map(|row| Some(row.kind)))),
        ("capacity", counts(rows.iter().map(|row| row.capacity))),
        ("placed", counts(rows.iter().map(|row| row.placed))),
        ("cutoff", cutoff_column(rows, is_date)),
    ];
    seats.and(refusals).and(lists).and_then(|()| run.write("cutoffs.parquet", columns))
}
