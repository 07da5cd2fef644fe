//! From the names that people type to commit ids, and how commits are related.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail, ensure};
use git2::Oid;

use super::git::Call;
use super::repository::Repo;
use crate::text;

impl Repo {
    pub fn resolve(&self, revision: &str) -> Result<String> {
        if let Some(id) = self.find(revision) {
            return Ok(id);
        }
        if self.git.object_id(revision).is_some() && !is_hex(revision) {
            bail!("'{revision}' does not name a commit");
        }
        if revision == "HEAD" {
            bail!("the current branch has no commits yet");
        }
        bail!("unknown revision '{revision}'. {}", self.advice(revision)?)
    }

    /// The ids of all that tags lead to.
    pub fn tagged(&self) -> Result<Vec<String>> {
        let format = "--format=%(if)%(*objectname)%(then)%(*objectname)%(else)%(objectname)%(end)";
        self.git.run(["for-each-ref", format, "refs/tags"]).lines()
    }

    /// The id of each revision, or `None` where it names no single commit.
    pub fn resolve_all(&self, revisions: &[String]) -> Result<Vec<Option<String>>> {
        let questions = revisions.iter().map(|revision| {
            // An empty line is answered with "missing", and keeps the answers in step.
            if revision.contains(char::is_control) {
                String::new()
            } else {
                format!("{revision}^{{commit}}")
            }
        });
        let batch = ["cat-file", "--buffer", "--batch-check=%(objectname)"];
        let call = self.git.run(batch).offline().input_lines(questions);
        match call.lines() {
            Ok(answers) if answers.len() == revisions.len() => {
                let known = |answer: String| is_hex(&answer).then_some(answer);
                Ok(answers.into_iter().map(known).collect())
            }
            // Some names, such as a missing upstream, end the whole batch.
            _ => Ok(revisions.iter().map(|name| self.find(name)).collect()),
        }
    }

    /// The commits of a range such as `A..B`, newest first; or the one commit that is named.
    pub fn list(&self, expression: &str) -> Result<Vec<String>> {
        if !expression.contains("..") || expression.starts_with(':') {
            return Ok(vec![self.resolve(expression)?]);
        }
        let ends = expression.split_once("...").or(expression.split_once(".."));
        for end in ends.into_iter().flat_map(<[&str; 2]>::from) {
            if !end.is_empty() {
                self.resolve(end)?;
            }
        }
        let list = ["rev-list", "--end-of-options", expression, "--"];
        self.git.run(list).lines()
    }

    /// Whether `ancestor` is `descendant` or one of its ancestors.
    pub fn is_ancestor(&self, ancestor: &str, descendant: &str) -> Result<bool> {
        if let Some(library) = self.libgit2_for_walking() {
            let (ancestor, descendant) = (ancestor.parse::<Oid>()?, descendant.parse::<Oid>()?);
            return Ok(ancestor == descendant || library.graph_descendant_of(descendant, ancestor)?);
        }
        let question = ["merge-base", "--is-ancestor", ancestor, descendant];
        Ok(self.git.run(question).answer()?.is_some())
    }

    /// `new` and its first parents, newest first, down to the root or a shallow clone's boundary.
    pub fn first_parents(&self, new: &str) -> Result<Vec<String>> {
        if let Some(library) = self.libgit2_for_walking() {
            let mut walk = library.revwalk()?;
            walk.simplify_first_parent()?;
            walk.push(new.parse()?)?;
            return walk.map(|id| Ok(id?.to_string())).collect();
        }
        self.rev_list(&[], new).arg("--first-parent").lines()
    }

    /// The merges through which `id` reached its descendant `mainline`, the innermost first.
    pub fn merges_between(&self, id: &str, mainline: &str) -> Result<Vec<String>> {
        let list = self.rev_list(&[id.to_owned()], mainline);
        let lines = list.args(["--ancestry-path", "--parents"]).lines()?;
        let descendants: HashMap<&str, &str> = lines
            .iter()
            .filter_map(|line| line.split_once(' '))
            .collect();
        let mut merges = Vec::new();
        let mut current = mainline;
        while let Some(parents) = descendants.get(current) {
            let mut parents = parents.split(' ').enumerate();
            let Some((number, parent)) =
                parents.find(|&(_, parent)| parent == id || descendants.contains_key(parent))
            else {
                break;
            };
            if number > 0 {
                merges.insert(0, current.to_owned());
            }
            current = parent;
        }
        Ok(merges)
    }

