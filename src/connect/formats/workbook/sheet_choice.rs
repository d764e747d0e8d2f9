//! Which of a workbook's sheets holds a table.

use csv::StringRecord;

use crate::error::{Result, first_few, nearest};
use crate::formats::{header::find_header, request::FileRequest};
use crate::input::source::{Expected, folded};
use crate::input::text::NamePattern;

/// The sheet that the pipeline file names.
pub fn named_sheet(request: &FileRequest, wanted: &str, sheets: Vec<String>) -> Result<String> {
    let exact = sheets.iter().find(|sheet| *sheet == wanted);
    let found = exact.or(sheets.iter().find(|sheet| folded(sheet) == folded(wanted)));
    found.cloned().ok_or_else(|| {
        let near = nearest(wanted, sheets.iter().map(String::as_str)).unwrap_or_default();
        let advice = format!("check {} (the nearest is `{near}`)", request.key("sheet"));
        request.fault(format!("there is no sheet `{wanted}`; {advice}"))
    })
}

/// A sheet's name, and its first rows.
type SheetTop = (String, Vec<(u32, StringRecord)>);

/// The sheets that could hold a table, each with its header if that has the id column. The flag
/// says whether the sheets' names had to decide.
fn candidates<'a>(
    expected: &Expected,
    sheets: &'a [SheetTop],
    taken: &[&str],
) -> (Vec<(&'a str, Option<&'a StringRecord>)>, bool) {
    let mut left = Vec::from_iter(sheets.iter().map(|(name, top)| {
        let header = find_header(top, &expected.id).filter(|found| found.1);
        (name.as_str(), header.map(|(at, _)| &top[at].1))
    }));
    let holds = |header: Option<&StringRecord>, name: &String| {
        let pattern = NamePattern::new(name);
        header.into_iter().flatten().any(|column| pattern.rest(column).is_some())
    };
    let has_own = |header: Option<&StringRecord>| expected.with.iter().all(|x| holds(header, x));
    let has_others =
        |header: Option<&StringRecord>| expected.without.iter().any(|x| holds(header, x));
    let singular = |name: &str| folded(name).trim_end_matches('s').to_owned();
    let table = expected.section.trim_start_matches("assign.").trim_end_matches(".table");
    let is_named = |name: &str| singular(name) == singular(table);
    let is_free = |name: &str| !taken.is_empty() && taken.iter().all(|x| folded(x) != folded(name));
    let mut narrow = |keep: &dyn Fn(&str, Option<&StringRecord>) -> bool| {
        let before = left.len();
        if left.iter().any(|sheet| keep(sheet.0, sheet.1)) {
            left.retain(|sheet| keep(sheet.0, sheet.1));
        }
        left.len() < before
    };
    narrow(&|name, _| is_free(name) && is_named(name));
    narrow(&|_, header| header.is_some());
    // A sheet that another table uses is read again only if no other sheet will do.
    narrow(&|name, header| is_free(name) && has_own(header) && !has_others(header));
    narrow(&|_, header| has_own(header));
    narrow(&|_, header| !has_others(header));
    let is_by_name = narrow(&|name, _| is_named(name));
    (left, is_by_name)
}

/// Chooses among the sheets that hold anything: the one that has the id column. Where several do,
/// the sheets of the other tables are passed over, then the table's other columns decide, and then
/// the sheets' names.
pub fn evident_sheet(request: &FileRequest, sheets: &[SheetTop]) -> Result<String> {
    let (expected, selection) = (request.expected, request.selection);
    let named = Vec::from_iter(selection.taken.iter().map(String::as_str));
    let earlier = selection.earlier.iter().flat_map(|other| candidates(other, sheets, &named).0);
    let taken = Vec::from_iter(earlier.map(|sheet| sheet.0).chain(named.iter().copied()));
    let ((left, is_by_name), key) = (candidates(expected, sheets, &taken), request.key("sheet"));
    // A scenario that read the baseline's sheet would change nothing, and not say so.
    let is_baselines = |name| {
        expected.section.starts_with("simulate.") && taken.iter().any(|x| folded(x) == folded(name))
    };
    match left[..] {
        [(name, _)] if is_baselines(name) => Err(request.fault(format!(
            "only the sheet `{name}` has the column `{}`, and the baseline reads that; name the \
             scenario's sheet in {key}",
            expected.id
        ))),
        [] => Err(request.fault("the workbook is empty; check the export")),
        [(name, _)] => {
            if is_by_name {
                request.warn(format!(
                    "of the sheets that could be the table, only `{name}` is read; set {key} to \
                     be sure"
                ));
            }
            Ok(name.to_owned())
        }
        _ => {
            let how_many = if left[0].1.is_none() { "no sheet has" } else { "several sheets have" };
            let names = first_few(left.iter().map(|sheet| format!("`{}`", sheet.0)));
            let advice = match expected.section.is_empty() {
                true => format!("save one of {names} as a file of its own"),
                false => format!("set {key} to one of {names}"),
            };
            Err(request.fault(format!("{how_many} the column `{}`; {advice}", expected.id)))
        }
    }
}
