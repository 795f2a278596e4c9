"""What the model is told of the sandbox in general."""

from weebill.features.safety.sandbox.config import SandboxConfig

NOT_SANDBOXED = "Bash is not sandboxed."


def describe(config: SandboxConfig) -> str:
    if config.auto:
        limits = "the workspace, /tmp and its own package caches, and has no credentials"
    else:
        limits = "the workspace and its own /tmp, which other tools do not see"
    text = f"Bash is sandboxed. It can write only {limits}."
    text += " What a command starts ends with it, so run a server as a background job."
    if config.auto and config.allow_unsandboxed:
        text += " `git push`, `gh` and `docker` ask to run outside, so give each a call of its own."
    if config.proxied:
        text += " It reaches the network through a proxy, and the user can open its servers on localhost."
    elif not config.machine_network:
        text += " There is no network but a private loopback."
    if excluded := ", ".join(f"`{pattern}`" for pattern in config.excluded):
        text += f" These run outside, once approved, if nothing else is in the command: {excluded}."
    return text


def next_step(config: SandboxConfig) -> str:
    """What it can do about a command that the sandbox stops."""
    return "ask with unsandboxed=true" if config.allow_unsandboxed else "tell the user"
