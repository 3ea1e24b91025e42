import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import save

import feint
from feint.benchmarks.truth import TruthFiles
from feint.defenses.classifier import About
from feint.training.zoo import imagenet_aliases

NAMES = ["a.png", "b.jpg", "sub/c.png"]
IMAGENET = About("net", 1000, imagenet_aliases(), {}, "hub")


def settle(text, predicted=(5, 0, 7), model=IMAGENET, base=None, targets=None):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) if content else None for name, content in (("l.csv", text), ("t.csv", targets))]
        for path, content in zip(paths, (text, targets), strict=True):
            if path:
                path.write_bytes(content.encode())
        truth = TruthFiles(*paths, base, NAMES).settle(NAMES, model, np.array(predicted))
    if truth.refusal:
        raise feint.FeintError(truth.refusal)
    return truth


@given(
    delimiter=st.sampled_from([",", ";", "\t", ", ", " "]),
    newline=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    top=st.sampled_from(["", "\ufeff", "My labels\n", "sep=;\n"]),
    header=st.sampled_from([None, ("name", "label"), ("File_Name", "CLASS"), ("bild", "klasse")]),
    names=st.sampled_from([NAMES, ["a", "b", "c"], ["./a.png", "C:\\data\\b.jpg", "sub\\c.png"]]),
    number=st.sampled_from(["{}", '"{}"', "{}.0", "{:.18e}"]),
    base=st.sampled_from([0, 1]),
)
def test_files_as_people_save_them(delimiter, newline, top, header, names, number, base):
    rows = [header] * bool(header) + [(n, number.format(v + base)) for n, v in zip(names, (5, 3, 7), strict=True)]
    truth = settle(top + newline.join(delimiter.join(row) for row in [*rows, ("other.png", "9")]))
    assert (truth.labels.tolist(), truth.base) == ([5, 3, 7], base)


def test_the_organisers_table_brings_its_targets():
    truth = settle("ImageId,URL,TrueLabel,TargetClass\na,u,6,10\nb,u,1,20\nc,u,8,30\n")
    assert (truth.labels.tolist(), truth.targets.tolist()) == ([5, 0, 7], [9, 19, 29])


def test_names_and_wordnet_ids():
    assert settle("a,Electric_Ray\nb,n01440764\nc,cock").labels.tolist() == [5, 0, 7]


def test_class_folders_without_declared_names_go_in_sorted_order(tmp_path):
    names = ["dog/1.png", "cat/1.png"]
    for name in names:
        save(tmp_path / name)
    truth = TruthFiles(tmp_path, None, None, names).settle(names, About("net", 2, None, {}, "onnx"), np.array([1, 0]))
    assert truth.labels.tolist() == [1, 0]


def test_targets_count_as_the_labels_do_or_are_refused():
    assert settle("a,6\nb,1\nc,8", targets="a,3\nb,3\nc,3").targets.tolist() == [2, 2, 2]
    with pytest.raises(feint.FeintError, match="may count from 0 or from 1"):
        settle(None, targets="a,3\nb,3\nc,3")
    assert settle(None, targets="a,3\nb,3\nc,3", base=0).targets.tolist() == [3, 3, 3]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,5\nb,1\nc,99", "fit both"),
        ("a,50\nb,60\nc,70", "only 0 of 3 clean images right"),
        ("a,5\nb,0", "no class for 1 of 3 images, such as sub/c.png"),
        ("a,5\nb,0\nc,7\na,6", "row 4: a.png is both 5 and 6"),
        ("a,5,1\nb,0,1\nc,7,1", "which column"),
        ("a,5\nb,0\nc,1000", "runs from 0 to 1000"),
        ("a,crane\nb,tench\nc,cock", "'crane', for a.png, names several classes"),
        ("a,5\nb,tench\nc,cock", "a number among names"),
        ("a,zebar\nb,tench\nc,cock", "did you mean 'zebra'"),
        ("a,5\nb,0\nc,7.5", r"'7\.5', for sub/c.png, is not a class"),
    ],
)
def test_what_is_unclear_is_refused(text, cause):
    with pytest.raises(feint.FeintError, match=cause):
        settle(text)


def test_a_model_with_a_blank_first_class_takes_the_organisers_numbers_as_they_are():
    model = About("tf", 1001, None, {}, "onnx")
    truth = settle("ImageId,TrueLabel,TargetClass\na,6,10\nb,1,20\nc,8,30", (6, 1, 8), model)
    assert (truth.labels.tolist(), truth.targets.tolist()) == ([6, 1, 8], [10, 20, 30])


def test_targets_are_never_taken_from_the_label_column():
    table = "file,label,{}\na,5,1\nb,0,1\nc,7,1"
    assert settle(table.format("x"), targets=table.format("targeted_label")).targets.tolist() == [1, 1, 1]
    with pytest.raises(feint.FeintError, match="which column is the target"):
        settle(table.format("x"), targets=table.format("aim"))


def test_row_numbers_are_not_taken_for_numbered_images(tmp_path):
    (tmp_path / "l.csv").write_text("id,img,label\n0,1.png,7\n1,0.png,8")
    assert TruthFiles(tmp_path / "l.csv", None, None, ["0.png", "1.png"]).labels.texts == {"0.png": "8", "1.png": "7"}


def test_a_name_of_several_words_survives_space_separation():
    assert settle("name label\na electric ray\nb tench\nc tiger shark\n").labels.tolist() == [5, 0, 3]


def test_true_labels_are_not_taken_for_targets():
    with pytest.raises(feint.FeintError, match="holds true labels"):
        settle(None, targets="ImageId,TrueLabel\na,3\nb,3\nc,3", base=1)
