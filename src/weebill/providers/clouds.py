"""Azure, Bedrock and Vertex, where the address depends on the account and the API format on the model."""

from __future__ import annotations

import configparser
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from weebill.core.errors import ConfigError
from weebill.providers.address import ROUTE, parse_url
from weebill.providers.no_provider import NotConfigured

if TYPE_CHECKING:
    from weebill.providers.resolution import ProviderConfig

PROJECT = "{project}"  # In a path, stands for Vertex's project, which may be known only after the sign-in.


def locate(config: ProviderConfig, url_source: str) -> None:
    """Set the address and API format of `config`, and the sign-in if it has no key."""
    url = config.endpoint.base_url.strip().strip("\"'")
    is_claude = "claude" in config.facts(config.model)[0].lower()
    {"azure": _azure, "bedrock": _bedrock, "vertex": _vertex}[config.name](config, url, url_source, is_claude)


def _azure(config: ProviderConfig, url: str, source: str, is_claude: bool) -> None:
    if not url:
        raise NotConfigured(
            "There is no address for azure. Set AZURE_OPENAI_ENDPOINT, as in https://NAME.openai.azure.com."
        )
    if re.fullmatch(r"[\w-]+", url) and url != "localhost":  # The resource's name alone.
        url = f"{url}.openai.azure.com"
    given = parse_url(url, source)
    # The portal shows whole URLs of the dated API. The `v1` API takes no version.
    root = re.sub(r"/(openai|anthropic)(/.*)?$", "", given.path)
    query = "&".join(part for part in given.query.split("&") if not part.startswith("api-version="))
    if is_claude and not config.endpoint.api:
        config.api_format = "anthropic"
    if config.api_format == "anthropic":
        host = re.sub(r"\.(openai|cognitiveservices)\.azure\.com$", ".services.ai.azure.com", given.host)
        config.address = replace(given, host=host, path=f"{root}/anthropic/v1", query=query)
    else:
        config.address = replace(given, path=f"{root}/openai/v1", query=query)


def _bedrock(config: ProviderConfig, url: str, source: str, is_claude: bool) -> None:
    env = config.settings.env
    in_url = re.search(r"bedrock-(?:mantle|runtime)(?:-fips)?\.([a-z0-9-]+)\.", url)
    region = in_url[1] if in_url else config.table.region or _first(env, "AWS_REGION", "AWS_DEFAULT_REGION")
    config.region = _checked(region or _profile_region(config) or "us-east-1")
    if not url:
        # Inference profiles, such as `us.anthropic...`, and ARNs are the runtime host's.
        is_profile = re.match(r"arn:|(global|[a-z]{2}|apac|us-gov)\.[\w-]+\.", config.model)
        host = "bedrock-runtime.{}.amazonaws.com" if is_profile else "bedrock-mantle.{}.api.aws"
        url = f"https://{host.format(config.region)}"
    given = parse_url(url, source)
    is_gpt = re.search(r"openai\.gpt-\d", config.facts(config.model)[0])
    if not config.endpoint.api and not is_claude and not config.model.startswith("arn:"):
        config.api_format = "responses" if is_gpt else "chat"
    root = re.sub(r"(/anthropic|/openai)?(/v1)?$", "", re.sub(ROUTE, "", given.path), count=1)
    if config.api_format == "anthropic":
        family = "/anthropic"
    else:
        family = "/openai" if is_gpt or "bedrock-runtime" in given.host else ""
    if not given.host.endswith((".api.aws", ".amazonaws.com")) and family not in given.path:
        family = "" if root == given.path.removesuffix("/v1") else family  # A gateway's path stays as given.
    config.address = replace(given, path=f"{root}{family}/v1")
    if config.table.aws_profile and config.key_source in config.service.keys:
        config.key = ""  # A profile that was named for Weebill beats the variable.
    if not config.key and not config.sign_in:
        config.sign_in, config.key_source = "aws", "your AWS credentials"


def _vertex(config: ProviderConfig, url: str, source: str, is_claude: bool) -> None:
    variables = ("CLOUD_ML_REGION", "GOOGLE_CLOUD_LOCATION")
    region = config.table.region or _first(config.settings.env, *variables[:: 1 if is_claude else -1])
    config.region = region = _checked(region or "global")
    if region == "global":
        host = "aiplatform.googleapis.com"
    elif region in ("us", "eu"):
        host = f"aiplatform.{region}.rep.googleapis.com"
    else:
        host = f"{region}-aiplatform.googleapis.com"
    given = parse_url(url or f"https://{host}", source)
    root = given.path if re.search(r"/v\d[^/]*$", given.path) else f"{given.path}/v1"
    if is_claude:
        config.api_format, service = "vertex", "publishers/anthropic/models"
    elif re.match(r"gpt-\d", config.model):
        config.api_format, service = "responses", "publishers/openai/v1"
    else:
        config.api_format, service = "chat", "endpoints/openapi"
    config.address = replace(given, path=f"{root}/projects/{PROJECT}/locations/{region}/{service}")
    if config.model.startswith(("gemini-", "gemma-")):
        config.model = f"google/{config.model}"
    config.table.project = config.table.project or _first(config.settings.env, "GOOGLE_CLOUD_PROJECT")
    if not config.key and not config.sign_in:
        config.sign_in, config.key_source = "google", "your Google credentials"
    elif not config.table.project:
        raise NotConfigured("There is no project for vertex. Set ANTHROPIC_VERTEX_PROJECT_ID.")


def _first(env: Mapping[str, str], *names: str) -> str:
    return next(filter(None, (env.get(name, "").strip() for name in names)), "")


def _checked(region: str) -> str:
    """A region becomes part of a host's name, so anything else in it could send the key elsewhere."""
    if not re.fullmatch(r"[a-z0-9-]+", region := region.strip().lower()):
        raise ConfigError(f"{region!r} is not a region. Write it as us-east-1 or us-east5.")
    return region


def _profile_region(config: ProviderConfig) -> str:
    """Read here, since a bearer key needs no botocore."""
    env, paths = config.settings.env, config.settings.paths
    profile = config.table.aws_profile or _first(env, "AWS_PROFILE", "AWS_DEFAULT_PROFILE") or "default"
    file: Path = paths.expand(env.get("AWS_CONFIG_FILE") or "~/.aws/config")
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read(file, encoding="utf-8-sig")
    except (configparser.Error, UnicodeError):
        raise ConfigError(f"Cannot read the region from {file}. Correct it, or set AWS_REGION.") from None
    sections = (f"profile {profile}", profile)
    return next((parser[each].get("region", "") for each in sections if parser.has_section(each)), "")
