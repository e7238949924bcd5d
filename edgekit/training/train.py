"""Training a finder and an assessor, or a paper's network, into a run folder."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from edgekit.backends.host import HostNetwork
from edgekit.backends.onnx_runtime import bundle_network
from edgekit.bundle import Bundle
from edgekit.errors import TrainingError
from edgekit.graphs.weights import stored_weights
from edgekit.manifest import Network
from edgekit.records import Array, Image
from edgekit.training.assessor_examples import AssessorExamples
from edgekit.training.corpus import Corpus
from edgekit.training.finder_examples import FinderExamples
from edgekit.training.loop import Regime, Task, fit, progress_bar
from edgekit.training.losses import Batch, assessor_loss, finder_loss
from edgekit.training.model_labels import model_outlines
from edgekit.training.paper_tasks import unet_task, xplnet_task
from edgekit.training.planning import make_plan, with_data
from edgekit.training.recipe import AssessorSchedule, FinderSchedule, Recipe, UnetPreset, XplnetPreset
from edgekit.training.runs import Progress, Run, build_network
from edgekit.training.validation import as_host_network, assessor_score, find, finder_score

VALIDATIONS = 10


def train(
    data: Sequence[str | Path],
    run_folder: str | Path,
    recipe: Recipe | None = None,
    *,
    networks: Sequence[Network] | None = None,
    minutes: float | None = None,
    device: str | None = None,
    progress: bool = False,
) -> dict[Network, float | None]:
    """Train, or resume, and return each network's best validation score: None for one that was kept as it was.

    The networks that train share `minutes` equally, counting what earlier calls spent on them.
    """
    target, recipe = _device(device), recipe or Recipe()
    networks = networks or recipe.networks
    if strangers := [network for network in networks if network not in recipe.networks]:
        raise TrainingError(f"this recipe trains no {strangers[0]}, only {' and '.join(recipe.networks)}")
    corpus = Corpus(with_data(recipe, [Path(folder) for folder in data]))
    plan, origin = make_plan(corpus)
    corpus.recipe = plan.recipe
    corpus.warn_of_shared_photos()
    # A bad label stops the run now, not an hour into it.
    samples = [sample for pack in corpus.packs for sample in pack.samples]
    for sample in progress_bar(samples, "reading", "photo", progress, len(samples)):
        corpus.load(sample)
    run = Run.begin(Path(run_folder), plan)

    training = sum(bool(plan.recipe.steps(network)) for network in networks)
    budget_s = 60 * minutes / max(training, 1) if minutes else math.inf
    scores: dict[Network, float | None] = {}
    for network in sorted(networks):  # the assessor first, as it may label photos for the finder
        torch.manual_seed(plan.recipe.seed)
        if isinstance(origin, Bundle) and not recipe.preset:
            module = _from_bundle(origin, plan.recipe, network)
        else:
            resuming = run.checkpoint(network, "last").exists()
            module = build_network(
                plan.recipe, network, not resuming and (origin if isinstance(origin, Path) else True)
            )
        if plan.recipe.steps(network) == 0:
            run.save(network, "best", module.state_dict(), Progress(step=0, best_score=-1))
            scores[network] = None
        else:
            task = _task(run, network, module, corpus, origin if isinstance(origin, Bundle) else None, target)
            scores[network] = fit(run, task, target, progress, budget_s)
    return scores


def locating_examples(corpus: Corpus, finder: HostNetwork) -> AssessorExamples:
    """Examples in which a photo that has only a class is cropped around the organ that `finder` is surest of."""

    def locate(image: Image) -> Array | None:
        found = find(finder, image, corpus.recipe.finder.size_px)
        return found.boxes[0] if len(found) and found.scores[0] > 0.3 else None

    return AssessorExamples(corpus, locate)


def _task(
    run: Run, network: Network, module: nn.Module, corpus: Corpus, start: Bundle | None, device: torch.device
) -> Task:
    recipe = corpus.recipe
    if isinstance(recipe.preset, UnetPreset):
        return unet_task(module, corpus, recipe.preset)
    if isinstance(recipe.preset, XplnetPreset):
        assert start
        return xplnet_task(module, corpus, recipe.preset, start)
    if network == "assessor":
        return _assessor_task(module, corpus, start, device)
    validate = partial(finder_score, as_host_network(module), corpus)
    wanted = any(source.outline_by_model for source in recipe.data)
    outlines = model_outlines(as_host_network(run.best("assessor")), corpus) if wanted else {}
    return Task(network, module, FinderExamples(corpus, outlines), finder_loss, validate, _regime(recipe.finder))


def _regime(schedule: FinderSchedule | AssessorSchedule) -> Regime:
    validate_every = max(math.ceil(schedule.steps / VALIDATIONS), min(schedule.steps, 50))
    return Regime(schedule.steps, schedule.batch, schedule.learning_rate, validate_every, schedule.keep == "last")


def _assessor_task(module: nn.Module, corpus: Corpus, start: Bundle | None, device: torch.device) -> Task:
    examples, teacher, kept = AssessorExamples(corpus), None, []
    if start:
        samples = corpus.samples("train")
        examples = locating_examples(corpus, bundle_network(start, "finder", "float"))
        labelled = {"organ": any(each.has_outline for each in samples), "lesion": any(each.mask for each in samples)}
        kept = [name for name, known in labelled.items() if not known]
        teacher = _from_bundle(start, corpus.recipe, "assessor").to(device) if kept else None
    if not examples.lottery:
        raise TrainingError("no data is left for the assessor: every folder has weight 0 or holds only boxes")

    def loss(outputs: Sequence[Tensor], batch: Batch) -> Tensor:
        with torch.no_grad():
            answers = dict(zip(("organ", "lesion"), teacher(batch["levels"]), strict=False)) if teacher else {}
        return assessor_loss(outputs, batch, {name: answers[name] for name in kept})

    validate = partial(assessor_score, as_host_network(module), corpus, examples)
    return Task("assessor", module, examples, loss, validate, _regime(corpus.recipe.assessor))


def _from_bundle(bundle: Bundle, recipe: Recipe, network: Network) -> nn.Module:
    """A bundle's float graph keeps PyTorch's names and its batch norms, so it doubles as a checkpoint."""
    module = build_network(recipe, network, pretrained=False)
    state = module.state_dict()
    for name, value in stored_weights(bundle.graph(network, "float")).items():
        if name in state and (recipe.classes == bundle.manifest.classes or not name.startswith("classes.")):
            state[name] = torch.tensor(value).float()
    module.load_state_dict(state)
    return module.eval()


def _device(name: str | None) -> torch.device:
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError) as error:
        raise TrainingError(f"cannot train on the device {name}: {error}") from error
    return device
