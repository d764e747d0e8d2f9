//! Figures as aligned text.

use crate::evaluate::{Figure, Lead, Measure};

/// The held-out splits, or the training students where nobody is held out.
fn held_out(figures: &[Figure]) -> impl Iterator<Item = &Figure> {
    let any = figures.iter().any(|x| x.split != "train" && x.lead.is_some());
    figures.iter().filter(move |figure| (figure.split != "train") == any)
}

/// Pads the columns, the first `texts` of them on the right.
fn aligned(rows: &[Vec<String>], texts: usize) -> Vec<String> {
    let width =
        |at: usize| rows.iter().filter_map(|row| row.get(at)).map(|x| x.chars().count()).max();
    let widths: Vec<_> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).enumerate().map(|(at, (cell, &width))| {
            let cell = cell.replace(char::is_control, " ");
            if at < texts { format!("{cell:width$}") } else { format!("{cell:>width$}") }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

/// A row for each split and `shown` measure, and a column for each model.
pub fn by_model(figures: &[Figure], shown: impl Fn(&Measure) -> bool) -> Vec<String> {
    let mut rows = vec![vec![String::new(); 2]];
    for figure in held_out(figures).filter(|x| x.slice.is_none() && shown(&x.measure)) {
        let name = vec![figure.split.clone(), figure.measure.to_string()];
        let column = rows[0].iter().position(|model| *model == figure.model).unwrap_or_else(|| {
            rows[0].push(figure.model.clone());
            rows[0].len() - 1
        });
        let row = rows.iter().position(|row| row[..2] == name).unwrap_or_else(|| {
            rows.push(name);
            rows.len() - 1
        });
        rows[row].resize(column, String::new());
        rows[row].push(format!("{:.4}", figure.estimate.value));
    }
    if rows.len() > 1 { aligned(&rows, 2) } else { Vec::new() }
}

/// A row for each `shown` paired difference.
pub fn differences(figures: &[Figure], shown: impl Fn(&Figure) -> bool) -> Vec<String> {
    let header = [
        "split",
        "slice",
        "metric",
        "baseline",
        "students",
        "baseline's",
        "difference",
        "95% interval",
        "p",
        "",
    ];
    let mut rows = vec![header.map(str::to_owned).to_vec()];
    for figure in held_out(figures).filter(|&figure| shown(figure)) {
        let Some(Lead { difference, p_value, .. }) = &figure.lead else { continue };
        let verdict = match (difference.value > 0.0) != (figure.measure.metric == "log_loss") {
            _ if p_value.is_none_or(|p| p >= 0.05) => "",
            true => "better",
            false => "worse",
        };
        rows.push(vec![
            figure.split.clone(),
            figure.slice.as_ref().map_or("everyone".to_owned(), |slice| slice.join(": ")),
            figure.measure.to_string(),
            figure.model.clone(),
            difference.students.to_string(),
            format!("{:.4}", figure.estimate.value),
            format!("{:+.4}", difference.value),
            difference
                .interval
                .map(|(low, high)| format!("{low:+.4} to {high:+.4}"))
                .unwrap_or_default(),
            p_value
                .map(|p| if p < 0.001 { "<0.001".to_owned() } else { format!("{p:.3}") })
                .unwrap_or_default(),
            verdict.to_owned(),
        ]);
    }
    aligned(&rows, 4)
}
