"""The layers that a sentence-transformers model applies to its pooled vector."""

from collections import OrderedDict
from typing import Any

import torch
from torch import Tensor, nn

from episodic.models.files import ModelFiles

# The keys of a layer's configuration that say which of the model's values it works on.
_ROUTING = ("module_input_name", "module_output_name")


class UnsupportedError(Exception):
    """A part of a model that is not reproduced here. The message names it."""


class Normalize(nn.Module):
    def forward(self, vectors: Tensor) -> Tensor:
        return nn.functional.normalize(vectors)


class Dense(nn.Module):
    """Its arguments and attributes are named as in the model's files."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        activation_function: str = "torch.nn.Tanh",
        use_residual: bool = False,
    ) -> None:
        super().__init__()
        self.linear = nn.Linear(in_features, out_features, bias)
        self.activation_function = _activation(activation_function)
        self.residual: nn.Module | None = None
        if use_residual and in_features == out_features:
            self.residual = nn.Identity()
        elif use_residual:
            self.residual = nn.Linear(in_features, out_features, bias=False)

    def forward(self, vectors: Tensor) -> Tensor:
        result = self.activation_function(self.linear(vectors))
        return result if self.residual is None else result + self.residual(vectors)


def _activation(path: str) -> nn.Module:
    # Looked up and never imported, so that a model's files cannot run code.
    kind = getattr(nn, path.rpartition(".")[2], None)
    if not (path.startswith("torch.nn.") and isinstance(kind, type)):
        raise UnsupportedError(f"the activation {path!r}")
    return kind()


_LAYERS: dict[str, Any] = {
    "Dense": Dense,
    "Dropout": lambda dropout=0: nn.Identity(),
    "LayerNorm": lambda dimension: nn.Sequential(OrderedDict(norm=nn.LayerNorm(dimension))),
    "Normalize": Normalize,
}


def read_layer(files: ModelFiles, kind: str, folder: str) -> nn.Module:
    """Return the layer of this kind that is saved in one of the model's folders."""
    if kind not in _LAYERS:
        raise UnsupportedError(f"the module {kind!r}")
    config = files.read_json(folder, "config.json") or {}
    for key in _ROUTING:
        if (value := config.pop(key, None)) not in (None, "sentence_embedding"):
            raise UnsupportedError(f"a {kind} module on {value!r}")
    try:
        with torch.device("meta"):  # Draws no initial weights from the global generator.
            layer = _LAYERS[kind](**config)
    except TypeError as error:
        raise UnsupportedError(f"a {kind} module with the settings {config}") from error
    if layer.state_dict():
        try:
            layer.load_state_dict(files.read_weights(folder), assign=True)
        except RuntimeError as error:
            raise UnsupportedError(f"a {kind} module without its weights in {folder!r}") from error
    return layer.float().eval()
