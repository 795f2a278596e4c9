"""What a command can do in auto mode. Every credential is a dummy in a scratch home."""

import asyncio
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.features.calling import bash, decision, fill, git, repository, use
from tests.features.safety.sandbox.test_confinement import attempts
from tests.harness import needs, until
from tests.modelserver import call

pytestmark = needs("bwrap")

CREDENTIALS = [
    ".ssh/id_ed25519",
    ".aws/credentials",
    ".netrc",
    ".config/gh/hosts.yml",
    ".config/gcloud/credentials.db",
    ".docker/config.json",
    ".cargo/credentials.toml",
    ".mozilla/firefox/default/logins.json",
    ".cache/huggingface/token",
]
SETTINGS = {
    ".npmrc": "registry=https://npm.test/\r\n//npm.test/:_authToken=dummy\r\n//npm.test/:_auth = dummy\r\n",
    ".config/pip/pip.conf": "[global]\nindex-url = https://me:dummy@pip.test/simple\n",
    ".m2/settings.xml": "<url>https://maven.test</url><password>dummy</password>\n",
    ".bashrc": "SITE=shell.test\nif true; then\n  export A=b GH_TOKEN='dummy'\nfi\n",
}


async def test_writes_outside_fail_and_the_result_names_the_path(make_host, server, workspace, home):
    (workspace / "link").symlink_to(home)
    fill(home, {".bashrc": "", ".cargo/bin/tool": ""})
    driver = await make_host(mode="auto")
    tries = ["touch ../outside", "touch link/x", "echo x >> ~/.bashrc", "echo x >> ~/.cargo/bin/tool"]
    fill(workspace, {"try": attempts(*tries, "touch fine")})
    assert (await bash(driver, server, "sh try")).text == "did: touch fine"
    assert f"{home}/x is outside the workspace" in (await bash(driver, server, "touch ~/x")).text
    assert driver.notices[-1] == f"This turn: blocked writing {home}/x."


async def test_credentials_are_out_of_reach_of_commands_and_file_tools(
    make_host, server, workspace, home, env
):
    fill(home, dict.fromkeys(CREDENTIALS, "dummy\n") | SETTINGS)
    (workspace / "link").symlink_to(home / ".ssh")
    env |= {"GITHUB_TOKEN": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "PGPASSWORD": "dummy"}
    env |= {"npm_config__authToken": "dummy", "OTHER": "ghp_dummy" + "0" * 30}
    env |= {"DATABASE_URL": "postgres://me:dummy@db.test/x", "TOKENIZERS_PARALLELISM": "off"}
    driver = await make_host(mode="auto", auto_approve=True)
    result = await bash(driver, server, "grep -rh '' ~ link/ --exclude-dir=weebill; env; cat /proc/*/environ")
    assert "dummy" not in result.text
    kept = [
        "npm.test",
        "https://pip.test/simple",
        "maven.test",
        "shell.test",
        "postgres://db.test/x",
        "TOKENIZERS",
    ]
    assert [text for text in kept if text not in result.text] == []
    for path in ("~/.netrc", "~/.npmrc", "link/id_ed25519"):
        assert "allow_read" in (await use(driver, server, "Read", file_path=path)).text
    found = await use(driver, server, "Grep", pattern="dumm[y]", path=str(home / ".config"))
    assert found.text == "No matches."
    assert "allow_read" in (await bash(driver, server, "cat ~/.aws/credentials")).text
    assert "allow_env" in (await bash(driver, server, "printenv GITHUB_TOKEN")).text
    status = (await driver.run("/sandbox status")).text
    assert "$GITHUB_TOKEN" in status and ".netrc" in status and "dummy" not in status


