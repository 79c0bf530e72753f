# /// script
# dependencies = ["gguf>=0.17,<1", "huggingface-hub", "ml-dtypes", "safetensors"]
# ///
"""Download SmolLM2-135M-Instruct and convert it for llama.cpp: uv run evals/integration/tiny_model.py OUT.gguf"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  Registers bfloat16, the type of the weights, with NumPy.
import numpy as np
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file


def add_hyperparameters(writer, config):
    for add_value, key in [
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_rope_freq_base, "rope_theta"),
    ]:
        add_value(config[key])


def add_tokenizer(writer, model_directory):
    tokens = [token for token, _, _ in gguf.BpeVocab(model_directory).all_tokens()]
    control = gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([control if token.startswith("<|") else gguf.TokenType.NORMAL for token in tokens])
    gguf.SpecialVocab(model_directory, load_merges=True).add_to_gguf(writer)


def add_weights(writer, model_directory, config):
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    # llama.cpp rotates neighbouring rows of a head; the original rotates its first half against its second.
    interleaved_rows = np.arange(head_size).reshape(2, -1).T.ravel()
    for name, weights in load_file(model_directory / "model.safetensors").items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            weights = np.concatenate([head[interleaved_rows] for head in np.split(weights, len(weights) // head_size)])
        precision = np.float32 if weights.ndim == 1 else np.float16
        writer.add_tensor(names.get_name(name.removesuffix(".weight")) + ".weight", weights.astype(precision))


def main():
    file_patterns = ["*.json", "model.safetensors"]
    model_directory = Path(snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=file_patterns))
    config = json.loads((model_directory / "config.json").read_text())
    writer = gguf.GGUFWriter(sys.argv[1], "llama")
    add_hyperparameters(writer, config)
    add_tokenizer(writer, model_directory)
    add_weights(writer, model_directory, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
