#!/usr/bin/env python3
"""Writes host/mortise/src/model/catalogue.tsv from the model catalogue of pi-ai (MIT).

Usage: scripts/catalogue.py [VERSION]. It needs npm.
"""

import json
import re
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PACKAGE = "@earendil-works/pi-ai"
VERSION = "1.11.0"
OUTPUT = Path(__file__).parent.parent / "host/mortise/src/model/catalogue.tsv"

# Our name for each provider, and pi's. Those who make their models come first, because a model
# at an unknown address is looked for among them alone.
SOURCES = {
    "anthropic": "anthropic",
    "openai": "openai",
    "google": "google",
    "deepseek": "deepseek",
    "xai": "xai",
    "kimi": "moonshotai",
    "zai": "zai",
    "mistral": "mistral",
    "groq": "groq",
    "cerebras": "cerebras",
    "together": "together",
    "fireworks": "fireworks",
    "azure": "azure",
    "bedrock": "anthropic",
    "vertex": "google-vertex",
    "kimi-coding": "kimi-coding",
    "zai-coding": "zai",
    "openrouter": "openrouter",
}
SUBSCRIPTIONS = {"kimi-coding", "zai-coding"}
LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"]
RATES = {
    "input": "input",
    "output": "output",
    "cacheRead": "cache_read",
    "cacheWrite": "cache_write",
}

# pi's catalogue lacks these facts. They are as @ai-sdk/anthropic 4.0 has them.
CLAUDE_NEVER_FORCED_FROM = {"opus": (5, 5), "sonnet": (5, 5), "fable": (5, 1), "mythos": (5, 1)}
CLAUDE_STRUCTURED_FROM = (4, 1)
CLAUDE_THINKS_FROM = (5, 0)
# Retired ids, each with OpenRouter's id for a model of the same price and form of thinking.
OLDER_CLAUDE = {
    "claude-sonnet-4-5": "claude-sonnet-4.5",
    "claude-sonnet-4-0": "claude-sonnet-4.5",
    "claude-sonnet-4": "claude-sonnet-4.5",
    "claude-3-7-sonnet*": "claude-sonnet-4.5",
    "claude-opus-4-1": "claude-opus-4.1",
    "claude-opus-4-0": "claude-opus-4.1",
    "claude-opus-4": "claude-opus-4.1",
}

Json = dict[str, Any]
# An id, whether `mortise models` shows it, and its facts.
Row = tuple[str, bool, Json]


def download(version: str) -> dict[str, list[Json]]:
    """Each source's chat models."""
    with tempfile.TemporaryDirectory() as directory:
        subprocess.run(
            ["npm", "pack", "--silent", f"{PACKAGE}@{version}"], cwd=directory, check=True
        )
        with tarfile.open(next(Path(directory).iterdir())) as archive:

            def read(name: str) -> Any:
                return json.load(archive.extractfile(f"package/{name}") or sys.exit(name))

            if read("package.json")["license"] != "MIT":
                sys.exit(f"{PACKAGE} has a new licence; see whether it still allows this")
            apis = {name: read(f"dist/providers/data/{name}.json") for name in SOURCES.values()}
    return {
        name: [it for api in groups.values() for it in api.values() if it["type"] == "chat"]
        for name, groups in apis.items()
    }


def price(cost: Json) -> Json:
    """A cache rate of zero stands for "not known"."""
    return {ours: cost[its] for its, ours in RATES.items() if cost[its] or "cache" not in its}


def levels(model: Json) -> list[str]:
    """A level mapped to null is missing, and so are the top two unless they are mapped."""
    mapped = dict.fromkeys(LEVELS[:-2], True) | model.get("thinkingLevelMap", {})
    if model["id"] == "gemini-2.5-pro":
        mapped["off"] = None
    return [level for level in LEVELS if model["reasoning"] and mapped.get(level)]


def thinking_style(provider: str, model: Json) -> str | None:
    compat = model.get("compat", {})
    if provider in ("anthropic", "bedrock"):
        return "effort" if compat.get("forceAdaptiveThinking") else "budget"
    if compat.get("thinkingConfig") == "budget":
        return "budget"
    if compat.get("thinkingFormat") in ("deepseek", "zai"):
        return "deepseek" if compat.get("supportsReasoningEffort", True) else "switch"
    return None


