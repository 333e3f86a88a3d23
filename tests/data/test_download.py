import hashlib
import io
import tarfile
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from detector import DataError
from detector.data import load_dataset
from detector.data.download import Archive, unpack
from detector.data.sources import public
from tests.data.samples import CAT, DOG, coco, objects_of, refusal, write, write_image, write_json, xml


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Packs a folder and serves it on loopback."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    served = tmp_path / "served"
    served.mkdir()
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def pack(folder, name):
        with zipfile.ZipFile(served / name, "w") if name.endswith("zip") else tarfile.open(served / name, "w") as file:
            for path in folder.rglob("*.*"):
                (file.write if name.endswith("zip") else file.add)(path, path.relative_to(folder))
        checksum = hashlib.sha256((served / name).read_bytes()).hexdigest()
        return Archive(f"http://127.0.0.1:{server.server_port}/{name}", checksum)

    yield pack
    server.shutdown()
    server.server_close()


@pytest.fixture
def voc(tmp_path, publish, monkeypatch):
    archives = {}
    for split in ("trainval", "test"):
        tree = tmp_path / split / "VOCdevkit/VOC2007"
        write_image(tree / f"JPEGImages/{split}1.jpg")
        write(tree / f"Annotations/{split}1.xml", xml())
        write(tree / f"ImageSets/Main/{split}.txt", f"{split}1\n")
        archives[split] = publish(tmp_path / split, f"{split}.tar")
    monkeypatch.setitem(public.PUBLIC_SETS, "voc2007", archives)
    monkeypatch.setenv("DETECTOR_DATA", str(tmp_path / "home"))
    return archives


def test_voc_is_downloaded_once_and_its_archives_merge(tmp_path, voc):
    first = load_dataset(["voc2007:trainval", "voc2007:test"])
    assert [example.name for example in first] == ["trainval1", "test1"]
    for archive in tmp_path.glob("*/*.tar"):
        archive.unlink()
    assert load_dataset(["voc2007:trainval", "voc2007:test"]).fingerprint() == first.fingerprint()


def test_an_archive_in_the_data_folder_is_used_if_it_is_whole(tmp_path, voc):
    whole = (tmp_path / "served/test.tar").read_bytes()
    (tmp_path / "served/test.tar").unlink()
    assert "Put test.tar" in refusal("voc2007:test")
    write(tmp_path / "home/test.tar", whole[:1000])
    assert "checksum" in refusal("voc2007:test")
    write(tmp_path / "home/test.tar", whole)
    assert objects_of(load_dataset("voc2007:test")) == [CAT, DOG]


def test_a_wrong_download_is_discarded(tmp_path, voc):
    write(tmp_path / "served/test.tar", "<html>Sign in</html>")
    assert "checksum" in refusal("voc2007:test")
    assert not list((tmp_path / "home").glob("[!.]*"))


def test_coco_fetches_images_only_when_they_are_needed(tmp_path, publish, monkeypatch):
    write_json(tmp_path / "labels/annotations/instances_val2017.json", coco())
    write_image(tmp_path / "photos/val2017/a.jpg")
    monkeypatch.setattr(public, "_COCO_LABELS", publish(tmp_path / "labels", "labels.zip"))
    monkeypatch.setitem(public.PUBLIC_SETS, "coco2017", {"val": publish(tmp_path / "photos", "val2017.zip")})
    home = tmp_path / "home"
    assert objects_of(load_dataset("coco2017:val", folder=home, need_images=False)) == [CAT, DOG]
    assert not (home / "val2017.zip").exists()
    assert load_dataset("coco2017:val", folder=home)[0].load_image().shape == (64, 96, 3)


@pytest.mark.parametrize("is_link", [False, True])
def test_a_tar_member_cannot_leave_its_folder(tmp_path, is_link):
    member = tarfile.TarInfo("link" if is_link else "../../outside")
    if is_link:
        member.type, member.linkname = tarfile.SYMTYPE, "../.."
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.addfile(member, io.BytesIO())
    (home := tmp_path / "home").mkdir()
    with pytest.raises(DataError, match="unsafe"):
        unpack(tmp_path / "a.tar", home, last=home / "x")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.tar", "home"]


def test_a_zip_member_cannot_leave_its_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("../../outside", "")
    (home := tmp_path / "home").mkdir()
    unpack(tmp_path / "a.zip", home, last=home / "x")
    assert list(tmp_path.rglob("outside")) == [home / "outside"]
