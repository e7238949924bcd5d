"""Run as a script beside NVIDIA's bindings: prints each of their names, with its signatures, as JSON."""

import inspect
import json
import re

import tensorrt_bindings as trt


def describe(owner, prefix):
    for name in dir(owner):
        if name.startswith("_") and name != "__init__":
            continue
        member = getattr(owner, name)
        if isinstance(member, property):
            yield prefix + name, ["settable" if member.fset else "readable"]
        else:
            lines = (member.__doc__ or "").splitlines() if callable(member) else []
            yield prefix + name, [line for line in lines if re.match(rf"(\d+\. )?{name}\(self.*->", line)]
        # An enum's members are also attributes of each other, and no deeper name is needed.
        if inspect.isclass(member) and prefix.count(".") < 2:
            yield from describe(member, f"{prefix}{name}.")


print(json.dumps({"version": trt.__version__, "names": dict(describe(trt, ""))}))
