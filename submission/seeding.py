"""Random numbers for one image, so that results do not depend on batches, order or shards."""

from hashlib import sha256

import numpy as np


def rng_for(seed: int, identity: bytes) -> np.random.Generator:
    return np.random.default_rng(int.from_bytes(sha256(b"%d:%b" % (seed, identity)).digest()))
