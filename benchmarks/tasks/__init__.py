"""Victims that do not classify: object detectors and video segmentation."""

# Each task's default model, and what its --labels are.
TASKS = {
    "detection": ("facebook/detr-resnet-50", "a COCO instances file"),
    "segmentation": ("facebook/dinov2-small", "a folder of masks, laid out like the frames"),
}
