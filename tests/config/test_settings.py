import contextlib
from dataclasses import replace

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from lr_torch.cli.command import Parser
from lr_torch.cli.flags import add_flags, flag_settings
from lr_torch.config.settings import KEYS, make_config, read_settings, to_yaml
from lr_torch.config.values import MAX_BYTES
from lr_torch.data.labels import Classes
from lr_torch.errors import InputError
from lr_torch.train import EXAMPLES


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "config.yaml"

    def read(text):
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return read_settings(path)

    return read


def flags(*words):
    parser = Parser("train", None)
    add_flags(parser)
    return flag_settings(parser.parse(words))


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        ("fit: {lr: 1e-3}", "fit.lr", 0.001),
        ("fit: {lr: '.5'}", "fit.lr", 0.5),
        ("fit: {l2: 0}", "fit.l2", 0.0),
        ("fit: {l2: CV}", "fit.l2", "cv"),
        ("fit: {l2: null}", "fit.l2", None),
        ("fit: {epochs: 1e2}", "fit.epochs", 100),
        ("fit: {epochs: 010}", "fit.epochs", 10),
        ("fit: {firth: Yes}", "fit.firth", True),
        ("fit: {class_weight: [1, 2.5]}", "fit.class_weight", [1.0, 2.5]),
        ("fit.batch_size: full", "fit.batch_size", "full"),
        ("data: {target: -1}", "data.target", -1),
        ("data: {target: '2020'}", "data.target", "2020"),
        ("data: {positive: NO}", "data.positive", "NO"),
        (
            "data: {classes: [007, 1.10, 12:30, 2024-01-01]}",
            "data.classes",
            ["007", "1.10", "12:30", "2024-01-01"],
        ),
        ("data: {drop: id}", "data.drop", ["id"]),
        ("data: {reference: {on: off}}", "data.reference", {"on": "off"}),
    ],
)
def test_a_value_gets_its_keys_type(read, text, key, value):
    assert read(text) == {key: value}
    assert type(read(text)[key]) is type(value)


def test_yes_and_no_match_a_tables_labels(read):
    written = read("data: {positive: no, classes: [no, yes]}")
    chosen = Classes.choose(["yes", "no", "maybe"], written["data.classes"], written["data.positive"])
    assert chosen.names == ("yes", "no")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fit: {lr: fast}", "fit.lr must be a number, not 'fast'"),
        ("fit: {lr: true}", "fit.lr must be a number"),
        ("fit: {lr: .nan}", "fit.lr must be a number"),
        ("fit:\n  lr: 0,1", "fit.lr must be a number, not '0,1'"),
        ("fit: {epochs: 2.5}", "fit.epochs must be a whole number"),
        ("fit: {solver: exakt}", "fit.solver must be sgd or exact.*Did you mean 'exact'"),
        ("fit: {epoch: 3}", "no key fit.epoch. Did you mean 'fit.epochs'"),
        ("lr: 0.1", "Did you mean 'fit.lr'"),
        ("dta: {source: mnist}", "no key dta. Did you mean 'data'"),
        ("data: {classes: [[0], 1]}", "data.classes"),
        ("fit: 3", "fit in .* must be a section"),
        ("seed: 1\nseed: 2", "line 2.*seed is set twice"),
        ("fit.lr: 1\nfit: {lr: 2}", "fit.lr is set twice"),
        ("fit:\n\tlr: 1", "line 2.*plain spaces in place of its tabs"),
        ("- seed", "must hold `key: value` lines"),
        ("seed: !!python/object/apply:os.getpid []", "seed must be a whole number"),
        (b"data: {target: caf\xe9}", "not UTF-8"),
        pytest.param("seed: " + "[" * 100_000, "more than 8 levels", id="deep"),
        pytest.param("#" * (MAX_BYTES + 1), "larger than 1 MiB", id="large"),
    ],
)
def test_a_mistake_is_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_aliases_that_multiply_give_a_short_message(read):
    lists = ["&a0 [x, x]", *(f"&a{i + 1} [{', '.join([f'*a{i}'] * 9)}]" for i in range(30))]
    with pytest.raises(InputError, match="seed must be") as error:
        read(f"seed: [{', '.join(lists)}]")
    assert len(str(error.value)) < 500


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(read, encoding):
    assert read("data:\r\n  target: café\r\n".encode(encoding)) == {"data.target": "café"}


