"""Shares one cache between Tycho and the huggingface_hub package, on the specs' server: hub.py PATH_OF_HUB_SERVER."""
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WEIGHTS = b"weights " * 300_000
SITE = """return {main = ("1"):rep(40), commits = {[("1"):rep(40)] = {
  ["config.json"] = "{}", ["a b/c.txt"] = "odd", ["model.bin"] = ("weights "):rep(300000),
}}, misbehave = function(request, response) response.gate = request.is_storage and 1000 or nil end}"""
FILES = {"config.json": b"{}", "a b/c.txt": b"odd", "model.bin": WEIGHTS}


def tycho(file):
    return [os.environ.get("LUA", "lua5.4"), "-e", f"print(require('tycho').hub.fetch('acme/model', {file!r}))"]


def python(code):
    return [sys.executable, "-c", f"from huggingface_hub import *; print({code})"]


def package(file):
    return python(f"hf_hub_download('acme/model', {file!r})")


def start(command, **variables):
    pipe = subprocess.PIPE
    return subprocess.Popen(command, env=os.environ | variables, stdout=pipe, stderr=pipe, text=True)


def output(process):
    printed, errors = process.communicate()
    return errors if process.returncode else printed.rstrip("\n")


def wait_for(log, words, count):
    while log.read_text().count(words) < count:
        time.sleep(0.05)


def check(site, first, second):
    log = site / "log"
    log.write_text("")
    (site / "open").unlink(missing_ok=True)
    os.environ["HF_HOME"] = str(site / first.__name__)

    # The second starts while the first is in the middle of the file, and must wait for it.
    early = start(first("model.bin"))
    wait_for(log, "GET\tstorage", 1)
    late = start(second("model.bin"))
    wait_for(log, "HEAD\thub", 2)
    time.sleep(1)
    (site / "open").touch()
    assert output(early) == output(late)
    assert log.read_text().count("GET\tstorage") == 1

    for file, contents in FILES.items():
        path = output(start(first(file)))
        assert Path(path).read_bytes() == contents
        downloads = log.read_text().count("GET\thub\t/acme")
        assert output(start(second(file))) == output(start(second(file), HF_HUB_OFFLINE="1")) == path
        assert log.read_text().count("GET\thub\t/acme") == downloads

    output(start(first("none")))
    assert "has no file 'none'" in output(start(tycho("none"), HF_HUB_OFFLINE="1"))
    assert output(start(python("try_to_load_from_cache('acme/model', 'none') is _CACHED_NO_EXIST"))) == "True"
    assert output(start(python("(scan := scan_cache_dir()).warnings, scan.size_on_disk"))) == f"[] {len(WEIGHTS) + 5}"
    print(f"ok: what {first.__name__} fetches serves {second.__name__}")


def main():
    for name in [name for name in os.environ if name.upper().startswith(("HF_", "HUGGING")) or "proxy" in name.lower()]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as folder:
        site = Path(folder)
        (site / "site.lua").write_text(SITE)
        with start([sys.argv[1], "spec/hub/site.lua"], SITE=folder) as server:
            os.environ["HF_ENDPOINT"] = "http://127.0.0.1:" + server.stdout.readline().split()[0]
            check(site, tycho, package)
            check(site, package, tycho)


main()
