"""The version of each kind of file that feint writes. Every later release must open the earlier ones."""

from .errors import FeintError

CHECKPOINT = CARD = STAMP = METRICS = SCORE = EVALUATION = GROUPS = EXPERIMENT = ARCHIVE = 1
RECIPE = 2


def check_format(found: int, newest: int, origin: object) -> None:
    if found > newest:
        raise FeintError(f"{origin} comes from a newer feint (format {found}); upgrade")
