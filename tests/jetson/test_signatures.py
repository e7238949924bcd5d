"""The fake TensorRT, on which the other tests run edgekit's calls, against the bindings that NVIDIA publishes."""

import enum
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import fake_tensorrt
import pytest
from tools import require_tool

BINDINGS = Path(sys.prefix, "tensorrt-bindings")
# The bindings need only these symbols to load, which spares gigabytes of libraries.
SYMBOLS = """createInferBuilder_INTERNAL createInferRefitter_INTERNAL createInferRuntime_INTERNAL getPluginRegistry
createNvOnnxParserRefitter_INTERNAL createNvOnnxParser_INTERNAL getBuilderPluginRegistry getNvOnnxParserVersion
initLibNvInferPlugins"""
SAME_TYPE = {"buffer": "bytes", "Buffer": "bytes", "SupportsInt": "int"}


@pytest.fixture(scope="module", params=["10.3", "11"])
def real(request, tmp_path_factory):
    """Every name in that version's bindings, with its signatures."""
    version, empty_libraries = request.param, tmp_path_factory.mktemp("libraries")
    require_tool((BINDINGS / version).is_dir(), f"{BINDINGS / version} (see docs/jetson.md)")
    require_tool(bool(shutil.which("cc")), "a C compiler")
    source = "".join(f"void *{name}(void) {{ return 0; }}\n" for name in SYMBOLS.split())
    for library in ("nvinfer", "nvonnxparser", "nvinfer_plugin"):
        path = empty_libraries / f"lib{library}.so.{version[:2]}"
        subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", path], input=source, text=True, check=True)
    environment = os.environ | {"LD_LIBRARY_PATH": str(empty_libraries), "PYTHONPATH": str(BINDINGS / version)}
    script = Path(__file__).with_name("list_bindings.py")
    listing = json.loads(subprocess.check_output([sys.executable, script], env=environment))
    assert listing["version"].startswith(f"{version}.")
    return listing["names"]


def faked(owner=fake_tensorrt, prefix=""):
    members = owner.__members__ if isinstance(owner, enum.EnumMeta) else vars(owner)
    for name, member in members.items():
        imported = not prefix and getattr(member, "__module__", None) != "fake_tensorrt"
        if not imported and (name == "__init__" or not name.startswith("_")):
            yield prefix + name, member
            if inspect.isclass(member):
                yield from faked(member, f"{prefix}{name}.")


def type_name(text):
    name = text.split(" | ")[0].rpartition(".")[2]
    return SAME_TYPE.get(name, name)


def accepts(signature, method):
    """Whether the method's parameters are the signature's first ones, and the rest have defaults."""
    listed, result = re.fullmatch(r"[^(]+\((.*)\) -> (.+)", signature).groups()
    theirs = re.findall(r", (\w+): ([^,=]+?)( = [^,]+)?(?=,|$)", listed)
    ours = {name: getattr(kind, "__name__", "None") for name, kind in method.__annotations__.items()}
    returned = ours.pop("return", type_name(result))
    return (
        list(ours.items()) == [(name, type_name(kind)) for name, kind, _ in theirs[: len(ours)]]
        and all(default for *_, default in theirs[len(ours) :])
        and returned == type_name(result)
    )


def test_every_name_exists(real):
    names = {name for name, _ in faked()}
    assert {"nptype", "ILogger.Severity.ERROR", "MemoryPoolType.WORKSPACE", "Builder.create_network"} <= names
    assert names - set(real) == set()
    assert real["IBuilderConfig.progress_monitor"] == ["settable"]


def test_every_method_has_a_real_signature(real):
    methods = {name: member for name, member in faked() if "." in name and inspect.isfunction(member)}
    assert len(methods) > 20
    wrong = {name: real[name] for name, each in methods.items() if not any(accepts(line, each) for line in real[name])}
    assert wrong == {}


def test_a_wrong_signature_is_noticed(real):
    def too_few(self, name: str) -> bool: ...

    def wrong_type(self, name: str, memory: bytes) -> bool: ...

    (signature,) = real["IExecutionContext.set_tensor_address"]
    assert not accepts(signature, too_few)
    assert not accepts(signature, wrong_type)
