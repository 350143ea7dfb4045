"""The speed baseline: MiniLM-L6, the fastest off-the-shelf transformer, with batches sorted by length.

It only encodes. It has no head, and text cleaning is excluded from its timing.
"""

import os
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

MODEL_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
type EncodeFunction = Callable[[Sequence[str]], object]


def load_cpu_encoder(batch_size: int, thread_count: int, fused_norm: bool) -> EncodeFunction:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    graph_path = hf_hub_download(MODEL_REPOSITORY, "onnx/model_quantized.onnx")
    session = onnxruntime.InferenceSession(
        graph_path, options, disabled_optimizers=set() if fused_norm else {"SkipLayerNormFusion"}
    )
    tokenizer = _load_tokenizer()
    return lambda texts: [
        session.run(None, batch)[0][:, 0] for batch in _iter_batches(tokenizer, texts, batch_size)
    ]


def load_gpu_encoder(batch_size: int) -> EncodeFunction:
    import torch
    from transformers import AutoModel

    model = AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2", dtype=torch.bfloat16).cuda()
    tokenizer = _load_tokenizer()

    @torch.inference_mode()
    def encode_texts(texts: Sequence[str]) -> object:
        batches = _iter_batches(tokenizer, texts, batch_size)
        states = (
            model(**{name: torch.from_numpy(array).cuda() for name, array in batch.items()})[0][:, 0]
            for batch in batches
        )
        return torch.cat(list(states)).cpu()

    return encode_texts


def _load_tokenizer() -> Tokenizer:
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL_REPOSITORY, "tokenizer.json"))
    tokenizer.no_padding()
    return tokenizer


def _iter_batches(
    tokenizer: Tokenizer, texts: Sequence[str], batch_size: int
) -> Iterator[dict[str, np.ndarray]]:
    rows = sorted((encoding.ids for encoding in tokenizer.encode_batch_fast(list(texts))), key=len)
    for start in range(0, len(rows), batch_size):
        batch = rows[start : start + batch_size]
        ids = np.array([row + [0] * (len(batch[-1]) - len(row)) for row in batch])
        yield {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": np.zeros_like(ids)}
