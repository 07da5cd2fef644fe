//! A real sshd and a real two-node Slurm, which each test starts for itself on loopback.
//! `.ci/install-cluster` installs them.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::process::Signal;

use super::{Running, is_alive};
use crate::support::{BINARY, Ran, Sandbox, VERY_SURE, flaky, have, left_out, wait_until};

/// The full path of a server, which is often outside an ordinary user's `PATH`.
fn server(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).chain(["/usr/sbin".into()]);
    let found = folders
        .map(|folder| folder.join(name))
        .find(|path| path.is_file());
    found.or_else(|| left_out(name).then(PathBuf::new))
}

fn serve(command: &mut Command) -> Running {
    let quiet = command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    Running(Some(quiet.spawn().unwrap()))
}

fn free_ports<const N: usize>() -> [u16; N] {
    let listeners = [(); N].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    listeners.map(|listener| listener.local_addr().unwrap().port())
}

fn output_of(program: &str, argument: &str) -> String {
    Ran::of(Command::new(program).arg(argument))
        .expect(0)
        .stdout
        .trim()
        .into()
}

/// A flaky probe that waits for two workers, and on its tenth run hangs after noting `who`.
fn stalling_probe(sandbox: &Sandbox, who: &str) -> String {
    let notes = sandbox.outside("");
    let notes = notes.display();
    format!(
        "touch {notes}/worker$CULPRIT_WORKER; until set -- {notes}/worker*; test $# -gt 1; do sleep 0.05; done
         echo $SLURMD_NODENAME
         test $CULPRIT_RUN = 10 && {{ echo {who} >{notes}/stalled; echo $$ >>{notes}/stalled; exec sleep 600; }}
         {}",
        flaky(0, 40)
    )
}

#[test]
fn a_flaky_culprit_is_found_over_ssh_though_a_connection_drops() {
    let Some(sshd) = server("sshd").filter(|_| have("ssh") && have("ssh-keygen")) else {
        return;
    };
    let (sandbox, ids) = Sandbox::line(30, 19);
    let folder = sandbox.outside("home");
    let home = folder.display();
    for key in ["host", "user"] {
        let mut generate = Command::new("ssh-keygen");
        Ran::of(
            generate
                .args(["-q", "-t", "ed25519", "-N", "", "-f"])
                .arg(folder.join(key)),
        )
        .expect(0);
    }
    let [port] = free_ports();
    let server_settings = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {home}/host\nAuthorizedKeysFile {home}/user.pub\n\
         PasswordAuthentication no\nKbdInteractiveAuthentication no\nStrictModes no\nPidFile none\n\
         Banner {home}/banner\nSetEnv XDG_CACHE_HOME={home}/remote HOME={home}\n"
    );
    let client_settings = format!(
        "HostName 127.0.0.1\nPort {port}\nIdentityFile {home}/user\nIdentitiesOnly yes\nIdentityAgent none\n\
         UserKnownHostsFile {home}/known\nBatchMode yes\n"
    );
    sandbox.write("../home/sshd_config", server_settings);
    sandbox.write("../home/ssh_config", client_settings);
    sandbox.write("../home/banner", "Authorised use only\n");
    sandbox.write(
        "../home/known",
        format!("[127.0.0.1]:{port} {}", sandbox.read("../home/host.pub")),
    );
    let mut sshd = serve(
        Command::new(sshd)
            .arg("-Df")
            .arg(folder.join("sshd_config")),
    );
    wait_until(|| {
        assert!(
            sshd.child().try_wait().unwrap().is_none(),
            "sshd ended; as root it needs /run/sshd"
        );
        TcpStream::connect(("127.0.0.1", port)).is_ok()
    });

    // Each worker's ssh client writes down its process id, by which the test drops the connection.
    sandbox.script(
        "../connect",
        &format!("exec ssh -F {home}/ssh_config node CLIENT=$$ \"$@\""),
    );
    sandbox.script("../check.sh", &stalling_probe(&sandbox, "$CLIENT"));
    let search = sandbox.begin(
        &ids[0],
        &["--launcher", "../connect", "-j2", VERY_SURE, "../check.sh"],
    );
    let stalled = sandbox.noted_processes("stalled", 2);
    Ran::of(Command::new("sh").args(["-c", "kill -s KILL $0", &stalled[0]])).expect(0);
    search.finish().says("was lost").blames(&ids[19]);
    wait_until(|| !is_alive(&stalled[1]));
}

struct Slurm {
    settings: PathBuf,
    _servers: Vec<Running>,
}

