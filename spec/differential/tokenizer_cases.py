"""Texts for tokenizing.py, and small tokenizers that combine the parts of tokenizer.json at random."""
import inspect
import json
import random
import unicodedata

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

SENTENCES = """It's 1969, and they've just landed on the Moon. I'LL do not what we'RE told, n't it ?
Ça va très bien, merci ! Größenwahn heißt übermäßige Selbsteinschätzung. İstanbul'da ılık bir gün. Tiếng Việt rất đẹp.
Съешь же ещё этих мягких французских булок. ΟΔΥΣΣΕΥΣ ταξίδεψε. Բարեւ ձեզ, გამარჯობა
東京は日本の首都です。ｶﾞｷﾞ ＡＢＣ１２３ ㈱ 我们明天去北京。다람쥐 헌 쳇바퀴에 타고파
مرحبا بالعالم ﷺ ٣٤٥ שָׁלוֹם עוֹלָם नमस्ते दुनिया क्षत्रिय বাংলা ভাষা தமிழ் สวัสดีครับ ສະບາຍດີ ሰላም
👩‍👩‍👧 🇫🇷🇩🇪 👍🏽 ❤️ 🫠 🫩 1️⃣ ½ Ⅷ x² ﬁn ™ … “quoted” — 3.14159 1,000,000 $5 a_b""".splitlines()
ODD = [" ", "  ", "    ", "\n", "\n\n", " \n ", "\t", "\r\n", "\r", "\v", "\f", "\0", "\x1c", "\x7f", "\x85", "\xa0",
       "\u1680", "\u180e", "\u2003", "\u200b", "\u200d", "\u2028", "\u202f", "\u3000", "\ufeff", "\ufffd", "▁", "▁▁", "##",
       "e\u0301", "\u0323\u0307\u0316", "\u0345", "\u1100\u1161\u11a8", "\uac00\u11a7", "'ſ", "'S", "aaaaaaa", "======",
       "<|endoftext|>", "<|im_start|>", "<|end", "<s>", "</s>", "<unk>", "<mask>", "[MASK]", "[SEP]", "<0x41>", "＜/s＞",
       "\xad"]
CHARACTERS = [chr(code) for code in range(0x110000) if not 0xd800 <= code < 0xe000]
ASSIGNED = [c for c in CHARACTERS[:0x1f800] if unicodedata.category(c) not in ("Cn", "Co")]
MARKS = [c for c in ASSIGNED if unicodedata.combining(c)]
CODE = inspect.getsource(inspect)


def mixed_text(rng, size):
    def excerpt(text, most):
        start = rng.randrange(len(text))
        return text[start:start + rng.randint(1, most)]

    makers = [lambda: excerpt(rng.choice(SENTENCES), 60), lambda: excerpt(CODE, min(size, 120)),
              lambda: rng.choice(ODD), lambda: rng.choice(ASSIGNED), lambda: rng.choice(MARKS),
              lambda: unicodedata.normalize("NFD", excerpt(rng.choice(SENTENCES), 20))]
    parts = []
    while size > 0:
        parts.append(rng.choices(makers, [6, 2, 6, 1, 1, 1])[0]())
        size -= len(parts[-1].encode())
    return "".join(parts)


def every_character():
    """Each beside a letter, a digit, a space and a mark. Planes that hold only one kind of character are sampled."""
    chosen = [c for c in CHARACTERS if ord(c) < 0x20000 or 0xe0000 <= ord(c) < 0xe0200]
    texts = [f"a{c}1 {c}{c}'s\u0345{c}\u0316\n" for c in chosen] + [f"a{c}'s " for c in CHARACTERS[0x1f800:0x33800]]
    texts += [f"a{c}'s " for c in CHARACTERS[0x33800::101]]
    return ["".join(texts[start:start + 64]) for start in range(0, len(texts), 64)]


