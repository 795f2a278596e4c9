"""Real pip and npm, against registries on loopback."""

import asyncio
import io
import json
import tarfile
import urllib.request
import zipfile

from tests.features.calling import bash, fill, git, repository
from tests.features.safety.sandbox.network.servers import free_port
from tests.harness import needs
from weebill.features.safety.sandbox.network.registries import discover

pytestmark = [needs("bwrap"), needs("nsenter")]


def wheel():
    files = {
        "greet.py": "WORD = 'hello'\n",
        "greet-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n",
        "greet-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "greet-1.0.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def tarball():
    files = {"package.json": b'{"name": "greet", "version": "1.0.0"}', "index.js": b"exports.word = 'hello'"}
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return data.getvalue()


async def succeed(driver, server, command, **arguments):
    result = await bash(driver, server, command, **arguments)
    assert result.status == "ok", result.text
    return result.text


async def test_a_python_project_from_venv_to_commit(auto, server, workspace, home, site):
    name = "greet-1.0-py3-none-any.whl"
    site.pages["/simple/greet/"] = f'<a href="http://files.test/{name}">{name}</a>'.encode()
    site.pages[f"/{name}"] = wheel()
    settings = "index-url = http://index.test/simple\ntrusted-host = index.test files.test\n"
    fill(home, {".config/pip/pip.conf": f"[global]\n{settings}disable-pip-version-check = true\n"})
    test = (
        "import unittest, greet\nclass T(unittest.TestCase):\n def test(self): assert greet.WORD == 'hello'\n"
    )
    repository(workspace, {".gitignore": ".venv\n__pycache__\n", "test_greet.py": test})
    driver = await auto(answers=["y"], manager="pip")

    await succeed(driver, server, "python -m venv --without-pip .venv && pip --python .venv install greet")
    assert "Ran 1 test" in await succeed(driver, server, ".venv/bin/python -m unittest")
    await succeed(driver, server, "git switch -c deps && echo greet > requirements.txt")
    await succeed(driver, server, "git add . && git commit -m Deps")
    assert git(workspace, "log", "-1", "--format=%s %D") == "Deps HEAD -> deps\n"
    assert [question.title for question in driver.questions] == ["Let commands connect to files.test?"]


async def test_pip_finding_no_version_is_explained(auto, server, internet):
    command = (
        "python -m pip install --disable-pip-version-check --retries 0 -i https://other.test/simple greet"
    )
    result = await bash(await auto(), server, command)
    assert "from versions: none" in result.text and 'add "other.test" to' in result.text
    assert internet.seen == []


async def test_a_package_that_does_not_exist_is_not_just_blamed_on_the_sandbox(auto, server, site):
    site.pages["/simple/gret/"] = b"<html></html>"
    options = "--disable-pip-version-check --trusted-host index.test -i http://index.test/simple"
    result = await bash(await auto(answers=["y"]), server, f"python -m pip install {options} gret")
    assert "from versions: none" in result.text and "(Check the name first" in result.text


@needs("npm")
async def test_an_npm_project_from_install_to_its_page(auto, server, workspace, home, site):
    registry, port = f"http://localhost:{site.port}", free_port()
    version = {"name": "greet", "version": "1.0.0", "dist": {"tarball": f"{registry}/greet.tgz"}}
    listing = {"name": "greet", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    site.pages |= {"/greet": json.dumps(listing).encode(), "/greet.tgz": tarball()}
    fill(home, {".npmrc": f"registry={registry}\naudit=false\nupdate-notifier=false\n"})
    scripts = {"test": "node test.js", "dev": "node dev.js"}
    files = {
        "package.json": json.dumps({"scripts": scripts, "dependencies": {"greet": "1"}}),
        "test.js": "require('assert').equal(require('greet').word, 'hello')",
        "dev.js": f"require('http').createServer((_, r) => r.end(require('greet').word)).listen({port})",
    }
    fill(workspace, files)
    driver = await auto(answers=[], manager="npm")

    await succeed(driver, server, "npm install && npm test")
    await succeed(driver, server, "npm run dev", background=True)
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while True:
        try:
            with await asyncio.to_thread(browser.open, f"http://localhost:{port}/") as page:
                assert page.read() == b"hello"
            break
        except OSError:
            await asyncio.sleep(0.05)
    assert driver.questions == []


@needs("npm")
async def test_only_the_users_own_registries_are_found(env, home, workspace):
    fill(home, {".npmrc": "registry=https://npm.test/\n@team:registry=http://team.test:81/\n"})
    fill(
        workspace,
        {".npmrc": "registry=https://project.test/", "bin/go": "#!/bin/sh\necho https://project.test"},
    )
    fill(workspace, {"pip.conf": "[global]\nextra-index-url = https://project.test/\n"})
    (workspace / "bin/go").chmod(0o755)
    env |= {"PATH": f"{workspace}/bin:{env['PATH']}", "PIP_CONFIG_FILE": f"{workspace}/pip.conf"}
    env |= {"PIP_INDEX_URL": "https://pip.test/simple", "PWD": str(workspace)}
    found = {str(target) for target in await discover(env, [workspace]) if target.host.endswith(".test")}
    assert found == {"npm.test:443", "team.test:81", "pip.test:443"}
    assert await discover(env, [home]) == set()
