import os
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from pictures import linf, load, random_pixels, save
from PIL import Image, ImageCms, PngImagePlugin

import feint
from feint.core.parallel import usable_cores
from feint.data.images import Picture, find_images, read_picture, resize
from feint.data.png import encode_png, read_stamp


@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        ("L", "PNG"),
        ("P", "PNG"),
        ("1", "PNG"),
        ("CMYK", "JPEG"),
        ("RGB", "WEBP"),
        ("RGB", "TIFF"),
        ("RGB", "BMP"),
        ("RGB", "AVIF"),
    ],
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


@pytest.mark.parametrize("shape", [(1, 1), (900, 701), (1, 400_000), (2, 600_000), (400_000, 1)])
@pytest.mark.parametrize("compress", [False, True])
def test_written_png_reads_back(tmp_path, shape, compress):
    pixels, path = random_pixels(*shape), tmp_path / "a.png"
    path.write_bytes(b"".join(encode_png(Picture(pixels), {"attack": "é"}, compress=compress)))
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


def test_compressed_outputs_are_smaller_and_the_same(photos, tmp_path):
    for name in ("plain", "small"):
        feint.attack(photos, tmp_path / name, compress=name == "small")
    plain, small = (tmp_path / name / "coffee.png" for name in ("plain", "small"))
    assert linf(load(plain), load(small)) == 0 and read_stamp(plain) == read_stamp(small)
    assert small.stat().st_size < 0.9 * plain.stat().st_size


def test_a_pngs_gamma_and_primaries_are_kept(tmp_path):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", struct.pack(">I", 100_000))
    chunks.add(b"cHRM", struct.pack(">8I", 31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000))
    save(tmp_path / "in" / "a.png", pnginfo=chunks)
    feint.attack(tmp_path / "in", tmp_path / "out")
    with Image.open(tmp_path / "in" / "a.png") as before, Image.open(tmp_path / "out" / "a.png") as after:
        assert (after.info["gamma"], after.info["chromaticity"]) == (1.0, before.info["chromaticity"])


def grey_ink_profile():
    """A printer whose every mix of inks comes out grey."""
    curve, identity = bytes(range(256)), [65536 * (index % 4 == 0) for index in range(9)]
    table = b"mft1" + struct.pack(">4x3Bx9i", 4, 3, 2, *identity) + 4 * curve + 16 * bytes([136, 128, 128]) + 3 * curve
    header = struct.pack(">I4xI", 144 + len(table), 0x2100000) + b"prtrCMYKLab " + bytes(12) + b"acsp"
    return header.ljust(128, b"\0") + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


def test_cmyk_goes_through_its_profile(tmp_path):
    Image.new("CMYK", (4, 4), (255, 0, 0, 0)).save(tmp_path / "a.tif", icc_profile=grey_ink_profile())
    picture = read_picture(tmp_path / "a.tif")
    assert picture.profile is None and np.ptp(picture.pixels) < 3  # and not cyan


def test_an_image_over_the_limit_is_refused_before_it_is_decoded(tmp_path):
    header = b"IHDR" + struct.pack(">IIBBBBB", 50_000, 50_000, 8, 2, 0, 0, 0)
    content = save(tmp_path / "in" / "huge.png").read_bytes()
    (tmp_path / "in" / "huge.png").write_bytes(
        content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]
    )
    os.mkfifo(tmp_path / "in" / "pipe.png")
    capped = ["sh", "-c", 'ulimit -d 2000000 && exec "$@"', "sh", sys.executable, "-m", "feint", "attack", "in", "out"]
    options = {"cwd": tmp_path, "env": os.environ | {"OPENBLAS_NUM_THREADS": "1"}, "timeout": 60}
    result = subprocess.run(capped, capture_output=True, text=True, **options)
    assert result.returncode == 1 and "huge.png: it is over the limit of 178 megapixels" in result.stderr
    assert "pipe.png: not a regular file" in result.stderr


def test_endless_text_is_refused(photos, tmp_path):
    with pytest.raises(feint.FeintError, match="over the limit of 200 million characters"):
        feint.attack(photos, tmp_path / "out", targets="/dev/zero")


def test_deep_tiffs_look_as_in_a_viewer(tmp_path):
    inverted = save(tmp_path / "inverted.tif", np.uint16([[0, 0x8080, 0xFFFF]]), tiffinfo={262: 0})
    assert read_picture(inverted).pixels[0, :, 0].tolist() == [255, 127, 0]
    deep = save(tmp_path / "12.tif", np.frombuffer(bytes.fromhex("fff80000"), np.uint16)[None])
    bits = [struct.pack("<HHII", 258, 3, 1, count) for count in (16, 12)]
    deep.write_bytes(deep.read_bytes().replace(*bits))
    assert read_picture(deep).pixels[0, :, 0].tolist() == [255, 128]


