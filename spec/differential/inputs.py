"""Seeded operands for the differential test: dtypes, shapes, layouts and values, the awkward ones included."""
import math
import random
from dataclasses import dataclass

import numpy as np
import torch

SIGNED = ["int8", "int16", "int32", "int64"]
WIDE_UNSIGNED = ["uint16", "uint32", "uint64"]  # PyTorch has few operations for these
INTEGERS = SIGNED + ["uint8"] + WIDE_UNSIGNED
FLOATS = ["float16", "bfloat16", "float32", "float64"]
COMPLEX = ["complex64", "complex128"]
NUMERIC = INTEGERS + FLOATS
ALL = ["bool"] + NUMERIC
IN_TORCH = [dtype for dtype in ALL if dtype not in WIDE_UNSIGNED]

WRITABLE_LAYOUTS = ["contiguous", "transposed", "stepped", "padded", "unaligned"]
SMALL_SIZES = [1, 1, 2, 2, 3, 4, 5, 7, 8]
LONG_SIZES = [16, 31, 33, 64, 100, 257, 1024, 1025, 4099, 20011]
HUGE_SIZES = [50257, 65536, 300007, 4000037]


def name_of(dtype):
    return str(dtype).removeprefix("torch.")


@dataclass
class Operand:
    values: torch.Tensor
    layout: str


class Draw(random.Random):
    """Makes one case's choices, and remembers the operands that it hands out."""

    def __init__(self, seed):
        super().__init__(seed)
        self.is_large = False
        self.arrays = np.random.default_rng(self.getrandbits(64))
        self.operands = []

    def chance(self, probability):
        return self.random() < probability

    def shape(self, least_dims=0, most_dims=4, empty=True):
        sizes = [self.choice(SMALL_SIZES) for _ in range(self.randint(least_dims, most_dims))]
        if self.is_large:
            for dim in self.sample(range(len(sizes)), min(len(sizes), 2)):
                sizes[dim] = 1
                fitting = [n for n in [1, *LONG_SIZES, *HUGE_SIZES] if n * math.prod(sizes) <= 2e7]
                sizes[dim] = self.choice(fitting[-12:])
        elif sizes and self.chance(0.4):
            sizes[self.randrange(len(sizes))] = self.choice([n for n in LONG_SIZES if n * math.prod(sizes) < 300_000])
        if sizes and empty and self.chance(0.05):
            sizes[self.randrange(len(sizes))] = 0
        return sizes

    def broadcastable(self, shape):
        if self.chance(0.5):
            return shape
        return [1 if self.chance(0.3) else size for size in shape[self.randint(0, len(shape)):]]

    def dim(self, shape):
        """Counted from 0, or from -1."""
        count = max(len(shape), 1)
        return self.randrange(-count, count)

    def dims(self, shape):
        return self.sample(range(len(shape)), self.randint(0, len(shape)))

    def values(self, shape, dtype, tame=False):
        """Tame values are small and finite, for operations where the order of the arithmetic would matter."""
        if dtype == "bool":
            return torch.from_numpy(np.asarray(self.arrays.random(shape) < self.choice([0.02, 0.5, 0.98])))
        if dtype in COMPLEX:
            part = "float32" if dtype == "complex64" else "float64"
            return torch.complex(self.values(shape, part, tame), self.values(shape, part, tame))
        if dtype in FLOATS:
            limits = torch.finfo(getattr(torch, dtype))
            array = self.arrays.standard_normal(shape) * self.choice([1] if tame else [0.5, 1, 4, 100])
            array = np.round(array * 2) / 2 if self.chance(0.3) else array
            special = [math.nan, math.inf, -math.inf, 0.0, -0.0, 1, -1, limits.max, limits.min, limits.tiny]
        else:
            limits = np.iinfo(dtype)
            low, high = (max(limits.min, -9), 9) if tame or self.chance(0.7) else (limits.min, limits.max)
            array = self.arrays.integers(low, high, shape, dtype, endpoint=True)
            special = np.array([limits.min, limits.max, limits.max - 1, 0, 1], dtype)
        if not tame and self.chance(0.5):
            is_special = self.arrays.random(shape) < self.choice([0.01, 0.3])
            array = np.where(is_special, self.arrays.choice(special, shape), array)
        return torch.from_numpy(np.array(array)).to(getattr(torch, dtype))

    def operand(self, values, repeats=True):
        """Picks a layout for the values, and makes them repeat if it needs that and `repeats` allows it."""
        layouts = WRITABLE_LAYOUTS + ["contiguous"]
        if repeats and values.numel() > 0:
            layouts += ["broadcast", "overlapping"][: values.dim()]
        layout = self.choice(layouts)
        if layout == "broadcast":
            values = values[:1].expand(values.shape)
        elif layout == "overlapping":
            rows, columns = values.shape[-2:]
            values = values.flatten(-2)[..., : rows + columns - 1].unfold(-1, columns, 1)
        self.operands.append(Operand(values.clone(memory_format=torch.contiguous_format), layout))
        return self.operands[-1].values

    def tensor(self, shape, dtype, tame=False, repeats=True):
        return self.operand(self.values(shape, dtype, tame), repeats)

    def positions(self, shape, size, distinct_along=None):
        """An index tensor. It counts from 1, so the reference takes 1 off."""
        if distinct_along is None:
            array = self.arrays.integers(0, max(size, 1), shape)
        else:
            full = list(shape)
            full[distinct_along] = size
            array = self.arrays.random(full).argsort(distinct_along).take(range(shape[distinct_along]), distinct_along)
        dtype = self.choice([dtype for dtype in INTEGERS if np.iinfo(dtype).max >= size])
        return self.operand(torch.from_numpy(np.array(array + 1, dtype)), repeats=distinct_along is None)
