"""The MAML++ loader, and each fault of the loader that it replaces."""

import copy
import json
import math
import pickle
import shutil
import warnings
from collections import Counter
from functools import partial
from types import SimpleNamespace

import pytest
import torch
from torch.utils.data import DataLoader

from episodic import DataError, Episodes, EpisodicError
from episodic.mamlpp import MetaLearningSystemDataLoader
from tests.distributions import assert_follows
from tests.helpers import (
    SMALL_TOKENIZER,
    TORCHRUN,
    load,
    rows,
    run,
    tokenizer,
    write_json,
    write_jsonl,
    write_tree,
)

CLASSES = {"xlmr": ["c3", "c2", "c1", "c0", "c4"], "gold": [f"c{n}" for n in range(5)]}


def task(split, teacher, language, sizes):
    samples = rows(sizes, split=split, teacher=teacher, language=language)
    for number, row in enumerate(samples):
        hot = [float(name == row["label"]) for name in CLASSES[teacher]]
        row["teacher_encoding"] = (
            hot if teacher == "gold" else [8 * h - 2 - number / 64 for h in hot]
        )
    return samples


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    samples = task("train", "gold", "en", [40] * 5)
    for split in ("train", "val", "test"):
        samples += task(split, "xlmr", "de", [40] * 5) + task(split, "xlmr", "zh_CN", [40] * 5)
    return write_tree(tmp_path_factory.mktemp("mamlpp") / "tree", samples)


def make(path, current_iter=0, **changes):
    args = SimpleNamespace(
        dataset_path=str(path),
        dataset_name="toy",
        pretrained_weights=str(SMALL_TOKENIZER),
        num_classes_per_set=5,
        num_samples_per_class=2,
        num_target_samples=3,
        batch_size=4,
        train_seed=0,
        val_seed=0,
        teacher_classes=CLASSES,
        something_else=object(),
    )
    vars(args).update(changes)
    return MetaLearningSystemDataLoader(args, current_iter)


def episodes(batches):
    return [episode for batch in batches for episode in zip(*batch, strict=True)]


def texts(ids):
    return tuple(tokenizer().batch_decode(ids, skip_special_tokens=True))


def keys(batches):
    return [texts(episode[0]) + texts(episode[2]) for episode in episodes(batches)]


def class_of(text):
    return text.split()[0]


def test_a_training_scripts_whole_sequence_of_calls(tree, tmp_path, monkeypatch):
    monkeypatch.setenv("DATASET_DIR", str(tmp_path))
    options = {
        "sets_are_pre_split": "true",
        "meta_update_method": "protomaml",
        "meta_loss": "KL",
        "split_support_and_query": "True",
        "eval_using_full_task_set": "false",
        "sample_task_to_size_ratio": True,
        "gold_label_tasks": ["gold_en"],
        "gold_label_task_sample_ratio": 0.3,
        "val_using_cross_entropy": True,
        "num_dataprovider_workers": 2,
        "reset_stored_paths": "false",
        "finetune_data_path": str(tree),
        "finetune_batch_size": 32,
    }
    before = copy.deepcopy(options), torch.get_rng_state()
    data = make(tree, current_iter=3, **options)
    dataset = data.dataset
    assert dataset.corpus.path.is_relative_to(tmp_path)
    names = dataset.load_from_json(dataset.index_to_label_name_dict_file)
    assert names == {name: name for name in ("gold_en", "xlmr_de", "xlmr_zh-CN")}
    assert dataset.task_set_sizes["val"]["xlmr_de"]["c0"] == 40
    assert (dataset.seed["test"], dataset.tokenizer.pad_token_id) == (0, 0)

    seeds = []
    for _ in range(2):
        for batch in data.get_train_batches(total_batches=2, augment_images=False):
            assert (type(batch), {type(part) for part in batch}) == (tuple, {list})
            for episode in zip(*batch, strict=True):
                x, mask, _, _, y, _, name, seed = episode
                assert (x.dtype, mask.dtype, y.dtype) == (torch.int64, torch.int64, torch.float32)
                assert y.argmax(1).tolist() == sorted([*range(5)] * 2)
                assert len(names[name].split("_")) == 2
                torch.testing.assert_close(dataset.get_set("train", seed)[:6], episode[:6])
                seeds.append(seed)
        for name in dataset.task_set_sizes["val"]:
            train, dev = data.get_finetune_dataloaders(name, 0.8, seed=1)
            assert isinstance(train, DataLoader)
            [(_, _, y)] = train
            assert (y.dtype, y.sum(0).tolist()) == (torch.int64, [2] * 5)
            assert [len(x) for x, _, _ in dev] == [10] * len(dev) == [10] * 19
        assert len(episodes(data.get_val_batches(total_batches=2))) == 8
    assert seeds == list(range(12, 28))
    data.continue_from_iter(4)
    assert next(data.get_train_batches(1))[7] == [16, 17, 18, 19]
    assert len(list(data.get_test_batches())) == 10 // 4

    train, dev, test = data.get_task_set_splits("xlmr/zh_CN")
    files = sorted(tree.glob("val/xlmr/zh_CN/*/*.json"))
    written = [json.loads(file.read_text())["teacher_encoding"] for file in files]
    assert torch.cat([encoding for _, _, encoding in dev]).tolist() == written
    assert len(test) == math.ceil(200 / 32)
    orders = [[text for x, _, _ in train for text in texts(x)] for _ in range(2)]
    assert orders[0] != orders[1]
    assert sorted(orders[0]) == sorted(orders[1])
    assert options == before[0]
    assert torch.equal(torch.get_rng_state(), before[1])