def test_paths_follow_the_file_and_flags_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/a.yaml").write_text("data: {path: rows.csv}")
    monkeypatch.chdir(tmp_path)
    assert read_settings(tmp_path / "project/a.yaml") == {"data.path": str(tmp_path / "project/rows.csv")}
    assert flags("--data.path", "rows.csv") == {"data.path": str(tmp_path / "rows.csv")}


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--fit.lr=1e-3", "--fit.firth"], {"fit.lr": 0.001, "fit.firth": True}),
        (["--fit.firth", "false", "--fit.l2", "null"], {"fit.firth": False, "fit.l2": None}),
        (["--data.classes", "3", "8"], {"data.classes": [3, 8]}),
        (["--data.classes", "[3,", "8]"], {"data.classes": [3, 8]}),
        (["--data.drop", "Name, first"], {"data.drop": ["Name, first"]}),
        (["--data.target", "-1"], {"data.target": -1}),
        (["--data.target", "# paid: [y/n]"], {"data.target": "# paid: [y/n]"}),
        (["--data.reference", "{ses: low}"], {"data.reference": {"ses": "low"}}),
    ],
)
def test_flags(words, expected):
    assert flags(*words) == expected


def test_an_unknown_flag_gets_the_nearest():
    with pytest.raises(InputError, match=r"Did you mean '--fit.lr'"):
        flags("--fit.rl", "1")


def test_defaults_that_follow_from_other_keys(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n")
    table = {"data.path": str(tmp_path / "a.csv"), "data.target": "y"}
    assert make_config({"data.source": "points"}).fit.solver == "sgd"
    assert make_config(table).fit.solver == "exact"
    assert make_config(table).data.test_fraction == 0.2
    assert make_config(table | {"fit.l2": 0}).data.test_fraction == 0


@pytest.mark.parametrize("name", sorted(file.name for file in EXAMPLES.glob("*.yaml")))
def test_each_example_is_read(name):
    assert read_settings(EXAMPLES / name).keys() & {"data.source", "data.path"}


def test_each_key_has_help_and_is_in_the_manual():
    manual = (EXAMPLES.parent / "docs/commands.md").read_text(encoding="utf-8")
    assert [name for name, key in KEYS.items() if not key.help or f"`{name}`" not in manual] == []


words = st.sampled_from(["yes", "No", "null", "~", "true", "1", "1e-3", "007", "", " a", "a: b", "#", "["])
labels = st.one_of(words, st.text(max_size=8).filter(str.isprintable), st.integers(-9, 9), st.booleans())


@settings(max_examples=60)
@given(labels, st.lists(labels, min_size=2, max_size=4), st.floats(1e-300, 1e300), st.integers(0, 2**32 - 1))
def test_a_written_config_reads_back_the_same(read, positive, classes, lr, seed):
    given = {"data.positive": positive, "data.classes": classes, "fit.lr": lr, "seed": seed}
    config = make_config({"data.source": "points", "run_dir": "somewhere", **given})
    assert repr(make_config(read(to_yaml(config)))) == repr(replace(config, run_dir=None))


values = st.recursive(
    labels | st.none() | st.floats() | st.integers(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=200)
@given(st.sampled_from(sorted(KEYS)), values)
def test_any_value_is_taken_or_refused_by_the_name_of_its_key(read, key, value):
    try:
        make_config({"data.source": "points"} | read(yaml.safe_dump({key: value})))
    except InputError as error:
        assert key in str(error)


@settings(max_examples=200)
@given(st.binary(max_size=20) | st.text(" \n:-[]{},&*!|>'\"#?%\\Uuxafit01", max_size=30))
def test_any_file_is_read_or_refused(read, text):
    with contextlib.suppress(InputError):
        assert read(text).keys() <= KEYS.keys()
