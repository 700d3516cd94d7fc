"""The scratch folders, whose home has a name that another user can guess."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from mutationlab.errors import MutationLabError
from mutationlab.system.files import scratch_folder, scratch_home

pytestmark = pytest.mark.skipif(os.name == "nt", reason="each user has a temporary folder there")


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return scratch_home()


def test_many_users_at_once_lose_nothing_and_leave_nothing(home):
    def use(_):
        with scratch_folder() as folder:
            (folder / "file").write_text("x")
            return (folder / "file").read_text()

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(use, range(300))) == {"x"}
    assert not home.exists()


@pytest.mark.parametrize("kind", ["link", "file", "open to all", "foreign"])
def test_a_home_that_somebody_else_made_is_left_alone(home, kind, monkeypatch):
    theirs = home.with_name("theirs") if kind in ("link", "file") else home
    (theirs / "tmpkept").mkdir(parents=True)
    if kind == "link":
        home.symlink_to(theirs)
    elif kind == "file":
        home.touch()
    elif kind == "open to all":
        home.chmod(0o777)
    else:
        other = os.getuid() + 1
        monkeypatch.setattr(os, "getuid", lambda: other)
        theirs = home.rename(scratch_home())
    with pytest.raises(MutationLabError, match="set TMPDIR"), scratch_folder():
        pass
    assert os.listdir(theirs) == ["tmpkept"]
