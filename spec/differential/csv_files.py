"""Holds CSV against NumPy, pandas and, if it is installed, LibreOffice. Random tables are written in random dialects,
and each must give its table or an error that names a line."""
import argparse
import collections
import csv
import io
import os
import random
import re
import shutil
import subprocess
import tempfile
import zipfile

import numpy as np
import pandas

LUA = os.environ.get("LUA", "lua5.4")
WORDS = ["Al", "Zoë", "Day, Bo", "a;b", 'say "hi"', "two\nlines", "x|y", "#5", "Main St 5", "日本", "O'Neil", "3 kg"]
NAMES = ["name", "price", "x", "t, s", "Größe (m)", "unit cost", "id", "No.", "Q1 2020", "a;b", "rate %", "n"]
TITLES = ["Results", "Sales, by region", "Run 3 of 5", "Exported 2024-01-31; draft"]


class Tycho:
    def __init__(self, folder):
        self.folder = folder
        self.process = subprocess.Popen([LUA, "spec/differential/csv_files.lua"], stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE, text=True)

    def load(self, path):
        """Gives the columns by name, a matrix, or the error."""
        print(path, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline().strip()
        if answer != "ok":
            return answer
        with np.load(path + ".npz") as arrays:
            return {str(name): arrays[str(i)] for i, name in enumerate(arrays["names"])} or arrays["0"]

    def read(self, data, name="table.csv"):
        path = os.path.join(self.folder, name)
        with open(path, "wb") as file:
            file.write(data)
        return self.load(path)


def same(got, wanted):
    if isinstance(wanted, dict):
        return isinstance(got, dict) and list(got) == list(wanted) and all(same(got[k], wanted[k]) for k in wanted)
    return (isinstance(got, np.ndarray) and got.dtype.kind == wanted.dtype.kind
            and np.array_equal(got, wanted, equal_nan=got.dtype.kind == "f"))


# ---- Dialects ----

def random_column(kind, rows):
    def real():
        return round(random.gauss(0, scale), places)
    scale, places = 10 ** random.randint(0, 6), random.choice([1, 2, 3, 6, 17])
    cell = {"integer": lambda: round(real()), "real": real, "word": lambda: random.choice(WORDS),
            "date": lambda: f"20{random.randint(10, 29)}-0{random.randint(1, 9)}-{random.randint(10, 28)}",
            "code": lambda: f"0{random.randint(0, 9999)}"}[kind]
    cells = [cell() for _ in range(rows)]
    if kind == "real" and rows > 2 and random.random() < 0.3:
        cells[random.randrange(rows)] = np.nan
    return cells


def random_table():
    rows, width = random.choice([1, 2, 3, 5, 30, 300]), random.randint(1, 6)
    has_header = random.random() < 0.8
    kinds = random.choices(["integer", "real", "real"] + ["word", "date", "code"] * has_header, k=width)
    return random.sample(NAMES, width) if has_header else None, [random_column(kind, rows) for kind in kinds]


def in_random_dialect(names, columns):
    def chance(probability):
        return random.random() < probability

    def text_of(cell):
        if isinstance(cell, str) or cell != cell:
            return cell if isinstance(cell, str) else missing
        return format(cell, "," if has_groups else "").translate(str.maketrans(".,", marks))

    width = len(columns)
    delimiter, ending = random.choice(",,;;\t|") if width > 1 else ",", random.choice(["\n", "\r\n", "\r"])
    marks = ",." if chance(0.7 if delimiter == ";" else 0.15) else ".,"
    # Nothing could tell that 1.234 between commas, or 1,234 between semicolons, has thousands.
    has_groups = chance(0.2) and (marks == ",.") == (delimiter == ";")
    missing = random.choice(["NA", "NaN", "#N/A", "", "", ""])
    rows = [[text_of(cell) for cell in row] for row in zip(*columns)]
    rows = [row if any(row) else ["NA"] * width for row in rows]
    if width > 1 and chance(0.2):
        # In a table of only strings, a row of "" holds empty strings.
        has_numbers = any(not isinstance(column[0], str) for column in columns)
        rows.insert(random.randint(0, len(rows)), [""] * width * (has_numbers and chance(0.5)))
    if names:
        padding = [""] * (width - 1) * chance(0.5)
        # Nor that a single column of words has a title.
        count = random.choice([0, 0, 0, 1, 2]) if width > 1 or not isinstance(columns[0][0], str) else 0
        titles = [[title] + padding for title in random.sample(TITLES, count)]
        rows = titles + [[]] * (bool(titles) and chance(0.5)) + [names] + rows
    if chance(0.15):
        rows = [row and row + [""] for row in rows]
    quoting = csv.QUOTE_ALL if chance(0.2) else csv.QUOTE_MINIMAL
    text = ("sep=" + delimiter + ending) * chance(0.05)
    for row in rows:
        line = io.StringIO()
        csv.writer(line, delimiter=delimiter, quoting=quoting).writerow(row)
        text += line.getvalue()[:-2] + ending
    return text, random.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16"])


def check_dialects(tycho, count, shows_errors):
    outcomes = collections.Counter()
    for _ in range(count):
        names, columns = random_table()
        text, encoding = in_random_dialect(names, columns)
        wanted = dict(zip(names, map(np.array, columns))) if names else np.array(columns, float).T
        got = tycho.read(text.encode(encoding))
        outcome = "the table" if same(got, wanted) else "WRONG"
        if isinstance(got, str) and re.search(r"line \d+", got):
            outcome = "a question" if re.search("decimal|header|skip|delimiter", got) else "another error"
        outcomes[outcome] += 1
        if outcome == "WRONG" or (outcome != "the table" and shows_errors):
            print(f"{outcome}: {text[:200]!r}\n  {str(got)[-260:]}")
    print("dialects:", dict(outcomes))
    return outcomes["WRONG"] == 0


# ---- Other programs ----

def check_digits(tycho):
    """Python's repr has the fewest digits, and its float rounds correctly."""
    generator = np.random.default_rng(random.getrandbits(32))
    values = np.concatenate([generator.integers(0, 0x7ff << 52, 100_000).view(float), 2.0 ** np.arange(-1074, 1024),
                             generator.normal(size=200_000) * 10.0 ** generator.integers(-12, 25, 200_000)])
    texts = ["%.*e" % pair for pair in zip(generator.integers(0, 22, len(values)).tolist(), values.tolist())]
    got, wanted = tycho.read("\n".join(texts).encode()), [float(text) for text in texts]
    with open(os.path.join(tycho.folder, "table.csv.saved.csv")) as file:
        differ = [(ours, value) for ours, value in zip(file.read().split(), wanted) if ours != repr(value)]
    print(f"digits: {np.sum(got[:, 0] != wanted)} read and {len(differ)} written otherwise, of {len(texts)}")
    return np.array_equal(got[:, 0], wanted) and not differ


def check_pandas(tycho):
    frame = pandas.DataFrame({"s": WORDS, "n": range(len(WORDS)), "x": np.r_[np.nan, np.random.randn(len(WORDS) - 1)]})
    wanted = {name: np.array(column.tolist()) for name, column in frame.items()}
    for options in {}, {"sep": ";", "decimal": ","}, {"sep": "\t"}, {"quoting": csv.QUOTE_NONNUMERIC}:
        assert same(tycho.read(frame.to_csv(index=False, **options).encode()), wanted), options
    saved = pandas.read_csv(os.path.join(tycho.folder, "table.csv.saved.csv"))
    pandas.testing.assert_frame_equal(saved, frame, rtol=1e-15, atol=1e-15)
    print("pandas: the same in both directions")


def check_libreoffice(tycho):
    strings = ["=1+1", "+1+1", "-1+1", "@SUM(1)", "\t=1+1", "\r=1+1", " =1+1", "007", "1e5", "1,000", "plain"]
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows([["=2+2", "x"]] + [[string, "-1.5"] for string in strings])
    tycho.read(text.getvalue().encode())
    kinds = []
    for name in "table.csv", "table.csv.saved.csv":
        subprocess.run(["soffice", f"-env:UserInstallation=file://{tycho.folder}/profile", "--headless", "--convert-to",
                        "ods", name], cwd=tycho.folder, check=True, capture_output=True)
        sheet = zipfile.ZipFile(os.path.join(tycho.folder, name[:-3] + "ods")).read("content.xml").decode()
        kinds.append((sheet.count("table:formula="), sheet.count('office:value-type="float"') - len(strings)))
    print(f"LibreOffice: strings taken for formulas and numbers: {kinds[0]} if only quoted, {kinds[1]} as saved")
    assert kinds[1] == (0, 0)


def check_regression(folder):
    generator = np.random.default_rng(0)
    x = np.c_[generator.uniform(20, 200, 500), generator.integers(1, 7, 500), generator.integers(1900, 2025, 500)]
    y = x @ [3.1, -7.5, 0.4] + generator.normal(50, 10, 500)
    x[::17, 0] = np.nan
    path = os.path.join(folder, "flats.csv")
    pandas.DataFrame({"town": "Köln", "area": x[:, 0], "rooms": x[:, 1], "year": x[:, 2], "price": y}).to_csv(
        path, sep=";", decimal=",", index=False, encoding="utf-8-sig")
    lines = subprocess.check_output([LUA, "examples/regression.lua", path, "price"], text=True).splitlines()
    got = [float(line.split()[-1]) for line in lines[:-1]] + [float(lines[-1].split()[2][:-1])]
    kept = ~np.isnan(x[:, 0])
    coefficients, (residual,), *_ = np.linalg.lstsq(np.c_[np.ones(500), x][kept], y[kept], rcond=None)
    error = np.abs(got / np.r_[coefficients, 1 - residual / kept.sum() / y[kept].var()] - 1).max()
    print(f"regression: within {error:.1e} of NumPy, relatively")
    assert error < 1e-10


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=2000, help="of random tables")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--errors", action="store_true", help="prints the files that get an error too")
    arguments = parser.parse_args()
    random.seed(arguments.seed)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        tycho = Tycho(folder)
        passed = [check_dialects(tycho, arguments.count, arguments.errors), check_digits(tycho)]
        check_pandas(tycho)
        check_regression(folder)
        if shutil.which("soffice"):
            check_libreoffice(tycho)
    raise SystemExit(not all(passed))


if __name__ == "__main__":
    main()
