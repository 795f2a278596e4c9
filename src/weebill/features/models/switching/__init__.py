"""/model, the fallback model, and the doctor's checks of key, endpoint and model."""

from weebill.config.settings import Section
from weebill.core.agent import Agent
from weebill.core.errors import ConfigError
from weebill.core.events import Event, ModelChanged, Notice, TurnEnded
from weebill.core.provider import ModelError, Provider
from weebill.host import Check, Flag, Host, Invocation, Reply
from weebill.providers.resolution import OFFLINE_MESSAGE
from weebill.providers.settings import SelectionSettings
from weebill.stages import BeforeModel

FLAGS = [Flag("--fallback-model", "fallback_model", "a model for when the first is unavailable", "NAME")]
UNAVAILABLE = ("busy", "quota", "network", "stalled", "empty", "not_found")


class ModelSettings(Section):
    fallback_model: str = ""  # Finishes a turn when the first model is unavailable.


def setup(host: Host) -> None:
    fallback = host.settings.read(ModelSettings).fallback_model
    offline = host.settings.read(SelectionSettings).offline
    hint = "[list [TEXT] | [PROVIDER:]MODEL]"

    @host.command("model", "List the models, or switch", hint=hint, aliases=("models",))
    async def model(invocation: Invocation) -> Reply:
        from weebill.features.models.switching import command

        if offline:
            raise ConfigError(OFFLINE_MESSAGE)
        return await command.run(host, invocation)

    @host.hooks.doctor.add
    async def check() -> list[Check]:
        from weebill.features.models.switching import checks

        if offline:
            return [Check("model", "ok", "Not checked, because of --offline")]
        return await checks.run(host.settings, host.agent.provider)

    if not offline:
        _restore_on_resume(host)
        _follow_plan_mode(host)
    if fallback and not offline:
        _add_fallback(host, fallback)


def _restore_on_resume(host: Host) -> None:
    """What /model chose comes back with its session, since another model could not read the cache."""
    configured = host.agent.provider

    @host.hooks.session_start.add
    async def restore(why: str) -> None:
        session, provider = host.agent.session, host.agent.provider
        set_by_flag = any(layer.data.keys() & {"model", "provider"} for layer in host.settings.layers[:1])
        if why == "resume" and isinstance(spec := session.state.get("model"), str) and not set_by_flag:
            try:
                host.models.use(spec)
            except ConfigError as error:
                host.notice(f"This session used {spec}, which cannot be used now. {error}", "warning")
        elif provider is not configured:
            session.set("model", f"{provider.name}:{provider.model}")


def _follow_plan_mode(host: Host) -> None:
    """For `opusplan`: one model plans, and another does the work."""
    planner: Provider | None = None
    worker = host.agent.provider

    async def switch(agent: Agent) -> None:
        nonlocal planner, worker
        if agent is not host.agent:
            return
        spec = getattr(getattr(agent.provider, "config", None), "plan_model", "")
        if spec and agent.policy.mode == "plan":
            worker, planner = agent.provider, host.models.get(spec)
            agent.provider = planner
        elif agent.provider is planner and agent.policy.mode != "plan":
            agent.provider, planner = worker, None
        else:
            return
        await agent.provider.prepare(agent.emit)
        agent.emit(ModelChanged(agent.provider.model))

    host.hooks.before_model.add(switch, BeforeModel.MODEL)


def _add_fallback(host: Host, spec: str) -> None:
    """The fallback takes over for the rest of a turn. The next turn tries the first model again."""
    originals: dict[str, tuple[Agent, Provider]] = {}

    def fallback_provider() -> Provider | None:
        try:
            return host.models.get(spec)
        except ConfigError as error:
            host.notice(f"The fallback model {spec} cannot be used. {error}", "warning")
            return None

    def switch(agent: Agent, provider: Provider) -> None:
        agent.provider = provider
        if agent is host.agent:
            host.bus.emit(ModelChanged(provider.model))

    @host.on_start.add
    async def warn_early() -> None:
        fallback_provider()

    @host.hooks.model_error.add
    async def switch_to_fallback(agent: Agent, error: ModelError) -> bool:
        if error.cause not in UNAVAILABLE or agent.id in originals or not (other := fallback_provider()):
            return False
        if (other.name, other.model) == (agent.provider.name, agent.provider.model):
            return False
        from weebill.providers.error_messages import cause_and_fix

        cause, _ = cause_and_fix(error)
        agent.emit(Notice(f"{cause}. Going on with {other.model or other.name} for this turn.", "warning"))
        originals[agent.id] = agent, agent.provider
        switch(agent, other)
        return True

    def switch_back(event: Event) -> None:
        if isinstance(event, TurnEnded) and event.agent in originals:
            switch(*originals.pop(event.agent))

    host.bus.subscribe(switch_back)
