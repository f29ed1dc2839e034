//! Waiting for files to be saved.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use chainproof_envoy::Breakdown;
use notify::{EventKind, RecursiveMode, Watcher as _};
use tokio::sync::mpsc;

/// An editor saves in several steps, and these count as one.
const SETTLE: Duration = Duration::from_millis(60);

pub struct Watcher {
    watcher: notify::RecommendedWatcher,
    events: mpsc::UnboundedReceiver<PathBuf>,
    /// Those whose own entries are watched.
    folders: HashSet<PathBuf>,
    /// Those that are watched with all that is below them.
    trees: HashSet<PathBuf>,
}

/// The path as events name it. The file itself need not exist.
fn real_path(path: &Path) -> PathBuf {
    let beside = || Some(std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(beside).unwrap_or_else(|| path.to_owned())
}

impl Watcher {
    pub fn new() -> Result<Self, Breakdown> {
        let (sender, events) = mpsc::unbounded_channel();
        let forward = move |event: notify::Result<notify::Event>| {
            let changes = event.into_iter().filter(|event| !matches!(event.kind, EventKind::Access(_)));
            for path in changes.flat_map(|event| event.paths) {
                let _ = sender.send(path);
            }
        };
        Ok(Self {
            watcher: notify::recommended_watcher(forward).map_err(Breakdown::system("watch files"))?,
            events,
            folders: HashSet::new(),
            trees: HashSet::new(),
        })
    }

    /// A file is watched through its folder, since editors replace it.
    pub fn add(&mut self, paths: &[PathBuf]) -> Result<(), Breakdown> {
        for path in paths {
            let path = real_path(path);
            if path.is_dir() {
                self.add_folder(&path, RecursiveMode::Recursive)?;
            } else {
                self.add_folder(path.parent().unwrap_or(&path), RecursiveMode::NonRecursive)?;
            }
        }
        Ok(())
    }

    fn add_folder(&mut self, folder: &Path, mode: RecursiveMode) -> Result<(), Breakdown> {
        if folder.ancestors().any(|above| self.trees.contains(above)) {
            return Ok(());
        }
        let watched = if mode == RecursiveMode::Recursive { &mut self.trees } else { &mut self.folders };
        if watched.insert(folder.to_owned()) {
            self.watcher.watch(folder, mode).map_err(Breakdown::system(format!("watch {}", folder.display())))?;
        }
        Ok(())
    }

    /// As [`Self::changes`], but sleeps through those to goldens, reports and the like.
    pub async fn changed_inputs(&mut self) -> HashSet<PathBuf> {
        let is_input = |path: &PathBuf| {
            path.extension()
                .is_none_or(|found| ["yaml", "yml", "json", "wasm", "so"].iter().any(|known| found == *known))
        };
        loop {
            let changed = self.changes().await;
            if changed.iter().any(is_input) {
                return changed;
            }
        }
    }

    pub async fn changes(&mut self) -> HashSet<PathBuf> {
        let mut changed = HashSet::from_iter(self.events.recv().await);
        while let Ok(Some(path)) = tokio::time::timeout(SETTLE, self.events.recv()).await {
            changed.insert(path);
        }
        changed
    }
}

/// Whether one of the files, or something below one of the folders, has changed.
pub fn affects(changed: &HashSet<PathBuf>, files: &[PathBuf]) -> bool {
    files.iter().map(|file| real_path(file)).any(|file| changed.iter().any(|path| path.starts_with(&file)))
}
