import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import save

import feint
from feint.data import image_index
from feint.data.label_files import read_labels, read_targets
from feint.data.truth import TruthFiles
from feint.models.classifier import ModelInfo, imagenet_names

NAMES = ["a.png", "b.jpg", "sub/c.png"]
IMAGENET = ModelInfo("net", 1000, imagenet_names(), {}, "hub")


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
    truth = TruthFiles(tmp_path, None, None, names).settle(
        names, ModelInfo("net", 2, None, {}, "onnx"), np.array([1, 0])
    )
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
    model = ModelInfo("tf", 1001, None, {}, "onnx")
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


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("ImageId,PredictionString\n", "{name},{id} 4 8 200 210 {id} 9 9 60 70 "),
        ("", "{name},{index} 4 8 200 210"),
        ("name,label\n", "{name},{id} 0.5 .25 1e-1 0.2"),
        ("", "{name}\t{id}\t0\t5\t61\t63"),
        ("", "{name} {id} 0 5 61 63 {id} 1 1 9 9"),
        ("", "{name},{index},0,5,61,63\n{name},{index},1,1,9,9"),
        ("", "{name};{index};0,5;0,25;0,1;0,2"),
        ("", "{name},{word},0,5,61,63"),
        ("", "{name},{id},{word},640,480"),
        ("", "{name},{index},0.93,validation"),
    ],
)
def test_boxes_and_further_columns_after_the_class(header, row):
    classes = {"a": 5, "b": 0, "c": 7}
    aliases = IMAGENET.aliases
    rows = [row.format(name=name, index=i, word=aliases[i][0], id=aliases[i][-1]) for name, i in classes.items()]
    assert settle(header + "\n".join(rows)).labels.tolist() == [5, 0, 7]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,n01496331 4 8 20 21 n01440764 9 9 60 70", "row 1: a.png is both n01496331 and n01440764"),
        ("a,n01496331,n01440764", "which column"),
        ("a,4,8,20,21,tench", "which column"),
        ("a,tench,cock", "which column"),
        ("a,tench\na,cock", "row 2: a.png is both tench and cock"),
    ],
)
def test_a_row_of_several_classes_is_refused(row, cause):
    with pytest.raises(feint.FeintError, match=cause):
        settle(f"{row}\nb,tench\nc,cock")


def test_a_target_is_not_guessed_among_further_columns():
    with pytest.raises(feint.FeintError, match="which column is the target"):
        settle(None, targets="a,tench,3\nb,tench,3\nc,tench,3")


def test_box_coordinates_are_not_taken_for_numbered_images(tmp_path):
    rows = [f"{index},n0{index} 1 2 {index} 9" for index in range(9, 0, -1)]
    (tmp_path / "l.csv").write_text("\n".join(["ImageId,PredictionString", *rows]))
    assert read_labels(tmp_path / "l.csv", ["1.png", "2.png"]).texts == {"1.png": "n01", "2.png": "n02"}


@pytest.mark.parametrize(
    ("name", "text", "target"),
    [
        ("image.jpg", "image,target\nimage.jpg,zebra", "zebra"),
        ("image.jpg", "image target\nimage tiger shark", "tiger shark"),
        ("image.jpg", "image,target\nimage,zebra\nimage,target\nother,cock", "zebra"),
        ("target.png", "name,label,target\ntarget.png,1,2", "2"),
        ("target.png", "target,name\nzebra,target", "zebra"),
        ("targets.png", "targets\nname,label,target\ntargets,1,2", "2"),
        ("bild.png", "bild;ziel\nbild.png;zebra", "zebra"),
        ("bild.png", "bild;ziel\nbild;7", "7"),
        ("target.png", "target,zebra\nother,cock", "zebra"),
        ("image.jpg", "image,target\nother,clutter", "target"),
    ],
)
def test_a_header_word_may_be_an_images_stem(tmp_path, name, text, target):
    (tmp_path / "t.csv").write_text(text)
    assert read_targets(tmp_path / "t.csv", [name]).texts == {name: target}


def settle_folders(root, folders, predicted, classes, base=None, targets=None):
    names = [f"{folder}/{index}.png" for index, folder in enumerate(folders)]
    for name in names:
        save(root / name)
    model = ModelInfo("net", classes, None, {}, "onnx")
    return TruthFiles(root, targets, base, names).settle(names, model, np.array(predicted))


@pytest.mark.parametrize("order", [int, str])
@pytest.mark.parametrize(
    ("trained", "scored"),
    [
        (range(12), range(12)),
        (range(1, 13), range(1, 13)),
        (range(12), [1, 2, 3, 10]),
        (range(1, 13), [1, 2, 3, 10]),
        (range(12), [0] * 20 + [2, 3]),
        ([5, 10, 20], [5, 10, 20] * 2),
    ],
)
def test_the_order_of_numbered_folders_is_settled(tmp_path, order, trained, scored):
    true = [sorted(trained, key=order).index(folder) for folder in scored]
    predicted = [*true[:-1], (true[-1] + 5) % len(trained)]
    assert settle_folders(tmp_path, scored, predicted, len(trained)).labels.tolist() == true


def test_folders_that_fit_two_orders_are_refused_or_follow_the_label_base(tmp_path):
    folders, predicted = [0, 1, 2, 3], [0, 1, 2, 5]
    assert "numeric and in text order" in settle_folders(tmp_path, folders, predicted, 12).refusal
    assert settle_folders(tmp_path, folders, predicted, 12, base=0).labels.tolist() == folders


def test_targets_beside_folders_in_text_order_are_the_models_indices(tmp_path):
    (tmp_path / "t.csv").write_text("0,3\n1,3")
    truth = settle_folders(tmp_path, [2, 10], [4, 2], 12, base=0, targets=tmp_path / "t.csv")
    assert (truth.labels.tolist(), truth.targets.tolist(), truth.base) == ([4, 2], [3, 3], None)


def test_each_name_of_a_long_file_is_parsed_once(tmp_path, monkeypatch):
    names, parsed = [f"val_{index}.JPEG" for index in range(2000)], []
    (tmp_path / "l.csv").write_text("".join(f"{name},{index % 10}\n" for index, name in enumerate(names)))
    monkeypatch.setattr(image_index, "output_name", lambda text: parsed.append(text) or text)
    assert TruthFiles(tmp_path / "l.csv", None, None, names).labels.texts["val_1999.JPEG"] == "9"
    assert len(parsed) < 1.1 * len(names)


def test_a_name_with_its_accents_stored_apart_as_macos_does():
    model = ModelInfo("net", 2, [["caf\u00e9"], ["bar"]], {}, "onnx")
    assert settle("a,cafe\u0301\nb,bar\nc,bar", (0, 1, 1), model).labels.tolist() == [0, 1, 1]
