"""What commands get, asked through /permissions explain, so that none of them is run."""

import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.features.calling import fill, git, repository
from weebill.rules.shell.parser import TooComplex, parse


def table():
    verdict = None
    for line in Path(__file__).with_name("commands.txt").read_text(encoding="utf-8").splitlines():
        if line in ("[allow]", "[ask]", "[deny]"):
            verdict = line[1:-1]
        elif line and not line.startswith("#"):
            yield line.replace("⏎", "\n"), verdict


async def explain(driver, command):
    result = await driver.run(f"/permissions explain {command}")
    assert not result.error, (command, result.error)
    return result


async def wrong(driver, expected):
    found = {command: (await explain(driver, command)).data for command in expected}
    return {command: data for command, data in found.items() if data["decision"] != expected[command]}


@pytest.fixture(autouse=True)
def files(workspace):
    for name in (
        "a.py",
        "notes.txt",
        "src/b.py",
        "odd/--pre=x",
        "posing/HEAD",
        "../secret",
        "../other/secret",
    ):
        (workspace / name).parent.mkdir(exist_ok=True)
        (workspace / name).write_text("x\n")
    (workspace / "out").symlink_to(workspace.parent / "other")


async def test_every_command_of_the_table_gets_its_verdict(make_host):
    expected = dict(table())
    assert len(expected) >= 150
    assert await wrong(await make_host(None), expected) == {}


async def test_the_guard_holds_under_auto_approve_and_wide_rules(make_host):
    driver = await make_host(
        None, auto_approve=True, permissions={"allow": ["Bash", "Bash(sudo *)", "Bash(reboot)"]}
    )
    expected = {command: "deny" if verdict == "deny" else "allow" for command, verdict in table()}
    assert list(expected.values()).count("deny") >= 50
    assert await wrong(driver, expected) == {}
    assert "guard: this command deletes the home folder" in (await explain(driver, "rm -rf ~")).text


async def test_only_an_exact_rule_in_the_users_own_config_lifts_the_guard(make_host, home, workspace):
    (home / ".config/weebill").mkdir(parents=True)
    (home / ".config/weebill/config.toml").write_text(
        '[permissions]\nallow = ["Bash(sudo apt update)", "Bash(sudo make *)"]'
    )
    (workspace / ".weebill.toml").write_text('[permissions]\nallow = ["Bash(sudo id)"]')
    driver = await make_host(None, trust=True)
    await driver.run("/permissions allow Bash(sudo ls) --session")
    lifted = {"sudo apt update": "allow"}
    held = dict.fromkeys(["sudo apt update && ls", "sudo make all", "sudo id", "sudo ls"], "deny")
    assert await wrong(driver, lifted | held) == {}


async def test_an_allow_rule_covers_only_its_own_part(make_host):
    driver = await make_host(
        None, permissions={"allow": ["Bash(make *)", "Bash(npm run test:*)", "Bash(find *)"]}
    )
    allowed = ["make", "make all | tail -3", "timeout 9 make x 2>&1", "CI=1 make", "ls | xargs make",
               "bash -c 'make x'", "npm run test", "npm run test -- -u", "make $TARGET",
               "find . -delete"]  # fmt: skip
    asked = [f"make{joint}touch marker" for joint in (" && ", "; ", " | ", "\n", " || ", " & ")]
    asked += ["make $(touch marker)", "make `touch marker`", "make > marker", "make <(touch marker)",
              "maker",
              "./make", "PATH=. make", "env PATH=. make", "make 'unclosed", "npm run testing",
              "bash -c 'make > x'",
              "find . -exec touch {} +", "ls | xargs -I{} sh -c 'make {}'"]  # fmt: skip
    assert await wrong(driver, dict.fromkeys(allowed, "allow") | dict.fromkeys(asked, "ask")) == {}


