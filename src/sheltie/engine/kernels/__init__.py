"""The yields, the deviance and their derivatives. `objective` gives the order of them all."""
