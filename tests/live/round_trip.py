"""Having a real model make a file through a tool call, and reply to the result."""

import json
import os
import subprocess
import sys

import pytest

# Read on import, before the fixtures clear the environment.
LIVE = {name[13:]: value for name, value in os.environ.items() if name.startswith("WEEBILL_LIVE_")}
TRIES, SECONDS = int(LIVE.get("TRIES", 3)), int(LIVE.get("SECONDS", 600))
PROMPT = 'Call the Write tool once, with file_path "hello.txt" and content "hello world".'


def round_trip(api_format, url, model, key, tmp_path, env, *more_flags, must_finish=False):
    settings = {"base_url": url, "model": model, "api_key": key}
    settings |= (
        {"provider": "openai", "api": api_format}
        if api_format in ("chat", "responses")
        else {"provider": api_format}
    )
    # Left to itself, the lean profile has a local server write calls as text, not as the API format's own.
    (config := tmp_path / "config.toml").write_text(f"[models.{json.dumps(model)}]\nschemas = false\n")
    variables = env | {f"WEEBILL_{name.upper()}": value for name, value in settings.items()}
    flags = ["--config", config, "--max-turns=2", "--max-tokens=1000", "--output-format=stream-json"]
    command = [LIVE.get("PROGRAM")] if LIVE.get("PROGRAM") else [sys.executable, "-m", "weebill"]
    for attempt in range(1, TRIES + 1):
        (workspace := tmp_path / f"try-{attempt}").mkdir()
        done = subprocess.run(
            [*command, "-p", "--auto-approve", "--deny=Bash", *flags, *more_flags, PROMPT],
            cwd=workspace, env=variables, input="", capture_output=True, text=True, timeout=SECONDS,
        )  # fmt: skip
        assert done.stdout, done.stderr
        *records, result = map(json.loads, done.stdout.splitlines())
        steps = [
            f"{block['name']} {block['id']}" if block["type"] == "tool_use" else block["type"]
            for record in records
            if record["type"] in ("assistant", "user")
            for block in record["message"]["content"]
        ]
        made = workspace / "hello.txt"
        text = made.read_text() if made.exists() else None
        print(
            f"{api_format}, try {attempt}: {result['subtype']} in {result['duration_ms'] / 1000:.0f} s;",
            steps,
            repr(text),
        )
        # A weak model may go on calling until the limit. It has still read a result and replied.
        ended_well = result["subtype"] in (("success",) if must_finish else ("success", "error_max_turns"))
        if ended_well and "tool_result" in steps and "hello world" in (text or "").lower():
            return
    pytest.fail(f"No round trip in {TRIES} tries. The last ended with {result}\n{done.stderr}")
