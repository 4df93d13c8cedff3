"""TIMIT's standard splits: 3,696 training, 400 development and 192 core test utterances."""

from pathlib import Path

from episodic.catalog.clip_lists import clips_in
from episodic.catalog.registry import Download
from episodic.errors import DataError
from episodic.readers.discovery.listed_files import Entry, ListedFiles
from episodic.readers.published.timit import FILE_LISTS

# Both sets lie in the folder `test`. They are the ones that Kaldi's and lhotse's recipes use.
CORE_TEST_SPEAKERS = (
    "fdhc0 felc0 fjlm0 fmgd0 fmld0 fnlp0 fpas0 fpkt0 mbpm0 mcmj0 mdab0 mgrt0 mjdh0 mjln0 mjmp0 "
    "mklt0 mlll0 mlnt0 mnjm0 mpam0 mtas1 mtls0 mwbt0 mwew0"
)
DEVELOPMENT_SPEAKERS = (
    "fadg0 faks0 fcal1 fcmh0 fdac1 fdms0 fdrw0 fedw0 fgjd0 fjem0 fjmg0 fjsj0 fkms0 fmah0 fmml0 "
    "fnmr0 frew0 fsem0 majc0 mbdg0 mbns0 mbwm0 mcsh0 mdlf0 mdls0 mdvc0 mers0 mgjf0 mglb0 mgwt0 "
    "mjar0 mjfc0 mjsw0 mmdb1 mmdm2 mmjr0 mmwh0 mpdf0 mrcs0 mreb0 mrjm4 mrjr0 mroa0 mrtk0 mrws1 "
    "mtaa0 mtdt0 mteb0 mthc0 mwjg0"
)
# Every speaker reads these two, so a model would be tested on sentences that it has learnt.
SHARED_SENTENCES = ("sa1", "sa2")

_EXPECTED = {
    "train": "training sentences other than SA1 and SA2",
    "val": "the development speakers, such as test/dr1/faks0,",
    "test": "the core test speakers, such as test/dr1/mdab0,",
}


def timit_splits(files: Download) -> tuple[dict[str, ListedFiles], dict[str, DataError]]:
    """Return the clips of each split that has any, and for the others what is missing."""
    train_folder, test_folder = (files.find(name, name.upper()) for name in ("train", "test"))
    train = clips_in(train_folder)
    if not _has_file_list(train_folder):
        train = _without_shared_sentences(train)
    if _has_file_list(test_folder):
        test = clips_in(test_folder)
    else:
        test = _spoken_by({*CORE_TEST_SPEAKERS.split()}, test_folder)
    tested_speakers = {path.parent.name.lower() for path, _ in test}
    val = _spoken_by({*DEVELOPMENT_SPEAKERS.split()} - tested_speakers, test_folder)
    splits = {
        "train": ListedFiles(train_folder, train),
        "val": ListedFiles(test_folder, val),
        "test": ListedFiles(test_folder, test),
    }
    present = {split: clips for split, clips in splits.items() if clips.entries}
    absent = {split: files.missing(_EXPECTED[split]) for split in splits if split not in present}
    if not present:
        raise absent["train"]
    return present, absent


def _has_file_list(folder: Path) -> bool:
    return any(path.name.lower() in FILE_LISTS for path in folder.iterdir())


def _spoken_by(speakers: set[str], folder: Path) -> list[Entry]:
    below = [*folder.glob("*/"), *folder.glob("*/*/")]  # Usually within a folder for each dialect.
    own_folders = sorted(path for path in below if path.name.lower() in speakers)
    return _without_shared_sentences([clip for own in own_folders for clip in clips_in(own)])


def _without_shared_sentences(clips: list[Entry]) -> list[Entry]:
    return [
        (path, notes)
        for path, notes in clips
        if path.name.lower().partition(".")[0] not in SHARED_SENTENCES
    ]
