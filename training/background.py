"""Count how common each word is, in skills and in English, and write sea/index/word_stats.npz."""

from __future__ import annotations

import json
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.common import read_rows
from sea.index.entry import profile_text
from sea.index.terms import split_words, term_of, terms_of
from sea.index.word_stats import WORD_STATS_FILE
from sea.models.onnx import DEFAULT_MODEL, model_folder
from sea.skills.reader import parse_skill
from sea.skills.skill import Origin

MIN_SKILLS = 5  # a word in fewer says more about those skills than about the language


def english_words() -> dict[str, float]:
    """The model's vocabulary is sorted by frequency, so Zipf's law gives each word's share."""
    tokenizer = model_folder(DEFAULT_MODEL, ("tokenizer.json",), download=True) / "tokenizer.json"
    numbers = json.loads(tokenizer.read_bytes())["model"]["vocab"]
    words = [w for w in sorted(numbers, key=numbers.get) if w.isalpha() and w.isascii() and w[1:]]
    return {word: 0.1 / (rank + 3) / (1 + rank / 8000) for rank, word in enumerate(words)}


def write_background(data: Path) -> None:
    pool = read_rows(data / "pool.jsonl.gz")
    uses, files, profiles, spellings, english = (Counter() for _ in range(5))
    for row in pool:
        skill = parse_skill(row["text"].encode(), Path(row["id"], "SKILL.md"), Origin("home"))
        words = split_words(row["text"])
        uses.update(map(term_of, words))
        files.update(set(map(term_of, words)))
        profiles.update(set(terms_of(profile_text(skill.id, skill.profile))))
        spellings.update(set(words))
    plain = english_words()
    for word, share in plain.items():
        english[term_of(word)] += share

    counted = {term for term, count in files.items() if count >= MIN_SKILLS}
    terms = sorted(counted | english.keys())
    in_skills = np.array([[c[t] * (t in counted) for t in terms] for c in (uses, files, profiles)])
    common = {
        w for w, n in spellings.items() if n >= 2 * MIN_SKILLS and w.isalpha() and w.isascii()
    }
    np.savez_compressed(
        WORD_STATS_FILE,
        terms=np.array(terms, dtype=np.uint32),
        skill_uses=in_skills[0].astype(np.uint32),
        skill_files=in_skills[1].astype(np.uint16),
        skill_profiles=in_skills[2].astype(np.uint16),
        english_share=np.array([english[term] for term in terms], dtype=np.float32),
        spellings=np.frombuffer(" ".join(sorted(common | plain.keys())).encode(), dtype=np.uint8),
    )
