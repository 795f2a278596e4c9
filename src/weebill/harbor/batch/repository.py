"""One repository's trial: its copy goes in, its cost is watched, and a patch and a verdict come out."""

import asyncio
import re
import shutil
import time
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext
from harbor.models.trial.result import TrialResult

from weebill.config.keys import MIN_SECRET
from weebill.core.errors import WeebillError
from weebill.harbor.agent import HOME, WeebillAgent, hide_secrets
from weebill.harbor.batch import copies
from weebill.harbor.batch.plan import Plan
from weebill.harbor.batch.sources import Source, is_url
from weebill.harbor.batch.store import CLONE, PATCH, TRAJECTORY, Batch, Row, Status
from weebill.system.storage import write_atomic

MAX_PATCH_BYTES = 100_000_000
_HERE = Path(__file__).parent
# Harbor makes the agent from a name and JSON, which it logs. This is how the agent gets anything else.
CURRENT: ContextVar["RepositoryRun"] = ContextVar("repository")


class RepositoryRun:
    """The batch's side of one trial. `stop_reason` says why no more may be spent, or nothing."""

    def __init__(self, batch: Batch, plan: Plan, source: Source, row: Row, stop_reason: Callable[[], str]):
        self.batch, self.plan, self.source, self.row, self.stop_reason = batch, plan, source, row, stop_reason
        self.folder = batch.folder_of(source.name)
        self.trial_dir = batch.folder / "trials" / f"{self.folder.name}-{batch.id}"
        self.agent: RepositoryAgent | None = None
        self.has_begun = False
        self.withheld = ""  # Why its patch is not kept.
        self._cost_before, self._seconds_before, self._began = row.cost, row.seconds, 0.0

    def begin(self) -> None:
        self.has_begun, self._began = True, time.monotonic()
        self.row.reason, self.row.files = "It has not finished.", 0
        self.record(0.0)
        self.batch.clear(self.source.name)

    def record(self, cost: float | None) -> None:
        self.row.cost = None if cost is None else (self._cost_before or 0) + cost
        self.row.seconds = round(self._seconds_before + time.monotonic() - self._began, 2)
        self.batch.save(self.row)

    def secrets(self) -> set[str]:
        return {secret for secret in self.plan.provider.settings.secrets() if len(secret) >= MIN_SECRET}

    async def check_patch(self, patch: Path) -> None:
        """Keep it if it applies here and holds no key. Git reads it, since it packs binary files."""
        git = copies.git_in(self.folder / CLONE, self.plan.provider.settings.child_env())
        tree = await copies.patched_tree(git, "HEAD", patch)
        as_text = await git.run("diff-tree", "-r", "--patch", "--text", "HEAD", tree)
        if any(secret in as_text for secret in self.secrets()):
            self.withheld = "Its patch held the API key, so it was deleted."
        else:
            self.row.files = len(
                await git.listing("diff-tree", "-r", "-z", "-M", "--name-only", "HEAD", tree)
            )
            patch.replace(self.folder / PATCH)

    def finish(self, result: TrialResult) -> None:
        hide_secrets(self.trial_dir, self.secrets())
        if (trajectory := self.trial_dir / "agent" / TRAJECTORY).exists():
            write_atomic(self.folder / TRAJECTORY, trajectory.read_bytes())
        self.row.status, self.row.reason = self._verdict(result)
        for secret in self.secrets():
            self.row.reason = self.row.reason.replace(secret, "")
        usage = result.agent_result
        self.record(
            usage.cost_usd if usage and not usage.is_empty() else self.agent.cost if self.agent else 0
        )
        if not (is_url(self.source.name) and self.row.status == "passed"):  # There, `apply` commits in it.
            shutil.rmtree(self.folder / CLONE, ignore_errors=True)
        self.agent = None

    def _verdict(self, result: TrialResult) -> tuple[Status, str]:
        ran = self.agent.result if self.agent else {}
        failure, said = result.exception_info, " ".join(ran.get("errors", ()))
        said = re.sub("WEEBILL_(API_KEY|AUTH_TOKEN)", lambda _: self.plan.provider.key_source, said)
        if self.withheld:
            return "failed", self.withheld
        if failure and failure.exception_type == "AgentTimeoutError":
            return "failed", f"It took over {self.plan.given.timeout:g} seconds."
        if failure and failure.exception_type == "CancelledError":
            return "error", "It was interrupted."
        if failure:
            said = said or failure.exception_message.removeprefix("Agent setup failed: ")
            return "error", said or failure.exception_type
        if ran.get("subtype") == "error_max_budget_usd":
            return "error", self.stop_reason() or said
        if ran.get("subtype") != "success":
            return "failed", said
        if self.plan.until and ran.get("check", {}).get("status") != "passed":
            return "failed", "The check did not run."
        return "passed" if self.row.files else "unchanged", ""


