"""Starting the kind of run that a recipe asks for."""

from pathlib import Path
from typing import Any

from feint.models.declaration import may_run_code
from feint.submission.errors import FeintError
from feint.training.apr.groups import train_surrogates
from feint.training.apr.recipe import SurrogateRecipe
from feint.training.targeted.trainer import TargetedTrainer

from .hardware import training_scope
from .loop import Job
from .photos import Photos
from .recipe import AnyRecipe, Recipe
from .run_folder import trained_size
from .supplied import Supplied
from .trainer import Trainer


@training_scope()
def start(recipe: AnyRecipe, images: Path, run: Path, job: Job, own: Supplied) -> None:
    if isinstance(recipe, SurrogateRecipe):
        train_surrogates(recipe, images, run, job)
        return
    for source in recipe.ensemble.models:
        if source.name not in own.models and may_run_code(source.name):
            raise FeintError(f"a recipe runs no code, so it cannot load {source.name}; pass it with --models")
    if job.resume and recipe.ensemble.size is None:  # a run keeps the size that it started with
        size = job.team.from_leader(lambda: trained_size(run))
        recipe = recipe.model_copy(update={"ensemble": recipe.ensemble.model_copy(update={"size": size})})
    photos = Photos(images, job.team.device)
    learner: Any = Trainer if isinstance(recipe, Recipe) else TargetedTrainer
    job.train(recipe, photos, run, lambda dtype: learner(recipe, photos, dtype, own))
