"""Object detection, scored by COCO's mean average precision over IoU 0.5 to 0.95."""

import json
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path, PurePosixPath
from typing import Any

import torch
from faster_coco_eval import COCO, COCOeval_faster

from ...submission.errors import FeintError, cause
from ...submission.files import read_text
from ...submission.images import Pixels
from ...training.hardware import autocast
from .victim import Victim


class Boxes:
    """The annotations of the images that are scored."""

    def __init__(self, path: Path, names: Sequence[str]) -> None:
        try:
            self.instances = json.loads(read_text(path))
            listed = {PurePosixPath(image["file_name"]).stem: image for image in self.instances["images"]}
            self.categories = {category["name"].casefold(): category["id"] for category in self.instances["categories"]}
            annotated = {box["image_id"] for box in self.instances["annotations"] if len(box["bbox"]) == 4}
            self.images = {name: listed[stem] for name in names if (stem := PurePosixPath(name).stem) in listed}
            self.sizes = {name: (image["height"], image["width"]) for name, image in self.images.items()}
            ids = {image["id"] for image in self.images.values()}
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise FeintError(f"{path} is not a COCO instances file: {type(error).__name__}: {cause(error)}") from error
        for name in names:
            if name not in self.images:
                raise FeintError(f"{path} does not list {name}")
        if len(ids) < len(names):
            raise FeintError(f"two images share a file name, so {path} cannot tell them apart")
        if not ids & annotated:
            raise FeintError(f"{path} has no boxes for these images")
        boxes = [box for box in self.instances["annotations"] if box["image_id"] in ids]
        self.instances["annotations"] = [{"area": b["bbox"][2] * b["bbox"][3], "iscrowd": 0} | b for b in boxes]
        self.instances["images"] = list(self.images.values())

    def mean_average_precision(self, names: Sequence[str], found: list[dict[str, Any]]) -> float:
        if not found:
            return 0.0
        truth = COCO(deepcopy(self.instances))
        evaluation = COCOeval_faster(truth, truth.loadRes(found), "bbox")
        evaluation.params.imgIds = [self.images[name]["id"] for name in names]
        evaluation.run()
        return float(evaluation.stats[0])


class Detector(Victim):
    metric = "map"

    def __init__(self, name: str, boxes: Boxes, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__(name, "AutoModelForObjectDetection", device, dtype)
        self.boxes = boxes
        # By name, since models and files number their classes differently.
        labels = self.network.config.id2label.items()
        self.categories = {
            index: boxes.categories[t.casefold()] for index, t in labels if t.casefold() in boxes.categories
        }
        if not self.categories:
            raise FeintError(f"none of the annotations' categories is named like a class of {name}")

    @torch.inference_mode()
    def detect(self, name: str, pixels: Pixels) -> list[dict[str, Any]]:
        inputs = self.processor(pixels.copy(), input_data_format="channels_last", return_tensors="pt").to(self.device)
        with autocast(self.device, self.dtype):
            outputs = self.network(**inputs)
        outputs.logits, outputs.pred_boxes = outputs.logits.float(), outputs.pred_boxes.float()
        (found,) = self.processor.post_process_object_detection(outputs, 0, [self.boxes.sizes[name]])
        rows = zip(*(found[key].tolist() for key in ("labels", "scores", "boxes")), strict=True)
        image = self.boxes.images[name]["id"]
        return [
            {"image_id": image, "category_id": self.categories[label], "score": score, "bbox": [x, y, x2 - x, y2 - y]}
            for label, score, (x, y, x2, y2) in rows
            if label in self.categories
        ]

    def tally(self) -> "Detections":
        return Detections(self)


class Detections:
    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        self.found: dict[str, list[dict[str, Any]]] = {}

    def add(self, name: str, pixels: Pixels) -> None:
        self.found[name] = self.detector.detect(name, pixels)

    def result(self) -> float:
        everything = [box for boxes in self.found.values() for box in boxes]
        return self.detector.boxes.mean_average_precision(list(self.found), everything)
