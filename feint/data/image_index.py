"""Matching the file names that people type to the images of a folder."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from .folders import output_name


class ImageIndex(dict[str, Sequence[str]]):
    """The images that a text may mean, with or without its extension and its leading folders."""

    def __init__(self, names: Sequence[str]) -> None:
        self.whole = {_path(name): name for name in names}
        self.endings: dict[str, list[str]] = defaultdict(list)
        for path, name in self.whole.items():
            self[name] = (name,)
            while path := path.partition("/")[2]:
                self.endings[path].append(name)

    def __missing__(self, text: str) -> Sequence[str]:
        path = ending = _path(text)
        while ending and ending not in self.whole:
            ending = ending.partition("/")[2]
        found = self[text] = (self.whole[ending],) if ending else self.endings.get(path, ())
        return found


def _path(text: str) -> str:
    path = output_name(unicodedata.normalize("NFC", text.strip()).replace("\\", "/"))
    return "/".join([part for part in path.split("/") if part not in ("", ".")]) if "/" in path else path
