"""One loader for each kind of model. `registry.LOADERS` lists them."""
