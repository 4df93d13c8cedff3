"""What paths, manifests and the lists beside the samples say is used or asked about."""

import gzip
import json
import random
import re
import shutil

import pytest
import xxhash

import episodic
from episodic import DataError, load
from tests.helpers import run
from tests.image_files import noise, write_image
from tests.sound_files import clip, write_sound


def write(root, files):
    """Write each text, or for None an image or clip that differs from all others."""
    for name, text in (files if isinstance(files, dict) else dict.fromkeys(files)).items():
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        seed = xxhash.xxh32_intdigest(name.encode())
        if text is not None:
            path.write_text(text if isinstance(text, str) else json.dumps(text))
        elif name.endswith(".wav"):
            write_sound(path, clip(seed=seed))
        else:
            write_image(path, noise(4, 4, 3, seed=seed))
    return root


def tables(*names):
    return {name: f"text,label\n{name} 0,a\n{name} 1,b\n" for name in names}


def images(*folders, each=2):
    return dict.fromkeys(f"{folder}/{n}.png" for folder in folders for n in range(each))


def sizes(corpus):
    return {split: corpus.class_sizes(split) for split in corpus.splits}


def refusal(*arguments, **options):
    with pytest.raises(DataError) as raised:
        load(*arguments, **options)
    return str(raised.value)


def follow(message):
    """Make the call that a message shows."""
    return eval(re.search(r"load\('.+?\)(\.split\('class'.+?\))?", message)[0])


AB = {"a": 1, "b": 1}


@pytest.mark.parametrize(("layout", "tasks"), [("*", [""]), ("{task}/*", ["cups", "pans"])])
@pytest.mark.parametrize("name", ["{0}/{0}_{1}.csv", "{0}/{1}-0.csv", "{1}_set/{0}/part.csv"])
def test_a_layout_keeps_the_splits_that_it_passes_over(tmp_path, layout, tasks, name):
    write(
        tmp_path, tables(*(name.format(t, s) for t in ("cups", "pans") for s in ("train", "test")))
    )
    corpus = load(tmp_path, layout=layout)
    assert (corpus.splits, corpus.tasks()) == (["train", "test"], tasks)
    assert all("test" in text for text in corpus.texts(corpus.sample_ids("test")))


def test_a_layout_keeps_split_folders_but_makes_no_split_of_a_class(tmp_path):
    write(tmp_path / "x", images("seg_train/a", "seg_test/b"))
    assert sizes(load(tmp_path / "x", layout="{label}/*")) == {"train": {"a": 2}, "test": {"b": 2}}
    write(tmp_path / "y", images("test_tube", "flask"))
    assert load(tmp_path / "y", layout="*").splits == ["all"]


@pytest.mark.parametrize(
    ("names", "splits"),
    [
        (["train.csv", "test.csv"], ["train", "test"]),
        (["train/a.csv", "dev/a.csv"], ["train", "val"]),
        (["base.csv", "novel.csv"], ["base", "novel"]),
        (["one.csv", "two.csv"], ["all"]),
    ],
)
def test_a_list_of_files_keeps_their_splits(tmp_path, names, splits):
    write(tmp_path, tables(*names))
    assert load([tmp_path / name for name in names]).splits == splits


def test_a_list_in_which_only_some_files_name_a_split_is_refused(tmp_path):
    write(tmp_path, tables("data.csv", "test.csv"))
    data, test = paths = [tmp_path / "data.csv", tmp_path / "test.csv"]
    assert "load a mapping" in refusal(paths)
    assert sizes(load({"train": data, "test": test})) == {"train": AB, "test": AB}
    assert sizes(load({"train": paths})) == {"train": {"a": 2, "b": 2}}


def test_a_list_of_folders_keeps_their_splits_or_is_of_classes(tmp_path):
    write(tmp_path, images("train/a", "test/b", "cars/train", "cars/bus"))
    corpus = load([tmp_path / "train", tmp_path / "test"])
    assert sizes(corpus) == {"train": {"a": 2}, "test": {"b": 2}}
    assert corpus.reading.fields["split"] == ["the name of the path that was passed"]
    assert load(sorted((tmp_path / "cars").iterdir())).splits == ["all"]


