"""The workloads, with their inputs and what the peers do. rows.lua has Tycho's side of each, under the same name."""
import importlib.util
from dataclasses import dataclass
from math import prod
from typing import Callable, Optional

import attention
import language
import physics
import programs
import resnet
import training

ELEMENT_BYTES = {"int8": 1, "float16": 2, "bfloat16": 2, "float32": 4, "float64": 8}


@dataclass
class Input:
    shape: tuple
    dtype: str = "float32"
    on_host: bool = False
    as_list: bool = False
    positions_in: int = 0  # if set, an int64 index into a dimension of that size

    @property
    def nbytes(self):
        return prod(self.shape) * ELEMENT_BYTES[self.dtype]


@dataclass
class Row:
    name: str
    inputs: list
    torch: Callable  # (the torch module, inputs...) -> result
    numpy: Optional[Callable] = None  # the same for NumPy and CuPy, if it differs
    only_torch: bool = False
    traffic: float = 0  # the bytes that must be read and written, as a multiple of the first input's
    flops: float = 0
    crosses_bus: bool = False  # so that a copy within the device is not its limit
    one_launch: bool = False  # and so little work that, on a GPU, launching is its limit
    gives_positions: bool = False  # which Tycho counts from 1
    tolerance: Optional[float] = None  # in place of that of the result's dtype
    first_steps: int = 0  # if set, the inputs make a step function, which runs that often before it is compared


@dataclass
class Program:
    """Its inputs make a step function. Each side has a process of its own, which starts with no compiled kernels."""

    name: str
    inputs: list
    peers: dict  # for each name, the library and the function from programs.py
    tolerance: Optional[float] = None
    first_steps: int = programs.FIRST_STEPS


@dataclass
class Start:
    """A whole process, timed from outside. What it prints is its result."""

    name: str
    sources: dict


@dataclass
class Load:
    """Reading a file, as loading.py does it."""

    name: str
    extension: str
    nbytes: int = 1 << 30


def nearest(train, test, scores):
    """The steps of examples/knn.lua."""
    norms = (train * train).sum(1)
    return [scores(norms, test[first : first + 1000]).argmin(1) for first in range(0, len(test), 1000)]


def knn_torch(torch, train, test):
    return torch.cat(nearest(train, test, lambda norms, batch: torch.addmm(norms, batch, train.T, alpha=-2)))


def knn_numpy(np, train, test):
    def scores(norms, batch):
        products = (-2 * batch) @ train.T
        products += norms
        return products

    return np.concatenate(nearest(train, test, scores))


def softmax(_, a):
    return a.softmax(1)


def softmax_numpy(np, a):
    powers = np.exp(a - a.max(1, keepdims=True))
    return np.divide(powers, powers.sum(1, keepdims=True), out=powers)


def layer_norm(torch, a, weight, bias):
    return torch.nn.functional.layer_norm(a, weight.shape, weight, bias)


def layer_norm_numpy(np, a, weight, bias):
    centred = a - a.mean(1, keepdims=True)
    return centred / np.sqrt((centred * centred).mean(1, keepdims=True) + 1e-5) * weight + bias


def decoding(name, keys, dtype):
    def attend(torch, q, k, v):
        return torch.nn.functional.scaled_dot_product_attention(q, k, v)

    inputs = [Input((8, 12, length, 64), dtype) for length in (1, keys, keys)]
    return Row(name, inputs, attend, only_torch=True, flops=8 * 12 * keys * 64 * 4)


def sorting(name, shape):
    """Tycho and PyTorch also give the values, which NumPy is spared."""
    return Row(name, [Input(shape)], lambda _, a: a.sort(stable=True).indices,
               lambda np, a: np.argsort(a, kind="stable"), gives_positions=True)


def transposing(name, side):
    return Row(name, [Input((side, side))], lambda _, a: a.T.contiguous(), lambda np, a: np.ascontiguousarray(a.T),
               traffic=2)


def draw_torch(torch, a):
    """No result, as each library has numbers of its own."""
    torch.randn_like(a)


def allocate_torch(torch):
    torch.empty(1 << 20, device="cuda")


def allocate_cupy(cupy):
    cupy.empty(1 << 20, cupy.float32)


