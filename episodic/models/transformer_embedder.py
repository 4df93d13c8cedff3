"""Make vectors with a transformers model, following its sentence-transformers files."""

from typing import Any

import torch
from torch import Tensor

from episodic.columns import MASK
from episodic.encoders.choosing import USUAL_LENGTH
from episodic.encoders.text import FULL_LENGTH, vocabulary_digest
from episodic.errors import EpisodicError, listed
from episodic.models.digests import state_digest, weights_digest
from episodic.models.inference import LengthBatches, token_batches
from episodic.models.pooling import POOLINGS
from episodic.models.sentence_config import SentenceConfig, unsupported
from episodic.models.text_inputs import TextInputs
from episodic.rng import Ints, digest
from episodic.store.format import Store

PROBE_TOKENS = 8


class TransformerEmbedder:
    """Embeds rows of a store: from their tokens if those are the model's input, else their texts.

    Args:
        tokenizer: The model's tokenizer, if it is known.
        max_length: The caller's limit on a text's tokens, if any.
    """

    def __init__(
        self,
        store: Store,
        model: Any,
        config: SentenceConfig,
        *,
        tokenizer: Any,
        max_length: int | None,
        normalize: bool,
    ) -> None:
        self.model, self._store, self._config, self._normalize = model, store, config, normalize
        self._encoder = _encoder_of(model, config)
        self._layers = torch.nn.Sequential(*config.layers).to(model.device)
        self._limit = _lowest_limit(
            self._max_positions(), max_length or self._default_limit(tokenizer)
        )
        self._text_inputs = self._inputs_from_texts(tokenizer, is_limit_given=bool(max_length))

    def batches(self, rows: Ints, tokens: int | None) -> LengthBatches:
        store, device, text_inputs = self._store, self.model.device, self._text_inputs
        if text_inputs is None:
            return token_batches(store, rows, device, tokens)

        def inputs_of(batch: Ints) -> dict[str, Tensor]:
            tensors = text_inputs(store.texts(batch))
            return {name: tensor.to(device) for name, tensor in tensors.items()}

        lengths = store.values(FULL_LENGTH)[rows].astype(int) + text_inputs.prompt_length
        return LengthBatches(rows, lengths.clip(max=self._limit), inputs_of, device, tokens)

    def vectors(self, inputs: dict[str, Tensor]) -> Tensor:
        if self._config.pools_prompt or self._text_inputs is None:
            return self._pooled(inputs, skipped=0)
        return self._pooled(inputs, skipped=self._text_inputs.prompt_length)

    def probe(self) -> Tensor:
        """Return the vector of an input that is the same for every corpus."""
        ids = torch.arange(PROBE_TOKENS, device=self.model.device)[None, : self._limit]
        ids %= getattr(self.model.config, "vocab_size", PROBE_TOKENS)
        return self._pooled({"input_ids": ids, MASK: torch.ones_like(ids)}, skipped=0)[0]

    def settings_digest(self) -> str:
        """Return a digest of the weights and of the steps around them."""
        config = self._config
        architecture = sorted(
            (name, value)
            for name, value in self.model.config.to_dict().items()
            if not name.startswith(("_", "transformers"))
        )
        parts = [weights_digest(self._encoder), repr(architecture), "+".join(config.poolings)]
        # Unused steps are left out, so that loader states from before they existed still match.
        steps = {
            "layers": config.layers and (repr(self._layers), weights_digest(self._layers)),
            "prompt": config.prompt and (config.prompt, config.pools_prompt),
            "lower_case": config.lower_case,
            "width": config.width,
        }
        used_steps = [(name, setting) for name, setting in steps.items() if setting]
        return digest(*parts, self._normalize, *used_steps)

    def tokenizer_digest(self) -> str | None:
        """Return a digest of how texts become inputs, or None if the stored tokens are used."""
        return self._text_inputs.fingerprint if self._text_inputs else None

    def state_digest(self) -> str | None:
        return state_digest(self._encoder)

    def check_loaded(self, missing: set[str]) -> None:
        """Refuse a model whose vectors depend on the weights that its files lacked."""
        in_encoder = {id(weight) for weight in self._encoder.state_dict(keep_vars=True).values()}
        lacking = {
            name: weight
            for name, weight in self.model.state_dict(keep_vars=True).items()
            if name in missing and weight.is_floating_point() and id(weight) in in_encoder
        }
        # A weight that the vector never uses gets no gradient. A buffer counts as used.
        traced = {name: weight for name, weight in lacking.items() if weight.requires_grad}
        if traced:
            with torch.enable_grad():
                total = self.probe().sum()
            gradients = torch.autograd.grad(total, list(traced.values()), allow_unused=True)
            for name, gradient in zip(traced, gradients, strict=True):
                if gradient is None:
                    del lacking[name]
        if lacking:
            raise EpisodicError(
                f"The files of the model {self.model.name_or_path!r} lack the weights "
                f"{listed(lacking)}, so its vectors would be random. Load it with the class that "
                "saved it and pass that object, or save it again with save_pretrained."
            )

    def _pooled(self, inputs: dict[str, Tensor], skipped: int) -> Tensor:
        states = self._encoder(**inputs).last_hidden_state.float()
        mask = (inputs[MASK] != 0).unsqueeze(-1)
        mask[:, :skipped] = False
        pooled = torch.cat([POOLINGS[name](states, mask) for name in self._config.poolings], -1)
        vectors = self._layers(pooled)[:, : self._config.width]
        return torch.nn.functional.normalize(vectors) if self._normalize else vectors

    def _max_positions(self) -> int | None:
        """Return the most tokens that the model has positions for."""
        positions = getattr(self.model.config, "max_position_embeddings", None)
        embeddings = getattr(self._encoder, "embeddings", None)
        pad = getattr(getattr(embeddings, "position_embeddings", None), "padding_idx", None)
        # Models like RoBERTa count positions from their pad id plus one.
        return positions if positions is None or pad is None else positions - pad - 1

    def _default_limit(self, tokenizer: Any) -> int | None:
        truncated_at = self._truncation_length()
        if not self._config.has_files:
            return truncated_at
        model_limit = self._config.max_length or getattr(tokenizer, "model_max_length", None)
        # The user did not choose the default length of `load`, so the model's files overrule it.
        return _lowest_limit(model_limit, None if truncated_at == USUAL_LENGTH else truncated_at)

    def _truncation_length(self) -> int | None:
        """Return the length at which `load` truncated the texts, if it truncated any."""
        longest = self._store.max_length("tokens")
        return longest if self._store.values(FULL_LENGTH).max() > longest else None

    def _inputs_from_texts(self, tokenizer: Any, *, is_limit_given: bool) -> TextInputs | None:
        """Return what tokenises the texts again, or None if the stored tokens will do."""
        config, limit, truncated_at = self._config, self._limit, self._truncation_length()
        are_too_long = limit is not None and self._store.max_length("tokens") > limit
        are_too_short = truncated_at is not None and truncated_at != limit
        vocabulary = self._store.notes["vocabulary"]
        must_tokenise = config.prompt or config.lower_case or are_too_long
        if not (must_tokenise or are_too_short):
            return None
        if tokenizer is not None and vocabulary_digest(tokenizer) == vocabulary:
            return TextInputs(tokenizer, config.prompt, config.lower_case, limit)
        if must_tokenise or is_limit_given:
            raise EpisodicError(
                "The texts must be tokenised again, for a prompt, lower case or a length limit, "
                "and the model's files do not hold the corpus's tokenizer. Pass it as tokenizer=."
            )
        return None


def _lowest_limit(*limits: int | None) -> int | None:
    # A tokenizer gives 1e30 for "no limit", and XLNet gives -1.
    return min((limit for limit in limits if limit and 0 < limit < 2**31), default=None)


def _encoder_of(model: Any, config: SentenceConfig) -> Any:
    base = model.base_model
    # A T5 that was saved without its decoder no longer says that it is an encoder-decoder.
    if not (model.config.is_encoder_decoder or hasattr(base, "decoder")):
        return base
    # For the others, sentence-transformers may pool the decoder's states.
    if config.is_own_pooling and "t5" not in model.config.model_type:
        raise unsupported(model.name_or_path, "a decoder after its encoder")
    return model.get_encoder()
