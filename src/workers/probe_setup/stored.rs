//! The probe as it is stored with a search, and what makes two probes the same.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::carrying::Carrying;
use super::named_files::{Ends, NamedFiles, Resolver, is_in_path};
use super::pinning::{PinDetails, Pinned};
use super::uncommitted::Uncommitted;
use crate::config::{Find, Settings};
use crate::environment::{EnvironmentPlan, Findings, LinkKind, UserTree, detect};
use crate::journal::SearchDir;
use crate::probe::{CarriedFor, CommandLine, Metric, ProbeSpec};
use crate::repo::tree_files::is_test;
use crate::repo::{Overlay, Repo};
use crate::sys::files::{FileCopy, write_atomically};
use crate::sys::paths::has_folder;
use crate::sys::permissions::make_private;

/// The name is part of the released format.
const FILE: &str = "rig.json";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProbeSetup {
    pub probe: ProbeSpec,
    /// When set, probes get `TRACEPARENT`.
    pub trace_id: Option<String>,
    /// The end at which the probe should pass, against which a first 126 or 127 is checked.
    pub passing: Option<String>,
    /// The subfolder that the user stood in; the whole path where there is no repository.
    pub(super) folder: PathBuf,
    pub(super) files: NamedFiles,
    pub(super) pins: Vec<FileCopy>,
    pub(super) pin_details: PinDetails,
    pub(super) patches: Vec<FileCopy>,
    pub(super) cherry_picks: Vec<String>,
    clean: bool,
    no_detect: bool,
    warnings: Vec<String>,
    adapted: Vec<String>,
    uncommitted: Vec<String>,
    /// The cases that the user has just added or changed. The journal keeps them.
    #[serde(skip)]
    pub written_cases: Vec<String>,
    pub environment: EnvironmentPlan,
    /// The top of the tree that the pins were read from.
    top: Option<PathBuf>,
}

impl ProbeSetup {
    /// Without a repository, the probe runs where the user stands.
    pub fn new(settings: &Settings, repo: Option<&Repo>, ends: Option<Ends>) -> Result<Self> {
        let here = std::env::current_dir().context("cannot read the current folder")?;
        let mut probe = settings.probe_spec()?;
        ensure!(
            probe
                .command
                .first()
                .is_some_and(|program| !program.trim().is_empty()),
            "no probe was given. Put its command after `--`, or set `run` in bisect.toml"
        );
        if let [word] = &mut probe.command[..]
            && word.contains(' ')
            && here.join(&word).is_file()
        {
            *word = shell_words::quote(word).into_owned();
        }
        let mut adapted = Vec::new();
        if let Some(program) = probe.command.first_mut()
            && !has_folder(program)
            && !is_in_path(Path::new(program))
            && is_in_path(&here.join(&program))
        {
            adapted.push(format!(
                "There is no {program} in PATH, so ./{program} is run."
            ));
            program.insert_str(0, "./");
        }
        check_combinations(settings, repo)?;

        let checkouts = &settings.checkouts;
        let mut pins = Pinned::default();
        let today = ends
            .filter(|_| repo.is_some_and(Repo::is_mid_search))
            .map(|ends| ends.new);
        for (repo, path) in checkouts.pin.iter().filter_map(|path| repo.zip(Some(path))) {
            match today {
                Some(new) => pins.add_from(repo, path, new)?,
                None => pins.add(repo, path)?,
            }
        }
        let mentions = CommandLine::new(&probe.command).mentions();
        let in_worktrees = repo.filter(|_| !checkouts.in_place && !checkouts.no_checkout);
        let (mut found, mut uncommitted) = (Findings::default(), None);
        let mut written_cases = Vec::new();
        if let Some(repo) = in_worktrees {
            let tree = UserTree::read(repo, &probe, |path| pins.has(path))?;
            found = detect(&tree, checkouts, ends.map(|ends| (ends.old, ends.new)))?;
            let mut work = Uncommitted::read(repo)?;
            work.files.retain(|file| !found.is_linked(file));
            if !checkouts.no_detect {
                let choice = Carrying::choose(repo, &probe, ends, &work.files, &mut pins)?;
                (probe.carried, written_cases) = (choice.carried, choice.written);
                found.adapted.extend(choice.sentences);
            }
            uncommitted = Some(work);
        } else if checkouts.setup.is_some() {
            found.warnings.push(
                "--setup is not run, since the probe runs in your own tree and it would change \
                 your dependencies. If that is what you want, make it part of --build."
                    .into(),
            );
        }

        let sized = match &probe.metric {
            Some(Metric::Size(path)) => Some(path.as_str()),
            _ => None,
        };
        let written = result_files(&probe).chain(sized);
        let written = Vec::from_iter(written.map(|path| here.join(path)));
        let mut resolver = Resolver {
            repo: repo.filter(|_| !checkouts.no_checkout),
            here: here.clone(),
            ends,
            in_place: checkouts.in_place,
            has_build: probe.build.is_some(),
            written,
            files: NamedFiles::default(),
            pins,
            carried: &probe.carried,
            links: &found.plan.links,
            adapted: [adapted, found.adapted].concat(),
            warnings: found.warnings,
        };
        let installing = found.plan.setup.iter().map(|setup| &setup.command);
        for line in installing.chain(&probe.build) {
            for mention in CommandLine::shell(line).mentions() {
                resolver.resolve(&mention, true)?;
            }
        }
        for mention in &mentions {
            resolver.resolve(mention, false)?;
        }
        let is_given = |file: &Path| resolver.pins.has(file) || probe.carried.has(file);
        let uncommitted = uncommitted
            .map(|work| work.left_out(is_given))
            .unwrap_or_default();

        let mut setup = Self {
            passing: ends.and_then(|ends| match settings.range.find {
                Find::Regression => ends.old.first().cloned(),
                Find::Fix => Some(ends.new.into()),
            }),
            folder: repo.map_or(here, |repo| repo.prefix().into()),
            files: resolver.files,
            pins: resolver.pins.files.into_values().collect(),
            pin_details: resolver.pins.details,
            clean: checkouts.clean,
            no_detect: checkouts.no_detect,
            warnings: resolver.warnings,
            adapted: resolver.adapted,
            uncommitted,
            written_cases,
            environment: found.plan,
            top: repo
                .and_then(Repo::top)
                .filter(|_| today.is_none())
                .map(Into::into),
            probe,
            ..Self::default()
        };
        if let Some(repo) = repo {
            setup.read_fixes(settings, repo)?;
        }
        Ok(setup)
    }

