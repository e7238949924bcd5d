"""The GPU path against PyTorch and Ultralytics, on one GPU in one run. Exits with 1 unless every goal is met.

Needs the `gpu` and `train` extras, and Ultralytics. See docs/cuda.md.
"""

import sys
import tempfile
from contextlib import ExitStack, closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from time import perf_counter

import click
import numpy as np
import torch
from gpu_peers import TorchSteps, TorchXplnetSteps, as_graph, ultralytics_masks

from edgekit.backends.cuda.backend import CudaBackend
from edgekit.backends.cuda.device import Device
from edgekit.backends.cuda.frames import FrameBuffer
from edgekit.backends.cuda.memory import Arena
from edgekit.backends.cuda.replay import Replay
from edgekit.backends.cuda.source import kernel_source, xplnet_source
from edgekit.backends.cuda.stages import AssessorStage, load_executor
from edgekit.backends.cuda.xplnet import XplnetStage
from edgekit.backends.onnx_runtime import cpu_backend
from edgekit.backends.selection import open_backend
from edgekit.backends.tensorrt.graphs import whole_request, xplnet_cut
from edgekit.bundle import Bundle
from edgekit.graphs.cut import find_cut
from edgekit.graphs.weights import float_graph
from edgekit.runtime.pipeline import Examiner
from edgekit.scenes.field import render_field
from edgekit.scenes.rover import RoverPass
from edgekit.vision.crops import organ_window

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "gpu"))
from torch_executors import TorchExecutors
from toy_bundles import xplnet_bundle

DEVICE = "cuda"
LEAVES = 16
STEPS_GOALS = {LEAVES: 2, 256: 5}
WHOLE_GOAL, FRAME_GOAL = 1, 3
H100_FRAME_MS = 2


def time_ms(launch, repeats=20, rounds=15):
    """The median round, after as many to warm up. Launches within a round queue up, so the GPU sets the pace."""
    times = []
    for _ in range(2 * rounds):
        started = perf_counter()
        for _ in range(repeats):
            launch()
        torch.cuda.synchronize()
        times.append((perf_counter() - started) / repeats)
    return 1000 * median(times[rounds:])


def report(what, ours_ms, peer_ms, goal):
    met = peer_ms >= goal * ours_ms
    click.echo(f"| {what} | {ours_ms:.3f} | {peer_ms:.3f} | {peer_ms / ours_ms:.2f}x | {goal}x | {met} |")
    return met


def crowded_frame(bundle):
    """The frame of a rendered pass that comes nearest to LEAVES leaves, and their boxes."""
    drive = RoverPass(render_field())
    with closing(Examiner(bundle.manifest, cpu_backend(bundle))) as examiner:
        frames = [(image, examiner.examine(image).organs) for image in map(drive.image, range(0, len(drive), 10))]
    image, organs = min(frames, key=lambda frame: abs(len(frame[1]) - LEAVES))
    return image, [organ.box_xyxy for organ in organs]


def graph_ms(device, *steps):
    with closing(Replay(device, lambda: [step() for step in steps])) as replay:
        if not replay.is_graph:
            raise click.ClickException("the comparison needs CUDA graphs")
        return time_ms(replay)


@contextmanager
def assessed(bundle, executors, image, boxes, leaves):
    """An assessor that has run on so many leaves, its windows and results, and the resources that close with it."""
    spec, cut = bundle.manifest.assessor, find_cut(float_graph(bundle.graph("assessor", "float")))
    if cut is None:
        raise click.ClickException(f"the kernels lack {bundle.name}'s first layer")
    windows = [organ_window(boxes[leaf % len(boxes)], *image.shape[1::-1], spec.size_px) for leaf in range(leaves)]
    with closing(Device()) as device, device.session(), ExitStack() as resources, device.session():
        device.compile(kernel_source(spec, cut))
        frame = resources.enter_context(closing(FrameBuffer(device)))
        frame.fill(image)
        stage = AssessorStage(device, executors, resources, spec, cut, leaves)
        results = stage.run(frame, windows)
        stage.place(frame, windows)
        yield stage, windows, results, resources


def our_ms(stage, executors, resources):
    """The kernels alone; with the network; and the whole network alone, from ready crops, with no explanation."""
    device, request = stage.device, whole_request(stage.request.network, stage.batch, stage.size_wh)
    whole = load_executor(executors, resources, request, {})
    tensors = resources.enter_context(closing(Arena(device, [request.input, *whole.outputs.values()], mirrored=False)))
    return (
        graph_ms(device, stage.enqueue_input, stage.enqueue_results),
        graph_ms(device, stage.enqueue_input, stage.enqueue_network, stage.enqueue_results),
        graph_ms(device, lambda: whole.enqueue(tensors.addresses, device.stream.handle)),
    )


