"""The peers' side of the rows that are whole programs. programs.lua has Tycho's.

Each function takes its library's module and the row's inputs, and gives the step that is timed.
"""
import functools
import itertools
import types

import training

FIRST_STEPS = 3  # all compiling and capturing happens within these


def in_graph(torch, step):
    """Runs `step` on a side stream until the last of the first steps, and from then on replays it as a CUDA graph."""
    stream, graph, calls, result = torch.cuda.Stream(), torch.cuda.CUDAGraph(), 0, None

    def run(_):
        nonlocal calls, result
        calls += 1
        if calls < FIRST_STEPS:
            torch.cuda.synchronize()
            with torch.cuda.stream(stream):
                step(torch)
            return torch.cuda.synchronize()
        if calls == FIRST_STEPS:
            with torch.cuda.graph(graph, stream=stream):
                result = step(torch)
        graph.replay()
        return result

    return run


def as_written(_, function):
    return function


def compiled(torch, function):
    return torch.compile(function, fullgraph=True)


# ---- GELU ----


def gelu(prepare):
    def set_up(xp, values):
        tanh = xp.tanh
        formula = prepare(xp, lambda x: 0.5 * x * (1 + tanh(0.7978845608028654 * (x + 0.044715 * x * x * x))))
        return lambda _: formula(values)

    return set_up


# ---- A step of training ----


def mlp_in_graph(prepare):
    def set_up(torch, images, labels, noise):
        model = training.initialised(torch, training.mlp, noise)
        optimizer = torch.optim.Adam(model.parameters(), fused=True, capturable=images.is_cuda)
        loss_of = prepare(torch, lambda x, y: torch.nn.functional.cross_entropy(model(x), y))
        batches = itertools.cycle(zip(images.split(training.BATCH), labels.split(training.BATCH)))
        held_images, held_labels = images[: training.BATCH].clone(), labels[: training.BATCH].clone()

        def train(_):
            optimizer.zero_grad()
            loss = loss_of(held_images, held_labels)
            loss.backward()
            optimizer.step()
            return loss.detach()

        replay = in_graph(torch, train)

        def step(_):
            x, y = next(batches)
            held_images.copy_(x)
            held_labels.copy_(y)
            return replay(torch)

        return step

    return set_up


def mlp_jax(jax, images, labels, noise):
    """Its inputs are NumPy's."""
    import numpy as np

    jnp, each = jax.numpy, jax.tree.map

    def loss_of(layers, x, y):
        for weight, bias in layers[:-1]:
            x = jax.nn.relu(x @ weight + bias)
        logits = x @ layers[-1][0] + layers[-1][1]
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), y[:, None], 1).mean()

    @functools.partial(jax.jit, donate_argnums=0)
    def train(state, x, y):
        layers, means, squares, count = state
        loss, gradients = jax.value_and_grad(loss_of)(layers, x, y)
        count += 1
        means = each(lambda mean, g: 0.9 * mean + 0.1 * g, means, gradients)
        squares = each(lambda square, g: 0.999 * square + 0.001 * g * g, squares, gradients)
        rate, scale = 1e-3 / (1 - 0.9**count), 1 / (1 - 0.999**count)
        layers = each(lambda p, m, v: p - rate * m / (jnp.sqrt(v * scale) + 1e-8), layers, means, squares)
        return (layers, means, squares, count), loss

    start = [(noise[: rows * columns].reshape(rows, columns).T / columns**0.5, np.zeros(rows, "float32"))
             for columns, rows in itertools.pairwise((784, 512, 256, 10))]
    state = jax.device_put((start, each(np.zeros_like, start), each(np.zeros_like, start), np.float32(0)))
    cuts = len(images) // training.BATCH
    batches = itertools.cycle(jax.device_put(list(zip(np.split(images, cuts), np.split(labels.astype("int32"), cuts)))))

    def step(_):
        nonlocal state
        state, step.latest = train(state, *next(batches))
        return step.latest

    return step


# ---- A token of GPT-2 ----

LAYERS, HEADS, WIDTH, VOCABULARY, SLOTS, POSITION, TOKEN = 12, 12, 768, 50257, 256, 128, 1000
NOISE_STEP = 1009  # each tensor starts this much further into the noise than the one before
GPT2_NOISE = VOCABULARY * WIDTH + 200 * NOISE_STEP


