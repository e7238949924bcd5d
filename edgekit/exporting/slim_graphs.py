"""A run's slimmed INT8 graphs: making each, and keeping it only if it is as accurate as INT8 must be."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import torch

from edgekit.backends.onnx_runtime import onnx_network
from edgekit.backends.papers import Networks
from edgekit.bundle import Bundle, Calibration
from edgekit.evaluation.accuracy import Accuracy
from edgekit.exporting.scoring import Scorer
from edgekit.exporting.slimming import slim
from edgekit.exporting.verification import Quantizer, losses
from edgekit.exporting.views import Views
from edgekit.manifest import Network
from edgekit.training.corpus import Corpus
from edgekit.training.runs import Run
from edgekit.training.train import task_for


@dataclass(frozen=True)
class Slimmer:
    run: Run
    corpus: Corpus
    start: Bundle | None
    views: Views
    steps: int
    say: Callable[[str], None]

    def graph(self, full: Quantizer) -> bytes:
        network = full.network
        task = task_for(self.run, network, self.run.best(network), self.corpus, self.start, torch.device("cpu"))
        model, ranges = slim(
            full.model,
            full.calibration.ranges,
            self.views.inputs[network],
            lambda rng: task.example(rng)["levels"],
            task.regime.batch,
            self._schedule(network),
        )
        return replace(full, model=model, calibration=Calibration(ranges)).graph()

    def _schedule(self, network: Network) -> Iterator[float]:
        for step in range(self.steps):
            if step % max(self.steps // 20, 50) == 0:
                self.say(f"Slimming the {network}: step {step} of {self.steps}")
            yield (step + 1) / (self.steps + 1)


def choose_slim(
    graphs: dict[Network, bytes], chosen: Networks, score: Scorer, truth: Accuracy, notes: list[str]
) -> tuple[list[Network], Networks, Accuracy | None]:
    """The networks whose slim graph passes, all that will scout, and their accuracy if any is slim."""
    kept, accuracy = [], None
    for network, graph in graphs.items():
        tried = chosen | {network: onnx_network(graph, "int8")}
        if lost := losses(truth, result := score(tried)):
            notes.append(f"The {network} stays full, because slimmed, {'; '.join(lost)}.")
        else:
            notes.append(f"The {network}'s INT8 graph is slimmed.")
            kept.append(network)
            chosen, accuracy = tried, result
    return kept, chosen, accuracy
