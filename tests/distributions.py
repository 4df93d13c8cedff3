"""Check that draws follow a distribution."""

from collections import Counter

from scipy.stats import chisquare


def assert_follows(seen, weights):
    counts = Counter(seen)
    weights = weights if isinstance(weights, dict) else dict.fromkeys(weights, 1)
    assert counts.keys() <= weights.keys()
    scale = counts.total() / sum(weights.values())
    test = chisquare([counts[key] for key in weights], [scale * w for w in weights.values()])
    assert test.pvalue > 1e-5
