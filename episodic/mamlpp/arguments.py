"""Read a MAML++ experiment's `args`, without changing them."""

from collections.abc import Mapping
from typing import Any

from episodic.errors import EpisodicError, bulleted, one_of, whole_number

_REQUIRED: Any = object()

# Settings that would change the data, each with what it asks for.
UNSUPPORTED = {
    "variable_nr_classes_and_samples": "episodes of varying shapes",
    "use_label_guided_learning": "the names of each episode's classes",
    "use_consistency_loss": "an augmented copy of each query",
    "use_multilingual_consistency_loss": "copies of the queries in other languages",
    "finetune_base_model": "fine-tuning on percentage_train of each class",
    "bootstrap_finetune": "num_bootstrap_seeds times as many samples to fine-tune on",
}


class Arguments:
    """The attributes or keys of `args`. One that is None counts as absent."""

    def __init__(self, args: Any) -> None:
        self._args = args

    def get(self, name: str, default: Any = _REQUIRED) -> Any:
        args = self._args
        value = args.get(name) if isinstance(args, Mapping) else getattr(args, name, None)
        if value is None and default is _REQUIRED:
            raise EpisodicError(f"args has no {name}, which is needed here. Add it.")
        return default if value is None else value

    def number(self, name: str, default: Any = _REQUIRED, *, least: int | None = 1) -> int:
        return whole_number(f"args.{name}", self.get(name, default), least=least)

    def flag(self, name: str, default: bool = False) -> bool:
        return self.choice(name, ("true", "false", "1", "0"), str(default)) in ("true", "1")

    def choice(self, name: str, choices: tuple[str, ...], default: str) -> str:
        word = str(self.get(name, default)).strip().lower()
        one_of(f"args.{name}", word, choices)
        return word

    def refuse_unsupported(self) -> None:
        """Refuse what this loader cannot honour, since ignoring it would change the results."""
        problems = [
            f"args.{name} asks for {meaning}. Set it to false."
            for name, meaning in UNSUPPORTED.items()
            if self.flag(name)
        ]
        if str(self.get("meta_update_method", "")).strip().lower() == "mtl":
            problems.append(
                "args.meta_update_method 'mtl' asks for each sample's whole teacher vector. "
                "Choose another method, such as 'maml'."
            )
        if problems:
            raise EpisodicError(f"This loader cannot serve what args asks for:{bulleted(problems)}")


def refuse_augmenting(augment_images: Any) -> None:
    if str(augment_images).strip().lower() not in ("false", "0", "none"):
        raise EpisodicError(
            f"augment_images is {augment_images!r}, but this loader serves texts, and augments "
            "nothing. Pass augment_images=False."
        )
