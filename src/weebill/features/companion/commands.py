"""/buddy and all that it takes, for the slash commands, the subcommands and the tools."""

import os
from contextlib import suppress

import msgspec

from weebill.core.errors import ConfigError, ToolError, WeebillError
from weebill.core.views import Plain, Span, Table, View
from weebill.features.companion import cards, care, mood, sprites, words
from weebill.features.companion.display import PetDisplay
from weebill.features.companion.genes import generate
from weebill.features.companion.manager import NO_PET, PetManager
from weebill.features.companion.state import MAX_NAME, MAX_SEED, Pet
from weebill.features.companion.voice import ModelVoice
from weebill.host import Host, Reply

DEFAULT_POINTS = 24  # Samples in the chart, by default.


def _help_table(care_help: dict[str, str]) -> dict[str, tuple[str, str]]:
    """Each action's arguments, and what it does."""
    return {
        "": ("", "Hatch your companion, or show its card"),
        "pet": ("", "Stroke it"),
        **{action: ("", about) for action, about in care_help.items()},
        "mood": ("", "Show its six moods"),
        "stats": ("[--points N]", "Chart its needs over time"),
        "adventure": ("[draw]", "Send it exploring, or draw a badge with a ticket"),
        "mute": ("", "Hide it and stop its comments"),
        "unmute": ("", "Bring it back"),
        "new": ("[SEED]", "Hatch another"),
        "list": ("", "Show the collection"),
        "select": ("NUMBER|NAME", "Choose which one is out"),
        "rename": ("NAME", "Give it another name"),
        "help": ("", "Show this"),
    }


