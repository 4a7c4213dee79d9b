"""Holds ty.text.tokenizer against the tokenizers package: ids, decoded text, batches, and speed on one thread.

Run it through `make differential-tokenizers ARGS='...'`. It needs the packages tokenizers and huggingface_hub.
"""
import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import tokenizer_cases as cases

os.environ["TOKENIZERS_PARALLELISM"] = "false"

LUA = os.environ.get("LUA", "lua5.4")
PUBLISHED = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2", "google-bert/bert-base-uncased",
             "google-t5/t5-small", "FacebookAI/xlm-roberta-base"]
VOCABULARIES = ["bert-bge", "gpt-2", "llama-bpe", "llama-spm", "mpt", "qwen2", "refact", "starcoder"]
MEGABYTE = 1 << 20


def tycho(source, jobs):
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        json.dump(jobs, file, ensure_ascii=False)
        file.flush()
        output = subprocess.check_output([LUA, "spec/differential/tokenizing.lua", source, file.name])
    return [json.loads(line) for line in output.split(b"\n")[:-1]]


def compare(title, source, jobs_and_results, quiet=False):
    jobs, wanted = zip(*jobs_and_results)
    wrong = [row for row in zip(jobs, tycho(source, jobs), wanted, strict=True) if row[1] != row[2]]
    if wrong or not quiet:
        print(f"{title}: {len(jobs) - len(wrong)} of {len(jobs)} equal", flush=True)
    for job, got, expected in sorted(wrong, key=lambda row: len(row[2]))[:3]:
        start = max(0, len(os.path.commonprefix([got, expected])) - 2)
        print(f"  {job!a:.300}\n    from {start}, got {got[start:start + 12]!a}, wanted {expected[start:start + 12]!a}")
    return not wrong


def encodings(reference, texts):
    return [(("encode", text), reference.encode(text).ids) for text in texts]


def decodings(reference, lists):
    return [(("decode", ids, {"skip_special_tokens": skips}), reference.decode(ids, skips))
            for ids in lists for skips in (False, True)]


def batches(reference, rng, count):
    for _ in range(count):
        texts = [[cases.mixed_text(rng, rng.randrange(60)) for _ in range(rng.randint(1, 2))] for _ in range(3)]
        texts = [text[0] if len(text) == 1 else tuple(text) for text in texts]
        options = {"max_length": rng.randint(6, 60), "pad_id": 0, "add_special_tokens": rng.random() < 0.8,
                   "padding_side": rng.choice(["left", "right"]), "truncation_side": rng.choice(["left", "right"])}
        reference.enable_truncation(options["max_length"], direction=options["truncation_side"])
        reference.enable_padding(direction=options["padding_side"])
        rows = reference.encode_batch(texts, add_special_tokens=options["add_special_tokens"])
        yield ("batch", texts, options), [[getattr(row, name) for row in rows]
                                          for name in ("ids", "attention_mask", "type_ids")]
    reference.no_truncation()
    reference.no_padding()


def short_jobs(reference, rng, count):
    jobs = encodings(reference, [cases.mixed_text(rng, rng.randrange(80)) for _ in range(count)])
    return jobs + decodings(reference, [ids for _, ids in jobs]) + list(batches(reference, rng, count // 10))


def open_published(name):
    path = Path(name, "tokenizer.json") if os.path.isdir(name) else Path(hf_hub_download(name, "tokenizer.json"))
    reference = Tokenizer.from_file(str(path))
    reference.no_truncation()
    reference.no_padding()
    return path.parent, reference


def check_published(name):
    folder, reference = open_published(name)
    rng = random.Random(1)
    any_ids = [rng.choices(range(reference.get_vocab_size()), k=20) for _ in range(500)]
    return all([
        compare(f"{name}, a mixed megabyte", folder, encodings(reference, [cases.mixed_text(rng, MEGABYTE)])),
        compare(f"{name}, long runs", folder, encodings(reference, cases.long_runs(MEGABYTE // 8).values())),
        compare(f"{name}, every character", folder, encodings(reference, cases.every_character())),
        compare(f"{name}, short texts", folder, short_jobs(reference, rng, 2000) + decodings(reference, any_ids))])


def check_random(count):
    corpus = [cases.mixed_text(random.Random(seed), 100) for seed in range(200)]
    equal = 0
    for seed in range(count):
        rng = random.Random(seed)
        with tempfile.TemporaryDirectory() as folder:
            cases.random_tokenizer(rng, corpus).save(f"{folder}/tokenizer.json")
            _, reference = open_published(folder)  # reading may change the last bit of a score
            jobs = short_jobs(reference, rng, 200) + encodings(reference, [cases.mixed_text(rng, 20000)])
            equal += compare(f"random tokenizer {seed}", folder, jobs, quiet=True)
    print(f"random tokenizers: {equal} of {count} equal")
    return equal == count


def check_gguf(folder, name):
    path = f"{folder}/ggml-vocab-{name}.gguf"
    texts = Path(f"{path}.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")[:-1]
    lines = Path(f"{path}.out").read_text().splitlines()
    return compare(name, path, [(("encode", text, {"add_special_tokens": False}), list(map(int, line.split())))
                                for text, line in zip(texts, lines, strict=True)])


def time_published(name):
    """The package's call that finds no offsets is its fastest. Both sides give the least CPU time of three runs."""
    folder, reference = open_published(name)

    def package_seconds(text):
        started = time.process_time()
        assert reference.encode_batch_fast([text])[0].ids
        return time.process_time() - started

    texts = {"mixed": cases.mixed_text(random.Random(1), MEGABYTE), **cases.long_runs(MEGABYTE)}
    longer = {"mixed": texts["mixed"] * 4, **cases.long_runs(4 * MEGABYTE)}
    seconds = tycho(folder, [("time", text, 3) for text in [*texts.values(), *longer.values()]])
    for (kind, text), ours, ours_longer in zip(texts.items(), seconds, seconds[len(texts):]):
        theirs = min(package_seconds(text) for _ in range(3))
        print(f"{name}, {kind}: {1000 * ours:.0f} ms a MiB, {theirs / ours:.1f}x the package's speed; "
              f"4 MiB take {ours_longer / ours:.1f} times as long", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="*", default=PUBLISHED, help="repositories or folders")
    parser.add_argument("--random", type=int, default=100, help="how many random tokenizers to try")
    parser.add_argument("--gguf", metavar="FOLDER", help="llama.cpp's folder `models`, with vocabularies and ids")
    parser.add_argument("--speed", action="store_true", help="time the models instead")
    options = parser.parse_args()
    if options.speed:
        for name in options.models:
            time_published(name)
        return True
    return all([*map(check_published, options.models), check_random(options.random),
                *(check_gguf(options.gguf, name) for name in VOCABULARIES if options.gguf)])


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
