//! The environments that one side has, and the input of each.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use chainproof_resources::{Inputs, may_bear_on_mesh};
use chainproof_source::error::{Error, Result};
use chainproof_source::{Contents, Revision};
use chainproof_text::{some_of, suggestion};
use itertools::Itertools;

use crate::chart;
use crate::discovery::{Found, marks_a_root};
use crate::environment::{Environment, Part};
use crate::files::{Bundle, Files, Side, empty_encrypted, text_of};
use crate::kustomization::Needs;
use crate::paths::{absolute, shown};
use crate::render::Renderer;
use crate::scope::Scope;
use crate::settings::{Exclusion, Named, Settings};

/// The name of the environment that the manifests outside of every kustomization and chart make.
const PLAIN_FILES: &str = "plain-files";

pub struct Layout {
    pub environments: Vec<Environment>,
    /// Files among those of a tool, which no environment applies.
    pub(crate) unused: Vec<PathBuf>,
    /// What the user named.
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) files: Files,
    settings: Option<Settings>,
    exclusions: Vec<Exclusion>,
    scope: Scope,
    is_plain: bool,
}

impl Layout {
    pub fn on_disk(paths: &[PathBuf], scope: &Scope) -> Result<Self> {
        Self::new(paths, scope, Side::Disk, None)
    }

    /// Without what git ignores, and with what a sparse checkout leaves out.
    pub fn of_work_tree(paths: &[PathBuf], scope: &Scope) -> Result<Self> {
        Self::new(paths, scope, Side::WorkTree(Mutex::default()), None)
    }

    /// The same paths at a git revision. One from before chainproof.yaml was written takes the work tree's.
    pub fn at_revision(&self, revision: &str) -> Result<Self> {
        Self::new(&self.paths, &self.scope, Side::Revision(Revision::new(revision).into()), self.settings.as_ref())
    }

    fn new(given: &[PathBuf], scope: &Scope, side: Side, fallback: Option<&Settings>) -> Result<Self> {
        let is_stream = |path: &PathBuf| path == Path::new("-") || (path.exists() && !path.is_dir() && !path.is_file());
        let names_no_folder = given.iter().all(|path| path.is_file()) && scope.exclude.is_empty();
        let has_stream = given.iter().any(is_stream);
        let paths: Vec<_> = given.iter().filter(|_| !has_stream).map(|path| absolute(path)).try_collect()?;
        let files = Files::new(&paths, side);
        // Files that are named one by one are read as they are. One may be a scenario.
        let own = paths
            .iter()
            .filter(|_| !names_no_folder)
            .find_map(|path| Settings::find(&files, path).transpose())
            .transpose()?;
        let is_borrowed = own.is_none();
        let settings = own.or_else(|| fallback.cloned());
        let mut exclusions = settings.as_ref().map(Settings::exclusions).transpose()?.unwrap_or_default();
        for glob in &scope.exclude {
            exclusions.push(Exclusion::new(&absolute(Path::new("."))?, glob).map_err(Error::usage)?);
        }
        let is_plain = paths.is_empty() || (settings.is_none() && exclusions.is_empty());
        let scope = scope.clone();
        let mut layout =
            Self { environments: Vec::new(), unused: Vec::new(), paths, files, settings, exclusions, scope, is_plain };
        layout.add_named(is_borrowed)?;
        if layout.environments.is_empty() {
            layout.add_found()?;
        }
        Ok(layout)
    }

    /// Whether there is nothing to render, set or leave out, so that the paths can be read as they are.
    pub fn is_plain(&self) -> bool {
        self.is_plain
    }

    /// Refuses a path that neither this side nor the other has.
    pub fn check_paths(&self, other: Option<&Self>) -> Result<()> {
        if self.paths.is_empty() {
            return Err(Error::usage("a pipe cannot be compared with a repository's environments. Save it to a file"));
        }
        for path in self.paths.iter().filter(|path| !path.exists()) {
            if other.unwrap_or(self).files.below(path)?.is_empty() && self.files.below(path)?.is_empty() {
                return Err(Error::usage(format!("there is no file or folder {}", shown(path))));
            }
        }
        Ok(())
    }