@pytest.mark.parametrize(
    ("folders", "splits"), [("train test", "train test"), ("train bus", "all")]
)
def test_a_manifest_keeps_the_splits_in_its_paths(tmp_path, folders, splits):
    files = images(*folders.split())
    table = "file_name,label\n" + "".join(f"{name},{name[-5]}\n" for name in files)
    write(tmp_path, files | {"metadata.csv": table})
    assert load(tmp_path).splits == load(tmp_path / "metadata.csv").splits == splits.split()


@pytest.mark.parametrize(("folder", "task"), [("de", "de"), ("v1/zh_CN", "zh_CN"), ("qa", "")])
def test_a_lone_language_folder_gives_its_language(tmp_path, folder, task):
    assert load(write(tmp_path, tables(f"{folder}/train.csv"))).tasks() == [task]


def test_shards_are_not_taken_for_languages(tmp_path):
    write(tmp_path, tables("train_aa.csv", "train_ab.csv"))
    languages, _, _, shards = re.findall(r'layout="(.+?)"', refusal(tmp_path))[:4]
    assert sizes(load(tmp_path, layout=shards)) == {"train": {"a": 2, "b": 2}}
    assert load(tmp_path, layout=languages).tasks("train") == ["aa", "ab"]


@pytest.mark.parametrize(("folder", "layout"), [("mood/", None), ("", None), ("", "*.txt")])
@pytest.mark.parametrize("labels", ["train_labels.txt", "train_y.txt"])
def test_a_file_of_texts_beside_one_of_labels_is_refused(tmp_path, folder, layout, labels):
    write(tmp_path, {f"{folder}train_text.txt": "a b\nc d\ne f\n", folder + labels: "0\n1\n0\n"})
    assert "a label for each of the 3 lines" in refusal(tmp_path, layout=layout)


def test_a_class_named_train_is_divided_like_any_other(tmp_path):
    lists = {"train.json": ["bus", "car"], "test.json": ["train"]}
    corpus = load(write(tmp_path, images("bus", "car", "train") | lists))
    assert sizes(corpus) == {"train": {"bus": 2, "car": 2}, "test": {"train": 2}}


@pytest.mark.parametrize("name", ["{}.csv", "{}/a.csv", "{}/dev/a.csv", "{}_dev.csv", "dev-{}.csv"])
def test_the_layout_advised_for_tables_gives_their_classes(tmp_path, name):
    write(tmp_path, {name.format(own): f"text\nIt is {own}.\n" for own in ("pos", "neg")})
    layout = re.search(r'layout="([^"]*{label}[^"]*)"', refusal(tmp_path))[1]
    assert load(tmp_path, layout=layout).classes() == ["neg", "pos"]


def test_a_table_of_numbered_files_is_not_passed_over(tmp_path):
    table = "id,label\n" + "".join(f"{n},{'ab'[n % 2]}\n" for n in range(12))
    write(tmp_path, images("images", each=24) | {"labels.csv": table})
    assert follow(refusal(tmp_path)).class_sizes() == {"a": 6, "b": 6}


def test_documents_named_like_lists_stay_samples(tmp_path):
    texts = {
        "a/train.txt": "It was late.\nWe ran.",
        "a/labels.txt": "They peel off of the jars.\nSad.",
    }
    assert sizes(load(write(tmp_path, texts | {"b/test.txt": "Hard."}))) == {
        "all": {"a": 2, "b": 1}
    }