class Commands:
    """Runs each action of /buddy, and builds its reply."""

    def __init__(
        self,
        host: Host,
        manager: PetManager,
        display: PetDisplay,
        voice: ModelVoice,
        care_help: dict[str, str],
    ) -> None:
        self._help = _help_table(care_help)
        self._host, self._manager, self._display, self._voice = host, manager, display, voice
        self._command_name = "/buddy" if host.interface.slash_commands else "weebill buddy"

    async def run(self, given: list[str]) -> Reply:
        action = given[0].lower() if given else ""
        rest = " ".join(given[1:]).strip()
        if action not in self._help:
            actions = ", ".join(name for name in self._help if name)
            raise ConfigError(f"{self._command_name} takes {actions}; not {words.short_line(action, 40)!r}.")
        if rest and not self._help[action][0]:
            raise ConfigError(f"{self._command_name} {action} takes nothing after it.")
        points = _points(rest) if action == "stats" else 0
        await self._manager.refresh()
        match action:
            case "help":
                rows = [
                    [f"{name} {hint}".strip() or self._command_name, description]
                    for name, (hint, description) in self._help.items()
                ]
                return Reply(
                    [Table(["", ""], rows), Plain("Begin a prompt with its name to talk to it.", "dim")]
                )
            case "new":
                return await self._hatch(rest or os.urandom(4).hex())
            case "list":
                return self._list()
            case "select":
                return await self._select(rest)
            case "":
                return self._card() if self._manager.pet else await self._hatch(self._manager.first_seed)
        # Care hatches a pet. Merely asking does so only in scripts.
        scripted = self._host.interface.exits_when_done
        hatched = (
            await self._hatch_offline() if scripted or action in ("feed", "play", "rest", "treat") else []
        )
        if not self._manager.pet:
            return Reply([Plain(NO_PET)])
        reply = await self._run_with_pet(action, rest, points)
        return Reply([*hatched, *reply.views], reply.data)

    async def as_tool(self, action: str, hatch: bool = True) -> str:
        await self._manager.refresh()
        if hatch:
            await self._hatch_offline()
        reply = {} if action == "status" else {"message": await self._care(action)}
        return msgspec.json.encode(reply | care.summary(self._pet)).decode()

    @property
    def _pet(self) -> Pet:
        if not (pet := self._manager.pet):
            raise ToolError(NO_PET)
        return pet

    async def _run_with_pet(self, action: str, rest: str, points: int) -> Reply:
        view, width, pet = self._display.view, self._display.width, self._pet
        match action:
            case "status":
                return Reply([view(cards.status(pet, width))], care.summary(pet))
            case "mood":
                return Reply([view(cards.moods(pet, width))], care.summary(pet) | {"moods": mood.levels(pet)})
            case "stats":
                now = care.sample(pet)
                samples = (pet.history if pet.history[-1] == now else [*pet.history, now])[-points:]
                history = [msgspec.structs.asdict(sample) for sample in samples]
                return Reply(
                    [view(cards.chart(pet, samples, width))], care.summary(pet) | {"history": history}
                )
            case "mute" | "unmute":
                await self._manager.edit(lambda collection: setattr(collection, "muted", action == "mute"))
                away = f"{pet.name} tiptoes off. {self._command_name} unmute calls it back."
                return Reply([Plain(away if action == "mute" else f"{pet.name} is back.")])
            case "rename":
                if not words.is_name(rest):
                    raise ConfigError(
                        f"A name starts with a letter and is at most {MAX_NAME} plain characters."
                    )
                await self._manager.change(lambda pet: setattr(pet, "name", rest))
                return Reply([Plain(f"{pet.name} now answers to {rest}.")], care.summary(self._pet))
            case "adventure":
                from weebill.features.companion.adventure import command

                return await command.run(self._host, self._manager, self._display, pet, rest.lower())
        message = await self._care(action)
        bars = [] if action == "pet" else [view(cards.status(self._pet, width))]
        return Reply([Plain(message), *bars], {"message": message} | care.summary(self._pet))

    async def _care(self, action: str) -> str:
        changes = await self._manager.change(lambda pet: care.act(pet, action))
        self._display.say(words.canned_remark(self._pet, action), action)
        return words.care_message(self._pet, action) + (f": {changes}." if changes else ".")

    def _card(self, *more: View) -> Reply:
        pet = self._pet
        data = care.summary(pet) | {"personality": pet.personality, "stats": pet.genes.stats}
        return Reply(
            [self._display.view(cards.card(pet, self._display.width, self._display.ascii)), *more], data
        )

    def _names(self) -> set[str]:
        return {pet.name for pet in self._manager.collection.pets}

    async def _hatch_offline(self) -> list[View]:
        if self._manager.pet:
            return []
        seed = self._manager.first_seed
        await self._manager.select(seed, *words.default_identity(seed, self._names()))
        return [Plain(f"An egg cracks: meet {self._pet.name}, your {self._pet.genes.kind}!")]

    async def _hatch(self, seed: str) -> Reply:
        if len(seed) > MAX_SEED or not seed.isprintable():
            raise ConfigError(f"A seed is at most {MAX_SEED} printable characters.")
        if self._manager.collection.find(seed):
            await self._manager.select(seed)
            return self._card(Plain("That egg has hatched before.", "dim"))
        identity = words.default_identity(seed, self._names())
        async with self._display.hatching():
            if not self._host.interface.single_command:
                with suppress(WeebillError):
                    identity = await self._voice.identity(generate(seed), self._names())
        await self._manager.select(seed, *identity)
        self._display.say(words.canned_remark(self._pet, "hatch"), "hatch")
        hint = (
            f'{self._pet.name} has hatched! Say "{self._pet.name}, hello", or see {self._command_name} help.'
        )
        if self._host.agent.session.prefix and len(self._manager.collection.pets) == 1:
            hint += " The model can care for it from your next session on."
        return self._card(Plain(hint, "dim"))

    def _list(self) -> Reply:
        pets = self._manager.collection.pets
        current = self._manager.pet
        lines, data = [], []
        for number, pet in enumerate(pets, 1):
            genes = pet.genes
            selected = bool(current and current.seed == pet.seed)
            face = sprites.face(genes)
            lines.append([
                Span(f"{'>' if selected else ' '}{number:2} ", "accent"), Span(f"{face.text:11}", face.style),
                Span(f"{pet.name} ", "bold"), cards.stars(genes), Span(f" {genes.kind}", "dim"),
            ])  # fmt: skip
            data.append(
                {"name": pet.name, "species": genes.species, "rarity": genes.rarity, "selected": selected}
            )
        return Reply([self._display.view(lines) if lines else Plain(NO_PET)], data)

    async def _select(self, wanted: str) -> Reply:
        for number, pet in enumerate(self._manager.collection.pets, 1):
            if wanted.casefold() in (str(number), pet.name.casefold()):
                await self._manager.select(pet.seed)
                self._display.say(words.canned_remark(pet, "hello"))
                return self._card()
        raise ConfigError(
            f"Give the number or the name of a companion. {self._command_name} list shows them."
        )


def _points(text: str) -> int:
    number = text.removeprefix("--points").lstrip(" =") if text else str(DEFAULT_POINTS)
    if not (number.isdecimal() and len(number) < 10 and int(number)):
        raise ConfigError("--points takes a whole number above 0, as in: stats --points 48.")
    return int(number)
