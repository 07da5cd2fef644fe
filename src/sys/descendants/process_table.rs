//! The processes that are running on this machine, from /proc or else from `ps`.

use std::path::Path;

use regex::regex;
use rustix::process::Pid;

/// In a container, a parent, group or session may lie outside. It then has no id.
pub struct Process {
    pub id: Pid,
    pub parent: Option<Pid>,
    pub group: Option<Pid>,
    pub session: Option<Pid>,
    /// The command and environment as `ps` shows them; `None` where /proc has them.
    listing: Option<String>,
}

impl Process {
    /// `None` for a process that is dead and only waits for its parent to notice.
    fn parse(id: &str, fields: &str) -> Option<Self> {
        let mut fields = fields.split_whitespace();
        fields
            .next()
            .filter(|state| !state.starts_with(['Z', 'X']))?;
        Some(Self {
            id: pid(id)?,
            parent: pid(fields.next()?),
            group: pid(fields.next()?),
            session: fields.next().and_then(pid),
            listing: None,
        })
    }

    fn in_proc(id: &str) -> Option<Self> {
        pid(id)?;
        Self::parse(id, &stat_fields(id)?)
    }

    /// Whether one of its variables, as `NAME=value`, begins with `mark`.
    pub fn carries(&self, mark: &str) -> bool {
        match &self.listing {
            Some(listing) => listing.contains(mark),
            None => std::fs::read(self.entry("environ")).is_ok_and(|variables| {
                let mut variables = variables.split(|&byte| byte == 0);
                variables.any(|variable| variable.starts_with(mark.as_bytes()))
            }),
        }
    }

    /// The processor time of it and of the children that it has waited for, in hundredths of a
    /// second. `None` where there is no /proc.
    pub fn ticks(&self) -> Option<u64> {
        let fields = stat_fields(&self.id.as_raw_pid().to_string())?;
        let times = fields.split_whitespace().skip(11).take(4);
        times.map(|time| time.parse::<u64>().ok()).sum()
    }

    /// Whether it is a compiler, a linker, or a cache that waits for one.
    pub fn compiles(&self) -> bool {
        let program = match &self.listing {
            Some(listing) => listing.split_whitespace().nth(3).map(String::from),
            None => std::fs::read_to_string(self.entry("comm")).ok(),
        };
        let compilers = regex!(
            r"(?x) (^|/) (
                rustc | cc1\w* | lto1\S* | clang[\d+-]* | compile | javac | swift-frontend | ghc[\d.-]*
              | ld(\.(bfd|gold|lld))? | (rust-)?lld | mold | link | s?ccache
            ) \n?$"
        );
        program.is_some_and(|it| compilers.is_match(&it))
    }

    pub fn works_in(&self, root: &Path) -> bool {
        let target = |link| std::fs::read_link(self.entry(link));
        ["cwd", "exe"]
            .into_iter()
            .flat_map(target)
            .any(|path| path.starts_with(root))
    }

    fn entry(&self, name: &str) -> String {
        format!("/proc/{}/{name}", self.id.as_raw_pid())
    }
}

/// Empty where they cannot be known.
pub fn processes() -> Vec<Process> {
    if !cfg!(target_os = "linux") {
        return listed_by_ps();
    }
    // A sandbox may show its host's /proc, whose ids mean other processes in here.
    let own_id = std::process::id().to_string();
    if !std::fs::read_link("/proc/self").is_ok_and(|link| link == Path::new(&own_id)) {
        return Vec::new();
    }
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| Process::in_proc(entry.file_name().to_str()?))
        .collect()
}

pub fn own_session() -> Option<Pid> {
    if cfg!(target_os = "linux") {
        Process::in_proc(&std::process::id().to_string())?.session
    } else {
        session_outside_linux(None)
    }
}

#[expect(clippy::disallowed_methods, reason = "only Linux answers with 0")]
fn session_outside_linux(process: Option<Pid>) -> Option<Pid> {
    rustix::process::getsid(process).ok()
}

/// What /proc tells of a process after its name, which may hold any character.
fn stat_fields(id: &str) -> Option<String> {
    let stat = std::fs::read(format!("/proc/{id}/stat")).ok()?;
    Some(String::from_utf8_lossy(&stat).rsplit_once(')')?.1.into())
}

fn pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok().filter(|&id| id > 0)?)
}

fn listed_by_ps() -> Vec<Process> {
    let environment = if cfg!(target_os = "macos") {
        "-E"
    } else {
        "-e"
    };
    let columns = "pid=,state=,ppid=,pgid=,command=";
    let ps = duct::cmd!("ps", "-A", "-ww", "-o", columns, environment);
    let output = crate::sys::process::run(&ps);
    let table = output.map(|output| output.stdout).unwrap_or_default();
    let read = |line: &str| {
        let (id, fields) = line.trim_start().split_once(' ')?;
        // The kernel's own processes have no group, and are no concern of ours.
        let process = Process::parse(id, fields).filter(|process| process.group.is_some())?;
        Some(Process {
            session: session_outside_linux(Some(process.id)),
            listing: Some(fields.into()),
            ..process
        })
    };
    String::from_utf8_lossy(&table)
        .lines()
        .filter_map(read)
        .collect()
}
