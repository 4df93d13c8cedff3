import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from episodic.cli.demo import write_demo_tree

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
