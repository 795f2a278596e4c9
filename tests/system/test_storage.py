from io import BytesIO

import pytest

from weebill.system.storage import remove_tree, write_atomic


@pytest.mark.parametrize("exists", [True, False])
def test_a_save_during_a_write_is_kept(workspace, exists):
    file = workspace / "f"
    if exists:
        file.write_text("old")

    class SavedMeanwhile(BytesIO):
        def read(self, size):
            file.write_text("the user's")
            return super().read(size)

    with pytest.raises(OSError, match="changed just now"):
        write_atomic(file, SavedMeanwhile(b"the agent's"), keep_newer=True)
    assert file.read_text() == "the user's" and list(workspace.iterdir()) == [file]


def test_removing_a_link_to_a_folder_changes_nothing_in_it(tmp_path):
    (inner := tmp_path / "theirs/inner").mkdir(parents=True)
    before = inner.stat().st_mode
    (link := tmp_path / "link").symlink_to(inner.parent)
    remove_tree(link)
    assert inner.stat().st_mode == before
