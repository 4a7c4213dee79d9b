"""The rows 1b_batch and 1b_prompt of decoding.lua, in torch.compile and a CUDA graph.

It has every advantage that a model written for one shape can have: joined projections, no mask, and a cache with no
unused slot. It reads its tokens from the GPU, and leaves them there.
"""
import statistics
import sys
import time

import torch
import torch.nn.functional as F

from programs import FIRST_STEPS, in_graph

VOCABULARY, WIDTH, INNER, LAYERS, HEADS, KV_HEADS, HEAD_DIM = 128256, 2048, 8192, 16, 32, 8, 64
ROWS = {"1b_batch": (16, 1, 1024), "1b_prompt": (1, 2048, 2048)}  # sequences, new tokens, and tokens in all


def random(*shape):
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16) * 0.02


def rope(x, cos, sin):
    first, second = x.float().chunk(2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1).to(x.dtype)


def step_of(batch, tokens, length):
    embeddings, last_norm = random(VOCABULARY, WIDTH), random(WIDTH) + 1
    layers = [(random(WIDTH) + 1, random((HEADS + 2 * KV_HEADS) * HEAD_DIM, WIDTH), random(WIDTH, WIDTH),
               random(WIDTH) + 1, random(2 * INNER, WIDTH), random(WIDTH, INNER),
               random(batch, KV_HEADS, length, HEAD_DIM), random(batch, KV_HEADS, length, HEAD_DIM))
              for _ in range(LAYERS)]
    angles = torch.arange(length, device="cuda")[:, None] * 5e5 ** -(torch.arange(0, 1, 2 / HEAD_DIM, device="cuda"))
    cosines, sines = angles.cos(), angles.sin()

    @torch.compile(fullgraph=True, dynamic=False)
    def forward(ids, positions):
        x, cos, sin = F.embedding(ids, embeddings), cosines[positions], sines[positions]
        for norm, qkv, mix, mlp_norm, gate_and_up, down, keys, values in layers:
            heads = F.linear(F.rms_norm(x, (WIDTH,), norm), qkv).unflatten(2, (-1, HEAD_DIM)).transpose(1, 2)
            q, k, v = heads.split([HEADS, KV_HEADS, KV_HEADS], 1)
            keys[:, :, positions], values[:, :, positions] = rope(k, cos, sin), v
            q = rope(q, cos, sin)
            mixed = F.scaled_dot_product_attention(q, keys, values, is_causal=tokens > 1, enable_gqa=True)
            x = x + F.linear(mixed.transpose(1, 2).flatten(2), mix)
            gate, up = F.linear(F.rms_norm(x, (WIDTH,), mlp_norm), gate_and_up).chunk(2, -1)
            x = x + F.linear(F.silu(gate) * up, down)
        return F.linear(F.rms_norm(x[:, -1], (WIDTH,), last_norm), embeddings).argmax(-1)

    ids = torch.randint(VOCABULARY, (batch, tokens), device="cuda")
    positions = torch.arange(length - tokens, length, device="cuda")
    return in_graph(torch, lambda _: forward(ids, positions))


def seconds_of(step, calls):
    torch.cuda.synchronize()
    started = time.perf_counter()
    for _ in range(calls):
        step(torch)
    torch.cuda.synchronize()
    return (time.perf_counter() - started) / calls


def main():
    torch.set_grad_enabled(False)
    for name in sys.argv[1:] or ROWS:
        step, (batch, tokens, _) = step_of(*ROWS[name]), ROWS[name]
        seconds_of(step, FIRST_STEPS + 1)
        seconds = statistics.median(seconds_of(step, 128 if tokens == 1 else 1) for _ in range(3))
        print(f"{name:<16} {seconds * 1e3:8.3f} ms {batch * tokens / seconds:9.0f} tokens/s", flush=True)


if __name__ == "__main__":
    main()
