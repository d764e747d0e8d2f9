//! CSV as people and their spreadsheets save it.

use std::io::Write;

use chrono::NaiveDate;

use crate::project::{Project, TABLES};

const PATH: &str = "students.path=students.csv";

fn dated(text: &str, format: &str) -> String {
    text.parse::<NaiveDate>().unwrap().format(format).to_string()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn all_three_tables_may_be_csv() {
    let project = Project::sample();
    let clean = project.run(&[]).table("recommendations");
    let flags = TABLES.map(|name| {
        project.write(&format!("{name}.csv"), project.input(name).plain_csv());
        format!("{name}.path={name}.csv")
    });
    assert_eq!(project.run(&flags.each_ref().map(String::as_str)).table("recommendations"), clean);
}

#[test]
fn an_ordinary_file_gives_the_scores_of_a_clean_one() {
    let project = Project::sample();
    let accented = |_, region: &str| region.replace("Coast", "Région côte d'Or");
    project.edit("students", |table| table.respell("region", accented));
    let (clean, table) = (project.run(&[]).scores(), project.input("students"));
    let plain = table.plain_csv();
    let european = table.csv(";", |column, text| match column {
        "gpa" => text.replace('.', ","),
        "income" if text.len() > 3 => {
            format!("{}.{} €", &text[..text.len() - 3], &text[text.len() - 3..])
        }
        "born" => dated(text, "%d.%m.%Y"),
        "first_generation" => if text == "true" { "WAHR" } else { "FALSCH" }.to_owned(),
        _ => text.to_owned(),
    });
    let american = table.csv(",", |column, text| match column {
        "income" if text.is_empty() => "#N/A".to_owned(),
        "income" => format!("\"${},{}.00\"", &text[..text.len() - 3], &text[text.len() - 3..]),
        "born" => dated(text, "%-m/%-d/%y"),
        "first_generation" => if text == "true" { "Yes" } else { "No" }.to_owned(),
        _ => format!("\"{text}\""),
    });
    let utf16 = format!("\u{feff}{}", plain.replace(',', "\t"));
    let files: [(&str, Vec<u8>); 13] = [
        ("Excel in Europe", format!("\u{feff}{}", european.replace('\n', "\r\n")).into()),
        ("Excel in America", american.into()),
        ("Excel's Unicode text", utf16.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("Windows-1252", encoding_rs::WINDOWS_1252.encode(&plain).0.into()),
        ("a title", format!("Applicants, autumn\n\nsep=,\n{plain}").into()),
        ("empty rows", plain.replace("\n7", "\n\n,,,,,,\n7").into()),
        ("a total", format!("{plain}Total,,,,,,\n").into()),
        ("spaces", plain.replace(',', ", ").into()),
        ("bare returns and bars", plain.replace('\n', "\r").replace(',', "|").into()),
        ("a typed header", plain.replace("student_id", "Student ID").into()),
        ("a fence", format!("```csv\n{plain}```\n").into()),
        ("other keyboards", plain.replacen('é', "e\u{301}", 9).replacen('\'', "’", 5).into()),
        ("gzip", gzip(&plain)),
    ];
    for (name, bytes) in files {
        project.write("students.csv", bytes);
        assert!(project.run(&[PATH]).scores() == clean, "{name}");
    }
}

#[test]
fn what_is_ambiguous_names_the_key_that_settles_it() {
    let project = Project::sample();
    let early = |row, _: &str| format!("2005-{:02}-{:02}", 1 + row % 12, 1 + row % 7);
    project.edit("students", |table| table.respell("born", early).without("gpa"));
    let (clean, table) = (project.run(&[]).scores(), project.input("students"));
    let file = table.csv(";", |column, text| match column {
        "born" => dated(text, "%d/%m/%Y"),
        "income" if text.len() > 3 => {
            format!("{}.{}", &text[..text.len() - 3], &text[text.len() - 3..])
        }
        _ => text.to_owned(),
    });
    project.write("students.csv", file);
    project
        .refuses(&[PATH], &["`born`", "input.date_order", "`income`", "input.decimal", "(line "]);
    assert!(project.run(&[PATH, "input.date_order=dmy", "input.decimal=,"]).scores() == clean);
    assert!(project.run(&[PATH, "input.date_order=mdy", "input.decimal=,"]).scores() != clean);
}

#[test]
fn a_broken_file_is_refused_by_line() {
    let project = Project::sample();
    let plain = project.input("students").plain_csv();
    for (file, words) in [
        (plain.replacen("\n7,", "\n7,extra,", 1), ["line 8", "more cells"]),
        (plain.replacen("\n7,", "\n7,\"", 1), ["line 8", "quote"]),
        (plain[..plain.len() - 20].to_owned(), ["line 2001", "truncated"]),
        (plain.replacen(",3.1,", ",3.l,", 1), ["`3.l`", "not a number"]),
        (plain.replacen("\n7,", "\n1.23457E+15,", 1), ["line 8", "rounded"]),
    ] {
        project.write("students.csv", file);
        project.refuses(&[PATH], &words);
    }
}
