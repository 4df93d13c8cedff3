"""Read the files that lie beside a model's weights, in a folder or on the Hugging Face Hub."""

import json
import os
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from typing import Any

import torch
from torch import Tensor

from episodic.errors import EpisodicError


class UnreachableError(EpisodicError):
    """The Hub cannot be asked for a file, and its cache does not say whether there is one."""


class ModelFiles:
    """The files of the model with this name or folder. A model made in memory has none."""

    def __init__(self, name: str | os.PathLike[str]) -> None:
        self.name = os.path.expanduser(name)

    def find(self, *parts: str) -> Path | None:
        file = PurePosixPath(*parts)
        if not self.name:
            return None
        if os.path.isdir(self.name):
            return path if (path := Path(self.name, file)).is_file() else None
        return self._download(str(file))

    def read_json(self, *parts: str) -> Any:
        """Return a file's content, or None if there is no such file."""
        if (path := self.find(*parts)) is None:
            return None
        try:
            return json.loads(path.read_bytes())
        except ValueError as error:
            raise EpisodicError(
                f"{str(path)!r} is not JSON ({error}). Download or save the model again."
            ) from error

    def read_weights(self, folder: str) -> dict[str, Tensor]:
        from safetensors.torch import load_file

        if path := self.find(folder, "model.safetensors"):
            return load_file(path)
        if path := self.find(folder, "pytorch_model.bin"):
            return torch.load(path, map_location="cpu", weights_only=True)
        return {}

    def _download(self, file: str) -> Path | None:
        from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

        try:
            return Path(hf_hub_download(self.name, file))
        except errors.RemoteEntryNotFoundError:
            return None
        except (errors.HFValidationError, errors.RepositoryNotFoundError):
            return None  # An object may outlive the folder that it was loaded from.
        except (errors.LocalEntryNotFoundError, errors.HfHubHTTPError) as error:
            response = getattr(error.__cause__ or error, "response", None)
            if getattr(response, "status_code", None) == HTTPStatus.NOT_FOUND:
                return None  # A mirror answers without the Hub's own error code.
            # The cache also records the files that are known not to exist.
            if try_to_load_from_cache(self.name, file) is not None:
                return None
            raise UnreachableError(
                f"Cannot tell how the model {self.name!r} pools its states: the Hub cannot be "
                f"reached, and {file} is not cached. Run once with a connection, give the "
                "model's folder, or choose with pooling= (--pooling)."
            ) from error