    fn listed(&self, path: &Path) -> Result<Vec<PathBuf>> {
        let mut listed = self.files.below(path)?;
        listed.retain(|file| !self.exclusions.iter().any(|exclusion| exclusion.covers(file)));
        Ok(listed)
    }

    /// The environments of chainproof.yaml that have to do with the paths. Settings that are borrowed from the other
    /// side may name what this one does not have yet.
    fn add_named(&mut self, is_borrowed: bool) -> Result<()> {
        let Some(settings) = &self.settings else { return Ok(()) };
        for Named { mut environment, paths } in settings.environments() {
            let mut places = paths.clone();
            if let Some(Part::Chart(release)) = environment.parts.first() {
                places.extend(release.values.iter().chain([&release.chart]).cloned());
            }
            let overlaps =
                |place: &PathBuf| self.paths.iter().any(|path| place.starts_with(path) || path.starts_with(place));
            if !places.iter().any(overlaps) {
                continue;
            }
            for place in &places {
                if self.files.leads_outside(place) {
                    return Err(settings.error(&environment.name, "names a path outside the repository"));
                }
                if self.files.below(place)?.is_empty() {
                    if !is_borrowed {
                        let problem = format!("names {}, where there is no file", shown(place));
                        return Err(settings.error(&environment.name, &problem));
                    }
                    if !paths.contains(place) {
                        environment.parts.clear();
                    }
                }
            }
            for path in &paths {
                let found = Found::among(&self.files, &self.listed(path)?)?;
                environment.parts.extend(found.roots.into_iter().chain([Part::Plain(found.plain)]));
            }
            self.environments.push(environment);
        }
        Ok(())
    }

    /// One environment for each root. A path that holds none goes into all of them.
    fn add_found(&mut self) -> Result<()> {
        let listings: Vec<_> = self.paths.iter().map(|path| self.listed(path)).try_collect()?;
        let is_folder = |listed: &[PathBuf]| !matches!(listed, [only] if self.paths.contains(only));
        let (with_roots, without): (Vec<_>, Vec<_>) =
            listings.into_iter().partition(|listed| is_folder(listed) && listed.iter().any(|file| marks_a_root(file)));
        if with_roots.is_empty() && self.is_plain {
            self.environments.push(Environment::new(PLAIN_FILES.to_owned(), vec![Part::Plain(without.concat())]));
            return Ok(());
        }
        self.is_plain = false;
        let found = Found::among(&self.files, &with_roots.concat())?;
        let mut parts = found.roots;
        parts.extend(found.variants.into_iter().map(Part::Chart));
        if parts.is_empty() || self.any_bears_on_mesh(&found.plain)? {
            parts.push(Part::Plain(found.plain));
        }
        let shared = Part::Plain(without.concat());
        let environments = parts.into_iter().map(|part| Environment::new(name_of(&part), vec![shared.clone(), part]));
        self.environments = environments.sorted_by(|one, other| one.name.cmp(&other.name)).collect();
        self.unused = found.unused;
        Ok(())
    }