def test_masks_leave_out_the_padding(tree):
    data = make(tree)
    x, mask, query, query_mask, *_ = data.dataset.get_set("train", 0)
    for ids, own in (
        (x, mask),
        (query, query_mask),
        next(iter(data.get_finetune_dataloaders("xlmr_de")[1]))[:2],
    ):
        assert torch.equal(own, (ids != 0).long())
        assert not own.all()


def test_calls_splits_and_seeds_share_no_episodes(tree):
    data, near = make(tree), make(tree, train_seed=1, val_seed=1)
    drawn = keys(data.get_train_batches(25)) + keys(data.get_train_batches(25))
    drawn += keys(near.get_train_batches(25))
    assert len(set(drawn)) == 300
    val, test = (keys(batches) for batches in (data.get_val_batches(25), data.get_test_batches(25)))
    assert not {str(key).replace("val", "test") for key in val} & set(map(str, test))
    assert keys(data.get_val_batches(25)) == val


def test_one_shot_keeps_its_fifteen_queries(tree):
    x, _, query, _, y, query_y, *_ = make(
        tree, num_samples_per_class=1, num_target_samples=15
    ).dataset.get_set("val", 0)
    assert (len(x), len(query), y.dtype) == (5, 75, torch.int64)
    assert query_y.sum(0).tolist() == [15] * 5


def test_tasks_with_few_classes_get_more_samples_of_each(tmp_path):
    # The second task loses a class, after which the others must give twice as much.
    samples = task("train", "gold", "two", [10, 10]) + task("train", "gold", "three", [10, 10, 4])
    samples += task("train", "gold", "short", [9, 10]) + task("train", "gold", "four", [5] * 4)
    with pytest.warns(UserWarning, match="1 task and 2 classes"):
        data = make(write_tree(tmp_path, samples), meta_update_method="ProtoNet")
    shapes = {(e[6], *e[4].shape, len(e[5])) for e in episodes(data.get_train_batches(20))}
    assert shapes == {("gold_two", 8, 2, 12), ("gold_three", 8, 2, 12), ("gold_four", 8, 4, 12)}


def test_size_weights_go_to_their_own_tasks_and_classes(tmp_path):
    sizes = {"a": [2, 200], "b": [3, 2]}
    samples = [row for name in sizes for row in task("train", "gold", name, sizes[name])]
    one = dict.fromkeys(("num_classes_per_set", "num_samples_per_class", "num_target_samples"), 1)
    data = make(write_tree(tmp_path, samples), sample_task_to_size_ratio="true", **one)
    seen = ((e[6], class_of(texts(e[0])[0])) for e in episodes(data.get_train_batches(1500)))
    expected = {
        (f"gold_{name}", f"c{n}"): math.log10(sum(own)) * math.log(size) / math.log(math.prod(own))
        for name, own in sizes.items()
        for n, size in enumerate(own)
    }
    assert_follows(seen, expected)


def test_a_class_of_one_sample_has_some_weight():
    drawn = Episodes(load(rows([1, 4])), ways=1, shots=1, queries=0, class_weights="log", count=900)
    assert_follows((episode.classes[0] for episode in drawn), {"c0": 1, "c1": 2})


