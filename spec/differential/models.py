"""Holds ty.text's models against the transformers package: greedy continuations by the published GPT-2 and SmolLM2.

With --random it compares the logits of each architecture on random weights instead, and needs no network.
With --perplexity it compares a GGUF file's perplexity on a text with that from llama.cpp's llama-perplexity.
Run it through `make differential-models ARGS='...'`. It needs the packages torch, transformers, safetensors and gguf.
"""
import argparse
import copy
import json
import os
import re
import subprocess
import sys
import tempfile

import torch
import transformers
from safetensors.torch import load_file, save_file

LUA = os.environ.get("LUA", "lua5.4")


def tycho(*arguments):
    return subprocess.check_output([LUA, "spec/differential/models.lua", *map(str, arguments)], text=True).splitlines()


# ---- Published weights ----

PUBLISHED = {"gpt2": ("openai-community/gpt2", ["generate"]),
             "smollm2": ("HuggingFaceTB/SmolLM2-135M-Instruct", ["generate", "chat"])}
PROMPTS = [
    "Hello, my name is",
    "In a shocking finding, scientists discovered a herd of unicorns living in",
    "def fibonacci(n):\n    if n < 2:",
    "It's 1969, and they've  just landed on the Moon. \"We'll",
    "Ça va très bien, merci ! 東京は日本の首都です。Привет 🙂",
]
NEW_TOKENS = 50


def check_greedy(source, method, device):
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    model.generation_config.eos_token_id = None
    lines, equal = tycho("greedy", source, device, method, NEW_TOKENS, *PROMPTS), 0
    for prompt, ids, text in zip(PROMPTS, lines[::2], lines[1::2], strict=True):
        if method == "chat":
            prompt = tokenizer.apply_chat_template([{"role": "user", "content": prompt}], tokenize=False,
                                                   add_generation_prompt=True)
        given = tokenizer(prompt, return_tensors="pt")
        tokens = model.generate(**given, max_new_tokens=NEW_TOKENS, do_sample=False)[0, -NEW_TOKENS:].tolist()
        wanted = tokens, tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        got = [int(word) for word in ids.split()], bytes.fromhex(text).decode()
        equal += got == wanted
        if got != wanted:
            print(f"  {prompt!r}\n    got    {got!r}\n    wanted {wanted!r}")
    print(f"{source}, {method}: {equal} of {len(PROMPTS)} continuations of {NEW_TOKENS} tokens are equal")
    return equal == len(PROMPTS)


# ---- Random weights ----

SMALL = {"vocab_size": 320, "hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 3,
         "num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 512}
LLAMA_3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
           "original_max_position_embeddings": 64}
YARN = {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 128}
GEMMA = {**SMALL, "model_type": "gemma3_text", "head_dim": 256, "sliding_window": 24, "sliding_window_pattern": 3,
         "rope_local_base_freq": 500.0, "rope_scaling": {"rope_type": "linear", "factor": 8.0}}
GPT_2 = {"model_type": "gpt2", "vocab_size": 321, "n_embd": 256, "n_layer": 3, "n_head": 4, "n_positions": 512}
VISION = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1,
          "image_size": 32}
# Each config is as transformers 4 writes it, and whether GGUF can hold it.
CASES = {
    "llama": ({**SMALL, "model_type": "llama", "rope_theta": 5e4, "rms_norm_eps": 1e-2}, True),
    "llama 3": ({**SMALL, "model_type": "llama", "rope_scaling": LLAMA_3, "tie_word_embeddings": True}, True),
    "llama with biases": ({**SMALL, "model_type": "llama", "attention_bias": True, "mlp_bias": True, "head_dim": 128,
                           "rope_scaling": {"type": "linear", "factor": 2.0}}, True),
    "mistral": ({**SMALL, "model_type": "mistral", "sliding_window": 24}, True),
    "mistral without a window": ({**SMALL, "model_type": "mistral", "sliding_window": None}, True),
    "qwen2": ({**SMALL, "model_type": "qwen2", "sliding_window": 24, "max_window_layers": 1}, True),
    "qwen2 with windows": ({**SMALL, "model_type": "qwen2", "sliding_window": 24, "max_window_layers": 1,
                            "use_sliding_window": True}, False),
    "qwen3": ({**SMALL, "model_type": "qwen3", "tie_word_embeddings": True}, True),
    "qwen3 with yarn": ({**SMALL, "model_type": "qwen3", "rope_scaling": YARN, "rope_theta": 1e6}, True),
    "gemma3": (GEMMA, True),
    "gemma3 with a soft cap": ({**GEMMA, "final_logit_softcapping": 3.0, "query_pre_attn_scalar": 100}, False),
    "gemma3 with vision": ({"model_type": "gemma3", "text_config": GEMMA, "vision_config": VISION}, False),
    "gpt2": (GPT_2, True),
    "gpt2 scaled by layer": ({**GPT_2, "scale_attn_by_inverse_layer_idx": True, "n_inner": 96}, False),
}
LENGTHS, STEPS = [300, 1, 41], 12
# The first finds mistakes in a model. The others allow for rounding every activation, to 8 bits or so.
TOLERANCES = {"float32": 1e-4, "bfloat16": 6e-2, "q8_0": 6e-2}


