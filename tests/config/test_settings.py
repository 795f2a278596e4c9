import os
import shutil
import stat
from pathlib import Path
from typing import Literal

import pytest

from weebill.config.layers import Layer
from weebill.config.settings import Section, Settings
from weebill.core.errors import ConfigError


class Sample(Section):
    colour: Literal["red", "green", "blue", "grey"] = "grey"
    size: int = 1
    loud: bool = False
    run: str = ""
    names: list[str] = []

    @staticmethod
    def needs_trust(key, value):
        return key == "run" or value == "root"


@pytest.fixture
def user_file(home):
    (home / ".config/weebill").mkdir(parents=True)
    return home / ".config/weebill/config.toml"


def test_flags_beat_environment_beats_workspace_beats_user(workspace, env, user_file):
    user_file.write_text('colour = "red"\nsize = 2\nloud = true\nnames = ["a"]')
    (workspace / ".weebill.toml").write_text('colour = "green"\nsize = 3\nnames = ["b"]')
    assert Settings(workspace, env).read(Sample) == Sample(
        colour="green", size=3, loud=True, names=["b", "a"]
    )
    env |= {"WEEBILL_SIZE": "4", "WEEBILL_COLOUR": "blue", "WEEBILL_LOUD": "off"}
    read = Settings(workspace, env, Layer("flags", "flags", {"size": "5"})).read(Sample)
    assert (read.colour, read.size, read.loud) == ("blue", 5, False)


def test_config_replaces_both_files(workspace, env, user_file, tmp_path):
    user_file.write_text("loud = true")
    (workspace / ".weebill.toml").write_text("size = 3")
    (tmp_path / "other.toml").write_text('colour = "red"')
    assert Settings(workspace, env, config=tmp_path / "other.toml").read(Sample) == Sample(colour="red")


def test_folders_follow_xdg_and_weebill_home(workspace, env, tmp_path):
    env |= {"XDG_CONFIG_HOME": str(tmp_path / "c"), "XDG_DATA_HOME": str(tmp_path / "d")}
    paths = Settings(workspace, env).paths
    assert (paths.config, paths.data) == (tmp_path / "c/weebill", tmp_path / "d/weebill")
    paths = Settings(workspace, env | {"WEEBILL_HOME": str(tmp_path / "one")}).paths
    assert paths.config == paths.data == tmp_path / "one"


def test_a_file_as_windows_saves_it(workspace, env, user_file):
    user_file.write_bytes('\ufeff\r\n# größe\r\nColour = "Red"\r\n\r\nsize = "2"\r\nnames = "é"\r\n'.encode())
    settings = Settings(workspace, env)
    assert settings.read(Sample) == Sample(colour="red", size=2, names=["é"])
    assert settings.warnings() == []


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"size = ", "not valid TOML"),
        (b"size = " + b"[" * 5000, "not valid TOML"),
        ("size = 2".encode("utf-16"), "Save it as UTF-8"),
        (b"#" * 1_000_001, "over the limit"),
        (b'size = "big"', "size: Expected `int`, got 'big'"),
        (b'colour = "pink"', "colour: 'pink' is not one of red, green, blue, grey"),
    ],
    ids=["broken", "nested", "utf-16", "huge", "type", "choice"],
)
def test_a_bad_file_is_named_with_the_cause(workspace, env, user_file, content, words):
    user_file.write_bytes(content)
    with pytest.raises(ConfigError, match=words) as error:
        Settings(workspace, env).read(Sample)
    assert str(user_file) in str(error.value)


def test_a_bad_variable_is_named(workspace, env):
    with pytest.raises(ConfigError, match="WEEBILL_SIZE"):
        Settings(workspace, env | {"WEEBILL_SIZE": "big"}).read(Sample)


def test_an_unknown_key_suggests_the_nearest(workspace, env, user_file):
    user_file.write_text('color = "red"\n[table]\nsize = 2')
    settings = Settings(workspace, env)
    settings.read(Sample)
    assert settings.warnings() == [
        f"{user_file}: unknown key `color`. Did you mean `colour`?",
        f"{user_file}: unknown key `table.size`. Did you mean `size`?",
    ]


def test_every_unknown_key_is_named_and_the_first_get_a_suggestion(workspace, env, user_file):
    user_file.write_text("".join(f"colour{number} = 1\n" for number in range(150)))
    settings = Settings(workspace, env)
    settings.read(Sample)
    assert ["Did you mean" in line for line in settings.warnings()] == [True] * 100 + [False] * 50


def test_saving_keeps_comments_and_a_link(workspace, env, user_file, tmp_path):
    real = tmp_path / "dotfiles.toml"
    real.write_text('# mine\nsize = 2 # two\n\n[table]\nnames = [\n  "a", # first\n]\n')
    user_file.symlink_to(real)
    settings = Settings(workspace, env)
    settings.save("table.names", lambda old: [*old, "b"])
    settings.save("colour", lambda old: "red")
    assert user_file.is_symlink() and all(c in real.read_text() for c in ("# mine", "# two", "# first"))
    for reader in (settings, Settings(workspace, env)):
        assert (reader.read(Sample).colour, reader.read(Sample, "table").names) == ("red", ["a", "b"])


def test_a_new_user_file_is_private_and_a_broken_one_is_never_reset(workspace, env, user_file):
    settings = Settings(workspace, env)
    settings.save("size", lambda old: 2)
    assert stat.S_IMODE(os.stat(user_file).st_mode) == 0o600
    user_file.write_text("size = = 3")
    with pytest.raises(ConfigError, match="left as it is"):
        settings.save("size", lambda old: 4)
    assert user_file.read_text() == "size = = 3"


def test_a_workspace_s_risky_values_wait_for_trust_and_ask_again_when_changed(workspace, env):
    file = workspace / ".weebill.toml"
    file.write_text('run = "make"\nsize = 2\nnames = ["guest", "root"]')
    settings = Settings(workspace, env)
    assert settings.read(Sample) == Sample(size=2, names=["guest"])
    assert [claim.summary for claim in settings.trust.pending] == ['run = "make"', 'names = "root"']
    assert Settings(workspace, env, trust=True).read(Sample).run == "make"
    assert Settings(workspace, env).read(Sample).run == ""

    settings.trust.accept(settings.trust.pending)
    assert Settings(workspace, env).read(Sample) == Sample(run="make", size=2, names=["guest", "root"])
    file.write_text('run = "make evil"')
    assert Settings(workspace, env).read(Sample).run == ""


def test_the_product_s_own_save_trusts_only_what_it_added(workspace, env):
    (workspace / ".weebill.toml").write_text('run = "make"')
    Settings(workspace, env).save("names", lambda old: ["root"], workspace=True)
    assert Settings(workspace, env).read(Sample) == Sample(names=["root"])


def test_a_relative_xdg_folder_is_ignored(workspace, env, home):
    paths = Settings(workspace, env | {"XDG_CONFIG_HOME": "here", "XDG_DATA_HOME": "here"}).paths
    assert (paths.config, paths.data) == (home / ".config/weebill", home / ".local/share/weebill")


async def test_the_kept_sample_of_a_config_file_opens_whole(make_host, home, server):
    (home / ".config/weebill").mkdir(parents=True)
    shutil.copy(Path(__file__).parents[1] / "samples/config-v1.toml", home / ".config/weebill/config.toml")
    driver = await make_host()
    server.script("Hello.")
    await driver.run("Hello.")
    assert driver.notices == [] and server.requests[0].body["output_config"]["effort"] == "high"
    assert "Read(.env)" in driver.agent.policy.deny
