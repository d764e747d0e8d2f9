//! Which of a workbook's sheets holds a table.

use csv::StringRecord;

use super::{header::find_header, request::FileRequest};
use crate::error::{Result, first_few, nearest};
use crate::input::source::folded;
use crate::input::text::NamePattern;

/// The sheet that the pipeline file names.
pub fn named_sheet(request: &FileRequest, wanted: &str, sheets: Vec<String>) -> Result<String> {
    let exact = sheets.iter().find(|sheet| *sheet == wanted);
    let found = exact.or(sheets.iter().find(|sheet| folded(sheet) == folded(wanted)));
    found.cloned().ok_or_else(|| {
        let (key, near) =
            (request.key("sheet"), nearest(wanted, sheets.iter().map(String::as_str)));
        request.fault(format!(
            "there is no sheet `{wanted}`; check {key} (the nearest is `{}`)",
            near.unwrap_or_default()
        ))
    })
}

/// Of the sheets that hold anything, each with its first rows: the one that has the id column. Where
/// several do, the table's other columns decide, and then the sheets' names.
pub fn evident_sheet(
    request: &FileRequest,
    sheets: &[(String, Vec<(u32, StringRecord)>)],
) -> Result<String> {
    let (expected, none) = (request.expected, StringRecord::new());
    let mut left = Vec::from_iter(sheets.iter().map(|(name, top)| {
        let header = find_header(top, &expected.id).filter(|found| found.1);
        (name, header.map_or(&none, |(at, _)| &top[at].1))
    }));
    let holds = |header: &StringRecord, name: &String| {
        let pattern = NamePattern::new(name);
        header.iter().any(|column| pattern.rest(column).is_some())
    };
    let mut narrow = |keep: &dyn Fn(&str, &StringRecord) -> bool| {
        let before = left.len();
        if left.iter().any(|sheet| keep(sheet.0, sheet.1)) {
            left.retain(|sheet| keep(sheet.0, sheet.1));
        }
        left.len() < before
    };
    narrow(&|_, header| !header.is_empty());
    narrow(&|_, header| expected.with.iter().all(|name| holds(header, name)));
    narrow(&|_, header| !expected.without.iter().any(|name| holds(header, name)));
    let singular = |name: &str| folded(name).trim_end_matches('s').to_owned();
    let is_by_name = narrow(&|name, _| singular(name) == singular(expected.section));
    let key = request.key("sheet");
    match left[..] {
        [] => Err(request.fault("the workbook is empty; check the export")),
        [(name, _)] => {
            if is_by_name {
                request.warn(format!(
                    "of the sheets that could be the table, only `{name}` is \
                 read; set {key} to be sure"
                ));
            }
            Ok(name.clone())
        }
        _ => {
            let how_many =
                if left[0].1.is_empty() { "no sheet has" } else { "several sheets have" };
            let names = first_few(left.iter().map(|sheet| format!("`{}`", sheet.0)));
            Err(request.fault(format!(
                "{how_many} the column `{}`; set {key} to one of {names}",
                expected.id
            )))
        }
    }
}
