"""Scenarios, their scores and the named benchmarks."""

import copy
import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

import episodic
from episodic import catalog, continual, images
from tests.helpers import ROOT, TORCHRUN, listed, load, rows, run, whole
from tests.image_files import (
    served,
    write_cifar,
    write_cifar10,
    write_folders,
    write_idx,
    write_mnist,
    write_svhn,
)


def texts(classes, train=6, test=3, **fields):
    return rows([train] * classes, split="train", **fields) + rows(
        [test] * classes, split="test", **fields
    )


@pytest.fixture(scope="module")
def intents():
    return load(texts(12))


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    write_mnist(root := tmp_path_factory.mktemp("mnist"))
    return episodic.load(root)


@pytest.fixture(scope="module")
def scenarios(intents, digits):
    languages = load(texts(3, language="de") + texts(3, language="en"))
    return [
        continual.class_incremental(intents, 3, seed=0),
        continual.in_sequence([digits, digits]),
        continual.domain_incremental(languages, "language"),
        continual.permuted_pixels(digits, 3),
        continual.gaussian(intents, batch_size=2, stages=8, batches=3, width=4),
    ]


def labels_of(corpus):
    return sorted(set(whole(corpus).labels.tolist()))


@given(st.integers(1, 12), st.none() | st.integers(0, 99))
def test_stages_divide_one_class_order(intents, stages, seed):
    scenario = continual.class_incremental(intents, stages=stages, seed=seed)
    order = [stage.labels[0] for stage in continual.class_incremental(intents, 12, seed)]
    assert sorted(order) == list(range(12))
    assert (order == sorted(order)) == (seed is None)
    for stage in scenario:
        own, order = sorted(order[: len(stage.labels)]), order[len(stage.labels) :]
        assert labels_of(stage.train) == labels_of(stage.test) == list(stage.labels) == own
        assert stage.classes == [f"c{label}" for label in own]
        assert stage.mask.tolist() == [label in own for label in range(12)]
        assert (stage.train_count, stage.test_count) == (6 * len(own), 3 * len(own))
    assert not order


def test_asking_for_classes(intents):
    scenario = continual.class_incremental(intents, 2, classes_per_stage=5)
    assert [stage.labels for stage in scenario] == [(0, 1, 2, 3, 4), (5, 6, 7, 8, 9)]
    with pytest.raises(episodic.EpisodicError, match="need 15 classes"):
        continual.class_incremental(intents, 3, classes_per_stage=5)
    with pytest.raises(episodic.EpisodicError, match="Divide it"):
        continual.class_incremental(load(rows([3, 3])), 2)


def test_making_scenarios_reads_no_image(tmp_path):
    write_mnist(tmp_path)
    corpus = episodic.load(tmp_path)
    del corpus.view.store._arrays["pixel_values"]
    made = continual.class_incremental(corpus, 10), continual.permuted_pixels(corpus, 10)
    assert {stage.train.path for scenario in made for stage in scenario} == {corpus.path}


def test_labels_are_raised_and_one_hot_rows_span_the_scenario(digits, intents):
    scenario = continual.in_sequence({"text": intents, "a": digits, "b": digits})
    assert [labels_of(stage.test)[0] for stage in scenario] == [0, 12, 22]
    assert labels_of(scenario[2].train) == list(scenario[2].labels) == list(range(22, 32))
    assert scenario.classes[11:13] == ["text/c11", "a/0"]
    batches = episodic.Batches(scenario[1].train, batch_size=8)
    assert batches[0].targets().shape == (8, 32)
    mixed = next(iter(episodic.Loader(batches, transform=images.Mixup())))
    assert mixed.labels.shape == (8, 32)
    assert torch.allclose(mixed.labels[:, 12:22].sum(1), torch.ones(8))
    assert labels_of(digits.select(split="train")) == list(range(10))


