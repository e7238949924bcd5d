"""Completing a recipe from the data and the starting model."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from edgekit.bundle import Bundle, shipped_names
from edgekit.datasets.classes import spelling_key
from edgekit.errors import DatasetError, TrainingError
from edgekit.scoring.scales import SCALES
from edgekit.training.backbones import check_backbone
from edgekit.training.corpus import Corpus
from edgekit.training.paper_data import paper_samples, steps_per_epoch
from edgekit.training.recipe import Recipe, Source, UnetPreset, XplnetPreset
from edgekit.training.runs import FORMAT_VERSION, Plan

GENERAL_MODEL = "leaf"


class _BackboneConfig(msgspec.Struct):
    architecture: str


def with_data(recipe: Recipe, folders: Sequence[Path]) -> Recipe:
    """The folders are the data, or, for a recipe that lists its own, the one folder that its paths start from."""
    if not recipe.data:
        return replace(recipe, data=tuple(Source(str(folder.resolve())) for folder in folders))
    if len(folders) != 1:
        raise TrainingError("the recipe lists its own data, so give just the one folder that its paths start from")

    def within(path: str) -> str:
        return str((folders[0] / path).resolve())

    data = (replace(s, path=within(s.path), cutouts=s.cutouts and within(s.cutouts)) for s in recipe.data)
    return replace(recipe, data=tuple(data))


def make_plan(corpus: Corpus) -> tuple[Plan, Bundle | Path | None]:
    """The plan, and where its first weights come from: a bundle, a file, or (None) the backbone's name."""
    recipe = _of_the_same_kind(corpus.recipe)
    recipe = replace(recipe, scale=recipe.rating_scale)
    if recipe.preset:
        return _paper_plan(recipe, recipe.preset, corpus)
    recipe = _with_classes(recipe, corpus)
    train = corpus.samples("train")
    folders = ", ".join(source.path for source in recipe.data)
    if not train or not corpus.samples("val"):
        raise DatasetError(f"{folders}: too few photos; training needs some in both the train and the val split")
    if not any(sample.has_boxes for sample in train):
        recipe = replace(recipe, finder=replace(recipe.finder, steps=0))
    complete = any(sample.has_outline for sample in train) and any(sample.mask for sample in train)
    if recipe.start is None and not (complete and recipe.finder.steps and recipe.assessor.steps):
        if recipe.backbone != Recipe().backbone:
            raise TrainingError(f"{folders}: a new backbone needs masks of outline and lesions, to learn to measure")
        recipe = replace(recipe, start=GENERAL_MODEL)

    if recipe.start:
        return _started_from(recipe.start, recipe)
    weights = None
    if (folder := Path(recipe.backbone)).is_dir():
        recipe, weights = replace(recipe, backbone=_backbone_name(folder)), folder / "model.safetensors"
    check_backbone(recipe.backbone)
    return Plan(recipe, (*_credits(recipe), f"Backbone: timm {recipe.backbone}, pretrained")), weights


def _of_the_same_kind(recipe: Recipe) -> Recipe:
    """Fine-tuning a model of another organ than leaves keeps what the recipe leaves at its default."""
    if not recipe.start or recipe.preset or (kept := Bundle.open(recipe.start).manifest).organ == Recipe().organ:
        return recipe
    finder, scale = recipe.finder, kept.scale.name if kept.scale.name in SCALES else None
    if finder.size_px == Recipe().finder.size_px:
        finder = replace(finder, size_px=kept.finder.size_px)
    if not recipe.classes:
        recipe = replace(recipe, classes=kept.classes, other_class=kept.other_class)
    if not (recipe.scale or scale):
        raise TrainingError(f"{recipe.start}: has a rating scale of its own, so the recipe must give `scale` too")
    organ = kept.organ if recipe.organ == Recipe().organ else recipe.organ
    return replace(recipe, organ=organ, scale=recipe.scale or scale, finder=finder)


