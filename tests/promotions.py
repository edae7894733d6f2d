"""Promotions that are killed or raced, for a serving folder of any kind."""

import functools
import itertools
import multiprocessing
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

from components.io import deletion, model_folder, storage
from components.pusher.push import push
from components.registry import staged
from components.registry.decisions import promote, reject, roll_back
from components.registry.folder import ServingFolder
from tests.blessings import make_believe
from trainer.common.errors import InputError, WganError

RIVALS = ("push", "rollback", "promotion", "the same promotion", "rejection")


def served_name(serving):
    model = serving.version_path(serving.served())
    assert model_folder.is_as_pushed(model)
    return storage.read(f"{model}/saved_model.pb").decode()


def offer(serving, home, name, approval=True, keep=5):
    return push(make_believe(home / name, serving.served()), serving, keep, approval)


def _change_and_die(serving, change, steps):
    """Before that many changes to a file or an object."""
    left = itertools.count(steps, -1)

    def step():
        if next(left) == 0:
            os.kill(os.getpid(), signal.SIGKILL)

    def audit(event, details):
        changes = event in ("os.mkdir", "os.rename", "os.remove", "os.rmdir")
        if changes or (event == "open" and details[2] & os.O_CREAT):
            step()

    def counted(function):
        return lambda path, *more: (".leases" in path or step(), function(path, *more))[1]

    if storage.is_remote(serving.path):
        storage.write, storage.copy = counted(storage.write), counted(storage.copy)
        remove = counted(lambda path, file: remove_all(deletion.Proof((file,))))
        remove_all = deletion.remove
        deletion.remove = lambda proof: [remove(file.path, file) for file in proof.files]
    else:
        sys.addaudithook(audit)  # Python reports each file operation before it happens
    change()


def killed_after(steps, serving, change):
    """The exit code of a fork that makes the change."""
    fork = multiprocessing.get_context("fork")
    (child := fork.Process(target=_change_and_die, args=(serving, change, steps))).start()
    child.join()
    return child.exitcode


def kill_at_each_step(root, home):
    (report := home / "report.html").write_text("report")
    found = []
    for steps in itertools.count():
        serving = ServingFolder(f"{root}/{steps}")
        offer(serving, home, "a", approval=False)
        offer(serving, home, "b", keep=1)
        storage.copy(str(report), staged.waiting(serving)[0].report)
        code = killed_after(steps, serving, functools.partial(promote, serving, "b"))
        found.append(served_name(serving))
        assert [one.run_id for one in staged.waiting(serving)] == ["b"] * (found[-1] == "a")
        if not storage.is_remote(root):  # TensorFlow Serving takes the highest
            assert serving.numbers()[-1] == serving.served()
        try:
            promote(serving, "b")
            assert found[-1] == "a"
        except InputError as refusal:
            assert (found[-1], "already promoted" in str(refusal)) == ("b", True)
        assert served_name(serving) == "b"
        assert [one.identity for one in serving.pushed()].count("b") == 1
        assert storage.names_under(serving.staged_path) == []
        assert not [name for name in serving.names() if name.startswith(".staging")]
        assert serving.concerns() == []
        if code == 0:
            break
        assert code == -signal.SIGKILL
    assert found == sorted(found)
    assert min(found.count("a"), found.count("b")) > 5


def race(folder, home, rival, promotion_starts):
    serving = ServingFolder(folder)
    for name in "ab":
        offer(serving, home, name, approval=False)
    offer(serving, home, "c")
    if rival == "promotion":
        offer(serving, home, "d")
    pushed = make_believe(home / "e", 2)
    other, wins = {
        "push": (lambda: push(pushed, serving, 5, approval=False), "e"),
        "rollback": (lambda: roll_back(serving, 1), "a"),
        "promotion": (lambda: promote(serving, "d"), "d"),
        "the same promotion": (lambda: promote(serving, "c"), "c"),
        "rejection": (lambda: reject(serving, "c", "no"), "b"),
    }[rival]
    calls = [lambda: promote(serving, "c"), other]
    order = 1 if promotion_starts else -1
    with ThreadPoolExecutor() as pool:
        ours, theirs = [pool.submit(call) for call in calls[::order]][::order]
    errors = [one.exception() for one in (ours, theirs) if one.exception()]
    assert all(isinstance(error, WganError) for error in errors), errors
    if rival == "rollback":  # it goes through either way, and withdraws a promoted model
        assert (theirs.exception(), served_name(serving)) == (None, "a")
        assert ("c" in serving.withdrawn()) == (not ours.exception())
    else:
        assert len(errors) == 1
        assert served_name(serving) == (wins if ours.exception() else "c")
    assert serving.numbers() == serving.versions()