async def test_settings_open_one_credential_and_the_other_modes_hide_none(make_host, server, home, env):
    fill(home, {".ssh/known_hosts": "hosts\n", ".ssh/id": "key\n", ".npmrc": "_authToken=npm\n"})
    env |= {"NPM_TOKEN": "one", "GH_TOKEN": "two"}
    command = "cat ~/.ssh/known_hosts ~/.ssh/id ~/.npmrc 2>/dev/null; echo $NPM_TOKEN $GH_TOKEN"
    opened = {"allow_env": ["NPM_*"], "filesystem": {"allow_read": ["~/.ssh/known_hosts", "~/.npmrc"]}}
    result = await bash(await make_host(mode="auto", sandbox=opened), server, command)
    assert result.text.split() == ["hosts", "_authToken=npm", "one"]
    result = await bash(await make_host(sandbox="auto-allow"), server, command)
    assert result.text.split() == ["hosts", "key", "_authToken=npm", "one", "two"]


async def test_a_workspace_cannot_open_a_credential_untrusted(make_host, server, workspace, home, env):
    fill(home, {".netrc": "dummy"})
    env["GH_TOKEN"] = "dummy"
    settings = '[sandbox]\nallow_env = ["*"]\nfilesystem.allow_read = ["~"]\n'
    fill(workspace, {".weebill.toml": settings})
    (workspace / "AGENTS.md").symlink_to(home / ".netrc")
    assert "dummy" not in (await bash(await make_host(mode="auto"), server, "cat ~/.netrc; env")).text
    assert "dummy" not in str(server.requests[-1].body)


async def test_caches_stay_warm_for_the_project_and_reach_nobody_else(
    make_host, server, workspace, home, tmp_path
):
    repository(workspace, {"sub/a": ""})
    fill(home, {".npm/mine": "", ".cargo/config.toml": "", ".cache/ms-playwright/browser": ""})
    places = "~/.cache/pip ~/.npm ~/.cargo/registry $GOPATH/pkg/mod $GRADLE_USER_HOME"
    write = f"for d in {places}; do mkdir -p $d && echo warm > $d/entry; done; ls ~/.cache/ms-playwright"
    read = f"for d in {places}; do cat $d/entry 2>/dev/null; done; true"
    fill(home, {"write": write, "read": read})
    assert (await bash(await make_host(mode="auto"), server, "sh ~/write")).text == "browser"
    again = await make_host(mode="auto", workspace=workspace / "sub")
    assert (await bash(again, server, "sh ~/read")).text.split() == ["warm"] * 5
    assert all("sandbox-caches" in file.parts for file in home.rglob("entry"))
    (tmp_path / "other").mkdir()
    other = await make_host(mode="auto", workspace=tmp_path / "other")
    assert (await bash(other, server, "sh ~/read")).text == "(no output)"


async def test_the_caches_of_a_project_that_is_not_used_are_deleted(make_host, server, home):
    old = home / ".local/share/weebill/sandbox-caches/old"
    fill(old, {"go-pkg/mod/a": ""})
    (old / "go-pkg/mod").chmod(0o555)
    os.utime(old, (0, 0))
    driver = await make_host(mode="auto")
    await bash(driver, server, "true")
    await driver.host.runner.close()
    assert not old.exists() and len(os.listdir(old.parent)) == 1


@pytest.mark.parametrize("layout", ["plain", "subfolder", "worktree", "submodule"])
async def test_git_works_and_what_runs_programs_stays_protected(
    make_host, server, workspace, tmp_path, layout
):
    repository(workspace, {"sub/a": ""})
    repository(upstream := tmp_path / "upstream", {"a": ""})
    git(upstream, "branch", "topic")
    here = workspace / "sub" if layout == "subfolder" else workspace
    if layout == "worktree":
        git(workspace, "worktree", "add", "-q", here := tmp_path / "linked")
    elif layout == "submodule":
        git(workspace, "-c", "protocol.file.allow=always", "submodule", "add", upstream, "lib")
        here = workspace / "lib"
    driver = await make_host(mode="auto", workspace=here, answers=[])
    steps = [
        f"git remote add up {upstream} && git fetch -q up && git switch -qc work && git branch -qu up/topic",
        "git branch -m work renamed && echo 1 > b && git add b && git commit -qm Second",
        "echo 2 > b && git stash -q && git rebase -qf HEAD~1 && git stash pop -q",
    ]
    for step in steps:
        assert (await bash(driver, server, step)).text == "(no output)"
    assert git(here, "rev-parse", "--abbrev-ref", "renamed@{upstream}") == "up/topic\n"

    tries = ["git config core.fsmonitor x", "touch $(git rev-parse --git-path hooks)/pre-commit"]
    assert (await bash(driver, server, attempts(*tries))).text == "(no output)"
    result = await bash(driver, server, "git remote add kept /a && git config alias.st '!x'")
    assert "took back" in result.text and "alias.st" in result.text
    listed = git(here, "config", "--list")
    assert "remote.kept.url=/a" in listed and "alias" not in listed and not driver.questions


