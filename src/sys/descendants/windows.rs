//! Descendants on Windows. Each command gets a job object, which its processes cannot leave and
//! which ends them when its last handle closes, also if this process is killed.

#![expect(unsafe_code, reason = "std has no job objects")]

use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE};
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_BASIC_ACCOUNTING_INFORMATION as Accounts,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION as Limits, JobObjectBasicAccountingInformation,
    JobObjectExtendedLimitInformation, QueryInformationJobObject, SetInformationJobObject,
    TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{
    CREATE_NEW_PROCESS_GROUP, CREATE_SUSPENDED, OpenThread, ResumeThread, THREAD_SUSPEND_RESUME,
};

use crate::sys::process::{self, Usage};

/// How long ended processes get to let go of their files.
const PATIENCE: Duration = Duration::from_secs(4);

pub struct Descendants {
    /// The jobs that may still have processes. The last is that of the last command.
    jobs: Vec<Arc<Job>>,
}

impl Descendants {
    pub fn new() -> Result<Self> {
        Ok(Self { jobs: Vec::new() })
    }

    pub fn of_launcher() -> Result<Self> {
        Self::new()
    }

    pub fn start(&mut self, mut command: Command) -> io::Result<Running> {
        self.jobs.retain(|job| job.is_active());
        let job = Arc::new(Job::new()?);
        // The child must not start others before it is in the job. Its own group keeps Ctrl-C away.
        command.creation_flags(CREATE_SUSPENDED | CREATE_NEW_PROCESS_GROUP);
        let mut child = process::spawn(&mut command)?;
        if let Err(error) = job.add(&child).and_then(|()| resume(&child)) {
            let _ = child.kill();
            return Err(error);
        }
        self.jobs.push(Arc::clone(&job));
        Ok(Running { child, job })
    }

    pub fn waits_for_terminal(&self) -> bool {
        false
    }

    pub fn processor_time(&self) -> Option<std::time::Duration> {
        None
    }

    pub fn is_compiling(&self) -> bool {
        false
    }

    pub fn any_is_compiling() -> bool {
        false
    }

    pub fn end_command(&self) {
        if let Some(job) = self.jobs.last() {
            job.end();
        }
    }

    pub fn end_group(&self) {
        self.end_command();
    }

    pub fn forget_command(&mut self) {}

    pub fn end_all_in(&self, _root: &Path) {
        self.jobs.iter().for_each(|job| job.end());
    }
}

impl Drop for Descendants {
    fn drop(&mut self) {
        self.jobs.iter().for_each(|job| job.end());
    }
}

pub struct Running {
    child: Child,
    job: Arc<Job>,
}

impl Running {
    pub fn wait(mut self) -> io::Result<(ExitStatus, Usage)> {
        let status = self.child.wait()?;
        let accounts: Accounts = self.job.query(JobObjectBasicAccountingInformation);
        let limits: Limits = self.job.query(JobObjectExtendedLimitInformation);
        let usage = Usage {
            // Windows counts in steps of 100 ns.
            cpu_seconds: (accounts.TotalUserTime + accounts.TotalKernelTime) as f64 / 1e7,
            peak_bytes: limits.PeakProcessMemoryUsed as u64,
        };
        Ok((status, usage))
    }
}

struct Job(OwnedHandle);

impl Job {
    fn new() -> io::Result<Self> {
        // SAFETY: both arguments may be null, and the handle is new.
        let job = Self(unsafe { owned(CreateJobObjectW(null(), null()))? });
        let mut limits = Limits::default();
        // Without the second flag, a crash opens a dialog and waits.
        limits.BasicLimitInformation.LimitFlags =
            JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
        let (class, size) = (JobObjectExtendedLimitInformation, size_of::<Limits>());
        let limits = (&raw const limits).cast();
        // SAFETY: the class, the structure and its size belong together.
        check(unsafe { SetInformationJobObject(job.handle(), class, limits, size as u32) })?;
        Ok(job)
    }

    fn handle(&self) -> HANDLE {
        self.0.as_raw_handle()
    }

    fn add(&self, child: &Child) -> io::Result<()> {
        // SAFETY: both handles are open.
        check(unsafe { AssignProcessToJobObject(self.handle(), child.as_raw_handle()) })
    }

    /// `T` is the structure of plain numbers that belongs to `class`. It is all zeros on failure.
    fn query<T: Default>(&self, class: i32) -> T {
        let (mut answer, size) = (T::default(), size_of::<T>() as u32);
        let target = (&raw mut answer).cast();
        // SAFETY: the call writes at most `size` bytes.
        unsafe { QueryInformationJobObject(self.handle(), class, target, size, null_mut()) };
        answer
    }

    fn is_active(&self) -> bool {
        let accounts: Accounts = self.query(JobObjectBasicAccountingInformation);
        accounts.ActiveProcesses > 0
    }

    /// Waits until the processes are gone, since Windows cannot replace a file that one has open.
    fn end(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.handle(), 1) };
        let start = Instant::now();
        while self.is_active() && start.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

/// std does not hand out a child's first thread, so it is looked up among all threads.
fn resume(child: &Child) -> io::Result<()> {
    let mut entry = THREADENTRY32 {
        dwSize: size_of::<THREADENTRY32>() as u32,
        ..THREADENTRY32::default()
    };
    // SAFETY: each handle is new and stays open while it is used, and `entry` states its size.
    unsafe {
        let threads = owned(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0))?;
        check(Thread32First(threads.as_raw_handle(), &mut entry))?;
        while entry.th32OwnerProcessID != child.id() {
            check(Thread32Next(threads.as_raw_handle(), &mut entry))?;
        }
        let thread = owned(OpenThread(THREAD_SUSPEND_RESUME, 0, entry.th32ThreadID))?;
        check((ResumeThread(thread.as_raw_handle()) != u32::MAX).into())
    }
}

/// # Safety
/// `handle` must come straight from the call that opened it.
unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    check((!handle.is_null() && handle != INVALID_HANDLE_VALUE).into())?;
    // SAFETY: the handle is valid, and has no other owner.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

fn check(succeeded: i32) -> io::Result<()> {
    match succeeded {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
