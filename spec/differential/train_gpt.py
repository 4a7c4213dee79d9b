"""Runs examples/train_gpt.lua, trains the same model in PyTorch from the same weights and batches, and fails unless
each step's loss is within 2% of PyTorch's. A second run of the example must give the same bits.

Run it through `make differential-train-gpt ARGS='text-file ...'`. It needs the packages torch and safetensors.
"""
import argparse
import math
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional

TOLERANCE = 0.02
HERE = Path(__file__).parent
SETTINGS = dict(layers=4, heads=4, width=256, context=256, batch=32, steps=300, lr=6e-4, warmup=30, seed=1,
                device="cuda" if torch.cuda.is_available() else "cpu", dtype="bfloat16")


class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads, self.attention_norm, self.mlp_norm = heads, nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x):
        q, k, v = self.qkv(self.attention_norm(x)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.mix(functional.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        return x + self.down(functional.gelu(self.up(self.mlp_norm(x)), approximate="tanh"))


class GPT(nn.Module):
    def __init__(self, sizes):
        super().__init__()
        self.tokens, self.positions = nn.Embedding(256, sizes.width), nn.Embedding(sizes.context, sizes.width)
        self.blocks = nn.Sequential(*(Block(sizes.width, sizes.heads) for _ in range(sizes.layers)))
        self.last_norm = nn.LayerNorm(sizes.width)

    def forward(self, tokens):
        x = self.blocks(self.tokens(tokens) + self.positions.weight)
        return functional.linear(self.last_norm(x), self.tokens.weight)


def share_of_rate(step, options):
    if step <= options.warmup:
        return step / options.warmup
    return 0.1 + 0.45 * (1 + math.cos(math.pi * (step - options.warmup) / (options.steps - options.warmup)))


def train(start, options):
    model = GPT(options).to(options.device)
    model.load_state_dict({name[6:]: tensor for name, tensor in start.items() if name.startswith("model.")})
    groups = [{"params": [p for p in model.parameters() if p.dim() >= 2], "weight_decay": 0.1},
              {"params": [p for p in model.parameters() if p.dim() < 2], "weight_decay": 0}]
    optimizer, losses = torch.optim.AdamW(groups, options.lr, (0.9, 0.95)), []
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda taken: share_of_rate(taken + 1, options))
    for tokens, targets in zip(start["tokens"].to(options.device), start["targets"].to(options.device)):
        with torch.autocast(tokens.device.type, torch.bfloat16, enabled=options.dtype == "bfloat16"):
            loss = functional.cross_entropy(model(tokens).flatten(0, 1), targets.flatten())
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        schedule.step()
        losses.append(loss.detach())
    return torch.stack(losses).cpu()


def run_lua(script, options):
    words = [word for name in SETTINGS for word in (f"--{name}", str(getattr(options, name)))]
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/checkpoint.safetensors"
        command = [os.environ.get("LUA", "lua5.4"), script, options.text, "--checkpoint", path, "--sample", "0", *words]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return {name: tensor.clone() for name, tensor in load_file(path).items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("text", help="such as what `zcat < /usr/share/dictd/gcide.dict.dz` gives")
    for name, default in SETTINGS.items():
        parser.add_argument(f"--{name}", type=type(default), default=default, help=f"by default {default}")
    options = parser.parse_args()
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(run_lua, HERE / "../../examples/train_gpt.lua", options) for _ in range(2)]
        theirs = train(run_lua(HERE / "train_gpt.lua", options), options)
    first, second = (run.result() for run in runs)
    ours = first["losses"]

    print("step   Tycho  PyTorch")
    for step in sorted({1, *range(options.steps, 0, -max(options.steps // 10, 1))}):
        print(f"{step:4}  {ours[step - 1]:.4f}   {theirs[step - 1]:.4f}")
    gaps = (ours / theirs - 1).abs()
    agrees = bool(gaps.max() <= TOLERANCE)
    repeats = all(torch.equal(tensor, second[name]) for name, tensor in first.items())
    print(f"{'ok  ' if agrees else 'FAIL'} the losses differ by {gaps.mean():.3%} on average, "
          f"and by {gaps.max():.3%} at step {gaps.argmax() + 1}")
    print("ok   a second run gave the same bits" if repeats else "FAIL a second run gave other bits")
    return not (agrees and repeats)


if __name__ == "__main__":
    sys.exit(main())
