import errno

import pytest

from sheltie import InputError
from sheltie.atomic import atomic_path, write_text
from sheltie.formats.files import read_text


def test_byte_order_mark_and_line_ends_are_removed(tmp_path):
    (tmp_path / "a").write_bytes("\ufeffé\r\nb\rc\n".encode())
    assert read_text(tmp_path / "a") == "é\nb\nc\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "cannot read"), ("é".encode("utf-16"), "UTF-8"), (b"x" * 101, "larger than")],
)
def test_read_errors_name_the_file(tmp_path, content, message):
    if content:
        (tmp_path / "card.txt").write_bytes(content)
    with pytest.raises(InputError, match=f"card.txt: .*{message}"):
        read_text(tmp_path / "card.txt", max_size=100)


@pytest.mark.parametrize(
    ("failure", "seen"),
    [
        (OSError(errno.ENOSPC, "No space left"), InputError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, failure, seen):
    path = tmp_path / "limits.csv"
    write_text(path, "old")
    with pytest.raises(seen), atomic_path(path) as scratch:
        assert scratch.suffix == ".csv"
        scratch.write_text("half")
        raise failure
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_writing_follows_a_link(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "target")
    write_text(tmp_path / "link", "μ")
    assert (tmp_path / "link").is_symlink()
    assert read_text(tmp_path / "target") == "μ"


@pytest.mark.parametrize("name", ["missing/out.json", "."])
def test_impossible_targets_are_refused_before_any_work(tmp_path, name):
    with pytest.raises(InputError, match="cannot write"), atomic_path(tmp_path / name):
        pytest.fail("the block ran")
