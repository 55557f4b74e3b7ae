"""Paraphrases, found by a sentence model."""

import sys
from importlib.util import find_spec

import pytest
from lastgood.core.errors import BadInput, Unavailable
from lastgood.core.model.bundle import Bundle
from lastgood.datasets.audit.meaning import Encoder, Meanings

from ..support import documents
from .test_audit import found, row

needs_embeddings = pytest.mark.skipif(
    not all(map(find_spec, ("huggingface_hub", "onnxruntime", "tokenizers"))),
    reason="the embeddings extra is not installed",
)


@needs_embeddings
def test_a_sentence_model_finds_paraphrases():
    texts = ["How can I reset my password?", "My card has not arrived yet.", "Cancel my transfer"]
    held = ["What is the exchange rate?", "What do I do to reset my password?"]
    held += ["My card still hasn't arrived"]
    rows = [row(text) for text in texts] + [row(text, "holdout") for text in held]

    meanings = Meanings(Encoder("Xenova/all-MiniLM-L6-v2"), texts + held, 0.85)

    assert found(rows) == {}
    assert found(rows, meanings=meanings) == {"embedding": (4, 5)}


@needs_embeddings
@pytest.mark.parametrize(
    "prompt",
    [
        "You sort a bank's mail.\n\nCustomer: How can I reset my password?\nTopic: access",
        'You sort the mail of a bank. For example, "How can I reset my password?" -> access.',
        '[{"role": "user", "content": "How can I reset my password?"}]',
    ],
)
def test_a_sentence_model_finds_paraphrases_of_a_prompts_examples(prompt):
    texts = ["What is the exchange rate?", "What do I do to reset my password?"]
    rows = [row(text, "holdout") for text in texts]
    files = {"prompt.md": prompt.encode()}
    release = documents.release("v2", files=files, request={"system_prompt": "prompt.md"})
    meanings = Meanings(Encoder("Xenova/all-MiniLM-L6-v2"), texts, 0.85)

    assert found(rows, against=Bundle(releases=[release])) == {}
    assert found(rows, against=Bundle(releases=[release]), meanings=meanings) == {"embedding": (1,)}


@needs_embeddings
def test_a_missing_model_is_explained(tmp_path):
    with pytest.raises(BadInput, match=r"has no tokenizer\.json"):
        Encoder(str(tmp_path))


def test_a_missing_extra_is_explained(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(Unavailable, match=r"pip install 'lastgood\[embeddings\]'"):
        Encoder(str(tmp_path))
