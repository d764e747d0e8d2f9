//! The synthetic cohort as the columns of its three tables.

use arrow::datatypes::{Date32Type, Float64Type, Int32Type, Int64Type};

use super::people::{College, FIELDS, REGIONS, Student};
use crate::store::Columns;
use crate::store::columns::{flags, numbers, optional_numbers, texts};

fn college_id(position: usize) -> i64 {
    position as i64 + 101
}

pub fn colleges(colleges: &[College]) -> Columns<'static> {
    let all = || colleges.iter();
    let name = |(position, college): (usize, &College)| {
        let (initial, rest) = FIELDS[college.field].split_at(1);
        let (region, initial) = (REGIONS[college.region], initial.to_uppercase());
        format!("{region} College of {initial}{rest} {}", college_id(position))
    };
    vec![
        ("college_id", numbers::<Int64Type>((0..colleges.len()).map(college_id))),
        ("name", texts(all().enumerate().map(name))),
        ("region", texts(all().map(|c| REGIONS[c.region]))),
        ("field", texts(all().map(|c| FIELDS[c.field]))),
        ("public", flags(all().map(|c| c.public))),
        ("tuition", numbers::<Int64Type>(all().map(|c| c.tuition))),
        ("admission_rate", numbers::<Float64Type>(all().map(|c| c.admission_rate))),
        ("capacity", numbers::<Int64Type>(all().map(|c| c.capacity))),
    ]
}

pub fn students(students: &[Student]) -> Columns<'static> {
    let all = || students.iter();
    vec![
        ("student_id", numbers::<Int64Type>(all().map(|s| s.id))),
        ("region", texts(all().map(|s| REGIONS[s.region]))),
        ("interest", texts(all().map(|s| FIELDS[s.interest]))),
        ("gpa", numbers::<Float64Type>(all().map(|s| s.gpa))),
        ("income", optional_numbers::<Int64Type>(all().map(|s| s.income))),
        ("first_generation", flags(all().map(|s| s.first_generation))),
        ("born", numbers::<Date32Type>(all().map(|s| s.born))),
    ]
}

pub fn preferences(students: &[Student]) -> Columns<'static> {
    let choices = students.iter().flat_map(|student| {
        let ranked = student.list.iter().zip(1..);
        ranked.map(|(&college, rank)| (student.id, college_id(college), rank))
    });
    let (students, colleges, ranks): (Vec<_>, Vec<_>, Vec<_>) = choices.collect();
    vec![
        ("student_id", numbers::<Int64Type>(students)),
        ("college_id", numbers::<Int64Type>(colleges)),
        ("rank", numbers::<Int32Type>(ranks)),
    ]
}