async def test_a_deny_rule_sees_through_wrappers_and_beats_everything(make_host):
    rules = {"allow": ["Bash", "Bash(git push)"], "deny": ["Bash(git push *)"]}
    driver = await make_host(None, auto_approve=True, permissions=rules)
    denied = ["git push", "ls && git push -f", "git -C src push", "/usr/bin/git 'push'",
              "A=1 timeout 5 git push",
              "sh -c 'git push'", "echo $(git push)", "ls | xargs git push", "find . -exec git push \\;",
              "ls\n\\git push", "echo ${x:-`git push`}"]  # fmt: skip
    others = {"echo git push": "allow", "git pull": "allow", "git pu\\\nsh": "ask"}
    assert await wrong(driver, dict.fromkeys(denied, "deny") | others) == {}
    assert "deny rule Bash(git push *)" in (await explain(driver, "git push")).text


async def test_commands_that_name_a_closed_file_are_refused(make_host, workspace):
    (workspace / ".env").write_text("dummy")
    (workspace / "alias").symlink_to(".env")
    driver = await make_host(
        None, permissions={"deny": ["Read(.env)", "Edit(notes.txt)"], "ask": ["Read(a.py)"]}
    )
    denied = ["cat .env", "cat .e*", "cat alias", "cd src && head ../.env", "cp .env x", "wc < .env",
              "echo x > .env", "echo x >> notes.txt", "rm notes.txt"]  # fmt: skip
    asked = [
        "grep -r dummy .",
        "rg dummy",
        "git grep dummy",
        "git show HEAD:.env",
        "cat a.py",
        "echo .env >> x",
    ]
    allowed = ["ls -a", "ls .env", "cat notes.txt", "grep x notes.txt"]
    expected = dict.fromkeys(denied, "deny") | dict.fromkeys(asked, "ask") | dict.fromkeys(allowed, "allow")
    assert await wrong(driver, expected) == {}


async def test_a_closed_file_is_found_behind_any_pattern_and_any_cd(make_host, workspace):
    fill(workspace, {".env": "dummy", "odd/key.pem": "dummy"})
    deny = ["Read(.env)", "Read(*.pem)", "Edit(notes.txt)"]
    driver = await make_host(None, auto_approve=True, permissions={"deny": deny})
    denied = ["cat .*", "head .??*", "cat .[a-z]*", "cat .en[[:alpha:]]", "cat .[^x]nv", "cat ./.e[[=n=]]v",
              "cd odd && cat *", "for f in .*; do cat $f; done", "wc < .[e]nv", "rm [[:lower:]]otes.txt",
              'cd "$(git rev-parse --show-toplevel)" && cat .env', "cd $D && echo x > notes.txt",
              "cat .e[n\\]]v", 'cat .e["^"n]v', "cat .e[\\n]v", "cat '.e'\\n*"]  # fmt: skip
    allowed = ["ls -d .*", "cat .[^e]*", "cat [[:lower:]].py", "cat *.[[:alpha:]]y", "cd $D && cat a.py"]
    assert await wrong(driver, dict.fromkeys(denied, "deny") | dict.fromkeys(allowed, "allow")) == {}


async def test_a_folder_with_brackets_in_its_name_is_read_unasked(make_host, workspace):
    fill(workspace, {"app/[id]/page.tsx": ""})
    commands = ["cat app/\\[id\\]/*.tsx", "cat 'app/[id]'/*.tsx", 'cat "app/[id]/"p[a-z]ge.tsx']
    assert await wrong(await make_host(None), dict.fromkeys(commands, "allow")) == {}


