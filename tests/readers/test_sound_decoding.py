"""A clip is the whole of its sound, on its own channel and at the corpus's rate."""

from io import BytesIO

import numpy as np
import pytest
import soundfile

import episodic
from episodic import audio
from tests.helpers import whole
from tests.sound_files import clip, groups, tone, write_sound

# With what looks like frames inside it, as a cover picture may have.
ID3_TAG = b"ID3\x03\0\0\0\0\x08\0" + (b"\xff\xf3\x18\xc4" + bytes(32)) * 28 + bytes(16)
# The encoder's and the decoder's delays, which only the Xing header tells a decoder to drop.
DELAY = 576 + 529


def encoded(wave, rate=16_000, container="MP3", **options):
    soundfile.write(content := BytesIO(), wave, rate, format=container, **options)
    return content.getvalue()


def decoded(content):
    return soundfile.read(BytesIO(content), dtype="float32", always_2d=True)[0].mean(1)


def without_header(content):
    return content[content.index(content[:2], content.index(b"LAME") + 36) :]


def loud_then_quiet(rate):
    return np.r_[clip(rate // 2), tone(300, 3.5, rate) / 100]


def stored(folder, content, ending="mp3"):
    (folder / "a").mkdir(exist_ok=True)
    (folder / f"a/0.{ending}").write_bytes(content)
    return whole(episodic.load(folder)).input_values[0].numpy()


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize(("rate", "channels"), [(44_100, 1), (48_000, 2), (16_000, 2), (8000, 1)])
def test_an_mp3_without_a_xing_header_is_decoded_to_its_end(tmp_path, rate, channels, direction):
    content = encoded(np.c_[(loud_then_quiet(rate)[::direction],) * channels], rate)
    expected, wave = decoded(content), stored(tmp_path, without_header(content))
    assert 0 <= len(wave) - DELAY - len(expected) < 2 * 1152
    assert np.allclose(wave[DELAY : DELAY + len(expected)], expected, atol=1e-4)


def test_tags_and_a_header_without_a_count_change_nothing(tmp_path):
    content = encoded(loud_then_quiet(16_000))
    bare, count = without_header(content), content.index(b"Xing") + 8
    expected = stored(tmp_path, bare)
    assert len(expected) > 64_000
    for variant in (
        ID3_TAG + bare + b"TAG" + b"\xff" * 125,
        content[:count] + bytes(4) + content[count + 4 :],
    ):
        assert np.array_equal(stored(tmp_path, variant), expected)


def test_a_constant_bitrate_is_decoded_as_libsndfile_does(tmp_path):
    content = encoded(clip(40_000), bitrate_mode="CONSTANT", compression_level=0.5)
    for variant in (content, ID3_TAG + content, without_header(content)):
        assert np.allclose(stored(tmp_path, variant), decoded(variant), atol=1e-6)


@pytest.mark.parametrize("has_header", [True, False])
def test_an_mp3_that_lacks_only_its_end_is_cut_short(tmp_path, has_header):
    content = encoded(clip(64_000), bitrate_mode="CONSTANT", compression_level=0.5)
    content = content if has_header else without_header(content)
    with pytest.raises(episodic.DataError, match=r"0.mp3: .*cut short"):
        stored(tmp_path, content[:-1001])


def test_an_mp3_cut_between_frames_is_known_by_its_header(tmp_path):
    content = encoded(clip(64_000), bitrate_mode="CONSTANT", compression_level=0.5)
    frame_size = len(content) - len(without_header(content))
    with pytest.raises(episodic.DataError, match=r"0.mp3: .*cut short"):
        stored(tmp_path, content[: -3 * frame_size])


@pytest.mark.parametrize("container", ["MP3", "OGG"])
def test_files_joined_end_to_end_are_decoded_whole(tmp_path, container):
    first, second = (encoded(tone(hertz) / 2, container=container) for hertz in (300, 500))
    wave = stored(tmp_path, first + second, container.lower())
    assert 32_000 <= len(wave) < 37_000
    peaks = [abs(np.fft.rfft(half)).argmax() for half in (wave[:16_000], wave[-16_000:])]
    assert peaks == [300, 500]
    slower = encoded(tone(500, rate=8000) / 2, 8000, container)
    with pytest.raises(episodic.DataError, match="change midway"):
        stored(tmp_path, first + slower, container.lower())


def test_a_flac_file_from_a_pipe_is_told_from_a_cut_one(tmp_path):
    content = encoded(clip(), container="FLAC")
    with pytest.raises(episodic.DataError, match="gives no length"):
        stored(tmp_path, content[:22] + bytes(4) + content[26:], "flac")


def call(folder, *tracks):
    write_sound(folder / "call.wav", np.c_[clip(seed=0), clip(seed=1)])
    segments = "".join(
        f'<segment start="0.05" {track}><speaker name="s{n}"/><orth>a</orth></segment>'
        for n, track in enumerate(tracks)
    )
    recording = f'<recording name="r" audio="call.wav">{segments}</recording>'
    (folder / "calls.xml").write_text(f'<corpus name="c">{recording}</corpus>')
    return episodic.load(folder / "calls.xml")


def test_a_bliss_segment_is_its_own_track(tmp_path):
    left, right = (clip(seed=seed)[800:] for seed in (0, 1))
    for tracks, expected in {
        ('track="1"', 'track="0"', ""): [right, left, (left + right) / 2],
        ("", 'track="1"'): [left, right],
        ("",): [(left + right) / 2],
    }.items():
        assert np.array_equal(whole(call(tmp_path, *tracks)).input_values, expected)


def test_bliss_segments_without_names_are_numbered(tmp_path):
    corpus = call(tmp_path, 'track="0"', 'track="1"')
    assert audio.tags(corpus, [0, 1]) == ["c/r/1", "c/r/2"]
    assert groups(corpus, whole(corpus)) == {"s0", "s1"}


@pytest.mark.parametrize(("track", "message"), [("2", "no track 2"), ("-1", "from 0, not '-1'")])
def test_a_track_that_the_recording_lacks_is_refused(tmp_path, track, message):
    with pytest.raises(episodic.DataError, match=message):
        call(tmp_path, f'track="{track}"')


@pytest.mark.filterwarnings("ignore:The clips have several sample rates")
def test_several_rates_give_the_same_sound_in_any_order(tmp_path):
    def write(folder, name, rate):
        # The second tone is above what 16,000 Hz can hold, and must not fold back.
        wave = tone(440, 0.1, rate) / 2 + tone(12_000, 0.1, rate) / 4 * (rate > 24_000)
        write_sound(tmp_path / folder / f"a/{name:03}.wav", wave, rate)

    rates = [8000] * 150 + [16_000, 22_050, 48_000]
    for number, rate in enumerate(rates):
        write("rising", number, rate)
        write("falling", len(rates) - number, rate)
        write("grown", number, rate)
        if number == 149:
            assert episodic.load(tmp_path / "grown").notes["sample_rate"] == 8000
    corpora = [episodic.load(tmp_path / name) for name in ("rising", "falling", "grown")]
    rising, falling, grown = (whole(corpus).input_values.numpy() for corpus in corpora)
    assert abs(rising - tone(440, 0.1) / 2)[:, 100:-100].max() < 0.002
    assert np.array_equal(rising, falling[::-1])
    assert np.array_equal(rising, grown)
    assert len({corpus.fingerprint for corpus in corpora}) == 1
