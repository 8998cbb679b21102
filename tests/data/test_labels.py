import json

import pytest

from lr_torch.data.labels import LEFT_OUT, MAX_CLASSES, Classes
from lr_torch.errors import InputError


def test_numbers_sort_by_value_and_text_whatever_its_case():
    assert Classes.choose(["b", 10, "A", 2.0, "-1"]).names == ("-1", "2", "10", "A", "b")


def test_spellings_of_one_label_are_one_class():
    classes = Classes.choose(["Yes", "no", " YES", "1", "1.0"])
    assert classes.names == ("1", "no", "Yes")
    assert classes.indices(["yes.", 1.0, "NO"]) == [2, 0, 1]


def test_long_numbers_stay_distinct():
    assert len(Classes.choose(["9007199254740992", "9007199254740993"])) == 2


@pytest.mark.parametrize("labels", [("yes", "no"), ("TRUE", "FALSE"), ("on", "off"), (1, 0)])
def test_a_yaml_boolean_matches_its_words(labels):
    assert Classes.choose(labels, positive=False).names == tuple(map(str, labels))


def test_one_class_against_the_rest_of_those_kept():
    classes = Classes.choose(range(10), classes=[8, 3, 5], positive=5)
    assert classes.names == ("not 5", "5")
    assert classes.indices([3, 5, 8, 9]) == [0, 1, 0, LEFT_OUT]
    assert Classes.from_json(json.loads(json.dumps(classes.to_json()))) == classes


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["cat", "Cat"],), "only one class"),
        ((["cat", "dog"], None, "dogs"), r"data\.positive: 'dogs'.*Did you mean 'dog'"),
        (([0, 1], [0, 7]), r"data\.classes: '7'"),
        (([0, 1], None, 1, 1), "both name '1'"),
        ((range(MAX_CLASSES + 1),), "The limit is 10,000"),
    ],
)
def test_bad_choices(arguments, message):
    with pytest.raises(InputError, match=message):
        Classes.choose(*arguments)


def test_an_unknown_label():
    with pytest.raises(InputError, match="'c' is not one of the model's classes"):
        Classes.choose("ab").indices("c")


def test_short_labels_that_differ_in_case_stay_apart_once_saved():
    chosen = Classes.choose(["a", "A", "b"], positive="a")
    assert Classes.from_json(json.loads(json.dumps(chosen.to_json()))).indices("aAb") == [1, 0, 0]
