"""The student: the small network that serves, and its losses."""

from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional as F

from tocsin.model.locations.spans import TAGS
from tocsin.model.nn.auxiliary import AuxiliaryHeads
from tocsin.model.nn.encoders import Transformer, build_model_from_config
from tocsin.model.nn.heads import HeadOutput
from tocsin.model.nn.network import Network
from tocsin.model.nn.tensors import masked_mean
from tocsin.model.nn.two_step import encode_labels
from tocsin.model.text.tokenization import get_mask_id
from tocsin.model.training.bundle.corpus import PRIORITY_COLUMN, Corpus
from tocsin.model.training.bundle.distillation import STATE_SIZE, TransferSet
from tocsin.model.training.bundle.embeddings import PARAPHRASE_ENCODER, TokenVectors
from tocsin.model.training.bundle.optimization import compute_masked_bce, compute_tag_loss
from tocsin.model.training.bundle.recombination import substitute_words
from tocsin.model.training.bundle.vocabulary import PADDING_ID
from tocsin.model.training.recipes import DEFAULT_RECIPE
from tocsin.schemas.taxonomy import Taxonomy

STUDENT_RECIPE = DEFAULT_RECIPE.copy_with(encoder=PARAPHRASE_ENCODER, max_tokens=96, members=3, dropout=0.0)
WIDTH = 256
ENCODER_CONFIG = {
    "model_type": "bert",
    "hidden_size": WIDTH,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 512,
    "hidden_dropout_prob": 0.0,
    "attention_probs_dropout_prob": 0.0,
    "type_vocab_size": 1,
    "pad_token_id": PADDING_ID,
}
EMBEDDING_SIZE = 128
PROJECTION_WIDTH = 1024
READER_INITIAL_SCALE = 0.25
MASK_RATE = 0.02
TEMPERATURE = 2  # requests pass at low thresholds, so the student must match low probabilities too


class ProjectedEmbedding(nn.Module):
    """Token embeddings as a learned function of pretrained features, which generalizes to unseen tokens."""

    def __init__(self, features: Tensor) -> None:
        super().__init__()
        self.features = nn.Buffer(features, persistent=False)
        size = features.shape[1]
        self.linear = nn.Linear(size, WIDTH)
        self.mlp = nn.Sequential(
            nn.Linear(size, PROJECTION_WIDTH), nn.GELU(), nn.Linear(PROJECTION_WIDTH, WIDTH)
        )

    def project_features(self, features: Tensor) -> Tensor:
        return 0.1 * (self.linear(features) + self.mlp(features))  # the scale of the position embeddings

    def forward(self, ids: Tensor) -> Tensor:
        return self.project_features(self.features[ids])


class Student(nn.Module):
    def __init__(
        self, corpus: Corpus, vectors: TokenVectors, tokenizer: Tokenizer, taxonomy: Taxonomy
    ) -> None:
        super().__init__()
        self.vectors, self.mask_id = vectors, get_mask_id(tokenizer)
        self.type_weights = corpus.compute_type_weights()
        device = corpus.ids.device
        encoder = Transformer(build_model_from_config(ENCODER_CONFIG | {"vocab_size": len(vectors.features)}))
        encoder.model.set_input_embeddings(ProjectedEmbedding(vectors.features))
        label_tensors = encode_labels(encoder.to(device), tokenizer, taxonomy, device)
        self.network = Network(STUDENT_RECIPE, taxonomy, encoder, label_tensors)
        self.network.auxiliary = AuxiliaryHeads(WIDTH, len(TAGS), EMBEDDING_SIZE)
        self.state_head = nn.Linear(WIDTH, STATE_SIZE)  # for training only

        self.network.head.get_parameter("prior").data[:] = corpus.compute_base_rates()[
            :PRIORITY_COLUMN
        ].logit()
        # Unnormalized attention starts with large logits, which would drive every ReLU of the head to 0.
        for name in "read_text", "read_label":
            self.network.head.get_parameter(f"{name}.linear.weight").data *= READER_INITIAL_SCALE
        # The embedding's target is the English side's mean token vector, with frequent tokens weighted down.
        counts = corpus.ids[corpus.splits == 0].flatten().bincount(minlength=len(vectors.features))
        counts[PADDING_ID] = 0
        self.bag_vectors = vectors.features[:, :EMBEDDING_SIZE] / (1 + 1000 * counts / counts.sum())[:, None]

    def compute_lengths(self, ids: Tensor) -> Tensor:
        return (ids != PADDING_ID).sum(1)

    def forward(self, ids: Tensor, length: int) -> tuple[Tensor, Tensor, Tensor]:
        """Return the same outputs as the teacher, as the ensemble's mean."""
        inputs = ids[:, :length]
        output, tag_logits, mean_states, _ = self._run_heads(inputs, inputs != PADDING_ID)
        logits = torch.cat([output.logits, output.priority[..., None]], -1).mean(0)
        return logits, F.pad(tag_logits, (0, 0, 0, ids.shape[1] - length)), mean_states.float()

    def _run_heads(self, ids: Tensor, mask: Tensor) -> tuple[HeadOutput, Tensor, Tensor, Tensor]:
        network = self.network
        assert network.auxiliary
        states = network.encoder(ids, mask[:, None, None])  # a 4D mask avoids a device synchronization
        output = network.head(states, mask, network.head.compute_label_vectors())
        tag_logits, embeddings = network.auxiliary(states, mask)
        return output, tag_logits, self.state_head(masked_mean(states, mask)), embeddings

    def compute_losses(self, rows: Tensor, length: int, data: TransferSet) -> dict[str, Tensor]:
        ids, tags, targets = data.ids[rows, :length].long(), data.tags[rows, :length], data.targets[rows]
        mask = ids != PADDING_ID
        ids = substitute_words(ids, (tags == 0) & data.allows_substitution[rows, None], self.vectors)
        ids = ids.masked_fill(torch.rand(ids.shape, device=ids.device) < MASK_RATE, self.mask_id)
        output, tag_logits, mean_states, embeddings = self._run_heads(ids, mask)

        soft_targets = (targets[:, :PRIORITY_COLUMN].logit(1e-5) / TEMPERATURE).sigmoid()
        type_losses = TEMPERATURE * compute_masked_bce(output.logits / TEMPERATURE, soft_targets)
        bags = F.embedding_bag(data.ids[data.english_indexes[rows]], self.bag_vectors, padding_idx=PADDING_ID)
        return {
            "types": (type_losses * self.type_weights).sum(),
            "priority": 20
            * compute_masked_bce(output.priority[..., None], targets[:, PRIORITY_COLUMN:]).sum(),
            "tags": 8 * compute_tag_loss(tag_logits, tags),
            "state": 3 * (1 - F.cosine_similarity(mean_states, data.states[rows].float()).mean()),
            "embedding": 2 * (1 - F.cosine_similarity(embeddings, bags).mean()),
        }

    @torch.no_grad()
    def extract_network(self) -> Network:
        """Replace the projection with its table of outputs. The student cannot be trained after this."""
        model: Any = self.network.encoder.model
        table = model.get_input_embeddings().project_features(self.vectors.features)
        model.set_input_embeddings(nn.Embedding.from_pretrained(table))
        return self.network.eval().cpu()