    /// The raw ids of the commits in a range that change any of `pathspecs`, which are relative
    /// to the user's subfolder. History is simplified as `git bisect start -- PATH` does it.
    pub fn touching(
        &self,
        old: &[String],
        new: &str,
        pathspecs: &[String],
        first_parent: bool,
    ) -> Result<HashSet<Vec<u8>>> {
        ensure!(
            pathspecs.iter().all(|pathspec| !pathspec.is_empty()),
            "a path is empty. Write . for the current folder"
        );
        let list = self.rev_list(old, new).in_folder(&self.user_folder());
        let list = list.args(first_parent.then_some("--first-parent"));
        let ids = list.arg("--").args(pathspecs).lines()?;
        ids.iter().map(|id| Ok(hex::decode(id)?)).collect()
    }

    /// The best common ancestors of `new` and of all of `old` taken together.
    pub(super) fn merge_bases(&self, old: &[String], new: &str) -> Result<Vec<String>> {
        if let Some(library) = self.libgit2_for_walking() {
            let ends = std::iter::once(new).chain(old.iter().map(String::as_str));
            let ends: Vec<Oid> = ends.map(str::parse).collect::<Result<_, _>>()?;
            return match library.merge_bases_many(&ends) {
                Ok(bases) => Ok(bases.iter().map(Oid::to_string).collect()),
                Err(error) if error.code() == git2::ErrorCode::NotFound => Ok(Vec::new()),
                Err(error) => Err(error.into()),
            };
        }
        let bases = self.git.run(["merge-base", "--all", new]).args(old);
        let bases = bases.answer()?.unwrap_or_default();
        Ok(bases.lines().map(str::to_owned).collect())
    }

    /// `git rev-list` of the commits that `new` reaches and none of `old` does.
    fn rev_list(&self, old: &[String], new: &str) -> Call {
        let hidden = old.iter().map(|id| format!("^{id}"));
        let ends = hidden.chain([new.to_owned()]);
        self.git.run(["rev-list", "--stdin"]).input_lines(ends)
    }

    fn find(&self, revision: &str) -> Option<String> {
        let by_libgit2 = self.libgit2().and_then(|library| {
            let commit = library.revparse_single(revision).ok()?.peel_to_commit();
            Some(commit.ok()?.id().to_string())
        });
        // git knows more ways to name a commit. `:/text` takes no suffix, hence the second try.
        let peeled = |name: &str| self.git.object_id(&format!("{name}^{{commit}}"));
        by_libgit2
            .or_else(|| peeled(revision))
            .or_else(|| peeled(&self.git.object_id(revision)?))
            .filter(|id| is_hex(id))
    }

    /// The likeliest way to make an unknown revision known.
    fn advice(&self, revision: &str) -> Result<String> {
        if revision.contains("..") {
            return Ok("Name one commit; a range is --good OLD --bad NEW".to_owned());
        }
        if is_hex(revision) {
            let matches = self
                .git
                .run(["rev-parse", &format!("--disambiguate={revision}")]);
            if matches.lines().is_ok_and(|matches| matches.len() > 1) {
                return Ok("Several ids start so; give more digits".to_owned());
            }
        }
        if self.is_shallow() {
            let command = self.deepen_command();
            return Ok(format!(
                "This clone is shallow; `{command}` fetches the rest"
            ));
        }
        let names = self.git.run(["for-each-ref", "--format=%(refname:short)"]);
        let names = names.lines()?;
        let names = || names.iter().map(String::as_str);
        let on_a_remote = names().find(|name| name.ends_with(&format!("/{revision}")));
        let misspelt = text::nearest(revision, names())
            .filter(|name| strsim::damerau_levenshtein(name, revision) <= 2);
        Ok(match on_a_remote.or(misspelt) {
            Some(name) => format!("Did you mean '{name}'?"),
            None => "Check the spelling, or fetch it".to_owned(),
        })
    }
}

pub(super) fn is_hex(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
