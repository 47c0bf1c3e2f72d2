"""Image sizes, from generators and files, and the ops that take them."""

import pytest

from driver import STRATEGIES, UNTIMED

RESIZE = {"op": "resize", "param": "size=[4,4]"}
TWO_IMAGES = "height,width\n6,10\n8,5\n"
SAVED = {
    "height first": TWO_IMAGES,
    "width first": "width,height\n10,6\n5,8\n",
    "other columns": 'file,Width,Height\n"a, b.jpg",10,6\nc.jpg,5,8\n',
    "no header": "6,10\n8,5\n",
    "a header as NumPy writes it": "# width,height\n10,6\n5,8\n",
    "spaces": "6 10\n8 5\n",
    "semicolons": "height;width\r\n6;10\r\n8;5\r\n".encode("utf-8-sig"),
    "tabs": "height\twidth\n6\t10\n8\t5\n".encode("utf-16"),
    "counts": "height,width,count\n6,10,1\n9,9,0\n8,5,1\n",
}


@pytest.fixture
def two_images(write):
    """The settings for a batch of 100 pixels that pads to 160."""
    return {"sizes": write("images.csv", TWO_IMAGES), "batch": "all"}


def test_resize_runs_in_u8_on_every_backend(jagbench, two_images):
    run = jagbench.sweep(backend=None, **RESIZE, **two_images)
    assert (run.code, run.column("backend")) == (0, STRATEGIES)
    facts = run.column("status", "dtype", "dim", "unit", "items", "rows", "longest", "fill")
    assert set(facts) == {("ok", "u8", 3, "pixels", 2, 100, 60, 100 / 160)}


def test_each_op_has_its_own_default_dtype(jagbench):
    run = jagbench.sweep(op="sum,resize,preprocess", batch=2, **UNTIMED)
    assert dict(run.column("op", "dtype")) == {"sum": "f32", "resize": "u8", "preprocess": "u8"}
    assert dict(run.column("op", "rows"))["resize"] == pytest.approx(2 * 196_608, rel=0.02)


def test_a_dtype_that_an_op_lacks_is_unsupported(jagbench, two_images):
    run = jagbench.sweep(dtype="f32,bf16", **RESIZE, **two_images)
    assert (run.code, run.column("dtype", "status")) == (
        0,
        [("f32", "ok"), ("bf16", "unsupported")],
    )


@pytest.mark.parametrize("generator", ["lognormal", "zipf", "bimodal", "one-outlier"])
def test_generator_meets_the_pixels_and_the_fill(jagbench, generator):
    fills = [1, 0.5, 0.2]
    run = jagbench.sweep(sizes=generator, batch=16, rows=160_000, fill=fills, **RESIZE, **UNTIMED)
    assert run.column("fill") == pytest.approx(fills, rel=0.02)
    assert run.column("rows") == pytest.approx([160_000] * 3, rel=0.02)


def test_unreachable_fill_is_skipped_and_keeps_its_unit(jagbench):
    run = jagbench.sweep(sizes="constant", fill=0.5, **RESIZE)
    assert run.column("status", "rows", "unit") == [("skipped", None, "pixels")]


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_same_images(jagbench, write, form):
    def ids(name, content):
        sizes = write(name, content)
        return jagbench.sweep(sizes=sizes, batch="all", **RESIZE, **UNTIMED).column("id")

    (plain,) = ids("a/images.csv", TWO_IMAGES)
    assert ids("b/images.csv", SAVED[form]) == [plain]


def test_turning_the_images_changes_the_id(jagbench, write, two_images):
    turned = two_images | {"sizes": write("a/images.csv", "width,height\n6,10\n8,5\n")}
    first, second = (jagbench.sweep(**RESIZE, **each, **UNTIMED) for each in (two_images, turned))
    assert first.column("rows") == second.column("rows") == [100]
    assert first.column("id") != second.column("id")


@pytest.mark.parametrize(
    ("line", "named"),
    [("0,5", "height"), ("5,-1", "-1"), ("5,", "width"), ("5,2000000", "2000000")],
)
def test_bad_side_is_refused_with_its_line(jagbench, write, line, named):
    run = jagbench.sweep(sizes=write("images.csv", f"{TWO_IMAGES}{line}\n"), **RESIZE)
    run.assert_refused("images.csv", "line 4", named)
    assert not run.folder.exists()


@pytest.mark.parametrize(
    ("op", "settings", "value"),
    [
        ("resize", {"sizes": "ud-ewt"}, "ud-ewt"),
        ("sum", {"sizes": "coco-images"}, "coco-images"),
        ("resize", {"param": "size=[-3,4]"}, "-3"),
        ("resize", {"param": "mode=lanczos"}, "lanczos"),
        ("preprocess", {"param": "crop=300"}, "300"),
        ("preprocess", {"param": "std=[1,0,1]"}, "std"),
    ],
)
def test_refusal_names_the_op_and_the_value(jagbench, op, settings, value):
    run = jagbench.sweep(op=op, **settings)
    run.assert_refused(op, value)
    assert not run.folder.exists()


def test_each_op_gets_only_the_sizes_that_suit_it(jagbench):
    run = jagbench.sweep(op="sum,resize,to_padded", sizes="ud-ewt,coco-images", batch=2, **UNTIMED)
    assert sorted(run.column("op", "sizes", "unit")) == [
        ("resize", "coco-images", "pixels"),
        ("sum", "ud-ewt", "rows"),
        ("to_padded", "coco-images", "pixels"),
        ("to_padded", "ud-ewt", "rows"),
    ]


def test_an_op_that_nobody_named_is_left_out_with_a_note(jagbench, three_items):
    run = jagbench.sweep(op=None, **three_items, **UNTIMED)
    assert "sum" in run.column("op")
    notes = " ".join(line for line in run.stderr.splitlines() if "left out" in line)
    for op in ("resize", "preprocess", "conv2d"):
        assert op in notes
        assert op not in run.column("op")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#DIV/0!,64\n50,30\n", "#DIV/0!"),
        ("1,024\n2,048\n", "line 1: '1,024' could be one number or two columns"),
        ("4,5,3\n", "no header names the height and the width"),
        ("file,height,width\na,4,5\nTotal,4,5\n", "line 3: 'Total,4,5' is a total"),
        ("height,width\n", "holds no height,width"),
    ],
)
def test_what_only_looks_like_images_is_refused(jagbench, write, text, cause):
    run = jagbench.sweep(**RESIZE, sizes=write("images.csv", text), **UNTIMED)
    assert run.code == 2
    assert cause in run.stderr
