"""Running an engine by itself on the GPU, to see what it answers and how fast."""

from contextlib import ExitStack, closing
from statistics import median
from time import perf_counter

from edgekit.backends.cuda.device import Device
from edgekit.backends.cuda.memory import Arena
from edgekit.backends.cuda.replay import Replay
from edgekit.backends.tensorrt.engine import Engine
from edgekit.backends.tensorrt.library import TensorRt
from edgekit.records import Array

WARM_UP_S = 0.5
"""A Jetson raises its clocks only under load."""
TIMED_S = 0.3


def describe_gpu() -> dict[str, str]:
    """All about it that a plan depends on. Raises `GpuError` where CUDA does not work."""
    with closing(Device()) as device, device.session():
        gpu, version = device.driver.Device(0), device.driver.get_driver_version()
        return {
            "name": device.name,
            "compute_capability": ".".join(map(str, gpu.compute_capability())),
            "multiprocessors": str(gpu.get_attribute(device.driver.device_attribute.MULTIPROCESSOR_COUNT)),
            # Rounded, as a Jetson's differs by a few pages from one boot to the next.
            "memory_gib": str(round(gpu.total_memory() / 2**30)),
            "cuda": f"{version // 1000}.{version % 1000 // 10}",
        }


def try_plan(trt: TensorRt, plan: bytes, inputs: dict[str, Array]) -> tuple[dict[str, Array], float]:
    """Its outputs, and its median time in ms within a CUDA graph, which is how scouting launches it."""
    # The inner session ends first, so that nothing is freed under work still queued.
    with closing(Device()) as device, device.session(), ExitStack() as resources, device.session():
        engine = resources.enter_context(closing(Engine(trt, plan)))
        given = resources.enter_context(closing(Arena.holding(device, inputs)))
        answers = resources.enter_context(closing(Arena(device, list(engine.outputs.values()), mirrored=False)))
        addresses = given.addresses | answers.addresses
        replay = resources.enter_context(
            closing(Replay(device, lambda: engine.enqueue(addresses, device.stream.handle)))
        )

        def median_ms(duration_s: float) -> float:
            times: list[float] = []
            while not times or sum(times) < duration_s:
                started = perf_counter()
                replay()
                device.stream.synchronize()
                times.append(perf_counter() - started)
            return round(1000 * median(times), 3)

        median_ms(WARM_UP_S)
        run_ms = median_ms(TIMED_S)
        return {name: answers.read(name) for name in engine.outputs}, run_ms
