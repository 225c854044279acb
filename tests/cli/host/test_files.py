import pytest


def test_a_file_comes_back_as_it_was_last_put_until_its_folder_is_deleted(runtime):
    files = runtime.files
    for name in "imports/a_/1", "imports/a_/parts/2", "imports/a_b/1", "imports/ab/1":
        files.put(name, b"first")
        files.put(name, bytes(range(256)))
    files.delete("imports/a_")
    for name in "imports/a_/1", "imports/a_/parts/2":
        with pytest.raises(FileNotFoundError):
            files.get(name)
    assert files.get("imports/a_b/1") == files.get("imports/ab/1") == bytes(range(256))
