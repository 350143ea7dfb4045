"""Writes the files in this directory. Run it here, with the Python of an installation of release 8afc261.

It imports that release's modules, and takes the path of that release's examples/ as its argument.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

import torch
from transformers import BertConfig, BertModel, BertTokenizer

from tocsin.model import Classifier
from tocsin.model.folder import BUNDLED, Manifest
from tocsin.model.network import Network
from tocsin.model.torch_runtime import TorchRuntime

EXAMPLES_DIRECTORY = Path(sys.argv[1])
# model.json stores this relative path, because a model directory does not contain a frozen encoder.
ENCODER = "encoder"
SETTINGS_BY_RECIPE = {
    "default": ["hidden=8", "members=2", "epochs=12", "encoder_learning_rate=0.01", "learning_rate=0.01"],
    "two-step": ["hidden=8", "members=2", "folds=0", "epochs=15", "dropout=0", "learning_rate=0.01"],
    "cled": ["concepts=4", "folds=0", "epochs=5", "dropout=0", "learning_rate=0.003"],
}
TEXTS = [
    "Two of us are stuck on the shed roof, please send a boat",
    "RT @valley_news: the school hall is open with beds #ValleyFlood https://example.org/hall",
    "no drinking water &amp; no baby milk at the café on Mill Lane",
    "what a goal, and half price tickets this week. " * 12 + "My uncle cannot open the door of his van",
    "助けて 🙏",
    "",
]


def write_encoder():
    corpus = " ".join(path.read_text("utf-8") for path in sorted(EXAMPLES_DIRECTORY.iterdir()))
    words = sorted({"http", *re.findall("[a-z]+", corpus.lower())})
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(ENCODER)
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(tokens),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        max_position_embeddings=128,
    )
    BertModel(config).save_pretrained(ENCODER)


def train_model(recipe_name):
    command = [Path(sys.executable).with_name("tocsin"), "train", EXAMPLES_DIRECTORY / "posts.csv"]
    command += ["--taxonomy", EXAMPLES_DIRECTORY / "taxonomy.yaml", "--recipe", recipe_name]
    command += [f"--set={setting}" for setting in (f"encoder={ENCODER}", *SETTINGS_BY_RECIPE[recipe_name])]
    subprocess.run([*command, "--device", "cpu", "--out", recipe_name], check=True)


def predict_by_runtime(directory):
    manifest = Manifest.read(directory)
    runtime = TorchRuntime(Network.load(directory, manifest), torch.device("cpu"))
    classifiers = {"torch": Classifier(manifest, manifest.tokenizer(directory), runtime, 0, 0)}
    if manifest.recipe.has_graph:
        classifiers["onnx"] = Classifier.load(directory, "cpu")
    return {
        name: [
            prediction.model_dump(include={"scores", "priority"}) for prediction in classifier.predict(TEXTS)
        ]
        for name, classifier in classifiers.items()
    }


write_encoder()
predictions = {"bundled": predict_by_runtime(BUNDLED)}
for recipe_name in SETTINGS_BY_RECIPE:
    train_model(recipe_name)
    predictions[recipe_name] = predict_by_runtime(Path(recipe_name))
content = json.dumps({"texts": TEXTS, "predictions": predictions}, indent=1, ensure_ascii=False)
Path("expected.json").write_text(content + "\n", "utf-8")
