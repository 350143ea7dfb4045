"""Clean text to token ids. Normalization and truncation are tokenizer settings, stored with the model."""

import re
from collections.abc import Sequence

from tokenizers import Encoding, Regex, Tokenizer
from tokenizers.normalizers import Lowercase, Normalizer, Replace
from tokenizers.normalizers import Sequence as Steps

from tocsin.model.text.cleaning import clean_raw_text, has_link
from tocsin.model.training.recipes import Recipe

LINK_MARKER = " http"
WINDOW_OVERLAP = 0.125
# `\w` lacks combining marks: Latin accents, Arabic vowel marks, and the vowel signs of Indic scripts.
_WORD_CHARACTER = r"[\w\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0981-\u0e7f]"
WORD = re.compile(rf"{_WORD_CHARACTER}+(?:['’]{_WORD_CHARACTER}+)*")
UNSPACED_SCRIPT = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")  # Thai, Lao, kana, Han

# The function words that the released WOS test split lacks: NLTK's English list.
_STOP_WORDS = """
    a about above after again against ain all am an and any are aren as at be because been before being below
    between both but by can couldn d did didn do does doesn doing don down during each few for from further
    had hadn has hasn have haven having he her here hers herself him himself his how i if in into is isn it
    its itself just ll m ma me mightn more most mustn my myself needn no nor not now o of off on once only or
    other our ours ourselves out over own re s same shan she should shouldn so some such t than that the their
    theirs them themselves then there these they this those through to too under until up ve very was wasn we
    were weren what when where which while who whom why will with won wouldn y you your yours yourself
    yourselves
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())


def build_content_word_normalizer() -> Normalizer:
    """Lower-cases, then drops stop words and every token that is not wholly letters and digits."""
    punctuation = r"""[;@#$%&?!()\[\]{}<>"]|[,:](?!\d)|'s\b|'(?!\w)|\.(?!\S)|--"""
    mixed = r"(?<!\S)[\p{L}\p{N}]*+[^\s\p{L}\p{N}]\S*+"
    stop_word = rf"(?<!\S)(?:{'|'.join(sorted(STOP_WORDS))})(?!\S)"
    return Steps(
        [Lowercase(), *(Replace(Regex(pattern), " ") for pattern in (punctuation, mixed, stop_word))]
    )


def build_camel_case_normalizer() -> Normalizer:
    """`#NepalEarthquake` becomes two tokens instead of five."""
    return Replace(Regex("(?<=[a-z])(?=[A-Z])"), " ")


def configure_tokenizer(tokenizer: Tokenizer, recipe: Recipe) -> Tokenizer:
    steps = (
        [build_content_word_normalizer()]
        if recipe.normalise
        else [build_camel_case_normalizer()]
        if recipe.multi_label
        else []
    )
    if steps:
        tokenizer.normalizer = Steps([*steps, *filter(None, [tokenizer.normalizer])])
    return configure_windows(tokenizer, recipe)


def configure_windows(tokenizer: Tokenizer, recipe: Recipe) -> Tokenizer:
    tokenizer.no_padding()
    tokenizer.enable_truncation(recipe.max_tokens, stride=int(recipe.max_tokens * WINDOW_OVERLAP))
    return tokenizer


def get_mask_id(tokenizer: Tokenizer) -> int:
    """Return the id of `[MASK]` or `<mask>`, or 0, the unknown word of a word-level vocabulary."""
    special_tokens = tokenizer.get_added_tokens_decoder().items()
    return next((id for id, token in special_tokens if "mask" in token.content.lower()), 0)


def build_model_input(text: str, clean_text: str, recipe: Recipe) -> str:
    return clean_text + LINK_MARKER if recipe.mark_links and has_link(text) else clean_text


def get_windows(encoding: Encoding, recipe: Recipe) -> list[Encoding]:
    """A request can be anywhere in a post, so multi-label models use all windows. The others truncate."""
    return [encoding, *encoding.overflowing] if recipe.multi_label else [encoding]


def encode_first_windows(tokenizer: Tokenizer, texts: Sequence[str], recipe: Recipe) -> list[list[int]]:
    """Return the token ids of the first window of each raw text."""
    inputs = [build_model_input(text, clean_raw_text(text), recipe) for text in texts]
    return [encoding.ids for encoding in tokenizer.encode_batch_fast(inputs)]