def test_teacher_logits_move_with_their_labels(intents):
    taught = load([{**row, "teacher_encoding": {"c0": 3.0, "c1": -2.0}} for row in texts(2)])
    logits = whole(continual.in_sequence([intents, taught])[1].train).teacher_logits
    assert logits[0].tolist() == [-10_000] * 12 + [3, -2]


def test_only_the_classes_present_are_counted_in_sequence(intents):
    chosen = [["c3", "c7", "c10"], ["c0", "c1"], ["c11"]]
    scenario = continual.in_sequence([intents.select(label=names) for names in chosen])
    assert scenario.classes == ["0/c3", "0/c7", "0/c10", "1/c0", "1/c1", "2/c11"]
    assert [stage.labels for stage in scenario] == [(0, 1, 2), (3, 4), (5,)]
    for stage in pickle.loads(pickle.dumps(scenario.subsample(0.9))):
        for corpus in (stage.train, stage.test):
            batch, own = whole(corpus), episodic.Batches(corpus, batch_size=1).classes
            names = [text.split()[0] for text in corpus.texts(batch.sample_ids)]
            assert [scenario.classes[n] for n in batch.labels] == [
                f"{stage.name}/{name}" for name in names
            ]
            assert [own[n] for n in batch.labels] == names
            assert batch.targets().shape == (len(names), 6)


def test_teacher_logits_close_up_with_their_labels():
    logits = {"c0": 3.0, "c1": -2.0, "c2": 5.0, "c3": 1.0}
    taught = load([{**row, "teacher_encoding": logits} for row in texts(4)])
    first, second = continual.in_sequence(
        [taught.select(label=["c1", "c3"]), taught.select(label=["c0", "c2"])]
    )
    assert whole(first.train).teacher_logits[0].tolist() == [-2, 1, -10_000, -10_000]
    assert whole(second.test).teacher_logits[0].tolist() == [-10_000, -10_000, 3, 5]


def test_saved_states_of_a_sequence_resume_unless_its_labels_closed_up():
    def resume(corpus, saved_fingerprint):
        stage = continual.in_sequence([corpus, corpus])[1]
        loader = episodic.Loader(episodic.Batches(stage.train, batch_size=4))
        state = {"format": 1, "source": saved_fingerprint, "epoch": 0, "consumed": 1, "end": 3}
        loader.load_state_dict(state)
        return len(list(loader))

    corpus = episodic.load(texts(12))
    assert resume(corpus, "3b681fc16b726535111788a9fc5e0f9b") == 2
    with pytest.raises(episodic.EpisodicError, match="saved for another"):
        resume(corpus.select(label=["c3", "c7"]), "d4d26e701df8c74c55dc9f9d1597bd4b")


def test_no_stage_has_a_class_that_was_selected_away(digits):
    languages = load(texts(9, language="de") + texts(9, language="en")).select(label=["c3", "c7"])
    for scenario in (
        continual.domain_incremental(languages, "language"),
        continual.class_incremental(languages, 2),
        continual.gaussian(languages, batch_size=1, stages=2, batches=2),
        continual.permuted_pixels(digits.select(label=[3, 7]), 2),
    ):
        assert {label for stage in scenario for label in stage.labels} == {3, 7}
        assert {label for stage in scenario for label in labels_of(stage.test)} == {3, 7}
        assert ", 2 classes among" in repr(scenario)


def test_domains_share_classes_and_a_test_set(scenarios):
    de, en = scenarios[2]
    assert (de.train.tasks(), en.train.tasks(), de.name) == (["de"], ["en"], "de")
    assert de.labels == en.labels == (0, 1, 2)
    assert de.test.fingerprint == en.test.fingerprint
    assert de.test_count == 18


def test_domains_that_number_classes_differently_are_refused():
    corpus = load(
        texts(3, language="de") + [r for r in texts(3, language="en") if r["label"] != "c0"]
    )
    with pytest.raises(episodic.EpisodicError, match="number their classes differently"):
        continual.domain_incremental(corpus, "language")