def test_a_list_of_labels_labels_a_flat_folder(tmp_path):
    notes = {
        "val/val_annotations.txt": "v0.png\tn1\t0\t3\nv1.png\tn2\t1\t3\nv2.png\tn1\t0\t2\n",
        "train/n1/n1_boxes.txt": "0.png\t0\t3\n1.png\t1\t3\n",
        "wnids.txt": "n1\nn2\n",
    }
    held_out = dict.fromkeys(f"val/images/v{n}.png" for n in range(3))
    corpus = load(write(tmp_path, images("train/n1/images", "train/n2/images") | held_out | notes))
    assert sizes(corpus) == {"train": {"n1": 2, "n2": 2}, "val": {"n1": 2, "n2": 1}}
    assert corpus.reading.unused_files == ["wnids.txt", "train/n1/n1_boxes.txt"]


@pytest.mark.parametrize(
    "lists",
    [
        {"train.json": {"class_names": ["a", "b"]}, "test.json": {"class_names": ["c"]}},
        {
            "train.json": {"label_names": [*"abc"], "files": [*images("/x/a", "/x/b")]},
            "test.json": {"label_names": [*"abc"], "files": [*images("/x/c")]},
        },
        {"splits/ravi/train.txt": "a\nb\n", "splits/ravi/test.txt": "c\n"},
        {"train.txt": "a/rot000\na/rot090\nb/rot000\n", "test.txt": "c/rot000\n"},
        {"meta/train.txt": "a/0\na/1\nb/0\nb/1\n", "meta/test.txt": "c/0.png 2\nc/1.png 2\n"},
    ],
)
def test_lists_beside_class_folders_give_the_splits(tmp_path, lists):
    corpus = load(write(tmp_path, images("images/a", "images/b", "images/c") | lists))
    assert sizes(corpus) == {"train": {"a": 2, "b": 2}, "test": {"c": 2}}
    assert corpus.reading.unused_files == []
    assert load(tmp_path, columns={"split": None}).splits == ["all"]


def test_lists_divide_documents_and_a_changed_list_is_noticed(tmp_path):
    write(tmp_path, {f"{c}/{n}.txt": f"{c} says {n}" for c in "abc" for n in range(2)})
    for train, test in (("a\nb", "c"), ("a\nc", "b")):
        corpus = load(write(tmp_path, {"splits/train.txt": train, "splits/test.txt": test}))
        assert (corpus.classes("train"), corpus.classes("test")) == (train.split(), [test])


def test_rival_class_lists_are_refused_with_the_call_that_applies_one(tmp_path):
    lists = {"x/train.txt": "a\nb", "x/test.txt": "c", "y/train.txt": "b\nc", "y/test.txt": "a"}
    write(tmp_path, images("a", "b", "c") | {f"splits/{n}": text for n, text in lists.items()})
    assert sizes(follow(refusal(tmp_path))) == {"train": {"a": 2, "b": 2}, "test": {"c": 2}}


@pytest.mark.parametrize(
    "lists",
    [
        {"train.json": {"class_names": ["a"]}, "test.json": ["b"]},
        {"splits/train.txt": "a\n", "splits/test.txt": "b\n"},
        {"labels.train.txt": "a\n", "labels.test.txt": "b\n"},
    ],
)
def test_class_lists_beside_a_table_show_the_call_that_applies_them(tmp_path, lists):
    write(tmp_path, tables("full.csv") | lists)
    assert sizes(follow(refusal(tmp_path))) == {"train": {"a": 1}, "test": {"b": 1}}


@pytest.mark.parametrize(
    "lists",
    [
        {"train_test_split.txt": "1 1\n2 0\n3 1\n4 0\n"},
        {"folds.json": {"train": ["a/0.png", "b/0.png"], "test": ["a/1.png", "b/1.png"]}},
    ],
)
def test_a_list_of_splits_that_cannot_be_read_is_refused(tmp_path, lists):
    files = images("a", "b", each=6) if "folds.json" in lists else images("a", "b")
    write(tmp_path, files | lists)
    assert f"{min(lists)}' seems to divide" in refusal(tmp_path)
    assert load(tmp_path, columns={"split": None}).splits == ["all"]
    write(tmp_path, {"mine.csv": "file,label,split\na/0.png,a,train\nb/0.png,b,test\n"})
    assert sizes(load(tmp_path / "mine.csv")) == {"train": {"a": 1}, "test": {"b": 1}}


