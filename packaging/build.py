#!/usr/bin/env python3
"""Builds this machine's packages into dist/, then installs each elsewhere and tries it.

Needs Python 3.9, git and cargo. Publishes nothing.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
WORK = PROJECT / "target" / "packaging"
DIST = PROJECT / "dist"
# maturin puts the contents of a folder with this name into the wheel.
WHEEL_DATA = PROJECT / "git_culprit.data"
WINDOWS = sys.platform == "win32"
PROGRAM = "git-culprit.exe" if WINDOWS else "git-culprit"
COMPLETIONS = {
    "bash": "git-culprit.bash",
    "zsh": "_git-culprit",
    "fish": "git-culprit.fish",
    "powershell": "git-culprit.ps1",
}


def run(
    *words: str | Path, folder: Path = PROJECT, env: dict[str, str] | None = None
) -> bytes:
    """Runs a command that must succeed, and returns its standard output."""
    print("+", *words, flush=True)
    done = subprocess.run(
        words, cwd=folder, env=env, stdout=subprocess.PIPE, check=False
    )
    if done.returncode != 0:
        sys.stdout.buffer.write(done.stdout)
        sys.exit(f"{words[0]} ended with status {done.returncode}")
    return done.stdout


def python_environment(folder: Path) -> Path:
    """Makes a virtual environment, and returns the folder of its programs."""
    programs = folder / ("Scripts" if WINDOWS else "bin")
    if not programs.exists():
        venv.create(folder, with_pip=True)
    return programs


class Packages:
    def __init__(self, profile: str) -> None:
        metadata = run("cargo", "metadata", "--no-deps", "--format-version=1")
        self.version: str = json.loads(metadata)["packages"][0]["version"]
        self.target = run("rustc", "--print=host-tuple").decode().strip()
        self.options = [f"--profile={profile}", f"--target={self.target}"]
        self.name = f"git-culprit-{self.version}-{self.target}"
        # Every build below shares these, so the dependencies are compiled once.
        os.environ["CARGO_TARGET_DIR"] = str(WORK)
        os.environ["LIBZ_SYS_STATIC"] = os.environ["LIBGIT2_NO_PKG_CONFIG"] = "1"
        if sys.platform != "darwin":
            os.environ["RUSTFLAGS"] = "-C target-feature=+crt-static"

    def build_wheel(self, out: Path) -> Path:
        tools = python_environment(WORK / "python")
        if not shutil.which("maturin", path=tools):
            run(tools / "pip", "install", "--quiet", "maturin>=1.9,<2")
        options = [*self.options, f"--out={out}"]
        if sys.platform == "linux":
            # A static program needs nothing of the system's C library.
            options += ["--compatibility=manylinux2014", "--auditwheel=skip"]
        run(tools / "maturin", "build", *options)
        return next(out.glob("*.whl"))

    def build_binaries(self, scratch: Path) -> tuple[Path, Path]:
        """Returns the archive and the wheel, which hold the same program."""
        folder = scratch / self.name
        (folder / "completions").mkdir(parents=True)
        program = folder / PROGRAM
        with zipfile.ZipFile(self.build_wheel(scratch)) as wheel:
            member = next(name for name in wheel.namelist() if name.endswith(PROGRAM))
            program.write_bytes(wheel.read(member))
        program.chmod(0o755)
        if sys.platform == "linux" and b"INTERP" in run("readelf", "-l", program):
            sys.exit("the program is not static")

        manual = folder / "git-culprit.1"
        manual.write_bytes(run(program, "man"))
        for shell, name in COMPLETIONS.items():
            script = run(program, "completions", shell)
            (folder / "completions" / name).write_bytes(script)
        for name in ["README.md", "LICENSE-APACHE", "LICENSE-MIT"]:
            shutil.copy(PROJECT / name, folder)
        kind = "zip" if WINDOWS else "gztar"
        archive = shutil.make_archive(str(DIST / self.name), kind, scratch, self.name)

        # `git culprit --help` opens the manual page, so the wheel is packed again with it.
        manuals = WHEEL_DATA / "data" / "share" / "man" / "man1"
        manuals.mkdir(parents=True, exist_ok=True)
        try:
            shutil.copy(manual, manuals)
            return Path(archive), self.build_wheel(DIST)
        finally:
            shutil.rmtree(WHEEL_DATA)

    def build_crate(self) -> Path:
        run("cargo", "package", "--locked", "--no-verify", "--allow-dirty")
        crate = WORK / "package" / f"git-culprit-{self.version}.crate"
        return Path(shutil.copy(crate, DIST))

    def cargo_install(self, root: Path, *source: str | Path) -> Path:
        options = [*self.options, "--locked", f"--root={root}"]
        run("cargo", "install", *options, *source, folder=root.parent)
        return root / "bin"


def try_installed(programs: Path, scratch: Path) -> None:
    """Runs the demo and a search through git, with the program that is in `programs`."""
    if not (programs / PROGRAM).is_file():
        sys.exit(f"nothing was installed in {programs}")
    home = Path(tempfile.mkdtemp(dir=scratch))
    project = home / "project"
    project.mkdir()
    env = {
        **os.environ,
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "XDG_CACHE_HOME": str(home / "cache"),
        "GIT_CONFIG_GLOBAL": str(home / "gitconfig"),
        "GITHUB_ACTIONS": "",
    }

    def git(*words: str) -> bytes:
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        return run("git", *identity, *words, folder=project, env=env)

    if json.loads(git("culprit", "demo", "--json", "--seed=1"))["verdict"] != "found":
        sys.exit("the demo found nothing")
    git("init", "--quiet")
    for number in range(8):
        (project / "check.py").write_text(f"raise SystemExit({number} >= 5)\n")
        git("add", ".")
        git("commit", "--quiet", f"--message=Commit {number}")
    search = ["run", "--json", "--seed=1", "--good=HEAD~7", "--"]
    result = json.loads(git("culprit", *search, sys.executable, "check.py"))
    if result["culprit"]["subject"] != "Commit 5":
        sys.exit(f"the search blamed {result['culprit']['subject']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--profile", default="release", help="cargo's profile; dev is quick"
    )
    parser.add_argument(
        "--binaries-only",
        action="store_true",
        help="leave out the crate and `cargo install --git`, which each compile again",
    )
    arguments = parser.parse_args()
    packages = Packages(arguments.profile)
    shutil.rmtree(DIST, ignore_errors=True)
    DIST.mkdir()

    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        archive, wheel = packages.build_binaries(scratch)
        shutil.unpack_archive(archive, scratch / "archive")
        try_installed(scratch / "archive" / packages.name, scratch)

        programs = python_environment(scratch / "wheel")
        run(programs / "pip", "install", "--quiet", "--no-index", wheel)
        try_installed(programs, scratch)

        if not arguments.binaries_only:
            shutil.unpack_archive(packages.build_crate(), scratch, "gztar")
            sources = {
                "crate": f"--path={scratch / f'git-culprit-{packages.version}'}",
                "git": f"--git={PROJECT.as_uri()}",
            }
            for name, source in sources.items():
                try_installed(packages.cargo_install(scratch / name, source), scratch)

    sums = "".join(
        f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n"
        for file in sorted(DIST.iterdir())
    )
    (DIST / "SHA256SUMS").write_bytes(sums.encode())
    print(f"Built and tried, in {DIST}:\n{sums}", end="")


if __name__ == "__main__":
    main()