    pub(crate) fn any_bears_on_mesh(&self, paths: &[PathBuf]) -> Result<bool> {
        for path in paths {
            if self.files.bytes(path)?.is_some_and(|bytes| may_bear_on_mesh(&String::from_utf8_lossy(&bytes))) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(crate) fn is_selected(&self, name: &str) -> bool {
        self.scope.environments.is_empty() || self.scope.environments.iter().any(|asked| is_same_name(asked, name))
    }

    /// Refuses an `--env` that is none of these.
    pub(crate) fn check_selection(&self, names: &[String]) -> Result<()> {
        let is_known = |asked: &&String| names.iter().any(|name| is_same_name(asked, name));
        let Some(unknown) = self.scope.environments.iter().find(|asked| !is_known(asked)) else { return Ok(()) };
        let hint = suggestion(unknown, names.iter().map(String::as_str));
        Err(Error::usage(format!("`{unknown}` is not among the environments {}{hint}", some_of(names, 20))))
    }

    /// Those that `--env` names, or else all.
    pub fn selected(&self) -> Result<Vec<&Environment>> {
        self.check_selection(&Vec::from_iter(self.environments.iter().map(|environment| environment.name.clone())))?;
        Ok(self.environments.iter().filter(|environment| self.is_selected(&environment.name)).collect())
    }

    /// For a command that is about one cluster.
    pub fn only(&self) -> Result<&Environment> {
        self.selected()?.into_iter().exactly_one().map_err(|several| {
            let names = Vec::from_iter(several.map(|environment| environment.name.clone()));
            Error::usage(format!(
                "the input has {} environments. Pick one with --env: {}",
                names.len(),
                some_of(&names, 20)
            ))
        })
    }

    pub fn read(&self, environment: &Environment) -> Result<Inputs> {
        let mut inputs = Inputs::default();
        inputs.variables = self.variables(environment);
        let namespace = environment.namespace.as_deref().or(self.scope.namespace.as_deref());
        let renderer = Renderer { is_confined: !self.scope.unconfined_tools, namespace };
        for part in &environment.parts {
            let documents = match part {
                Part::Plain(paths) => {
                    self.add_plain(paths, &mut inputs)?;
                    continue;
                }
                Part::Kustomization(folder) => {
                    let mut needs = Needs::of(&self.files, folder)?;
                    inputs.encrypted_files.extend(empty_encrypted(&mut needs.bundle));
                    let (documents, unread) =
                        needs.obstacle.take().map_or_else(|| renderer.kustomize(folder, &needs), Err)?;
                    inputs.unread.extend(unread);
                    documents
                }
                Part::Chart(release) => {
                    let mut bundle = chart::bundle(&self.files, release)?;
                    inputs.encrypted_files.extend(empty_encrypted(&mut bundle));
                    renderer.helm(release, &bundle)?
                }
            };
            documents.into_iter().try_for_each(|document| inputs.add(document))?;
        }
        Ok(inputs)
    }

    pub(crate) fn variables(&self, environment: &Environment) -> BTreeMap<String, String> {
        let mut variables = self.settings.as_ref().map(Settings::variables).unwrap_or_default();
        variables.extend(environment.variables.clone());
        variables
    }

    fn add_plain(&self, paths: &[PathBuf], inputs: &mut Inputs) -> Result<()> {
        let mut texts = Vec::new();
        for (path, bytes) in self.plain_files(paths)? {
            match text_of(&path, &bytes) {
                Ok(text) => texts.push(text),
                Err(error) if may_bear_on_mesh(&String::from_utf8_lossy(&bytes)) => return Err(error),
                Err(_) => {}
            }
        }
        inputs.add_contents(&Contents { files: texts, is_folder: true })
    }

    fn plain_files(&self, paths: &[PathBuf]) -> Result<Vec<(PathBuf, Vec<u8>)>> {
        let wanted = paths.iter().filter(|path| chainproof_source::is_yaml(path) || self.paths.contains(path));
        wanted.map(|path| Ok((path.clone(), self.files.bytes(path)?.unwrap_or_default()))).collect()
    }

    /// Every file that the environment is made from.
    pub(crate) fn sources(&self, environment: &Environment) -> Result<Bundle> {
        let mut sources = Bundle::new();
        for part in &environment.parts {
            match part {
                Part::Plain(paths) => sources.extend(self.plain_files(paths)?),
                Part::Kustomization(folder) => sources.extend(Needs::of(&self.files, folder)?.bundle),
                Part::Chart(release) => sources.extend(chart::bundle(&self.files, release)?),
            }
        }
        Ok(sources)
    }
}

pub(crate) fn name_of(root: &Part) -> String {
    match root {
        Part::Plain(_) => PLAIN_FILES.to_owned(),
        Part::Kustomization(folder) => shown(folder),
        Part::Chart(release) => shown(release.values.last().unwrap_or(&release.chart)),
    }
}

/// A name that is a path may be typed as a shell completes it.
fn is_same_name(asked: &str, name: &str) -> bool {
    asked == name || asked.trim_start_matches("./").trim_end_matches('/') == name
}
