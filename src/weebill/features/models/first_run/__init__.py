"""From nothing configured to a working model, and consent for what a local model needs."""

from weebill.config.settings import Section
from weebill.core.agent import Agent
from weebill.core.messages import Message
from weebill.host import Flag, Host, Invocation, Reply
from weebill.providers.selection import guessed_provider
from weebill.providers.settings import LocalSettings, SelectionSettings
from weebill.stages import UserInput

FLAGS = [Flag("--allow-download", "allow_download", "fetch a local model and its engine without asking")]


class FirstRunSettings(Section):
    find_ollama: bool = True  # With nothing configured, look for a running Ollama.
    allow_download: bool = False  # Fetch a local model and its engine without asking.

    @staticmethod
    def needs_trust(key: str, value: object) -> bool:
        return key == "allow_download" and value is True


def setup(host: Host) -> None:
    settings = host.settings.read(FirstRunSettings)
    offline = host.settings.read(SelectionSettings).offline
    host.settings.declare(LocalSettings, "local")
    guessed = "" if offline else guessed_provider(host.settings)

    def no_model() -> bool:
        return host.agent.provider.name == "none" and not offline

    async def look_for_ollama() -> None:
        from weebill.features.models.first_run import choosing

        if settings.find_ollama:
            await choosing.use_ollama(host)

    @host.hooks.choose_model.add
    async def prefer_ollama() -> None:
        """A key that was set for the user's own project must not send their code off this machine."""
        if guessed and host.agent.provider.name in (guessed, "none"):
            from weebill.features.models.first_run import choosing

            if not (settings.find_ollama and await choosing.use_ollama_instead(host, guessed)):
                choosing.tell_of_guess(host, settings.find_ollama)

    async def ensure_model(agent: Agent, message: Message) -> None:
        if no_model():
            from weebill.features.models.first_run import choosing

            await look_for_ollama()
            if no_model():
                await choosing.ask_for_model(host, settings.allow_download)
        elif agent.provider.name == "local":
            from weebill.features.models.first_run import fetching

            await fetching.ensure_installed(host, agent.provider, settings.allow_download)
        elif (config := getattr(agent.provider, "config", None)) and getattr(config, "sign_in", ""):
            from weebill.features.models.first_run import fetching

            await fetching.ensure_sign_in(host, config, settings.allow_download)

    async def offer_setup() -> None:
        await look_for_ollama()
        if no_model() and not host.runner.busy:  # A prompt from the command line asks for itself.
            await host.runner.submit("/setup")  # As a command, so that Esc stops a download.

    @host.on_start.add
    async def at_start() -> None:
        if host.interface.full_screen and no_model():
            host.background(offer_setup())

    @host.command("setup", "Choose a model: enter a key, or run one on this machine")
    async def set_up(invocation: Invocation) -> Reply | str | None:
        from weebill.features.models.first_run import choosing

        if offline:
            return "Weebill was started offline. Start it without --offline to set up a model."
        return (
            None if await choosing.ask_for_model(host, settings.allow_download) else choosing.setup_help(host)
        )

    host.hooks.user_input.add(ensure_model, UserInput.PROVIDER)
