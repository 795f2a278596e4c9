"""The same conversation through Anthropic's or OpenAI's SDK and through Weebill must make the same request.

The other vendors' SDKs are in tests/live/test_vendor_sdks.py.
"""

import os

import pytest

from tests.harness import KEY
from tests.modelserver.sdk_check import load
from tests.providers import sdk_conversation as conversation
from weebill.config.services import SERVICES

BEDROCK = {"AWS_BEARER_TOKEN_BEDROCK": KEY, "AWS_REGION": "eu-west-1"}
STREAM = {"stream": True, "stream_options": {"include_usage": True}}
NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}
VERTEX = {"ANTHROPIC_VERTEX_PROJECT_ID": "dummy", "CLOUD_ML_REGION": "us-east5"}


@pytest.fixture
def anthropic():
    return load("anthropic")


@pytest.fixture
def openai():
    return load("openai")


@pytest.fixture
def both(provider):
    """Sets variables for the SDK, and gives the provider that Weebill makes of the same ones."""

    def make(variables, **settings):
        os.environ.update(variables)  # The `env` fixture puts it back.
        return provider(**variables, **settings)

    return make


async def test_anthropic(anthropic, both, recorder):
    # At another address than Anthropic's, Weebill takes the headers that older gateways know, unless told.
    variables = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": recorder.url}
    ours = both(variables, auth="bearer", api_version="2026-10-21")
    list(anthropic.Anthropic().messages.create(model=ours.model, stream=True, **conversation.messages()))
    await conversation.send(ours)
    conversation.assert_same(recorder)


async def test_bedrock_with_a_bearer_key(anthropic, both, recorder):
    assert str(both(BEDROCK).address) == f"{anthropic.AnthropicBedrockMantle().base_url}v1"
    ours = both(BEDROCK | {"ANTHROPIC_BEDROCK_MANTLE_BASE_URL": f"{recorder.url}/anthropic"})
    sdk = anthropic.AnthropicBedrockMantle()
    list(sdk.messages.create(model=ours.model, stream=True, **conversation.messages()))
    await conversation.send(ours)
    conversation.assert_same(recorder)


async def test_openai_s_models_on_bedrock(openai, both, recorder):
    model = "bedrock:openai.gpt-6.2-sol"
    assert f"{both(BEDROCK, model=model).address}/" == openai.BedrockOpenAI().base_url
    ours = both(BEDROCK | {"AWS_BEDROCK_BASE_URL": f"{recorder.url}/openai/v1"}, model=model)
    list(openai.BedrockOpenAI().responses.create(model=ours.model, stream=True, **conversation.responses()))
    await conversation.send(ours)
    conversation.assert_same(recorder)


@pytest.mark.parametrize("region", ["global", "us", "us-east5"])
async def test_claude_on_vertex(anthropic, both, recorder, region):
    variables, settings = (
        VERTEX | {"CLOUD_ML_REGION": region},
        {"model": "vertex:claude-opus-5@1", "api_key": KEY},
    )
    address = str(both(variables, **settings).address)
    assert address.startswith(f"{anthropic.AnthropicVertex(access_token=KEY).base_url}projects/")
    ours = both(variables | {"ANTHROPIC_VERTEX_BASE_URL": f"{recorder.url}/v1"}, **settings)
    sdk = anthropic.AnthropicVertex(access_token=KEY)
    list(sdk.messages.create(model=ours.model, stream=True, **conversation.messages()))
    await conversation.send(ours)
    conversation.assert_same(recorder)


async def test_openai_s_models_on_vertex(openai, both, recorder):
    from openai.providers import vertex

    variables = {"GOOGLE_CLOUD_PROJECT": "dummy", "GOOGLE_CLOUD_LOCATION": "us-central1"}
    settings = {"model": "vertex:gpt-6.2-sol", "api_key": KEY}
    address = str(both(variables, **settings).address).replace("{project}", "dummy")
    own = openai.OpenAI(provider=vertex(token_provider=lambda: KEY)).base_url
    assert own == f"{address}/"
    ours = both(variables | {"GOOGLE_VERTEX_BASE_URL": recorder.url}, **settings)
    sdk = openai.OpenAI(provider=vertex(token_provider=lambda: KEY, base_url=recorder.url + own.path))
    list(sdk.responses.create(model=ours.model, stream=True, **conversation.responses()))
    await conversation.send(ours)
    conversation.assert_same(recorder)


async def test_claude_on_azure(anthropic, both, recorder):
    url = f"{recorder.url}/anthropic"
    ours = both({"ANTHROPIC_FOUNDRY_BASE_URL": url, "ANTHROPIC_FOUNDRY_API_KEY": KEY}, model="claude-opus-5")
    sdk = anthropic.AnthropicFoundry()
    list(sdk.messages.create(model=ours.model, stream=True, **conversation.messages()))
    await conversation.send(ours)
    conversation.assert_same(recorder)


@pytest.mark.parametrize("variable", ["AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"])
async def test_azure(openai, both, recorder, variable):
    ours = both({"AZURE_OPENAI_ENDPOINT": recorder.url, variable: KEY})
    sdk = openai.AzureOpenAI(base_url=f"{recorder.url}/openai/v1", api_version="v1")
    list(sdk.responses.create(model=ours.model, stream=True, **conversation.responses()))
    recorder.requests[0].path = recorder.requests[0].path.removesuffix("?api-version=v1")  # The default.
    await conversation.send(ours)
    conversation.assert_same(recorder)


async def test_openai(openai, both, recorder):
    ours = both({"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{recorder.url}/v1"}, api="responses")
    list(openai.OpenAI().responses.create(model=ours.model, stream=True, **conversation.responses()))
    await conversation.send(ours)
    conversation.assert_same(recorder)


@pytest.mark.parametrize("name", ["gemini", "deepseek", "xai", "moonshot", "lmstudio", "vllm", "llamacpp"])
async def test_services_whose_client_for_chat_is_openai_s(openai, provider, recorder, name):
    url, fields = f"{recorder.url}/{SERVICES[name].url.split('/', 3)[3]}", conversation.chat()
    if name in ("deepseek", "moonshot"):
        fields["messages"][2]["reasoning_content"] = ""
    if name == "gemini":
        fields["messages"][2]["tool_calls"][0]["extra_content"] = NO_SIGNATURE
    sdk = openai.OpenAI(api_key=KEY, base_url=url)
    list(sdk.chat.completions.create(model="m", **STREAM, **fields))
    await conversation.send(provider(provider=name, base_url=url, api_key=KEY, model="m"))
    conversation.assert_same(recorder)
