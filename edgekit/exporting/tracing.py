"""From a PyTorch network to the ONNX graph that a bundle stores."""

import logging
import warnings

import onnx
import torch
from onnxscript import optimizer
from torch import Tensor, nn

from edgekit.backends.host import HostNetwork
from edgekit.errors import ExportError
from edgekit.graphs.editing import INPUT
from edgekit.graphs.weights import store_in_half
from edgekit.training.networks import Assessor, Finder
from edgekit.training.validation import as_host_network

OPSET = 19
"""The first that allows FP16 quantization scales, which strongly typed TensorRT networks need."""
_IR_VERSION = 9


def to_stored_graph(module: Finder | Assessor) -> bytes:
    example = torch.zeros(1, 64, 96, 3, dtype=torch.uint8)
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


class _Unexplained(nn.Module):
    def __init__(self, assessor: nn.Module, maps: int) -> None:
        super().__init__()
        self.assessor, self.maps = assessor, maps

    def forward(self, levels: Tensor) -> tuple[Tensor, ...]:
        return *self.assessor(levels), torch.zeros(len(levels), 1, 1, self.maps)


def pytorch_assessor(assessor: nn.Module, maps: int) -> HostNetwork:
    """The yardstick for masks and classes. Its explanation is blank, as that has a reference of its own."""
    return as_host_network(_Unexplained(assessor, maps))
