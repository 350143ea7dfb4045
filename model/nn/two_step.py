"""Two-step label embedding (Miyazaki et al., EMNLP 2019) and its baselines, as an ensemble.

a_label = softmax(h_u . h_l^T / sqrt(2d)) . h_l       the intent attends over the type's description
a_hier  = (a_label . h_x^T) . h_x                     that vector attends over the text
score   = W2 relu(W1 relu(a_hier) + b1) + b2          one matcher for all types

Shapes: K members, B texts, L types, T tokens, D = 2d.
"""

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from tocsin.model.nn import ensemble
from tocsin.model.nn.encoders import Encoder
from tocsin.model.nn.heads import HeadOutput, LabelTensors
from tocsin.model.nn.tensors import masked_softmax, pad_rows
from tocsin.model.training.recipes import Recipe
from tocsin.schemas.taxonomy import Taxonomy

LABEL_SCALE = 3


class TwoStep(nn.Module):
    def __init__(self, recipe: Recipe, taxonomy: Taxonomy, label_tensors: LabelTensors) -> None:
        super().__init__()
        self.recipe = recipe
        self.descriptions = nn.Buffer(label_tensors["descriptions"])  # [L, T, width]
        self.description_mask = nn.Buffer(label_tensors["description_mask"])
        self.intents = nn.Buffer(label_tensors["intents"])  # [intents, T, width]
        self.intent_mask = nn.Buffer(label_tensors["intent_mask"])
        roots = [root.name for root in taxonomy.levels[0]]
        intent_indexes = torch.tensor([roots.index(leaf.path[0]) for leaf in taxonomy.leaves])
        self.intent_indexes = nn.Buffer(intent_indexes, persistent=False)

        members, hidden, (types, _, width) = recipe.members, recipe.hidden, self.descriptions.shape
        reader = ensemble.BiLSTM if recipe.reader == "bilstm" else ensemble.Projection
        self.read_text = reader(members, width, hidden)
        if recipe.label_vector != "none":
            self.read_label = reader(members, width, hidden)
        self.dropout = nn.Dropout(recipe.dropout)
        self.middle = ensemble.Linear(members, 2 * hidden, hidden)
        self.score = ensemble.Linear(members, hidden, types if recipe.label_vector == "none" else 1)
        if recipe.multi_label:
            self.prior = nn.Parameter(torch.zeros(members, 1, types))
            vector_count = 1 if recipe.label_vector == "none" else types
            self.urgency = ensemble.Linear(members, vector_count * hidden, 1)

    def compute_label_attention(self) -> tuple[Tensor, Tensor]:
        """Step 1: the weights [K, L, T] over each description, and a_label [K, L, D]."""
        h_l = self.read_label(self.descriptions, self.description_mask)  # [K, L, T, D]
        h_u = self.read_label.pool_states(self.read_label(self.intents, self.intent_mask), self.intent_mask)
        query = h_u[:, self.intent_indexes, None] / h_l.shape[-1] ** 0.5  # [K, L, 1, D]
        weights, a_label = apply_attention(query, h_l, self.description_mask, self.recipe.label_softmax)
        return weights.squeeze(2), a_label.squeeze(2)

    def compute_label_vectors(self) -> list[Tensor]:
        """Return the tensors that do not depend on the text. Inference computes them once."""
        match self.recipe.label_vector:
            case "attended":
                return [self.compute_label_attention()[1]]
            case "final":
                h_l = self.read_label(self.descriptions, self.description_mask)
                return [self.read_label.pool_states(h_l, self.description_mask)]
            case "none":
                return []

    def forward(self, states: Tensor, mask: Tensor | None, labels: list[Tensor]) -> HeadOutput:
        h_x = self.read_text(self.dropout(states), mask)  # [K, B, T, D]
        if labels:
            weights, a_hier = apply_attention(
                labels[0][:, None], h_x, mask, self.recipe.text_softmax
            )  # step 2
        else:
            a_hier = self.read_text.pool_states(h_x, mask)[:, :, None]
            weights = torch.zeros_like(h_x[:, :, None, :, 0]).expand(-1, -1, len(self.intent_indexes), -1)
        dropout_mask = self.dropout(torch.ones_like(a_hier[:, :, :1]))  # shared by the types
        middle = self.middle(dropout_mask * a_hier.relu()).relu()  # [K, B, L, d]
        logits = self.score(middle).flatten(2).float()  # [K, B, L]
        if not self.recipe.multi_label:
            return HeadOutput(logits.log_softmax(-1), torch.zeros_like(logits[..., 0]), weights)
        priority = self.urgency(middle.flatten(2))[..., 0].float()
        return HeadOutput(logits + self.prior, priority, weights)


def apply_attention(
    queries: Tensor, states: Tensor, mask: Tensor | None, softmax: bool
) -> tuple[Tensor, Tensor]:
    """Queries [K, B, Q, D] over states [K, B, T, D]: the weights [K, B, Q, T] and the sums [K, B, Q, D]."""
    weights = (states @ queries.mT).mT  # transposing the states instead would copy them
    if softmax:
        weights = masked_softmax(weights, None if mask is None else mask[:, None])
    elif mask is not None:
        weights = weights * mask[:, None]  # padding must not contribute to the sum
    return weights, weights @ states


@torch.no_grad()
def encode_labels(
    encoder: Encoder, tokenizer: Tokenizer, taxonomy: Taxonomy, device: torch.device
) -> LabelTensors:
    def encode_texts(texts: list[str]) -> tuple[Tensor, Tensor]:
        ids, mask = pad_rows([encoding.ids for encoding in tokenizer.encode_batch(texts)], device)
        return encoder.eval()(ids, mask), mask

    descriptions, description_mask = encode_texts([leaf.text for leaf in taxonomy.leaves])
    intents, intent_mask = encode_texts([root.words for root in taxonomy.levels[0]])
    # Descriptions share most of their words. Without centering, all label vectors would start out equal.
    mean_state = descriptions[description_mask].mean(0)
    return {
        "descriptions": (descriptions - mean_state) * LABEL_SCALE,
        "description_mask": description_mask,
        "intents": (intents - mean_state) * LABEL_SCALE,
        "intent_mask": intent_mask,
    }
