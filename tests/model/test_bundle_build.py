"""The data and the training code of the bundled model."""

import dataclasses
import re
from collections import Counter
from itertools import accumulate, chain, product
from unittest import mock

import numpy as np
import pytest
import torch

from tocsin.model.datasets.corpora.base import PRIORITY, RESCUE, TYPES
from tocsin.model.datasets.corpora.invented import read_invented
from tocsin.model.locations.spans import MARKUP, TAGS
from tocsin.model.manifest import BUNDLED_DIRECTORY, GRAPH_FILE, Manifest
from tocsin.model.nn.encoders import build_model_from_config
from tocsin.model.runtime.onnx_runtime import OnnxRuntime
from tocsin.model.training.bundle import __main__ as build_module
from tocsin.model.training.bundle import stages
from tocsin.model.training.bundle.augmentation import Augmenter
from tocsin.model.training.bundle.corpus import IGNORED_TAG, Corpus
from tocsin.model.training.bundle.distillation import STATE_SIZE, build_transfer_set, predict_rows
from tocsin.model.training.bundle.embeddings import TokenVectors
from tocsin.model.training.bundle.recombination import splice_posts
from tocsin.model.training.bundle.splits import INVENTED_DIRECTORY, Split, read_samples
from tocsin.model.training.bundle.student import EMBEDDING_SIZE, Student
from tocsin.model.training.bundle.teacher import Teacher
from tocsin.model.training.bundle.vocabulary import END_ID, PADDING_ID, START_ID

MANIFEST = Manifest.read(BUNDLED_DIRECTORY)


@pytest.fixture(scope="module")
def tokenizer():
    return MANIFEST.load_tokenizer(BUNDLED_DIRECTORY)


@pytest.fixture(scope="module")
def samples():
    """English invented posts. One in ten is withheld from the validation model."""
    posts = [sample for sample in read_invented(INVENTED_DIRECTORY / "test") if sample.lang == "en"]
    return [(Split.VALIDATION if index % 10 else Split.STAND_IN, post) for index, post in enumerate(posts)]


@pytest.fixture(scope="module")
def corpus(samples, tokenizer):
    variants = list(Augmenter(samples).iter_variants(samples))[::8]
    calls = [(split, post) for split, post in samples if post.targets[RESCUE]]
    tweets = [(split, dataclasses.replace(post, corpus="trecis-2019")) for split, post in calls]
    return Corpus.from_samples([*samples, *variants, *tweets], tokenizer)


@pytest.fixture(scope="module")
def vectors(tokenizer):
    """Every third token has a second piece."""
    torch.manual_seed(0)
    ids = torch.arange(tokenizer.get_vocab_size())
    second_pieces = torch.where((ids % 3 == 0) & (ids > END_ID), 7, PADDING_ID)
    pieces = torch.stack([ids.where(ids < 100, ids % 90 + 10), second_pieces], 1)
    return TokenVectors(torch.randn(len(ids), EMBEDDING_SIZE), ids[:, None], ids >= 0, pieces)


@pytest.fixture
def teacher(corpus, vectors):
    torch.manual_seed(0)
    config = {"hidden_size": STATE_SIZE, "intermediate_size": 16, "num_attention_heads": 2}
    model = build_model_from_config(
        config | {"model_type": "xlm-roberta", "num_hidden_layers": 1, "vocab_size": 100}
    )
    with mock.patch("tocsin.model.training.bundle.teacher.load_pretrained_model", return_value=model):
        return Teacher(corpus, vectors.pieces)


def test_every_language_has_enough_well_formed_training_posts():
    posts = [post for path in INVENTED_DIRECTORY.glob("*/") for post in read_invented(path)]
    counts = Counter(post.lang for post in posts if post.event != "test")
    assert sorted(counts) == MANIFEST.languages
    assert min(counts.values()) >= 300
    assert counts["en"] >= 1500
    assert [post.id for post in posts if re.search("[{}]", MARKUP.sub("", post.text))] == []


def test_variants_keep_valid_markup_and_their_split(samples):
    variants = list(Augmenter(samples).iter_variants(samples))
    splits = {sample.id: split for split, sample in samples}
    assert len({variant.text for _, variant in variants}) > 5 * len(samples)
    for split, variant in variants:
        assert split == splits[variant.id]
        assert not re.search("[{}]", MARKUP.sub("", variant.text))


def test_spliced_posts_are_a_prefix_and_a_suffix_of_weighted_rows(corpus, vectors):
    torch.manual_seed(0)
    weights = (torch.arange(len(corpus.ids)) < 5).float()
    sources = [row[row != PADDING_ID].tolist() for row in corpus.ids[:5]]
    expected = {
        (*first[:end], *second[start:])
        for first, second in product(sources, sources)
        for end, start in product(range(1, len(first)), range(1, len(second)))
    }
    spliced = splice_posts(corpus.ids, weights, 500, vectors)
    rows = {tuple(row[: (row != PADDING_ID).sum()].tolist()) for row in spliced}
    assert len(rows) > 300
    assert {row for row in rows if len(row) < corpus.ids.shape[1]} <= expected
    assert {(row[0], row[-1]) for row in rows} == {(START_ID, END_ID)}


def test_the_teacher_reads_each_token_as_its_pieces(teacher, corpus, vectors):
    ids = corpus.ids[:8]
    _, tag_logits, _ = teacher.eval()(ids, int(teacher.compute_lengths(ids).max()))
    tokens = [[piece for piece in vectors.pieces[id].tolist() if piece != PADDING_ID] for id in ids[3]]
    states = teacher.encoder(torch.tensor([list(chain(*tokens))]), None)[0]
    starts = list(accumulate(map(len, filter(None, tokens)), initial=0))[:-1]
    assert len(states) > len(starts)
    torch.testing.assert_close(tag_logits[3, : len(starts)], teacher.tagger(states[starts]))


