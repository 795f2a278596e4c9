"""What a workspace's own files may run, grant or redirect: only what the user has seen and accepted."""

import os
from pathlib import Path

import msgspec

from weebill.config.project import project_folders
from weebill.core.errors import ConfigError
from weebill.core.session import encode
from weebill.system.paths import Paths, folder_key
from weebill.system.storage import locked, write_atomic


class Claim(msgspec.Struct, frozen=True):
    """One thing that a workspace's file wants to run, grant or redirect, and that the user must accept."""

    source: str  # The file that makes it, relative to the workspace.
    summary: str  # What the user is shown: the command, the rule, the address.
    content: bytes = b""  # Anything else that must not change unseen, such as a plugin's code.

    @property
    def digest(self) -> str:
        import hashlib

        return hashlib.sha256(encode(self)).hexdigest()


class UserClaim(Claim, frozen=True):
    """What the user granted to another tool. Accepted once, it holds in every workspace."""


class _TrustFile(msgspec.Struct):
    version: int
    workspace: str
    digests: list[str]


class Trust:
    """Which claims the user has accepted. They are stored as hashes, for the folder whose file makes them.

    So what was accepted at a repository's root holds in its subfolders, and the other way round.
    """

    def __init__(self, paths: Paths, everything: bool = False) -> None:
        self._paths = paths
        self.everything = everything  # From --trust: every claim holds for this run.
        self._folders = project_folders(paths.workspace, paths.home)
        self.claims: dict[Claim, bool] = {}  # Each that was checked, and whether it holds.

    @property
    def pending(self) -> list[Claim]:
        return [claim for claim, trusted in self.claims.items() if not trusted]

    @property
    def pending_in_workspace(self) -> list[Claim]:
        return [claim for claim in self.pending if not isinstance(claim, UserClaim)]

    def allows(self, claim: Claim) -> bool:
        """Whether the claim may take effect. Ask during `setup`, so that the user is asked at the start."""
        if claim not in self.claims:
            self.claims[claim] = self.everything or self._is_stored(claim)
        return self.claims[claim]

    def may_load(self, file: Path, root: Path, kind: str) -> bool:
        """A link in a stranger's project could otherwise send any file of the user's to the model."""
        real = os.path.realpath(file)
        if real.startswith(os.path.join(root, "")):
            return True
        return self.allows(Claim(self.source(file), f"load {real}, from outside the project, as {kind}"))

    def source(self, file: Path) -> str:
        """The name that a claim gives the file."""
        return Path(os.path.relpath(file, self._paths.workspace)).as_posix()

    def accept(self, claims: list[Claim], keep_others: bool = True) -> None:
        """`keep_others` is about the workspace. A folder above it may make claims that are not seen here."""
        workspace = self._paths.workspace
        added: dict[Path, set[str]] = {workspace: set()}
        for folder, claim in map(self._at_home, claims):
            added.setdefault(folder, set()).add(claim.digest)
        with locked(self._paths.private("trust") / "lock"):
            for folder, digests in added.items():
                if keep_others or folder != workspace:
                    digests.update(self._read(folder))
                write_atomic(self._file(folder), encode(_TrustFile(1, str(folder), sorted(digests))), 0o600)
        self.claims.update(dict.fromkeys(claims, True))

    def revoke(self) -> None:
        for folder in {*self._folders, *(self._at_home(claim)[0] for claim in self.claims)}:
            self._file(folder).unlink(missing_ok=True)
        self.claims = dict.fromkeys(self.claims, False)

    def _is_stored(self, claim: Claim) -> bool:
        # Earlier releases stored every claim for the workspace.
        places = dict.fromkeys([self._at_home(claim), (self._paths.workspace, claim)])
        return any(stored.digest in self._read(folder) for folder, stored in places)

    def _at_home(self, claim: Claim) -> tuple[Path, Claim]:
        """The folder whose file makes the claim, and the claim as a run in that folder would see it."""
        if isinstance(claim, UserClaim):
            return self._paths.data, claim
        source, depth = claim.source, 0
        while source.startswith("../") and depth + 1 < len(self._folders):
            source, depth = source.removeprefix("../"), depth + 1
        return self._folders[depth], Claim(source, claim.summary, claim.content)

    def _file(self, folder: Path) -> Path:
        return self._paths.data / "trust" / f"{folder_key(folder)}.json"

    def _read(self, folder: Path) -> list[str]:
        file = self._file(folder)
        try:
            stored = msgspec.json.decode(file.read_bytes(), type=_TrustFile)
        except FileNotFoundError:
            return []
        except (OSError, ValueError) as error:
            raise ConfigError(f"Cannot read {file}: {error}. Delete it to be asked again.") from None
        if stored.version > 1:
            raise ConfigError(f"{file} is from a newer Weebill. Upgrade, or delete it to be asked again.")
        return stored.digests if encode(stored.workspace) == encode(str(folder)) else []
