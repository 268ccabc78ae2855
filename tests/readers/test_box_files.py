import json
from pathlib import Path

import pytest
from commands import lines, put, run

import pifa
from pifa.readers.box_files import BoxFile

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
COCO = {
    "images": [{"id": 7, "file_name": "a.jpg"}],
    "annotations": [{"image_id": 7, "bbox": [1.5, 2, 30, 40]}],
}


def box_file(text):
    Path("boxes").write_bytes(text.encode())
    return BoxFile(Path("boxes"))


@pytest.mark.parametrize(
    "text",
    [
        "source,x0,y0,x1,y1\na.jpg,1.5,2,31.5,42\nb.jpg,,,,\n",
        "\ufeffMy boxes\r\n\r\nFile Name;X;Y;Width;Height;Score\r\n"
        ";;;;;\r\nin\\a.jpg;1,5;2;30;40;0,9\r\n",
        "image\tx1\ty1\tx2\ty2\nC:\\data\\a.jpg\t1.5\t2\t31.5\t42",
        "filename,width,height,xmin,ymin,xmax,ymax\na.jpg,640,480,1.5,2,31.5,42",
        '{"a.jpg": [[1.5, 2, 31.5, 42, 0.9]], "b.jpg": []}',
        '{"source": "in/a.jpg", "faces": [{"box": [1.5, 2, 31.5, 42]}]}\n\n',
        json.dumps(COCO),
        json.dumps(COCO | {"annotations": [{"image_id": "7", "bbox": ["1.5", "2", "30", "40"]}]}),
        '{"a.jpg": [["1.5", "2", "31.5", "42"]]}',
        "file,x,y,w,h\nC:\\in\\a.jpg,1.5,2,30,40\nD:\\b.jpg,1,2,3,4",
        "file,x1,y1,x2,y2,x3,y3,x,y,w,h\na.jpg,5,6,7,8,9,9,1.5,2,30,40",
        "file,x,y,w,h\nC:\\d\\in\\a.jpg,1.5,2,30,40\nc:\\D\\in\\b.jpg,1,2,3,4",
        "[boxes]\rsource,x0,y0,x1,y1\rIN\\A.JPG,1.5,2,31.5,42",
        "source;x0;y0;x1;y1\na.jpg;1.500;2.000;31.500;42.000",
    ],
)
def test_boxes_are_read_as_people_save_them(text):
    boxes = box_file(text)
    assert boxes.of("in/a.jpg") == {None: [[1.5, 2, 31.5, 42]]}
    assert not boxes.of("in/c.jpg")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.jpg,1,2,3,4\n", "needs a header"),
        ("file,x,y,w,h\na.jpg,1,2,3,wide\n", "line 2"),
        ('{"a.jpg": [[50, 50, 20, 20]]}', "a.jpg: its box.* is empty"),
        ("[[1, 2, 3, 4]]", "is a list"),
        ("{}", "names no image"),
        ('file,x,y,w,h,note\na.jpg,1,2,30,40,"dim\nb.jpg,1,2,30,40,\n', "line 2 has a stray quote"),
        ("file,width,x,y,width,height\na.jpg,640,1,2,30,40\n", "two widths"),
        ("file,x1,y1,x2,y2,x3,y3\na.jpg,1,2,30,40,5,6\n", "needs a header"),
        (json.dumps(COCO | {"images": [{"id": 7}, *COCO["images"]]}), "two images have the id 7"),
        ("file;x;y;w;h\na.jpg;1.200;2;30;40\n", "line 2 has 1.200, which may be thousands"),
        ('file,x,y,w,h\na.jpg,"1,200",2,30,40\n', "line 2 has 1,200, which may be thousands"),
        ("file,x,y,w,h\na.jpg,1,5,2,30,40\n", "line 2 has more cells"),
        ("file,x,y,w,h\na.jpg,0.1,0.2,0.5,0.6\n", "shares of the image"),
        ("file,frame,x,y,w,h\na.mp4,1.5,1,2,30,40\n", "not a frame's number"),
    ],
)
def test_faults_are_named(text, cause):
    with pytest.raises(pifa.BoxError, match=f"boxes: .*{cause}"):
        box_file(text)


def test_a_name_that_two_inputs_end_in_is_refused():
    boxes = box_file('{"x.jpg": [[1, 2, 3, 4]], "a/y.jpg": [[1, 2, 3, 4]]}')
    assert boxes.of("a/x.jpg") and boxes.of("a/y.jpg") and not boxes.of("b/y.jpg")
    with pytest.raises(pifa.BoxError, match="could be"):
        boxes.of("b/x.jpg")


def test_boxes_made_on_another_size_are_refused(portrait_path):
    put(portrait_path, "a.jpg")
    images = [COCO["images"][0] | {"width": 1024, "height": 1200}]
    with pytest.raises(pifa.BoxError, match=r"made on \(1024, 1200\) pixels"):
        box_file(json.dumps(COCO | {"images": images})).of("a.jpg")


def test_a_still_gets_its_boxes_whatever_their_frame(portrait_path):
    put(portrait_path, "a.jpg")
    box_file("file,frame,x,y,w,h\na.jpg,7,170,160,190,175")
    assert len(lines(run("align", "a.jpg", "--boxes", "boxes"))[0]["faces"]) == 1
