"""The fields that a sample can have, with the names that each goes by in columns and paths."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from episodic.schema import values

KINDS = ("text", "images", "audio", "features")
MEDIA = ("images", "audio", "features")
CLIPS = ("audio", "features")
NATIVE_TEXT = "target_sentence"
# How the folders of files that `export` writes begin.
EXPORTED_FOLDER = "exported-files-"


@dataclass(frozen=True)
class Field:
    """One thing that can be said of a sample. Names are spelt as `folded` leaves them.

    Attributes:
        parse: Turns a cell's value into the field's, or raises `DataError`.
        names: The columns that it is found in unasked, separated by spaces.
        text_names: Further ones, where the samples are texts.
        media_names: Further ones, where they are images, sound or features.
        path_names: Its names in a `layout=`, if a path can give it.
        kinds: The kinds of sample that can have it.
        absent: Its value in a record that lacks it.
    """

    parse: Callable[[Any], Any] = values.as_name
    names: str = ""
    text_names: str = ""
    media_names: str = ""
    path_names: str = ""
    kinds: tuple[str, ...] = KINDS
    absent: Any = None

    def usual_names(self, kind: str) -> list[str]:
        if kind not in self.kinds:
            return []
        return f"{self.names} {self.text_names if kind == 'text' else self.media_names}".split()


_LABELS = "label category intent class labels"
# Columns that hold the text only where no other does.
WORD_LISTS = ("tokens", "words")
SPEAKERS = "speaker speakerid"

FIELDS = {
    # Inputs. Beside an image or a clip, the text is its caption or transcript.
    "text": Field(
        values.as_text,
        "text sentence",
        text_names="targetsentence utterance premise sentence1 texta tokens words",
        media_names="transcript transcription",
        absent="",
    ),
    "text_pair": Field(values.as_text, "textpair hypothesis sentence2 textb", kinds=("text",)),
    "image": Field(names="image img", kinds=("images",)),
    "audio": Field(names="audio", kinds=("audio",)),
    "features": Field(kinds=("features",)),
    # Targets.
    "label": Field(values.as_label, names=_LABELS, path_names=_LABELS),
    "teacher_encoding": Field(
        values.as_vector,
        "teacherencoding teacherlogits teacherprobs teacherprobabilities "
        "logits probs probabilities softlabels",
        absent=values.NO_VECTOR,
    ),
    "score": Field(values.as_number, "score", kinds=CLIPS),
    "token_numbers": Field(kinds=CLIPS),
    "frame_labels": Field(values.as_path, kinds=CLIPS),
    "spectrogram": Field(values.as_path, kinds=CLIPS),
    # Where it belongs.
    "split": Field(names="split", path_names="split"),
    "task": Field(names="task", path_names="task"),
    "teacher": Field(names="teacher teachername", path_names="teacher"),
    "language": Field(names="language targetlanguage lang", path_names="language lang domain"),
    "group": Field(
        names="group", media_names=f"{SPEAKERS} recording", path_names=f"group {SPEAKERS} spk"
    ),
    "augmented": Field(values.as_flag, "augmented", absent=False),
    # Where it came from.
    "file": Field(names="filepath filename path file", kinds=MEDIA),
    "id": Field(values.as_id, "id idx indexid uid pairid sentenceid", path_names="id"),
    "tag": Field(kinds=CLIPS),
    "start": Field(values.as_number, "start", kinds=("audio",)),
    "end": Field(values.as_number, "end", kinds=("audio",)),
    "track": Field(values.as_number, kinds=("audio",)),
    "length": Field(values.as_number, "length", kinds=CLIPS),
}

# The field that holds the sample itself.
INPUT_OF_KIND = {"text": "text", "images": "image", "audio": "audio", "features": "features"}
# The fields that name a sample's cell: its class, in one task of one split.
CELL_FIELDS = ("split", "task", "teacher", "language", "label")
PATH_FIELDS = {name: field for field, own in FIELDS.items() for name in own.path_names.split()}


def folded(column: str) -> str:
    """Return a column's name without the case and spacing that people vary."""
    return re.sub(r"[\s_\u200b\ufeff-]+", "", column).casefold()


def declared(field: str) -> str:
    """Return the key under which a reader gives a field outright, whatever `columns=` says."""
    return f"field:{field}"
