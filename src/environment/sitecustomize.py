"""Makes Python import the project from the checkout. Python imports this at its start.

`packages`, beside this file, has a line of NAME, LAYOUT and PROJECT for each of the project's
packages, and was written when the commit was checked out. `strays` gets the files of the user's
tree that were imported all the same.
"""

from __future__ import annotations

import atexit
import os
import sys
from importlib import import_module
from importlib.machinery import PathFinder

HERE = os.path.dirname(__file__)
USER = os.environ.get("CULPRIT_REPO", HERE)
CHECKOUT = os.environ.get("CULPRIT_WORKTREE", HERE)


def is_in(path: str, folder: str) -> bool:
    """Windows takes either separator, and either case."""
    path, folder = (os.path.normcase(os.path.join(it, "")) for it in (path, folder))
    return path.startswith(folder)


def is_installed(path: str) -> bool:
    return "site-packages" in path or "dist-packages" in path


def in_users_sources(path: object) -> str | None:
    """The path from the top of the user's tree, unless it is outside or in an environment."""
    if not isinstance(path, str) or not os.path.isabs(path) or is_installed(path):
        return None
    real = os.path.realpath(path)
    if not is_in(real, USER) or is_in(real, CHECKOUT) or is_in(path, HERE):
        return None
    python = os.path.realpath(sys.base_prefix)
    if is_in(python, USER) and is_in(real, python):
        return None
    return os.path.relpath(real, USER)


def moved(path: str) -> str:
    inside = in_users_sources(path)
    return path if inside is None else os.path.normpath(os.path.join(CHECKOUT, inside))


def move_editable_installs() -> None:
    """They are entries of `sys.path`, or finders with a table of the places of modules."""
    sys.path[:] = map(moved, sys.path)
    for finder in sys.meta_path:
        home = getattr(finder, "__module__", "")
        if "editable" not in home:
            continue
        for holder in (finder, sys.modules.get(home)):
            for name, value in list(getattr(holder, "__dict__", {}).items()):
                if name.startswith("__"):
                    continue
                if isinstance(value, str):
                    setattr(holder, name, moved(value))
                elif isinstance(value, dict):
                    for key, place in value.items():
                        if isinstance(place, (list, set)):
                            value[key] = type(place)(map(moved, place))
                        else:
                            value[key] = moved(place)


def file_of(name: str, folders: list[str]) -> str | None:
    """The module's file, or for a package without `__init__.py` any file of it.

    A folder with no more than the last commit's bytecode is no package.
    """
    spec = PathFinder.find_spec(name, folders)
    if not spec or spec.origin:
        return spec.origin if spec else None
    for place in spec.submodule_search_locations or []:
        for folder, _, files in os.walk(place):
            for file in files:
                if file.endswith(".py"):
                    return os.path.join(folder, file)
    return None


def has_editable_installs() -> bool:
    """One may lead to a tree of links that the install made, and that no checkout has."""
    sites = [
        folder for folder in sys.path if is_installed(folder) and os.path.isdir(folder)
    ]
    return any(
        name.startswith("__editable__") for site in sites for name in os.listdir(site)
    )


def find_packages_in_checkout() -> None:
    """Passes over an installed copy, and follows a package that this commit has elsewhere."""
    listing = os.path.join(HERE, "packages")
    with open(listing, encoding="utf-8") as lines:
        packages = [line.rstrip("\n").split("\t", 2) for line in lines]
    for name, layout, project in packages:
        folders = [
            os.path.normpath(os.path.join(CHECKOUT, project, folder))
            for folder in (layout, "src", "lib", "")
        ]
        found = next((it for it in folders if file_of(name, [it])), None)
        origin = file_of(name, sys.path)
        if origin and is_installed(origin) and os.path.isfile(origin):
            # The build or the probe may have installed this very commit.
            if os.path.getmtime(origin) >= os.path.getmtime(listing):
                continue
            if found:
                sys.path.insert(0, found)
            elif os.path.basename(origin) in ("__init__.py", f"{name}.py"):
                sys.modules.setdefault(name, None)  # type: ignore[arg-type]
        elif found and not origin and (found != folders[0] or has_editable_installs()):
            sys.path.append(found)


def note_strays() -> None:
    strays = []
    for name, module in list(sys.modules.items()):
        # Today's tests may be run against each commit on purpose.
        if "." in name or name.startswith("__") or "test" in name:
            continue
        # A lazy module would load itself if it were asked in the usual way.
        if type(module) is type(sys):
            stray = in_users_sources(vars(module).get("__file__"))
            strays += [os.fsencode(stray) + b"\n"] if stray else []
    if strays and os.path.isdir(HERE):
        with open(os.path.join(HERE, "strays"), "ab") as notes:
            notes.writelines(strays)


def import_hidden_namesake() -> None:
    sys.path[:] = [folder for folder in sys.path if folder != HERE]
    this = sys.modules.pop("sitecustomize")
    try:
        import_module("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = this


move_editable_installs()
find_packages_in_checkout()
atexit.register(note_strays)
import_hidden_namesake()