@pytest.mark.parametrize(
    "names", [["a", "b"], {"class_names": ["a", "b"]}, {"a": 0, "b": 1}, {"0": "a", "1": "b"}]
)
def test_the_names_of_classes_beside_tables_are_a_note(tmp_path, names):
    corpus = load(write(tmp_path, tables("train.csv", "test.csv") | {"categories.json": names}))
    assert sizes(corpus) == {"train": AB, "test": AB}
    assert corpus.reading.unused_files == ["categories.json"]


def test_classes_may_lie_at_two_depths_but_not_in_each_other(tmp_path):
    write(tmp_path, images("a/arch", "a/attic", "b/barn/in", "b/barn/out", "b/barn/out/aug"))
    assert load(tmp_path).class_sizes() == dict.fromkeys(
        ["a/arch", "a/attic", "b/barn/in", "b/barn/out"], 2
    )
    assert "1 folder deep" in refusal(write(tmp_path, ["a/stray.png"]))


@pytest.mark.parametrize("kind", ["png", "wav"])
@pytest.mark.parametrize("passed", ["folder", "table"])
@pytest.mark.parametrize(
    ("table", "homes"),
    [
        ("all.csv", ["images", "images"]),
        ("all.tsv", ["clips", "clips"]),
        ("all.jsonl", ["stuff", "stuff"]),
        ("meta/all.csv", ["audio", "audio"]),
        ("meta/all.csv", [".", "."]),
        ("meta/all.csv.gz", ["audio/fold1", "audio/fold2"]),
    ],
)
def test_a_manifest_finds_its_files_nearby(tmp_path, kind, passed, table, homes):
    rows = [{"filename": f"x (1).{kind}", "label": "a"}, {"filename": f"y.{kind}", "label": "b"}]
    write(tmp_path, [f"{home}/{row['filename']}" for home, row in zip(homes, rows, strict=True)])
    separator = "\t" if "tsv" in table else ","
    lines = map(separator.join, [rows[0], *(row.values() for row in rows)])
    text = "\n".join(map(json.dumps, rows) if "json" in table else lines).encode()
    (tmp_path / table).parent.mkdir(exist_ok=True)
    (tmp_path / table).write_bytes(gzip.compress(text) if table.endswith(".gz") else text)
    assert sizes(load(tmp_path / table if passed == "table" else tmp_path)) == {"all": AB}


def test_a_manifest_keeps_bare_quotes(tmp_path):
    texts = ['"Stop," he said.', 'A 5" nail', '"Unclosed']
    table = "path\tsentence\n" + "".join(f"{n}.wav\t{text}\n" for n, text in enumerate(texts))
    write(tmp_path, {"train.tsv": table} | dict.fromkeys(f"clips/{n}.wav" for n in range(3)))
    assert load(tmp_path).texts(range(3)) == texts


@pytest.mark.parametrize("kind", ["png", "wav"])
def test_a_manifest_may_name_files_without_their_endings(tmp_path, kind):
    files = dict.fromkeys([f"images/7.{kind}", f"images/8.{kind}"])
    write(tmp_path, files | {"labels.csv": "id,breed\n7,a\n8,b\n"})
    assert sizes(load(tmp_path, columns={"file": "id", "label": "breed"})) == {"all": AB}


def test_files_settles_which_folder_a_manifest_means(tmp_path):
    data = write(
        tmp_path / "x", images("large", "small") | {"t.csv": "file,label\n0.png,a\n1.png,b"}
    )
    advised = re.search(r"files='(.+?)'", refusal(data))[1]
    assert load(data, files=advised).values("file", [0])[0].endswith("large/0.png")
    assert load(data, files="small").values("file", [0])[0].endswith("small/0.png")
    far = write(tmp_path / "far/away", {"t.csv": "file,label\n0.png,a\n1.png,b"})
    assert "files=" in refusal(far)
    assert sizes(load(far, files=data / "small")) == {"all": AB}
    run("-m", "episodic.cli", "info", far, "--files", data / "small")
    assert "is not a folder" in refusal(far, files="nowhere")


