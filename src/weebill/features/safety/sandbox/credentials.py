"""The files and variables that auto mode keeps from the model and its commands."""

import os
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from weebill.config.dialects.claude.places import moved_home
from weebill.config.settings import Settings
from weebill.features.safety.sandbox.backend import Confinement
from weebill.features.safety.sandbox.places import resolved, within
from weebill.features.safety.sandbox.redaction import redacted_file, redacted_variable

ALLOW_READ, ALLOW_ENV = "sandbox.filesystem.allow_read", "sandbox.allow_env"

_IN_HOME = """
    .ssh .gnupg .netrc _netrc .git-credentials .password-store .pki .pgpass .my.cnf .vault-token
    .aws .azure .oci .kube .docker/config.json .boto .s3cfg .databrickscfg .fly/config.yml .netlify .wrangler
    .terraformrc .terraform.d/credentials.tfrc.json .pulumi/credentials.json .kaggle .sentryclirc
    .pypirc .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings-security.xml
    .composer/auth.json .huggingface/token .cache/huggingface/token .cache/huggingface/stored_tokens
    .claude.json .claude/.credentials.json .codex/auth.json .gemini/oauth_creds.json
    .local/share/keyrings .local/share/kwalletd .local/share/python_keyring .local/share/uv/credentials
    .local/share/gem/credentials .local/share/opencode/auth.json .local/share/com.vercel.cli
    .bash_history .zsh_history .local/share/fish/fish_history
    .mozilla .thunderbird snap/firefox snap/chromium .var/app
    Library/Keychains Library/Cookies Library/Safari
""".split()  # noqa: SIM905
_IN_CONFIG = """
    gh hub glab-cli github-copilot git/credentials gcloud doctl hcloud rclone op sops configstore netlify
    .wrangler containers/auth.json helm/registry pypoetry/auth.toml composer/auth.json
    google-chrome google-chrome-beta chromium BraveSoftware microsoft-edge vivaldi opera mozilla
""".split()  # noqa: SIM905
_IN_APPLICATION_SUPPORT = ("Google/Chrome", "Chromium", "BraveSoftware", "Microsoft Edge", "Firefox", "Arc")
_OWN_DATA = ("mcp-oauth-v1", "undo", "shell")  # The undo store has copies of every project's `.env`.
_NAMED_BY = """
    NETRC KUBECONFIG GNUPGHOME GH_CONFIG_DIR CLOUDSDK_CONFIG AZURE_CONFIG_DIR GOOGLE_APPLICATION_CREDENTIALS
    AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE REGISTRY_AUTH_FILE PGPASSFILE
""".split()  # noqa: SIM905
# Settings that commands need, such as a mirror, and that may hold a password too. With each, the variable
# that points its program at a copy.
_SETTINGS_IN_HOME = {
    ".npmrc": "npm_config_userconfig",
    ".pip/pip.conf": "PIP_CONFIG_FILE",
    ".gitconfig": "GIT_CONFIG_GLOBAL",
    **dict.fromkeys((".yarnrc", ".yarnrc.yml", ".bunfig.toml", ".bundle/config", ".condarc"), ""),
    **dict.fromkeys((".cargo/config.toml", ".m2/settings.xml", ".gradle/gradle.properties"), ""),
    **dict.fromkeys((".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv", ".zprofile"), ""),
}
_SETTINGS_IN_CONFIG = {
    "pip/pip.conf": "PIP_CONFIG_FILE",
    "uv/uv.toml": "UV_CONFIG_FILE",
    "go/env": "GOENV",
    "git/config": "GIT_CONFIG_GLOBAL",
    "pnpm/rc": "",
}


