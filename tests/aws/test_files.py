import pytest
from moto import mock_aws

from onefold.aws.files import BucketFiles
from onefold.aws_clients import client


@pytest.fixture
def files():
    with mock_aws():
        client("s3").create_bucket(Bucket="uploads")
        yield BucketFiles("uploads")


def test_a_file_comes_back_as_it_was_last_put(files):
    files.put("imports/a/1", b"first")
    files.put("imports/a/1", bytes(range(256)))
    assert files.get("imports/a/1") == bytes(range(256))


def test_a_missing_file_is_not_found(files):
    with pytest.raises(FileNotFoundError):
        files.get("imports/a/1")


def test_deleting_a_folder_spares_one_whose_name_starts_alike(files):
    for name in ("imports/a/1", "imports/a/parts/2", "imports/ab/1"):
        files.put(name, b"x")
    files.delete("imports/a")
    files.delete("imports/a")
    assert [each["Key"] for each in client("s3").list_objects_v2(Bucket="uploads")["Contents"]] == ["imports/ab/1"]