@pytest.mark.parametrize("pools", [False, True])
def test_fine_tuning_uses_the_split_named(tree, pools):
    data = make(tree, split_support_and_query=pools)
    remembered = pickle.loads(pickle.dumps(list(data.dataset.task_set_sizes["test"])[1]))
    for name, split in (
        ("train/xlmr_zh_CN", "train"),
        ("xlmr_zh-CN", "val"),
        (remembered, "test"),
        ("gold_en", "train"),
    ):
        for loader in data.get_finetune_dataloaders(name, 0.5, 0):
            assert {text.split()[1] for x, _, _ in loader for text in texts(x)} == {split}
    with pytest.raises(EpisodicError, match="no val task 'gold_en'"):
        data.get_finetune_dataloaders("val/gold_en")


def test_pools_hold_for_training_and_for_evaluation_unless_it_is_full(tree):
    def overlap(batches):
        drawn = episodes(batches)
        return set.intersection(*({text for e in drawn for text in texts(e[n])} for n in (0, 2)))

    data = make(tree, split_support_and_query=True, eval_using_full_task_set=True)
    assert not overlap(data.get_train_batches(30))
    assert overlap(data.get_val_batches(30))
    assert not overlap(make(tree, split_support_and_query=True).get_val_batches(30))


def test_validating_does_not_disturb_training_or_draw_gold_tasks(tree):
    gold = {"gold_label_tasks": ["train/gold_en"], "gold_label_task_sample_ratio": 0.4}
    data, seen = make(tree, **gold), []
    for batch in data.get_train_batches(5):
        seen += keys([batch])
        assert all(key[0].split()[1:3] == ["val", "xlmr"] for key in keys(data.get_val_batches(3)))
    assert seen == keys(make(tree, **gold).get_train_batches(5))
    names = (episode[6] for episode in episodes(data.get_train_batches(500)))
    assert_follows(names, {"gold_en": 0.6, "xlmr_de": 0.2, "xlmr_zh-CN": 0.2})


def test_the_number_of_batches_does_not_depend_on_the_gpus(tree):
    data = make(tree, num_of_gpus=2, samples_per_iter=3)
    assert [len(batch[0]) for batch in data.get_train_batches(7)] == [24] * 7
    assert len(list(data.get_train_batches())) == 1


def test_ranks_share_training_batches_but_not_validation(tree, tmp_path):
    script = tmp_path / "ranks.py"
    script.write_text(f"""
import json, pathlib, torch.distributed as dist
from episodic.mamlpp import MetaLearningSystemDataLoader
dist.init_process_group("gloo")
data = MetaLearningSystemDataLoader(dict(
    dataset_path={str(tree)!r}, pretrained_weights={str(SMALL_TOKENIZER)!r}, batch_size=2,
    num_of_gpus=2, num_classes_per_set=5, num_samples_per_class=1, num_target_samples=1,
), current_iter=1)
seeds = [[b[7] for b in each] for each in (data.get_train_batches(2), data.get_val_batches(1))]
pathlib.Path({str(tmp_path)!r}, str(dist.get_rank())).write_text(json.dumps(seeds))
dist.destroy_process_group()
""")
    run(*TORCHRUN, 2, script)
    assert [json.loads((tmp_path / rank).read_text()) for rank in "01"] == [
        [[[4, 5], [8, 9]], [[0, 1, 2, 3]]],
        [[[6, 7], [10, 11]], [[0, 1, 2, 3]]],
    ]


def test_the_index_follows_the_files(tree, tmp_path):
    copied = shutil.copytree(tree / "train", tmp_path / "train").parent
    first = make(copied).dataset.corpus.path / "index.json"
    built = first.stat().st_mtime_ns
    again = make(copied, reset_stored_filepaths="true").dataset.corpus.path / "index.json"
    assert again.stat().st_mtime_ns != built
    next(copied.glob("train/gold/en/c0/*")).unlink()
    assert make(copied).dataset.task_set_sizes["train"]["gold_en"]["c0"] == 39


def test_underscores_do_not_merge_tasks(tmp_path):
    samples = rows([5] * 5, split="val", teacher="a_b", language="c")
    samples += rows([6] * 5, split="val", teacher="a", language="b_c")
    data = make(write_tree(tmp_path, samples), teacher_classes=None)
    sizes = {name: own["c0"] for name, own in data.dataset.task_set_sizes["val"].items()}
    assert sizes == {"a-b_c": 5, "a_b-c": 6}
    with pytest.raises(EpisodicError, match="could be any of"):
        data.get_finetune_dataloaders("a_b_c")


