//! Who may read, write and run a file.
//!
//! Modes are Unix's. Windows keeps only whether a file is read-only, and a new file there takes its
//! folder's access list, which under the user's profile is private.

use std::fs::{self, Metadata};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

/// The permission bits, such as `0o644`.
pub fn mode(file: &Metadata) -> u32 {
    #[cfg(unix)]
    return file.permissions().mode() & 0o7777;
    #[cfg(windows)]
    if file.permissions().readonly() {
        0o444
    } else {
        0o644
    }
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    #[cfg(unix)]
    let permissions = fs::Permissions::from_mode(mode);
    #[cfg(windows)]
    let permissions = {
        let mut permissions = fs::metadata(path)?.permissions();
        permissions.set_readonly(mode & 0o200 == 0);
        permissions
    };
    fs::set_permissions(path, permissions)
}

/// Whether the owner's execute bit is set, which is the one that git tracks.
pub fn is_executable(file: &Metadata) -> bool {
    mode(file) & 0o100 != 0
}

/// Gives a file one of the two modes that git knows.
pub fn set_executable(path: &Path, executable: bool) -> io::Result<()> {
    set_mode(path, if executable { 0o755 } else { 0o644 })
}

/// Whether this user may write to the file, or create files in the folder.
pub fn check_writable(path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return Ok(rustix::fs::access(path, rustix::fs::Access::WRITE_OK)?);
    #[cfg(windows)]
    if path.is_dir() {
        tempfile::tempfile_in(path).map(drop)
    } else {
        fs::File::options().append(true).open(path).map(drop)
    }
}

/// Whether others cannot read the file.
pub fn is_private(file: &Metadata) -> bool {
    mode(file) & 0o044 == 0
}

/// Takes away the permissions of all but the owner.
pub fn make_private(path: &Path) -> io::Result<()> {
    set_mode(path, mode(&fs::metadata(path)?) & 0o700)
}

/// Creates a folder and its missing parents for their owner alone, or makes an existing one private.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true).create(path)?;
    // Some file systems have no permissions, and a folder may belong to someone else.
    let _ = make_private(path);
    Ok(())
}

/// Opens up the folders that a build left read-only, as Go and Bazel do. On Windows a read-only
/// file, such as one of git's objects, may not be removable either.
pub fn make_writable(path: &Path) {
    if let Ok(found) = path.symlink_metadata()
        && (found.is_dir() || cfg!(windows) && found.is_file())
    {
        // Whatever needed this reports the failure.
        let _ = set_mode(path, mode(&found) | 0o700);
        let entries = fs::read_dir(path).into_iter().flatten().flatten();
        entries.for_each(|entry| make_writable(&entry.path()));
    }
}

/// Makes temporary files or folders of this mode, less the umask.
#[cfg_attr(windows, expect(unused_variables, unused_mut))]
pub fn temporary<'a>(mode: u32) -> tempfile::Builder<'a, 'a> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(fs::Permissions::from_mode(mode));
    builder
}
