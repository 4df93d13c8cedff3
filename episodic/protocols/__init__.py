"""Protocols decide the shape of each episode. The one episode plan does the drawing."""

from episodic.protocols.base import ALL, Counts, Dice, Needs, Outsiders, Pairing, Protocol, Span
from episodic.protocols.published import Flex, Imbalanced, Leopard, MetaDataset, ShotBudget
from episodic.protocols.settings import CrossLingual, OpenSet
from episodic.protocols.shapes import Fixed, Ranges

__all__ = [
    "ALL",
    "Counts",
    "CrossLingual",
    "Dice",
    "Fixed",
    "Flex",
    "Imbalanced",
    "Leopard",
    "MetaDataset",
    "Needs",
    "OpenSet",
    "Outsiders",
    "Pairing",
    "Protocol",
    "Ranges",
    "ShotBudget",
    "Span",
]