def claude_facts(provider: str, model_id: str) -> Json:
    found = re.search(r"claude-([a-z]+)-(\d)(?:[-.](\d)\b)?", model_id)
    family = found[1] if found else "opus"
    if found:
        version = (int(found[2]), int(found[3] or 0))
    else:
        version = (3, 7) if "claude-3" in model_id else (99, 0)
    is_never_forced = version >= CLAUDE_NEVER_FORCED_FROM.get(family, (99, 0))
    return {
        "thinks_by_default": version >= CLAUDE_THINKS_FROM,
        "forced_tools": "never" if is_never_forced else "without_thinking",
        "structured_output": version >= CLAUDE_STRUCTURED_FROM if provider == "anthropic" else None,
        "cache_marks": True if provider == "openrouter" else None,
    }


def facts(provider: str, model: Json) -> Json:
    """In the shape of `[providers.NAME.models.ID]` in config.toml."""
    compat = model.get("compat", {})
    cost = model["cost"]
    found: Json = {"context_window": model["contextWindow"], "thinking_levels": levels(model)}
    # OpenRouter sets credit aside for the limit, and a whole window is no limit.
    if provider != "openrouter" and model["maxTokens"] < model["contextWindow"]:
        found["max_output"] = model["maxTokens"]
    # A router has a price of zero, and bills that of the model that it picks.
    if provider not in SUBSCRIPTIONS and (cost["input"] > 0 or model["id"].endswith(":free")):
        found["price"] = price(cost)
        for tier in cost.get("tiers", [])[-1:]:
            found["long_price"] = {"above": tier["inputTokensAbove"], **price(tier)}
    if "image" not in model["input"]:
        found["images"] = False
    if compat.get("requiresReasoningContentOnAssistantMessages") and provider != "openrouter":
        found["resend_reasoning"] = "always"
    if model["reasoning"]:
        found["thinking_style"] = thinking_style(provider, model)
        is_gemini = provider in ("google", "vertex") and "flash-lite" not in model["id"]
        if "off" not in levels(model) or is_gemini or provider in ("deepseek", "kimi"):
            found["thinks_by_default"] = True
        if provider in ("deepseek", "kimi", "kimi-coding"):
            found["forced_tools"] = "without_thinking" if "off" in levels(model) else "never"
    if provider in ("openai", "azure", "xai", "google", "vertex"):
        found["structured_output"] = compat.get("supportsStrictMode", True)
    if "claude-" in model["id"]:
        found |= claude_facts(provider, model["id"])
    return found


def unlisted(provider: str, catalogue: dict[str, list[Json]]) -> Iterator[Row]:
    """Models that their maker no longer lists, and families: an id that ends in `*`."""
    routed = {model["id"]: model for model in catalogue["openrouter"]}
    if provider == "anthropic":
        for model_id, like in OLDER_CLAUDE.items():
            model = routed[f"anthropic/{like}"] | {"id": model_id, "contextWindow": 200_000}
            yield model_id, False, facts(provider, model)
        oldest = {"context_window": 200_000, "max_output": 4096, "thinking_levels": []}
        yield "claude-3*", False, oldest | claude_facts(provider, "claude-3")
        newer = {"thinking_style": "effort"} | claude_facts(provider, "claude-")
        yield "claude-*", False, newer
    if provider == "openai":
        listed = {model["id"] for model in catalogue["openai"]}
        for name, model in routed.items():
            model_id = name.removeprefix("openai/")
            if re.fullmatch(r"(gpt-[345]|o\d)[\w.-]*", model_id) and model_id not in listed:
                # OpenRouter's figure for the output is not OpenAI's.
                yield model_id, False, facts(provider, model) | {"max_output": None}
    if provider == "openrouter":
        yield "claude-*", False, {"cache_marks": True}


def rows(provider: str, catalogue: dict[str, list[Json]]) -> Iterator[Row]:
    for model in catalogue[SOURCES[provider]]:
        model_id = model["id"]
        is_dated = re.search(r"-\d{8}$", model_id)
        if model_id.endswith(":batch") or (provider == "bedrock" and is_dated):
            continue
        if provider == "azure" and model["api"] != "azure-openai-responses":
            continue
        prefix = "anthropic." if provider == "bedrock" else ""
        yield prefix + model_id, True, facts(provider, model)
    yield from unlisted(provider, catalogue)


def main() -> None:
    version = sys.argv[1] if len(sys.argv) > 1 else VERSION
    catalogue = download(version)
    lines = [
        f"# Made by scripts/catalogue.py from the model catalogue of {PACKAGE} {version},",
        "# by Mario Zechner, which draws on models.dev. See catalogue.LICENSE.",
    ]
    for provider in SOURCES:
        for model_id, is_listed, found in rows(provider, catalogue):
            known = {key: value for key, value in found.items() if value is not None}
            shown = "listed" if is_listed else "unlisted"
            text = json.dumps(known, separators=(",", ":"))
            lines.append(f"{provider}\t{model_id}\t{shown}\t{text}")
    OUTPUT.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