def long_runs(size):
    rng = random.Random(1)
    return {"one word": "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=size)), "one letter": "a" * size,
            "spaces": " " * size + "x", "digits": "7" * size, "marks": "e" + "\u0301\u0316" * (size // 4)}


# ---- Random tokenizers ----

BEHAVIORS = ["isolated", "removed", "contiguous", "merged_with_previous", "merged_with_next"]
LLAMA3_WORDS = (r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
                r"|\s*[\r\n]+|\s+(?!\S)|\s+")


def random_tokenizer(rng, corpus):
    def flag():
        return rng.random() < 0.5

    def pattern():
        return rng.choice([" ", "▁", "aa", Regex(r"\s+"), Regex(" {2,}"), Regex(r"\d"), Regex(r"^\p{Lu}|\.$"),
                           Regex(LLAMA3_WORDS)])

    def scheme():
        return rng.choice(["always", "first", "never"])

    n, p, d = normalizers, pre_tokenizers, decoders
    all_normalizers = [n.NFC(), n.NFD(), n.NFKC(), n.NFKD(), n.Lowercase(), n.StripAccents(), n.Strip(flag(), flag()),
                       n.Prepend("▁"), n.Replace(rng.choice([" ", Regex(" {2,}"), Regex(r"\t|\n")]), "▁"),
                       n.BertNormalizer(flag(), flag(), rng.choice([None, True, False]), flag())]
    all_splitters = [p.Split(pattern(), rng.choice(BEHAVIORS), flag()), p.Split(pattern(), rng.choice(BEHAVIORS)),
                     p.WhitespaceSplit(), p.Whitespace(), p.BertPreTokenizer(), p.Punctuation(rng.choice(BEHAVIORS)),
                     p.Digits(flag())]
    last = rng.choice([[], [p.ByteLevel(flag(), use_regex=flag())], [p.Metaspace("▁", scheme(), flag())]])
    special = ["<unk>", "<s>", "</s>"] + [f"<0x{byte:02X}>" for byte in range(256)]
    settings = dict(vocab_size=900, special_tokens=special, show_progress=False)
    model, trainer = rng.choice([
        (models.BPE(unk_token=rng.choice(["<unk>", None]), fuse_unk=flag(), byte_fallback=flag(), ignore_merges=flag()),
         trainers.BpeTrainer(limit_alphabet=200, **settings)),
        (models.WordPiece(unk_token="<unk>", max_input_chars_per_word=30), trainers.WordPieceTrainer(**settings)),
        (models.Unigram(), trainers.UnigramTrainer(unk_token="<unk>", **{**settings, "vocab_size": 1500}))])
    tokenizer = Tokenizer(model)
    tokenizer.normalizer = n.Sequence(rng.sample(all_normalizers, rng.randint(0, 3)))
    tokenizer.pre_tokenizer = p.Sequence(rng.sample(all_splitters, rng.randint(0, 2)) + last)
    tokenizer.train_from_iterator(corpus, trainer)

    description = json.loads(tokenizer.to_str())
    description["added_tokens"] = description["added_tokens"][:2]
    description["model"]["byte_fallback"] = flag()
    tokenizer = Tokenizer.from_str(json.dumps(description))
    tokenizer.add_tokens([AddedToken(content, single_word=flag(), lstrip=flag(), rstrip=flag(), normalized=flag())
                          for content in ["<mask>", "[MASK]", "the", "<|end", "<|endoftext|>", "très"]])
    tokenizer.post_processor = rng.choice([
        processors.BertProcessing(("</s>", 2), ("<s>", 1)), processors.RobertaProcessing(("</s>", 2), ("<s>", 1)),
        processors.Sequence([processors.ByteLevel(), processors.TemplateProcessing(
            "<s> $A", "<s> $A <s>:1 $B:1", [("<s>", 1)])]), processors.ByteLevel()])
    tokenizer.decoder = rng.choice([
        None, d.ByteLevel(), d.WordPiece(cleanup=flag()), d.Metaspace("▁", scheme()),
        d.Sequence([d.Replace("▁", " "), d.ByteFallback(), d.Fuse(), d.Strip(" ", 1, 0)])])
    return tokenizer