def test_an_unsplit_corpus_with_a_bad_file_and_a_small_class(tmp_path):
    samples = [row for n in range(8) for row in rows([5] * 5 + [1], teacher="t", language=f"l{n}")]
    write_json(write_tree(tmp_path, samples) / "t/l0/c0/bad.json", {"target_sentence": ""})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        data = make(tmp_path, teacher_classes=None, train_val_test_split=[2, 1, 1])
    assert [
        "0 tasks and 8 classes as too small, and 1 bad file" in str(w.message) for w in caught
    ] == [True]
    tasks = data.dataset.task_set_sizes
    assert Counter(split for split in tasks for _ in tasks[split]) == {
        "train": 4,
        "val": 2,
        "test": 2,
    }
    assert len({name for names in tasks.values() for name in names}) == 8


def test_named_classes_under_kl(tree):
    data = make(tree, meta_loss="kl", gold_label_tasks="xlmr_de")
    by_text = {}
    for file in tree.glob("train/xlmr/zh_CN/*/*.json"):
        sample = json.loads(file.read_text())
        by_text[texts(tokenizer()([sample["target_sentence"]])["input_ids"])[0]] = sample
    drawn = {episode[6]: episode for episode in episodes(data.get_train_batches(9))}

    x, _, query, _, _, y, *_ = drawn["xlmr_zh-CN"]
    columns = [CLASSES["xlmr"].index(class_of(text)) for text in texts(x)[::2]]
    assert y.tolist() == [
        [by_text[t]["teacher_encoding"][c] for c in columns] for t in texts(query)
    ]
    assert drawn["xlmr_de"][5].unique().tolist() == [0, 1]
    [(x, _, y)] = data.get_finetune_dataloaders("train/xlmr_zh-CN")[0]
    assert y.tolist() == [by_text[text]["teacher_encoding"] for text in texts(x)]
    with pytest.raises(DataError, match="teacher_classes"):
        list(make(tree, meta_loss="kl", teacher_classes=None).get_val_batches(1))


@pytest.mark.parametrize(
    ("name", "on", "off"),
    [
        ("variable_nr_classes_and_samples", True, False),
        ("use_label_guided_learning", "true", "false"),
        ("use_consistency_loss", "True", "False"),
        ("use_multilingual_consistency_loss", 1, 0),
        ("finetune_base_model", True, None),
        ("bootstrap_finetune", True, False),
        ("meta_update_method", "MTL", "maml"),
    ],
)
def test_a_setting_that_is_not_honoured_is_refused(tree, name, on, off):
    with pytest.raises(EpisodicError, match=f"args.{name} "):
        make(tree, num_bootstrap_seeds=5, **{name: on})
    served = make(tree, num_bootstrap_seeds=5, **{name: off})
    assert keys(served.get_train_batches(1)) == keys(make(tree).get_train_batches(1))


def test_augmenting_is_refused(tree):
    data = make(tree)
    for call in (
        partial(data.get_train_batches, 1),
        partial(data.get_val_batches, 1),
        partial(data.get_test_batches, 1),
        partial(data.dataset.get_set, "train", 0),
    ):
        with pytest.raises(EpisodicError, match="augment_images=False"):
            list(call(augment_images=True))
        assert list(call(augment_images=False))


@pytest.mark.parametrize(("max_length", "width"), [(None, 128), (16, 16), (200, 200)])
def test_texts_are_cut_at_max_length(tmp_path, max_length, width):
    samples = [
        {**row, "text": row["text"] + " so" * 300}
        for split in ("train", "val", "test")
        for row in task(split, "gold", "en", [5] * 5)
    ]
    tree = write_tree(tmp_path, samples)
    data = make(tree, max_length=max_length, finetune_data_path=tree, finetune_batch_size=4)
    loaders = *data.get_finetune_dataloaders("gold_en"), *data.get_task_set_splits("gold_en")
    tokens = data.dataset.get_set("train", 0)[0], *(next(iter(loader))[0] for loader in loaders)
    assert {ids.shape[1] for ids in tokens} == {width}


@pytest.mark.parametrize(
    ("fields", "name", "spellings"),
    [
        ({"language": "zh_CN"}, "_zh-CN", ["zh-CN", "zh_CN", "_zh_CN"]),
        ({"teacher": "xlm_r"}, "xlm-r_", ["xlm-r", "xlm_r"]),
        ({}, "_", [""]),
    ],
)
def test_task_names_hold_exactly_one_underscore(tmp_path, fields, name, spellings):
    path = write_jsonl(tmp_path / "samples.jsonl", rows([5] * 5, split="train", **fields))
    data = make(path, teacher_classes=None)
    assert next(data.get_train_batches(1))[6] == [name] * 4
    assert data.dataset.load_from_json(data.dataset.index_to_label_name_dict_file) == {name: name}
    for spelling in (name, f"train/{name}", *spellings):
        assert len(data.get_finetune_dataloaders(spelling)[0].sampler) == 10
