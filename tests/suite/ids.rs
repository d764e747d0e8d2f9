//! Ids join across types, and come out as they went in.

use arrow::datatypes::DataType::{self, Decimal128, Float64, Int16, Int32, Int64, UInt64, Utf8};

use crate::project::Project;

fn cast_ids(project: &Project, profiles: &DataType, preferences: &DataType) {
    for (table, id) in [("students", "student_id"), ("colleges", "college_id")] {
        project.edit(table, |table| table.cast(id, profiles));
        project.edit("preferences", |table| table.cast(id, preferences));
    }
}

#[test]
fn ids_of_any_two_types_join_and_keep_the_type_of_the_profiles() {
    let clean = Project::sample().run(&[]).table("scores").vectors("scores");
    for (profiles, preferences) in [
        (Int32, Float64),
        (Int16, Utf8),
        (Utf8, Int64),
        (Float64, UInt64),
        (Decimal128(38, 0), Decimal128(12, 2)),
    ] {
        let project = Project::sample();
        cast_ids(&project, &profiles, &preferences);
        let run = project.run(&[]);
        assert_eq!(run.table("scores").vectors("scores"), clean, "{profiles}");
        for name in ["recommendations", "pairs"] {
            assert_eq!(run.table(name).column("student_id").data_type(), &profiles);
            assert_eq!(run.table(name).column("college_id").data_type(), &profiles);
        }
    }
}

#[test]
fn text_ids_keep_their_leading_zeros() {
    let project = Project::sample();
    project.edit("colleges", |table| table.respell("college_id", |_, id| format!("00{id}")));
    assert_eq!(project.run(&[]).college_ids()[..2], ["00101", "00102"]);
    project.edit("preferences", |table| table.cast("college_id", &Utf8));
    project.refuses(&[], &["no profile"]);
}

#[test]
fn a_float_written_as_text_joins_an_integer() {
    let project = Project::sample();
    let clean = project.run(&[]).scores();
    project.edit("preferences", |table| table.respell("student_id", |_, id| format!("{id}.0")));
    assert_eq!(project.run(&[]).scores(), clean);
}

#[test]
fn ids_above_two_to_the_53_are_exact_or_refused() {
    let project = Project::sample();
    let raised = |_, id: &str| (u64::MAX - id.parse::<u64>().unwrap()).to_string();
    for name in ["students", "preferences"] {
        project.edit(name, |table| table.respell("student_id", raised).cast("student_id", &UInt64));
    }
    let mut ids = project.input("students").texts("student_id");
    ids.sort();
    assert_eq!(project.run(&[]).scores().into_keys().collect::<Vec<_>>(), ids);
    project.edit("preferences", |table| table.cast("student_id", &Float64));
    project.refuses(&[], &["a float has rounded"]);
}