def test_permuted_pixels(digits, tmp_path):
    scenario, orders = continual.permuted_pixels(digits, 3, seed=0), []
    plain = torch.cat([whole(digits, split).pixel_values for split in ("train", "test")]).flatten(1)
    place_of = {tuple(column.tolist()): place for place, column in enumerate(plain.T)}
    for stage in pickle.loads(pickle.dumps(scenario)):
        both = torch.cat([whole(stage.train).pixel_values, whole(stage.test).pixel_values])
        orders.append([place_of[tuple(column.tolist())] for column in both.flatten(1).T])
    assert orders[0] == sorted(orders[1]) == sorted(orders[2]) != orders[1] != orders[2]
    assert len({stage.train.fingerprint for stage in scenario}) == 3
    with pytest.raises(episodic.EpisodicError, match="cannot keep"):
        scenario[1].train.save(tmp_path / "store")


def test_the_gaussian_schedules_worked_values():
    chances = continual.gaussian_chances()
    assert (5 * chances.argmax(0)).tolist() == list(range(5, 1000, 10))
    assert chances[0, 0] == pytest.approx(0.995012, abs=1e-6)
    assert chances[1, 5] == pytest.approx(0.606531, abs=1e-6)
    assert chances[100].sum() == pytest.approx(12.5331, abs=1e-4)
    assert continual.gaussian_chances(stages=210).shape == (210, 100)  # Not 105 peaks.
    with pytest.raises(episodic.EpisodicError, match="as many batches"):
        continual.gaussian_chances(stages=19)


def test_gaussian_stages_follow_their_chances():
    corpus = load(texts(100, train=30, test=1))
    scenario = continual.gaussian(corpus, batch_size=4)
    present = torch.stack([stage.mask for stage in scenario]).numpy()
    chances = np.exp(-((5 * np.arange(200)[:, None] - np.arange(5, 1000, 10)) ** 2) / 5000)
    for low in (0, 0.25, 0.5, 0.75):
        band = (chances >= low) & (chances <= low + 0.25)
        assert present[band].mean() == pytest.approx(chances[band].mean(), abs=0.05)
    for stage in scenario[::40]:
        assert (stage.train_count, stage.test_count) == (20, 100)
        assert set(labels_of(stage.train)) <= set(stage.labels)
    narrow = continual.gaussian(corpus, batch_size=1, width=2, shuffle_classes=True)
    assert all(stage.labels for stage in narrow)  # Most of these were empty at first.
    assert [s.labels[0] for s in narrow[1::2]] != sorted(s.labels[0] for s in narrow[1::2])


def test_every_scenario_reverses_and_subsamples(scenarios):
    for scenario in scenarios:
        assert list(scenario.reversed()) == list(scenario)[::-1]
        for stage, less, again in zip(
            scenario, *(scenario.subsample(0.5) for _ in "ab"), strict=True
        ):
            assert less.labels == stage.labels
            assert (less.train_count, less.test_count) == (
                stage.train_count // 2,
                stage.test_count // 2,
            )
            assert whole(less.train) == whole(again.train)
            for part, of in ((less.train, stage.train), (less.test, stage.test)):
                same = episodic.Batches(of, batch_size=1).gather(part.sample_ids())
                assert listed(whole(part)) == listed(same)
                assert set(part.sample_ids()) <= set(of.sample_ids())
    assert len(labels_of(scenarios[0].subsample(0.5)[0].train)) > 2  # Not the first classes only.


def test_masks(scenarios):
    stage = scenarios[0][1]
    logits = stage.masked(torch.zeros(2, 12))
    assert torch.equal(logits.softmax(1)[0], stage.mask / 4)
    assert F.cross_entropy(logits, (stage.mask / 4).expand(2, 12)) == pytest.approx(np.log(4))
    batch = whole(stage.train)
    smoothed = replace(batch, labels=0.9 * batch.targets() + 0.1 / 12)
    assert stage.loss(torch.zeros(24, 12), smoothed) == pytest.approx(np.log(4))


