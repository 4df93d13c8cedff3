"""Stores and outputs under the limits and rules of other systems, and after a kill."""

import errno
import fcntl
import gc
import os
import pickle
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from transformers import AutoModelForSequenceClassification

import episodic
from episodic import DataError, Episodes, EpisodicError
from tests.helpers import load, rows, stream, tokenizer, write_jsonl

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and fork")

SHAPE = {"ways": 2, "shots": 1, "queries": 1}
PRUNE_ALL = "cache", "--unused-for", 0, "--cache-dir"


def texts(corpus):
    return sorted(corpus.texts(corpus.sample_ids()))


def stores_in(cache):
    return sorted(index.parent for index in cache.glob("*/*/index.json"))


def hidden_in(folder):
    return sorted(folder.rglob(".*"))


@contextmanager
def child(work):
    """Run `work` in a forked process, which is killed on leaving if it still runs."""
    if not (process := os.fork()):
        try:
            work()
        except BaseException:
            sys.excepthook(*sys.exc_info())
            os._exit(1)
        os._exit(0)
    try:
        yield process
    finally:
        with suppress(ChildProcessError):
            if os.waitpid(process, os.WNOHANG) == (0, 0):
                os.kill(process, signal.SIGKILL)
                os.waitpid(process, 0)


def succeeds(process):
    return os.waitpid(process, 0)[1] == 0


def stop():
    os.kill(os.getpid(), signal.SIGSTOP)


def has_stopped(process):
    return os.WIFSTOPPED(os.waitpid(process, os.WUNTRACED)[1])


def stop_before_rename(number):
    """Make this process stop where it would rename something for the `number`th time."""
    calls = iter(range(1, 10**6))

    def stopping(rename):
        def call(*arguments, **options):
            if next(calls) == number:
                stop()
            return rename(*arguments, **options)

        return call

    os.rename, os.replace = stopping(os.rename), stopping(os.replace)


@contextmanager
def spare_descriptors(count):
    gc.collect()
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    taken = []
    with suppress(OSError):
        while True:
            taken.append(os.open(os.devnull, os.O_RDONLY))
    for _ in range(min(count, len(taken))):
        os.close(taken.pop())
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        for descriptor in taken:
            os.close(descriptor)


def open_files():
    """The files that this process has open or mapped."""
    paths = [
        line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()
    ]
    for descriptor in os.listdir("/proc/self/fd"):
        with suppress(OSError):
            paths.append(os.readlink(f"/proc/self/fd/{descriptor}"))
    return set(paths)


@pytest.fixture
def windows_rules(monkeypatch):
    """Nothing that is open or mapped, or holds such a file, is renamed, replaced or deleted."""

    def strict(call):
        def checked(*paths, **options):
            folder = options.get("dir_fd")
            folder = os.getcwd() if folder is None else os.readlink(f"/proc/self/fd/{folder}")
            for path in (os.path.join(folder, path) for path in paths):
                if any(f"{held}/".startswith(f"{path}/") for held in open_files()):
                    raise PermissionError(errno.EACCES, "Access is denied", path)
            return call(*paths, **options)

        return checked

    for name in ("rename", "replace", "unlink", "remove"):
        monkeypatch.setattr(os, name, strict(getattr(os, name)))


