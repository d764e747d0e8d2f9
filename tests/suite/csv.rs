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

/// The run on a file in place of the table `name`.
fn run_on(
    project: &Project,
    name: &str,
    file: impl AsRef<[u8]>,
    keys: &[&str],
) -> crate::project::Run {
    project.write("table.csv", file);
    project.run(&[&[&*format!("{name}.path=table.csv")], keys].concat())
}

#[test]
fn a_row_that_reads_as_data_is_data_and_the_rest_is_skipped_with_a_word() {
    let project = Project::sample();
    let (clean, plain) = (project.run(&[]).scores(), project.input("preferences").plain_csv());
    let noted = plain.lines().enumerate().map(|(at, line)| match at {
        0 => format!("note,{line},more\n"),
        _ if at % 7 == 0 => format!("# 1 pick,{line},x\n"),
        _ if at % 11 == 0 => format!("#3,{line}\n"),
        _ => format!(",{line},x\n"),
    });
    let run = run_on(&project, "preferences", String::from_iter(noted), &[]);
    assert!(run.scores() == clean && !run.log.contains("skipped"), "{}", run.log);

    let commented = plain.replacen("\n2,", "\n# checked, by, hand\n# 2,101,1\n#later\n2,", 1);
    let run = run_on(
        &project,
        "preferences",
        format!("# an export\n{commented}Total,,7\nSource: registry\n"),
        &[],
    );
    assert!(run.scores() == clean && run.log.contains("4 row(s) (line 1, "), "{}", run.log);
    assert!(
        ["comments", "totals", "a footer"]
            .iter()
            .all(|x| run.log.contains(&format!("taken as {x}")))
    );

    let colleges = project.input("colleges").plain_csv();
    let summed = colleges.replacen("\n110,", "\nNorth Total,,,,,5\n#109,X\n110,", 1);
    let run = run_on(&project, "colleges", format!("# {summed}Average,,,,,7\nConfidential\n"), &[]);
    assert!(run.scores() == clean, "{}", run.log);
}

#[test]
fn a_last_college_may_be_called_sum() {
    let project = Project::sample();
    for name in ["colleges", "preferences"] {
        let coded = |_, id: &str| if id == "160" { "SUM".to_owned() } else { format!("C{id}") };
        project.edit(name, |table| table.respell("college_id", coded));
    }
    let (clean, table) = (project.run(&[]).scores(), project.input("colleges"));
    let first = |name: &str| (name.to_owned(), table.column(name).clone());
    let others = table.clone().without("college_id").0;
    let file =
        crate::table::Table([first("college_id")].into_iter().chain(others).collect()).plain_csv();
    assert!(run_on(&project, "colleges", &file, &[]).scores() == clean);

    // With numbers alone, only its being their sum shows a total.
    let seats = crate::table::Table(["college_id", "capacity"].map(first).into());
    let file =
        format!("{}Total,{}\n", seats.plain_csv(), seats.floats("capacity").iter().sum::<f64>());
    let run = run_on(&project, "colleges", file, &["colleges.label=college_id"]);
    assert!(run.college_ids().len() == 60 && run.log.contains("line 62"), "{}", run.log);
}

