//! What a run prints when it ends.

use indicatif::HumanCount;

use super::metrics::by_model;
use crate::connect::as_url;
use crate::error::{first_few, one_line};
use crate::format::{Manifest, Status, TrainingRecord};
use crate::{chance::YES_METRICS, run::Run, train::Method};

pub fn of(run: &Run) -> String {
    let manifest = &run.manifest;
    let heading = match manifest.status {
        Status::Complete => "Published",
        Status::Refused => "Refused, and kept in",
        Status::Partial => "Nothing is published yet. The last stage wrote",
    };
    let here = std::env::current_dir().unwrap_or_default();
    let folder = run.folder().strip_prefix(here).unwrap_or(run.folder());
    let mut place = vec![format!("{heading} {}", folder.display())];
    if manifest.files.contains_key("report.html") {
        let report = folder.join("report.html");
        place.push(format!("The report is {}", as_url(&report).unwrap_or(report).display()));
    }
    let shown = [&["ndcg", "map", "completion_ndcg"][..], &YES_METRICS].concat();
    let metrics = by_model(&run.metrics, |x| shown.contains(&&*x.metric));
    let parts = [sizes(manifest), times(manifest), metrics, winner(manifest), place];
    let parts = parts.iter().filter(|lines| !lines.is_empty());
    parts.map(|lines| lines.join("\n") + "\n").collect::<Vec<_>>().join("\n")
}

/// The settings that tuning chose, as lines for the pipeline file.
fn winner(manifest: &Manifest) -> Vec<String> {
    let lines = |TrainingRecord { fit, .. }: &TrainingRecord| {
        let (loss, rate, l2) = (fit.loss.name(), fit.learning_rate, fit.l2);
        let shortcuts =
            [("id_dimensions", fit.id_dimensions), ("sampled_colleges", fit.sampled_colleges)];
        let shortcuts = String::from_iter(
            shortcuts.iter().filter_map(|(key, x)| Some(format!("\n{key} = {}", (*x)?))),
        );
        format!("[train]\nloss = {loss:?}\nlearning_rate = {rate:?}\nl2 = {l2:?}{shortcuts}")
    };
    manifest.training.iter().filter(|_| manifest.tuned).map(lines).collect()
}

fn count(number: usize) -> HumanCount {
    HumanCount(number as u64)
}

fn sizes(manifest: &Manifest) -> Vec<String> {
    let Some(cohort) = &manifest.cohort else { return Vec::new() };
    let splits = cohort.splits.iter().map(|x| format!("{} {}", count(x.1.students), x.0.name()));
    let splits = Vec::from_iter(splits).join(", ");
    let without_list = count(cohort.splits.values().map(|size| size.without_list).sum());
    let [students, earlier] = [cohort.students, cohort.earlier_students].map(count);
    let [ours, theirs] = [cohort.student_features, cohort.college_features].map(count);
    let mut lines = vec![
        format!("students   {students} ({splits}); {without_list} without a list"),
        format!("colleges   {}", count(cohort.colleges)),
        format!("choices    {}", count(cohort.choices)),
        format!("features   {ours} × {theirs}"),
    ];
    if manifest.has_seats_alone() {
        lines[0] = format!("students   {students}; {without_list} without a list");
        lines.pop();
    }
    if let Some(log) = &cohort.log {
        lines[0] = format!("students   {students}; in the horizons {splits}");
        lines[2] = format!(
            "events     {} up to {}, with a horizon of {}",
            count(cohort.choices),
            log.as_of,
            log.horizon
        );
    }
    let period = |name: &String| {
        format!("period     {}, and {earlier} students of earlier ones", one_line(name))
    };
    lines.extend(cohort.period.iter().map(period));
    lines.extend(manifest.pairs.iter().map(|table| {
        format!("pairs      {} in {} rows", HumanCount(table.pairs), HumanCount(table.rows))
    }));
    if let Some(TrainingRecord { fit, started_from, race }) = &manifest.training {
        let trials = race.as_ref().map(Vec::len).filter(|&trials| trials > 0);
        let how = trials.map_or(String::new(), |trials| format!(", chosen in {trials} trials"));
        let start = started_from.as_ref().map_or(String::new(), |id| format!(", from run {id}"));
        if let Method::Popularity { .. } = fit.method() {
            lines.push("model      popularity alone".to_owned());
        } else {
            lines.push(format!("loss       {}, l2 {}{how}", fit.loss.name(), fit.l2));
            lines.push(format!("model      epoch {} of {}{start}", fit.best_epoch, fit.epochs));
        }
    }
    lines.extend(manifest.factors.map(|factors| {
        format!("factors    {} of {} dimensions", factors.dimensions, factors.rank)
    }));
    lines.extend(manifest.validation.iter().filter_map(|validation| {
        let (alone, whole) = (validation.embeddings_alone?, validation.ndcg);
        Some(format!("embeddings alone give a validation ndcg@10 of {alone:.4}, and with the pair features {whole:.4}"))
    }));
    lines.extend(manifest.scoring.map(|scoring| {
        let (colleges, k) = (count(scoring.colleges_recommended), manifest.settings.score.top_k);
        format!("coverage   {colleges} colleges are in someone's top {k}")
    }));
    lines.extend(manifest.mutual.as_ref().map(|mutual| {
        let each = mutual.rankings.iter().map(|x| format!("{:.0} {}", x.matches, x.name));
        format!("matches    {} expected", Vec::from_iter(each).join(", "))
    }));
    lines.extend(manifest.placements.as_ref().map(|seats| {
        let [placed, unplaced, drawn] =
            [seats.by_rank.iter().sum::<u64>() + seats.unlisted, seats.unplaced, seats.predicted]
                .map(HumanCount);
        format!("seats      {placed} placed, {unplaced} not; {drawn} lists drawn from the model")
    }));
    for scenario in manifest.simulation.iter().flat_map(|simulation| &simulation.scenarios) {
        let (name, at_risk) = (one_line(&scenario.name), count(scenario.at_risk));
        let share = 100.0 * scenario.unplaced;
        lines.push(format!(
            "scenario   {name}: {share:.1}% get no seat; {at_risk} stated lists are at risk"
        ));
        let changes =
            scenario.seats.iter().map(|(id, [a, b])| format!("{} {a} → {b}", one_line(id)));
        lines.extend(
            (!scenario.seats.is_empty())
                .then(|| format!("           seats at {}", first_few(changes))),
        );
    }
    lines
}

fn times(manifest: &Manifest) -> Vec<String> {
    let line = |name: &dyn std::fmt::Display, seconds: f64| format!("{name:<10}{seconds:>7.2} s");
    let stages = manifest.stages.iter();
    let total = line(&"total", stages.clone().map(|stage| stage.seconds).sum());
    let note = |cached| if cached { "  up to date" } else { "" };
    let lines = stages.map(|stage| line(&stage.name, stage.seconds) + note(stage.cached));
    lines.chain([total]).collect()
}
