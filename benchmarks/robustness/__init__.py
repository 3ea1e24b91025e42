"""How robust a model is: its accuracy against eps, under the worst of several attacks."""