def compare(name, times, explanations, steps, inputs):
    (steps_ms, fused_ms, classifier_ms), leaves = times, len(explanations)
    steps = steps.to(DEVICE, memory_format=torch.channels_last)
    given = [torch.from_numpy(each).to(DEVICE) for each in inputs]
    difference = np.abs(steps(*given)[0].cpu().numpy().astype(int) - explanations).mean()
    click.echo(f"{name}: PyTorch's explanations differ by {difference:.2f} of 255 on average", err=True)
    ways = steps, torch.compile(steps, mode="max-autotune-no-cudagraphs", dynamic=False)
    torch_ms = min(time_ms(as_graph(way, *given)) for way in ways)
    yield report(f"{name}, {leaves} leaves: crop, first layer, explanation", steps_ms, torch_ms, STEPS_GOALS[leaves])
    yield report(f"{name}, {leaves} leaves: explained, against unexplained", fused_ms, classifier_ms, WHOLE_GOAL)


def compare_assessor(bundle, image, boxes, leaves):
    executors = TorchExecutors(bundle, compiled=True)
    with assessed(bundle, executors, image, boxes, leaves) as (stage, windows, results, resources):
        inputs = image, np.array(windows, np.float32), *map(stage.read, ("organ", "lesion", "classes"))
        times = our_ms(stage, executors, resources)
    return compare(bundle.name, times, results["explanations"], TorchSteps(bundle.manifest.assessor, stage.cut), inputs)


def compare_xplnet(bundle, image, boxes, leaves):
    """Both sides start from the assessor's crops and masks."""
    spec, cut, executors = bundle.manifest.xplnet, xplnet_cut(bundle), TorchExecutors(bundle, compiled=True)
    if cut is None:
        raise click.ClickException(f"{bundle.name} has no xPLNet whose first layer the kernels compute")
    with assessed(bundle, TorchExecutors(bundle), image, boxes, leaves) as (assessor, _, results, resources):
        assessor.device.compile(xplnet_source(spec, cut, bundle.manifest.assessor.size_px))
        stage = XplnetStage(assessor, executors, resources, spec, cut, len(bundle.manifest.classes))
        explanations, times = stage.run(leaves)["explanations"], our_ms(stage, executors, resources)
    return compare("xPLNet", times, explanations, TorchXplnetSteps(spec, cut), (results["crops"], results["masks"]))


def compare_frame(bundle, image, tensorrt, yolo):
    if tensorrt:
        backend = open_backend(bundle, "tensorrt", "auto")
    else:
        backend = CudaBackend(bundle, TorchExecutors(bundle, compiled=True))
    with closing(Examiner(bundle.manifest, backend)) as examiner:
        leaves = len(examiner.examine(image).organs)
        ours_ms = time_ms(lambda: examiner.examine(image), repeats=1, rounds=200)
    predict = ultralytics_masks(yolo, leaves, DEVICE)
    what = f"1080p frame of {leaves} leaves on {backend.description['backend']}, against Ultralytics"
    yield report(what, ours_ms, time_ms(lambda: predict(image), repeats=1, rounds=200), FRAME_GOAL)
    if "H100" in torch.cuda.get_device_name():
        yield report("The same, against the limit for an H100", ours_ms, H100_FRAME_MS, 1)


@click.command(help=__doc__)
@click.argument("model", default="leaf")
@click.option("--tensorrt", is_flag=True, help="Run the frame's networks on TensorRT instead of PyTorch.")
@click.option("--yolo", default="yolo26n-seg.yaml", help="Ultralytics weights; by default untrained, so none download.")
@click.option("--xplnet", help="A bundle of the xplnet preset; by default the paper's network in random weights.")
def main(model, tensorrt, yolo, xplnet):
    if not torch.cuda.is_available():
        raise click.ClickException("PyTorch sees no NVIDIA GPU")
    if missing := [name for name in ("pycuda", "ultralytics") if not find_spec(name)]:
        raise click.ClickException(f'{" and ".join(missing)} not found. Run: pip install ".[gpu,train]" ultralytics')
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    torch.compiler.config.recompile_limit = 64  # past it, a peer would quietly run uncompiled
    bundle = Bundle.open(model)
    image, boxes = crowded_frame(bundle)
    with tempfile.TemporaryDirectory() as folder:
        paper = Bundle.open(xplnet) if xplnet else xplnet_bundle(Path(folder, "xplnet.edgekit"))
    click.echo(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    click.echo("| | edgekit, ms | Peer, ms | Speed-up | Goal | Met |\n|---|---|---|---|---|---|")
    met = []
    for leaves in STEPS_GOALS:
        met += compare_xplnet(paper, image, boxes, leaves)
        met += compare_assessor(bundle, image, boxes, leaves)
    met += compare_frame(bundle, image, tensorrt, yolo)
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
