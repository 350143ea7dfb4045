import math

import pytest
import torch
from tokenizers import Tokenizer
from tokenizers.models import WordLevel

from tocsin.model.datasets.examples import Dataset, Example
from tocsin.model.nn import ensemble
from tocsin.model.nn.cled import squash_vectors
from tocsin.model.nn.network import InferenceModule
from tocsin.model.nn.tensors import pad_rows
from tocsin.model.nn.two_step import TwoStep
from tocsin.model.text.tokenization import (
    build_content_word_normalizer,
    configure_tokenizer,
    encode_first_windows,
)
from tocsin.model.training.concepts import rank_concepts
from tocsin.model.training.initialization import initialize_model
from tocsin.model.training.recipes import RECIPES, TWO_STEP_RECIPE
from tocsin.schemas.taxonomy import Taxonomy

CPU = torch.device("cpu")


def test_both_attention_steps_match_a_worked_example():
    """With 2d = 2, identity readers, and a matcher of W1 = [1, 1], b1 = -1, W2 = 2, b2 = 0."""
    label_tensors = {
        "descriptions": torch.tensor([[[1.0, 0], [0, 1]], [[0, -1], [9, 9]]]),
        "description_mask": torch.tensor([[True, True], [True, False]]),
        "intents": torch.tensor([[[math.sqrt(2) * math.log(3), 0]]]),
        "intent_mask": torch.tensor([[True]]),
    }
    recipe = TWO_STEP_RECIPE.copy_with(reader="linear", hidden=1, members=1)
    head = (
        TwoStep(recipe, Taxonomy.from_paths([("I", "A"), ("I", "B")]), label_tensors)
        .eval()
        .requires_grad_(False)
    )
    for reader in head.read_text, head.read_label:
        reader.linear.weight.copy_(torch.eye(2))
        reader.linear.bias.zero_()
    for layer, weight, bias in (head.middle, 1, -1), (head.score, 2, 0):
        layer.weight.fill_(weight)
        layer.bias.fill_(bias)

    # h_u . h_l / sqrt(2) is (ln 3, 0) for A, so its weights are (3/4, 1/4). B has one word.
    weights, a_label = head.compute_label_attention()
    torch.testing.assert_close(weights[0], torch.tensor([[0.75, 0.25], [1, 0]]))
    torch.testing.assert_close(a_label[0], torch.tensor([[0.75, 0.25], [0, -1]]))

    # A: weights (1.5, 1), a_hier (3, 4), score 2 * (7 - 1). B: weights (0, -4), a_hier (0, -16), score 0.
    states, mask = torch.tensor([[[2.0, 0], [0, 4], [7, 7]]]), torch.tensor([[True, True, False]])
    output = head(states, mask, head.compute_label_vectors())
    torch.testing.assert_close(output.attention[0, 0], torch.tensor([[1.5, 1, 0], [0, -4, 0]]))
    assert output.logits[0, 0, 0] - output.logits[0, 0, 1] == pytest.approx(12)


def test_each_member_of_the_batched_bilstm_matches_torch_lstm():
    torch.manual_seed(0)
    batched, inputs = (
        ensemble.BiLSTM(members=2, width=5, hidden=3).requires_grad_(False),
        torch.randn(3, 4, 5),
    )
    batched.bias.normal_()
    mask = torch.arange(4) < torch.tensor([2, 4, 1])[:, None]
    states = batched(inputs, mask)
    for member in range(2):
        lstm = torch.nn.LSTM(5, 3, bidirectional=True).requires_grad_(False)
        for direction, (input_weight, recurrent_weight, bias, recurrent_bias) in enumerate(lstm.all_weights):
            input_weight.copy_(batched.input[member, direction].T)
            recurrent_weight.copy_(batched.recurrent[member, direction].T)
            bias.copy_(batched.bias[member, direction, 0])
            recurrent_bias.zero_()
        for row in range(3):
            expected, (final_state, _) = lstm(inputs[row, mask[row]])
            torch.testing.assert_close(states[member, row, mask[row]], expected)
            torch.testing.assert_close(batched.pool_states(states, mask)[member, row], final_state.flatten())


@pytest.mark.slow
@pytest.mark.parametrize("name", RECIPES)
def test_scores_are_the_same_alone_and_in_a_padded_batch(name, tiny, own_data):
    model = initialize_model(*own_data, tiny(name), CPU)
    rows = encode_first_windows(
        model.tokenizer, ["need a boat", "", "the river is over the wall " * 6], tiny(name)
    )
    module = InferenceModule(model.network)
    batch_logits = module(*pad_rows(rows))[0]
    for index, row in enumerate(rows):
        torch.testing.assert_close(module(*pad_rows([row]))[0][0], batch_logits[index], atol=1e-4, rtol=1e-4)
    assert not torch.allclose(batch_logits[0], batch_logits[2])


@pytest.mark.slow
def test_routing_couplings_sum_to_1_over_each_parents_children(tiny, own_data):
    level = initialize_model(*own_data, tiny("cled"), CPU).network.head.levels[1]
    couplings, labels = level.route_concepts()
    for parent in range(3):
        torch.testing.assert_close(couplings[level.parent == parent].sum(0), torch.ones(30))
    assert not torch.allclose(*labels[level.parent == level.parent.bincount().argmax()]), (
        "sibling classes must have distinct embeddings"
    )


def test_squash_preserves_the_direction_and_bounds_the_norm():
    torch.testing.assert_close(squash_vectors(torch.tensor([3.0, 4])), torch.tensor([0.6, 0.8]) * 25 / 26)
    assert squash_vectors(torch.zeros(2)).tolist() == [0, 0]


def test_concepts_are_keywords_or_else_positively_associated_words():
    taxonomy = Taxonomy.from_paths([("Fire",), ("Flood",), ("Quake",), ("Storm",)])
    examples = [
        Example("1", "smoke rising", ("Fire",), keywords=("wild fire", "ash")),
        Example("2", "smoke rising", ("Fire",), keywords=("ash",)),
        Example("3", "river rising", ("Flood",)),
        Example("4", "the river rising fast", ("Flood",)),
        Example("5", "rising", ("Quake",)),
    ]
    tokenizer = configure_tokenizer(Tokenizer(WordLevel()), RECIPES["cled"])
    assert rank_concepts(Dataset.from_examples(examples, taxonomy), taxonomy, tokenizer, 2) == {
        ("Fire",): ["ash", "fire"],
        ("Flood",): ["river", "fast"],  # "smoke" has a high chi-square, but a negative association
        ("Quake",): ["Quake"],
        ("Storm",): ["Storm"],
    }


def test_normalization_matches_the_released_wos_split():
    text = "The data-parallel model's gain (0.05) and/or H2O, in 120 trials."
    words = build_content_word_normalizer().normalize_str(text).split()
    assert words == ["model", "gain", "h2o", "120", "trials"]
