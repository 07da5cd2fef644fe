//! Noticing that files are opened, by any process. Only Linux tells; elsewhere none seems to be.

use std::path::PathBuf;

pub struct OpenWatch {
    #[cfg(target_os = "linux")]
    queue: Option<std::os::fd::OwnedFd>,
}

#[cfg(target_os = "linux")]
impl OpenWatch {
    pub fn new() -> Self {
        use rustix::fs::inotify::{CreateFlags, init};

        let queue = init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        Self { queue }
    }

    /// Calls `work`, and says of each file whether it was opened meanwhile. `None` stands for a
    /// file that cannot be watched, as when it is missing.
    pub fn during<T>(&self, files: &[PathBuf], work: impl FnOnce() -> T) -> (T, Vec<Option<bool>>) {
        use rustix::fs::inotify::{ReadFlags, Reader, WatchFlags, add_watch};

        let Some(queue) = &self.queue else {
            return (work(), vec![None; files.len()]);
        };
        let mut buffer = [std::mem::MaybeUninit::uninit(); 4096];
        let mut events = Reader::new(queue, &mut buffer);
        // A watch reports once, so the queue cannot overflow. A file that is still watched keeps
        // its number, so what was reported since the last call is dropped first.
        while events.next().is_ok() {}
        let flags = WatchFlags::OPEN | WatchFlags::ONESHOT;
        let watches = Vec::from_iter(files.iter().map(|file| add_watch(queue, file, flags).ok()));
        let result = work();
        let mut opened = std::collections::HashSet::new();
        while let Ok(event) = events.next() {
            if event.events().contains(ReadFlags::OPEN) {
                opened.insert(event.wd());
            }
        }
        let answers = watches
            .iter()
            .map(|watch| watch.map(|it| opened.contains(&it)));
        (result, answers.collect())
    }
}

#[cfg(not(target_os = "linux"))]
impl OpenWatch {
    pub fn new() -> Self {
        Self {}
    }

    pub fn during<T>(&self, files: &[PathBuf], work: impl FnOnce() -> T) -> (T, Vec<Option<bool>>) {
        (work(), vec![None; files.len()])
    }
}
