"""Makes a virtual environment, in the folder that is named, on top of the Python that runs this.

It has all that Python's packages and programs, and what is installed into it stays in it.
"""

import os
import shlex
import site
import sys
import sysconfig
import venv
from pathlib import Path

layer = Path(sys.argv[1])
venv.EnvBuilder(symlinks=os.name != "nt").create(str(layer))

users = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
lines = [
    f"import site; site.addsitedir({it!a})\n" for it in users + site.getsitepackages()
]
for folder in layer.glob("**/site-packages"):
    # The name puts these after what is installed in the layer itself.
    (folder / "~base.pth").write_text("".join(lines))

# A script names its Python in its first lines, so each gets a stand-in that names the layer's.
home = os.path.dirname(sys.executable)
for place in (
    os.path.join(site.getuserbase(), "bin"),
    sysconfig.get_path("scripts"),
    home,
):
    for script in Path(place).glob("*"):
        stand_in = layer / "bin" / script.name
        if (
            script.is_file()
            and os.access(script, os.R_OK | os.X_OK)
            and not stand_in.exists()
        ):
            with script.open("rb") as file:
                start = file.read(512)
            if start.startswith(b"#!") and os.fsencode(f"{home}/python") in start:
                words = " ".join(
                    shlex.quote(str(it)) for it in (layer / "bin/python", script)
                )
                stand_in.write_bytes(os.fsencode(f'#!/bin/sh\nexec {words} "$@"\n'))
                stand_in.chmod(0o755)
