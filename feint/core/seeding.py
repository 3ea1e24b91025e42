"""Random numbers for one image, so that results do not depend on batches, order or shards."""

from hashlib import sha256

import numpy as np


def rng_for(seed: int, identity: bytes | np.ndarray) -> np.random.Generator:
    """`identity` is the image's name or its pixels."""
    digest = sha256(b"%d:" % seed)
    digest.update(identity if isinstance(identity, bytes) else np.ascontiguousarray(identity).data)
    return np.random.default_rng(int.from_bytes(digest.digest()))