class Credentials:
    """Which of the user's credentials are closed, after what the settings have opened."""

    def __init__(self, settings: Settings, allow_read: list[str], allow_env: list[str]) -> None:
        paths, env = settings.paths, settings.env
        self._opened = [resolved(paths.expand(path)) for path in allow_read]
        places = [paths.home / name for name in _IN_HOME]
        places += [paths.config_home / name for name in _IN_CONFIG]
        places += [paths.home / "Library/Application Support" / name for name in _IN_APPLICATION_SUPPORT]
        places += [paths.config / "mcp.json", *(paths.data / name for name in _OWN_DATA)]
        places += _named_by(env, _NAMED_BY)
        places += [folder / "config.json" for folder in _named_by(env, ["DOCKER_CONFIG"])]
        places += [folder / "credentials.toml" for folder in _named_by(env, ["CARGO_HOME"])]
        if claude_home := moved_home(paths, env):
            places += [claude_home / ".credentials.json", claude_home / ".claude.json"]
        # Closing a folder that holds the workspace would close everything.
        places = [place for place in map(resolved, places) if not paths.workspace.is_relative_to(place)]
        self._places = [str(path) for place in dict.fromkeys(places) for path in self._closed(place)]
        self._prefixes = tuple(place + os.sep for place in self._places)

        files = {paths.home / name: variable for name, variable in _SETTINGS_IN_HOME.items()}
        files |= {paths.config_home / name: variable for name, variable in _SETTINGS_IN_CONFIG.items()}
        for variable in set(filter(None, files.values())):
            files |= dict.fromkeys(_named_by(env, [variable, variable.upper()]), variable)
        real = {resolved(file): variable for file, variable in files.items()}
        self._settings = {str(file): name for file, name in real.items() if not within(file, self._opened)}

        self._allow_env = [pattern.strip() for pattern in allow_env]
        self._withheld: set[str] = set()  # The names of variables that commands do not get whole.
        self.hide_variables(dict(env))

    def _closed(self, place: Path) -> Iterator[Path]:
        """The place, or if the settings open something in it, the rest of it."""
        if within(place, self._opened):
            return
        if os.path.isdir(place) and any(place in path.parents for path in self._opened):
            for entry in place.iterdir():
                yield from self._closed(entry)
        else:
            yield place

    def covers(self, path: Path) -> bool:
        text = str(path)
        return (text + os.sep).startswith(self._prefixes) or (
            text in self._settings and redacted_file(text) is not None
        )

    def hide_files(
        self, confinement: Confinement, env: dict[str, str], copies: Path, can_mount: bool
    ) -> None:
        """Settings with a password in them are replaced by a copy without it, which is put in `copies`."""
        confinement.hidden += [Path(place) for place in self._places if os.access(place, os.F_OK)]
        for number, (file, variable) in enumerate(self._settings.items()):
            if (text := redacted_file(file)) is None:
                continue
            copy = copies / f"{number}-{os.path.basename(file)}"
            if not copy.exists() or copy.read_bytes() != text:
                copy.write_bytes(text)
            if can_mount:
                confinement.redacted[Path(file)] = copy
            else:
                confinement.hidden.append(Path(file))
                if variable:
                    env.pop(variable.upper(), None)
                    env[variable] = str(copy)

    def hide_variables(self, env: dict[str, str]) -> None:
        for name, value in list(env.items()):
            cleaned = redacted_variable(name, value)
            if cleaned == value or any(fnmatchcase(name, pattern) for pattern in self._allow_env):
                continue
            self._withheld.add(name)
            if cleaned is None:
                del env[name]
            else:
                env[name] = cleaned

    def names(self) -> list[str]:
        """The files and variables that are closed now."""
        files = [*filter(os.path.exists, self._places), *filter(redacted_file, self._settings)]
        return [*files, *(f"${name}" for name in sorted(self._withheld))]

    def variables_in(self, text: str) -> list[str]:
        return sorted(self._withheld.intersection(re.findall(r"\w+", text)))


def _named_by(env: Mapping[str, str], variables: list[str]) -> list[Path]:
    named = (path for variable in variables for path in env.get(variable, "").split(os.pathsep))
    return [Path(path) for path in named if os.path.isabs(path) and path != os.devnull]