#[test]
fn other_programs_quotes_row_names_and_zones_are_read() {
    let project = Project::sample();
    let (clean, table) = (project.run(&[]).scores(), project.input("students"));
    let with = |cell: &str| {
        let rest = table.plain_csv().replacen('\n', ",address\n", 1);
        let (header, rows) = rest.split_once('\n').unwrap();
        format!("{header}\n{}", rows.replace('\n', &format!(",{cell}\n")))
    };
    for cell in [
        "\"1 High St\nA, b, c, d, e, f, g, h, i\"",
        r#""the \"Oak, Elm\" house""#,
        r#""C:\dir\""#,
        r#""12\", tall""#,
        "\"A \\\"x\\\"\ny\"",
    ] {
        assert!(
            run_on(&project, "students", with(cell), &["students.ignore=['address']"]).scores()
                == clean,
            "{cell}"
        );
    }
    for separator in [" ", "\t"] {
        let names =
            Vec::from_iter(table.names().iter().map(|name| format!("\"{name}\""))).join(separator);
        let rows = table.csv(separator, |_, text| {
            if text.is_empty() { "NA".to_owned() } else { format!("\"{text}\"") }
        });
        let rows = rows
            .lines()
            .enumerate()
            .skip(1)
            .map(|(at, line)| format!("\"{at}\"{separator}{line}\n"));
        assert!(
            run_on(&project, "students", format!("{names}\n{}", String::from_iter(rows)), &[])
                .scores()
                == clean
        );
    }
    for zone in ["GMT+1", "CET"] {
        let spell = |column: &str, text: &str| match column {
            "born" => dated(text, &format!("%Y/%m/%d 1:00:00 AM {zone}")),
            _ => text.to_owned(),
        };
        assert!(run_on(&project, "students", table.csv(",", spell), &[]).scores() == clean);
    }
    // A quote that the next row's closes takes that row in, and leaves the width as it should be.
    project.write("students.csv", with("\"a\"").replacen("\"a\"", "\"a", 1));
    project.refuses(&[PATH], &["line 2", "quote"]);
}

#[test]
fn a_file_with_no_header_is_given_one() {
    let project = Project::sample();
    let clean = project.run(&[]).scores();
    for name in TABLES {
        let table = project.input(name);
        let key = |names: &[&str]| format!("{name}.header={names:?}");
        let file = table.csv("\t", |_, text| text.to_owned());
        let rows = file.split_once('\n').unwrap().1;
        assert!(run_on(&project, name, rows, &[&key(&table.names())]).scores() == clean);
        let (path, mut names) = (format!("{name}.path=table.csv"), table.names());
        project.refuses(&[&path], &["header seems to be missing", &format!("{name}.header")]);
        names[0] = "other";
        project.refuses(&[&path, &key(&names)], &["no column"]);
        project.refuses(&[&key(&names)], &["names its own columns"]);
    }
}

#[test]
fn another_format_is_refused_by_its_name() {
    let project = Project::sample();
    for (start, name) in [
        (&b"[{\"student_id\": 1}]"[..], "JSON"),
        (b"{\"student_id\": 1}\n", "JSON"),
        (b"<html><table>", "HTML"),
        (b"ORC\x0a\x06\x00", "ORC"),
        (b"Obj\x01\x04", "Avro"),
        (b"SQLite format 3\x00", "SQLite"),
        (b"\x80\x05\x95", "pickle"),
        (b"\x28\xb5\x2f\xfd\x00", "Zstandard"),
    ] {
        project.write("students.csv", start);
        project.refuses(&[PATH], &["students.csv", name]);
    }
    project.write("students.csv", gzip("{\"student_id\": 1}\n"));
    project.refuses(&[PATH], &["JSON"]);
}

#[test]
fn a_name_cannot_drive_the_terminal_or_forge_a_line() {
    let project = Project::sample();
    let name = "x\u{1b}[2J\nerror: forged";
    project.edit("students", |table| table.with(name, crate::table::texts(["a"; 2000])));
    for table in TABLES {
        let rows = project.input(table).len();
        project.edit(table, |x| x.with("year", crate::table::texts(vec![name; rows])));
    }
    let near = "students.id=x[2Jerror: forge";
    for (code, flags) in [(0, &["period=year"][..]), (2, &[near])] {
        let output = project.command(flags).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code));
        assert!(
            text.contains("forged")
                && !text.contains('\u{1b}')
                && !text.contains("\nerror: forged"),
            "{text}"
        );
    }
}

/// Students 1 to 300, and their first three choices in one row each.
fn small_form(project: &Project) -> String {
    let is_early = |id: &str| id.parse::<u32>().unwrap() <= 300;
    for name in ["students", "preferences"] {
        project.edit(name, |table| table.filter("student_id", is_early));
    }
    let row = |id: usize| format!("{id},{},{},{}\n", 101 + id % 7, 111 + id % 5, 121 + id % 3);
    format!("student_id,choice_1,choice_2,choice_3\n{}", String::from_iter((1..=300).map(row)))
}

