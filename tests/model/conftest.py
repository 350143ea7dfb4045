import pytest

from tests.support.commands import ROOT
from tocsin.ingest.files import ReadOptions
from tocsin.model import Classifier
from tocsin.model.datasets.labeled_files import build_training_data, read_labeled_files
from tocsin.model.training.recipes import RECIPES


@pytest.fixture(scope="session")
def bundled():
    return Classifier.load(device="cpu", cache_size=0)


@pytest.fixture(scope="session")
def tiny_encoder():
    return str(ROOT / "tests" / "model" / "format_1" / "encoder")


@pytest.fixture(scope="session")
def tiny(tiny_encoder):
    """A function that returns a named recipe with a tiny encoder and head."""

    def shrink_recipe(name, **changes):
        recipe = RECIPES[name]
        small = {"encoder": tiny_encoder, "hidden": 8, "epochs": 2, "members": min(recipe.members, 2)}
        return recipe.copy_with(
            **small | {"folds": min(recipe.folds, 3), "clusters": min(recipe.clusters, 2)} | changes
        )

    return shrink_recipe


@pytest.fixture(scope="session")
def own_data():
    """The example posts and their taxonomy, whose leaves lie at two depths."""
    labelled = read_labeled_files([ROOT / "examples" / "posts.csv"], ReadOptions())
    return build_training_data(labelled, ROOT / "examples" / "taxonomy.yaml")
