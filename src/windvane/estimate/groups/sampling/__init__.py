"""The sampler of group models. It needs no gradients, and only a log-likelihood of each person."""