def random_gpt2(noise, dtype):
    """Gives the weights as they are published, and each layer's keys and values."""
    starts, weights = itertools.count(0, NOISE_STEP), {}

    def draw(scale, rows, columns, mean=0):
        return (noise[next(starts) :][: rows * columns].view(rows, columns) * scale + mean).to(dtype)

    def add(name, inputs, outputs):
        weights[f"{name}.weight"] = draw(0.02, inputs, outputs) if inputs else draw(0.02, 1, outputs, 1)[0]
        weights[f"{name}.bias"] = draw(0.02, 1, outputs)[0]

    weights["wte.weight"], weights["wpe.weight"] = draw(0.02, VOCABULARY, WIDTH), draw(0.02, 1024, WIDTH)
    for layer in range(LAYERS):
        for name, inputs, outputs in [("ln_1", 0, 1), ("attn.c_attn", 1, 3), ("attn.c_proj", 1, 1), ("ln_2", 0, 1),
                                      ("mlp.c_fc", 1, 4), ("mlp.c_proj", 4, 1)]:
            add(f"h.{layer}.{name}", inputs * WIDTH, outputs * WIDTH)
    add("ln_f", 0, WIDTH)
    return weights, [draw(1, 2 * HEADS * SLOTS, WIDTH // HEADS).view(2, 1, HEADS, SLOTS, -1) for _ in range(LAYERS)]


def gpt2_dtype(torch, noise):
    return torch.bfloat16 if noise.is_cuda else torch.float32


def gpt2(prepare):
    """ty.text's GPT-2, but with a mask over the cache, so that no shape changes as it fills."""

    def set_up(torch, noise):
        functional, (weights, caches) = torch.nn.functional, random_gpt2(noise, gpt2_dtype(torch, noise))

        def pair(name):
            return weights[f"{name}.weight"].t().contiguous(), weights[f"{name}.bias"]

        names = {"ln_1": "ln_1", "qkv": "attn.c_attn", "mix": "attn.c_proj", "ln_2": "ln_2", "up": "mlp.c_fc",
                 "down": "mlp.c_proj"}
        blocks = [types.SimpleNamespace(keys=cache[0].clone(), values=cache[1].clone(),
                                        **{short: pair(f"h.{layer}.{name}") for short, name in names.items()})
                  for layer, cache in enumerate(caches)]
        tokens, positions, last_norm = weights["wte.weight"], weights["wpe.weight"], pair("ln_f")
        slots = torch.arange(SLOTS, device=noise.device)

        def forward(token, position):
            x = functional.embedding(token, tokens) + functional.embedding(position, positions)
            mask = (slots <= position).view(1, 1, 1, SLOTS)
            for block in blocks:
                qkv = functional.linear(functional.layer_norm(x, (WIDTH,), *block.ln_1), *block.qkv)
                q, k, v = qkv.view(3, 1, HEADS, 1, -1).unbind()
                block.keys.index_copy_(2, position, k)
                block.values.index_copy_(2, position, v)
                heads = functional.scaled_dot_product_attention(q, block.keys, block.values, mask)
                x = x + functional.linear(heads.reshape(1, WIDTH), *block.mix)
                wide = functional.linear(functional.layer_norm(x, (WIDTH,), *block.ln_2), *block.up)
                x = x + functional.linear(functional.gelu(wide, approximate="tanh"), *block.down)
            return functional.linear(functional.layer_norm(x, (WIDTH,), *last_norm), tokens)[0]

        decode = prepare(torch, forward)
        token, position = (torch.tensor([value - 1], device=noise.device) for value in (TOKEN, POSITION))
        return lambda _: decode(token, position)

    return set_up


def graphed(set_up):
    return lambda torch, *inputs: in_graph(torch, set_up(torch, *inputs))


def gpt2_transformers(torch, noise):
    """Its cache grows, so it has only the filled slots to read, and is cut back after each step."""
    import transformers

    torch.set_grad_enabled(False)
    weights, caches = random_gpt2(noise, gpt2_dtype(torch, noise))
    with torch.device("meta"):
        model = transformers.GPT2LMHeadModel(transformers.GPT2Config()).eval()
    named = {f"transformer.{name}": weight for name, weight in weights.items()}
    model.load_state_dict({**named, "lm_head.weight": weights["wte.weight"]}, assign=True)
    cache, token = transformers.DynamicCache(), torch.tensor([[TOKEN - 1]], device=noise.device)
    for layer, (keys, values) in enumerate(caches):
        cache.update(keys[:, :, : POSITION - 1], values[:, :, : POSITION - 1], layer)

    def step(_):
        logits = model(token, cache).logits
        cache.crop(-1)
        return logits[0, 0]

    return step
