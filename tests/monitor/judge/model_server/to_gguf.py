"""to_gguf.py MODEL FILE: converts a SmolLM2 model for llama.cpp, whose own converter needs gigabytes of PyTorch."""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
import safetensors
from huggingface_hub import hf_hub_download


def main(model, output):
    def fetch(name):
        return Path(hf_hub_download(model, name)).read_bytes()

    config = json.loads(fetch("config.json"))
    writer = gguf.GGUFWriter(output, "llama")
    describe(writer, config)
    add_tokenizer(writer, config, json.loads(fetch("tokenizer.json")))
    writer.add_chat_template(json.loads(fetch("tokenizer_config.json"))["chat_template"])
    add_weights(writer, config, safetensors.deserialize(fetch("model.safetensors")))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def describe(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def add_tokenizer(writer, config, tokenizer):
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def add_weights(writer, config, tensors):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in sorted(tensors):
        assert tensor["dtype"] == "BF16", name
        weights = (np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16).view(np.float32)
        weights = weights.reshape(tensor["shape"])
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # Transformers pairs the two halves of a head for its rotation; llama.cpp pairs neighbours.
            weights = weights.reshape(-1, 2, head_size // 2, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(name, (".weight",)), gguf.quantize(weights, kind), raw_dtype=kind)


if __name__ == "__main__":
    main(*sys.argv[1:])
