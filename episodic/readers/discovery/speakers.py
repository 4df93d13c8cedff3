"""Decide, once for a corpus, whether its speakers are its groups or its classes.

A speaker that a published layout or a `speaker` column names is the sample's group. In speaker
recognition, though, the same speaker has to be on both sides of an episode.
"""

from collections.abc import Iterator
from contextlib import suppress

from episodic.errors import DataError
from episodic.readers.discovery.layout import Layout
from episodic.readers.discovery.walk import Folder
from episodic.schema.media import SPEAKER
from episodic.schema.names import name_of


def labels_are_speakers(layout: Layout, folders: list[Folder]) -> Iterator[bool]:
    """Yield, for each labelled sample that has a speaker, whether that is its label."""
    for folder in folders:
        for name, samples in folder.notes.items():
            for notes in (notes for notes in samples if SPEAKER in notes):
                with suppress(DataError):  # Reading the file will report its path.
                    path = layout.of_sample(folder.parts, name).fixed if layout.pattern else ()
                    if label := name_of({**notes, **dict(path)}.get("label")):
                        yield label == name_of(notes[SPEAKER])


def without_speakers(folder: Folder) -> Folder:
    notes = {
        name: [{**own, SPEAKER: None} for own in samples] for name, samples in folder.notes.items()
    }
    return folder._replace(notes=notes)
