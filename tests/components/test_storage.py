import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from components.io import storage

pytestmark = pytest.mark.fast


def test_only_a_file_has_a_stat(tmp_path):
    (tmp_path / "file").write_bytes(b"abc")
    (tmp_path / "dangling").symlink_to(tmp_path / "absent")
    assert storage.stat(str(tmp_path / "file")).size == 3
    for name in ("", "absent", "dangling", "file/below", "nul\0"):
        assert storage.stat(f"{tmp_path}/{name}") is None


def test_a_listing_survives_files_that_vanish_meanwhile(tmp_path):
    (tmp_path / "stays").touch()
    stop = threading.Event()

    def come_and_go(name):
        rounds = 0
        while not stop.is_set():
            rounds += 1
            (tmp_path / name).touch()
            (tmp_path / name).unlink()
        return rounds

    with ThreadPoolExecutor(3) as pool:
        writers = [pool.submit(come_and_go, name) for name in "abc"]
        try:
            for _ in range(3000):
                assert "stays" in storage.names_under(str(tmp_path))
        finally:
            stop.set()
    assert min(writer.result() for writer in writers) > 0