def _started_from(model: str, recipe: Recipe) -> tuple[Plan, Bundle]:
    bundle = Bundle.open(model)
    if bundle.manifest.preset:
        raise TrainingError(f"{model}: holds a paper's network, which is not fine-tuned; start from a fast model")
    start = model if model in shipped_names() else str(bundle.path.resolve())
    shape = bundle.manifest.architecture
    recipe = replace(recipe, start=start, backbone=shape.backbone, width=shape.width)
    return Plan(recipe, tuple(dict.fromkeys([*_credits(recipe), *bundle.manifest.credits]))), bundle


def _credits(recipe: Recipe) -> tuple[str, ...]:
    return tuple(source.credit for source in recipe.data if source.credit)


def _paper_plan(recipe: Recipe, preset: XplnetPreset | UnetPreset, corpus: Corpus) -> tuple[Plan, Bundle | None]:
    """The bundle is the one that finds and outlines leaves for xPLNet."""
    is_unet, usual = isinstance(preset, UnetPreset), Recipe()
    unused = ["backbone", "width", "finder", "assessor", "rendered", *(["start", "classes"] if is_unet else [])]
    if given := [key.replace("start", "from") for key in unused if getattr(recipe, key) != getattr(usual, key)]:
        raise TrainingError(f"the {preset.network} preset is the paper's own network, so it takes no `{given[0]}`")
    folders = ", ".join(source.path for source in recipe.data)
    corpus.recipe = recipe = recipe if is_unet else replace(recipe, classes=recipe.classes or _spelt_classes(corpus))
    train = paper_samples(corpus, "train")
    if not is_unet:
        if len(recipe.classes) < 2:
            raise DatasetError(f"{folders}: xPLNet needs photos of at least two classes")
        taught = {corpus.class_of(sample.label) for sample in train}
        if missing := [name for index, name in enumerate(recipe.classes) if index not in taught]:
            raise DatasetError(f"{folders}: has no training photos of {', '.join(missing)}; name a folder after each")
    if not train or not paper_samples(corpus, "val"):
        labels = "masks of both outline and lesions" if is_unet else "a class"
        raise DatasetError(f"{folders}: the {preset.network} needs photos with {labels} in the train and val splits")
    recipe = recipe.with_steps(preset.steps or preset.epochs * steps_per_epoch(corpus, preset))
    if is_unet:
        return Plan(recipe, _credits(recipe), FORMAT_VERSION), None
    plan, bundle = _started_from(recipe.start or GENERAL_MODEL, recipe)
    return replace(plan, format_version=FORMAT_VERSION), bundle


def _spelt_classes(corpus: Corpus) -> tuple[str, ...]:
    spellings = {spelling_key(sample.label): sample.label for sample in corpus.samples("train") if sample.label}
    return tuple(spellings[key] for key in sorted(spellings))


def _with_classes(recipe: Recipe, corpus: Corpus) -> Recipe:
    if recipe.classes:
        return recipe
    classes = _spelt_classes(corpus)
    if len(classes) >= 2:
        return replace(recipe, classes=classes)
    if not any(sample.mask for sample in corpus.samples("train")):
        if not classes:  # organs alone teach the finder, beside the starting model's assessor
            kept = Bundle.open(recipe.start or GENERAL_MODEL).manifest
            recipe = replace(recipe, classes=kept.classes, other_class=kept.other_class)
            return replace(recipe, assessor=replace(recipe.assessor, steps=0, size_px=kept.assessor.size_px))
        found = f"only the class {classes[0]}"
        raise DatasetError(f"{recipe.data[0].path}: has {found} and no masks, so the assessor has nothing to learn")
    return replace(recipe, classes=(recipe.healthy_class, "stressed"), other_class="stressed")


def _backbone_name(folder: Path) -> str:
    try:
        return msgspec.json.decode((folder / "config.json").read_bytes(), type=_BackboneConfig).architecture
    except (OSError, msgspec.DecodeError) as error:
        raise TrainingError(f"{folder}: needs a timm model's config.json and model.safetensors ({error})") from error