#[test]
fn a_list_may_end_early_but_a_cut_row_or_an_error_is_refused() {
    let project = Project::sample();
    let (form, keys) = (small_form(&project), ["preferences.choices=choice_*"]);
    let padded = form.replace(",121\n", ",\n");
    let clean = run_on(&project, "preferences", &padded, &keys).scores();
    for ending in ["\n", ",#N/A\n"] {
        let file = form.replace(",121\n", ending);
        assert!(run_on(&project, "preferences", file, &keys).scores() == clean);
    }
    for (file, words) in [
        (padded.replacen("\n7,101,", "\n7,", 1), ["line 8", "fewer cells"]),
        (padded.trim_end_matches(",\n").to_owned() + ",\"12", ["line 301", "truncated"]),
        (form.replacen("\n7,101,", "\n7,10\n1,", 1), ["line 8, 9", "halves of a row"]),
        (form.trim_end_matches(",121\n").to_owned() + "\n", ["line 301", "truncated"]),
        (form.replacen("\n7,101,", "\n7,#N/A,", 1), ["`choice_1`, line 8", "#N/A"]),
        (form.replacen("\n7,", "\n#REF!,", 1), ["`student_id`, line 8", "#REF!"]),
    ] {
        project.write("table.csv", file);
        project.refuses(&["preferences.path=table.csv", keys[0]], &words);
    }
}

#[test]
fn parts_must_agree_on_their_choices_and_be_in_order_for_the_last_row_to_count() {
    let project = Project::sample();
    let form = small_form(&project);
    let keys = ["preferences.choices=choice_*", "preferences.repeats=last"];
    let clean = run_on(&project, "preferences", &form, &keys).scores();
    let on = |folder: &str, files: [(&str, &str); 2]| {
        files.iter().for_each(|file| project.write(&format!("{folder}/{}", file.0), file.1));
        format!("preferences.path={folder}")
    };
    let earlier = form.replace(",101,", ",140,");
    let dated = on("dated", [("day-01.csv", &earlier), ("day-02.csv", &form)]);
    assert!(project.run(&[&dated, keys[0], keys[1]]).scores() == clean);
    let unordered = on("unordered", [("a7f3.csv", &form), ("c01b.csv", &earlier)]);
    project.refuses(&[&unordered, keys[0], keys[1]], &["a7f3.csv", "which is the later"]);
    let renamed = on("renamed", [("1.csv", &form), ("2.csv", &form.replace("choice_1", "first"))]);
    project.refuses(&[&renamed, keys[0], keys[1]], &["2.csv lacks the column `choice_1`"]);
}

#[test]
fn a_total_that_is_out_of_date_is_no_college() {
    let project = Project::bare(2, 3, &[(0, 0, 1), (1, 1, 1)]);
    project.write("colleges.csv", "college_id,seats\nA,10\nB,12\nC,9\nTotal,30\n");
    project.refuses(&["colleges.path=colleges.csv"], &["line 5", "named like a total"]);
}

#[test]
fn an_unknown_time_zone_is_refused_among_others() {
    let project = Project::sample();
    small_form(&project);
    let file = project.input("students").csv(",", |column, text| match column {
        "born" => format!("{text} 10:00 IST"),
        _ => text.to_owned(),
    });
    run_on(&project, "students", &file, &[]);
    project.write("students.csv", file.replacen("IST", "GMT", 1));
    project.refuses(&[PATH], &["`born`", "time zone `IST`"]);
}

#[test]
fn unseen_characters_and_a_sharp_s_make_no_other_category_or_word() {
    let project = Project::sample();
    small_form(&project);
    let students = project.input("students");
    let scores = |spellings: [&str; 3], key: &str| {
        let spell = |row: usize, region: &str| region.replace("North", spellings[row % 3]);
        project.put("students", students.clone().respell("region", spell));
        project.run(&[key]).scores()
    };
    for key in ["students.categorical=['region']", "students.text=['region']"] {
        let typed = ["Straße", "STRASSE\u{200e}", "Stra\u{ad}sse"];
        assert!(scores(typed, key) == scores(["strasse"; 3], key), "{key}");
    }
}