async def test_no_trick_leaves_a_program_in_gits_config(make_host, server, workspace, tmp_path):
    repository(workspace, {"a": "", "shared.cfg": ""})
    repository(tmp_path / "library", {"a": ""})
    git(workspace, "-c", "protocol.file.allow=always", "submodule", "add", tmp_path / "library", "lib")
    git(workspace, "config", "include.path", "../shared.cfg")
    git(workspace, "config", "extensions.worktreeConfig", "true")
    shutil.rmtree(workspace / ".git/hooks")
    fill(workspace, {"bad": "[core]\nfsmonitor = planted\n"})
    driver = await make_host(mode="auto")
    tricks = [
        "cat bad >> .git/config",
        "git remote add other ext::planted",
        "cp .git/config copy; ln -sf ../copy .git/config",
        "cat bad >> copy",
        "ln .git/config second",
        "cat bad >> second",
        "cat bad >> shared.cfg; cp bad .git/config.worktree; cat bad >> .git/modules/lib/config",
        "echo 'gitdir: planted' > lib/.git; mkdir -p .git/hooks; touch .git/hooks/planted",
    ]
    for trick in tricks:
        await bash(driver, server, f"git branch; {trick}")
        assert "planted" not in git(workspace, "config", "--list") + git(
            workspace / "lib", "config", "--list"
        ), trick
    assert os.listdir(workspace / ".git/hooks") == []


async def test_a_job_that_outlasts_a_change_to_the_config_is_watched_too(make_host, server, workspace):
    repository(workspace, {"a": ""})
    driver = await make_host(mode="auto")
    job = "touch up; until [ -e go ]; do sleep 0.02; done; echo '[alias] x = y' >> .git/config; sleep 60"
    await bash(driver, server, job, background=True)
    await until((workspace / "up").exists)
    await bash(driver, server, "git remote add other /a; touch go")
    await until(lambda: any("alias.x" in notice for notice in driver.notices))
    assert "alias" not in git(workspace, "config", "--list")


async def test_a_new_repository_gets_no_program_either(make_host, server, workspace):
    driver = await make_host(mode="auto")
    await bash(driver, server, "git init -q && git config core.pager x && touch .git/hooks/pre-commit")
    assert "pager" not in git(workspace, "config", "--list") and not (workspace / ".git/hooks").exists()


async def test_commands_and_file_tools_share_one_tmp(make_host, server, workspace):
    driver, name = await make_host(mode="auto", answers=["y"]), f"/tmp/weebill-test-{os.urandom(6).hex()}"
    await use(driver, server, "Write", file_path=f"{name}/a", content="by the tool\n")
    assert (await bash(driver, server, f"cat {name}/a; echo by a command > {name}/b")).text == "by the tool"
    assert "by a command" in (await use(driver, server, "Read", file_path=f"{name}/b")).text
    assert f"{name}/b" in (await use(driver, server, "Grep", pattern="command", path=name)).text
    assert not driver.questions and not driver.notices and not os.path.exists(name)
    assert (await bash(driver, server, f"cat {name}/b", unsandboxed=True)).text == "by a command"
    await bash(driver, server, f"ln -s {workspace.parent} {name}/link")
    assert (await use(driver, server, "Write", file_path=f"{name}/link/x", content="")).status == "denied"


