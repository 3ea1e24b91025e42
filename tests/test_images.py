import numpy as np
import pytest
from pictures import linf, load, random_pixels, save
from PIL import Image, ImageCms

import feint
from feint.submission.images import Picture, find_images, read_picture
from feint.submission.parallel import usable_cores
from feint.submission.png import encode_png, read_stamp


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("L", "PNG"), ("P", "PNG"), ("1", "PNG"), ("CMYK", "JPEG"), ("RGB", "WEBP"), ("RGB", "TIFF"), ("RGB", "BMP")],
)
def test_decodes_by_content(tmp_path, mode, kind):
    path = tmp_path / "misnamed.JPEG"
    Image.fromarray(random_pixels()).convert(mode).save(path, kind)
    assert linf(read_picture(path).pixels, load(path)) == 0


def test_16_bit_grey_is_scaled(tmp_path):
    path = save(tmp_path / "deep.png", np.uint16([[0, 0x8080, 0xFFFF]]))
    assert read_picture(path).pixels[0, :, 0].tolist() == [0, 128, 255]


def test_output_is_upright_and_keeps_alpha_and_profile_but_no_exif(tmp_path):
    pixels = np.dstack([random_pixels(), random_pixels(seed=1)[..., 0]])
    exif = Image.Exif()
    exif[0x0112], exif[0x013B] = 6, "the photographer"
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    save(tmp_path / "in" / "a.png", pixels, exif=exif, icc_profile=profile)
    feint.attack(tmp_path / "in", tmp_path / "out", eps=4)
    with Image.open(tmp_path / "out" / "a.png") as result:
        upright = np.rot90(pixels, -1)
        assert linf(np.asarray(result)[..., :3], upright[..., :3]) == 4
        assert (np.asarray(result)[..., 3] == upright[..., 3]).all()
        assert result.info["icc_profile"] == profile
        assert not result.getexif()


@pytest.mark.parametrize("shape", [(1, 1), (900, 701), (1, 400_000)])
def test_written_png_reads_back(tmp_path, shape):
    pixels, path = random_pixels(*shape), tmp_path / "a.png"
    path.write_bytes(b"".join(encode_png(Picture(pixels), {"attack": "é"})))
    assert linf(load(path), pixels) == 0
    assert read_stamp(path, whole=True) == {"attack": "é"}


def test_finds_images_and_passes_over_strays(tmp_path):
    for name in ("a.PNG", "sub/é.jpg", ".hidden/b.png", "._a.png", "__MACOSX/c.png"):
        save(tmp_path / name)
    save(tmp_path / "no-extension", format="JPEG")
    (tmp_path / "labels.csv").write_text("a,1")
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    assert find_images(tmp_path) == ["a.PNG", "no-extension", "sub/é.jpg"]


def test_every_file_of_the_format_suites(shared_data, tmp_path):
    report = feint.attack(shared_data / "formats", tmp_path, generator="fast")
    assert report.written == len(find_images(shared_data / "formats")) > 100
    scenes = [load(path).astype(float) for path in sorted((tmp_path / "exif").iterdir())]
    assert len(scenes) == 8
    assert max(np.abs(scene - scenes[0]).mean() for scene in scenes) < 8


@pytest.mark.parametrize(
    "files", [{"cpu.max": "50000 100000\n"}, {"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"}]
)
def test_threads_follow_the_container_quota(tmp_path, files):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == 1
