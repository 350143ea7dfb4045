"""The student's vocabulary: a lower-case subset of XLM-R's, plus frequent words that XLM-R splits."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import orjson
from tokenizers import Regex, Tokenizer, normalizers, pre_tokenizers
from tokenizers.models import Unigram
from tokenizers.processors import TemplateProcessing

from tocsin.model.datasets.corpora.base import Sample
from tocsin.model.locations.spans import strip_markup
from tocsin.model.nn.encoders import load_pretrained_tokenizer

TEACHER_ENCODER = "intfloat/multilingual-e5-large"  # it has XLM-R's vocabulary
PIECE_COUNT = 54_000
WORD_COUNT = 18_000
MAX_WORD_PIECES = 6
MIN_GROUP_SIZE = 200_000  # tokens: frequencies in a smaller group are scaled down
SPECIAL_TOKENS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
START_ID, PADDING_ID, END_ID = range(3)  # as in XLM-R
WORD_START = "▁"
PRIOR_WEIGHT = 3  # of XLM-R's own token probability, against the frequency in one language's samples
# Latin, Cyrillic, Arabic, Devanagari, punctuation and symbols, kana, Han, full-width forms and emoji.
_SUPPORTED_SCRIPTS = re.compile(
    "[\0-\u017f\u0400-\u045f\u0490\u0491\u0600-\u06ff\u0900-\u097f\u2000-\u30ff\u4e00-\u9fff\ufe0f"
    "\U0001f000-\U0001faff]+"
)

_WORD = re.compile("(?:[^\\W\\d_\u3000-\u9fff]|[\u0900-\u0963]){2,}")  # \w lacks Devanagari vowel signs

type Vocabulary = dict[str, tuple[int, float]]  # each token's id in XLM-R, and its log-probability


def build_vocabulary(samples: Sequence[Sample]) -> tuple[Tokenizer, list[list[int]]]:
    """Return the student's tokenizer, and each of its tokens as ids of XLM-R's pieces."""
    return _add_words(_select_pieces(samples), samples)


def _select_pieces(samples: Sequence[Sample]) -> Vocabulary:
    """A token that XLM-R has in several cases, such as `Houston`, keeps the id of the most frequent."""
    source = orjson.loads(load_pretrained_tokenizer(TEACHER_ENCODER).to_str())["model"]["vocab"]
    source_ids = {token: id for id, (token, _) in enumerate(source)}
    candidates: Vocabulary = {token: (source_ids[token], 0.0) for token in SPECIAL_TOKENS}
    for token, score in sorted(source, key=lambda entry: -entry[1]):
        lower = unicodedata.normalize("NFKC", token).replace("İ", "i").lower()
        if _SUPPORTED_SCRIPTS.fullmatch(lower):
            candidates.setdefault(lower, (source_ids[token], score))

    tokenizer = _build_tokenizer({token: score for token, (_, score) in candidates.items()})
    ranks = PRIOR_WEIGHT * np.exp([score for _, score in candidates.values()])
    for group in _group_texts(samples):
        ids = np.concatenate([encoding.ids for encoding in tokenizer.encode_batch_fast(group)])
        ranks += np.bincount(ids, minlength=len(ranks)) / max(len(ids), MIN_GROUP_SIZE)
    ranks[[len(token) == 1 for token in candidates]] = math.inf
    kept = set(np.argsort(-ranks, kind="stable")[:PIECE_COUNT].tolist())
    return {token: entry for index, (token, entry) in enumerate(candidates.items()) if index in kept}


def _add_words(pieces: Vocabulary, samples: Sequence[Sample]) -> tuple[Tokenizer, list[list[int]]]:
    """XLM-R splits words such as `earthquake`. As one token, a word is faster and has its own vector."""
    scores = {token: score for token, (_, score) in pieces.items()}
    tokenizer = _build_tokenizer(scores)
    frequencies: dict[str, float] = defaultdict(float)
    for group in _group_texts(samples):
        counts = Counter(_WORD.findall(tokenizer.normalizer.normalize_str(" ".join(group))))
        size = max(counts.total(), MIN_GROUP_SIZE)
        for word, count in counts.items():
            frequencies[WORD_START + word] += (count - 1) / size
    source_ids = [[id] for id, _ in pieces.values()]
    for word in sorted(frequencies, key=frequencies.__getitem__, reverse=True):
        tokens = tokenizer.model.tokenize(word)
        if word not in scores and len(tokens) <= MAX_WORD_PIECES and all(t.value in pieces for t in tokens):
            scores[word] = sum(scores[token.value] for token in tokens) + 1  # so it wins over its pieces
            source_ids.append([pieces[token.value][0] for token in tokens])
        if len(source_ids) == len(pieces) + WORD_COUNT:
            break
    return _build_tokenizer(scores), source_ids


def _group_texts(samples: Sequence[Sample]) -> Iterator[list[str]]:
    """Group by language and register, so that a language with few samples gets its share of tokens."""
    groups = defaultdict(list)
    for sample in samples:
        is_parallel = sample.corpus in ("parallel", "paragraphs")
        groups[sample.lang or sample.corpus, is_parallel].append(strip_markup(sample.text))
    return iter(groups.values())


def _build_tokenizer(scores: dict[str, float]) -> Tokenizer:
    tokenizer = Tokenizer(Unigram(list(scores.items()), unk_id=SPECIAL_TOKENS.index("<unk>")))
    tokenizer.add_special_tokens(SPECIAL_TOKENS)
    tokenizer.normalizer = normalizers.Sequence(
        [
            normalizers.NFKC(),
            normalizers.Replace(Regex("(?<=[a-z])(?=[A-Z])|(?<=#)(?=\\w)|_"), " "),  # splits hashtags
            normalizers.Replace("İ", "i"),  # Lowercase would give i and a combining dot
            normalizers.Lowercase(),
        ]
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    )
    special_ids = [("<s>", START_ID), ("</s>", END_ID)]
    tokenizer.post_processor = TemplateProcessing(single="<s> $A </s>", special_tokens=special_ids)
    return tokenizer