def random_model(values):
    """Norms and biases start as ones and zeros, and attention as almost even, which would hide mistakes."""
    config = transformers.AutoConfig.for_model(**copy.deepcopy(values))
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()
    for parameter in model.parameters():
        parameter.add_(torch.randn_like(parameter), alpha=0.1 if parameter.dim() == 1 else 0.05)
        parameter.copy_(parameter.bfloat16())
    return model


def error_of(model, source, folder, device, dtype):
    """The most by which a position's logits differ, as a share of their norm: all at once, and through the cache."""
    config, path = model.config.get_text_config(), f"{folder}/exchanged.safetensors"
    ids = torch.randint(config.vocab_size, (len(LENGTHS), max(LENGTHS)))
    save_file({"ids": ids, "lengths": torch.tensor(LENGTHS)}, path)
    tycho("logits", source, path, device, dtype, STEPS)
    got, cap = load_file(path), getattr(config, "final_logit_softcapping", None)
    pairs = [(got["whole"], model(ids).logits)]
    for name in ("batch", "alone"):
        for row, new in enumerate(got[f"{name}.ids"]):
            wanted = model(torch.cat([ids[row, : LENGTHS[row]], new[:-1]])[None]).logits[0, -STEPS:]
            logits = got[f"{name}.logits"][:, row]
            pairs.append(((logits / cap).tanh() * cap if cap else logits, wanted))
    return torch.stack([((a - b).norm(dim=-1) / b.norm(dim=-1)).max() for a, b in pairs]).max().item()


def errors_of(values, fits_gguf, folder, device):
    model, errors = random_model(values), {}
    model.save_pretrained(folder, max_shard_size="2MB")
    for dtype in ("float32", "bfloat16"):
        errors[dtype, dtype] = error_of(model, folder, folder, device, dtype)
    with open(f"{folder}/config.json", "w") as file:
        json.dump(values, file)
    errors["older config", "float32"] = error_of(model, folder, folder, device, "float32")
    if fits_gguf:
        from models_gguf import round_to_q8_0, write_gguf

        write_gguf(model, f"{folder}/a.gguf", quantizes=False)
        errors["GGUF", "float32"] = error_of(model, f"{folder}/a.gguf", folder, device, "float32")
        round_to_q8_0(model)
        write_gguf(model, f"{folder}/a.gguf", quantizes=True)
        errors["Q8_0", "q8_0"] = error_of(model, f"{folder}/a.gguf", folder, device, "bfloat16")
    return errors


def check_random(name, options):
    values, fits_gguf = CASES[name]
    with tempfile.TemporaryDirectory() as folder:
        errors = errors_of(values, fits_gguf and not options.no_gguf, folder, options.device)
    passed = all(error <= TOLERANCES[kind] for (_, kind), error in errors.items())
    listed = ", ".join(f"{title} {error:.1e}" for (title, _), error in errors.items())
    print(f"{name}: {listed}{'' if passed else '  FAILED'}", flush=True)
    return passed


# ---- Perplexity ----

CHUNK = 512


def check_perplexity(program, path, text, chunks, device):
    command = [program, "--model", path, "--file", text, "--ctx-size", str(CHUNK), "--chunks", str(chunks),
               "--no-escape"]
    output = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True, errors="replace")
    wanted = float(re.search(r"PPL = ([\d.]+)", output)[1])
    got = float(tycho("perplexity", path, device, text, chunks, CHUNK)[0])
    print(f"{path}: {got:.4f}, and {wanted:.4f} in llama.cpp ({got / wanted - 1:+.2%})")
    return abs(got / wanted - 1) <= 0.01


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--random", action="store_true", help="compare logits, with random weights")
    parser.add_argument("--no-gguf", action="store_true", help="leave out the GGUF files of those")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--only", default="", help="the start of the names to check, such as gpt2")
    parser.add_argument("--folder", help="of the model, in place of the published one")
    parser.add_argument("--perplexity", nargs=3, metavar=("PROGRAM", "GGUF", "TEXT"),
                        help="PROGRAM is llama-perplexity")
    parser.add_argument("--chunks", type=int, default=8, help=f"of {CHUNK} tokens, for --perplexity")
    options = parser.parse_args()
    torch.manual_seed(0)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if options.perplexity:
        return check_perplexity(*options.perplexity, options.chunks, options.device)
    names = [name for name in (CASES if options.random else PUBLISHED) if name.startswith(options.only)]
    if not names:
        parser.error(f"no name starts with {options.only}")
    if options.random:
        return all([check_random(name, options) for name in names])
    return all([check_greedy(options.folder or PUBLISHED[name][0], method, options.device)
                for name in names for method in PUBLISHED[name][1]])


if __name__ == "__main__":
    sys.exit(not main())
