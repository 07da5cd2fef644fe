//! Finding and starting programs. Every child and every pipe must be made here: see [`exclusively`].

use std::ffi::OsStr;
use std::io::{self, PipeReader, PipeWriter};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output};
use std::sync::{LazyLock, Mutex};

use duct::{Expression, ReaderHandle};

/// What a finished command used, together with the processes that it started and waited for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    /// User and system time.
    pub cpu_seconds: f64,
    /// The peak of the largest single process: resident on Unix, committed on Windows. Linux never
    /// reports less than our own heap at the start, which is a few megabytes.
    pub peak_bytes: u64,
}

/// macOS creates a pipe first and marks it close-on-exec after. A child that another thread starts
/// in between would hold the pipe open, so there only one thread does either at a time.
fn exclusively<T>(action: impl FnOnce() -> T) -> T {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = cfg!(target_vendor = "apple").then(|| TURN.lock());
    action()
}

pub fn pipe() -> io::Result<(PipeReader, PipeWriter)> {
    exclusively(io::pipe)
}

pub fn spawn(command: &mut Command) -> io::Result<Child> {
    exclusively(|| command.spawn())
}

/// Runs a tool without input, and collects its output and its errors, whatever its status.
pub fn run(tool: &Expression) -> io::Result<Output> {
    let tool = tool.stdin_null().stdout_capture().stderr_capture();
    exclusively(|| tool.unchecked().start())?.into_output()
}

/// Starts a tool whose output is read as it comes.
pub fn reader(tool: &Expression) -> io::Result<ReaderHandle> {
    exclusively(|| tool.reader())
}

/// The POSIX shell. On Windows it is the one that comes with git.
pub fn shell() -> &'static Path {
    static SHELL: LazyLock<PathBuf> = LazyLock::new(|| {
        if cfg!(windows) {
            shipped_with_git("sh").unwrap_or("sh".into())
        } else {
            "/bin/sh".into()
        }
    });
    &SHELL
}

/// Git for Windows keeps shells in `bin`, which put its other Unix tools on their own PATH.
fn shipped_with_git(name: &str) -> Option<PathBuf> {
    let printed = run(&duct::cmd!("git", "--exec-path")).ok()?.stdout;
    let helpers = super::paths::from_bytes(printed.trim_ascii_end());
    let candidates = helpers.ancestors().map(|folder| folder.join("bin"));
    which::which_in(name, std::env::join_paths(candidates).ok(), &helpers).ok()
}

/// The file that a shell in `dir`, with this PATH, would run for `name`. A name with a folder in it
/// is returned whether it exists or not, so that starting it tells what is wrong.
pub fn find_program(name: &str, dir: &Path, search_path: &OsStr) -> Option<PathBuf> {
    if super::paths::has_folder(name) {
        return Some(dir.join(name));
    }
    match name {
        "sh" if cfg!(windows) => return Some(shell().into()),
        // The `bash` on the PATH of Windows starts a Linux machine.
        "bash" if cfg!(windows) => return Some(shell().with_file_name("bash.exe")),
        _ => {}
    }
    let folders = std::env::split_paths(search_path).map(|folder| dir.join(folder));
    folders
        .into_iter()
        .find_map(|folder| which::which(folder.join(name)).ok())
}

/// A command for `program`, which is told that it was called as `name`.
#[cfg_attr(windows, expect(unused_variables, unused_mut))]
pub fn command_called(program: &Path, name: &str) -> Command {
    let mut command = Command::new(program);
    #[cfg(unix)]
    std::os::unix::process::CommandExt::arg0(&mut command, name);
    command
}

/// Whether a file could not be started because only a shell can run it: a script without a `#!`
/// line, or on Windows any script.
pub fn needs_shell(error: &io::Error) -> bool {
    #[cfg(unix)]
    let code = libc::ENOEXEC;
    #[cfg(windows)]
    let code = windows_sys::Win32::Foundation::ERROR_BAD_EXE_FORMAT as i32;
    error.raw_os_error() == Some(code)
}

/// The signal that ended a process. The crashes of Windows are given the nearest one.
pub fn ending_signal(status: ExitStatus) -> Option<i32> {
    #[cfg(unix)]
    return std::os::unix::process::ExitStatusExt::signal(&status);
    #[cfg(windows)]
    {
        use signal_hook::consts::{SIGABRT, SIGINT, SIGSEGV};
        use windows_sys::Win32::Foundation::{
            STATUS_ACCESS_VIOLATION, STATUS_CONTROL_C_EXIT, STATUS_STACK_OVERFLOW,
        };

        match status.code()? {
            STATUS_CONTROL_C_EXIT => Some(SIGINT),
            STATUS_ACCESS_VIOLATION | STATUS_STACK_OVERFLOW => Some(SIGSEGV),
            code => (code as u32 >> 28 == 0xC).then_some(SIGABRT),
        }
    }
}