def test_a_stages_loss_refuses_rows_that_it_would_ignore(scenarios):
    first, second, _ = scenarios[0]
    replayed = whole(first.train)
    for batch in (replayed, replace(replayed, labels=0.9 * replayed.targets() + 0.1 / 12)):
        with pytest.raises(episodic.EpisodicError, match="For replayed rows"):
            second.loss(torch.zeros(len(batch), 12), batch)


def test_a_stage_gathers_only_its_own_samples(scenarios):
    first, second, _ = scenarios[0]
    with pytest.raises(episodic.EpisodicError, match="not in this corpus"):
        episodic.Batches(second.train, batch_size=1).gather(first.train.sample_ids())
    for stage in (scenarios[1][1], scenarios[3][1]):
        kept = whole(stage.train.take(stage.train.sample_ids()[:3]))
        assert listed(kept) == listed(episodic.Batches(stage.train, batch_size=3)[0])


def test_ten_items_on_two_ranks_in_batches_of_four():
    stage = continual.class_incremental(load(texts(6, test=5)), 3)[1]
    batches = episodic.Batches(stage.test, batch_size=4, pad_last=True)
    shares = [list(episodic.Loader(batches, rank=rank, world_size=2)) for rank in (0, 1)]
    assert [[len(batch) for batch in share] for share in shares] == [[4, 4], [4, 4]]
    assert [[int(batch.valid.sum()) for batch in share] for share in shares] == [[4, 2], [4, 0]]
    real = [batch.sample_ids[batch.valid] for step in zip(*shares, strict=True) for batch in step]
    assert torch.cat(real).tolist() == stage.test.sample_ids().tolist()
    assert shares[1][1].labels.tolist() == [-100] * 4


def test_the_metrics_worked_values(scenarios, tmp_path):
    matrix = continual.AccuracyMatrix(scenarios[0], [[0.9], [0.7, 0.8], [0.6, 0.85, 0.95]])
    names = "average", "learning", "forgetting", "signed_forgetting", "backward_transfer"
    assert [getattr(matrix, name) for name in names] == pytest.approx(
        [0.8, 0.88333, 0.15, 0.125, -0.125], abs=1e-5
    )
    assert [getattr(matrix.after(0), name) for name in names] == [0.9, 0.9, None, None, None]
    shared = continual.AccuracyMatrix(scenarios[2], [[0.5], [0.75]])
    assert [getattr(shared, name) for name in names] == [0.75, None, None, None, None]
    for each in (matrix, shared):
        each.plot(tmp_path / "matrix.svg")
        assert "Average accuracy" in (tmp_path / "matrix.svg").read_text()
    with pytest.raises(episodic.EpisodicError, match="All 3 stages"):
        matrix.record([1, 1, 1, 1])


def test_masked_and_unmasked_evaluation(intents):
    def predict(batch):  # It knows the label, but class 0 always looks better.
        return batch.targets() + 2 * (torch.arange(12) == 0)

    scenario = continual.class_incremental(intents, 3)
    matrix = continual.AccuracyMatrix(scenario)
    assert [matrix.evaluate(predict, batch_size=5) for _ in range(2)] == [[0.25], [0.25, 0]]
    assert matrix.evaluate(predict, masked=True) == [0.25, 1, 1]


@pytest.mark.parametrize("reverse", [False, True])
def test_classes_of_later_stages_need_not_compete(intents, reverse):
    scenario = continual.class_incremental(intents, 3, seed=1)
    scenario = scenario.reversed() if reverse else scenario
    favourite = scenario[1].labels[0]

    def predict(batch):
        return batch.targets() + 2 * (torch.arange(12) == favourite)

    matrix = continual.AccuracyMatrix(scenario)
    scores = [matrix.evaluate(predict, seen_only=True) for _ in scenario]
    assert scores == [[1], [0, 0.25], [0, 0.25, 0]]
    assert continual.AccuracyMatrix(scenario).evaluate(predict) == [0]
    assert continual.accuracy(predict, scenario[2], among=set(range(12)) - {favourite}) == 1
    with pytest.raises(episodic.EpisodicError, match="from 0 to 11"):
        continual.accuracy(predict, scenario[0], among=[12])


