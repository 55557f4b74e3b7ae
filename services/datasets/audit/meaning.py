"""Twins by meaning, from a sentence model in ONNX form. It needs the `embeddings` extra."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...core.errors import BadInput, Unavailable

_MAX_TOKENS, _BATCH, _BLOCK = 256, 32, 256


class Encoder:
    """A model whose mean token vector stands for the text, as with sentence-transformers."""

    def __init__(self, model: str) -> None:
        try:
            import huggingface_hub  # noqa: F401
            import onnxruntime
            from tokenizers import Padding, Tokenizer, Truncation
        except ImportError as error:
            raise Unavailable(
                f"comparing meanings needs {error.name}: pip install 'lastgood[embeddings]'"
            ) from None
        onnxruntime.disable_telemetry_events()
        vocabulary, weights = _file(model, "tokenizer.json"), _file(model, "onnx/model.onnx")
        try:
            self._tokenizer = Tokenizer.from_file(vocabulary).compile()
            self._session = onnxruntime.InferenceSession(weights, None, ["CPUExecutionProvider"])
        except Exception as error:  # Neither library has a narrower base class.
            raise BadInput(f"{model} is not a usable sentence model: {error}") from None
        self._padding, self._truncation = Padding(), Truncation(_MAX_TOKENS)

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Unit vectors. Texts of like length go together, so that little is spent on padding."""
        order = np.argsort([len(text) for text in texts])
        batches = (order[start : start + _BATCH] for start in range(0, len(order), _BATCH))
        vectors = np.concatenate([self._pooled([texts[i] for i in batch]) for batch in batches])
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors[order.argsort()]

    def _pooled(self, texts: list[str]) -> NDArray[np.float32]:
        tokens = self._tokenizer.encode_batch(
            texts, padding=self._padding, truncation=self._truncation
        )
        known = {
            "input_ids": np.array([each.ids for each in tokens]),
            "attention_mask": np.array([each.attention_mask for each in tokens]),
            "token_type_ids": np.array([each.type_ids for each in tokens]),
        }
        inputs = {needed.name: known[needed.name] for needed in self._session.get_inputs()}
        states = self._session.run(None, inputs)[0]
        return np.asarray((states * known["attention_mask"][..., None]).sum(axis=1), np.float32)


class Meanings:
    """Of a dataset's prompts, which are named by their places."""

    def __init__(self, encoder: Encoder, prompts: Sequence[str], cosine: float) -> None:
        self._encoder, self._cosine = encoder, cosine
        self._vectors = encoder.encode(prompts)

    def twins(self, ours: list[int], theirs: list[int]) -> set[int]:
        return self._close(ours, self._vectors[theirs])

    def close_to(self, texts: Sequence[str]) -> set[int]:
        return (
            self._close(range(len(self._vectors)), self._encoder.encode(texts)) if texts else set()
        )

    def _close(self, ours: Sequence[int], others: NDArray[np.float32]) -> set[int]:
        blocks = (np.array(ours[start : start + _BLOCK]) for start in range(0, len(ours), _BLOCK))
        return {
            int(place)
            for block in blocks
            for place in block[(self._vectors[block] @ others.T).max(axis=1) >= self._cosine]
        }


def _file(model: str, name: str) -> str:
    from huggingface_hub import hf_hub_download

    if Path(model).is_dir():
        if not (file := Path(model, name)).is_file():
            raise BadInput(f"{model} is not a sentence model's folder: it has no {name}")
        return str(file)
    try:
        return str(hf_hub_download(model, name))
    except (OSError, ValueError) as error:
        raise Unavailable(
            f"{model} is not a folder, and the model hub did not give its {name}: "
            f"{str(error).splitlines()[0]}"
        ) from None
