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
from feint.training.engine.parent import Parent
from feint.training.engine.run_folder import stored_recipe
from feint.training.engine.user_components import UserComponents
from feint.training.generator.trainer import GeneratorTrainer
from feint.training.recipes.reading import AnyRecipe, Recipe, with_defaults
from feint.training.targeted.trainer import TargetedTrainer


@training_scope()
def start(
    recipe: AnyRecipe, images: Path, run: Path, training: TrainingRun, own: UserComponents, parent: Parent | None = None
) -> None:
    if parent and parent.card["kind"] != recipe.kind:
        raise FeintError(f"{parent.name} is a {parent.card['kind']}, and the recipe trains a {recipe.kind}")
    if isinstance(recipe, SurrogateRecipe):
        if parent:
            raise FeintError("an APR surrogate takes no --from; go on with --resume and more steps")
        train_surrogates(recipe, images, run, training)
        return
    for source in recipe.ensemble.models:
        if source.name not in own.models and may_run_code(source.name):
            raise FeintError(f"a recipe runs no code, so it cannot load {source.name}; pass it with --models")
    shape = "network" if isinstance(recipe, Recipe) else "tiles.side"
    if training.resume:  # a run keeps the shapes that it started with
        stored = training.processes.from_leader(lambda: stored_recipe(run))
        recipe = with_defaults(recipe, stored, shape, "ensemble.size")
    if parent:
        recipe = with_defaults(recipe, parent.card["recipe"], shape, owner=parent.name)
    photos = ImageDataset(images, training.processes.device)
    trainer: Any = GeneratorTrainer if isinstance(recipe, Recipe) else TargetedTrainer
    training.train(recipe, photos, run, lambda dtype: trainer(recipe, photos, dtype, own), parent)