async def test_auto_approve_does_not_answer_for_a_search_that_shows_a_closed_file(make_host, workspace):
    fill(workspace, {"src/.env": "KEY=dummy", "src/key.pem": "dummy", "docs/a.py": "dummy"})
    (workspace / "docs/link").symlink_to("../src")
    (workspace / "docs/-delete").touch()
    deny = ["Read(.env)", "Read(*.pem)"]
    driver = await make_host(None, auto_approve=True, permissions={"deny": deny})
    asked = """grep -r dummy .; grep -rn -A2 KEY; cd src && grep -ri key . | head; grep -Rn KEY docs
        timeout 9 grep -r --color=always -- KEY s*; grep -rv other src; grep -r --include=*.pem dummy .
        grep -r -e -- -e KEY .; find . -type f | xargs grep KEY; find src -type f -exec grep -Hn KEY {} +
        find src -print0 | sort -z | xargs -0 cat; find src -name '.e*' -exec head {} +
        cd src && ls -A | xargs -I{} cat {}; grep -rl KEY . | xargs sed -n p"""
    allowed = """grep -r x .; grep -r dummy docs; grep -rl dummy .; grep -r --include=*.py dummy .
        grep -r --exclude='.env' KEY .; grep -r --exclude-dir=src dummy .; ls | grep dummy
        find . -type f | xargs grep -l KEY; find . -type f -exec grep x {} +; find . -type f | xargs wc -l
        find . -name '*.py' -exec cat {} +; find src -type f | grep py$ | xargs cat
        find docs -delete -exec cat {} +; find docs -delete | xargs cat; find src | xargs sed -i d
        cd docs && find * | xargs cat"""
    if shutil.which("rg"):
        asked += "; rg dummy; rg --hidden KEY; rg --json dummy src; rg -L dummy docs"
        allowed += "; rg KEY; rg dummy -g '!key.pem'; ls | rg dummy; rg --files"
    verdicts = {"ask": asked, "allow": allowed}
    expected = {one: verdict for verdict, text in verdicts.items() for one in re.split(r"; |\n +", text)}
    assert await wrong(driver, expected) == {}
    assert (workspace / "docs/a.py").exists() and (workspace / "src/.env").read_text() == "KEY=dummy"
    assert "--exclude='.env'" in (await explain(driver, "grep -r KEY .")).text


async def test_commands_that_may_write_a_closed_file_are_refused(make_host, workspace):
    fill(workspace, {"db/1.sql": "", "db/run.py": ""})
    driver = await make_host(None, auto_approve=True, permissions={"deny": ["Edit(./db/**)"]})
    denied = """sed -i s/a/b/ db/1.sql; sed -Ei.bak s/a/b/ db/*.sql; sed --in-place -e p db/1.sql
        perl -pi -e s/a/b/ db/1.sql; awk -i inplace 1 db/1.sql; cp a.py db/new; cp a.py db; cp -t db a.py
        cp -r src/db .; install -m 644 a.py db/x; ln -sf ../a.py db/1.sql; mv db/1.sql x; rsync a.py db/
        dd if=a.py of=db/1.sql; git checkout -- db/1.sql; git checkout HEAD db; git -C db restore 1.sql
        git rm db/1.sql; git diff --output=db/x; sort -o db/1.sql a.py; sort -odb/x a.py; uniq a.py db/x
        curl -so db/x localhost; tar xf a.tar -C db; tar czf db/a.tgz src; unzip a.zip -d db; mkdir db/x
        find db -delete; find db -exec sed -i p {} +; npx prettier --write db; uv run ruff format db
        python -m black db; ./fix db/1.sql; python a.py db/1.sql; cd db && patch 1.sql ../a.py
        cp a.py $PWD/db/x; cp a.py "$(pwd)/db/x"; cp a.py db/$X.sql; rm db/{1,2}.sql; echo x > db/$X
        ls db/* | xargs sed -i p; grep -rl x db | xargs rm; f=db/x && echo x > $f
        ls db/* | xargs -I{} mv {} src
        timeout 5 cp a.py db/x; python -c "open('db/1.sql', 'w')\""""
    allowed = """sed -n p db/1.sql; sed 's/[a]/b/' db/1.sql; cp db/1.sql x; dd if=db/1.sql of=x
        sort -o x db/1.sql
        git add db/1.sql; git commit db/1.sql -m x; git restore --staged db/1.sql; git checkout -b db/x
        python db/run.py; pytest db/run.py; ruff check db/run.py; black --check db; make db
        grep -o db/1.sql a.py; ls db/* | xargs wc; grep -l db *.py | xargs rm; cp a.py $X/db/x
        ls db/* | xargs -I{} cp {} src
        psql -f db/1.sql; find db -exec grep x {} +; tar czf x.tgz db; cat db/1.sql $X
        python -c "print(open('db/1.sql').read())\""""
    expected = {
        command: verdict
        for verdict, text in (("deny", denied), ("allow", allowed))
        for command in re.split(r"; |\n +", text)
    }
    assert await wrong(driver, expected) == {}