@pytest.mark.parametrize(
    ("folders", "layout"),
    [(["a", "b"], "{label}/*"), (["a/images", "b/images"], "{label}/*/*"), (["images"], None)],
)
def test_the_advice_on_an_unread_table_gives_the_classes(tmp_path, folders, layout):
    names = [f"{folders[n % len(folders)]}/f{n}.png" for n in range(12)]
    table = "shot,label\n" + "".join(f"f{n}.png,{'xy'[n // 6]}\n" for n in range(12))
    message = refusal(write(tmp_path, dict.fromkeys(names) | {"marks.csv": table}))
    assert follow(message).class_sizes() == {"x": 6, "y": 6}
    assert re.findall(r'layout="(.+?)"', message) == ([layout] if layout else [])
    if layout:
        assert load(tmp_path, layout=layout).class_sizes() == {"a": 6, "b": 6}


@pytest.mark.parametrize("names", [{"class_names": ["ray"]}, [["fish", "ray"]], ["fish"]])
def test_split_takes_class_names_from_json(tmp_path, names):
    corpus = load(write(tmp_path / "x", images("fish/ray", "tree/oak")))
    write(tmp_path, {"test.json": names, "bad.json": {"a": 1}})
    divided = corpus.split("class", train=1, test=tmp_path / "test.json")
    assert sizes(divided) == {"train": {"tree/oak": 2}, "test": {"fish/ray": 2}}
    with pytest.raises(DataError, match="no list of names"):
        corpus.split("class", train=1, test=tmp_path / "bad.json")


@pytest.mark.parametrize("name", ["train.txt", "train.json", "notes.csv", "meta/all.jsonl"])
@pytest.mark.parametrize("kind", ["images", "text"])
def test_damaged_side_files_raise_only_data_errors(tmp_path, name, kind):
    write(tmp_path, images("a", "b", each=6) if kind == "images" else tables("full.csv"))
    pieces = [*b'a b a/0.png 0.png file label "file": train ../ class_names'.split(), b" "]
    pieces += [bytes([byte]) for byte in b'\n\n\n,,\t""[]{}:/\\\0\xff1']
    (tmp_path / name).parent.mkdir(exist_ok=True)
    dice, loaded = random.Random(0), 0
    for _ in range(40):
        start = dice.choice([b"", b"file,label\na/0.png,", b'["a"', b'{"file": "a/0.png"}\n'])
        (tmp_path / name).write_bytes(start + b"".join(dice.choices(pieces, k=dice.randrange(9))))
        try:
            loaded += len(load(tmp_path)) > 0
        except DataError:
            loaded += 1
    assert loaded == 40


def test_mini_imagenet_loads_from_its_published_tables(real_data, tmp_path):
    shutil.copytree(real_data / "splits/mini-imagenet", data := tmp_path / "mini")
    data.chmod(0o755)
    (data / "images").mkdir()
    content = write_image(tmp_path / "one.jpg", noise(2, 2, 3)).read_bytes()
    for table in data.glob("*.csv"):
        for line in table.read_text().split()[1:]:
            (data / "images" / line.partition(",")[0]).write_bytes(content)
    corpus = episodic.load(data)
    assert [len(corpus.classes(split)) for split in corpus.splits] == [64, 16, 20]
    assert len(corpus) == 60_000


@pytest.mark.parametrize(
    ("folder", "counts"), [("cub", [100, 50, 50]), ("tiered-imagenet", [351, 97, 160])]
)
def test_published_class_lists_give_their_splits(real_data, tmp_path, folder, counts):
    for path in (real_data / "splits" / folder).glob("*.json"):
        names = json.loads(path.read_text())
        write(tmp_path, {path.name: names})
        write(
            tmp_path, images(*(names if isinstance(names, list) else names["class_names"]), each=1)
        )
    corpus = load(tmp_path)
    assert [len(corpus.classes(split)) for split in corpus.splits] == counts
