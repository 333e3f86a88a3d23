"""The network, in Flax NNX."""
