"""Describe an episode as a title and rows of text."""

from typing import TYPE_CHECKING

import numpy as np

from episodic._util.markup import TextTable
from episodic.errors import counted

if TYPE_CHECKING:
    from episodic.tensors.episodes import Episode


def episode_title(episode: "Episode") -> str:
    task = f" of task {episode.task!r}" if episode.task else ""
    return (
        f"Episode {episode.index}{task}: {counted(len(episode.classes), 'way')}, "
        f"{len(episode.support)} support and {len(episode.query)} query samples"
    )


def episode_table(episode: "Episode") -> TextTable:
    """The column `teacher` has the teacher's probability for the label."""
    has_teacher = not episode.is_gold and not episode.query.metadata.no_logits
    header = ["side", "label", "class", "teacher"] if has_teacher else ["side", "label", "class"]
    table = [[*header, "id", "sample"]]
    for side, samples in (("support", episode.support), ("query", episode.query)):
        ids, store = samples.sample_ids.tolist(), samples.metadata.provenance.store
        texts = store.captions(np.array(ids, np.int64)) if store else [""] * len(ids)
        targets = samples.targets().tolist() if has_teacher else []
        for row, label in enumerate(samples.labels.tolist()):
            probability = [f"{targets[row][label]:.0%}"] if has_teacher else []
            name = episode.classes[label] if label >= 0 else "(none of these)"
            table.append([side, str(label), name, *probability, str(ids[row]), texts[row]])
    return table
