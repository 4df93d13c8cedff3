"""Settle which encoder `load` uses, from its arguments and the kind of sample that it finds."""

from collections.abc import Callable
from typing import Any

from episodic.encoders.feature_extractors import Pretrained
from episodic.encoders.images import Pixels
from episodic.encoders.processors import FOR_IMAGES, advice_for, is_for_sound
from episodic.encoders.sound import Stored, Waveform
from episodic.encoders.text import NoEncoder, TextEncoder
from episodic.errors import EpisodicError

USUAL_LENGTH = 128

_PLAIN: dict[str, Callable[[], Any]] = {
    "text": NoEncoder,
    "images": Pixels,
    "audio": Waveform,
    "features": Stored,
}
_INSTEAD = {
    "text": "Leave it out, and pass any tokenizer as tokenizer=.",
    "images": FOR_IMAGES,
    "audio": (
        "Leave it out, or name a model with encoder=episodic.audio.Pretrained(name). A tokenizer "
        "of transcripts goes in encoder=episodic.audio.Waveform(targets=tokenizer)."
    ),
    "features": "Leave it out.",
}


class Choice:
    """The arguments of `load` that say how to encode.

    Attributes:
        reads: The kind of sample that they are for, if they say.
    """

    def __init__(self, tokenizer: Any, encoder: Any, max_length: int | None) -> None:
        if tokenizer is not None and encoder is not None:
            raise EpisodicError("Pass tokenizer= or encoder=, not both: a tokenizer is an encoder.")
        if encoder is not None and max_length != USUAL_LENGTH:
            raise EpisodicError("max_length goes with tokenizer=. An encoder has its own settings.")
        if hasattr(encoder, "convert_ids_to_tokens") or hasattr(encoder, "encode_batch_fast"):
            raise EpisodicError("Pass a tokenizer as tokenizer=, not as encoder=.")
        if isinstance(encoder, type):
            raise EpisodicError(f"{encoder.__name__} is a class. Make one: {encoder.__name__}().")
        if is_for_sound(encoder):
            encoder = Pretrained(encoder)
        if advice := advice_for(tokenizer) or advice_for(encoder):
            raise EpisodicError(advice)
        if "fingerprint" in dir(tokenizer):
            raise EpisodicError("Pass an encoder as encoder=, not as tokenizer=.")
        if encoder is not None and "fingerprint" not in dir(encoder):
            raise EpisodicError(
                f"{encoder!r:.80} is not an encoder. For texts, a model's name goes in tokenizer=, "
                f"and for sound in encoder=episodic.audio.Pretrained(name). {FOR_IMAGES}"
            )
        self._tokenizer, self._encoder, self._max_length = tokenizer, encoder, max_length
        self.reads: str | None = getattr(encoder, "reads", None) if tokenizer is None else "text"

    def encoder_for(self, kind: str) -> Any:
        if self.reads not in (None, kind):
            name = type(self._encoder).__name__
            given = f"{name} reads" if self._tokenizer is None else "tokenizers read"
            raise EpisodicError(
                f"The data holds {kind}, and {given} only {self.reads}. {_INSTEAD[kind]}"
            )
        if kind != "text" and self._max_length != USUAL_LENGTH:
            raise EpisodicError(
                f"max_length counts tokens, and the data holds {kind}. Leave it out."
            )
        if self._tokenizer is not None:
            return TextEncoder(self._tokenizer, self._max_length)
        return _PLAIN[kind]() if self._encoder is None else self._encoder