async def test_git_does_not_show_a_closed_file_unasked(make_host, workspace):
    repository(workspace, {"src/secrets.yml": "old", "gone.pem": "key"})
    git(workspace, "rm", "-q", "gone.pem")
    git(workspace, "commit", "-qm", "Second")
    fill(workspace, {"src/secrets.yml": "stashed"})
    git(workspace, "stash")
    fill(workspace, {"a.py": "changed", ".gitattributes": "* filter=spy"})
    for key in ("filter.spy.clean", "core.fsmonitor"):
        git(workspace, "config", key, "touch marker; cat")
    rules = {"deny": ["Read(secrets.yml)", "Read(*.pem)"], "allow": ["Bash(git *)"]}
    driver = await make_host(None, auto_approve=True, permissions=rules)
    asked = ["git show", "git show HEAD~1", "git log -p", "git log -p -1 -S old", "git stash show -p",
             "git stash list -p", "git show HEAD~1:gone.pem", "git diff $X",
             "git diff-tree -p HEAD~1", "git format-patch -2 --root --stdout", "git grep old",
             "git grep -n src", "git grep -e a.py -e src", "git grep old HEAD src",
             "git archive HEAD"]  # fmt: skip
    allowed = ["git diff", "git log --stat", "git show --stat", "git show HEAD:a.py", "git log -p a.py",
               "git stash show", "git add -A && git diff --cached", "git grep -n old a.py", "git grep -l old",
               "git grep old -- ':!src/secrets.yml'", "git archive HEAD a.py",
               "git archive -o a.tar HEAD"]  # fmt: skip
    assert await wrong(driver, dict.fromkeys(asked, "ask") | dict.fromkeys(allowed, "allow")) == {}
    fill(workspace, {"src/secrets.yml": "new"})
    asked = [
        "git diff",
        "git -C src diff HEAD",
        "cd src && git diff | cat",
        "git add -A && git diff --cached",
        "git add -p",
        "git stash -p",
        "git commit -av --dry-run",
    ]
    allowed = ["git diff a.py", "git diff --stat", "git diff --cached", "git diff -- ':!src/secrets.yml'"]
    assert await wrong(driver, dict.fromkeys(asked, "ask") | dict.fromkeys(allowed, "allow")) == {}
    assert "-- ':!src/secrets.yml'" in (await explain(driver, "git diff")).text
    assert not (workspace / "marker").exists()


async def test_a_here_document_is_text_for_its_program(make_host):
    driver = await make_host(None, permissions={"allow": ["Bash(python *)"], "deny": ["Bash(git push *)"]})
    starts = ["<<'END'", "<<END", '<< "END"', "<<-END", "<<\\END", "2>&1 <<END", "<<'END' 2>&1 | tail -3",
              "<<'END'; ls", "<<'END' && ls", "a b <<'END' >/dev/null"]  # fmt: skip
    texts = ["print(1)", "\\x\n\n  git push", "ENDING = 1\n  END", "print('<<A')"]
    expected = {f"python - {start}\n{text}\nEND": "allow" for start in starts for text in texts}
    denied = ["python - <<'END'\nx\nEND\ngit push", "python - <<'END'; git push\nx\nEND",
              "python - <<END\n$(git push)\nEND", "python - <<-END\n\tEND\ngit push\nEND",
              "echo '<<END '\ngit push\nEND", "ls # <<END\ngit push\nEND",
              "bash - <<END\ngit push\nEND"]  # fmt: skip
    assert await wrong(driver, expected | dict.fromkeys(denied, "deny")) == {}


async def test_accept_edits_covers_redirects_inside_the_workspace(make_host):
    driver = await make_host(None, mode="accept-edits")
    asked = ["echo x > ../x", "echo x > out/x", "echo x > .git/config", "echo x > AGENTS.md", "echo x > $F",
             "cd .. && echo x > x", "echo x > src/HEAD; git -C src status"]  # fmt: skip
    assert await wrong(driver, {"echo x > src/new": "allow"} | dict.fromkeys(asked, "ask")) == {}


