"""Holds the rounding errors of ty.fft against SciPy's, examples/spectrogram.lua against SciPy's short-time transform,
and examples/log_mel.lua against transformers' WhisperFeatureExtractor. espeak-ng and sox make the speech."""
import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import scipy.fft
import scipy.signal
import soundfile
import torch
from PIL import Image
from transformers import WhisperFeatureExtractor

from inputs import Operand
from run import Tycho

RATE = 16000
SENTENCE = "A tensor is a shape and strides over a storage. She sells sea shells, and hums a low tune as she does. "
SHAPES = [(512, 8), (64, 97), (64, 251), (32, 400), (4, 1024), (4, 1009), (1, 3**9), (1, 44100), (1, 65537), (1, 2**20),
          (1, 1000003)]


def report(title, figure, limit):
    print(f"{title:64}{figure:10.3g}", "" if figure <= limit else f"is above {limit}")
    return figure <= limit


def run_example(name, *arguments):
    script = Path(__file__).parents[2] / "examples" / name
    subprocess.run([os.environ.get("LUA", "lua5.4"), script, *arguments], check=True, stdout=subprocess.DEVNULL)


def check_rounding(tycho, name, dtype, shape, random):
    """Both are held against SciPy in long double."""
    x = random.standard_normal(shape).astype(dtype)
    x = x if name == "rfft" else x + 1j * random.standard_normal(shape).astype(dtype)
    transform, n = getattr(scipy.fft, name), shape[-1]
    exact = transform(x.astype(np.result_type(x, np.longdouble)), n)
    ours = tycho.run(f"ty.fft.{name}(a, {{n = {n}}})", [Operand(torch.from_numpy(x), "contiguous")])[0].numpy()
    ratio = float(np.linalg.norm(ours - exact) / np.linalg.norm(transform(x, n) - exact))
    return report(f"error of {name} over SciPy's, {dtype} {shape}", ratio, 1.5)


def recordings(folder, random):
    for name, repeats in ("speech", 1), ("speech of over 30 s", 6):
        spoken, path = folder / "spoken.wav", folder / f"{name}.wav"
        subprocess.run(["espeak-ng", "-w", spoken, SENTENCE * repeats], check=True)
        subprocess.run(["sox", "-R", "-G", spoken, "-r", str(RATE), path], check=True)
        yield name, path
    for name, samples in ("noise", random.uniform(-0.5, 0.5, (10 * RATE, 2))), ("silence", np.zeros(RATE)):
        soundfile.write(folder / f"{name}.wav", samples, RATE)
        yield name, folder / f"{name}.wav"


def check_spectrogram(name, path, samples):
    run_example("spectrogram.lua", path, path.with_suffix(".png"))
    transform = scipy.signal.ShortTimeFFT(scipy.signal.get_window("hann", 512), 128, RATE)
    magnitudes = abs(transform.stft(samples.astype(np.float64), p0=0, p1=len(samples) // 128 + 1))
    levels = 20 * np.log10(np.maximum(magnitudes / max(magnitudes.max(), 1e-20), 1e-4))
    difference = np.asarray(Image.open(path.with_suffix(".png")))[::-1] - 255 * (1 + levels / 80)
    return report(f"spectrogram of {name}: grey levels from SciPy's, before rounding", abs(difference).max(), 0.55)


def check_log_mel(name, path, samples, device):
    run_example("log_mel.lua", path, path.with_suffix(".npy"), device)
    theirs = WhisperFeatureExtractor()(samples, sampling_rate=RATE, return_tensors="np").input_features[0]
    difference = np.load(path.with_suffix(".npy")) - theirs
    return report(f"log-mel features of {name}: from transformers'", abs(difference).max(), 1e-4)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="of the log-mel features")
    device, random, tycho = parser.parse_args().device, np.random.default_rng(1), Tycho("cpu")
    passed = [check_rounding(tycho, name, dtype, shape, random)
              for shape in SHAPES for dtype in ("float32", "float64") for name in ("fft", "rfft", "irfft")]
    with tempfile.TemporaryDirectory() as folder:
        for name, path in recordings(Path(folder), random):
            samples = soundfile.read(path, dtype="float32", always_2d=True)[0].mean(1)
            passed += [check_spectrogram(name, path, samples), check_log_mel(name, path, samples, device)]
    return not all(passed)


if __name__ == "__main__":
    sys.exit(main())
