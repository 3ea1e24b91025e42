"""The CAAD / NIPS 2017 contract: packing, unpacking, running and validating submissions."""
