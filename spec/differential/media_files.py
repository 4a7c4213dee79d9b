"""Holds pictures against Pillow, sound against soundfile, and examples/photograph.lua against SciPy and Pillow."""
import argparse
import io
import itertools
import os
import struct
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np
import soundfile
from PIL import Image, ImageOps
from scipy import ndimage

HERE, LUA = Path(__file__).parent, os.environ.get("LUA", "lua5.4")
ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]


class Tycho:
    def __init__(self, folder):
        self.folder, self.printed = Path(folder), tempfile.TemporaryFile()
        self.process = subprocess.Popen([LUA, HERE / "media_files.lua"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        stderr=self.printed, text=True)

    def run(self, statement):
        print(statement.replace("@", f"{self.folder}/"), file=self.process.stdin, flush=True)
        return self.process.stdout.readline().strip()

    def load(self, data, options="nil"):
        """Gives the array and the sample rate, or raises the error."""
        (self.folder / "data").write_bytes(data)
        said = self.run(f"local x, about = ty.load('@data', {options}); ty.save('@x.npy', x); "
                        "return about and about.sample_rate or 0")
        if not said.isdigit():
            raise ValueError(said)
        return np.load(self.folder / "x.npy"), int(said)

    def save(self, name, array, options="nil"):
        np.save(self.folder / "x.npy", array)
        said = self.run(f"ty.save('@{name}', ty.load('@x.npy'), {options})")
        if said != "nil":
            raise ValueError(said)
        return (self.folder / name).read_bytes()


def distance(got, want):
    if got.shape != want.shape or got.dtype != want.dtype:
        raise ValueError(f"got {got.dtype} {got.shape}, expected {want.dtype} {want.shape}")
    return np.abs(got.astype(float) - want).max(initial=0)


def refusals(tycho, data, rng):
    """How many cuts of the file load all the same."""
    def loads(size):
        try:
            return tycho.load(data[:size]) is not None
        except ValueError:
            return False

    return sum(map(loads, [*rng.integers(1, len(data) - 20, 12), len(data) - 20]))


# ---- Pictures. Each check gives its name, a function for the distance, and the most that this may be. ----


def photograph(rng, height, width, channels=3):
    """Soft shapes, sharp edges and grain."""
    coarse = rng.random((height // 16 + 2, width // 16 + 2, channels))
    soft = ndimage.zoom(coarse, (16, 16, 1), order=1)[:height, :width]
    return ((soft * 0.6 + 0.5 * (soft > 0.5) + rng.normal(0, 0.02, soft.shape)).clip(0, 1) * 255).astype(np.uint8)


def planes(pixels):
    return np.atleast_3d(np.asarray(pixels)).transpose(2, 0, 1)


def by_pillow(data):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    if "transparency" in image.info:
        return planes(image.convert("LA" if image.mode in "1L" else "RGBA"))
    return planes(image.convert({"1": "L", "P": "RGB", "CMYK": "RGB"}.get(image.mode, image.mode)))


def encoded(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def chunk(name, body):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def png(levels, bits, kind, interlaced, extra=b""):
    """Pillow writes neither interlacing nor every depth."""
    def packed(row):
        digits = np.unpackbits(row.astype(">u2").reshape(-1, 1).view(np.uint8), axis=1)[:, -bits:]
        return b"\0" + np.packbits(digits).tobytes()

    passes = [levels[y::down, x::across] for y, x, down, across in (ADAM7 if interlaced else [(0, 0, 1, 1)])]
    rows = b"".join(packed(row) for part in passes if part.size for row in part)
    header = struct.pack(">IIBBBBB", levels.shape[1], levels.shape[0], bits, kind, 0, 0, interlaced)
    return (b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + extra + chunk(b"IDAT", zlib.compress(rows))
            + chunk(b"IEND", b""))


def pngs(rng):
    kinds = [(0, 1, [1, 2, 4, 8, 16]), (2, 3, [8, 16]), (3, 1, [1, 2, 4, 8]), (4, 2, [8, 16]), (6, 4, [8, 16])]
    for (kind, channels, depths), interlaced, has_key in itertools.product(kinds, [0, 1], [False, True]):
        for bits in depths if kind < 4 or not has_key else []:
            levels = rng.integers(0, 2**bits, (*rng.integers(1, 40, 2), channels))
            extra = chunk(b"PLTE", rng.bytes(3 * 2**bits)) if kind == 3 else b""
            if has_key:
                extra += chunk(b"tRNS", rng.bytes(2**bits // 2) if kind == 3 else levels[0, 0].astype(">u2").tobytes())
            data, want = png(levels, bits, kind, interlaced, extra), None
            # Pillow drops the low byte of colours, and does not scale the key of a shallow grey.
            if bits == 16 or (has_key and kind == 0 and bits < 8):
                top = 2**max(bits, 8) - 1
                alpha = [(levels != levels[0, 0]).any(2, keepdims=True) * top] * has_key
                want = planes(np.dstack([levels * top // (2**bits - 1), *alpha]).astype(np.min_scalar_type(top)))
            yield f"PNG of kind {kind}, {bits} bits, interlaced {interlaced}, tRNS {has_key}", data, want
    plain = encoded(Image.fromarray(photograph(rng, 30, 41)), "PNG")
    for name, extra in [("gAMA", chunk(b"gAMA", b"\0")), ("iCCP", chunk(b"iCCP", b"x\0\0junk")),
                        ("eXIf", chunk(b"eXIf", b"II*\0\xff\xff")), ("tEXt", chunk(b"tEXt", b"\0") * 2000)]:
        yield f"PNG with a strange {name}", plain[:33] + extra + plain[33:], by_pillow(plain)
    yield "PNG with more after it", plain + b"more", None
    yield "PNG without IEND", plain[:-12], None


def jpegs(rng):
    for mode, subsampling, progressive in itertools.product(["L", "RGB", "CMYK"], [0, 1, 2], [False, True]):
        height, width = map(int, rng.integers(1, 90, 2))
        image = Image.frombytes(mode, (width, height), photograph(rng, height, width, len(mode)).tobytes())
        data = encoded(image, "JPEG", subsampling=subsampling, progressive=progressive)
        yield f"JPEG in {mode}, subsampling {subsampling}, progressive {progressive}", data, None
        if mode == "CMYK":
            at = data.index(b"Adobe") + 11
            yield "JPEG in YCCK", data[:at] + b"\2" + data[at + 1:], None
    image = Image.fromarray(photograph(rng, 64, 64))
    # On a side that all units divide, the same blocks can be read as another sampling.
    for subsampling, sampling in [(1, 0x12), (2, 0x41), (2, 0x14)]:
        data = bytearray(encoded(image, "JPEG", subsampling=subsampling))
        data[data.index(b"\xff\xc0") + 11] = sampling
        yield f"JPEG with the sampling {sampling:x}", bytes(data), None
    plain = encoded(image, "JPEG")
    yield "JPEG in RGB", encoded(image, "JPEG", keep_rgb=True), None
    yield "JPEG with restarts", encoded(image, "JPEG", restart_marker_blocks=2), None
    yield "JPEG with more after it", plain + plain[:300], None
    yield "JPEG with bytes between segments", plain[:20] + b"junk" + plain[20:], None
    yield "JPEG with bytes before its end", plain[:-2] + bytes(40) + plain[-2:], None
    yield "JPEG with damaged EXIF", encoded(image, "JPEG", exif=b"Exif\0\0MM\0*\0\0\0\x08\xff\xff\1"), by_pillow(plain)
    yield "JPEG turned by XMP", encoded(image, "JPEG", xmp=b'<x tiff:Orientation="6"/>'), None


def turned_pictures(rng):
    for kind, orientation in itertools.product(["PNG", "JPEG"], range(10)):
        exif = Image.Exif()
        exif[0x112], exif.endian = orientation, rng.choice(["<", ">"])
        image = Image.fromarray(photograph(rng, 70, 131))
        yield f"{kind} with the orientation {orientation}", encoded(image, kind, exif=exif), None


def picture_checks(tycho, rng):
    for name, data, want in itertools.chain(pngs(rng), jpegs(rng), turned_pictures(rng)):
        yield name, lambda: distance(tycho.load(data)[0], by_pillow(data) if want is None else want), 0
    image = Image.fromarray(photograph(rng, 60, 80))
    for kind, options in [("PNG", {}), ("JPEG", {}), ("JPEG", dict(progressive=True))]:
        yield f"a cut-off {kind}", lambda: refusals(tycho, encoded(image, kind, **options), rng), 0
    for pixels in [planes(photograph(rng, 20, 33, channels)) for channels in range(1, 5)]:
        yield "a saved PNG", lambda: distance(by_pillow(tycho.save("a.png", pixels)), pixels), 0
    for quality, subsampling in [(30, 2), (95, 0)]:
        want = by_pillow(encoded(image, "JPEG", quality=quality, subsampling=subsampling))
        options = f"{{quality = {quality}}}"
        yield "a saved JPEG", lambda: distance(by_pillow(tycho.save("a.jpg", planes(image), options)), want), 0


def resizing_checks(tycho, rng):
    for mode, _ in itertools.product(["bilinear", "bicubic", "lanczos"], range(12)):
        pixels = rng.choice([0, 255], (*rng.integers(20, 300, 2), 3)).astype(np.uint8)
        height, width = rng.integers(1, 400, 2)
        np.save(tycho.folder / "x.npy", planes(pixels))
        tycho.run(f"ty.save('@x.npy', ty.nn.interpolate(ty.load('@x.npy', {{device = '{tycho.device}'}}), "
                  f"{{{height}, {width}}}, {{mode = '{mode}', antialias = true}}))")
        want = planes(Image.fromarray(pixels).resize((width, height), Image.Resampling[mode.upper()]))
        yield f"{mode} from {pixels.shape} to {want.shape}", lambda: distance(np.load(tycho.folder / "x.npy"), want), 1


def example_checks(tycho, rng):
    source, target = tycho.folder / "photograph.jpg", tycho.folder / "small.png"
    Image.fromarray(photograph(rng, 600, 900)).save(source)
    subprocess.run([LUA, HERE / "../../examples/photograph.lua", source, target], check=True, capture_output=True)
    blurred = ndimage.gaussian_filter(by_pillow(source.read_bytes()).astype(np.float32), (0, 2, 2), mode="nearest")
    small = np.stack([Image.fromarray(plane).resize((320, 213), Image.Resampling.BICUBIC) for plane in blurred])
    yield "the example", lambda: distance(by_pillow(target.read_bytes()).astype(np.float32), small.clip(0, 255)), 0.501


# ---- Sound ----


def recording(rng, samples, channels):
    return np.sin(np.arange(samples)[:, None] * rng.random(channels) / 5) / 2 + rng.normal(0, 0.02, (samples, channels))


def by_soundfile(data, dtype="float32"):
    return soundfile.read(io.BytesIO(data), dtype=dtype, always_2d=True)[0].T


def written(samples, rate, kind, subtype, **options):
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format=kind, **options)
    return file.getvalue()


def sound_checks(tycho, rng):
    def compared(data, like=None, rate=48000):
        got, got_rate = tycho.load(data)
        return distance(got, by_soundfile(like or data)) + abs(got_rate - rate)

    kinds = [*itertools.product(["WAV", "WAVEX", "RF64"], ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"]),
             ("WAV", "ULAW"), ("WAV", "IMA_ADPCM"), ("FLAC", "PCM_16"), ("FLAC", "PCM_24"), ("OGG", "VORBIS"),
             ("OGG", "OPUS"), ("MP3", "MPEG_LAYER_III")]
    for (kind, subtype), channels in itertools.product(kinds, [1, 2]):
        data = written(recording(rng, rng.integers(30000, 90000), channels), 48000, kind, subtype)
        # soundfile brings its own builds of the lossy decoders, which round otherwise.
        yield f"{kind} of {subtype}", lambda: compared(data), 1e-5 if kind in ("OGG", "MP3") else 0
        yield f"a cut-off {kind} of {subtype}", lambda: refusals(tycho, data, rng), 0
    samples, tag = recording(rng, 20000, 2), b"ID3\3\0\0\0\0\1\0" + bytes(128)
    wav, flac = written(samples, 48000, "WAV", "PCM_16"), written(samples, 48000, "FLAC", "PCM_16")
    yield "a big-endian WAV", lambda: compared(written(samples, 48000, "WAV", "PCM_24", endian="BIG")), 0
    for length in [0, 0x7ffff000, 0x7fffffff, 0x80000000, 0xffffffff]:
        streamed = wav[:4] + struct.pack("<I", min(length + 36, 0xffffffff)) + wav[8:40] + struct.pack("<I", length)
        yield f"a streamed WAV of {length:x}", lambda: compared(streamed + wav[44:], wav), 0
    yield "a streamed FLAC", lambda: compared(flac[:22] + bytes(20) + flac[42:], flac), 0
    yield "a tagged FLAC", lambda: compared(tag + flac + b"TAG" + bytes(125), flac), 0
    for rate, mode in itertools.product([8000, 22050, 44100], ["CONSTANT", "VARIABLE"]):
        mp3 = written(samples, rate, "MP3", None, bitrate_mode=mode, compression_level=0.5)
        yield f"an MP3 at {rate}", lambda: compared(mp3, rate=rate), 1e-5
        yield f"a tagged MP3 at {rate}", lambda: compared(tag + mp3 + b"TAG" + bytes(125), mp3, rate), 1e-5
        # Without Xing's header nothing is trimmed, and soundfile may stop early, at the length that it guesses.
        bare = mp3.replace(b"Xing", bytes(4), 1).replace(b"Info", bytes(4), 1)
        want = by_soundfile(bare)
        yield f"a bare MP3 at {rate}", lambda: distance(tycho.load(bare)[0][:, :want.shape[1]], want), 1e-5
    double = written(samples, 48000, "WAV", "PCM_32")
    yield "float64", lambda: distance(tycho.load(double, "{dtype = 'float64'}")[0], by_soundfile(double, "float64")), 0
    for name, options in [("a.wav", ""), ("a.wav", "bits = 16"), ("a.wav", "bits = 32"), ("a.flac", "")]:
        saved = tycho.save(name, by_soundfile(wav), f"{{sample_rate = 48000, {options}}}")
        yield f"a saved {name} {options}", lambda: distance(by_soundfile(saved), by_soundfile(wav)), 0
    saved = tycho.save("a.ogg", by_soundfile(wav), "{sample_rate = 48000}")
    yield "a saved Ogg", lambda: distance(by_soundfile(saved), by_soundfile(wav)), 0.2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--device", default="cpu", help="for resizing")
    options = parser.parse_args()
    rng, count, failures = np.random.default_rng(options.seed), 0, 0
    with tempfile.TemporaryDirectory() as folder:
        tycho = Tycho(folder)
        tycho.device = options.device
        for checks in [picture_checks, resizing_checks, example_checks, sound_checks]:
            for count, (name, measure, allowed) in enumerate(checks(tycho, rng), count + 1):
                try:
                    problem = (found := measure()) > allowed and f"it is off by {found}"
                except ValueError as error:
                    problem = error
                if problem:
                    failures += 1
                    print(f"{name}: {problem}")
        tycho.printed.seek(0)
        printed = tycho.printed.read().decode()
    print(f"{printed}{count} checks, {failures} different")
    sys.exit(bool(failures or printed))


if __name__ == "__main__":
    main()
