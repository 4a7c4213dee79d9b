"""PyTorch's side of the sweep. It mirrors worker.lua."""
import functools
import math
import time
import warnings
from dataclasses import astuple

import numpy as np
import torch

from calls import Key, Position
from grid import Operand
from inputs import name_of
from twins import twin

LAYOUTS = dict(
    contiguous=lambda x: x.clone(memory_format=torch.contiguous_format),
    transposed=lambda x: x.mT.clone(memory_format=torch.contiguous_format).mT,
    strided=lambda x: torch.stack([x, x], -1).select(-1, 0),
)

# Without a dimension these give a Lua boolean, so both libraries wait for the GPU.
ANSWER_THE_HOST = {"any", "all"}


def first_of(result):
    return result[0] if isinstance(result, (list, tuple)) and torch.is_tensor(result[0]) else result


class PyTorch:
    def __init__(self, device, threads, pool_path):
        warnings.simplefilter("ignore")
        torch.set_num_threads(threads)
        torch.backends.cudnn.allow_tf32 = False
        self.device, self.pool, self.operands = device, torch.from_numpy(np.load(pool_path)).to(device), {}
        self.synchronize = (lambda: None) if device == "cpu" else torch.cuda.synchronize
        self.clock = time.thread_time if device == "cpu" and threads == 1 else time.perf_counter

    def drawn(self, shape, skip):
        return self.pool[skip: skip + math.prod(shape)].reshape(shape)

    def make_operand(self, shape, skip, recipe, dtype, layout, on_host):
        values = eval(recipe.replace(":", "."), dict(u=self.drawn(shape, skip), first=0))
        if "complex" in dtype:
            values = torch.complex(values, self.drawn(shape, skip + 1) - 0.5)
        return LAYOUTS[layout](values.to("cpu" if on_host else self.device, getattr(torch, dtype)))

    def operand(self, operand, row):
        key = operand, row.writes and row.title
        if key not in self.operands:
            self.operands[key] = self.make_operand(*astuple(operand))
        return self.operands[key]

    def work_of(self, row):
        inputs = [self.operand(x, row) for x in row.operands]
        for place in row.wanted:
            inputs[place] = inputs[place].detach().requires_grad_()

        def argument(value):
            if isinstance(value, Operand):
                return inputs[row.operands.index(value)]
            if isinstance(value, Key):
                return tuple(slice(None) if entry is None else argument(entry) for entry in value.entries)
            if isinstance(value, (list, tuple)):
                return [argument(entry) for entry in value]
            if isinstance(value, Position):
                return value.from_zero
            return getattr(torch, value) if row.name == "to" else value

        options = dict(dtype=getattr(torch, row.dtype), device=self.device) if row.call.creates else row.call.options
        call = functools.partial(twin(row.name), *argument(row.call.arguments), **options)
        work = (lambda: call()[row.call.result]) if row.call.result else call
        if row.name in ANSWER_THE_HOST and not row.call.label:
            return lambda: bool(call())
        return self.pullback_of(first_of(work()), [inputs[place] for place in row.wanted]) if row.wanted else work

    def pullback_of(self, result, leaves):
        """As in Tycho, each gradient has memory of its own, and is never a view of g."""
        g = self.drawn(result.shape, 7).to(result)
        memory = g.untyped_storage().data_ptr()

        def pull_back():
            for leaf in leaves:
                leaf.grad = None
            result.backward(g, retain_graph=True)
            return leaves[0].grad

        pull_back()
        views = [x for x in leaves if x.grad is not None and x.grad.untyped_storage().data_ptr() == memory]
        return (lambda: (pull_back(), [x.grad.clone() for x in views])) if views else pull_back

    def sample(self, row):
        result = first_of(self.work_of(row)())
        if not torch.is_tensor(result):
            return None
        result = torch.view_as_real(result.resolve_conj()) if result.is_complex() else result
        values = result.flatten()[:: result.numel() // 200 | 1].tolist()
        values = [value + (row.call.gives == "positions") if math.isfinite(value) else 0 for value in values]
        return dict(shape=list(result.shape), dtype=name_of(result.dtype), values=values)

    def time_batch(self, work, calls):
        self.synchronize()
        started = self.clock()
        for _ in range(calls):
            work()
        self.synchronize()
        return max(self.clock() - started, 1e-6) / calls

    def time(self, row, seconds):
        work = self.work_of(row)
        each, times = self.time_batch(work, 1), []
        for _ in range(1 if each > 10 * seconds else 3):
            times.append(self.time_batch(work, math.ceil(seconds / 3 / each)))
            each = times[-1]
        return min(times)

    def release(self):
        self.operands.clear()
