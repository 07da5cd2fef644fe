"""A registry for pip, npm and Cargo on the loopback address, with packages that it makes itself.

The argument is a JSON file: {name: [{"version": ..., "day": ..., "needs": {name: range}}]}.
Each package holds only its version. The server prints its port. While a file `down` lies beside
the JSON file, every path that holds that file's text is answered with 503.
"""

import base64
import gzip
import hashlib
import io
import json
import sys
import tarfile
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PACKAGES = json.loads(Path(sys.argv[1]).read_text())
DOWN = Path(sys.argv[1]).with_name("down")


def tarball(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for path, text in files.items():
            info = tarfile.TarInfo(path)
            info.size = len(text)
            archive.addfile(info, io.BytesIO(text.encode()))
    return gzip.compress(data.getvalue(), mtime=0)


def wheel(name, release):
    version = release["version"]
    needs = "".join(
        f"Requires-Dist: {need}{wanted}\n" for need, wanted in release["needs"].items()
    )
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}.py": f"VERSION = {version!r}\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(
        f"{path},,\n" for path in [*files, f"{info}/RECORD"]
    )
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for path, text in files.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return data.getvalue()


def node_manifest(name, release):
    return {
        "name": name,
        "version": release["version"],
        "dependencies": release["needs"],
    }


def node_package(name, release):
    return tarball({"package/package.json": json.dumps(node_manifest(name, release))})


def crate(name, release):
    version = release["version"]
    needs = "".join(
        f'{need} = "{wanted}"\n' for need, wanted in release["needs"].items()
    )
    manifest = (
        f'[package]\nname = "{name}"\nversion = "{version}"\n[dependencies]\n{needs}'
    )
    return tarball(
        {f"{name}-{version}/Cargo.toml": manifest, f"{name}-{version}/src/lib.rs": ""}
    )


def python_page(_, name):
    files = [
        {
            "filename": f"{name}-{release['version']}-py3-none-any.whl",
            "url": f"/wheel/{name}/{release['version']}/{name}-{release['version']}-py3-none-any.whl",
            "hashes": {"sha256": hashlib.sha256(wheel(name, release)).hexdigest()},
            "upload-time": f"{release['day']}T12:00:00Z",
        }
        for release in PACKAGES[name]
    ]
    return json.dumps({"meta": {"api-version": "1.1"}, "name": name, "files": files})


def node_page(base, name):
    versions = {}
    for release in PACKAGES[name]:
        digest = base64.b64encode(
            hashlib.sha512(node_package(name, release)).digest()
        ).decode()
        dist = {
            "tarball": f"{base}/tgz/{name}/{release['version']}/p.tgz",
            "integrity": f"sha512-{digest}",
        }
        versions[release["version"]] = {**node_manifest(name, release), "dist": dist}
    times = {
        release["version"]: f"{release['day']}T12:00:00Z" for release in PACKAGES[name]
    }
    latest = {"latest": PACKAGES[name][-1]["version"]}
    return json.dumps(
        {"name": name, "versions": versions, "time": times, "dist-tags": latest}
    )


def cargo_page(base, name):
    if name == "config.json":
        return json.dumps({"dl": base + "/crate/{crate}/{version}/p.crate"})
    plain = {
        "features": [],
        "optional": False,
        "default_features": True,
        "kind": "normal",
    }
    lines = [
        {
            "name": name,
            "vers": release["version"],
            "deps": [
                {"name": need, "req": wanted, **plain}
                for need, wanted in release["needs"].items()
            ],
            "cksum": hashlib.sha256(crate(name, release)).hexdigest(),
            "features": {},
        }
        for release in PACKAGES[name]
    ]
    return "\n".join(map(json.dumps, lines))


PAGES = {"simple": python_page, "npm": node_page, "cargo": cargo_page}
FILES = {"wheel": wheel, "tgz": node_package, "crate": crate}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        kind, *rest = self.path.strip("/").split("/")
        if DOWN.exists() and DOWN.read_text() in self.path:
            return self.send_error(503)
        try:
            if kind in PAGES:
                body = PAGES[kind](f"http://{self.headers['Host']}", rest[-1]).encode()
            else:
                releases = {
                    release["version"]: release for release in PACKAGES[rest[0]]
                }
                body = FILES[kind](rest[0], releases[rest[1]])
        except (KeyError, IndexError):
            return self.send_error(404)
        self.send_response(200)
        is_python = kind == "simple"
        self.send_header(
            "Content-Type",
            "application/vnd.pypi.simple.v1+json" if is_python else "application/json",
        )
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "max-age=600")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


server = Server(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
