"""Object detection, scored by COCO's mean average precision over IoU 0.5 to 0.95."""

import json
import logging
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path, PurePosixPath
from typing import Any

import torch
from faster_coco_eval import COCO, COCOeval_faster

from feint.core.errors import FeintError, cause
from feint.core.files import read_text
from feint.core.torch_runtime import autocast
from feint.data.images import Pixels
from feint.models.declaration import UserModel

from .categories import match_categories
from .victim import Victim

log = logging.getLogger(__name__)


def _box(box: dict[str, Any], number: int, image: int, category: int) -> dict[str, Any]:
    left, top, width, height = map(float, box["bbox"])
    shape = {"bbox": [left, top, width, height], "area": width * height, "iscrowd": int(box.get("iscrowd", 0))}
    return {"id": number, "image_id": image, "category_id": category, **shape}


class Boxes:
    """The annotations of the images that are scored."""

    def __init__(self, path: Path, names: Sequence[str]) -> None:
        try:
            found = json.loads(read_text(path))
            listed = {PurePosixPath(image["file_name"]).stem: image for image in found["images"]}
            images = {name: listed[stem] for name in names if (stem := PurePosixPath(name).stem) in listed}
            self.sizes = {name: (int(image["height"]), int(image["width"])) for name, image in images.items()}
            # Numbered afresh, since the library takes only numbers, and never matches a box numbered 0.
            image_ids = {image["id"]: number for number, image in enumerate(images.values(), 1)}
            category_ids = {category["id"]: number for number, category in enumerate(found["categories"], 1)}
            self.images = {name: image_ids[image["id"]] for name, image in images.items()}
            self.categories = {str(each["name"]): category_ids[each["id"]] for each in found["categories"]}
            boxes = [
                _box(box, number, image_ids[box["image_id"]], category_ids[box["category_id"]])
                for number, box in enumerate(found["annotations"], 1)
                if box["image_id"] in image_ids
            ]
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise FeintError(f"{path} is not a COCO instances file: {type(error).__name__}: {cause(error)}") from error
        for name in names:
            if name not in self.images:
                raise FeintError(f"{path} does not list {name}")
        if len(image_ids) < len(names):
            raise FeintError(f"two images share a file name, so {path} cannot tell them apart")
        if not boxes:
            raise FeintError(f"{path} has no boxes for these images")
        tables = {"images": image_ids, "categories": category_ids}
        self.instances = {key: [{"id": number} for number in ids.values()] for key, ids in tables.items()}
        self.instances["annotations"] = boxes
        self.used = {box["category_id"] for box in boxes}

    def mean_average_precision(self, names: Sequence[str], found: list[dict[str, Any]]) -> float:
        if not found:
            return 0.0
        truth = COCO(deepcopy(self.instances))
        evaluation = COCOeval_faster(truth, truth.loadRes(found), "bbox")
        evaluation.params.imgIds = [self.images[name] for name in names]
        evaluation.run()
        return float(evaluation.stats[0])


class Detector(Victim):
    metric = "map"

    def __init__(self, declared: UserModel, boxes: Boxes, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__(declared, "AutoModelForObjectDetection", device, dtype)
        self.boxes = boxes
        self.categories = match_categories(self.network.config.id2label, boxes.categories)
        if not self.categories:
            raise FeintError(f"none of the annotations' categories is named like a class of {declared.title}")
        unknown = boxes.used - {*self.categories.values()}
        if names := [name for name, number in boxes.categories.items() if number in unknown]:
            log.warning("%s has no class for these categories, which score 0: %s", declared.title, ", ".join(names))

    @torch.inference_mode()
    def detect(self, name: str, pixels: Pixels) -> list[dict[str, Any]]:
        inputs = self.processor(pixels.copy(), input_data_format="channels_last", return_tensors="pt").to(self.device)
        with autocast(self.device, self.dtype):
            outputs = self.network(**inputs)
        outputs.logits, outputs.pred_boxes = outputs.logits.float(), outputs.pred_boxes.float()
        (found,) = self.processor.post_process_object_detection(outputs, 0, [self.boxes.sizes[name]])
        rows = zip(*(found[key].tolist() for key in ("labels", "scores", "boxes")), strict=True)
        image = self.boxes.images[name]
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