def take_locks_away(monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", refuse)
    monkeypatch.setattr(fcntl, "lockf", refuse)


@pytest.fixture(scope="module")
def classifier(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifier")
    names = {0: "c0", 1: "c1"}
    model = AutoModelForSequenceClassification.from_pretrained(tiny_model, id2label=names)
    model.save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return folder


@pytest.fixture
def writers(classifier):
    """For each way to write a corpus: how to write it, and whether a path holds it."""
    corpus = load(rows([3, 3], split="train") + rows([3, 3], split="test"))
    episodes = Episodes(corpus, "test", count=3, **SHAPE)

    def is_loaded(path):
        return texts(load(path, teacher_values="logits")) == texts(corpus)

    return {
        "save": (corpus.save, lambda path: texts(episodic.open_store(path)) == texts(corpus)),
        "export": (lambda path: episodic.export(corpus, path), is_loaded),
        "teach": (lambda path: episodic.teach(corpus, classifier, path), is_loaded),
        "freeze": (
            lambda path: episodic.freeze(episodes, path),
            lambda path: len(episodic.open_frozen(path, corpus)) == 3,
        ),
    }


def test_hundreds_of_corpora_serve_and_outlast_pruning_with_few_descriptors(tmp_path):
    samples = rows([2, 2])
    with spare_descriptors(60):
        corpora = [load(samples, cache_dir=tmp_path)]
        for number in range(300):  # Copying a cached store is quicker than building one.
            copy = shutil.copytree(corpora[0].path.parent, tmp_path / f"{number:032x}")
            corpora.append(episodic.open_store(copy / corpora[0].path.name))
        prune = [sys.executable, "-m", "episodic.cli", *map(str, PRUNE_ALL), tmp_path]
        subprocess.run(prune, check=True, capture_output=True)
        for corpus in pickle.loads(pickle.dumps(corpora)):
            episode = Episodes(corpus, **SHAPE)[0]
            served = [*episode.support.sample_ids, *episode.query.sample_ids]
            assert sorted(corpus.texts(served)) == sorted(row["text"] for row in samples)


def test_columns_stay_mapped_as_long_as_anything_looks_at_them(tmp_path):
    corpus = episodic.load([{"text": "a", "label": 0, "logits": [3, 4]}], cache_dir=tmp_path)
    [vector], file = corpus.teacher_encodings([0]), str(corpus.path / "teacher_encoding.npy")
    del corpus
    gc.collect()
    assert file in open_files()
    assert vector.tolist() == [3, 4]
    assert not vector.flags.writeable
    del vector
    assert not any(path.startswith(str(tmp_path)) for path in open_files())


def test_a_column_of_python_objects_is_not_mapped(tmp_path):
    load(rows([2])).save(tmp_path)
    file = tmp_path / "identity.npy"
    file.write_bytes(file.read_bytes().replace(b"'<u8'", b"'|O' "))
    with pytest.raises(DataError, match=r"damaged.*Python objects"):
        episodic.open_store(tmp_path)


def test_running_out_of_descriptors_is_not_called_damage(tmp_path):
    corpus = load(rows([2, 2]))
    corpus.save(tmp_path)
    pickled = pickle.dumps(corpus)
    for reopen in (lambda: episodic.open_store(tmp_path), lambda: pickle.loads(pickled)):
        with pytest.raises(DataError, match=r"Too many open.*ulimit -n"), spare_descriptors(0):
            reopen()
        assert texts(reopen()) == texts(corpus)


def test_a_forked_process_keeps_its_store_until_it_ends(command, tmp_path):
    corpus = load(rows([2]), cache_dir=tmp_path)
    with child(stop) as process:
        assert has_stopped(process)
        del corpus
        gc.collect()
        command(*PRUNE_ALL, tmp_path)
        assert len(stores_in(tmp_path)) == 1
    command(*PRUNE_ALL, tmp_path)
    assert not stores_in(tmp_path)


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS])
def test_everything_works_without_locks(code, writers, command, monkeypatch, tmp_path):
    take_locks_away(monkeypatch, code)
    data, cache = write_jsonl(tmp_path / "in.jsonl", rows([2, 2])), tmp_path / "cache"
    first = load(data, cache_dir=cache)
    assert len(load(write_jsonl(data, rows([3, 3])), cache_dir=cache)) == 6
    for name, (write, holds_it) in writers.items():
        write(tmp_path / name)
        assert holds_it(tmp_path / name)
    assert not hidden_in(tmp_path)
    gc.collect()
    command(*PRUNE_ALL, cache)
    assert stores_in(cache) == [first.path]


def test_builds_that_overlap_without_locks_end_in_one_store(monkeypatch, tmp_path):
    take_locks_away(monkeypatch, errno.ENOLCK)

    def build():
        assert len(episodic.load(rows([3, 3]), cache_dir=tmp_path)) == 6

    with child(lambda: (stop_before_rename(1), build())) as process:
        assert has_stopped(process)
        build()
        os.kill(process, signal.SIGCONT)
        assert succeeds(process)
    assert len(stores_in(tmp_path)) == 1
    assert not hidden_in(tmp_path)


