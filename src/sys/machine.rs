//! This machine and its user: names, disks, limits and cores.

use std::io;
use std::path::{Path, PathBuf};

use super::permissions::check_writable;

pub fn host_name() -> String {
    #[cfg(unix)]
    return rustix::system::uname().nodename().to_string_lossy().into();
    #[cfg(windows)]
    std::env::var("COMPUTERNAME").unwrap_or_default()
}

/// Tells this user from the others on the machine, in a form that fits a file's name.
fn user_id() -> String {
    #[cfg(unix)]
    return rustix::process::getuid().as_raw().to_string();
    #[cfg(windows)]
    std::env::var("USERNAME").unwrap_or_default()
}

/// Our folder in the user's cache. It may not exist yet.
pub fn cache_dir() -> PathBuf {
    let usual = match std::env::consts::OS {
        "macos" => "Library/Caches",
        "windows" => r"AppData\Local",
        _ => ".cache",
    };
    let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    // std's `home_dir` may load the system's user database, which a static binary cannot do safely.
    let variable = if cfg!(windows) { "USERPROFILE" } else { "HOME" };
    let in_home = || {
        let home = Some(PathBuf::from(std::env::var_os(variable)?)).filter(|home| home.is_dir())?;
        let cache = home.join(usual);
        (check_writable(&cache).is_ok() || check_writable(&home).is_ok()).then_some(cache)
    };
    match chosen.filter(|path| path.is_absolute()).or_else(in_home) {
        Some(cache) => cache.join("git-culprit"),
        // Containers often run as a user who has no home.
        None => std::env::temp_dir().join(format!("git-culprit-{}", user_id())),
    }
}

/// How much more this user may put on a disk.
pub struct FreeSpace {
    pub bytes: u64,
    pub files: u64,
}

/// `None` where that has no meaning, as on a read-only disk.
#[cfg(unix)]
pub fn free_space(folder: &Path) -> Option<FreeSpace> {
    let disk = rustix::fs::statvfs(folder).ok()?;
    if disk.f_blocks == 0 || disk.f_flag.contains(rustix::fs::StatVfsMountFlags::RDONLY) {
        return None;
    }
    let is_root = rustix::process::geteuid().is_root();
    let blocks = if is_root { disk.f_bfree } else { disk.f_bavail };
    Some(FreeSpace {
        bytes: blocks.saturating_mul(disk.f_frsize),
        files: match disk.f_files {
            0 => u64::MAX,
            _ => disk.f_favail,
        },
    })
}

#[cfg(windows)]
#[expect(unsafe_code, reason = "std cannot ask for free space")]
pub fn free_space(folder: &Path) -> Option<FreeSpace> {
    use std::os::windows::ffi::OsStrExt;
    use std::ptr::null_mut;
    use windows_sys::Win32::Storage::FileSystem::GetDiskFreeSpaceExW;

    let name: Vec<u16> = folder.as_os_str().encode_wide().chain([0]).collect();
    let (mut bytes, files) = (0, u64::MAX);
    // SAFETY: `name` ends in a zero, and the results that are not wanted may be null.
    let known = unsafe { GetDiskFreeSpaceExW(name.as_ptr(), &mut bytes, null_mut(), null_mut()) };
    (known != 0).then_some(FreeSpace { bytes, files })
}

/// Lets this process open `wanted` files, or as many as the system allows.
#[cfg_attr(windows, expect(unused_variables))]
pub fn allow_open_files(wanted: u64) {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, getrlimit, setrlimit};

        let mut limit = getrlimit(Resource::Nofile);
        let wanted = wanted.min(limit.maximum.unwrap_or(u64::MAX));
        if limit.current.is_some_and(|current| current < wanted) {
            limit.current = Some(wanted);
            // If this fails, whatever does not fit reports it.
            let _ = setrlimit(Resource::Nofile, limit);
        }
    }
}

/// While it lives, the thread that made it keeps to one core, and so do the threads and programs
/// that this thread starts. Drop it on the same thread.
pub struct OneCore {
    #[cfg(target_os = "linux")]
    before: libc::cpu_set_t,
}

impl OneCore {
    pub const IS_SUPPORTED: bool = cfg!(target_os = "linux");

    /// Takes the core that the thread is on.
    #[cfg(target_os = "linux")]
    #[expect(unsafe_code, reason = "std cannot set a thread's affinity")]
    pub fn pin() -> io::Result<Self> {
        let size = size_of::<libc::cpu_set_t>();
        // SAFETY: zeros are an empty set, and `size` is that of both sets.
        unsafe {
            let (mut before, mut one) = std::mem::zeroed();
            if libc::sched_getaffinity(0, size, &mut before) != 0 {
                return Err(io::Error::last_os_error());
            }
            libc::CPU_SET(libc::sched_getcpu().max(0) as usize, &mut one);
            if libc::sched_setaffinity(0, size, &one) != 0 {
                return Err(io::Error::last_os_error());
            }
            Ok(Self { before })
        }
    }

    #[cfg(not(target_os = "linux"))]
    pub fn pin() -> io::Result<Self> {
        let why = "a program can be kept to one core only on Linux";
        Err(io::Error::new(io::ErrorKind::Unsupported, why))
    }
}

#[cfg(target_os = "linux")]
impl Drop for OneCore {
    #[expect(unsafe_code, reason = "std cannot set a thread's affinity")]
    fn drop(&mut self) {
        // SAFETY: the size is that of the set.
        unsafe { libc::sched_setaffinity(0, size_of_val(&self.before), &self.before) };
    }
}