    fn read_fixes(&mut self, settings: &Settings, repo: &Repo) -> Result<()> {
        for path in settings.checkouts.patch.iter() {
            let patch = FileCopy::read(path, path.clone())?;
            let checked = repo.check_patch(&patch.bytes);
            checked.with_context(|| format!("--patch {}", path.display()))?;
            self.patches.push(patch);
        }
        for revision in settings.checkouts.cherry_pick.iter() {
            self.cherry_picks
                .push(repo.resolve(revision).context("--cherry-pick")?);
        }
        Ok(())
    }

    /// The files of the tests that checkouts get as the user has changed or made them.
    pub fn changed_test_files(&self) -> impl Iterator<Item = &FileCopy> {
        let changed = self
            .probe
            .carried
            .files
            .iter()
            .filter(|file| file.base.is_some());
        let pinned = self.pins.iter().filter(|pin| is_test(&pin.path));
        changed.map(|file| &file.today).chain(pinned)
    }

    pub fn is_pinned(&self, file: &Path) -> bool {
        self.pins.iter().any(|pin| pin.path == file)
    }

    pub fn add_adapted(&mut self, sentence: &str) {
        self.adapted.push(sentence.into());
    }

    /// A sentence for each thing that was adapted without being asked for.
    pub fn adapted(&self) -> Vec<String> {
        self.adapted.clone()
    }

    /// The first of the user's edited and untracked files that no checkout gets, tests first, as
    /// they would be typed after `--pin`.
    pub fn uncommitted(&self) -> Vec<String> {
        self.uncommitted.clone()
    }

    pub fn warnings(&self) -> Vec<String> {
        let has_changed = |path: &Path, copy: &FileCopy| {
            std::fs::read(path).is_ok_and(|bytes| bytes != copy.bytes)
        };
        let changed = |name: &dyn Display, effect| {
            format!(
                "{name} has changed since the search began, and {effect}. `git culprit run` starts a new search with it."
            )
        };
        let mut warnings = self.warnings.clone();
        if let (Some(module), None) = (&self.environment.compiled_module, &self.probe.build) {
            warnings.push(format!(
                "{} was compiled in your tree, and no checkout has it. If the probe needs it, build \
                 it for each commit, as with --build 'pip install -e .'",
                module.display()
            ));
        }
        for (word, file) in &self.files.outside {
            if file
                .script
                .as_ref()
                .is_some_and(|script| has_changed(&file.path, script))
            {
                warnings.push(changed(word, "earlier runs still count"));
            }
        }
        let is_stale = |pin: &&FileCopy| {
            self.top
                .as_ref()
                .is_some_and(|top| has_changed(&top.join(&pin.path), pin))
        };
        // Of a source file only the tests were copied, and a helper may be that of an older commit.
        let carried = self.probe.carried.files.iter();
        let carried = carried.filter(|file| {
            !matches!(
                file.purpose,
                CarriedFor::TestsInSource | CarriedFor::Failure
            )
        });
        let stale = self
            .pins
            .iter()
            .chain(carried.map(|file| &file.today))
            .find(is_stale);
        warnings.extend(
            stale.map(|pin| changed(&pin.path.display(), "the copy from then is still used")),
        );
        warnings
    }

