"""Installs the engine and downloads the model that the local provider lacks, once the user has agreed."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from weebill.core.errors import ConfigError, WeebillError
from weebill.core.events import YES_NO, Question, is_yes
from weebill.core.provider import Provider
from weebill.core.views import Span
from weebill.features.models.first_run import engine
from weebill.host import Host
from weebill.providers.credentials import missing_packages
from weebill.providers.local import NO_ENGINE, LocalProvider, installed
from weebill.providers.local.store import DEFAULT_MODEL, DEFAULT_SIZE
from weebill.providers.resolution import ProviderConfig
from weebill.system.process import Process

PACKAGES = ["huggingface-hub>=1", "llama-cpp-python>=0.3.38"]  # The `local` extra.
_BAR_WIDTH = 20


async def ensure_installed(host: Host, local: Provider, allow_download: bool) -> None:
    assert isinstance(local, LocalProvider)
    if local.loaded:
        return
    download = local.source.file() is None
    install = not installed("llama_cpp") or (download and not installed("huggingface_hub"))
    plan = []
    if install:
        installer = _installer(host)
        plan.append(engine.describe(host.settings))
    if download:
        size = f" ({DEFAULT_SIZE})" if local.model == DEFAULT_MODEL else ""
        plan.append(f"Download {local.model}{size} from Hugging Face into {local.source.path}.")
    if plan and not allow_download:
        await _get_consent(host, "\n".join(plan))
    if install:
        await _install(host, installer)
    if download:
        await _download(host, local)


async def ensure_sign_in(host: Host, config: ProviderConfig, allow_download: bool) -> None:
    """Install the library that a cloud's sign-in needs. Without consent, the request says what it lacks."""
    if not (packages := missing_packages(config)) or not (allow_download or host.bus.attended):
        return
    try:
        installer = _installer(host)
    except ConfigError:
        return
    if not allow_download:
        plan = f"Signing in to {config.service.title} needs {packages[0]}, installed into {sys.prefix}."
        answer = await host.agent.ask(Question("choice", "Install it?", YES_NO, reason=plan))
        if not is_yes(answer):
            raise ConfigError("Nothing was installed. /setup chooses a model.")
    with _panel(host) as show:
        show(f"Installing {packages[0]}")
        failure = await _run(host, [*installer, *packages], lambda line: None)
    if failure:
        raise WeebillError(f"{packages[0]} could not be installed:\n{failure[-1500:]}")


async def _get_consent(host: Host, plan: str) -> None:
    if not host.bus.attended:
        raise ConfigError(f"The local model needs this first:\n{plan}\nPass --allow-download to agree.")
    answer = await host.agent.ask(Question("choice", "Set up the local model?", YES_NO, reason=plan))
    if not is_yes(answer):
        raise ConfigError("Nothing was installed or downloaded. /setup chooses a model.")


def _installer(host: Host) -> list[str]:
    if sys.prefix != sys.base_prefix:  # The system's Python is not ours to change.
        if installed("pip"):
            return [sys.executable, "-P", "-m", "pip", "install", "--disable-pip-version-check", "--no-input"]
        if uv := shutil.which("uv", path=host.settings.env.get("PATH")):
            return [uv, "pip", "install", "--python", sys.executable]
    raise ConfigError(NO_ENGINE)


async def _install(host: Host, installer: list[str]) -> None:
    async def install(*options: str) -> str:
        with _panel(host) as show:
            show("Installing the engine")
            argv = [*installer, *options, *PACKAGES]
            return await _run(host, argv, lambda line: show(f"Installing: {line.strip()}"))

    failure, options = "", ["--no-binary", engine.NAME]
    if index := engine.prebuilt_index(host.settings):
        host.notice("Installing the prebuilt engine.")
        failure = await install("--only-binary", engine.NAME, "--extra-index-url", index)
        if not failure:
            # Some of the makers' builds need a library that the system lacks.
            failure = await _run(host, [sys.executable, "-P", "-c", "import llama_cpp"], lambda line: None)
            options.append("--force-reinstall")
        if not failure:
            return
    if engine.may_compile(host.settings):
        why = "No prebuilt engine works here. " if index else ""
        host.notice(f"{why}Compiling the engine for this machine, which takes some minutes.")
        if not (failure := await install(*options)):
            return
    cause = f":\n{failure[-1500:]}\n" if failure else ". "
    raise WeebillError(
        f"The engine could not be installed{cause}It needs the network, and where no prebuilt one works, "
        f"a C++ compiler: {engine.COMPILERS}. Ollama needs no compiler."
    )


async def _download(host: Host, local: LocalProvider) -> None:
    source = local.source
    tenths = -1  # Of the download, when the user was last told.

    def progress(line: str) -> None:
        nonlocal tenths
        done, total = map(int, line.split())
        share = done / max(total, 1)
        text = f"{share:4.0%} of {total / 1e6:,.0f} MB"
        if host.interface.full_screen:
            show(f"Downloading [{'#' * int(share * _BAR_WIDTH):<{_BAR_WIDTH}}] {text}")
        elif int(share * 10) > tenths:
            tenths = int(share * 10)
            host.notice(f"Downloading the model: {text.strip()}")

    argv = [sys.executable, "-P", "-m", "weebill.providers.local.download"]
    argv += [str(source.repository), source.wanted, str(source.path)]
    try:
        with _panel(host) as show:
            show("Looking up the model")
            failure = await _run(host, argv, progress)
    finally:
        for part in source.path.rglob("*.incomplete"):  # The hub's client cannot go on from these.
            part.unlink(missing_ok=True)
    if failure:
        raise WeebillError(f"Cannot download {local.model}: {failure.splitlines()[-1]}")


@contextmanager
def _panel(host: Host) -> Iterator[Callable[[str], None]]:
    def show(text: str) -> None:
        host.ui.panels["first_run"] = lambda width: [[Span(text[:width], "accent")]]
        host.ui.refresh("first_run")

    try:
        yield show
    finally:
        host.ui.panels.pop("first_run", None)
        host.ui.refresh("first_run")


async def _run(host: Host, argv: list[str], on_line: Callable[[str], None]) -> str:
    """The end of its error output if it fails, else nothing."""
    partial_line = errors = b""

    def out(data: bytes) -> None:
        nonlocal partial_line
        *lines, partial_line = (partial_line[-4000:] + data).split(b"\n")
        for line in lines:
            on_line(line.decode(errors="replace"))

    def err(data: bytes) -> None:
        nonlocal errors
        errors = (errors + data)[-4000:]

    # Not in the workspace, whose files could configure an installer.
    env = {**host.settings.child_env(), "HF_HUB_DISABLE_TELEMETRY": "1"}
    process = await Process.start(argv, host.paths.private("models"), env, out, err)
    try:
        await process.wait(None)
    finally:
        await process.stop()
    if not process.code:
        return ""
    return errors.decode(errors="replace").strip() or f"exit code {process.code}"
