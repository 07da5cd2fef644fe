//! The live panel, in a real terminal.

use crate::support::{BINARY, Ran, STEADY, Sandbox, have, wait_until};

/// A tmux server of the test's own.
struct Screen<'a>(&'a Sandbox);

impl Screen<'_> {
    fn tmux(&self, arguments: &[&str]) -> Ran {
        let mut command = self.0.command("tmux");
        command
            .args(["-u", "-f", "/dev/null", "-S", "../tmux"])
            .args(arguments);
        Ran::of(command.env("LC_ALL", "C.UTF-8").env("SHELL", "/bin/sh"))
    }

    /// All that was printed, once it holds `text`. A wrapped line comes back whole.
    fn showing(&self, text: &str) -> String {
        let mut shown = String::new();
        wait_until(|| {
            shown = self.tmux(&["capture-pane", "-pJS", "-"]).expect(0).stdout;
            shown.contains(text)
        });
        shown
    }
}

impl Drop for Screen<'_> {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}

#[test]
fn the_panel_fits_a_narrow_terminal_and_leaves_nothing_behind() {
    if !have("tmux") {
        return;
    }
    let (sandbox, ids) = Sandbox::line(200, 77);
    let gate = sandbox.outside("gate");
    let wait = format!(
        "until test $CULPRIT_RUN -le 4 -o -e '{}'; do sleep 0.05; done",
        gate.display()
    );
    sandbox.script("../probe", &format!("{wait}; {STEADY}"));
    let search = format!(
        "'{BINARY}' run --seed 1 --build-cost 0 --good {} ../probe; echo status $?; read _",
        ids[0]
    );
    let screen = Screen(&sandbox);
    screen
        .tmux(&["new-session", "-d", "-x", "30", "-y", "20", &search])
        .expect(0);

    screen.showing(" 4 runs");
    // The rates are worked out a little after the count.
    let during = screen.showing("fails ");
    assert_eq!(during.matches("suspects left").count(), 1, "{during}");
    assert!(during.contains('█'), "{during}");
    assert!(
        during
            .lines()
            .all(|line| line.trim_end().chars().count() <= 30),
        "{during}"
    );

    sandbox.write(gate, "");
    let after = screen.showing("status 0");
    assert!(
        after.contains(&format!("\n{} is the first bad commit", ids[77])),
        "{after}"
    );
    assert!(!after.contains(" left") && !after.contains('█'), "{after}");
}