class RepositoryAgent(WeebillAgent):
    """Weebill with the user's model, in a copy of the current repository."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._run = CURRENT.get()
        self._run.agent = self
        self.cost: float | None = 0.0  # As last reported.

    def settings(self) -> dict[str, Any]:
        return self._run.plan.settings

    async def variables(self) -> dict[str, str]:
        return await self._run.plan.key_variables()

    def secrets(self) -> set[str]:
        return self._run.secrets()

    async def configure(self, environment: BaseEnvironment) -> None:
        run, self._environment = self._run, environment
        run.row.base = await copies.copy(
            run.source, run.folder / CLONE, run.plan.provider.settings.child_env()
        )
        await self.ensure_system_dependencies(environment, ("git",))
        await super().configure(environment)
        await self.exec_as_agent(environment, f"mkdir {HOME}/base.git")
        await environment.upload_dir(run.folder / CLONE, f"{HOME}/base.git")
        files = {"plugins/meter.py": _HERE / "meter.py", "workspace.sh": _HERE / "workspace.sh"}
        await self.put(environment, {name: file.read_text() for name, file in files.items()})
        await self._workspace(f"mkfifo {HOME}/costs {HOME}/answers && bash {HOME}/workspace.sh checkout")

    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        if reason := self._run.stop_reason():
            raise WeebillError(reason)
        watching = asyncio.create_task(self._answer_meter())
        try:
            await super().run(self._run.plan.prompt, environment, context)
        finally:
            watching.cancel()

    async def _answer_meter(self) -> None:
        """The other end of meter.py. Each command delivers the last answer and waits for the next cost."""
        answer = ""
        while True:
            command = f'{answer}read -r -t 20 line <>{HOME}/costs; echo "$line"'
            try:
                done = await self._environment.exec(f"bash -c '{command}'")
            except Exception as error:  # A remote back end may drop one command.
                self.logger.debug("Cannot reach the meter: %s", error)
                await asyncio.sleep(1)
                continue
            answer = ""
            if found := re.search(r"cost (None|\d+(\.\d+)?(e-\d+)?)", done.stdout or ""):
                self.cost = None if found[1] == "None" else float(found[1])
                self._run.record(self.cost)
                answer = f"echo {'stop' if self._run.stop_reason() else 'go'} 1<>{HOME}/answers; "
            elif done.return_code:
                await asyncio.sleep(1)

    async def fetch_patch(self) -> None:
        """Also after a failure or a timeout, since the work may still be of use."""
        size = int((await self._workspace(f"bash {HOME}/workspace.sh diff")).split()[-1])
        if size > MAX_PATCH_BYTES:
            self._run.withheld = f"Its patch was over the limit of {MAX_PATCH_BYTES // 10**6} MB."
        elif size:
            unchecked = self._run.trial_dir / PATCH
            try:
                await self._environment.download_file(f"{HOME}/change.patch", unchecked)
                await self._run.check_patch(unchecked)
            finally:
                unchecked.unlink(missing_ok=True)

    async def _workspace(self, command: str) -> str:
        done = await self._environment.exec(command, timeout_sec=copies.CLONE_SECONDS)
        if done.return_code:
            raise WeebillError(f"Git failed in the copy: {(done.stderr or done.stdout or '').strip()[-500:]}")
        return str(done.stdout)
