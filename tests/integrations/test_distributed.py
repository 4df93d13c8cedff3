"""Real processes: torchrun, Accelerate and Lightning, killed and resumed."""

import json
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
import torch

from tests.helpers import ROOT, TORCHRUN

EPISODES = 131  # The last step is uneven at every world size, and leaves some ranks nothing.


class Job:
    def __init__(self, script, out, data, model):
        self.out, self.arguments = (
            out,
            [ROOT / f"examples/with_{script}.py", data, "--model", model],
        )

    def start(self, processes, batch_size, episodes=EPISODES):
        options = ["--out", self.out, "--episodes", episodes, "--batch-size", batch_size]
        options += ["--save-every", 4, "--device", "cpu", "--lr", 0.01, "--temperature", 2]
        self.out.mkdir(exist_ok=True)
        (self.out / "log.jsonl").write_text("")
        with (self.out / "output").open("w") as output:
            command = map(str, [sys.executable, *TORCHRUN, processes, *self.arguments, *options])
            return subprocess.Popen(list(command), stdout=output, stderr=output)

    def log(self):
        lines = (self.out / "log.jsonl").read_text().splitlines()
        return sorted((entry["episode"], entry["loss"]) for entry in map(json.loads, lines))

    def finish(self, *arguments):
        assert self.start(*arguments).wait(300) == 0, (self.out / "output").read_text()
        return self.log()

    def kill_midway(self, *arguments):
        process = self.start(*arguments)
        while (self.out / "log.jsonl").read_text().count("\n") < 40:
            assert process.poll() is None, (self.out / "output").read_text()
            time.sleep(0.005)
        for each in [*psutil.Process(process.pid).children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
        process.wait()
        return self.log()


@pytest.fixture(scope="module")
def job(tmp_path_factory, demo_tree, tiny_model):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        yield lambda script: Job(script, tmp_path_factory.mktemp(script), demo_tree, tiny_model)


@pytest.fixture(scope="module")
def uninterrupted(job):
    log = job("torchrun").finish(2, 2)
    assert [episode for episode, _ in log] == list(range(EPISODES))
    return log


def test_any_number_of_ranks_gives_the_same_meta_gradient(job):
    """Adam's first moment is a weighted sum of the gradients of both steps: 6 episodes, then 1."""
    moments = []
    for processes in (1, 2, 3):
        run = job("torchrun")
        run.arguments += ["--ways", 3]
        assert [episode for episode, _ in run.finish(processes, 6 // processes, 7)] == list(
            range(7)
        )
        state = torch.load(run.out / "checkpoint.pt")["optimizer"]["state"]
        moments.append(torch.cat([entry["exp_avg"].flatten() for entry in state.values()]))
    assert moments[0].abs().max() > 1e-3
    for other in moments[1:]:
        torch.testing.assert_close(other, moments[0], rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("script", ["torchrun", "accelerate", "lightning"])
def test_a_killed_run_resumes_with_identical_losses(job, uninterrupted, script):
    run = job(script)
    before, after = run.kill_midway(2, 2), run.finish(2, 2)
    resumed_at = after[0][0]
    assert 0 < resumed_at <= len(before) < EPISODES
    assert resumed_at % (4 * 2 * 2) == 0
    assert before[:resumed_at] + after == uninterrupted


def test_a_killed_run_continues_the_stream_at_another_world_size(job):
    run = job("torchrun")
    before = run.kill_midway(3, 2)
    saved = torch.load(run.out / "checkpoint.pt")["loader"]["consumed"]
    after = run.finish(2, 5)
    assert 0 < saved < EPISODES
    assert [episode for episode, _ in before[:saved] + after] == list(range(EPISODES))
