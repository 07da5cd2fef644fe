//! A registry of packages that a test makes itself, and commands that know no other.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Map, Value, json};

use crate::support::{BINARY, Ran, Sandbox};

/// In the address of the Python index. It must appear in nothing that the program writes.
pub const PASSWORD: &str = "registry-password";

#[derive(Default)]
pub struct Releases(Map<String, Value>);

impl Releases {
    /// Adds `1.0.0` to `1.{last}.0`, each with these `needs`. `1.N.0` is from the year 2000 + N.
    pub fn with(self, name: &str, last: usize, needs: &[(&str, &str)]) -> Self {
        (0..=last).fold(self, |all, minor| {
            all.with_one(name, &format!("1.{minor}.0"), 2000 + minor, needs)
        })
    }

    pub fn with_one(
        mut self,
        name: &str,
        version: &str,
        year: usize,
        needs: &[(&str, &str)],
    ) -> Self {
        let needs = Map::from_iter(
            needs
                .iter()
                .map(|(name, range)| (name.to_string(), json!(range))),
        );
        let releases = self.0.entry(name).or_insert(json!([]));
        let release = json!({"version": version, "day": format!("{year}-06-01"), "needs": needs});
        releases.as_array_mut().unwrap().push(release);
        self
    }
}

pub struct Registry {
    pub sandbox: Sandbox,
    pub address: String,
    server: Child,
}

impl Registry {
    pub fn serve(sandbox: Sandbox, releases: Releases) -> Self {
        let file = sandbox.outside("packages.json");
        std::fs::write(&file, Value::from(releases.0).to_string()).unwrap();
        let mut server = Command::new("python3");
        server.args(["-c", include_str!("registry.py")]).arg(file);
        let mut server = server.stdout(Stdio::piped()).spawn().unwrap();
        let mut port = String::new();
        BufReader::new(server.stdout.take().unwrap())
            .read_line(&mut port)
            .unwrap();
        let address = format!("127.0.0.1:{}", port.trim());
        let cargo = format!(
            "[source.crates-io]\nreplace-with = 'test'\n[source.test]\nregistry = 'sparse+http://{address}/cargo/'"
        );
        sandbox.write(sandbox.outside("home/cargo/config.toml"), cargo);
        Self {
            sandbox,
            address,
            server,
        }
    }

    pub fn command(&self, program: &str) -> Command {
        let (sandbox, address) = (&self.sandbox, &self.address);
        let mut command = sandbox.command(program);
        for (name, _) in std::env::vars() {
            let prefixes = ["PIP_", "UV_", "NPM_", "CARGO_", "POETRY_", "VIRTUAL_ENV"];
            if prefixes
                .iter()
                .any(|it| name.to_uppercase().starts_with(it))
            {
                command.env_remove(name);
            }
        }
        command
            .env("NO_PROXY", "127.0.0.1")
            .env("no_proxy", "127.0.0.1")
            .env("PIP_CONFIG_FILE", "/dev/null")
            .env(
                "UV_DEFAULT_INDEX",
                format!("http://user:{PASSWORD}@{address}/simple"),
            )
            .env("UV_HTTP_RETRIES", "0")
            .env("UV_PYTHON_DOWNLOADS", "never")
            .env("npm_config_registry", format!("http://{address}/npm/"))
            .env("npm_config_cache", sandbox.outside("home/npm"))
            .env("npm_config_update_notifier", "false")
            .env("npm_config_audit", "false")
            .env("CARGO_HOME", sandbox.outside("home/cargo"));
        command
    }

    /// Runs a shell line, which must succeed.
    pub fn shell(&self, line: &str) {
        Ran::of(self.command("sh").args(["-c", line])).expect(0);
    }

    /// Runs a search with a fixed seed, and its result as JSON.
    pub fn search(&self, subcommand: &str, arguments: &[&str]) -> Ran {
        let fixed = [subcommand, "--json", "--seed", "1", "--build-cost", "1"];
        Ran::of(self.command(BINARY).args(fixed).args(arguments))
    }

    pub fn culprit(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.command(BINARY).args(arguments))
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

/// "name last-good first-bad" for each of the `packages` of a result, by name.
#[track_caller]
pub fn blamed(result: &Value) -> Vec<String> {
    let packages = result["packages"].as_array();
    let packages = packages.unwrap_or_else(|| panic!("no packages in {result:#}"));
    let mut lines = Vec::from_iter(packages.iter().map(|package| {
        let fields =
            ["name", "last_good", "first_bad"].map(|key| package[key].as_str().unwrap_or("-"));
        fields.join(" ")
    }));
    lines.sort();
    lines
}