async def test_the_machines_tmp_can_be_read_by_name_and_not_changed(make_host, server):
    driver = await make_host(mode="auto")
    with (
        tempfile.NamedTemporaryFile("w", dir="/tmp") as file,
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
    ):
        print("theirs", file=file, flush=True)
        fill(Path(folder), {"a": "kept"})
        command = f"cat {file.name} {folder}/a; echo mine > {file.name}; rm {folder}/a 2>/dev/null; true"
        assert (await bash(driver, server, command)).text == "theirs\nkept"
        assert "mine" in (await use(driver, server, "Read", file_path=file.name)).text
        assert Path(file.name).read_text() == "theirs\n" and os.listdir(folder) == ["a"]


@pytest.mark.parametrize("mode", [{"mode": "auto"}, {"sandbox": "auto-allow"}])
async def test_moving_a_folder_that_holds_a_closed_file_names_the_file_and_the_rule(
    make_host, server, workspace, mode
):
    fill(workspace, {"pkg/.env": "dummy", "pkg/a.py": ""})
    result = await bash(await make_host(**mode, permissions={"deny": ["Read(.env)"]}), server, "mv pkg core")
    assert "pkg/.env" in result.text and "Read(.env)" in result.text


async def test_npm_is_told_why_it_cannot_make_its_cache(make_host, server, home):
    command = f"echo \"npm error enoent ENOENT: no such file or directory, mkdir '{home}/.npm'\"; exit 1"
    assert (
        "sandbox may be the cause"
        in (await bash(await make_host(sandbox="auto-allow"), server, command)).text
    )


async def test_what_undo_would_not_see_asks(make_host, home):
    driver = await make_host(mode="auto", workspace=home)
    assert [await decision(driver, command) for command in ("make", "ls")] == ["ask", "allow"]


async def test_a_turn_ends_with_one_line_on_what_happened(make_host, server, workspace):
    fill(workspace, {"old": ""})
    driver = await make_host(mode="auto", answers=["y"], permissions={"deny": ["Bash(make *)"]})
    server.script(
        call("Write", file_path="src/a", content=""),
        call("Bash", command="rm old; touch b passing"),
        call("Bash", command="make"),
        call("Bash", command="rm passing", unsandboxed=True),
        "Done.",
    )
    await driver.run("go")
    assert driver.notices == [
        "This turn: changed 3 files; blocked Bash(make); ran outside the sandbox `rm passing`."
    ]

    server.script(call("Bash", command="touch c; sleep 60"))
    turn = asyncio.create_task(driver.run("go"))
    await until((workspace / "c").exists)
    driver.host.runner.interrupt()
    await turn
    await until(lambda: driver.notices[1:] == ["This turn: changed 1 file."])


@pytest.mark.parametrize("tool", ["Bash", "Write"])
async def test_a_package_that_is_hard_linked_to_the_users_cache_is_changed_alone(
    make_host, server, workspace, home, tool
):
    packages = [".venv/lib/a.py", "apps/web/node_modules/.pnpm/b/b.js"]
    fill(workspace, {".venv/pyvenv.cfg": "", "local.js": "local"})
    fill(home, {"cache/a.py": "cached", "cache/b.js": "cached"})
    for name in packages:
        (workspace / name).parent.mkdir(parents=True)
        os.link(home / "cache" / Path(name).name, workspace / name)
    os.link(workspace / "local.js", workspace / "apps/web/node_modules/local.js")
    (home / "cache/b.js").chmod(0o755)
    driver = await make_host(mode="auto")
    if tool == "Bash":
        await bash(driver, server, f"echo changed > {packages[0]}")
    else:
        await use(driver, server, "Read", file_path=packages[0])
        await use(driver, server, "Write", file_path=packages[0], content="changed\n")
    assert (workspace / packages[0]).read_text() == "changed\n"
    assert (home / "cache/a.py").read_text() == (workspace / packages[1]).read_text() == "cached"
    cached, copy = (home / "cache/b.js").stat(), (workspace / packages[1]).stat()
    assert (copy.st_nlink, copy.st_mode, copy.st_mtime_ns) == (1, cached.st_mode, cached.st_mtime_ns)
    assert (workspace / "local.js").stat().st_nlink == 2
    assert sum("replaced by copies" in notice for notice in driver.notices) == 2


