"""What can be checked of an example that is not run."""

import ast
import inspect
import re
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from shutil import which

import click
import msgspec
from doc_pages import REPOSITORY, read

from edgekit.bundle import Bundle
from edgekit.cli import main
from edgekit.geo.live import is_feed
from edgekit.runtime.mqtt_broker import parse_broker
from edgekit.runtime.options import is_camera
from edgekit.sources.live.spec import parse_camera

_NOT_OURS = {"cd", "export", "git", "jq", "pipx", "pytest", "source"}


def subcommand(words):
    """The click command that `edgekit` and these words call, and the words that are left for it."""
    command = main
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        _, command, words = command.resolve_command(click.Context(command), words)
    return command, words


def check_command(words):
    """Parses the options, and the addresses in them. Nothing is opened or connected to."""
    command, rest = subcommand(words)
    given = command.make_context(command.name, list(rest)).params
    if given.get("model"):
        Bundle.open(given["model"])
    for camera in filter(is_camera, given.get("sources", ())):
        parse_camera(camera)
        assert given["gps"] is None or is_feed(given["gps"])
    if given.get("mqtt"):
        parse_broker(given["mqtt"])


def check_other_program(program, *words):
    """Checks the part of its command that is this project's."""
    if program == "make":
        assert all(f"\n{word}:" in read("Makefile") for word in words if "=" not in word), "no such target"
    elif program == "pip":
        project = msgspec.toml.decode(read("pyproject.toml"))["project"]
        for name, extras in re.findall(r"(\S+)\[(\S+)\]", " ".join(words)):
            assert name in (".", project["name"])
            assert set(extras.split(",")) <= set(project["optional-dependencies"])
    elif program == "python" or "/" in program:
        script, *words = words if program == "python" else (program, *words)
        if script != "-m":
            assert (REPOSITORY / script).is_file(), "no such script"
            assert all(word in read(script) for word in words if word.startswith("--")), "no such option"
    elif program == "labelme":
        assert any(Path(words[0]).glob("*.json")), "nothing to correct"
    elif program == "sqlite3":
        with closing(sqlite3.connect(words[0])) as sql:
            assert sql.execute(words[1]).fetchall()
    elif program == "ogr2ogr":
        if which(program):
            subprocess.run([program, *words], check=True)
    else:
        assert program in _NOT_OURS, "say in tests/doc_checks.py how this program's commands are checked"


def check_python(code, known):
    """Runs the imports, and fits each call of what they bring, or of its methods, to the real signature."""
    tree, known = ast.parse(code), dict(known)
    imports = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    exec(compile(ast.Module(imports, []), "imports", "exec"), known)

    def meaning(node):
        """An instance stands as its class, and None is anything that cannot be told without running."""
        match node:
            case ast.Name(name):
                return known.get(name)
            case ast.Attribute(owner, name) if inspect.ismodule(meaning(owner)):
                return getattr(meaning(owner), name)
            case ast.Call(called) if made := meaning(called):
                made = made if inspect.isclass(made) else getattr(made, "__annotations__", {}).get("return")
                return made if inspect.isclass(made) else None
        return None

    for node in ast.walk(tree):
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.withitem(value, ast.Name(name)):
                known[name] = meaning(value)
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        called, arguments = meaning(call.func), call.args
        if isinstance(call.func, ast.Attribute) and inspect.isclass(owner := meaning(call.func.value)):
            called = getattr(owner, call.func.attr)
            arguments = [owner, *arguments] if inspect.isfunction(called) else arguments
        if getattr(called, "__module__", "").startswith("edgekit"):
            inspect.signature(called).bind(*arguments, **{each.arg: each for each in call.keywords})
