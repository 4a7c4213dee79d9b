"""Writes a model of transformers as llama.cpp would convert it, without a tokenizer."""
import gguf
import torch

KINDS = {"mistral": "llama", "gemma3_text": "gemma3"}


def add_rope(writer, model):
    config = model.config
    rope = config.rope_parameters.get("full_attention", config.rope_parameters)
    writer.add_rope_freq_base(rope["rope_theta"])
    if rope["rope_type"] == "llama3":
        plain = rope["rope_theta"] ** -(torch.arange(0, config.head_dim, 2) / config.head_dim)
        writer.add_tensor("rope_freqs.weight", (plain / model.model.rotary_emb.inv_freq).numpy())
    elif rope["rope_type"] != "default":
        writer.add_rope_scaling_type(gguf.RopeScalingType(rope["rope_type"]))
        writer.add_rope_scaling_factor(rope["factor"])
    if rope["rope_type"] == "yarn":
        writer.add_rope_scaling_orig_ctx_len(rope["original_max_position_embeddings"])
    if config.model_type == "gemma3_text":
        writer.add_rope_freq_base_swa(config.rope_parameters["sliding_attention"]["rope_theta"])
        writer.add_sliding_window_pattern([kind == "sliding_attention" for kind in config.layer_types])


def add_settings(writer, model):
    config = model.config
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_head_count(config.num_attention_heads)
    if config.model_type == "gpt2":
        writer.add_feed_forward_length(4 * config.hidden_size)
        writer.add_layer_norm_eps(config.layer_norm_epsilon)
        return
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_key_length(model.model.layers[0].self_attn.head_dim)
    if getattr(config, "sliding_window", None):
        writer.add_sliding_window(config.sliding_window)
    add_rope(writer, model)


def as_stored(name, tensor, kind, config):
    if kind == "llama" and (".q_proj." in name or ".k_proj." in name):
        return tensor.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
    if kind == "gemma3" and name.endswith("norm.weight"):
        return tensor + 1
    return tensor.t() if kind == "gpt2" and ".c_" in name else tensor


def round_to_q8_0(model):
    """With that done, quantising changes no weight."""
    q8_0 = gguf.GGMLQuantizationType.Q8_0
    for name, tensor in model.named_parameters():
        if tensor.dim() == 2:
            rows = tensor.t() if ".c_" in name else tensor
            rows.copy_(torch.from_numpy(gguf.dequantize(gguf.quantize(rows.detach().contiguous().numpy(), q8_0), q8_0)))


def write_gguf(model, path, quantizes):
    kind = KINDS.get(model.config.model_type, model.config.model_type)
    writer, q8_0 = gguf.GGUFWriter(path, kind), gguf.GGMLQuantizationType.Q8_0
    architecture = next(key for key, name in gguf.MODEL_ARCH_NAMES.items() if name == kind)
    names = gguf.get_tensor_name_map(architecture, model.config.num_hidden_layers)
    add_settings(writer, model)
    for name, tensor in model.named_parameters():
        stored = names.get_name(name, try_suffixes=(".weight", ".bias"))
        values = as_stored(name, tensor.detach(), kind, model.config).contiguous().numpy()
        if quantizes and values.ndim == 2 and not stored.startswith("position"):
            writer.add_tensor(stored, gguf.quantize(values, q8_0), raw_dtype=q8_0)
        else:
            writer.add_tensor(stored, values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
