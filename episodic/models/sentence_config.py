"""Read how a model makes a sentence's vector from its sentence-transformers files."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from torch import nn

from episodic.errors import EpisodicError
from episodic.models.files import ModelFiles, UnreachableError
from episodic.models.pooling import POOLINGS
from episodic.models.sentence_layers import Normalize, UnsupportedError, read_layer

# Older files have a flag for each mode. Several are concatenated in this order.
_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "last",
}
# The oldest models name the transformer's settings after their architecture.
_ARCHITECTURES = ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
_PLAIN_TRANSFORMER = {
    "transformer_task": "feature-extraction",
    "modality_config": {"text": {"method": "forward", "method_output_name": "last_hidden_state"}},
    "module_output_name": "token_embeddings",
}
_READ_HERE = ("max_seq_length", "do_lower_case")
_WITHOUT_EFFECT = ("unpad_inputs", "query_length", "document_length")
_USUAL_MODULES = [
    {"type": "sentence_transformers.models.Transformer", "path": ""},
    {"type": "sentence_transformers.models.Pooling", "path": "1_Pooling"},
]


@dataclass
class SentenceConfig:
    """The steps from a text to its vector. The defaults are for a model without such files.

    Attributes:
        has_files: Whether the model has sentence-transformers files.
        is_own_pooling: Whether the steps after the transformer come from those files.
        subfolder: Where the transformer and its tokenizer are.
        prompt: What goes before each text.
        lower_case: Whether texts are lower-cased before they are tokenised.
        max_length: The most tokens of a text, if the files say.
        poolings: The names of the poolings, whose results are concatenated.
        pools_prompt: Whether the prompt's tokens count in the pooling.
        layers: What is applied to the pooled vector, without a last normalisation.
        width: How many of the vector's first numbers are kept, if not all.
    """

    has_files: bool = False
    is_own_pooling: bool = False
    subfolder: str = ""
    prompt: str = ""
    lower_case: bool = False
    max_length: int | None = None
    poolings: list[str] = field(default_factory=lambda: ["mean"])
    pools_prompt: bool = True
    layers: list[nn.Module] = field(default_factory=list)
    width: int | None = None


def unsupported(name: str, part: object) -> EpisodicError:
    return EpisodicError(
        f"The model {name!r} has {part}, which embed cannot reproduce. Pass embed the object "
        "SentenceTransformer(name), which runs its own modules, or pool the transformer's states "
        "alone with pooling= (--pooling)."
    )


def read_sentence_config(files: ModelFiles, pooling: str | None) -> SentenceConfig:
    """Return the model's own steps. A `pooling` replaces all those after the transformer."""
    try:
        return _read_config(files, pooling)
    except UnreachableError:
        if pooling is None:
            raise
        return SentenceConfig(poolings=[pooling])


def _read_config(files: ModelFiles, pooling: str | None) -> SentenceConfig:
    config = SentenceConfig(poolings=[pooling or "mean"])
    modules = files.read_json("modules.json")
    if modules is None:
        with suppress(UnreachableError):
            if files.find("1_Pooling", "config.json"):
                modules = _USUAL_MODULES
    if not modules:
        return config

    config.has_files, config.subfolder = True, modules[0]["path"]
    transformer = _transformer_settings(files, config.subfolder)
    config.max_length = transformer.get("max_seq_length")
    config.lower_case = bool(transformer.get("do_lower_case"))
    general = files.read_json("config_sentence_transformers.json") or {}
    config.prompt = (general.get("prompts") or {}).get(general.get("default_prompt_name")) or ""
    if pooling is None:
        config.is_own_pooling, config.width = True, general.get("truncate_dim")
        try:
            _check_transformer(transformer)
            _read_modules(files, modules, config)
        except UnsupportedError as part:
            raise unsupported(files.name, part) from part
    return config


def _transformer_settings(files: ModelFiles, folder: str) -> dict[str, Any]:
    for architecture in _ARCHITECTURES:
        settings = files.read_json(folder, f"sentence_{architecture}_config.json")
        if settings is not None:
            return settings
    return {}


def _check_transformer(settings: dict[str, Any]) -> None:
    for key, value in settings.items():
        is_known = key in _READ_HERE + _WITHOUT_EFFECT or value == _PLAIN_TRANSFORMER.get(key)
        if value and not is_known:
            raise UnsupportedError(f"a transformer with {key}={value!r}")


def _read_modules(files: ModelFiles, modules: list[dict[str, str]], config: SentenceConfig) -> None:
    kinds = [_kind(module["type"]) for module in modules]
    if kinds[:2] != ["Transformer", "Pooling"]:
        raise UnsupportedError(f"the modules {', '.join(kinds)}")
    pooling = files.read_json(modules[1]["path"], "config.json")
    if pooling is None:
        raise UnsupportedError(
            f"a Pooling module without its config.json in {modules[1]['path']!r}"
        )
    config.poolings = _pooling_modes(pooling)
    config.pools_prompt = pooling.get("include_prompt", True)
    for kind, module in zip(kinds[2:], modules[2:], strict=True):
        config.layers.append(read_layer(files, kind, module["path"]))
    if config.layers and isinstance(config.layers[-1], Normalize):
        config.layers.pop()  # The caller's `normalize` decides.


def _kind(path: str) -> str:
    """Return the class name of one of the library's own modules, and else the whole path."""
    return path.rpartition(".")[2] if path.startswith("sentence_transformers.") else path


def _pooling_modes(settings: dict[str, Any]) -> list[str]:
    if named := settings.get("pooling_mode"):
        modes = [named] if isinstance(named, str) else named
        modes = ["last" if mode == "lasttoken" else mode for mode in modes]
    else:
        flags = [key for key, is_on in settings.items() if key.startswith("pooling_mode") and is_on]
        modes = [mode for flag, mode in _POOLING_FLAGS.items() if flag in flags]
        modes += [flag for flag in flags if flag not in _POOLING_FLAGS]
    for mode in modes:
        if mode not in POOLINGS:
            raise UnsupportedError(f"the pooling mode {mode!r}")
    return modes or ["mean"]
