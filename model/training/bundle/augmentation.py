"""Variants of the posts with location markup: other locations, digits, hashtags, typos and context."""

import random
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from tocsin.model.datasets.corpora.base import IRRELEVANT, PRIORITY, Sample
from tocsin.model.locations.spans import MARKUP
from tocsin.model.text.tokenization import LINK_MARKER
from tocsin.model.training.bundle.splits import Split, SplitSample

VARIANT_COUNTS = {"invented": 8, "idrisi": 3}
MAX_PADDED_LENGTH = 140  # characters: with its padding, a post must still fit in one window
MAX_FILLER_LENGTH = 50
_HASHTAG = re.compile(r"(?<!\S)#(?:\w|\{[a-z]:[^{}]*\})+")
_PUNCTUATION = re.compile(r"(?<!\{[a-z])[.,;:!?¿¡،。、，！？।]+")
_LONG_WORD = re.compile(r"[^\W\d_]{4,}")
_PHONE_NUMBER = re.compile(r"\+?\d[\d -]{7,}\d")


class Augmenter:
    """Draws locations, hashtags and filler sentences from the samples that every model may train on."""

    def __init__(self, samples: Sequence[SplitSample]) -> None:
        self.rng = random.Random(0)
        posts = [s for split, s in samples if split == Split.VALIDATION and s.corpus != "parallel"]
        locations, hashtags = defaultdict(set), defaultdict(set)
        for post in posts:
            for match in MARKUP.finditer(post.text):
                locations[post.lang, match[1]].add(match[0])
                locations[None, match[1]].add(match[0])
            if post.has_spans and post.targets.get(PRIORITY, 1) < 0.75:
                hashtags[post.lang].update(_HASHTAG.findall(post.text))
        self.locations = {key: sorted(names) for key, names in locations.items()}
        self.hashtags = {lang: sorted(tags) for lang, tags in hashtags.items()}
        self.fillers: dict[str | None, list[str]] = defaultdict(list)
        for _, sample in samples:
            if sample.corpus == "parallel" and sample.targets and len(sample.text) < MAX_FILLER_LENGTH:
                self.fillers[sample.lang].append(sample.text)

    def iter_variants(self, samples: Sequence[SplitSample]) -> Iterator[SplitSample]:
        for split, sample in samples:
            for _ in range(VARIANT_COUNTS.get(sample.corpus, 0) if split < Split.HELD_OUT else 0):
                yield (
                    split,
                    replace(sample, corpus=f"{sample.corpus}-respelled", text=self._respell_post(sample)),
                )

    def _respell_post(self, sample: Sample) -> str:
        """Changes that keep the labels and the location markup valid."""
        rng, lang = self.rng, sample.lang
        text = self._replace_locations(sample.text.removesuffix(LINK_MARKER), lang)
        text = re.sub(r"\d{2,}", lambda match: "".join(rng.choices("0123456789", k=len(match[0]))), text)
        edits: list[tuple[float, Callable[[str], str]]] = [
            (0.3, lambda text: _HASHTAG.sub("", text)),
            (0.15, lambda text: _PHONE_NUMBER.sub("", text)),
            (0.1, lambda text: self._pad_with_fillers(text, sample)),
            (0.25, lambda text: _PUNCTUATION.sub("" if lang in ("ja", "zh") else " ", text)),
            (0.25, _strip_accents),
            (0.3, lambda text: _LONG_WORD.sub(self._mistype_word, text)),
            (0.3, lambda text: self._add_hashtags(text, lang)),
            (0.3, lambda text: text + LINK_MARKER),
        ]
        for probability, edit in edits:
            if rng.random() < probability:
                text = edit(text).strip() or text
        return text

    def _replace_locations(self, text: str, lang: str | None) -> str:
        def choose_location(match: re.Match[str]) -> str:
            key = None if self.rng.random() < 0.1 else lang, match[1]
            return (
                self.rng.choice(self.locations.get(key, [match[0]])) if self.rng.random() < 0.7 else match[0]
            )

        return MARKUP.sub(choose_location, text)

    def _mistype_word(self, match: re.Match[str]) -> str:
        word = match[0]
        if self.rng.random() > 0.15:
            return word
        index = self.rng.randrange(1, len(word) - 1)
        head, letter, tail = word[:index], word[index], word[index + 1 :]
        return head + self.rng.choice((tail, tail[0] + letter + tail[1:], 2 * letter + tail))

    def _add_hashtags(self, text: str, lang: str | None) -> str:
        pool = self.hashtags.get(lang) or self.hashtags["en"]
        hashtags = " ".join(self.rng.choices(pool, k=self.rng.randint(1, 3)))
        return f"{hashtags} {text}" if self.rng.random() < 0.3 else f"{text} {hashtags}"

    def _pad_with_fillers(self, text: str, sample: Sample) -> str:
        """A call for help amid small talk is still a call for help."""
        fillers = self.fillers[sample.lang]
        if len(text) > MAX_PADDED_LENGTH or not fillers or sample.targets.get(IRRELEVANT, 1):
            return text
        sentences = self.rng.choices(fillers, k=self.rng.randint(1, 5))
        sentences.insert(self.rng.randint(0, len(sentences)), f"{text}.")
        return " ".join(sentences)


def _strip_accents(text: str) -> str:
    decomposed = unicodedata.normalize("NFD", text.replace("ı", "i"))
    return unicodedata.normalize("NFC", re.sub("(?<=[A-Za-z])[\u0300-\u036f]+", "", decomposed))