@pytest.mark.parametrize(
    "error",
    [
        FileNotFoundError(errno.ENOENT, "No such file", "/models/vocabulary.txt"),
        OSError(errno.ENOSPC, "No space left on device", "/logs/encoder.log"),
        ConnectionResetError(errno.ECONNRESET, "Connection reset"),
        OSError("cannot identify image file"),
    ],
)
def test_an_encoders_own_error_is_not_blamed_on_the_cache(error):
    class Failing:
        fingerprint, columns = "failing", ()

        def encode(self, records):
            raise error

    with pytest.raises(OSError) as raised:  # noqa: PT011
        episodic.load(rows([2]), encoder=Failing())
    assert raised.value is error


@pytest.mark.parametrize("field", ["label", "teacher", "language", "split"])
def test_a_name_too_long_for_a_folder_is_sent_to_json_lines(field, tmp_path):
    corpus = load([{"text": "a", "label": "x", field: "語" * 86}])
    with pytest.raises(EpisodicError, match=rf"The {field} '語.*too long.*\.jsonl"):
        episodic.export(corpus, tmp_path / "tree")
    assert not any(tmp_path.iterdir())
    episodic.export(corpus, tmp_path / "out.jsonl")
    assert load(tmp_path / "out.jsonl").fingerprint == corpus.fingerprint


def test_an_output_may_have_the_longest_name_and_no_longer(writers, tmp_path):
    for name, (write, holds_it) in writers.items():
        write(path := tmp_path / name.ljust(255, "x"))
        assert holds_it(path)
        with pytest.raises(EpisodicError, match=r"too long.*shorter name"):
            write(tmp_path / name.ljust(256, "x"))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")
@pytest.mark.parametrize(("mode", "umask"), [(0o1777, 0o022), (0o777, 0o077), (0o777, 0o002)])
def test_a_second_user_can_build_in_a_shared_cache(mode, umask):
    def as_user(number, work):
        def switched():
            os.umask(umask)
            os.setgroups([])
            os.setgid(number)
            os.setuid(number)
            work()

        return child(switched)

    def check(size, **options):
        corpus = episodic.load(data, cache_dir=cache, **options)
        assert len(corpus) == size
        assert episodic.load(data, cache_dir=cache).path == corpus.path
        return corpus

    def refused():
        with pytest.raises(DataError, match=r"Permission denied\. Get permission.*cache_dir="):
            episodic.load(rows([2]), cache_dir=folder)

    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        (cache := Path(folder, "cache")).mkdir()
        cache.chmod(mode)
        data = write_jsonl(Path(folder, "in.jsonl"), rows([2, 2]))
        data.chmod(0o644)
        # Other users may be unable to read the modules that these import.
        episodic.load(data), episodic.load(rows([2]))
        with as_user(50_001, lambda: (check(4), stop())) as first:
            assert has_stopped(first)
            with as_user(50_002, lambda: check(4)) as second:
                assert succeeds(second)
            assert len(stores_in(cache)) == (2 if umask & 0o004 else 1)
            with as_user(50_002, lambda: check(4, rebuild=True)) as second:
                assert succeeds(second)
        write_jsonl(data, rows([3, 3]))
        for number, work in [
            (50_002, lambda: check(6)),
            (50_001, lambda: check(6)),
            (50_001, refused),
        ]:
            with as_user(number, work) as process:
                assert succeeds(process)


def test_under_windows_rules_stores_go_once_they_are_closed(windows_rules, command, tmp_path):
    data, cache = tmp_path / "in.jsonl", tmp_path / "cache"
    load(write_jsonl(data, rows([2, 2])), cache_dir=cache)
    gc.collect()
    held = load(write_jsonl(data, rows([3, 3])), cache_dir=cache)
    assert stores_in(cache) == [held.path]
    rebuilt = load(data, cache_dir=cache, rebuild=True)
    assert load(data, cache_dir=cache).path == rebuilt.path
    command(*PRUNE_ALL, cache)
    assert stream(pickle.loads(pickle.dumps(held)), **SHAPE) == stream(rebuilt, **SHAPE)
    del held, rebuilt
    gc.collect()
    command(*PRUNE_ALL, cache)
    assert not any(cache.iterdir())


def test_under_windows_rules_every_output_is_written(windows_rules, writers, tmp_path):
    for name, (write, holds_it) in writers.items():
        write(tmp_path / name)
        assert holds_it(tmp_path / name)
    assert not hidden_in(tmp_path)


