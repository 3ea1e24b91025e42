"""Starting the kind of run that a recipe asks for."""

from pathlib import Path
from typing import Any

from feint.core.errors import FeintError
from feint.core.torch_runtime import training_scope
from feint.models.declaration import may_run_code
from feint.training.apr.groups import train_surrogates
from feint.training.apr.recipe import SurrogateRecipe
from feint.training.engine.dataset import ImageDataset
from feint.training.engine.loop import TrainingRun
from feint.training.engine.run_folder import trained_size
from feint.training.engine.user_components import UserComponents
from feint.training.generator.trainer import GeneratorTrainer
from feint.training.recipes.reading import AnyRecipe, Recipe
from feint.training.targeted.trainer import TargetedTrainer


@training_scope()
def start(recipe: AnyRecipe, images: Path, run: Path, training: TrainingRun, own: UserComponents) -> None:
    if isinstance(recipe, SurrogateRecipe):
        train_surrogates(recipe, images, run, training)
        return
    for source in recipe.ensemble.models:
        if source.name not in own.models and may_run_code(source.name):
            raise FeintError(f"a recipe runs no code, so it cannot load {source.name}; pass it with --models")
    if training.resume and recipe.ensemble.size is None:  # a run keeps the size that it started with
        size = training.processes.from_leader(lambda: trained_size(run))
        recipe = recipe.model_copy(update={"ensemble": recipe.ensemble.model_copy(update={"size": size})})
    photos = ImageDataset(images, training.processes.device)
    trainer: Any = GeneratorTrainer if isinstance(recipe, Recipe) else TargetedTrainer
    training.train(recipe, photos, run, lambda dtype: trainer(recipe, photos, dtype, own))
