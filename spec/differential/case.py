"""A case is one call, as Lua text and as a PyTorch or NumPy function of the same operands: a, b, c and d."""
from dataclasses import dataclass
from typing import Callable, Optional

import torch

from inputs import WIDE_UNSIGNED, name_of
from literals import lua

MAKERS = {}


@dataclass
class Case:
    lua: str
    torch: Callable
    numpy: Optional[Callable] = None  # for the unsigned dtypes that PyTorch lacks
    ulps: float = 0  # of each result
    scale: Optional[Callable] = None  # gives the magnitude that rounding is relative to, if not the result's own
    any_zero: bool = False  # either sign of zero is right
    explained: Optional[Callable] = None  # gives (difference, where it applies) for those of docs/differences.md


def operation(*names):
    """Registers a function that makes a Case from a Draw, for each name."""

    def register(make):
        for name in names:
            MAKERS[name] = lambda draw, name=name: make(draw, name)
        return make

    return register


def from_one(dims):
    """Dimensions as Tycho counts them."""
    return lua([dim + (dim >= 0) for dim in dims]) if isinstance(dims, list) else lua(dims + (dims >= 0))


def from_zero(positions):
    return positions.to(torch.int64) - 1


def moving(function):
    """For an operation that only moves elements, a signed integer stands in for an unsigned one of its size."""

    def reference(first, *rest):
        if name_of(first.dtype) not in WIDE_UNSIGNED:
            return function(first, *rest)
        signed = getattr(torch, name_of(first.dtype)[1:])
        return function(*(x.view(signed) if x.dtype == first.dtype else x for x in (first, *rest))).view(first.dtype)

    return reference
