import pytest
from PIL import Image

from lr_torch import InputError
from lr_torch.data.options import DataOptions
from lr_torch.data.pictures import folders as images

SHADES = {"cat": 51, "dog": 102, "owl": 204}


def load(root, **options):
    return images.load(DataOptions(path=str(root), image_size=4, **options), seed=0)


def fill(root, shades=SHADES, count=5):
    for name, shade in shades.items():
        (root / name).mkdir(parents=True)
        for number in range(count):
            Image.new("L", (6 + number, 9), shade).save(root / name / f"{number}.png")
    return root


def test_each_picture_keeps_its_class_and_name_through_the_split(tmp_path):
    for name in ("empty", ".ipynb_checkpoints"):
        (tmp_path / name).mkdir()
    dataset = load(fill(tmp_path))
    assert dataset.classes.names == ("cat", "dog", "owl")
    assert dataset.train.x.shape == (12, 48)
    assert dataset.test.y.tolist() == [0, 1, 2]
    assert dataset.train.notes == ["Skipped folders without pictures: 'empty'."]
    for part in (dataset.train, dataset.test):
        for x, y, file in zip(part.x, part.y, part.ids["file"], strict=True):
            name = dataset.classes.names[y]
            assert file.startswith(name)
            assert x.tolist() == pytest.approx([SHADES[name] / 255] * 48)


def test_grey_one_class_against_the_rest_and_a_test_folder(tmp_path):
    test_path = str(fill(tmp_path / "b", count=1))
    dataset = load(fill(tmp_path / "a"), colour=False, positive="dog", test_path=test_path)
    assert dataset.classes.names == ("not dog", "dog")
    assert dataset.train.x.shape == (15, 16)
    assert dataset.test.y.tolist() == [0, 1, 0]


def test_classes_that_are_left_out_are_not_read(tmp_path):
    (fill(tmp_path) / "owl" / "broken.png").write_text("")
    assert load(tmp_path, classes=["cat", "dog"], test_fraction=0).train.y.tolist() == [0] * 5 + [1] * 5
    with pytest.raises(InputError, match=r"broken\.png"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("shades", "message"),
    [
        ({}, "holds no pictures"),
        ({"cat": 0}, "only one class"),
        ({"train/cat": 0, "test/cat": 0}, "splits and not classes"),
    ],
)
def test_a_folder_of_the_wrong_shape_is_refused(shades, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load(fill(tmp_path, shades))


def test_pictures_without_class_folders_are_refused(tmp_path):
    with pytest.raises(InputError, match="folder of its own"):
        load(fill(tmp_path) / "cat")
