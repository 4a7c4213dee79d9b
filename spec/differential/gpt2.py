"""Holds examples/gpt2 against the transformers package: its tokens, its streamed text, and its greedy continuations.

With --random it compares the logits of a randomly initialised GPT-2 124M instead, and needs no network.
Run it through `make differential-gpt2 ARGS='...'`. It needs the packages torch, transformers and safetensors.
"""
import argparse
import os
import random
import subprocess
import sys
import tempfile
import unicodedata

import torch
from safetensors.torch import load_file, save_file
from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel

LUA = os.environ.get("LUA", "lua5.4")
PROMPTS = [
    "Hello, my name is",
    "In a shocking finding, scientists discovered a herd of unicorns living in",
    "def fibonacci(n):\n    if n < 2:",
    "It's 1969, and they've  just landed on the Moon. \"We'll",
    "Ça va très bien, merci ! 東京は日本の首都です。Привет 🙂",
]
NEW_TOKENS, TEXTS = 50, 5000
PIECES = ["'s", "'t", "'re", "'ve", "'m", "'ll", "'d", "'S", "'", "’s", " ", " ", "  ", "\n", "\n\n", "\t", "\r\n", "\0",
          "\x1c", "\x85", "\xa0", "\u180e", "\u2003", "\u200b", "\u2028", "\u3000", "\ufeff", "<|endoftext|>", "<|end",
          "1234567", "3.14", "½", "٣", "Ⅷ", "e\u0301", "👩‍👩‍👧", "...", "aaaaaaa", "!!!!!", "======"]
SLOTS, PROMPT_TOKENS, STEPS = 256, 120, 16
TOLERANCES = {"float32": 1e-4, "bfloat16": 3e-2}


def tycho(*arguments, lines=()):
    command = [LUA, "spec/differential/gpt2.lua", *map(str, arguments)]
    return subprocess.check_output(command, input="".join(f"{line}\n" for line in lines), text=True).splitlines()


def report(title, got, wanted, cases):
    wrong = [(case, a, b) for case, a, b in zip(cases, got, wanted, strict=True) if a != b]
    print(f"{title}: {len(cases) - len(wrong)} of {len(cases)} equal")
    for case, a, b in wrong[:5]:
        print(f"  {case!r}\n    got    {a!r}\n    wanted {b!r}")
    return not wrong


def varied_texts(tokenizer):
    """Its characters are those of Unicode 3.2 and the emoji, on whose classes all versions since agree."""
    old = unicodedata.ucd_3_2_0
    characters = [c for c in map(chr, range(0x30000)) if old.category(c)[0] == unicodedata.category(c)[0] != "C"]

    def piece():
        return random.choice([
            random.choice(PIECES),
            tokenizer.decode([random.randrange(len(tokenizer))]),
            chr(random.randrange(0x250)),
            chr(random.randrange(0x1F600, 0x1F650)),
            random.choice(characters[:10000]),
            random.choice(characters),
        ])

    return ["".join(piece() for _ in range(random.randrange(30))) for _ in range(TEXTS)]


def spelled(tokens):
    return " ".join(str(token + 1) for token in tokens)


def check_tokens(folder, tokenizer):
    texts = varied_texts(tokenizer)
    got = tycho("encode", folder, lines=(text.encode().hex() for text in texts))
    return report("encoding", got, [spelled(tokenizer.encode(text)) for text in texts], texts)


def check_streaming(folder, tokenizer):
    """The first 256 tokens are the bytes, so many of these lists are broken UTF-8."""
    lists = [[random.randrange(random.choice([256, len(tokenizer)])) for _ in range(20)] for _ in range(TEXTS)]
    got = [bytes.fromhex(line).decode() for line in tycho("decode", folder, lines=map(spelled, lists))]
    wanted = [tokenizer.decode(tokens, clean_up_tokenization_spaces=False) for tokens in lists]
    return report("decoding", got, wanted, lists)


def check_texts(folder, tokenizer, device):
    model, got, wanted = GPT2LMHeadModel.from_pretrained(folder, dtype=torch.float32), [], []
    for prompt in PROMPTS:
        options = ["--folder", folder, "--device", device, "--dtype", "float32", "--temperature", "0"]
        command = [LUA, "examples/gpt2/main.lua", *options, "--count", str(NEW_TOKENS), prompt]
        got.append(subprocess.check_output(command).decode())
        tokens = model.generate(**tokenizer(prompt, return_tensors="pt"), max_new_tokens=NEW_TOKENS, do_sample=False,
                                pad_token_id=tokenizer.eos_token_id)
        wanted.append(tokenizer.decode(tokens[0], skip_special_tokens=True, clean_up_tokenization_spaces=False) + "\n")
    return report(f"greedy texts of {NEW_TOKENS} tokens", got, wanted, PROMPTS)


def check_published(folder, device):
    folder = folder or tycho("fetch")[0]
    tokenizer = AutoTokenizer.from_pretrained(folder)
    return all([check_tokens(folder, tokenizer), check_streaming(folder, tokenizer),
                check_texts(folder, tokenizer, device)])


@torch.no_grad()
def check_random(device):
    """Tycho takes the last tokens one by one, compiled, and transformers takes all at once, in float32."""
    config = GPT2Config()
    with torch.device(device):
        model, tokens = GPT2LMHeadModel(config).eval(), torch.randint(config.vocab_size, (PROMPT_TOKENS + STEPS,))
    for parameter in model.parameters():
        if parameter.dim() == 1:  # these start as zeros and ones, which would hide a mistake
            parameter.add_(torch.randn_like(parameter), alpha=0.1)
    wanted = model(tokens[None]).logits[0, PROMPT_TOKENS - 1 :].cpu()
    with tempfile.TemporaryDirectory() as folder:
        save_file({**model.transformer.state_dict(), "tokens": tokens + 1}, f"{folder}/model.safetensors")
        tycho("logits", folder, device, config.n_layer, config.n_head, SLOTS, PROMPT_TOKENS, *TOLERANCES)
        got = load_file(f"{folder}/logits.safetensors")
        errors = {dtype: ((got[dtype] - wanted).norm(dim=1) / wanted.norm(dim=1)).max().item() for dtype in TOLERANCES}
    for dtype, error in errors.items():
        print(f"{dtype} on {device}: logits differ by at most {error:.1e} of their norm (limit {TOLERANCES[dtype]})")
    return all(error <= TOLERANCES[dtype] for dtype, error in errors.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--random", action="store_true", help="compare logits, with random weights")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--folder", help="of the model; default: the published one, fetched once")
    options = parser.parse_args()
    random.seed(0)
    torch.manual_seed(0)
    return check_random(options.device) if options.random else check_published(options.folder, options.device)


if __name__ == "__main__":
    sys.exit(not main())
