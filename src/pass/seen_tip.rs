//! Keeps the tip that a pass last saw, and holds what a forced push has replaced since.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use super::git_repository::GitRepository;
use super::worker::Worker;
use crate::decide::Plan;
use crate::history::{Difference, Memory, SeenTip};
use crate::outside::files;
use crate::outside::git::{Error, Tip};
use crate::survey::Survey;

/// The last tip of one branch. It is kept in the state directory too, for the next process.
pub struct SeenTipStore {
    /// `None` if there is no state directory.
    file: Option<PathBuf>,
    seen: Option<Arc<SeenTip>>,
    /// True if the history could not be read, so that the next pass must compare again.
    is_comparison_due: bool,
}

impl SeenTipStore {
    pub fn new(file: Option<PathBuf>) -> Self {
        Self {
            file,
            seen: None,
            is_comparison_due: false,
        }
    }

    fn get(&mut self, branch: &str, survey: &Survey) -> Option<Arc<SeenTip>> {
        if self.seen.is_none() {
            let bytes = std::fs::read(self.file.as_ref()?).ok()?;
            let mut seen: SeenTip = serde_json::from_slice(&bytes).ok()?;
            seen.share_texts_with(survey);
            self.seen = Some(Arc::new(seen));
        }
        self.seen.clone().filter(|seen| seen.branch == branch)
    }

    fn set(&mut self, seen: SeenTip) {
        if let Err(error) = self.write(&seen) {
            tracing::debug!(%error, "cannot keep the tip in the state directory");
        }
        self.seen = Some(Arc::new(seen));
    }

    fn write(&self, seen: &SeenTip) -> io::Result<()> {
        let Some(path) = &self.file else {
            return Ok(());
        };
        std::fs::create_dir_all(path.parent().unwrap_or(path))?;
        files::replace_with_json(path, seen)
    }
}

impl<Git: GitRepository> Worker<Git> {
    /// If a version was replaced since the last tip, reads the history to see whether the branch
    /// still has that tip. If it does not, what was replaced is held in `memory`.
    pub(super) async fn notice_forced_push(
        &mut self,
        tip: &Tip,
        survey: &Arc<Survey>,
        memory: &mut Memory,
    ) -> Result<(), Error> {
        self.state_store.seen_tip.is_comparison_due = false;
        let Some(seen) = self.state_store.seen_tip.get(&tip.branch, survey) else {
            return Ok(());
        };
        if seen.commit == tip.commit {
            return Ok(());
        }
        let differences = seen.differences(survey);
        let mut by_file: HashMap<&Arc<str>, Vec<&Difference>> = HashMap::new();
        for difference in &differences {
            by_file
                .entry(&difference.site.path)
                .or_default()
                .push(difference);
        }
        let mut changed: BTreeSet<Arc<str>> = by_file.keys().copied().cloned().collect();
        // A tag that a person typed beside an old digest must be looked up before it moves on, and
        // only the history shows such an edit.
        changed.extend(seen.files_with_new_tags(survey).into_iter().cloned());
        if changed.is_empty() {
            return Ok(());
        }
        let paths = Vec::from_iter(survey.files_sharing_images(changed));
        let histories = self.read_histories(tip, survey, &paths).await?;

        let is_forced = self.git.has_dropped(seen.commit, seen.seen_at);
        for (path, history) in paths.iter().zip(&histories) {
            match (history, by_file.get(path)) {
                (Err(_), _) => self.state_store.seen_tip.is_comparison_due = true,
                (Ok(history), Some(differences)) if is_forced => {
                    memory.note_forced_push(&seen, tip.commit, differences, history);
                }
                (Ok(_), _) => {}
            }
        }
        for (path, history) in paths.into_iter().zip(histories) {
            memory.add_history(path, history);
        }
        Ok(())
    }

    /// Records `tip`, which is the surveyed commit with the plan's pushes on top. Call this only
    /// once the holds of a forced push are stored.
    pub(super) fn remember_tip(&mut self, tip: &Tip, survey: &Survey, plan: &Plan) {
        let store = &mut self.state_store.seen_tip;
        let earlier = store.get(&tip.branch, survey);
        let is_known = earlier
            .as_ref()
            .is_some_and(|seen| seen.commit == tip.commit);
        // A mistake in the settings hides every site, and all would be forgotten.
        let hides_all_sites = survey.sites.is_empty() && !survey.problems.is_empty();
        if is_known || store.is_comparison_due || hides_all_sites {
            return;
        }
        let mut pushed = HashMap::new();
        for entry in plan.pushes() {
            if let Some(pin) = entry.decision.update() {
                pushed.insert(entry.site.id(), pin);
            }
        }
        let now = self.clock.now();
        let mut seen = SeenTip::new(&tip.branch, tip.commit, survey, &pushed, now);
        if let Some(earlier) = &earlier {
            seen.keep_hidden_sites(earlier, survey);
        }
        store.set(seen);
    }
}