def test_real_ranks_agree_on_the_exact_accuracy(digits, tmp_path):
    (script := tmp_path / "score.py").write_text(f"""
import json, torch, episodic
from episodic import continual, images
torch.distributed.init_process_group("gloo")
stage, sizes = continual.permuted_pixels(episodic.open_store({str(digits.path)!r}), 1)[0], []
def predict(batch):
    sizes.append(len(batch))
    torch.distributed.barrier()
    return batch.pixel_values[:, 0, 0, :10]
flip = images.RandomFlip()
score = continual.accuracy(predict, stage, batch_size=3, distributed=True, transform=flip)
json.dump([score, sizes], open(f"{tmp_path}/{{torch.distributed.get_rank()}}.json", "w"))
torch.distributed.destroy_process_group()  # Or gloo's threads can abort the exit.
""")
    run(*TORCHRUN, 2, script)
    test = whole(digits, "test")
    right = int((test.pixel_values[:, 0, 0, :10].argmax(1) == test.labels).sum())
    for rank in (0, 1):
        assert json.loads((tmp_path / f"{rank}.json").read_text()) == [right / 20, [3] * 4]


def first_batch(benchmark, corpus, size=4):
    batches = episodic.Batches(corpus, batch_size=size)
    return next(iter(episodic.Loader(batches, transform=benchmark.transform)))


def test_cifar100_benchmarks(tmp_path):
    write_cifar(tmp_path / "cifar-100-binary/train.bin", 2500, 100)
    pixels, _ = write_cifar(tmp_path / "cifar-100-binary/test.bin", 100, 100, seed=1)
    split = catalog.get("split-cifar100", tmp_path)
    assert [(s.labels[0], s.train_count, s.test_count) for s in split] == [
        (10 * t, 250, 10) for t in range(10)
    ]
    assert (split.batch_size, split.epochs, split.reversed().masked) == (16, 5, True)
    for corpus in (split[3].train, split[3].test):
        batch = first_batch(split, corpus).pixel_values
        assert batch.shape == (4, 3, 224, 224)
        assert 0 <= batch.min() < batch.max() <= 1
    native = catalog.get("split-cifar100", tmp_path, mode="native")
    assert np.array_equal(first_batch(native, native[0].test).pixel_values, served(pixels[:4]))
    drifting = catalog.get("gaussian-cifar100", tmp_path)
    assert (len(drifting), drifting[100].train_count, drifting[100].test_count) == (200, 80, 100)


@pytest.mark.parametrize(("mode", "side"), [("native", 32), ("resized", 224)])
def test_five_datasets(tmp_path, mode, side):
    write_cifar10(tmp_path / "cifar10")
    write_mnist(tmp_path / "mnist")
    write_mnist(tmp_path / "fashion-mnist", seed=5)
    write_idx(tmp_path / "notmnist", "t10k", 100)
    write_svhn(tmp_path / "svhn/train_32x32.mat", 20)
    with pytest.raises(episodic.DataError, match=r"'test_32x32.mat' in .*svhn.*ufldl.stanford.edu"):
        catalog.get("5-datasets", tmp_path)
    write_svhn(tmp_path / "svhn/test_32x32.mat", 10, seed=1)
    benchmark = catalog.get("5-datasets", tmp_path, mode=mode)
    for offset, stage in zip(range(0, 50, 10), benchmark, strict=True):
        assert labels_of(stage.train) == labels_of(stage.test) == list(range(offset, offset + 10))
        assert first_batch(benchmark, stage.train).pixel_values.shape == (4, 3, side, side)
    assert (benchmark[3].train_count, benchmark[3].test_count) == (80, 20)
    untouched = copy.deepcopy(options := {"sets": ["svhn", "mnist"], "mode": mode})
    assert [stage.name for stage in catalog.get("5-datasets", tmp_path, **options)] == [
        "svhn",
        "mnist",
    ]
    assert options == untouched