    /// Changes with whatever gives a run another meaning. How an odd run is counted may change
    /// within a search, so that is left out. Stored searches depend on the exact value.
    pub fn fingerprint(&self) -> String {
        let digest = |bytes: &[u8]| hex::encode(Sha256::digest(bytes));
        let outside = self.files.outside.iter();
        let scripts =
            outside.filter_map(|(word, file)| Some((word, digest(&file.script.as_ref()?.bytes))));
        let pin = |pin: &FileCopy| {
            (
                pin.path.to_string_lossy().into_owned(),
                digest(&pin.bytes),
                pin.executable,
            )
        };
        // git rewrites files of a nested repository whenever it looks at it.
        let is_content = |pin: &&FileCopy| pin.path.iter().all(|part| part != ".git");
        let probe = &self.probe;
        let mut meaning = json!([
            [
                probe.command,
                probe.build,
                probe.env,
                probe.pattern,
                probe.test,
                probe.junit,
                probe.invert
            ],
            self.folder.to_string_lossy(),
            scripts.collect::<Vec<_>>(),
            self.pins
                .iter()
                .filter(is_content)
                .map(pin)
                .collect::<Vec<_>>(),
            self.patches
                .iter()
                .map(|patch| digest(&patch.bytes))
                .collect::<Vec<_>>(),
            self.cherry_picks,
            self.clean,
        ]);
        // Later options are added only where they are used, which keeps earlier values the same.
        let links = self.environment.links.iter();
        let links = Vec::from_iter(links.filter(|link| link.kind == LinkKind::Asked));
        let symlinks = &self.pin_details.symlinks;
        let later = [
            (!symlinks.is_empty()).then(|| json!({"symlinks": symlinks})),
            (!links.is_empty()).then(|| json!({"links": links})),
            self.environment
                .setup
                .as_ref()
                .map(|setup| json!({"setup": setup})),
            probe.later_meaning(),
            (!probe.carried.is_empty()).then(|| json!({"carried": probe.carried})),
            self.no_detect.then(|| json!("no-detect")),
            (probe.conditions != Default::default())
                .then(|| json!({"conditions": probe.conditions})),
        ];
        if let Some(parts) = meaning.as_array_mut() {
            parts.extend(later.into_iter().flatten());
        }
        digest(meaning.to_string().as_bytes())
    }

    pub fn save(&self, search: &SearchDir) -> Result<()> {
        let json = serde_json::to_vec(self).context("cannot store a path that is not UTF-8")?;
        let path = search.path().join(FILE);
        write_atomically(&path, &json)?;
        // It holds pinned files and the values of variables. Not every file system has permissions.
        let _ = make_private(&path);
        Ok(())
    }

    pub fn load(search: &SearchDir) -> Result<Self> {
        let path = search.path().join(FILE);
        let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(&path)?)?);
        read().with_context(|| {
            format!(
                "cannot read the stored probe {}; start again with --fresh",
                path.display()
            )
        })
    }

    /// The subfolder of a checkout in which the probe runs.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn overlay(&self) -> Overlay {
        Overlay {
            pins: self.pins.clone(),
            private: self.pin_details.private.clone(),
            symlinks: self.pin_details.symlinks.clone(),
            empty_folders: self.pin_details.empty_folders.clone(),
            patches: self
                .patches
                .iter()
                .map(|patch| patch.bytes.clone())
                .collect(),
            cherry_picks: self.cherry_picks.clone(),
            clean: self.clean,
        }
    }
}

/// The files in which the probe reports its results.
pub(super) fn result_files(probe: &ProbeSpec) -> impl Iterator<Item = &str> {
    let of_metric = probe.metric.as_ref().and_then(Metric::result_file);
    probe.junit.as_deref().into_iter().chain(of_metric)
}

pub(super) fn check_combinations(settings: &Settings, repo: Option<&Repo>) -> Result<()> {
    ensure!(
        settings.checkouts.setup.is_some() || settings.checkouts.setup_key.is_empty(),
        "--setup-key says when --setup runs again, so it needs --setup"
    );
    if repo.is_none() {
        return Ok(());
    }
    let (in_place, no_checkout) = (settings.checkouts.in_place, settings.checkouts.no_checkout);
    let laid = &settings.checkouts;
    let has_overlay = laid.pin.len() + laid.patch.len() + laid.cherry_pick.len() > 0;
    ensure!(
        !(no_checkout && has_overlay),
        "--pin, --patch and --cherry-pick change the files of a checkout, and --no-checkout makes none"
    );
    ensure!(
        !in_place
            || no_checkout
            || settings.running.jobs() == 1 && settings.running.launcher.is_empty(),
        "--in-place has one tree, so it takes neither --jobs above 1 nor --launcher"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// If this changed, a new release would not resume the searches of an old one.
    #[test]
    fn the_fingerprint_is_the_hash_of_a_fixed_form() {
        let stored = r#"{"probe": {"command": ["./t"], "pattern": "x", "on_crash": "fail"},
            "folder": "sub", "top": "/anywhere", "cherry_picks": ["f1"],
            "pins": [{"path": "t", "bytes": "", "executable": true}]}"#;
        let form = format!(
            r#"[[["./t"],null,{{}},"x",null,null,false],"sub",[],[["t","{}",true]],[],["f1"],false]"#,
            hex::encode(Sha256::digest(""))
        );
        let setup: ProbeSetup = serde_json::from_str(stored).unwrap();
        assert_eq!(setup.fingerprint(), hex::encode(Sha256::digest(form)));
    }
}