def add(_, a, b):
    return a + b


def matmul(_, a, b):
    return a @ b


def product(name, side, dtype, **options):
    return Row(name, [Input((side, side), dtype)] * 2, matmul, flops=2 * side**3, **options)


def narrow_products(dtype):
    """PyTorch's quick product of int8 has another name, and gives int32."""
    def multiply(torch, a, b):
        return torch._int_mm(a, b).to(torch.int8) if dtype == "int8" else a @ b

    def linear(torch, x, weight):
        return multiply(torch, x, weight.T) if dtype == "int8" else torch.nn.functional.linear(x, weight)

    def row(name, rows, side, work):
        inputs = [Input((rows, side), dtype), Input((side, side), dtype)]
        return Row(f"{name}_{dtype}", inputs, work, only_torch=True, flops=2 * rows * side**2)

    return [row("matmul", 1024, 1024, multiply), row("row_matrix", 1, 4096, multiply),
            *(row(f"linear_{rows}", rows, 4096, linear) for rows in (1, 16, 128))]


def training_inputs(image):
    count = 64 * training.BATCH
    return [Input((count, *image)), Input((count,), positions_in=10), Input((1 << 20,))]


def training_step(name, make_model, image):
    """The tolerance is for PyTorch's convolutions, which round to TF32 by default."""
    return Row(name, training_inputs(image), training.row(make_model), only_torch=True, tolerance=1e-2, first_steps=3)


