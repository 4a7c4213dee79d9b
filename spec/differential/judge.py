"""Decides whether Tycho's results for a case agree with the reference."""
from dataclasses import replace

import numpy as np
import torch

from inputs import WIDE_UNSIGNED, name_of


def as_list(results):
    return [x.resolve_conj() for x in (results if isinstance(results, (list, tuple)) else [results])]


def reference_results(case, operands):
    """None where the reference has no answer, as for a dtype that it refuses."""
    try:
        if case.numpy and name_of(operands[0].dtype) in WIDE_UNSIGNED:
            return [torch.from_numpy(np.array(case.numpy(*(x.numpy() for x in operands))))]
        return as_list(case.torch(*operands))
    except (RuntimeError, IndexError, ValueError):
        return None


def widened(operands):
    return [x.cdouble() if x.is_complex() else x.double() if x.is_floating_point() or len(operands) == 1 else x
            for x in operands]


def complex_numbers_agree(case, got, want, operands):
    """An error counts against the magnitude of the whole number. Of one that is not finite, only that must agree."""
    exactly = replace(case, ulps=0)
    agree = floats_agree(exactly, got.real, want.real, operands) & floats_agree(exactly, got.imag, want.imag, operands)
    if not case.ulps:
        return agree
    limits, got, want = torch.finfo(got.dtype), got.cdouble(), want.cdouble()
    scale = case.scale(*widened(operands)).abs().nan_to_num(0, torch.inf) if case.scale else 0
    is_near = (got - want).abs() <= case.ulps * limits.eps * (want.abs() + scale) + limits.tiny
    return agree | torch.where(want.isfinite(), is_near, ~got.isfinite())


def floats_agree(case, got, want, operands):
    if got.is_complex():
        return complex_numbers_agree(case, got, want, operands)
    limits = torch.finfo(got.dtype)
    is_half = got.element_size() == 2
    got, want = got.double(), want.double()
    agree = (got == want) & (case.any_zero | (got.signbit() == want.signbit())) | (got.isnan() & want.isnan())
    if case.ulps:
        # Halves are computed in float32, and rounded once.
        scale = case.scale(*widened(operands)).nan_to_num(0, torch.inf) if case.scale else 0
        allowed = case.ulps * (torch.finfo(torch.float32).eps if is_half else limits.eps) * (want.abs() + scale)
        allowed = allowed + is_half * limits.eps * want.abs() + limits.tiny
        agree |= ((got - want).abs() <= allowed) & want.isfinite() & (got != want)
    return agree


def differences(case, got, want, operands, index):
    """Gives the elements that differ. Where PyTorch rounds more than once, float64 has the last word."""
    if not (got.is_floating_point() or got.is_complex()):
        return torch.from_numpy(np.asarray(got.numpy() != want.numpy()))
    differ = ~floats_agree(case, got, want, operands)
    if differ.any() and got.dtype not in (torch.float64, torch.complex128):
        precise = as_list(case.torch(*widened(operands)))[index]
        differ &= ~floats_agree(case, got, precise.to(got.dtype), operands)
    return differ


def verdict(case, operands, results, wanted):
    """Gives "same", the name of a deliberate difference, or "DIFFERENT" and why."""
    if isinstance(results, str):
        return "DIFFERENT", results
    found = [(name_of(x.dtype), list(x.shape)) for x in results]
    expected = [(name_of(x.dtype), list(x.shape)) for x in wanted]
    if found != expected:
        return "DIFFERENT", f"got {found}, expected {expected}"
    outcome = "same"
    for index, (got, want) in enumerate(zip(results, wanted)):
        differ = differences(case, got, want, operands, index)
        if differ.any() and case.explained:
            outcome, excused = case.explained(*operands)
            differ = differ & ~excused
        if differ.any():
            at = tuple(differ.nonzero()[0].tolist())
            inputs = [x.expand(got.shape)[at].item() for x in operands if broadcasts(x, got)]
            values = f"got {got[at].item()}, expected {want[at].item()}, from {inputs}"
            return "DIFFERENT", f"result {index + 1} at {at}: {values}"
    return outcome, None


def broadcasts(x, result):
    return x.dim() <= result.dim() and all(own in (1, size) for own, size in zip(x.shape[::-1], result.shape[::-1]))
