"""The `review` flag, and the languages that a trained model claims."""

import pytest
from tokenizers import Tokenizer
from tokenizers.models import WordLevel

from tocsin.model.datasets.corpora.invented import read_invented
from tocsin.model.text.language import detect_training_languages, is_foreign
from tocsin.model.text.tokenization import get_mask_id
from tocsin.model.training.bundle.splits import INVENTED_DIRECTORY


def build_tokenizer(*words):
    return Tokenizer(WordLevel({word: id for id, word in enumerate(["?", *words])}, "?"))


@pytest.mark.parametrize(
    "text",
    [
        "Pomocy, jesteśmy uwięzieni na dachu",
        "we zitten vast op het dak en het water stijgt",
        "Cứu với, nhà tôi bị ngập rồi",
        "살려주세요",
        "ช่วยด้วย น้ำท่วมบ้าน",
        "Βοήθεια είμαστε εγκλωβισμένοι",
        "maji yamejaa nyumbani tusaidieni",
        "کمک کنید زیر آوار مانده‌ایم",
        "বাঁচান আমরা আটকে আছি",
    ],
)
def test_other_languages_need_review(text, bundled):
    assert bundled.predict([text])[0].review


@pytest.mark.parametrize(
    "text",
    [
        *("help", "SOS", "HELP US", "pls hlp", "Fire in San Ovelo", "RIP 🙏", "", "911"),
        "ayuda por favor",
        "Tulungan niyo kami please",
        "हम छत पर फंसे हैं, नाव भेजो",
        "hum chhat par phanse hain madad karo",
        "Nou bloke anba kay la, vin ede nou",
        "النجدة",
        "救命",
    ],
)
def test_the_bundled_languages_need_no_review(text, bundled):
    assert not bundled.predict([text])[0].review


def test_a_foreign_tag_is_trusted_and_a_familiar_tag_is_verified(bundled):
    texts = ["Help"] + ["send a boat"] * 3 + ["Pomocy, jesteśmy uwięzieni na dachu"]
    predictions = bundled.predict(texts, ["nl", "en-GB", "und", "qme", "en"])
    assert [prediction.review for prediction in predictions] == [True, False, False, False, True]


@pytest.mark.parametrize(("tag", "code"), [("iw", "he"), ("in", "id"), ("fil", "tl"), ("zh-TW", "zh")])
def test_platform_tags_match_standard_codes(tag, code):
    assert not is_foreign("112", tag, [code], build_tokenizer())
    assert is_foreign("112", tag, ["en"], build_tokenizer())


def test_an_english_model_sends_spanish_to_review():
    tokenizer = build_tokenizer("send", "boat")
    assert is_foreign("Estamos atrapados en el techo", None, ["en"], tokenizer)
    assert not is_foreign("send a boat", None, ["en"], tokenizer)


def test_a_training_set_of_six_equal_languages_claims_all_six():
    languages = ["de", "es", "fr", "ja", "ru", "tr"]
    texts = [sample.text for sample in read_invented(INVENTED_DIRECTORY / "test") if sample.lang in languages]
    assert detect_training_languages([*texts, "Pomocy, jesteśmy uwięzieni na dachu"]) == languages


@pytest.mark.parametrize(
    ("special_tokens", "expected_id"), [(["[CLS]", "[MASK]"], 2), (["<mask>"], 1), ([], 0)]
)
def test_the_mask_token_is_found_under_either_name(special_tokens, expected_id):
    tokenizer = build_tokenizer()
    tokenizer.add_special_tokens(special_tokens)
    assert get_mask_id(tokenizer) == expected_id
