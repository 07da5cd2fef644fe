//! The action's install step, against a release on a local server.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use crate::support::{Ran, Sandbox, have};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/action/install.sh");
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Serves the files under `root` until the tests end, and returns its address.
fn serve(root: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let path = request[0].split(' ').nth(1).unwrap();
            let file = std::fs::read(root.join(&path[1..]));
            let status = if file.is_ok() { 200 } else { 404 };
            write!(stream, "HTTP/1.0 {status} \r\n\r\n").unwrap();
            stream.write_all(&file.unwrap_or_default()).unwrap();
        }
    });
    address
}

struct Runner {
    sandbox: Sandbox,
    server: String,
    release: String,
}

impl Runner {
    /// A runner whose server has a release of these sources, made as the release workflow does.
    fn new() -> Option<Self> {
        if !["bash", "curl", "tar", "sha256sum"].into_iter().all(have) {
            return None;
        }
        let sandbox = Sandbox::folder();
        let release = format!("us/git-culprit/releases/download/v{VERSION}");
        let name = format!("git-culprit-{VERSION}-x86_64-unknown-linux-gnu");
        sandbox.script(format!("{release}/{name}/git-culprit"), "echo released");
        let pack = "cd \"$1\" && tar -czf $2.tar.gz $2 && sha256sum *.tar.gz >SHA256SUMS && \
                    bash \"$0\" source-id >SOURCE_ID";
        let words = ["-c", pack, SCRIPT, &release, &name];
        Ran::of(sandbox.command("sh").args(words)).expect(0);
        Some(Self {
            server: serve(sandbox.dir.clone()),
            sandbox,
            release,
        })
    }

    fn step(&self, name: &str) -> Command {
        let sandbox = &self.sandbox;
        let path = std::env::var_os("PATH").unwrap();
        let others = std::env::split_paths(&path).filter(|it| !it.join("git-culprit").exists());
        let path = [sandbox.outside("bin")].into_iter().chain(others);
        sandbox.write("../temp/outputs", "");
        let mut command = sandbox.command("bash");
        command.args([SCRIPT, name]);
        command.env("PATH", std::env::join_paths(path).unwrap());
        command.env("RUNNER_TEMP", sandbox.outside("temp"));
        command.env("GITHUB_OUTPUT", sandbox.outside("temp/outputs"));
        command.env("GITHUB_PATH", sandbox.outside("temp/path"));
        command.envs([
            ("RUNNER_OS", "Linux"),
            ("RUNNER_ARCH", "X64"),
            ("GITHUB_SERVER_URL", &self.server),
            ("ACTION_REPOSITORY", "us/git-culprit"),
            ("no_proxy", "127.0.0.1"),
        ]);
        command
    }

    fn has_installed(&self) -> bool {
        let program = format!("{}/git-culprit", self.sandbox.read("../temp/path").trim());
        let exists = std::path::Path::new(&program).exists();
        let outputs = self.sandbox.read("../temp/outputs");
        assert_eq!(outputs.contains("installed=true"), exists);
        exists
    }
}

#[test]
fn the_release_of_these_sources_is_downloaded() {
    let Some(runner) = Runner::new() else { return };
    Ran::of(&mut runner.step("download")).expect(0);
    assert!(runner.has_installed());
}

#[test]
fn a_download_with_the_wrong_checksum_fails_the_step() {
    let Some(runner) = Runner::new() else { return };
    let sums = runner
        .sandbox
        .read(format!("{}/SHA256SUMS", runner.release));
    let archive = format!("{}/{}", runner.release, sums[66..].trim());
    runner.sandbox.write(archive, "something else");
    let ran = Ran::of(&mut runner.step("download"));
    ran.expect(1).says("does not have the checksum");
    assert!(!runner.has_installed());
}

#[test]
fn other_sources_and_other_processors_are_compiled_without_the_toolchain_of_the_job() {
    let Some(runner) = Runner::new() else { return };
    let ran = Ran::of(runner.step("download").env("RUNNER_ARCH", "ARM64"));
    ran.expect(0).says("aarch64-unknown-linux-gnu");
    let sandbox = &runner.sandbox;
    sandbox.write(format!("{}/SOURCE_ID", runner.release), "older\n");
    sandbox.write("../temp/path", "");
    Ran::of(&mut runner.step("download")).expect(0);
    assert!(!runner.has_installed());
    assert!(sandbox.read("../temp/outputs").starts_with("key="));

    sandbox.script("../bin/cargo", "echo \"$RUSTUP_TOOLCHAIN:$RUSTFLAGS:$1\"");
    let job = [("RUSTUP_TOOLCHAIN", "1.60"), ("RUSTFLAGS", "-Dwarnings")];
    let ran = Ran::of(runner.step("compile").envs(job));
    ran.expect(0).says("stable::install");
}
