"""Holds GGUF files and quantised matrices against the gguf package, and ty.quantize against llama.cpp's quantisers."""
import argparse
import ctypes
import os
import subprocess
import tempfile

import gguf
import numpy as np

FORMATS = [gguf.GGMLQuantizationType[name] for name in ("Q4_0", "Q5_0", "Q8_0", "Q4_K", "Q5_K", "Q6_K")]
RANDOM = np.random.default_rng(0)
SHAPE = (250, 2048)


def write_random_file(path):
    """Every bit of a block is random, so its scales are also subnormal, infinite and NaN."""
    writer = gguf.GGUFWriter(path, "none")
    writer.add_custom_alignment(64)
    for kind in "uint8 int8 uint16 int16 uint32 int32 uint64 int64 float32 float64".split():
        getattr(writer, "add_" + kind)(kind, 100)
    writer.add_bool("bool", True)
    writer.add_array("strings", ["α", "", "b"])
    writer.add_array("bytes", b"\0\xff")
    writer.add_array("nested", [[1, 2], [3]])
    for kind in FORMATS:
        columns, size = gguf.GGML_QUANT_SIZES[kind]
        blocks = RANDOM.integers(0, 256, (SHAPE[0], SHAPE[1] // columns * size), np.uint8)
        writer.add_tensor(kind.name, blocks, raw_dtype=kind)
    for dtype in "float16 float32 float64 int8 int16 int32 int64".split():
        writer.add_tensor(dtype, RANDOM.integers(-99, 99, (2, 3, 5)).astype(dtype))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def contents(path):
    reader = gguf.GGUFReader(path)
    return ({name: [part.tobytes() for part in field.parts] for name, field in reader.fields.items()},
            {t.name: (t.tensor_type, t.shape.tolist(), t.data.tobytes()) for t in reader.tensors})


def check_files(folder):
    assert contents(folder + "/ours.gguf") == contents(folder + "/theirs.gguf")
    values = np.load(folder + "/values.npz")
    for tensor in gguf.GGUFReader(folder + "/theirs.gguf").tensors:
        if tensor.tensor_type in FORMATS:
            with np.errstate(invalid="ignore"):
                want, got = gguf.dequantize(tensor.data, tensor.tensor_type), values[tensor.name]
            assert ((got.view(np.uint32) == want.view(np.uint32)) | np.isnan(got) & np.isnan(want)).all(), tensor.name
    print("The file came back the same, and each format dequantises to the same bits.")


def quantized_by_llama(library, weight, kind):
    columns, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = np.empty((len(weight), weight.shape[1] // columns * size), np.uint8)
    function = getattr(library, f"quantize_row_q{kind.name[1:]}_ref")
    function(ctypes.c_void_p(weight.ctypes.data), ctypes.c_void_p(blocks.ctypes.data), ctypes.c_int64(weight.size))
    return blocks


def check_errors(folder, weights, library):
    print(f"{'relative error':24}{'Tycho':>10}{'llama.cpp':>10}")
    for tensor in gguf.GGUFReader(folder + "/quantized.gguf").tensors:
        weight, kind = weights[tensor.name.split()[0]], tensor.tensor_type
        ours, theirs = (np.linalg.norm((gguf.dequantize(blocks, kind) - weight).astype(float)) / np.linalg.norm(weight)
                        for blocks in (tensor.data, quantized_by_llama(library, weight, kind)))
        print(f"{tensor.name:24}{ours:10.5f}{theirs:10.5f}")
        assert ours <= theirs, tensor.name


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--ggml", help="llama.cpp's libggml-base.so; without it the quantisers are not compared")
    arguments = parser.parse_args()
    weights = {"normal": RANDOM.normal(0, 0.02, SHAPE), "uniform": RANDOM.uniform(-1, 1, SHAPE),
               "heavy-tailed": RANDOM.standard_t(3, SHAPE), "positive": RANDOM.lognormal(0, 0.5, SHAPE),
               "small": RANDOM.normal(0, 1e-4, SHAPE),
               "sparse": RANDOM.normal(0, 1, SHAPE) * (RANDOM.random(SHAPE) < 0.1)}
    weights = {name: weight.astype(np.float32) for name, weight in weights.items()}
    with tempfile.TemporaryDirectory() as folder:
        write_random_file(folder + "/theirs.gguf")
        np.savez(folder + "/floats.npz", **weights)
        subprocess.run([os.environ.get("LUA", "lua5.4"), __file__[:-2] + "lua", folder, arguments.device], check=True)
        check_files(folder)
        if arguments.ggml:
            check_errors(folder, weights, ctypes.CDLL(arguments.ggml))


main()
