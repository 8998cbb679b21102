import pytest

from lr_torch.data.arrays import ArraysPreparation
from lr_torch.data.options import DataOptions
from lr_torch.data.sources import describe, restore, with_source
from lr_torch.errors import InputError


@pytest.mark.parametrize(
    ("file", "text", "path", "source"),
    [
        ("a/x.npy", "", "a", "arrays"),
        ("a/cat/1.png", "", "a", "images"),
        ("a", "# comment\n-1\n+1 3:1 11:0.5 \n", "a", "libsvm"),
        ("a.txt", "1 1:1\n0 1:2", "a.txt", "libsvm"),
        ("a.txt", "1 2 3\n4 5 6\n", "a.txt", "table"),
        ("a.csv", "late,time\n1,12:30\n", "a.csv", "table"),
    ],
)
def test_the_source_follows_from_the_path(tmp_path, file, text, path, source):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text(text)
    assert with_source(DataOptions(path=str(tmp_path / path))).source == source


def test_a_missing_file_gets_the_nearest_name(tmp_path):
    (tmp_path / "houses.csv").touch()
    with pytest.raises(InputError, match=r"data.path: .* Did you mean 'houses.csv'"):
        with_source(DataOptions(path=str(tmp_path / "house.csv")))


def test_a_key_that_the_source_would_ignore_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"data.weight has no meaning for the source arrays"):
        with_source(DataOptions(source="arrays", path=str(tmp_path), weight="w"))
    with pytest.raises(InputError, match=r"data.path has no meaning for the source mnist"):
        with_source(DataOptions(source="mnist", path=str(tmp_path)))


def test_a_preparation_is_restored_or_refused():
    assert restore(describe(ArraysPreparation(3)), 2) == ArraysPreparation(3)
    with pytest.raises(InputError, match="Upgrade"):
        restore({"kind": "sound"}, 2)
    for damaged in (None, {"kind": "arrays"}, {"kind": "libsvm", "settings": {}}):
        with pytest.raises(InputError, match="damaged"):
            restore(damaged, 2)
