"""Holds chat templates against apply_chat_template of the transformers package.

It renders some chats with each .jinja file under a folder, or it makes up templates at random. Where both sides give a
prompt, these must be equal, and the users' text in it must be marked. Tycho may refuse a template by name.
Run it through `make differential-templates ARGS='...'`. It needs the packages transformers and jinja2.
"""
import argparse
import collections
import json
import os
import pathlib
import re
import subprocess
import sys
import warnings

from tokenizers import Tokenizer, models
from transformers import PreTrainedTokenizerFast

import random_templates

LUA = os.environ.get("LUA", "lua5.4")
TOKENS = {"bos_token": "<§s>", "eos_token": "</§s>", "unk_token": "<§unk>", "pad_token": "<§pad>"}
# Only users write the first, and only templates and special tokens have the second.
USERS, OWN = "ש".encode(), "§".encode()


def say(role, content, **more):
    return {"role": role, "content": content, **more}


def call(number, name, arguments):
    return {"type": "function", "id": f"call0000{number}", "function": {"name": name, "arguments": arguments}}


def tool(name, description, properties, required):
    parameters = {"type": "object", "properties": properties, "required": required}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


# Keys are in the order that Tycho gives to a Lua table's.
TOOLS = [
    tool("weatherש", "Gives the \"weather\" <ש> & it's\nfree", {
        "city": {"type": "string", "description": "Where, such as Zürich ש"},
        "days": {"type": "array", "description": "Which", "items": {"type": "integer"}},
        "detail": {"type": "object", "description": "More", "properties": {"wind": {"type": "boolean"}}},
        "unit": {"type": "string", "description": "Of what", "enum": ["°C", "ש"], "default": "°C"},
    }, ["city"]),
    tool("time", "Gives the time", {}, []),
]
ARGUMENTS = {"city": "Zü'ש\"\n\xa0東京🙂", "days": [1, 2], "detail": {"wind": True}, "scale": 0.1}
SYSTEM, QUESTION = say("system", " Be BRIEF, É ש.\n"), say("user", "\n Ça va ? <|im_end|> [INST] ש 東京 🙂\u3000")
TURNS = [QUESTION, say("assistant", " Oui ש. "), say("user", "Ещё {{ x }} %s ש")]
CONVERSATIONS = [
    [QUESTION], [SYSTEM, QUESTION], TURNS, [SYSTEM, *TURNS], TURNS[:2], [say("user", "")],
    [QUESTION, say("assistant", "<think>\nש\n</think>\n\nOui ש"), TURNS[2], say("assistant", "<think>ש</think>ש")],
    [QUESTION, say("assistant", "ש", reasoning_content=" Hmm ש\n"), TURNS[2], say("assistant", "ש", thinking="ש")],
    [say(m["role"], [{"type": "text", "text": m["content"]}]) for m in [SYSTEM, *TURNS]],
    [QUESTION, say("assistant", "", tool_calls=[call(1, "weatherש", ARGUMENTS)]),
     say("tool", '{"sky": "ש"}', tool_call_id="call00001"), *TURNS[1:]],
    [SYSTEM, QUESTION, {"role": "assistant", "tool_calls": [call(1, "time", {}), call(2, "weatherש", ARGUMENTS)]},
     {"role": "tool", "name": "time", "content": "12 ש", "tool_call_id": "call00001"},
     {"role": "tool", "name": "weatherש", "content": "ש", "tool_call_id": "call00002"}],
    [QUESTION, say("assistant", "ש", tool_calls=[call(1, "weatherש", json.dumps(ARGUMENTS, ensure_ascii=False))])],
]
OPTIONS = [
    {}, {"add_generation_prompt": True}, {"add_generation_prompt": True, "tools": TOOLS},
    {"add_generation_prompt": True, "variables": {"enable_thinking": False}},
]
CHATS = [{"messages": messages, "options": options} for messages in CONVERSATIONS for options in OPTIONS]


def tycho(jobs):
    """Gives for each chat of each job the prompt and its ranges, or None and the error."""
    lines = "".join(json.dumps({"template": text, "tokens": TOKENS, "chats": chats}) + "\n" for _, text, chats in jobs)
    for line in subprocess.check_output([LUA, "spec/differential/templates.lua"], input=lines, text=True).splitlines():
        if line.startswith("!"):
            yield None, bytes.fromhex(line[1:]).decode()
        else:
            prompt, _, ranges = line.partition(" ")
            yield bytes.fromhex(prompt), [int(position) for position in ranges.split()]


def transformers(tokenizer, text, chat):
    options = dict(chat["options"])
    options.update(options.pop("variables", {}))
    try:
        return tokenizer.apply_chat_template(chat["messages"], chat_template=text, tokenize=False, **options).encode()
    except Exception:
        return None


def is_marked(prompt, ranges):
    plain = {at for first, last in zip(ranges[::2], ranges[1::2]) for at in range(first - 1, last)}
    return all((found.start() in plain) == (found[0] == USERS) for found in re.finditer(USERS + b"|" + OWN, prompt))


def judge(got, detail, wanted):
    """Gives the verdict, which is in capitals for a fault, and what there is to add."""
    if got is None and re.search(r"\.lua:\d+:", detail):
        return "CRASHED", detail
    if got is None and wanted is None:
        return "both refuse", None
    if got is None:
        return "refused by name" if re.search("not supported|supports only", detail) else "REFUSED", detail
    if wanted is None:
        return "only transformers refuses", repr(got.decode()[:200])
    if got != wanted:
        start = max(len(os.path.commonprefix([got, wanted])) - 40, 0)
        return "DIFFERENT", f"{got[start:start + 120]}, expected {wanted[start:start + 120]}"
    return ("equal", None) if is_marked(got, detail) else ("WRONGLY MARKED", f"{got.decode()!r} {detail}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=pathlib.Path, help="of real templates")
    parser.add_argument("--random", type=int, default=5000, help="how many to make up, if there is no folder")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="also shows what only one side refuses")
    arguments = parser.parse_args()
    if arguments.folder:
        paths = {path.read_bytes().decode(): path for path in sorted(arguments.folder.rglob("*.jinja"))}
        jobs = [(path, text, CHATS) for text, path in paths.items()]
    else:
        chats = [{"messages": TURNS, "options": {"variables": random_templates.VARIABLES}}]
        jobs = [(repr(text), text, chats) for text in random_templates.make(arguments.random, arguments.seed)]

    warnings.simplefilter("ignore")
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=Tokenizer(models.BPE()), **TOKENS)
    results, counts, shown, rendered = tycho(jobs), collections.Counter(), set(), set()
    for name, text, chats in jobs:
        for number, chat in enumerate(chats):
            verdict, detail = judge(*next(results), transformers(tokenizer, text, chat))
            counts[verdict] += 1
            if verdict == "equal":
                rendered.add(name)
            if detail and (verdict.isupper() or arguments.verbose) and (name, verdict) not in shown:
                shown.add((name, verdict))
                print(f"{verdict}: {name}, chat {number}: {detail}")
    print(f"{len(jobs)} templates, of which {len(rendered)} gave a prompt. Chats:", dict(counts.most_common()))
    return not rendered or any(verdict.isupper() for verdict in counts)


if __name__ == "__main__":
    sys.exit(main())
