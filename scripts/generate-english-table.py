#!/usr/bin/env python3
# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "huggingface-hub==0.36.0",
#     "numpy==2.4.6",
#     "onnxruntime==1.32.0",
#     "PyStemmer==2.2.0.3",
#     "tokenizers==0.22.1",
#     "wordfreq==3.1.1",
# ]
# ///
"""Rebuild guest/core/data/english.tsv; the README there describes it.

Run with `uv run scripts/generate-english-table.py`. A row is a stem, a tab, its
Zipf frequency in tenths, and its neighbours, each ending in its cosine in tenths.
PyStemmer stays on 2.2, which stems as the rust-stemmers crate does.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

DATA = Path(__file__).resolve().parent.parent / "guest" / "core" / "data"
MODEL = "Xenova/all-MiniLM-L6-v2"

WORDS = 30_000
# Rarer stems have unreliable vectors, so they neither have neighbours nor are any.
STEMS_WITH_NEIGHBOURS = 9_000
NEIGHBOURS = 16
MIN_COSINE = 0.4
BATCH = 256

# These packages ship no type information, so their signatures are stated here.
stem: Callable[[str], str] = import_module("Stemmer").Stemmer("english").stemWord
word_shares: Callable[[str], dict[str, float]] = import_module(
    "wordfreq"
).get_frequency_dict
download: Callable[[str, str], str] = import_module("huggingface_hub").hf_hub_download


def words_by_stem() -> dict[str, dict[str, float]]:
    """Group the commonest words, with their shares of all text, by stem."""
    stop_words = set((DATA / "stop-words.txt").read_text(encoding="utf-8").split())
    groups: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for word, share in list(word_shares("en").items())[:WORDS]:
        if re.fullmatch("[a-z]{3,}", word) and word not in stop_words:
            groups[stem(word)][word] = share
    return groups


def embed(words: list[str]) -> NDArray[np.float32]:
    """Give unit vectors, less their mean, which only says that a text is one word."""
    tokenizer = import_module("tokenizers").Tokenizer.from_file(
        download(MODEL, "tokenizer.json")
    )
    tokenizer.enable_padding()
    runtime = import_module("onnxruntime")
    runtime.disable_telemetry_events()
    model = runtime.InferenceSession(download(MODEL, "onnx/model.onnx"))
    batches = []
    for start in range(0, len(words), BATCH):
        encoded = tokenizer.encode_batch(words[start : start + BATCH])
        ids = np.array([text.ids for text in encoded])
        mask = np.array([text.attention_mask for text in encoded])
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        batches.append((model.run(None, inputs)[0] * mask[:, :, None]).sum(axis=1))
    vectors: NDArray[np.float32] = np.concatenate(batches).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    vectors -= vectors.mean(axis=0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors


def main() -> None:
    groups = words_by_stem()
    shares = {root: sum(words.values()) for root, words in groups.items()}
    rows = {root: [str(round(10 * (9 + math.log10(s))))] for root, s in shares.items()}

    common = sorted(shares, key=lambda root: -shares[root])[:STEMS_WITH_NEIGHBOURS]
    # wordfreq lists the commonest first, and that word speaks for its stem.
    vectors = embed([next(iter(groups[root])) for root in common])
    for index, root in enumerate(common):
        cosines = vectors @ vectors[index]
        cosines[index] = 0
        rows[root] += [
            f"{common[other]}{min(9, int(10 * cosines[other]))}"
            for other in np.argsort(-cosines)[:NEIGHBOURS]
            if cosines[other] >= MIN_COSINE
        ]

    lines = (f"{root}\t{' '.join(rows[root])}\n" for root in sorted(rows))
    (DATA / "english.tsv").write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