def planar_tiff(path, planes, order, photometric=2, deflated=False):
    """Pillow cannot write one. `planes` is channels × height × width, of 16 bits."""
    count, height, width = planes.shape
    strips = [(zlib.compress if deflated else bytes)(plane.astype(f"{order}u2").tobytes()) for plane in planes]
    sizes = [len(strip) for strip in strips]
    starts = np.cumsum([8 + 6 * count, *sizes]).tolist()
    lists = struct.pack(f"{order}{3 * count}H", *[16] * count, *starts[:-1], *sizes)
    tags = {256: width, 257: height, 259: 8 if deflated else 1, 262: photometric, 277: count, 278: height, 284: 2}
    tags |= {338: 2} if (count, photometric) == (4, 2) else {}  # the fourth channel is alpha
    entries = {tag: struct.pack(f"{order}HHIH2x", tag, 3, 1, value) for tag, value in tags.items()}
    for place, tag in enumerate((258, 273, 279)):
        entries[tag] = struct.pack(f"{order}HHII", tag, 3, count, 8 + 2 * count * place)
    directory = struct.pack(f"{order}H", len(entries)) + b"".join(entries[tag] for tag in sorted(entries)) + bytes(4)
    header = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, starts[-1])
    path.write_bytes(header + lists + b"".join(strips) + directory)
    return path


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("deflated", [False, True])
@pytest.mark.parametrize("channels", [3, 4])
def test_a_planar_16_bit_tiff(tmp_path, order, deflated, channels):
    planes = np.random.default_rng(0).integers(0, 1 << 16, (channels, 5, 7))
    picture = read_picture(planar_tiff(tmp_path / "a.tif", planes, order, deflated=deflated))
    assert linf(picture.channels(), planes.transpose(1, 2, 0) >> 8) == 0


def test_planar_16_bit_inks_are_refused(tmp_path):
    with pytest.raises(feint.FeintError, match="stored as planes"):
        read_picture(planar_tiff(tmp_path / "a.tif", np.zeros((4, 5, 7)), "<", photometric=5))


def test_a_transparent_level_of_4_bit_grey(shared_data):
    assert (read_picture(shared_data / "formats" / "pngsuite" / "tbbn0g04.png").alpha == 0).sum() == 464


def test_a_grey_tiff_on_its_side(tmp_path):
    grey = random_pixels()[..., 0]
    assert (read_picture(save(tmp_path / "a.tif", grey, tiffinfo={274: 6})).pixels[..., 0] == np.rot90(grey, -1)).all()


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "LA", "P"])
@pytest.mark.parametrize("shape", [(700, 500), (2, 300_000)])
def test_large_images_read_as_pillow_converts_them(tmp_path, mode, shape):
    values = np.dstack([random_pixels(*shape), random_pixels(*shape, seed=1)[..., 0]])
    Image.fromarray(values).convert(mode).save(tmp_path / "a.png", compress_level=0)
    with Image.open(tmp_path / "a.png") as image:
        expected = np.asarray(image.convert("RGB" if mode == "RGB" else "RGBA"))
    assert linf(read_picture(tmp_path / "a.png").channels(), expected) == 0


@pytest.mark.parametrize("size", [(150_001, 2), (2, 150_001)])
def test_a_very_long_image_is_resized_as_pillow_does(size):
    small = random_pixels(30, 20)
    long = np.asarray(Image.fromarray(small).resize(size, Image.Resampling.BILINEAR))
    assert linf(resize(small, *size), long) <= 1
    assert (
        linf(resize(long, 20, 30), np.asarray(Image.fromarray(long).resize((20, 30), Image.Resampling.BILINEAR))) <= 2
    )


ROUND_TRIP = """
import re, sys
from pathlib import Path
from feint.data.images import Picture, read_picture, resize
from feint.data.png import encode_png

def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) << 10

before, pixels = peak(), read_picture(Path(sys.argv[1])).pixels
pixels = resize(resize(pixels, 299, 299), *pixels.shape[1::-1])
assert max(map(len, encode_png(Picture(pixels)))) < 2 << 20
print((peak() - before) / pixels[..., 0].size)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("shape", [(1, 6_000_000), (6_000_000, 1), (600_000, 10)])
def test_memory_follows_the_pixel_count(tmp_path, shape):
    (tmp_path / "a.png").write_bytes(b"".join(encode_png(Picture(np.zeros((*shape, 3), np.uint8)))))
    bytes_a_pixel = subprocess.check_output([sys.executable, "-c", ROUND_TRIP, tmp_path / "a.png"])
    assert float(bytes_a_pixel) < 20


@pytest.mark.parametrize(("size", "kept"), [((1 << 20) - 1, True), (2 << 20, False)])
def test_an_output_opens_whatever_the_size_of_its_profile(tmp_path, size, kept):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes().ljust(size, b"\0")
    save(tmp_path / "in" / "a.jpg", icc_profile=profile)
    feint.attack(tmp_path / "in", tmp_path / "out", method="noise")
    with Image.open(tmp_path / "out" / "a.png") as result:
        assert result.info.get("icc_profile") == (profile if kept else None)
    assert linf(load(tmp_path / "out" / "a.png"), load(tmp_path / "in" / "a.jpg")) == 16


def test_links_that_loop_are_named_and_stop_no_other_image(tmp_path, caplog):
    save(tmp_path / "in" / "a.png")
    for name in ("knot", "knot.png"):
        (tmp_path / "in" / name).symlink_to(name)
    with pytest.raises(feint.FeintError, match="1 of 2 images could not be read"):
        feint.attack(tmp_path / "in", tmp_path / "out", method="noise")
    assert "knot: it is a link that loops" in caplog.text and "knot.png: Too many levels" in caplog.text
    assert (tmp_path / "out" / "a.png").is_file()
