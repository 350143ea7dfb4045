"""Run the installed `tocsin` command in a subprocess."""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOCSIN = str(Path(sys.executable).with_name("tocsin"))
SAMPLE = ROOT / "stream" / "sample" / "ostrel-flood.jsonl"


def run_tocsin(*arguments, input="", **options):
    command = [TOCSIN, *map(str, arguments)]
    return subprocess.run(command, input=input, capture_output=True, encoding="utf-8", timeout=300, **options)


def parse_json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]
