"""From a PyTorch network to the ONNX graph that a bundle stores."""

import logging
import warnings
from dataclasses import dataclass

import onnx
import torch
from onnxscript import optimizer
from torch import Tensor, nn

from edgekit.backends.host import HostNetwork
from edgekit.backends.onnx_runtime import float_network
from edgekit.errors import ExportError
from edgekit.graphs.editing import INPUT
from edgekit.graphs.first_layer import first_layer
from edgekit.graphs.weights import float_graph, store_in_half
from edgekit.manifest import EXPLAINED, Network
from edgekit.training.paper_networks import Xplnet
from edgekit.training.recipe import XplnetPreset
from edgekit.training.runs import Net, Run
from edgekit.training.validation import as_host_network

OPSET = 19
"""The first that allows FP16 quantization scales, which strongly typed TensorRT networks need."""
_IR_VERSION = 9


@dataclass(frozen=True)
class Traced:
    module: Net
    stored: bytes
    model: onnx.ModelProto
    """From `float_graph`."""
    float_network: HostNetwork
    pytorch_network: HostNetwork
    """The yardstick for every graph."""


def trace(run: Run, network: Network) -> Traced:
    module, preset = run.best(network), run.plan.recipe.preset
    # xPLNet's dense layers take one size only.
    stored = to_stored_graph(module, (preset.size_px,) * 2 if isinstance(preset, XplnetPreset) else (64, 96))
    model = float_graph(stored)
    yardstick = _WithFeatures(module, len(first_layer(model).kernel)) if network in EXPLAINED else module
    return Traced(module, stored, model, float_network(stored, network), as_host_network(yardstick))


def to_stored_graph(module: Net, size_hw: tuple[int, int]) -> bytes:
    example = torch.zeros(1, *size_hw, 3, dtype=torch.uint8)
    for name in ("torch.onnx", "onnxscript"):
        logging.getLogger(name).setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)
            # Unoptimised, because the optimiser would fold away the batch norms that fine-tuning needs.
            program = torch.onnx.export(
                module.eval(),
                (example,),
                input_names=[INPUT],
                output_names=list(module.outputs),
                opset_version=OPSET,
                optimize=False,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise ExportError(f"the {type(module).__name__.lower()} cannot be written as ONNX: {error}") from error
    assert program is not None
    optimizer.inline(program.model)
    optimizer.fold_constants(program.model)
    optimizer.remove_unused_nodes(program.model)
    model = store_in_half(_for_any_size(_without_notes(program.model_proto)))
    onnx.checker.check_model(model)
    return model.SerializeToString()


def _without_notes(model: onnx.ModelProto) -> onnx.ModelProto:
    """The exporter notes each node's stack trace, with the paths of the machine that it ran on."""
    graph = model.graph
    for part in (model, graph, *graph.node, *graph.initializer, *graph.input, *graph.output):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    model.ir_version = _IR_VERSION
    return model


def _for_any_size(model: onnx.ModelProto) -> onnx.ModelProto:
    """No operator in these networks depends on the size, and tracing at a fixed one is several times quicker."""
    del model.graph.value_info[:]
    for tensor in (*model.graph.input, *model.graph.output):
        names = ("batch", "height", "width") if tensor.name == INPUT else ("batch", "rows", "columns")
        for dimension, name in zip(tensor.type.tensor_type.shape.dim[:-1], names, strict=False):
            dimension.dim_param = name
    return model


class _WithFeatures(nn.Module):
    def __init__(self, module: nn.Module, maps: int) -> None:
        super().__init__()
        self.module, self.maps = module, maps

    def forward(self, levels: Tensor) -> tuple[Tensor, ...]:
        if isinstance(self.module, Xplnet):
            return *self.module(levels), self.module.first_maps(levels).permute(0, 2, 3, 1)
        # The assessor's explanation is left blank, as it has a reference of its own and decides no figure.
        return *self.module(levels), torch.zeros(len(levels), 1, 1, self.maps)