def test_imagenet_r(tmp_path):
    names = [f"n0{1443537 + number}" for number in range(200)]
    pixels = write_folders(tmp_path / "imagenet-r", names[:2], 25, (32, 32, 3))
    with pytest.raises(episodic.DataError, match="200 class folders, not 2"):
        catalog.get("split-imagenet-r", tmp_path, mode="native")
    write_folders(tmp_path / "imagenet-r", names[2:], 5, (4, 6, 3))
    full, tuning = (
        catalog.get("split-imagenet-r", tmp_path, stages=100, mode="native", tuning=tuning)
        for tuning in (False, True)
    )
    assert (full.classes, labels_of(full[1].test), full.batch_size, full.epochs) == (
        names,
        [2, 3],
        24,
        50,
    )
    assert [(b[0].train_count, b[0].test_count) for b in (full, tuning)] == [(40, 10), (32, 8)]
    assert {*tuning[0].train.sample_ids(), *tuning[0].test.sample_ids()} == {
        *full[0].train.sample_ids()
    }
    # Training images are not encoded again, so they lose nothing.
    assert np.array_equal(
        whole(full[0].train).pixel_values, served(pixels[full[0].train.sample_ids()])
    )


def test_core50(tmp_path):
    folders = [f"s{session}/o{thing}" for session in range(1, 12) for thing in range(1, 51)]
    write_folders(tmp_path / "core50_128x128", folders, 2, (32, 32, 3))
    benchmark = catalog.get("core50", tmp_path, mode="native", rand_augment=True)
    assert [stage.name for stage in benchmark] == ["s1", "s2", "s4", "s5", "s6", "s8", "s9", "s11"]
    assert (benchmark.classes, benchmark.masked) == ([f"o{n}" for n in range(1, 51)], False)
    assert sorted(benchmark[0].test.tasks()) == ["s10", "s3", "s7"]
    seen = []
    continual.accuracy(
        lambda b: seen.append(b.pixel_values) or b.targets(),
        benchmark[0],
        batch_size=16,
        transform=benchmark.transform,
    )
    assert torch.equal(torch.cat(seen), whole(benchmark[0].test).pixel_values)
    assert len(torch.cat(seen)) == 300
    within = catalog.get("core50", tmp_path, within_domains=True)
    assert {(stage.train_count, stage.test_count) for stage in within} == {(80, 160)}


def test_omniglots_test_alphabets_are_unseen(real_data):
    corpus = catalog.get("omniglot", real_data / "omniglot", rotations=True)
    train, test = ({name.split("/")[0] for name in corpus.classes(s)} for s in ("train", "test"))
    assert (len(train), len(test), train & test) == (5, 3, set())
    assert len(corpus.classes("train")) == 4 * 136


def test_the_catalogue_explains_mistakes(tmp_path, command):
    for arguments, options, message in [
        (["split-cifar"], {}, "Did you mean 'split-cifar100'"),
        (["core50", tmp_path], {"crops": 1}, "Did you mean 'crop'"),
        (["core50"], {}, "needs root="),
        (["omniglot", tmp_path], {}, "'images_background.zip' or .*github.com/brendenlake"),
    ]:
        with pytest.raises(episodic.EpisodicError, match=message):
            catalog.get(*arguments, **options)
    assert "tuning=False" in command("catalog")


def test_the_examples(real_data):
    output = run(ROOT / "examples/continual.py", real_data / "notmnist")
    forgetting = [float(line.split("forgetting ")[1].split("%")[0]) for line in output.splitlines()]
    assert forgetting[0] > 85 > 60 > forgetting[1]
    output = run(
        ROOT / "examples/omniglot.py", real_data / "omniglot", "--steps", 25, "--score-episodes", 20
    )
    assert float(output.split(" ±")[0].split()[-1]) > 50
