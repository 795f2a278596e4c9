"""The model's part: naming a pet and speaking for it. None of it enters the main conversation."""

import asyncio
import re
from pathlib import Path

from weebill.core.errors import WeebillError
from weebill.core.messages import Message, Text, user
from weebill.core.provider import ModelError, Provider, Request
from weebill.features.companion import care, mood, words
from weebill.features.companion.genes import Genes
from weebill.features.companion.state import Pet
from weebill.host import Host, sizing
from weebill.providers import tables

SECONDS, TALK_SECONDS = 20, 60
MAX_TOKENS = 1024  # The words need few, but a model may think first.
MAX_REMARK, MAX_ANSWER, MAX_PERSONALITY = 110, 400, 160  # Characters.
_NAMING = (
    "A {kind} has hatched in a programmer's terminal. Its traits, out of 100: {stats}. Invent an endearing "
    "one-word name that is no command or programming term{taken}, and a funny personality in one sentence of "
    "at most 20 words. Answer in exactly two lines:\nName: ...\nPersonality: ..."
)
_REMARK = (
    "You overheard this. It is not addressed to you.\n<programmer>{prompt}</programmer>\n"
    "<assistant>{reply}</assistant>\n{highlight}Make one aside of at most 14 words."
)


class ModelVoice:
    """Asks a model for the pet's name, comments and answers.

    Each method raises WeebillError if the model is absent, slow, failing or makes no sense.
    """

    def __init__(self, host: Host, model: str) -> None:
        self._host = host
        self._model = model.strip()
        self._has_small_model = True

    @property
    def shares_local_model(self) -> bool:
        """Whether a request would hold up the next turn, by evicting its prompt from a model that we run."""
        return not self._model and self._host.agent.provider.name == "local"

    async def identity(self, genes: Genes, taken: set[str]) -> tuple[str, str]:
        others = f" and not {', '.join(sorted(taken))}" if taken else ""
        prompt = _NAMING.format(kind=genes.kind, stats=_stats(genes), taken=others)
        text = await self._ask("You name pets.", [user(prompt)], SECONDS)
        # Models dress the two lines up as Markdown or JSON.
        found = dict(re.findall(r"(?i)\b(name|personality)[*\"]*: *[*\" ]*([^\n\"*]+)", text[:2000]))
        fields = {key.lower(): words.short_line(value, MAX_PERSONALITY) for key, value in found.items()}
        name = fields.get("name", "").rstrip(".")
        if not words.is_name(name) or name in taken or not fields.get("personality"):
            raise WeebillError("The model gave no usable name.")
        return name, fields["personality"]

    async def remark(self, pet: Pet, prompt: str, reply: str, highlight: str) -> str:
        about = {"passed": "The tests passed. ", "failed": "Something failed. "}.get(highlight, "")
        text = _REMARK.format(prompt=sizing.clip(prompt, 100), reply=sizing.clip(reply, 200), highlight=about)
        return words.short_line(await self._ask(_persona(pet), [user(text)], SECONDS), MAX_REMARK)

    async def answer(self, pet: Pet, text: str) -> str:
        earlier = [m for said, answer in pet.talk for m in (user(said), Message("assistant", [Text(answer)]))]
        system = _persona(pet) + "Keep to two short sentences."
        return words.short_line(await self._ask(system, [*earlier, user(text)], TALK_SECONDS), MAX_ANSWER)

    async def _ask(self, system: str, messages: list[Message], seconds: float) -> str:
        provider = self._provider()
        try:
            async with asyncio.timeout(seconds):
                reply = await self._host.agent.consult(
                    Request(system, messages, max_tokens=MAX_TOKENS), provider
                )
        except TimeoutError:
            raise WeebillError(f"{provider.model} did not answer in {seconds} s.") from None
        except ModelError as error:
            if error.cause != "not_found" or self._model or provider is self._host.agent.provider:
                raise
            self._has_small_model = False  # A gateway may use Anthropic's API format and serve other models.
            return await self._ask(system, messages, seconds)
        if not words.short_line(reply.text, MAX_ANSWER):
            raise WeebillError(f"{provider.model} said nothing.")
        return reply.text

    def _provider(self) -> Provider:
        main = self._host.agent.provider
        if self._model and main.name != "none":  # --offline holds for this model too.
            return self._host.models.get(self._model)
        if self._has_small_model and main.name == "anthropic":
            return self._host.models.get("anthropic:haiku")
        if self._has_small_model and main.name != "openai" and tables.service(main.name).small_model:
            return self._host.models.get(f"{main.name}:small")
        return main


def _stats(genes: Genes) -> str:
    return ", ".join(f"{stat} {value}" for stat, value in genes.stats.items())


def _persona(pet: Pet) -> str:
    urgent_need = care.urgent_need(pet).partition(":")[0]
    return Path(__file__).with_name("voice.md").read_text("utf-8").format(
        name=pet.name, kind=pet.genes.kind, personality=pet.personality, stats=_stats(pet.genes),
        mood=mood.strongest(pet), worry=f", and you are {urgent_need}" if urgent_need else "",
    )  # fmt: skip
