"""A recipe picks an encoder, a head and a way to train them. Baselines and ablations are recipes too."""

from collections.abc import Iterable
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt, ValidationError, model_validator

BUNDLED_ENCODER = "bundled"


class Recipe(BaseModel, frozen=True, extra="forbid"):
    # Text to token states
    encoder: str = Field(
        description="A transformers model, by name or directory; for words, a GloVe file too."
    )
    embedding: Literal["tuned", "frozen", "words"] = Field(description="`words` is one fixed vector a word.")
    normalise: bool = Field(False, description="Keep only lower-cased content words, as WOS was released.")
    mark_links: bool = Field(False, description="Append a marker if cleaning removed a link.")
    max_tokens: int = Field(128, ge=8, le=512, description="The length of a window.")

    # Token states to scores
    head: Literal["two-step", "cled"] = "two-step"
    reader: Literal["bilstm", "cnn-bigru", "linear", "none"] = "bilstm"
    hidden: PositiveInt = 200
    dropout: float = Field(0.5, ge=0, lt=1)
    members: PositiveInt = 1
    multi_label: bool = Field(False, description="A calibrated score and a threshold per type; a priority.")

    # Two-step
    label_vector: Literal["attended", "final", "none"] = "attended"
    label_softmax: bool = True
    text_softmax: bool = False
    pretrain_on_intents: bool = False

    # CLED
    concepts: PositiveInt = 30
    clusters: int = Field(0, ge=0, description="Above 0, route this many k-means centres of the concepts.")
    without: Literal["CL", "EK", "PRE", "reference", "routing"] | None = None

    # Training
    epochs: PositiveInt = 100
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat = 1e-3
    encoder_learning_rate: PositiveFloat = 1e-4
    schedule: Literal["constant", "decay", "triangle"] = "constant"
    l2: float = Field(0, ge=0)
    class_weight: float = Field(0, ge=0, description="Exponent of the weight (max count / class count).")
    word_dropout: float = Field(0, ge=0, lt=1)
    folds: int = Field(0, ge=0, description="Member k stops early on fold k. With 0, all epochs run.")
    patience: PositiveInt = 5
    seed: int = Field(0, ge=0)

    @property
    def has_graph(self) -> bool:
        """Whether the model can be served without torch."""
        return self.embedding == "tuned" and self.head == "two-step" and self.reader == "linear"

    def copy_with(self, **changes: Any) -> Self:
        return self.model_validate(self.model_dump() | changes)

    @model_validator(mode="after")
    def _validate_combination(self) -> Self:
        readers = {"two-step": ("bilstm", "linear"), "cled": ("cnn-bigru", "none")}[self.head]
        if self.reader not in readers:
            raise ValueError(f"the {self.head} head takes the reader {' or '.join(readers)}")
        if self.head == "cled" and (self.members > 1 or self.multi_label):
            raise ValueError("the cled head has one member and gives one label")
        if self.folds and self.folds < max(2, self.members):
            raise ValueError("folds must be 0, or at least 2 and at least members")
        if self.folds and self.members > 1 and self.embedding == "tuned":
            raise ValueError("members that share a tuned encoder cannot stop on folds of their own")
        return self


DEFAULT_RECIPE = Recipe(
    encoder=BUNDLED_ENCODER,
    embedding="tuned",
    mark_links=True,
    max_tokens=64,
    reader="linear",
    hidden=32,
    dropout=0.1,
    members=5,
    multi_label=True,
    epochs=10,
    batch_size=16,
    learning_rate=3e-3,
    schedule="triangle",
    class_weight=0.5,
    word_dropout=0.1,
)
TWO_STEP_RECIPE = Recipe(
    encoder="google-bert/bert-base-uncased", embedding="frozen", members=10, folds=10, l2=1e-5, class_weight=1
)
CLED_RECIPE = Recipe(
    encoder="sentence-transformers/all-MiniLM-L6-v2",
    embedding="words",
    normalise=True,
    head="cled",
    reader="cnn-bigru",
    schedule="decay",
    epochs=12,
    folds=10,
    patience=3,
)

RECIPES = {
    "default": DEFAULT_RECIPE,
    "two-step": TWO_STEP_RECIPE,
    "non-le": TWO_STEP_RECIPE.copy_with(label_vector="none"),
    "non-hier": TWO_STEP_RECIPE.copy_with(label_vector="final"),
    "transfer": TWO_STEP_RECIPE.copy_with(label_vector="final", pretrain_on_intents=True),
    "cled": CLED_RECIPE,
    "cled-cluster": CLED_RECIPE.copy_with(concepts=1000, clusters=40),
    "cled-no-cl": CLED_RECIPE.copy_with(without="CL"),
    "cled-no-ek": CLED_RECIPE.copy_with(without="EK"),
    "cled-no-pre": CLED_RECIPE.copy_with(without="PRE"),
    "cled-no-reference": CLED_RECIPE.copy_with(without="reference"),
    "cled-no-routing": CLED_RECIPE.copy_with(without="routing"),
    "cled-direct": CLED_RECIPE.copy_with(
        reader="none", max_tokens=256, schedule="triangle", learning_rate=3e-3, epochs=8
    ),
    "cled-transformer": CLED_RECIPE.copy_with(
        embedding="tuned",
        reader="none",
        max_tokens=160,
        dropout=0.2,
        schedule="triangle",
        learning_rate=2e-3,
        batch_size=16,
        epochs=4,
    ),
}


def build_recipe(name: str, settings: Iterable[str]) -> Recipe:
    """Return the named recipe with `key=value` overrides, or raise a one-line ValueError."""
    if name not in RECIPES:
        raise ValueError(f"there is no recipe {name!r}; choose from {', '.join(RECIPES)}")
    changes = {key.strip().replace("-", "_"): value for key, _, value in (s.partition("=") for s in settings)}
    if unknown := changes.keys() - Recipe.model_fields.keys():
        raise ValueError(f"a recipe has no setting {min(unknown)!r}; it has {', '.join(Recipe.model_fields)}")
    try:
        return RECIPES[name].copy_with(**changes)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"--set {' '.join(map(str, first['loc']))}: {first['msg']}") from error