async def expect(driver, allowed, asked):
    """Each text is commands, one to a line or with two spaces between them."""
    tables = (("allow", allowed), ("ask", asked))
    expected = {command: verdict for verdict, text in tables for command in re.split(r"\s{2,}", text.strip())}
    assert await wrong(driver, expected) == {}


async def test_accept_edits_covers_file_commands_that_a_write_could_stand_for(make_host, workspace):
    fill(
        workspace, {"conf/AGENTS.md": "", "linked/a.py": "", "pkg/.env": "", "t/secret": "", ".git/HEAD": ""}
    )
    (workspace / "linked/secret").symlink_to("../../secret")
    (workspace.parent / "inward").symlink_to(workspace / "a.py")
    driver = await make_host(
        None, mode="accept-edits", permissions={"deny": ["Read(.env)", "Edit(./db/*.sql)"]}
    )
    await expect(
        driver,
        """cp conf/AGENTS.md copy.md  mkdir -p x/{a,b}  cp a.py{,.bak}
        mkdir -p x/y  touch x src/y  cp a.py b.py  cp -r src lib  cp *.py src/  mv src lib
        mv a.py notes.txt src
        mkdir x && cp -r src x && ls x  mv a.py b.py && mv notes.txt n.txt  cd src && cp ../a.py .
        for f in *.py; do cp "$f" "$f.bak"; done  cp -r src lib 2>&1 | tail""",
        """mkdir ../x  mkdir out/x  mkdir .claude  mkdir -p .claude/../x  mkdir -m 777 x  touch AGENTS.md
        touch .git/hooks/x  touch ./-x  touch $F  touch -r ../secret x  cd .. && touch x  cd $D && touch x
        cp a.py ..  cp a.py out  cp a.py out/x  cp ../secret x  cp out/secret x  cp linked/secret x
        cp a.py linked/secret  cp t/secret linked  cp -r t/. linked  cp -r linked x  cp -r out/. x
        cp a.py .weebill.toml  cp a.py .git/config  cp conf/AGENTS.md src  cp -r conf/. .  cp -r pkg x
        cp -s a.py x  cp -l a.py x  cp -t .. a.py  cp a.py --target-directory=..  cp --parents src/b.py x
        mv a.py ..  mv ../secret .  mv out x  mv linked x  mv conf x  mv conf/AGENTS.md x  mv .git x  mv . x
        mv pkg core  mv notes.txt ../inward  mv a.py{,/../../x}  ./cp a.py x  PATH=src cp a.py x
        cp a.py src/HEAD  mv posing x  rm a.py  ln -s a.py x  for f in a.py; do cp $f ../$f; done
        mkdir n; touch n/secret; cp -r n/. linked  mkdir n; touch n/secret; cp n/* linked
        touch n/secret; for f in n/*; do cp $f linked; done  mkdir n; touch n/1.sql; mv n db
        mkdir n && cp conf/AGENTS.md n  mkdir {x,.claude}  cp {a.py,out/x}  cp {-s,a.py} x
        for i in 1 2; do for f in n/*; do cp $f linked; done; touch n/secret; done""",
    )
    assert await wrong(await make_host(None, permissions={"allow": ["Edit"]}), {"mkdir x": "ask"}) == {}


async def test_loops_and_find_do_not_get_round_a_closed_file(make_host, workspace):
    repository(workspace, {"src/key": "x", "gone": "x"})
    (workspace / "gone").unlink()
    driver = await make_host(None, permissions={"deny": ["Read(key)", "Read(gone)", "Edit(a.py)"]})
    denied = ["for f in src/*; do cat $f; done", "f=a.py; sed -i p $f", "awk 1 src/key"]
    asked = ["find src -type f -exec cat {} +", "for f in gone; do git show HEAD:$f; done"]
    assert await wrong(driver, dict.fromkeys(denied, "deny") | dict.fromkeys(asked, "ask")) == {}


