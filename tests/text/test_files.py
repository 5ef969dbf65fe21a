import stat

import pytest

from sea.errors import ConflictError, StorageError
from sea.text.files import locked, write_atomically


def test_a_write_goes_through_a_link_and_keeps_the_mode(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_bytes(b"old")
    real.chmod(0o640)
    link.symlink_to(real)

    write_atomically(link, b"new")

    assert link.is_symlink()
    assert (real.read_bytes(), stat.S_IMODE(real.stat().st_mode)) == (b"new", 0o640)


def test_a_file_that_changed_meanwhile_is_left_alone(tmp_path):
    path = tmp_path / "folder/file"
    write_atomically(path, b"theirs")

    with pytest.raises(ConflictError):
        write_atomically(path, b"mine", expected=b"what I read")

    assert [each.read_bytes() for each in path.parent.iterdir()] == [b"theirs"]


def test_a_failed_write_names_the_file(tmp_path):
    (tmp_path / "file").touch()

    with pytest.raises(StorageError, match="file/below"):
        write_atomically(tmp_path / "file/below", b"")


def test_waiting_for_a_lock_ends_in_an_error(tmp_path):
    path = tmp_path / "a.lock"

    with locked(path), pytest.raises(ConflictError, match=r"a\.lock"), locked(path, timeout_s=0.05):
        pass
