"""Matching a detector's classes with a file's categories. They go by name, since each numbers them its own way."""

import re
from collections.abc import Mapping

# COCO's names, beside PASCAL VOC's and Darknet's for the same things.
SYNONYMS = {
    "aeroplane": "airplane",
    "motorbike": "motorcycle",
    "sofa": "couch",
    "tvmonitor": "tv",
    "television": "tv",
    "hairdryer": "hairdrier",
    "doughnut": "donut",
    "mobilephone": "cellphone",
}


def _key(name: str) -> str:
    letters = re.sub(r"[\W_]", "", name).casefold()
    return SYNONYMS.get(letters, letters)


def _keys(label: str) -> set[str]:
    """A label may list several names, as in "couch, sofa" or "Cabinet/shelf"."""
    return {_key(name) for name in re.split("[,;/|]", label)} - {""} if _key(label) != "na" else set()


def match_categories(classes: Mapping[int, str], categories: Mapping[str, int]) -> dict[int, int]:
    """The category of each class that has one. The whole label counts first, and then a name that only one bears."""
    whole = {_key(name): number for name, number in categories.items()}
    named = [(_keys(name), number) for name, number in categories.items()]
    matched = {}
    for index, label in classes.items():
        keys = _keys(label)
        found = [whole[_key(label)]] if _key(label) in whole else [number for own, number in named if own & keys]
        if len(found) == 1:
            matched[index] = found[0]
    return matched
