"""No malformed profile or preset reaches a kernel."""

import math

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

import rtstf
from rtstf.settings import resolve
from rtstf.settings.schema import Settings
from tests.files.helpers import noise
from tests.files.test_stored import STORED

GOOD = rtstf.Profile.load(STORED / "profile.json")
BINS = len(GOOD.statistics(GOOD.seats[0]))


def with_seat(**changes):
    return structs.replace(GOOD, seats=(structs.replace(GOOD.seats[0], **changes), *GOOD.seats[1:]))


def with_number(row, column, value):
    packed = GOOD.statistics(GOOD.seats[0])
    packed[row, column] = value
    return with_seat(statistics=packed.tobytes())


DAMAGED = {
    "negative power": with_number(50, 0, -1),
    "coherence over 1": with_number(50, 1, 100),
    "one huge power": with_number(50, 3, 1e5),
    "NaN": with_number(50, 2, math.nan),
    "half a bin": with_seat(statistics=GOOD.seats[0].statistics[:-6]),
    "tiny gains": with_seat(gains=(1e-30, 0)),
    "huge gains": with_seat(gains=(900, 1)),
    "no gains at all": structs.replace(GOOD, seats=with_seat(gains=(0, 0)).seats[:1]),
    "NaN gain": with_seat(gains=(math.nan, 1)),
    "a delay of a second": with_seat(delays_ms=(0, 999)),
    "infinite delay": with_seat(delays_ms=(0, math.inf)),
    "a channel twice": structs.replace(GOOD, channels=(2, 2), wired=(2, 2)),
    "trim": structs.replace(GOOD, trims=(1e-3, 1e3)),
    "bin_hz": structs.replace(GOOD, bin_hz=1e-3),
    "NaN bin_hz": structs.replace(GOOD, bin_hz=math.nan),
    "positions": structs.replace(GOOD, positions=((0, 0),)),
    "text for seats": structs.replace(GOOD, seats="none"),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_damage_is_refused_in_a_file_and_from_python(tmp_path, name):
    (path := tmp_path / "room.json").write_bytes(msgspec.json.encode(DAMAGED[name]))
    for profile in path, DAMAGED[name]:
        with pytest.raises(rtstf.Error, match="is damaged"):
            rtstf.Separator(8000, 2, profile=profile)


def test_a_seat_that_only_keeps_its_output_open_is_no_damage():
    assert rtstf.Separator(8000, 2, profile=with_seat(gains=(0, 0))).found == (1, 2)


def test_rounding_in_the_statistics_is_made_good():
    packed = np.tile(np.float32([1, 1.005, 0, 1]), (BINS, 1))
    profile = with_seat(statistics=packed.tobytes())
    np.testing.assert_allclose(profile.statistics(profile.seats[0]), [[1.005, 1.005, 0, 1.005]] * BINS, rtol=1e-6)


NUMBERS = st.one_of(st.floats(-3, 3, width=32), st.floats(-600, 600, width=32), st.floats(width=32))
PAIRS = st.tuples(NUMBERS, NUMBERS)


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(
    st.one_of(
        st.builds(with_number, st.integers(0, BINS - 1), st.integers(0, 3), NUMBERS),
        st.builds(with_seat, delays_ms=PAIRS),
        st.builds(with_seat, gains=PAIRS),
        st.builds(structs.replace, st.just(GOOD), trims=st.tuples(*[st.floats(0, 250)] * 2)),
        st.builds(structs.replace, st.just(GOOD), bin_hz=st.floats(0, 120)),
    )
)
def test_a_profile_is_refused_or_gives_bounded_audio(profile):
    try:
        separator = rtstf.Separator(8000, 2, profile=profile)
    except rtstf.Error:
        return
    assert np.abs(separator.process(noise(4000))).max() < 10


@pytest.mark.parametrize("start", ['{"rtstf_profile": 1, "other": ', '{"other": ', ""])
def test_a_deeply_nested_profile_is_refused(tmp_path, start):
    (path := tmp_path / "room.json").write_text(start + "[" * 200_000)
    with pytest.raises(rtstf.Error, match="not a profile"):
        rtstf.Profile.load(path)


def every_key():
    for field in structs.fields(Settings):
        if isinstance(field.default, msgspec.Struct):
            yield from ((field.name, name) for name in field.default.__struct_fields__)
        else:
            yield (field.name,)


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf, [[math.nan, 0], [0, 1]], "a\0", range(10**12)])
def test_no_key_takes_what_is_no_number_or_name(value):
    for *table, key in every_key():
        with pytest.raises(rtstf.UsageError, match=key):
            resolve(**({table[0]: {key: value}} if table else {key: value}))


def test_settings_made_in_python_are_checked_too():
    with pytest.raises(rtstf.UsageError, match="max_reduction"):
        rtstf.Separator(8000, 2, preset=Settings(max_reduction=math.nan))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.toml", "positions = " + "[" * 100_000, "nested too deeply"),
        ("a.toml", "a = " + "{b = " * 100_000, "nested too deeply"),
        ("a.toml", "a." * 100_000 + "a = 1", "nested too deeply"),
        ("a.toml", "positions = " + "[" * 300 + "]" * 300, "positions"),
        ("a.toml", "sources = " + "9" * 5000, "too long"),
        ("a.toml", "sources = 0x" + "f" * 5000, "sources"),
        ("a.toml", "#" * 2**21, "too large"),
        ("a.json", '{"settings": ' + "[" * 100_000, "not a report"),
        ("a.json", '{"settings": {"max_reduction": NaN}}', "max_reduction"),
    ],
    ids=lambda value: value[:14],
)
def test_a_monstrous_preset_gets_one_short_line(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(rtstf.UsageError, match=cause) as refusal:
        resolve(tmp_path / name)
    assert len(str(refusal.value)) < 400
