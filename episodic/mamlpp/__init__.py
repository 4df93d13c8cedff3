"""The data loader of MAML++ and its descendants, as a thin layer over `episodic`."""

from episodic.mamlpp.loader import MetaLearningSystemDataLoader

__all__ = ["MetaLearningSystemDataLoader"]