impl Slurm {
    fn start(folder: &Path) -> Option<Self> {
        let (munged, controller, node) =
            (server("munged")?, server("slurmctld")?, server("slurmd")?);
        have("srun").then_some(())?;
        let home = folder.display();
        fs::write(
            folder.join("key"),
            (0..64).map(|_| fastrand::u8(..)).collect::<Vec<_>>(),
        )
        .unwrap();
        fs::set_permissions(folder.join("key"), PermissionsExt::from_mode(0o600)).unwrap();
        let mut munge = Command::new(munged);
        munge.args(["--foreground", "--force"]);
        for (option, file) in [
            ("socket", "munge"),
            ("key-file", "key"),
            ("pid-file", "munge.pid"),
            ("seed-file", "seed"),
        ] {
            munge.arg(format!("--{option}={home}/{file}"));
        }
        let mut servers = vec![serve(&mut munge)];
        wait_until(|| folder.join("munge").exists());

        let (user, host) = (output_of("id", "-un"), output_of("uname", "-n"));
        let host = host.split('.').next().unwrap();
        let [control, one, two] = free_ports();
        let settings = folder.join("slurm.conf");
        let text = format!(
            "ClusterName=test\nSlurmctldHost={host}(127.0.0.1)\nSlurmctldPort={control}\n\
             SlurmUser={user}\nSlurmdUser={user}\nAuthInfo=socket={home}/munge\n\
             CommunicationParameters=NoCtldInAddrAny,NoInAddrAny\n\
             ProctrackType=proctrack/linuxproc\nTaskPlugin=task/none\nMpiDefault=none\n\
             SlurmdParameters=config_overrides\nReturnToService=2\nMailProg=/bin/true\n\
             StateSaveLocation={home}/state\nSlurmdSpoolDir={home}/spool-%n\n\
             SlurmctldPidFile={home}/control.pid\nSlurmdPidFile={home}/%n.pid\n\
             NodeName=one NodeHostname={host} NodeAddr=127.0.0.1 Port={one} CPUs=1\n\
             NodeName=two NodeHostname={host} NodeAddr=127.0.0.1 Port={two} CPUs=1\n\
             PartitionName=all Nodes=one,two Default=YES State=UP\n"
        );
        fs::write(&settings, text).unwrap();
        servers.push(serve(
            Command::new(controller)
                .arg("-D")
                .env("SLURM_CONF", &settings),
        ));
        wait_until(|| TcpStream::connect(("127.0.0.1", control)).is_ok());
        for name in ["one", "two"] {
            servers.push(serve(
                Command::new(&node)
                    .args(["-D", "-N", name])
                    .env("SLURM_CONF", &settings),
            ));
        }
        let slurm = Self {
            settings,
            _servers: servers,
        };
        wait_until(|| slurm.ask("sinfo", &["-h", "-t", "idle", "-o", "%D"]) == "2");
        Some(slurm)
    }

    fn ask(&self, program: &str, arguments: &[&str]) -> String {
        let mut command = Command::new(program);
        Ran::of(command.args(arguments).env("SLURM_CONF", &self.settings))
            .expect(0)
            .stdout
            .trim()
            .into()
    }
}

#[test]
fn a_flaky_culprit_is_found_through_slurm_though_a_job_is_cancelled() {
    let (sandbox, ids) = Sandbox::line(30, 19);
    let Some(slurm) = Slurm::start(&sandbox.outside("home")) else {
        return;
    };
    sandbox.script("../check.sh", &stalling_probe(&sandbox, "$SLURM_JOB_ID"));
    // The third worker finds both nodes taken, and waits in the queue.
    let mut command = sandbox.command(BINARY);
    command.args(["run", "--json", "--seed", "1", "--good", &ids[0], "-j3"]);
    command.args([
        "--launcher",
        "srun -n1 --exact --unbuffered",
        "--on-crash",
        "fail",
        VERY_SURE,
        "../check.sh",
    ]);
    let search = Running::start(command.env("SLURM_CONF", &slurm.settings));
    let stalled = sandbox.noted_processes("stalled", 2);
    slurm.ask("scancel", &[&stalled[0]]);

    let result = search.finish().says("was lost").blames(&ids[19]);
    assert_eq!(result["rates"]["old"]["failures"], 0);
    let logs = sandbox.logs(".log");
    assert!(logs.contains(&"one\n".into()) && logs.contains(&"two\n".into()));
    wait_until(|| slurm.ask("squeue", &["-h"]).is_empty() && !is_alive(&stalled[1]));

    // A driver that is killed leaves neither a running job nor a waiting one.
    sandbox.script("../check.sh", "exec sleep 600");
    let search = Running::start(&mut command);
    wait_until(|| slurm.ask("squeue", &["-h"]).lines().count() == 3);
    search.signal(Signal::KILL).finish();
    wait_until(|| slurm.ask("squeue", &["-h"]).is_empty());
}
