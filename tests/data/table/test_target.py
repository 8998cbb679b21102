import pytest

from lr_torch.errors import InputError


@pytest.fixture
def read_target(read):
    return lambda labels, **options: read([["x", "y"], *enumerate(labels)], **options)


def test_labels_stay_the_users_own_in_their_commonest_spelling(read_target):
    dataset = read_target(["yes ", "No", "Yes", "NO.", "Yes", "No"])
    assert (dataset.classes.names, dataset.train.y.tolist()) == (("No", "Yes"), [1, 0, 1, 0, 1, 0])


def test_yaml_booleans_match_yes_and_no(read_target):
    labels = ["yes", "no", "maybe", "no"]
    assert read_target(labels, positive=True).train.y.tolist() == [1, 0, 0, 0]
    kept = read_target(labels, classes=[False, True])
    assert (kept.classes.names, kept.train.y.tolist()) == (("no", "yes"), [1, 0, 0])
    assert "Left out 1 row with a label that is not in data.classes." in kept.train.notes


def test_the_reference_class_comes_first(read_target):
    assert read_target("abcabc", reference={"y": "b"}).classes.names == ("b", "a", "c")


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([1000 + 37 * row for row in range(30)] * 4, "'y' is not a class: it holds 30 distinct numbers"),
        (["$120,000", "$95,000", "$310,000", "$99,000"], "is not a class"),
        ([0.5, 1.25, 2.5] * 4, "is not a class"),
        ([f"name {row}" for row in range(12)], "is not a class"),
        (range(10_001), "limit of 10,000 classes"),
        (["yes", "Yes"], "only one class, 'yes'"),
        (["yes", "", "no", ""], "row 3, column 'y'.*missing in 2 rows"),
        (["-", 0, 1], "row 2, column 'y': '-' is no label"),
        (["yes", "no"] * 10 + ["yse"], "row 22, column 'y': 'yse' is in no other row"),
        (["yes", "no", "NA"], r"row 4, column 'y': 'NA'.*data\.classes"),
    ],
)
def test_a_target_that_is_no_set_of_classes(read_target, labels, message):
    with pytest.raises(InputError, match=message):
        read_target(labels)


def test_targets_that_are_classes_after_all(read_target):
    assert len(read_target(list(range(100)) * 5).classes) == 100
    assert len(read_target([0.5, 1.25, 2.5] * 4, categorical=["y"]).classes) == 3
    assert read_target("+-+-").classes.names == ("+", "-")
    assert len(read_target("ab" * 10 + "c", classes=["a", "b", "c"]).classes) == 3
    assert read_target(["NA", "EU"], classes=["NA", "EU"]).classes.names == ("EU", "NA")


def test_a_class_of_one_row_is_named(read_target):
    assert "'yse' has only row 6" in read_target(["yes", "no", "yes", "no", "yse"]).train.notes[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "Chrun"}, "no column 'Chrun'. Did you mean 'Churn'"),
        ({"target": 2}, "no column '2'"),
        ({"target": None}, "data.target must name the column to predict: 'age', 'Churn'"),
        ({"target": -1, "drop": ["agee"]}, "data.drop: .* Did you mean 'age'"),
        ({"target": -1, "features": ["age", "churn"]}, "cannot also be in data.features"),
    ],
)
def test_columns_that_the_options_get_wrong(read, options, message):
    with pytest.raises(InputError, match=message):
        read("age,Churn\n1,no\n2,yes\n", **options)


def test_mixed_spellings_of_yes_and_no_are_refused(read):
    rows = [["x", "y"], *enumerate(["Y", "N", "Yes", "No"] * 5)]
    with pytest.raises(InputError, match="spells yes and no in several ways"):
        read(rows)
    assert len(read(rows, categorical=["y"]).classes) == 4


def test_a_target_of_one_mark_or_nothing_mentions_the_empty_cells(read):
    with pytest.raises(InputError, match=r"only one class, 'x'.*empty in 5 rows"):
        read([["size", "y"], *enumerate(["x", ""] * 5)])


@pytest.mark.parametrize(
    "pair",
    [("not fault", "fault"), ("No DR", "DR"), ("non-event", "event"), ("Control", "Case"), ("no", "yes")],
)
def test_the_positive_class_is_the_one_that_is_not_negated(read_target, pair):
    dataset = read_target(pair * 3)
    assert dataset.classes.names == pair
    assert "alphabetical" not in dataset.train.notes[0]


def test_an_alphabetical_choice_is_said_to_be_one(read_target):
    note = "'stayed' against 'left', chosen in alphabetical order (data.positive overrules)"
    assert note in read_target(["left", "stayed"] * 3).train.notes[0]
    assert "alphabetical" not in read_target(["left", "stayed"] * 3, positive="left").train.notes[0]


def test_labels_that_differ_in_case_alone(read_target):
    labels = ["AA", "Aa", "aa"] * 2
    with pytest.raises(InputError, match=r"letter case.*data\.categorical"):
        read_target(labels)
    assert read_target(labels, categorical=["y"]).train.y.tolist() == [0, 1, 2] * 2
    assert read_target(labels, categorical=["y"], positive="aa").train.y.tolist() == [0, 0, 1] * 2


def test_counts_of_events_are_not_advised_into_classes(read, case):
    with pytest.raises(
        InputError, match=r"events out of trials.*data\.weight\. Only if each value is a class"
    ):
        read(case("grouped_counts"), target="died")


def test_a_frequency_table_may_have_a_row_for_each_class(read, tmp_path):
    rows = [[at % 2, f"party {at}", 30] for at in range(8)]
    dataset = read([["x", "y", "n"], *rows, [1, "nobody", 0]], weight="n")
    assert (len(dataset.classes), dataset.train.notes[1:]) == (8, ("Left out 1 row of weight 0.",))
    assert dataset.preparation.read(tmp_path / "table.csv", dataset.classes).y.tolist() == [*range(8)]
