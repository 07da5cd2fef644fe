//! Paths as bytes, links, and the identity of files.

use std::borrow::Cow;
use std::fs::Metadata;
use std::io;
#[cfg(unix)]
use std::os::unix::{ffi::OsStrExt, fs::MetadataExt};
use std::path::{Component, Path, PathBuf};

/// The path with `.` and `..` resolved, going by names alone. A relative one keeps the `..` at its start.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() || plain.has_root() => {
                plain.pop();
            }
            part => plain.push(part),
        }
    }
    plain
}

/// The file that is always empty, and discards what is written to it.
pub const NULL_DEVICE: &str = if cfg!(windows) { "NUL" } else { "/dev/null" };

/// A path as git prints it.
pub fn from_bytes(bytes: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return std::ffi::OsStr::from_bytes(bytes).into();
    #[cfg(windows)]
    String::from_utf8_lossy(bytes).into_owned().into()
}

/// A path as git and `sh` read it, with `/` between its parts.
pub fn to_bytes(path: &Path) -> Cow<'_, [u8]> {
    #[cfg(unix)]
    return path.as_os_str().as_bytes().into();
    #[cfg(windows)]
    to_text(path).into_bytes().into()
}

/// Like [`to_bytes`], for a shell command or a pattern.
pub fn to_text(path: &Path) -> String {
    path.to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/")
}

/// The ways in which other programs write a path into their files. On Windows its separator may be
/// `/`, `\`, or in a quoted string `\\`.
pub fn spellings(path: &Path) -> Vec<Vec<u8>> {
    if cfg!(windows) {
        Vec::from(["/", r"\", r"\\"].map(|it| to_text(path).replace('/', it).into()))
    } else {
        vec![to_bytes(path).into()]
    }
}

/// Whether a word that the user typed has a separator in it, which on Windows may be `\`.
pub fn has_folder(word: &str) -> bool {
    word.contains(std::path::is_separator)
}

/// Whether a word means the same path from every folder.
pub fn has_root(word: &str) -> bool {
    Path::new(word).has_root()
}

/// A program's word without its folder, and on Windows without `.exe`.
pub fn bare_name(word: &str) -> &str {
    let name = word.rsplit(std::path::is_separator).next().unwrap_or(word);
    let bare = name.strip_suffix(std::env::consts::EXE_SUFFIX);
    bare.unwrap_or(name)
}

pub trait Canonical {
    /// Like `canonicalize`, but without the `\\?\` of Windows, which git and shells do not take.
    fn canonical(&self) -> io::Result<PathBuf>;
}

impl Canonical for Path {
    fn canonical(&self) -> io::Result<PathBuf> {
        #[cfg(unix)]
        return self.canonicalize();
        #[cfg(windows)]
        dunce::canonicalize(self)
    }
}

/// Creates `link`, which points to `original`. Windows allows it in Developer Mode only.
pub fn symlink(original: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(original, link);
    #[cfg(windows)]
    {
        use std::os::windows::fs::{symlink_dir, symlink_file};

        // A link with `/` in it cannot be followed.
        let original: PathBuf = original.as_ref().components().collect();
        let folder = link.as_ref().parent().unwrap_or(Path::new(""));
        if folder.join(&original).is_dir() {
            symlink_dir(original, link)
        } else {
            symlink_file(original, link)
        }
    }
}

/// Whether both paths exist and lead to one file, also through links of either kind.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    // The same-file crate opens both files, which blocks on a named pipe.
    #[cfg(unix)]
    return (a.metadata().ok().zip(b.metadata().ok()))
        .is_some_and(|(a, b)| (a.dev(), a.ino()) == (b.dev(), b.ino()));
    #[cfg(windows)]
    same_file::is_same_file(a, b).unwrap_or(false)
}

/// Swaps two existing files or folders in one step. Not every system and file system can.
pub fn exchange(a: &Path, b: &Path) -> io::Result<()> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        Ok(renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE)?)
    }
    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    {
        let _ = (a, b);
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// Changes whenever a file is written, replaced or given other permissions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp([i64; 6]);

impl Stamp {
    #[cfg(unix)]
    pub fn of(file: &Metadata) -> Self {
        Self([
            file.ino() as i64,
            file.size() as i64,
            file.mtime(),
            file.mtime_nsec(),
            file.ctime(),
            file.ctime_nsec(),
        ])
    }

    #[cfg(windows)]
    pub fn of(file: &Metadata) -> Self {
        use std::os::windows::fs::MetadataExt;

        let (created, written) = (file.creation_time() as i64, file.last_write_time() as i64);
        let (size, attributes) = (file.len() as i64, file.file_attributes().into());
        Self([created, written, size, attributes, 0, 0])
    }
}
