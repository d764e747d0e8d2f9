//! Removes old runs and what only they needed, and nothing that matchrank did not write.

use std::collections::BTreeSet;

use super::folder::Output;
use super::runs::{REMOVING, names_in, own_runs, pending_path, pending_runs, remove_run};
use crate::run::cache::is_stage_folder;
use crate::store::{remove_file, remove_folder};
use crate::{connect::latest::RUNS, error::Result, format::Manifest};

impl Output {
    /// Prunes after the run of `manifest`. A bucket has no lock, so only a run that has published
    /// may prune it.
    pub fn prune(&self, manifest: &Manifest) -> Result<()> {
        self.prune_here(manifest.settings.keep.get() as usize)?;
        let remote = self.remote.as_ref().filter(|_| self.latest() == Some(&manifest.run_id));
        remote.map_or(Ok(()), |x| x.prune(&manifest.run_id)).map_err(|x| self.root.explain(x))
    }

    /// Keeps `keep` published runs, and up to `keep` unpublished ones that are no older.
    fn prune_here(&self, keep: usize) -> Result<()> {
        let published = &self.ledger.published;
        // A reader may still be in the run before the latest.
        let kept_ids = &published[published.len().saturating_sub(keep.max(2))..];
        let runs = own_runs(&self.root).into_iter();
        let (mut kept, others): (Vec<_>, Vec<_>) =
            runs.partition(|run| kept_ids.contains(&run.run_id));
        let is_full = published.len() >= keep;
        let horizon = kept.first().filter(|_| is_full).map(|oldest| oldest.created);
        let is_recent =
            |run: &Manifest| !published.contains(&run.run_id) && Some(run.created) > horizon;

        let is_open = |run: &Manifest| run.follows.as_deref() == self.latest();
        let mut room = keep;
        for (age, run) in others.into_iter().rev().enumerate() {
            let is_just_refused = age == 0 && !published.contains(&run.run_id) && is_open(&run);
            if room > 0 && (is_recent(&run) || is_just_refused) {
                room -= 1;
                kept.push(run);
            } else {
                remove_run(&self.run(&run.run_id))?;
                remove_file(&pending_path(&self.root, &run.run_id))?;
            }
        }
        let folders = names_in(&self.root.join(RUNS)).into_iter().map(|name| self.run(&name));
        folders.filter(|run| run.join(REMOVING).exists()).try_for_each(|run| remove_run(&run))?;

        let (open, overtaken): (Vec<_>, _) =
            pending_runs(&self.root).into_iter().partition(is_open);
        for run in overtaken.iter().filter(|run| !is_recent(run)) {
            remove_file(&pending_path(&self.root, &run.run_id))?;
        }
        let needed: BTreeSet<_> = kept.iter().chain(&open).flat_map(|run| &run.cache).collect();
        // A run that is still open may be in the middle of a stage that its manifest does not name.
        let is_spared = |name: &str| {
            name.contains('.') && open.iter().any(|x| kept.iter().all(|run| run.run_id != x.run_id))
        };
        let names = names_in(&self.cache).into_iter();
        let mut unused = names
            .filter(|name| is_stage_folder(name) && !needed.contains(name) && !is_spared(name));
        unused.try_for_each(|name| remove_folder(&self.cache.join(name)))
    }
}
