"""Exchanges tensors with other libraries through DLPack:  exchange.py LIBTYCHO [numpy] [torch] [cuda]"""
import ctypes
import gc
import sys
import weakref
from ctypes import byref, c_char_p, c_size_t, c_void_p, py_object

ty = ctypes.CDLL(sys.argv[1])
ty.ty_error_message.restype = ty.ty_dtype_name.restype = c_char_p
ty.ty_tensor_data.restype = ty.ty_stream_native.restype = c_void_p
ty.ty_tensor_is_read_only.restype = ctypes.c_bool
ty.ty_memory_in_use.restype = c_size_t
python = ctypes.pythonapi
python.PyCapsule_New.restype, python.PyCapsule_GetPointer.restype = py_object, c_void_p

CPU, CUDA, SAME_DTYPE = 0, 1, -1
DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split()
# For each struct: the capsule's name, that name once it is taken, and the end of Tycho's names.
VERSIONED = (b"dltensor_versioned", b"used_dltensor_versioned", "")
LEGACY = (b"dltensor", b"used_dltensor", "_legacy")


def call(name, *arguments):
    if getattr(ty, name)(*arguments):
        raise RuntimeError(f"{name}: {ty.ty_error_message().decode()}")


def made_by(name, *arguments):
    result = c_void_p()
    call(name, *arguments, byref(result))
    return result


class Tensor:
    """A Tycho tensor that speaks Python's side of the protocol."""

    def __init__(self, handle, form, kind):
        self.handle, self.form, self.kind = handle, form, kind
        self.pointer = ty.ty_tensor_data(handle)

    def __del__(self):
        ty.ty_free(byref(self.handle))

    @classmethod
    def over(cls, array, form, kind):
        stream = c_void_p(ty.ty_stream_native(made_by("ty_cuda_current_stream", 0)) if kind == CUDA else None)
        capsule = py_object(array.__dlpack__(stream=stream.value, max_version=(1, 0) if form is VERSIONED else None))
        handle = made_by("ty_from_dlpack" + form[2], c_void_p(python.PyCapsule_GetPointer(capsule, form[0])), stream)
        python.PyCapsule_SetName(capsule, form[1])
        return cls(handle, form, kind)

    def __dlpack__(self, stream=None, **_):
        managed = made_by("ty_to_dlpack" + self.form[2], self.handle, c_void_p(stream))
        return python.PyCapsule_New(managed, self.form[0], None)

    def __dlpack_device__(self):
        return (2 if self.kind == CUDA else 1, 0)

    def clone(self):
        return Tensor(made_by("ty_clone", self.handle, SAME_DTYPE, None, False), self.form, self.kind)


class NumPy:
    kind, dtypes = CPU, DTYPES

    def __init__(self):
        import numpy
        self.module = numpy

    def matrix(self, dtype):
        return (self.module.arange(24).reshape(4, 6) % 7).astype(dtype)

    def pointer(self, array):
        return array.ctypes.data


class PyTorch:
    dtypes = DTYPES + ["bfloat16"]

    def __init__(self, kind):
        import torch
        self.module, self.kind = torch, kind

    def matrix(self, dtype):
        values = (self.module.arange(24).reshape(4, 6) % 7).to(getattr(self.module, dtype))
        return values.cuda() if self.kind == CUDA else values

    def pointer(self, array):
        return array.data_ptr()


def both_sides_see_the_same_memory(library, form):
    for dtype in library.dtypes:
        matrix = library.matrix(dtype)
        for theirs in (matrix, matrix.T, matrix[1:, 1::2], matrix[2, 3, ...], matrix[:0]):
            ours = Tensor.over(theirs, form, library.kind)
            assert ty.ty_dtype_name(ty.ty_tensor_dtype(ours.handle)).decode() == dtype
            assert 0 in theirs.shape or ours.pointer == library.pointer(theirs)
            for sent in (ours, ours.clone()):
                back = library.module.from_dlpack(sent)
                assert 0 in theirs.shape or library.pointer(back) == sent.pointer
                assert (back.dtype, back.shape, back.tolist()) == (theirs.dtype, theirs.shape, theirs.tolist())


def a_write_by_tycho_reaches_the_owner(library, form):
    matrix = library.matrix("float32")
    want = matrix[3].tolist()
    first, last = (Tensor.over(matrix[row], form, library.kind) for row in (0, 3))
    call("ty_copy", first.handle, last.handle, False)
    call("ty_begin_access", first.handle, None)
    assert matrix[0].tolist() == want


def memory_lasts_as_long_as_its_last_user(library, form):
    gc.collect()
    before = ty.ty_memory_in_use(library.kind)
    theirs = library.matrix("int32")
    owner, ours = weakref.ref(theirs), Tensor.over(theirs, form, library.kind)
    del theirs
    assert owner() is not None or isinstance(library, PyTorch)  # which keeps the memory, and not the Python object
    back = library.module.from_dlpack(ours.clone())
    del ours
    assert owner() is None and ty.ty_memory_in_use(library.kind) == before + 96
    del back
    assert ty.ty_memory_in_use(library.kind) == before


def read_only_travels_both_ways(library, _):
    theirs = library.matrix("int8")
    theirs.flags.writeable = False
    ours = Tensor.over(theirs, VERSIONED, CPU)
    assert ty.ty_tensor_is_read_only(ours.handle) and not library.module.from_dlpack(ours).flags.writeable
    assert library.module.from_dlpack(Tensor.over(library.matrix("int8"), VERSIONED, CPU)).flags.writeable


def each_side_waits_for_the_others_slow_work(library, form):
    """Each product takes milliseconds, and nothing here waits on the host before the last line."""
    torch, size = library.module, 4096
    for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
        for fill in (2.0, 4.0):  # the first round loads kernels, which waits
            with torch.cuda.stream(stream):
                ones = torch.ones(size, size, device="cuda")
                ours = Tensor.over(ones @ (ones * fill), form, CUDA)
                product = Tensor(made_by("ty_matmul", ours.handle, ours.handle, None), form, CUDA)
                assert (torch.from_dlpack(product) == size * (size * fill) ** 2).all().item()


def main(names):
    makers = {"numpy": NumPy, "torch": lambda: PyTorch(CPU), "cuda": lambda: PyTorch(CUDA)}
    extras = {"numpy": [read_only_travels_both_ways], "cuda": [each_side_waits_for_the_others_slow_work]}
    shared = [both_sides_see_the_same_memory, a_write_by_tycho_reaches_the_owner, memory_lasts_as_long_as_its_last_user]
    for name in names:
        if name not in makers:
            sys.exit(__doc__)
        for test in shared + extras.get(name, []):
            for form in (VERSIONED, LEGACY):
                test(makers[name](), form)
            print(f"ok  {name}: {test.__name__.replace('_', ' ')}", flush=True)


main(sys.argv[2:] or ["numpy"])