def test_under_windows_rules_an_open_store_is_not_saved_over(windows_rules, tmp_path):
    load(rows([2, 2])).save(tmp_path)
    held, other = episodic.open_store(tmp_path), load(rows([3]))
    with pytest.raises(DataError, match="close any corpus"):
        other.save(tmp_path)
    assert texts(episodic.open_store(tmp_path)) == texts(held)
    del held
    gc.collect()
    other.save(tmp_path)
    assert texts(episodic.open_store(tmp_path)) == texts(other)


@pytest.mark.parametrize("names", [["export"], ["teach"], ["save", "save"]])
def test_the_working_folder_is_written_into(names, writers, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    before = tmp_path.stat().st_ino, tmp_path.parent.stat().st_mtime_ns
    for name in names:
        write, holds_it = writers[name]
        write(".")
        assert (tmp_path.stat().st_ino, tmp_path.parent.stat().st_mtime_ns) == before
        assert holds_it(".")
        assert not hidden_in(tmp_path)


def test_the_demo_is_written_into_the_working_folder_after_a_kill(command, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(episodic, "Loader", lambda *_, **__: [])  # The timing takes seconds.
    with child(lambda: (stop_before_rename(1), command("demo", "--out", "."))) as process:
        assert has_stopped(process)
    command("demo", "--out", ".")
    assert sorted(os.listdir(".")) == ["data", "tokenizer"]


def test_processes_may_save_to_one_path_together(writers, tmp_path):
    write, holds_it = writers["save"]
    with ExitStack() as stack:
        processes = [
            stack.enter_context(child(lambda: [write(tmp_path / "a") for _ in range(5)]))
            for _ in range(4)
        ]
        assert all(map(succeeds, processes))
    assert holds_it(tmp_path / "a")
    assert not hidden_in(tmp_path)


def test_a_file_that_appears_during_an_export_stays(writers, tmp_path):
    write, holds_it = writers["export"]
    with child(lambda: (stop_before_rename(1), write(tmp_path))) as process:
        assert has_stopped(process)
        (tmp_path / "job.log").write_text("started")
        os.kill(process, signal.SIGCONT)
        assert succeeds(process)
    assert (tmp_path / "job.log").read_text() == "started"
    assert holds_it(tmp_path)


@pytest.mark.parametrize("has_locks", [True, False])
@pytest.mark.parametrize(
    ("name", "out"), [("save", "a"), ("export", "a"), ("export", "a.jsonl"), ("freeze", "a.jsonl")]
)
def test_a_rerun_clears_a_draft_only_once_its_writer_is_dead(
    name, out, has_locks, writers, monkeypatch, tmp_path
):
    if not has_locks:
        take_locks_away(monkeypatch, errno.ENOLCK)
    (write, holds_it), path = writers[name], tmp_path / out
    with child(lambda: (stop_before_rename(1), write(path))) as process:
        assert has_stopped(process)
        [draft] = hidden_in(tmp_path)
        files = sorted(draft.rglob("*"))
        write(path)
        assert (hidden_in(tmp_path), sorted(draft.rglob("*"))) == ([draft], files)
    (shutil.rmtree if path.is_dir() else os.remove)(path)
    write(path)
    assert holds_it(path)
    assert not hidden_in(tmp_path)


@pytest.mark.parametrize(("name", "renames"), [("export", 2), ("save", 2), ("save", 8)])
def test_a_rerun_undoes_a_kill_between_two_moves(name, renames, writers, tmp_path):
    write, holds_it = writers[name]
    with child(lambda: (stop_before_rename(renames), write(tmp_path))) as process:
        assert has_stopped(process)
    write(tmp_path)
    assert holds_it(tmp_path)
    assert not hidden_in(tmp_path)


def test_a_draft_without_a_lock_goes_after_a_week_of_silence(writers, tmp_path):
    old, recent = (tmp_path / f".a.{digit * 32}" for digit in "01")
    for draft, days in ((old, 8), (recent, 6)):
        draft.mkdir()
        np.save(draft / "cell.npy", [1])
        for path, age in ((draft / "cell.npy", days), (draft, 9)):
            os.utime(path, (0, time.time() - age * 86_400))
    writers["save"][0](tmp_path / "a")
    assert hidden_in(tmp_path) == [recent]
