//! The files that tests speak of. Each test is read once, since thousands of files are asked about.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use regex::{Captures, regex};

use crate::language::Language;
use crate::sys::paths::without_dots;

/// Nearly every test imports such a word, and means something else by it.
const COMMON_MODULES: [&str; 4] = ["src", "lib", "test", "tests"];

/// A file with such a name is imported by the name of its folder.
const FOLDER_MODULES: [&str; 3] = ["index", "__init__", "mod"];

#[derive(Default)]
pub struct Mentions {
    /// Every word, with and without the dots that join it to others.
    words: HashSet<String>,
    /// The last two parts of every path.
    paths: HashSet<String>,
    /// The words in imports that give no relative path.
    modules: HashSet<String>,
    /// Each module that Python imports from a package, after the name of that package.
    submodules: HashSet<(String, String)>,
    /// Where the imports that give one lead, from the top.
    targets: HashSet<PathBuf>,
}

impl Mentions {
    /// Takes in `text`, which is `file` or a part of it.
    pub fn read(&mut self, file: &Path, text: &str) {
        let imports = regex!(
            r#"(?m)^[ \t]*(?:#\[.*\] *)?(?:pub\S* )?(?:import|from|mod|use|require\w*) .*|\b(?:import|require|from) *[("'].*"#
        );
        let rest =
            imports.replace_all(text, |import: &Captures| self.read_import(file, &import[0]));
        for path in regex!(r"[\w./-]+").find_iter(&rest) {
            let parts = Vec::from_iter(path.as_str().split('/'));
            if let [.., folder, name] = parts[..] {
                self.paths.insert(format!("{folder}/{name}"));
            }
            let words = parts.iter().flat_map(|it| it.split('.').chain([*it]));
            self.words.extend(words.map(str::to_owned));
        }
    }

    /// Returns the import without its relative paths. The code under test often has the name of its
    /// test, so those are followed, and not read as words.
    fn read_import(&mut self, file: &Path, import: &str) -> String {
        let relative = regex!(r#"["'](\.\.?/[^"']*)["']"#);
        for path in relative.captures_iter(import) {
            // Ruby and PHP start from the folder that they run in.
            for start in [file.parent(), None].map(|it| it.unwrap_or(Path::new(""))) {
                let target = without_dots(&start.join(&path[1]));
                self.targets.extend([target.with_extension(""), target]);
            }
        }
        // The product has modules of the same names as the helpers of its tests.
        if Language::of(file) == Some(Language::Python)
            && let Some(parts) = regex!(r"^\s*from (\w[\w.]*) import (.*)").captures(import)
        {
            let packages = Vec::from_iter(parts[1].split('.'));
            let names = regex!(r"\w+").find_iter(&parts[2]);
            let imported = names.map(|name| (packages[packages.len() - 1], name.as_str()));
            let pairs = packages.windows(2).map(|it| (it[0], it[1])).chain(imported);
            self.submodules
                .extend(pairs.map(|(a, b)| (a.into(), b.into())));
            self.modules.insert(packages[0].into());
        } else if !relative.is_match(import) {
            let words = regex!(r"[\w-]+").find_iter(import);
            self.modules.extend(words.map(|it| it.as_str().to_owned()));
        }
        relative.replace_all(import, "").into_owned()
    }

    pub fn has_word(&self, word: &str) -> bool {
        self.words.contains(word)
    }

    /// Data is named with its ending or its folder, and a module in an import. `has_many_namesakes`
    /// says that the file's name alone would not do.
    pub fn has_file(&self, file: &Path, has_many_namesakes: bool) -> bool {
        let parent = file.parent().unwrap_or(file);
        let [folder, name, stem] = [parent.file_name(), file.file_name(), file.file_stem()]
            .map(|it| it.and_then(OsStr::to_str).unwrap_or_default());
        let (module, target) = if FOLDER_MODULES.contains(&stem) {
            (folder, parent)
        } else {
            (stem, file)
        };
        let package = target
            .parent()
            .and_then(Path::file_name)
            .unwrap_or_default();
        let submodule = (package.to_string_lossy().into_owned(), module.to_owned());
        let is_code = Language::of(file).is_some_and(Language::has_modules);
        self.has_word(name) && (!has_many_namesakes || folder.is_empty() || self.has_word(folder))
            || !folder.is_empty() && self.paths.contains(&format!("{folder}/{stem}"))
            || is_code && self.modules.contains(module) && !COMMON_MODULES.contains(&module)
            || is_code && self.submodules.contains(&submodule)
            || self.targets.contains(target)
            || self.targets.contains(&file.with_extension(""))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mentioned<'a>(file: &str, text: &str, others: &[&'a str]) -> Vec<&'a str> {
        let mut mentions = Mentions::default();
        mentions.read(Path::new(file), text);
        let others = others.iter().copied();
        Vec::from_iter(others.filter(|it| mentions.has_file(Path::new(it), false)))
    }

    #[test]
    fn a_relative_import_leads_to_one_file() {
        let text = r#""use strict";
            const rule = require("../../lib/rules/semi"), help = require("../help");
            import { parse } from "./parser.js";"#;
        let files = [
            "tests/help/index.js",
            "tests/rules/parser.ts",
            "tests/lib/rules/semi.js",
            "tests/rules/strict.js",
            "tests/other/parser.js",
        ];
        assert_eq!(mentioned("tests/rules/a.js", text, &files), files[..2]);
    }

    #[test]
    fn a_module_of_python_is_looked_for_in_its_package() {
        let text = "from units.compat import mock\nfrom shop.config import ssh\n";
        let files = [
            "test/units/compat/__init__.py",
            "test/units/compat/mock.py",
            "test/units/config/__init__.py",
            "test/tools/ssh.py",
        ];
        assert_eq!(mentioned("test/units/test_a.py", text, &files), files[..2]);
    }

    #[test]
    fn prose_is_no_import() {
        let text = "from helpers import load\n# We use f from here.\nload('a.ttx', 'cases/b')\n";
        let files = [
            "t/helpers.py",
            "t/a.ttx",
            "t/cases/b.in",
            "t/f.glif",
            "t/helpers.lock",
        ];
        assert_eq!(mentioned("t/test_a.py", text, &files), files[..3]);
    }
}
