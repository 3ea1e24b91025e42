"""What a packed defence runs: `run.sh INPUT RESULT.csv`."""

import json
import os
import sys
from pathlib import Path

from feint.defenses.folder import defend_folder
from feint.defenses.registry import parse_defense
from feint.models.declaration import UserModel
from feint.models.loaders.onnx_file import OnnxClassifier
from feint.models.preprocessing import Preprocessing

from .run_attack import never_forfeit

SETTINGS = "defense.json"


def main(code: str, source: str, result: str) -> None:
    paths = Path(source).absolute(), Path(result).absolute()
    os.chdir(code)  # the settings name their files from there
    settings = json.loads(Path(SETTINGS).read_text(encoding="utf-8"))

    def defend(device: str) -> None:
        models = [
            OnnxClassifier(UserModel(**model["declared"]), device, Preprocessing.from_json(model["preprocessing"]))
            for model in settings["models"]
        ]
        defend_folder(models, parse_defense(settings["defenses"]), *paths, overwrite=True)

    never_forfeit(defend)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit("usage: run.sh INPUT RESULT.csv")
    main(*sys.argv[1:])