def on_every_device(device):
    n = 16384 if device == "cuda" else 4096
    square, vector, tiny = Input((n, n)), Input((n,)), Input((4, 4))
    half_square, half_vector = Input((n, n), "bfloat16"), Input((n,), "bfloat16")
    odd_square, odd_rows = Input((n - 1, n - 1)), Input((n * n // 50257, 50257))
    images = Input((n * n >> 20, 64, 128, 128))
    return [
        Row("copy", [square, square], lambda _, a, b: b.copy_(a), lambda np, a, b: np.copyto(b, a) or b, traffic=2),
        Row("add", [square, square], add, traffic=3),
        Row("add_row", [square, vector], add, traffic=2),
        Row("add_row_bfloat16", [half_square, half_vector], add, only_torch=True, traffic=2),
        Row("add_transposed", [square, square], lambda _, a, b: a + b.T, traffic=3),
        transposing("transpose", n),
        Row("channels_last", [images], lambda _, a: a.permute(0, 2, 3, 1).contiguous(),
            lambda np, a: np.ascontiguousarray(a.transpose(0, 2, 3, 1)), traffic=2),
        Row("cast_bfloat16", [square], lambda torch, a: a.to(torch.bfloat16), only_torch=True, traffic=1.5),
        Row("sum", [square], lambda _, a: a.sum(), traffic=1),
        Row("sum_rows", [square], lambda _, a: a.sum(1), traffic=1),
        Row("sum_columns", [square], lambda _, a: a.sum(0), traffic=1),
        Row("sum_short_rows", [Input((n * n // 16, 16))], lambda _, a: a.sum(1), traffic=1 + 1 / 16),
        Row("argmax_rows", [square], lambda _, a: a.argmax(1), traffic=1, gives_positions=True),
        Row("softmax", [square], softmax, softmax_numpy, traffic=2),
        Row("softmax_bfloat16", [half_square], softmax, only_torch=True, traffic=2),
        Row("layer_norm", [Input((n * n // 1024, 1024)), Input((1024,)), Input((1024,))], layer_norm, layer_norm_numpy,
            traffic=2),
        Row("cumsum_rows", [square], lambda _, a: a.cumsum(1), traffic=2),
        Row("add_row_odd", [odd_square, Input((n - 1,))], add, traffic=2),
        transposing("transpose_odd", n - 1),
        Row("sum_rows_odd", [odd_rows], lambda _, a: a.sum(1), traffic=1),
        Row("softmax_odd", [odd_rows], softmax, softmax_numpy, traffic=2),
        Row("cumsum_odd", [odd_square], lambda _, a: a.cumsum(1), traffic=2),
        sorting("sort_rows", (4096, 4096)),
        sorting("sort_vector", (n * n // 16,)),
        Row("topk", [odd_rows], lambda _, a: a.topk(50).values, only_torch=True),
        Row("exp", [square], lambda xp, a: xp.exp(a), traffic=2),
        Row("tanh", [square], lambda xp, a: xp.tanh(a), traffic=2),
        Row("randn", [square], draw_torch, only_torch=True, traffic=1),
        Row("index_select", [square, Input((n,), positions_in=n)], lambda _, a, index: a.index_select(0, index),
            lambda _, a, index: a.take(index, 0), traffic=2),
        Row("cat", [Input((n, n // 2))] * 2, lambda xp, a, b: xp.concatenate([a, b], 1), traffic=4),
        Row("matrix_vector", [square, vector], matmul, traffic=1),
        Row("add_4x4", [tiny, tiny], add, one_launch=True),
        Row("matmul_4x4", [tiny, tiny], matmul, one_launch=True),
        # Rounding may settle a near tie either way.
        Row("knn", [Input((60000, 784)), Input((10000, 784))], knn_torch, knn_numpy, flops=2 * 60000 * 10000 * 784,
            gives_positions=True, tolerance=0.002),
        training_step("train_mlp", training.mlp, (784,)),
        training_step("train_cnn", training.cnn, (1, 28, 28)),
        *(Load(f"load_{extension}", extension) for extension in ("npy", "npz", "safetensors")),
        *([Load("load_pt", "pt")] if importlib.util.find_spec("torch") else []),
    ]


def on_cpu():
    first_result = "import {0}; print(float(({0}.ones((4, 4)) + 1).sum()))"
    return [
        product("matmul_float32", 2048, "float32"),
        product("matmul_float64", 2048, "float64"),
        *(row for dtype in ("bfloat16", "float16", "int8") for row in narrow_products(dtype)),
        Row("get", [Input((4, 4))], lambda _, a: a[1, 2].item(), lambda _, a: a.item(1, 2)),
        Row("view", [Input((4, 4))], lambda _, a: a.t(), lambda _, a: a.T),
        Row("from_table", [Input((10**6,), as_list=True)], lambda xp, values: xp.asarray(values, dtype=xp.float32)),
        Row("to_table", [Input((10**6,))], lambda _, a: a.tolist()),
        Start("require", {"tycho": "require 'tycho'", "torch": "import torch", "numpy": "import numpy"}),
        Start("start", {
            "tycho": "print((require 'tycho'.ones(4, 4) + 1):sum():item())",
            "torch": first_result.format("torch"),
            "numpy": first_result.format("numpy"),
        }),
    ]


def on_cuda():
    gib = (1 << 28,)
    return [
        product("matmul_bfloat16", 8192, "bfloat16", only_torch=True),
        product("matmul_float32", 8192, "float32"),
        decoding("attention_decode", 8192, "bfloat16"),
        *(Row(f"add_1e{power}", [Input((10**power,))] * 2, add, traffic=3) for power in (6, 7, 8, 9)),
        Row("allocate_4mib", [], allocate_torch, allocate_cupy),
        Row("to_gpu", [Input(gib, on_host=True)], lambda _, a: a.cuda(), lambda cupy, a: cupy.asarray(a), traffic=1,
            crosses_bus=True),
        Row("to_host", [Input(gib)], lambda _, a: a.cpu(), lambda _, a: a.get(), traffic=1, crosses_bus=True),
        Start("start", {
            "tycho": "local a = require 'tycho'.ones{256, 256, device = 'cuda'} print(a:matmul(a):sum():item())",
            "torch": "import torch; a = torch.ones(256, 256, device='cuda'); print((a @ a).sum().item())",
            "cupy": "import cupy; a = cupy.ones((256, 256), 'float32'); print((a @ a).sum().item())",
        }),
    ]


def whole_programs(device):
    """The tolerances are for JAX's products, which round to TF32 on a GPU, and for twelve layers of bfloat16."""
    on_gpu, eager, compiled = device == "cuda", programs.as_written, programs.compiled
    gelu = {"torch": ("torch", programs.gelu(eager)), "torch.compile": ("torch", programs.gelu(compiled))}
    mlp = {"jax": ("jax", programs.mlp_jax)}
    if on_gpu:
        mlp["torch+graph"] = "torch", programs.mlp_in_graph(eager)
        mlp["torch.compile+graph"] = "torch", programs.mlp_in_graph(compiled)
        gpt2 = {"torch": ("torch", programs.gpt2(eager))}
        gpt2_compiled = {"torch+graph": ("torch", programs.graphed(programs.gpt2(eager))),
                         "torch.compile+graph": ("torch", programs.graphed(programs.gpt2(compiled)))}
    else:
        gelu["numpy"] = "numpy", programs.gelu(eager)
        mlp["torch"] = "torch", training.row(training.mlp)
        gpt2_compiled = {"transformers": ("transformers", programs.gpt2_transformers)}
        gpt2 = {"torch": ("torch", programs.gpt2(eager)), **gpt2_compiled}
    noise, gpt2_tolerance = [Input((programs.GPT2_NOISE,))], 4e-2 if on_gpu else None
    return [
        Program("gelu_compiled", [Input((1 << (28 if on_gpu else 24),))], gelu),
        Program("mlp_compiled", training_inputs((784,)), mlp, tolerance=1e-2),
        Program("gpt2", noise, gpt2, gpt2_tolerance),
        Program("gpt2_compiled", noise, gpt2_compiled, gpt2_tolerance),
    ]


def language_models():
    """GPT-2's vocabulary is usually padded to a multiple of 64. The odd row leaves it as it was published."""
    noise, texts = Input((language.NOISE,)), [Input((16, 1024), positions_in=50257)] * 2
    padded_texts = [Input((64, 256), positions_in=30522), Input((64, 1), positions_in=128)]
    eager, compiled = ("torch", programs.as_written), ("torch.compile", programs.compiled)

    def training_row(name, vocabulary, peer, prepare):
        return Program(name, [*texts, noise], {peer: ("torch", language.gpt_training(vocabulary, prepare))}, 2e-3)

    def bert_row(name, peer, prepare):
        return Program(name, [*padded_texts, noise], {peer: ("torch", language.bert(prepare))}, 4e-2)

    return [
        training_row("gpt_training", 50304, *eager),
        training_row("gpt_training_compiled", 50304, *compiled),
        training_row("gpt_training_odd_compiled", 50257, *compiled),
        bert_row("bert", *eager),
        bert_row("bert_compiled", *compiled),
    ]


def image_models():
    images, labels = Input((128, 3, 224, 224), "bfloat16"), Input((128,), positions_in=1000)
    noise, rows = Input((resnet.NOISE,)), []
    for suffix, peer, prepare in ("", "torch", programs.as_written), ("_compiled", "torch.compile", programs.compiled):
        trains, infers = ({peer: ("torch", side(prepare))} for side in (resnet.training, resnet.inference))
        rows += [Program(f"resnet_training{suffix}", [images, labels, noise], trains, 4e-2),
                 Program(f"resnet_inference{suffix}", [images, noise], infers, 4e-2)]
    return rows


def simulations(device):
    bodies, side = (16384, 8192) if device == "cuda" else (2048, 4096)
    grid = Input((side, side))
    return [
        Program(f"{make.__name__}_compiled", inputs, {"torch.compile": ("torch", make(programs.compiled))})
        for make, inputs in [(physics.forces, [Input((bodies, 3)), Input((bodies, 1))]), (physics.stencil, [grid]),
                             (physics.stencil_into, [grid, grid])]
    ]


# The rows whose geometric mean is the headline.
KERNELS = """add add_row add_row_bfloat16 add_transposed transpose channels_last cast_bfloat16 sum sum_rows sum_columns
    sum_short_rows argmax_rows softmax softmax_bfloat16 layer_norm cumsum_rows""".split()
HEADLINE = {"cuda": KERNELS, "cpu": KERNELS + ["exp", "tanh", "sort_rows"]}


def rows_for(device):
    own = on_cuda() + language_models() + image_models() if device == "cuda" else on_cpu()
    own += attention.rows(device, Row, Input)
    return on_every_device(device) + own + whole_programs(device) + simulations(device)