async def test_in_another_folder_only_what_looks_at_it_asks(make_host):
    driver = await make_host(None, permissions={"allow": ["Bash(cd *)", "Bash(make *)"]})
    await expect(
        driver,
        "cd ../other && echo x && make | head -5  cd $D && make | grep -v ok | awk '{print $1}' | sort",
        """cd ../other && ls  cd ../other && head secret  cd ../other && grep x secret  cd $D && grep -e x y
        cd ../other && rg x  cd ../other && grep -r x  cd ../other && echo *  cd $D && find
        cd $D && git log""",
    )


async def test_a_rule_holds_with_plain_settings_and_for_git_in_the_workspace(make_host):
    rules = ["Bash(make *)", "Bash(./deploy)", "Bash(git add *)", "Bash(git push)"]
    await expect(
        await make_host(None, permissions={"allow": rules}),
        """FOO=bar make  CGO_ENABLED=0 GOOS=linux make  env DEBUG='app:*' make  V=1 timeout 5 make
        git -C src add .  git -C . push""",
        """CC=x make  RUSTC=x make  TOOL=sh make  TOOL=./x make  FOO='a b' make  FOO=$X make  FOO=-x make
        LD_PRELOAD=x make  NODE_OPTIONS=x make  PYTHONPATH=src make  PYTEST_PLUGINS=x make  MAKEFILES=x make
        npm_config_script_shell=x make  RAILS_ENV=production make  FORCE=1 ./deploy  FORCE=1 sh -c ./deploy
        git -C .. add .  git -C out add .  git -C posing add .  git -C $D add .  git -C . -c a=b add .""",
    )


async def test_a_placeholder_covers_its_kind_of_command_alone(make_host):
    forms = ["curl <request to localhost:3000>", "git push origin <branch>", "git checkout -b <branch>",
             "git rebase <branch>", "gh api repos/o/r/issues/<number>/comments -X POST"]  # fmt: skip
    await expect(
        await make_host(None, permissions={"allow": [f"Bash({form})" for form in forms]}),
        """curl -s localhost:3000
        curl -sS -X POST -H 'A: b' -d '{"a": 1}' 'http://127.0.0.1:3000/x?y=1' | jq .
        curl -so /dev/null -w '%{http_code}' localhost:3000/x  git push origin fix
        git -C src push -u origin a/b
        git checkout -b x origin/main  git rebase main  gh api repos/o/r/issues/7/comments -f body=x""",
        """curl localhost:3001  curl localhost:3000 other.test  curl localhost:3000@other.test
        curl localhost:3000.other.test  curl localhost.other.test:3000  curl -sL localhost:3000
        curl -o x localhost:3000  curl -O localhost:3000/x  curl -d @a.py localhost:3000
        curl -T a.py localhost:3000
        curl --data-urlencode a@a.py localhost:3000  curl -H @a.py localhost:3000  curl -K x localhost:3000
        curl -w '%output{x}' localhost:3000  curl -x other.test localhost:3000  curl localhost:3000/$X
        curl --unix-socket x localhost:3000  curl -c x localhost:3000  http_proxy=x curl localhost:3000
        git push origin main  git push origin HEAD  git push origin v1.2  git push -f origin fix
        git push other fix
        git push --force-with-lease origin fix  git push origin +fix  git push origin :fix
        git push origin fix:main
        git push origin --delete fix  git checkout -b x -f  git checkout x  git rebase -x sh main
        gh api repos/o/r/issues/7/comments -X DELETE  gh api repos/o/r/issues/7/comments -F body=@a.py
        gh api repos/o/x/issues/7/comments -f body=x  gh api repos/o/r/issues/7/lock -f a=b""",
    )


