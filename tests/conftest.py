import os
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings
from transformers import BertConfig, BertModel

from episodic.cli.app import main
from episodic.cli.demo import write_demo_tree
from tests.helpers import tokenizer

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=25,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EPISODIC_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HF_UPDATE_DOWNLOAD_COUNTS", "0")
        patch.setenv("HF_DATASETS_OFFLINE", "1")
        if sys.platform == "linux":
            patch.setenv("GLOO_SOCKET_IFNAME", "lo")
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("EPISODIC_TEST_DATA")
    if not folder:
        pytest.skip("set EPISODIC_TEST_DATA to the folder of public data sets")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def demo_tree(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "data"
    write_demo_tree(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """The folder of a one-layer BERT with the demo's tokenizer."""
    folder = tmp_path_factory.mktemp("tiny-model")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        BertModel(BertConfig(vocab_size=2000, num_hidden_layers=1, **sizes)).save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return folder


@pytest.fixture
def command(monkeypatch, capsys):
    def call(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["episodic", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        printed = capsys.readouterr()
        assert stopped.value.code == status, printed.err
        return printed.out + (printed.err if status else "")

    return call