def test_the_transfer_set_mixes_labels_with_the_teacher(teacher, corpus):
    probabilities, tags, _ = predict_rows(teacher, corpus.ids)
    data = build_transfer_set(teacher, corpus, corpus.ids[:3])
    column, row_count = TYPES.index(RESCUE), len(corpus.ids)
    expected = 0.7 * corpus.targets[:, column].float() + 0.3 * probabilities[:, column]
    assert data.targets[:row_count, column] == pytest.approx(expected, abs=0.01)
    assert data.targets[row_count:] == pytest.approx(probabilities[:3], abs=0.01)
    assert torch.equal(data.tags[:row_count], corpus.tags)
    assert torch.equal(data.tags[row_count:] == IGNORED_TAG, tags[:3] == IGNORED_TAG)


@pytest.mark.slow
def test_a_stage_trains_every_head_on_its_own_split_alone(teacher, corpus, vectors, tokenizer, monkeypatch):
    monkeypatch.setattr(stages, "TEACHER_BATCH_SIZE", 16)
    stage = dataclasses.replace(
        stages.STAGES[0], spliced_count=200, step_count=60, learning_rate=5e-4, batch_size=16
    )
    student = Student(corpus, vectors, tokenizer, MANIFEST.taxonomy)
    initial = {name: value.detach().clone() for name, value in student.named_parameters()}
    rows = (corpus.splits == Split.VALIDATION).nonzero()[:64, 0]
    with (
        mock.patch.object(teacher, "compute_losses", wraps=teacher.compute_losses) as teacher_step,
        mock.patch.object(student, "compute_losses", wraps=student.compute_losses) as student_step,
    ):
        stages.train_teacher(teacher, corpus, stage)
        data = stages.label_stage(teacher, corpus, vectors, stage)
        before = sum(student.compute_losses(rows, 64, data).values())
        stages.train_student(student, corpus, data, stage)
    assert sum(student.compute_losses(rows, 64, data).values()) < 0.9 * before
    assert [name for name, value in student.named_parameters() if torch.equal(value, initial[name])] == []
    for step in teacher_step, student_step:
        sampled = torch.cat([call.args[0] for call in step.call_args_list])
        assert set(corpus.splits[sampled[sampled < len(corpus.ids)]].tolist()) == {Split.VALIDATION}


@pytest.mark.slow
def test_the_build_resumes_from_its_work_directory(
    teacher, corpus, vectors, tokenizer, tmp_path, monkeypatch
):
    settings = {"spliced_count": 20, "step_count": 2, "batch_size": 8}
    short_stages = [dataclasses.replace(stage, **settings) for stage in stages.STAGES]
    monkeypatch.setattr(build_module, "STAGES", short_stages)
    monkeypatch.setattr(build_module, "Teacher", lambda *_: teacher)
    monkeypatch.setattr(build_module, "train_teacher", train_teacher := mock.Mock())
    monkeypatch.setattr(build_module, "read_taxonomy", lambda _: MANIFEST.taxonomy)
    build = build_module.Build(tmp_path, tmp_path, "cpu")
    build.tokenizer, build.vectors = tokenizer, vectors
    build.corpus = Corpus(
        **{name: value[:30] if torch.is_tensor(value) else value for name, value in vars(corpus).items()}
    )
    build.corpus.splits = torch.arange(30) % 3

    expected = build.load_student(2).state_dict()
    for name in "student-2.pt", "transfer-set-2.pt":
        (tmp_path / name).unlink()
    torch.testing.assert_close(build.load_student(2).state_dict(), expected)
    assert [call.args[2] for call in train_teacher.call_args_list] == short_stages[:2]


def test_the_graph_gives_location_tags_and_a_sentence_embedding(tokenizer):
    session = OnnxRuntime(MANIFEST.read_file(BUNDLED_DIRECTORY, GRAPH_FILE)).session

    def run_graph(text):
        encoding = tokenizer.encode(text)
        inputs = {"ids": np.array([encoding.ids])}
        logits, embedding = session.run(["location_logits", "sentence_embedding"], inputs)
        return {
            token: TAGS[tag] for token, tag in zip(encoding.tokens, logits[0].argmax(1), strict=True)
        }, embedding[0]

    tags, english = run_graph("The bridge collapsed in Houston")
    assert {token: tag for token, tag in tags.items() if tag != "O"} == {"▁houston": "B-locality"}
    _, spanish = run_graph("Se derrumbó el puente en Houston")
    _, unrelated = run_graph("A shelter opened in Miami")
    assert english @ english == pytest.approx(1, abs=0.001)
    assert english @ spanish > english @ unrelated + 0.2


@pytest.mark.slow
def test_the_stand_in_trains_on_no_post_that_the_model_card_reports(shared):
    samples = [(split, sample) for split, sample in read_samples(shared / "data") if split <= Split.STAND_IN]
    assert not {sample.corpus for _, sample in samples} & {"haiti", "italy"}
    assert not {sample.event for _, sample in samples} & {
        "test",
        "cycloneKenneth2019",
        "2013_Sardinia_floods",
    }
    assert not any(
        (sample.corpus, sample.lang) == ("idrisi", "en") and sample.targets.get(PRIORITY) == 1
        for _, sample in samples
    )
    assert len({sample.event for _, sample in samples if sample.corpus == "trecis-2019"}) == 6