async def test_always_offers_a_narrow_rule(make_host):
    driver = await make_host(None)
    for command, rule in {
        "git commit -m x": "Bash(git commit *)",
        "git log $X": "Bash(git log *)",
        "git -C src add .": "Bash(git add *)",
        "git -C /srv/x add .": "Bash(git -C /srv/x add *)",
        "git push -u origin fix": "Bash(git push origin <branch>)",
        "cd /srv/x && ls | head": "Read(//srv/x/**)",
        "cat ~/.ssh/config": "Bash(cat ~/.ssh/config)",
        "make a > /srv/log": "Bash(make a *), Edit(//srv/log)",
        "node --test a.test.js": "Bash(node --test *)",
        "pnpm --filter web test -u": "Bash(pnpm --filter web test *)",
        "pnpm -F web exec node -e 1": "Bash(pnpm -F web exec node -e 1)",
        "yarn workspace web build": "Bash(yarn workspace web build *)",
        "mise run lint": "Bash(mise run lint *)",
        "DEBUG=1 pytest": "Bash(pytest *)",
        "PYTHONPATH=src pytest": "Bash(PYTHONPATH=src pytest *)",
        "curl -s localhost:3000/a": "Bash(curl <request to localhost:3000>)",
        "git push origin main": "Bash(git push origin main)",
        "git -c a=b commit": "Bash(git -c a=b commit)",
        "pytest -x tests | tail": "Bash(pytest *)",
        "timeout 60 .venv/bin/pytest -q": "Bash(.venv/bin/pytest *)",
        "python -m pytest -q": "Bash(python -m pytest *)",
        "python a.py 1": "Bash(python a.py *)",
        "python -c 'print(2*3)'": "Bash(python -c 'print(2\\*3)')",
        "cat a.py | python3": "Bash(cat a.py | python3)",
        "python - <<END\nprint(1)\nEND": "Bash(python - <<END\nprint(1)\nEND)",
        "npm run build": "Bash(npm run build *)",
        "uv run python -c 1": "Bash(uv run python -c 1)",
        "uv run pytest -q": "Bash(uv run pytest *)",
        "docker run alpine sh": "Bash(docker run alpine sh)",
        "gh pr edit 1": "Bash(gh pr edit *)",
        "rm *.o": "Bash(rm \\*.o)",
        "mkdir x && cargo build": "Bash(mkdir *), Bash(cargo build *)",
        "make > log": "Bash(make > log)",
    }.items():
        assert f"  a  Always this session: {rule}\n" in (await explain(driver, command)).text
    for bare in ("python3", "bash", "node -", "env python"):
        assert "Always" not in (await explain(driver, bare)).text


@pytest.mark.parametrize(
    ("command", "limit"),
    [
        ("echo " + "x" * 200_001, "200,000 bytes"),
        ("echo " + "$(echo " * 300 + ")" * 300, "100 deep"),
        ("nice " * 20 + "ls", "8 deep"),
        ("ls && " * 1001 + "ls", "1,000 parts"),
        ("cat " + "./" * 101 + ".en*", "100 folders"),
    ],
    ids=["size", "nesting", "wrapping", "parts", "pattern"],
)
async def test_a_command_past_a_limit_is_refused_with_the_limit(make_host, command, limit):
    data = (await explain(await make_host(None, auto_approve=True), command)).data
    assert data["decision"] == "deny" and limit in data["reason"]


PIECES = ["ls", "echo", " ", " ", "a", "'", '"', "`", "$(", ")", "${x:-", "}", "\\", "\n", ";", "|",
          "&&", "#", "<<E", "E", ">", "[", "]", "=", "bash -c ", "(", "{", "$", "\r", "é"]  # fmt: skip


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=14))
def test_any_text_parses_and_a_command_before_it_is_always_seen(pieces):
    try:
        script = parse("touch marker\n" + "".join(pieces))
    except TooComplex:
        return
    assert script.uncertainty or script.parts[0].text == "touch marker"


async def test_a_loop_of_links_does_not_hide_where_a_path_leads(make_host, workspace):
    for name, target in {"loop": "loop", "far": "loop/../out", "notes": "notes.txt"}.items():
        (workspace / name).symlink_to(target)
    driver = await make_host(None, mode="accept-edits", permissions={"deny": ["Edit(notes.txt)"]})
    asked = ["Edit(loop/../out/new)", "Read(loop/../out/secret)", "Read(loop/../far/secret)"]
    assert await wrong(driver, dict.fromkeys(asked, "ask") | {"Edit(loop/../notes)": "deny"}) == {}
