import io
import json
import struct
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from dctppdc.data import chunk, stream
from dctppdc.data.images import files as images
from dctppdc.errors import InputError


def noise(seed, shape=(6, 8, 3)):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def save(name, pixels, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(name, **options)
    return name


def folder(root="d", classes=("cat", "dog"), count=5, make=noise):
    for c, name in enumerate(classes):
        for i in range(count):
            save(f"{root}/{name}/{i}.png", make(c * count + i))
    return root


def test_a_folder_per_class_keeps_pixels_and_labels_together(loaded):
    folder(classes=("car", "train"))
    for stray in (".DS_Store", "car/._0.png", "car/Thumbs.db", "labels.csv"):
        Path("d", stray).write_text("stray")
    calls = []
    result = loaded("d", progress=lambda *call: calls.append(call))
    assert result.info.schema_.classes == ["car", "train"]
    assert calls[-1] == ("Decoding images", 10, 10)
    labels = {noise(i).transpose(2, 0, 1).tobytes(): i // 5 for i in range(10)}
    data = result.samples.dataset()
    splits = (data.train, data.validation, data.test)
    assert {x.tobytes(): y for s in splits for x, y in zip(s.x, s.y, strict=True)} == labels


def test_split_folders_are_kept(loaded):
    for name, count in (("train", 5), ("val", 2), ("test", 1)):
        folder(f"d/pets/{name}", count=count)
    assert loaded("d", duplicates="apart").info.rows == {"train": 10, "validation": 4, "test": 2}
    assert loaded("d/pets/train", test="d/pets/val").info.rows["test"] == 4


def test_a_test_folder_is_never_trained_on(loaded):
    folder("d/holdout")
    with pytest.raises(InputError, match="lies within d"):
        loaded(folder(), test="d/holdout")


@pytest.mark.parametrize("other", ["test", "unsorted"])
def test_unlabelled_images_are_left_out(other, loaded):
    folder("d/train")
    save(f"d/{other}/0.png", noise(0))
    info = loaded("d").info
    assert sum(info.rows.values()) == 10
    assert (info.schema_.classes, len(info.notes)) == (["cat", "dog"], 2)


def test_every_mode_and_orientation_gives_the_same_picture(loaded, streamed):
    schema = loaded(folder()).info.schema_
    grey = noise(0, (6, 8))
    grey[0] = 255
    image, exif = Image.fromarray(grey), Image.Exif()
    exif[0x0112] = 6
    clear = np.dstack([grey, grey, grey, np.full_like(grey, 255)])
    clear[0] = 0
    save("new/grey.bmp", image)
    save("new/palette.gif", image.convert("P"))
    save("new/deep.png", grey.astype(np.uint16) * 257)
    save("new/alpha.png", clear)
    save("new/cmyk.tif", image.convert("CMYK"))
    for suffix in ("png", "tif"):
        save(f"new/turned.{suffix}", image.rotate(90, expand=True), exif=exif)
    np.testing.assert_array_equal(streamed(schema, "new"), np.broadcast_to(grey, (7, 3, 6, 8)))
    assert [batch.names for batch in stream(schema, "new/deep.png")] == [["deep.png"]]


def test_sixteen_bit_images_keep_their_depth(loaded, streamed):
    result = loaded(
        folder(make=lambda i: np.arange(48, dtype=np.uint16).reshape(6, 8) + 953),
        duplicates="apart",
        test_share=0.2,
    )
    expected = (np.arange(48) + 953) / 1000
    np.testing.assert_allclose(result.samples.dataset().test.x[0].ravel(), expected, rtol=1e-6)
    np.testing.assert_array_equal(
        streamed(result.info.schema_, "d")[0], result.samples.dataset().test.x[0]
    )
    with pytest.raises(InputError, match="has 8-bit pixels"):
        streamed(result.info.schema_, save("new.png", noise(0, (6, 8))))


def test_sizes(loaded, streamed):
    folder(make=lambda i: noise(i, (100 + (i == 0), 200)))
    assert loaded("d").samples.dataset().shape == (1, 32, 64)
    schema = loaded("d", size=[5, 7], grey=False).info.schema_
    assert streamed(schema, save("new.jpg", noise(0, (90, 90, 3)))).shape == (1, 3, 5, 7)
    with pytest.raises(InputError, match="is 90x90, but the model was trained on images of 6x8"):
        streamed(loaded(folder("small")).info.schema_, "new.jpg")


@pytest.mark.parametrize("kept", [0, 20, 90])
def test_a_corrupt_image_is_named(kept, loaded):
    path = Path(folder(), "dog/3.png")
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"dog/3\.png"):
        loaded("d")


def test_what_is_too_large_is_refused_before_decoding(loaded, monkeypatch):
    monkeypatch.setattr(chunk, "memory_bytes", lambda: 8 * 10**9)
    with pytest.raises(InputError, match=r"needs 300\.0 GB .* limit is 2\.0 GB"):
        loaded(folder(), size=100_000)
    Path("d/dog/huge.pgm").write_bytes(b"P5 12000 12000 255 ")
    with pytest.raises(InputError, match=r"huge\.pgm has more than 120,000,000 pixels"):
        loaded("d")


def test_one_class_or_none_is_refused(loaded):
    with pytest.raises(InputError, match="only one class, 'cat'"):
        loaded(folder(classes=["cat"]))
    with pytest.raises(InputError, match="a folder per class"):
        loaded("d/cat")


def test_processes_keep_the_order_and_pass_errors_on(monkeypatch):
    monkeypatch.setattr(images, "_PROCESS_COST", 1)
    monkeypatch.setattr(images, "CHUNK_VALUES", 1)
    monkeypatch.setattr("joblib.externals.loky.cpu_count", lambda: 2)
    files = [(str(i), str(Path(save(f"{i}.png", noise(i))).resolve())) for i in range(8)]
    target = images.Target((3, 6, 8), deep=False)
    x = np.concatenate([x for x, _ in images.decode(files, target)])
    np.testing.assert_array_equal(x.transpose(0, 2, 3, 1), [noise(i) for i in range(8)])
    with pytest.raises(InputError, match="bad is not an image"):
        list(images.decode([files[0], ("bad", b"x"), *files], target))


def test_hugging_face_parquet(loaded):
    def png(seed):
        file = io.BytesIO()
        Image.fromarray(noise(seed)).save(file, "png")
        return {"bytes": file.getvalue(), "path": f"{seed}.png"}

    features = {"info": {"features": {"label": {"names": ["zebra", "ant"]}}}}
    Path("d/data").mkdir(parents=True)
    for split, labels in (("train", [0, 1] * 5), ("test", [0, -1, 1])):
        rows = pa.table({"image": [png(i) for i in range(len(labels))], "label": labels})
        rows = rows.replace_schema_metadata({"huggingface": json.dumps(features)})
        pq.write_table(rows, f"d/data/{split}-00000-of-00001.parquet")
    result = loaded("d")
    assert [result.info.schema_.classes[y] for y in result.samples.dataset().test.y] == [
        "zebra",
        "ant",
    ]
    np.testing.assert_array_equal(result.samples.dataset().test.x[1], noise(2).transpose(2, 0, 1))
    assert list(stream(result.info.schema_, "d"))[-1].names == ["0.png", "1.png", "2.png"]


def png(name, header, rows, after=b""):
    """Pillow writes neither 16-bit colour nor an EXIF block after the pixels."""
    body = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    parts = [b"IHDR" + struct.pack(">2I5B", *header, 0, 0, 0), b"IDAT" + body, after, b"IEND"]
    framed = (
        struct.pack(">I", len(p) - 4) + p + struct.pack(">I", zlib.crc32(p)) for p in parts if p
    )
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    return name


def test_sixteen_bit_colour_keeps_its_depth(loaded, streamed):
    values = np.arange(144).reshape(6, 8, 3) * 7
    for i in range(10):
        png(f"d/{i % 2}/{i}.png", (8, 6, 16, 2), np.roll(values, i, 0).astype(">u2"))
    rows = streamed(loaded("d").info.schema_, "d/0/0.png")
    np.testing.assert_allclose(rows[0], values.transpose(2, 0, 1) / values.max(), rtol=1e-6)


def test_exif_after_the_pixels_turns_the_image(loaded, streamed):
    exif, grey = Image.Exif(), noise(0, (6, 8))
    exif[0x0112] = 6
    for i in range(10):
        png(f"d/{i % 2}/{i}.png", (6, 8, 8, 0), np.rot90(grey + i), b"eXIf" + exif.tobytes()[6:])
    np.testing.assert_array_equal(streamed(loaded("d").info.schema_, "d/0/0.png")[0, 0], grey)


def test_a_grey_palette_is_grey_and_an_empty_folder_is_noted(loaded):
    folder(make=lambda i: Image.fromarray(noise(i, (6, 8))).convert("P"))
    Path("d/fox").mkdir()
    info = loaded("d").info
    assert info.schema_.shape == (1, 6, 8)
    assert "no classes: 'fox/'." in info.notes[0]


def test_a_stack_of_frames_is_refused(loaded):
    save(
        f"{folder()}/cat/stack.tif",
        noise(0),
        save_all=True,
        append_images=[Image.fromarray(noise(1))],
    )
    with pytest.raises(InputError, match=r"stack\.tif has several frames"):
        loaded("d")