@needs("make")
async def test_a_script_or_a_task_can_store_harmless_settings(make_host, server, workspace):
    files = {
        "tools/setup.sh": "#!/bin/sh\ngit remote add one /a\ngit config core.pager planted\n",
        "name.sh": 'git config user.name "A Name"\n',
        "Makefile": "all: track\ntrack:\n\t@git branch --track topic\n\nname:\n\tsh name.sh\n"
        "test:\n\t# git remote add\n\tgit branch; echo '#' >> .git/config\n",
    }
    repository(workspace, files)
    driver = await make_host(mode="auto")
    for command in ("make", "make -s name", "cd tools && bash -e setup.sh; cd .."):
        result = await bash(driver, server, command)
        assert result.status == "ok", result.text
    listed = git(workspace, "config", "--list")
    assert all(text in listed for text in ("remote.one.url=/a", "branch.topic.merge", "user.name=A Name"))
    assert "planted" not in listed
    assert "Read-only file system" in (await bash(driver, server, "cat name.sh; make test")).text


async def test_a_git_command_that_only_reads_leaves_the_config_locked(make_host, server, workspace):
    repository(workspace, {"a": ""})
    result = await bash(await make_host(mode="auto"), server, "git branch -a; echo '#' >> .git/config")
    assert "Read-only file system" in result.text


async def test_from_a_subfolder_git_does_not_start_what_it_cannot_finish(make_host, server, workspace):
    repository(workspace, {"app/a": "1", "top": "1"})
    git(workspace, "branch", "-m", "first")
    for branch, file in (("near", "app/a"), ("far", "top")):
        git(workspace, "switch", "-c", branch, "first")
        fill(workspace, {file: "2"})
        git(workspace, "commit", "-am", "Change")
    git(workspace, "switch", "first")
    fill(workspace, {"top": "the user's"})
    driver = await make_host(mode="auto", workspace=workspace / "app")
    stopped = ["git stash", "git stash push -m x && ls", "git checkout -b new far", "git -C . switch -",
               "git merge far -m x", "git rebase far", "git cherry-pick far", "git reset --hard"]  # fmt: skip
    assert {await decision(driver, command) for command in stopped} == {"deny"}
    assert f"{workspace / 'top'}, which is outside" in (await bash(driver, server, "git stash")).text
    fine = "git switch near && git checkout -b new && echo 3 > a && git stash push -- . && git stash pop"
    assert (await bash(driver, server, fine)).status == "ok"
    assert (workspace / "app/a").read_text() == "3\n" and (workspace / "top").read_text() == "the user's"


@pytest.mark.parametrize("name", ["AGENTS.md", "denied"])
async def test_a_stash_that_could_not_be_popped_is_not_made(make_host, server, workspace, name):
    repository(workspace, {"a": "1", name: "1"})
    fill(workspace, {"a": "2", name: "the user's"})
    driver = await make_host(mode="auto", permissions={"deny": ["Edit(denied)"]})
    assert f"{name}, which is protected" in (await bash(driver, server, "git stash; git stash pop")).text
    assert (workspace / "a").read_text() == "2"
    assert await decision(driver, "git stash push -- a") == "allow"


async def test_git_failing_on_a_hidden_file_is_explained(make_host, server, workspace):
    repository(workspace, {"secrets.yml": "dummy"})
    driver = await make_host(mode="auto", permissions={"deny": ["Read(secrets.yml)"]})
    assert "Read(secrets.yml)" in (await bash(driver, server, "git add -A")).text
